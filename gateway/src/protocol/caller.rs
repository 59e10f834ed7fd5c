//! Who sent a request.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::Next;
use axum::response::{AppendHeaders, IntoResponse, Response};
use lakegate_engine::Session;
use lakegate_security::Failure;
use lakegate_types::Result;

use super::entrance::Entrance;
use super::{Refusal, Server, headers};

#[derive(Clone)]
pub(super) struct Caller {
    /// Holds only who the user is.
    pub(super) session: Session,
    /// Fails if the headers name someone whom the user may not act as.
    pub(super) claims: Result<()>,
}

impl Caller {
    /// For endpoints that have no query to fail.
    pub(super) fn checked(self) -> Result<Session, Refusal> {
        self.claims.map(|()| self.session).map_err(|denial| Refusal(StatusCode::FORBIDDEN, denial.to_string()))
    }
}

/// Gives a request its [`Caller`], or turns it away.
pub(super) async fn authenticate(
    State(server): State<Arc<Server>>,
    Extension(Entrance { is_tls, .. }): Extension<Entrance>,
    mut request: Request,
    next: Next,
) -> Response {
    let authentication = &server.network.authentication;
    let [authorization, user, original_user] = [AUTHORIZATION.as_str(), "X-Trino-User", "X-Trino-Original-User"]
        .map(|name| headers::text(request.headers(), name));
    let claimed = user.as_deref().or(original_user.as_deref());
    let identity = match authentication.identify(is_tls, authorization.as_deref(), claimed).await {
        Ok(identity) => identity,
        Err(Failure::Denied(reason)) => {
            tracing::debug!("Authentication failed: {reason:?}");
            let challenges = authentication.challenges(is_tls).map(|challenge| (WWW_AUTHENTICATE, challenge));
            return (AppendHeaders(challenges), Refusal(StatusCode::UNAUTHORIZED, reason)).into_response();
        }
        Err(Failure::PlainHttp) => {
            return Refusal(StatusCode::FORBIDDEN, "Authentication over HTTP is not enabled".into()).into_response();
        }
        Err(Failure::Broken(cause)) => {
            tracing::error!("Cannot authenticate: {cause}");
            let reason = "Authentication error: the server's log has the cause";
            return Refusal(StatusCode::INTERNAL_SERVER_ERROR, reason.into()).into_response();
        }
    };
    let session = Session {
        user: identity.user,
        is_administrator: identity.is_administrator,
        may_impersonate: !authentication.is_enabled(),
        ..Session::default()
    };
    // Clients repeat the name that they signed in with, which user mapping may have changed.
    let mut others = user.iter().chain(&original_user).filter(|name| **name != identity.principal);
    let claims = others.try_for_each(|name| session.check_impersonation(name));
    request.extensions_mut().insert(Caller { session, claims });
    next.run(request).await
}

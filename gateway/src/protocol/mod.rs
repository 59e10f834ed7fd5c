//! Trino's client protocol.

mod columns;
mod cursor;
mod cursors;
mod headers;
mod information;
mod listener;
mod local_only;
mod page;
mod rows;
mod statement;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::http::header::{WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};
use lakegate_engine::Engine;
use tokio::net::TcpListener;

use self::cursors::Cursors;

pub(crate) struct Settings {
    /// How long a client may be silent before its query counts as abandoned.
    pub(crate) client_timeout: Duration,
    /// In characters.
    pub(crate) max_query_length: usize,
    pub(crate) environment: String,
    pub(crate) node_id: String,
    pub(crate) default_catalog: Option<String>,
    pub(crate) default_schema: Option<String>,
    pub(crate) default_path: String,
    /// Takes the place of each client's time zone.
    pub(crate) forced_zone: Option<String>,
}

struct Server {
    engine: Arc<Engine>,
    cursors: Cursors,
    settings: Settings,
    started: Instant,
}

pub(crate) async fn serve(listener: TcpListener, engine: Arc<Engine>, settings: Settings) {
    let server = Arc::new(Server { engine, cursors: Cursors::default(), settings, started: Instant::now() });
    let next_page = get(statement::next_page).head(statement::heartbeat).delete(statement::cancel);
    let routes = Router::new()
        .route("/v1/statement", post(statement::submit).head(StatusCode::OK))
        .route("/v1/statement/executing/{id}/{slug}/{token}", next_page)
        .route("/v1/query", get(information::queries))
        .route("/v1/query/{id}", get(information::query).delete(information::cancel))
        .route("/v1/info", get(information::server))
        .route("/v1/info/state", get(information::state))
        .layer(middleware::from_fn(local_only::guard))
        .with_state(server.clone());
    tokio::join!(listener::accept(listener, routes), server.cursors.sweep(server.settings.client_timeout));
}

/// A request that is turned away before it is a query, with the reason as plain text.
struct Refusal(StatusCode, String);

impl Refusal {
    fn bad_request(reason: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, reason.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, reason) = self;
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Basic realm=\"Trino\"")]);
        (status, challenge, [(X_CONTENT_TYPE_OPTIONS, "nosniff")], reason).into_response()
    }
}

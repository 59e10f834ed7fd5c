//! How a request reached the server: directly or through a proxy, with or without TLS, and under what name.
//!
//! Web pages are kept away here. A browser can reach loopback, and may hold a user's password, but it names the page's
//! site in `Origin` or, when that site's name resolves to loopback, in `Host`.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use lakegate_security::{Forwarding, Network};

use super::{Refusal, Server, headers};

#[derive(Clone)]
pub(super) struct Entrance {
    /// This server as the client names it, which may be through a tunnel or a proxy.
    pub(super) base: String,
    /// On the client's side of any proxy.
    pub(super) is_tls: bool,
}

/// Gives each request its [`Entrance`]. The state says whether the listener has TLS.
pub(super) async fn guard(
    State((server, is_tls)): State<(Arc<Server>, bool)>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let entrance = Entrance::new(request.headers(), is_tls, &server.network)?;
    request.extensions_mut().insert(entrance);
    Ok(next.run(request).await)
}

impl Entrance {
    fn new(headers: &HeaderMap, listener_has_tls: bool, network: &Network) -> Result<Self, Refusal> {
        let proxy = Proxy::new(headers, network.forwarding)?;
        let is_tls = proxy.scheme.as_ref().map_or(listener_has_tls, |scheme| scheme.eq_ignore_ascii_case("https"));
        let host = headers::text(headers, HOST.as_str()).as_deref().and_then(authority);
        // A page can send a proxy's headers to its own site, so they have no say here.
        if network.needs_local_host(is_tls) && !host.as_ref().is_some_and(is_loopback) {
            let reason = "Lakegate runs without authentication, so it refuses a Host other than localhost or a \
                          loopback address";
            return Err(Refusal(StatusCode::FORBIDDEN, reason.into()));
        }
        let host = proxy.host.as_deref().map_or(host, authority);
        let host = host.ok_or_else(|| Refusal::bad_request("The request's host is missing or invalid"))?;
        let (scheme, usual_port) = if is_tls { ("https", 443) } else { ("http", 80) };
        let origin = match proxy.port.or(host.port_u16()).filter(|port| *port != usual_port) {
            Some(port) => format!("{scheme}://{}:{port}", host.host()),
            None => format!("{scheme}://{}", host.host()),
        };
        if headers.get_all(ORIGIN).iter().any(|given| !given.as_bytes().eq_ignore_ascii_case(origin.as_bytes())) {
            return Err(Refusal(StatusCode::FORBIDDEN, "Lakegate refuses a request from another Origin".into()));
        }
        Ok(Self { base: origin + &proxy.prefix, is_tls })
    }
}

fn authority(text: &str) -> Option<Authority> {
    text.parse().ok().filter(|_| !text.contains('@'))
}

fn is_loopback(authority: &Authority) -> bool {
    let name = authority.host().trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// What the proxy nearest to the client says of the request that it got.
#[derive(Default)]
struct Proxy {
    scheme: Option<String>,
    host: Option<String>,
    port: Option<u16>,
    /// Empty, or a path with no slash at its end.
    prefix: String,
}

impl Proxy {
    fn new(headers: &HeaderMap, forwarding: Forwarding) -> Result<Self, Refusal> {
        let mut names = headers.keys().map(|name| name.as_str());
        match (forwarding, names.find(|name| *name == "forwarded" || name.starts_with("x-forwarded-"))) {
            (Forwarding::Ignore, _) | (_, None) => Ok(Self::default()),
            (Forwarding::Reject, Some(name)) => Err(Refusal(
                StatusCode::NOT_ACCEPTABLE,
                format!("Behind a proxy, which sends the {name} header, set http-server.process-forwarded=true"),
            )),
            (Forwarding::Accept, Some(_)) => Self::read(headers),
        }
    }

    fn read(headers: &HeaderMap) -> Result<Self, Refusal> {
        let first = |name| headers::items(headers, name).into_iter().next();
        let standard = first("Forwarded").unwrap_or_default();
        let parameter = |wanted: &str| {
            let mut pairs = standard.split(';').filter_map(|pair| pair.trim().split_once('='));
            pairs.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim_matches('"').into())
        };
        let port = first("X-Forwarded-Port").map(|port| port.parse()).transpose();
        let prefix = first("X-Forwarded-Prefix").unwrap_or_default();
        Ok(Self {
            scheme: parameter("proto").or_else(|| first("X-Forwarded-Proto")),
            host: parameter("host").or_else(|| first("X-Forwarded-Host")),
            port: port.map_err(|_| Refusal::bad_request("Invalid X-Forwarded-Port header"))?,
            prefix: prefix.split('/').filter(|part| !part.is_empty()).flat_map(|part| ["/", part]).collect(),
        })
    }
}

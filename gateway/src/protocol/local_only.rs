//! Keeps web pages away from a server that has no authentication. A browser on this machine can reach loopback, but
//! it names the page's site in `Origin` or, when that site's name resolves to loopback, in `Host`.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::Response;

use super::Refusal;

pub(super) async fn guard(request: Request, next: Next) -> Result<Response, Refusal> {
    let own = base_uri(request.headers())?;
    if request.headers().get_all(ORIGIN).iter().any(|origin| !origin.as_bytes().eq_ignore_ascii_case(own.as_bytes())) {
        return Err(forbidden("a request from another Origin"));
    }
    Ok(next.run(request).await)
}

/// This server as the client names it, which may be through a tunnel's port.
pub(super) fn base_uri(headers: &HeaderMap) -> Result<String, Refusal> {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let host =
        host.filter(is_loopback).ok_or_else(|| forbidden("a Host other than localhost or a loopback address"))?;
    Ok(format!("http://{host}"))
}

fn is_loopback(authority: &Authority) -> bool {
    let name = authority.host().trim_matches(['[', ']']);
    let is_local = name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    is_local && !authority.as_str().contains('@')
}

fn forbidden(what: &str) -> Refusal {
    Refusal(StatusCode::FORBIDDEN, format!("Lakegate runs without authentication, so it refuses {what}"))
}

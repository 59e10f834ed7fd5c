//! HTTP connections.

use axum::Router;
use axum::serve::Listener;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

/// Trino's 2 MB, since prepared statements travel in headers, and room for the request line.
const MAX_HEAD_BYTES: usize = (2 << 20) + (8 << 10);
/// Java sends a header for each prepared statement and each session property.
const MAX_HEADERS: usize = 2048;

pub(super) async fn accept(mut listener: TcpListener, routes: Router) {
    loop {
        let (socket, _) = Listener::accept(&mut listener).await;
        let service = TowerToHyperService::new(routes.clone());
        tokio::spawn(async move {
            socket.set_nodelay(true)?;
            let mut connection = Builder::new(TokioExecutor::new()).http1_only();
            connection.http1().max_buf_size(MAX_HEAD_BYTES).max_headers(MAX_HEADERS).title_case_headers(true);
            connection.serve_connection(TokioIo::new(socket), service).await
        });
    }
}

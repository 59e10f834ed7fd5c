//! `lakegate serve`: starts the server, and stops it on a signal.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use futures::future::join_all;
use lakegate_engine::{Engine, Node, Settings, query_runtime};
use lakegate_types::{Error, Result, error};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Handle};

use crate::config::{self, Config};
use crate::protocol;

/// How long stopped queries get to tell their clients and their sources.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(500);
/// How long a change that has begun gets to finish.
const COMMIT_GRACE: Duration = Duration::from_secs(20);

#[derive(clap::Args, Default)]
pub(crate) struct Options {
    /// The configuration folder, in Trino's layout [default: ./etc, if it exists]
    #[arg(long, value_name = "DIR")]
    etc: Option<PathBuf>,
    /// Where Lakegate keeps its own files; created when first needed [default: ./data]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The port to listen on; 0 picks a free one [default: http-server.http.port, or 8080]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

pub(crate) fn serve(options: Options) -> Result<()> {
    // This fails only if a provider is installed already.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let config = Config::read(options.etc.as_deref())?;
    let queries = query_runtime().map_err(cannot_start)?;
    let io = Builder::new_multi_thread().thread_name("lakegate-io").enable_all().build().map_err(cannot_start)?;
    let outcome = io.block_on(run(options, config, queries.handle().clone()));
    queries.shutdown_timeout(SHUTDOWN_GRACE);
    io.shutdown_timeout(SHUTDOWN_GRACE);
    outcome
}

fn cannot_start(cause: io::Error) -> Error {
    error!(GenericInternalError, "Cannot start: {cause}")
}

async fn run(options: Options, config: Config, queries: Handle) -> Result<()> {
    let wanted = SocketAddr::new(config.address, options.port.unwrap_or(config.port));
    let listener = TcpListener::bind(wanted).await.map_err(|cause| {
        error!(ConfigurationInvalid, "Cannot listen on {wanted}: {cause}. Choose a port with `lakegate serve --port N`")
    })?;
    let uri = format!("http://{}", listener.local_addr().map_err(cannot_start)?);
    let data = options.data.unwrap_or_else(|| "data".into());
    let engine = Engine::new(Settings {
        dialect: config.dialect,
        memory_limit: config.memory_limit,
        spill_directory: data.join("spill"),
        max_query_length: config.protocol.max_query_length,
        max_history: config.max_history,
        property_defaults: config.property_defaults,
        default_zone: config.default_zone,
        node: Node { id: config.protocol.node_id.clone(), uri: uri.clone() },
        queries,
        io: Handle::current(),
    })?;
    config::add_catalogs(&config.catalogs, &data, &engine.catalogs)?;
    let stop = stop_signal().map_err(cannot_start)?;
    tokio::spawn(protocol::serve(listener, engine.clone(), config.protocol));
    // The server does not depend on anyone reading this.
    _ = writeln!(
        io::stdout(),
        "Lakegate {} is listening on {uri}\n\
         Catalogs: {}\n\n\
         \x20 Trino CLI  trino --server {uri}\n\
         \x20 JDBC       jdbc:trino://{authority}?user=me\n\
         \x20 Python     trino.dbapi.connect(\"{uri}\", user=\"me\")\n\n\
         Try: SELECT * FROM tpch.tiny.nation",
        env!("CARGO_PKG_VERSION"),
        engine.catalogs.names().join(", "),
        authority = uri.trim_start_matches("http://"),
    );
    stop.await;
    let stopping = error!(ServerShuttingDown, "The server is shutting down");
    let mut running = engine.queries.all();
    running.retain(|query| query.end(Err(stopping.clone())) || query.status().ended.is_none());
    if !running.is_empty() {
        _ = tokio::time::timeout(COMMIT_GRACE, join_all(running.iter().map(|query| query.ended()))).await;
        tokio::time::sleep(SHUTDOWN_GRACE).await;
    }
    Ok(())
}

#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}

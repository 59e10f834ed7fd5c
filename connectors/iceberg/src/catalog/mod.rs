//! The services that know each table's current metadata.
//!
//! Apache's catalog crates are not used. The SQL one creates its tables when it opens. The REST one never renews a
//! token, puts names in URLs unescaped, and copies whole responses, which may hold credentials, into its errors.

mod http;
mod jdbc;
mod oauth;
mod rest;

use std::time::Duration;

use async_trait::async_trait;
use lakegate_connector::{ConnectorContext, Properties};
use lakegate_types::{Result, bail, error};
use serde_json::value::RawValue;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// Names are spelled as the catalog has them. The levels of a namespace are joined by dots.
#[async_trait]
pub(crate) trait Catalog: Send + Sync {
    /// Where the catalog's settings say that tables are.
    fn warehouse(&self) -> Option<&str>;

    async fn namespaces(&self) -> Result<Vec<String>>;

    /// Empty if there is no such namespace.
    async fn tables(&self, namespace: &str) -> Result<Vec<String>>;

    async fn current(&self, namespace: &str, table: &str) -> Result<Option<Current>>;
}

/// A table's current metadata.
pub(crate) enum Current {
    Location(String),
    Json(Box<RawValue>),
}

pub(crate) fn create(context: &ConnectorContext, properties: &mut Properties) -> Result<Box<dyn Catalog>> {
    let kind = properties.take("iceberg.catalog.type").unwrap_or_else(|| "hive_metastore".to_owned());
    Ok(match kind.trim().to_lowercase().as_str() {
        "rest" => Box::new(rest::Rest::new(context, properties)?),
        "jdbc" => Box::new(jdbc::Jdbc::new(context, properties)?),
        _ => bail!(ConfigurationInvalid, "Lakegate does not support iceberg.catalog.type={kind}. Use rest or jdbc"),
    })
}

/// Runs `work` where sockets are served. Dropping the future stops it.
async fn on_io<T: Send + 'static>(io: &Handle, work: impl Future<Output = T> + Send + 'static) -> Result<T> {
    let task = AbortOnDropHandle::new(io.spawn(work));
    task.await.map_err(|cause| error!(GenericInternalError, "A request to the Iceberg catalog stopped: {cause}"))
}

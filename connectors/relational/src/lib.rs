//! The connector for a SQL database, given its [`Dialect`] and its [`Driver`].

mod builder;
mod catalog;
mod decimal;
mod dialect;
mod filter;
mod pool;
mod query;
mod settings;
mod spool;
mod table;

use std::sync::Arc;

use lakegate_connector::{Connector, ConnectorContext};
use lakegate_types::Result;

pub use crate::builder::{BatchBuilder, ColumnBuilder, unexpected_value};
pub use crate::decimal::{DecimalDigits, Rounding, WideDecimals};
pub use crate::dialect::{CatalogQueries, Dialect, Driver, Mapping, Operands, Record, Session};
pub use crate::query::{Literal, Query};
pub use crate::settings::{Endpoint, Settings, TlsMode};

pub fn connector(
    context: &ConnectorContext,
    settings: Settings,
    endpoint: &Endpoint,
    dialect: Arc<dyn Dialect>,
    driver: Box<dyn Driver>,
) -> Result<Arc<dyn Connector>> {
    let address = format!("{}:{}", endpoint.host, endpoint.port);
    let pool = pool::Pool::new(context, driver, address, settings.limits(endpoint))?;
    Ok(Arc::new(catalog::Catalog { dialect, pool, settings }))
}

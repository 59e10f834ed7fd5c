//! The connector for a SQL database, given its [`Database`].

mod aggregate;
mod builder;
mod cache;
mod catalog;
mod cells;
mod change;
mod decimal;
mod definitions;
mod derived;
mod dialect;
mod driver;
mod expression;
mod filter;
mod join;
mod names;
mod passthrough;
mod pool;
mod query;
mod read;
mod relation;
mod settings;
mod spool;
mod sql;
mod stored;
mod table;
mod top_n;
mod write;

use std::sync::Arc;

use lakegate_connector::{Connector, ConnectorContext};
use lakegate_types::Result;

pub use crate::builder::{BatchBuilder, ColumnBuilder, unexpected_value};
pub use crate::cells::{Cell, Cells};
pub use crate::decimal::{DecimalDigits, Rounding, WideDecimals};
pub use crate::definitions::{
    Definitions, Edit, Listings, Load, MAX_TIME_PRECISION, NewColumn, RowFormat, Spelling, time_column,
};
pub use crate::dialect::{Dialect, Mapping, Operands, Syntax, VALUE};
pub use crate::driver::{Driver, Record, ResultColumn, Session, SharedScan};
pub use crate::passthrough::subquery;
pub use crate::pool::records;
pub use crate::query::{Literal, Query};
pub use crate::settings::{Endpoint, Settings, TlsMode};

/// What differs between databases.
pub struct Database {
    pub dialect: Arc<dyn Dialect>,
    pub listings: &'static dyn Listings,
    pub definitions: &'static dyn Definitions,
    pub driver: Box<dyn Driver>,
}

pub fn connector(
    context: &ConnectorContext,
    settings: Settings,
    endpoint: &Endpoint,
    Database { dialect, listings, definitions, driver }: Database,
) -> Result<Arc<dyn Connector>> {
    let address = format!("{}:{}", endpoint.host, endpoint.port);
    let pool = pool::Pool::new(context, driver, address, settings.limits(endpoint))?;
    Ok(Arc::new(catalog::Catalog { dialect, listings, definitions, pool, settings: settings.into() }))
}

//! The `postgresql` connector.

mod copy;
mod decode;
mod definitions;
mod dialect;
mod driver;
mod listings;
mod parameter;
mod passthrough;
mod ranges;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use lakegate_connector::{Connector, ConnectorContext, Properties};
use lakegate_relational::{Database, Endpoint, Settings};
use lakegate_types::Result;

use crate::definitions::PostgreSqlDefinitions;
use crate::dialect::{Arrays, PostgreSqlDialect};
use crate::driver::PostgreSqlDriver;
use crate::listings::PostgreSqlListings;

/// Where PostgreSQL counts dates and timestamps from: January 1, 2000.
const EPOCH_DAYS: i64 = 10_957;
const MICROS_PER_DAY: i64 = 86_400_000_000;
const EPOCH_MICROS: i64 = EPOCH_DAYS * MICROS_PER_DAY;

pub fn create(context: &ConnectorContext, properties: &mut Properties) -> Result<Arc<dyn Connector>> {
    let settings = Settings::take(properties)?;
    let mappings = [("AS_ARRAY", Arrays::Typed), ("AS_JSON", Arrays::Json), ("DISABLED", Arrays::Unsupported)];
    let arrays = properties.take_choice("postgresql.array-mapping", &mappings)?.unwrap_or(Arrays::Typed);
    properties.ignore(&["postgresql.experimental.enable-string-pushdown-with-collate", "postgresql.fetch-size"]);

    let (mut endpoint, mut parameters) = Endpoint::take(properties, &["postgresql"], 5432, Duration::from_secs(1))?;
    let login_timeout = parameters.take_number("loginTimeout")?.map(Duration::from_secs);
    endpoint.connect_timeout = endpoint.connect_timeout.max(login_timeout);
    let driver = PostgreSqlDriver::new(&endpoint, &mut parameters, settings.decimals.rounding)?;
    parameters.finish(&format!("The connection-url of catalog '{}'", context.catalog))?;

    let database = Database {
        dialect: Arc::new(PostgreSqlDialect { arrays }),
        listings: &PostgreSqlListings,
        definitions: &PostgreSqlDefinitions,
        driver: Box::new(driver),
    };
    lakegate_relational::connector(context, settings, &endpoint, database)
}

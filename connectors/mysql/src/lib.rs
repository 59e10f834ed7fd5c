//! The `mysql` and `mariadb` connectors.

mod decode;
mod definitions;
mod dialect;
mod driver;
mod listings;
mod options;
mod passthrough;

use std::sync::Arc;
use std::time::Duration;

use lakegate_connector::{Connector, ConnectorContext, Properties};
use lakegate_relational::{Database, Endpoint, Settings};
use lakegate_types::Result;

use crate::decode::Decoder;
use crate::definitions::MySqlDefinitions;
use crate::dialect::MySqlDialect;
use crate::driver::MySqlDriver;
use crate::listings::MySqlListings;
use crate::options::Options;

pub fn create(context: &ConnectorContext, properties: &mut Properties) -> Result<Arc<dyn Connector>> {
    let settings = Settings::take(properties)?;
    let (mut endpoint, mut parameters) =
        Endpoint::take(properties, &["mysql", "mariadb"], 3306, Duration::from_millis(1))?;
    endpoint.connect_timeout = properties.take_duration("mysql.connection-timeout")?.or(endpoint.connect_timeout);
    properties.ignore(&["mysql.auto-reconnect", "mysql.max-reconnects", "mysql.jdbc.use-information-schema"]);
    let options = Options::take(&endpoint, &mut parameters)?;
    parameters.finish(&format!("The connection-url of catalog '{}'", context.catalog))?;

    let zero_dates_are_null = options.zero_dates_are_null;
    let driver = MySqlDriver::new(options, Decoder { zero_dates_are_null, rounding: settings.decimals.rounding });
    let database = Database {
        dialect: Arc::new(MySqlDialect { zero_dates_are_null }),
        listings: &MySqlListings,
        definitions: &MySqlDefinitions,
        driver: Box::new(driver),
    };
    lakegate_relational::connector(context, settings, &endpoint, database)
}

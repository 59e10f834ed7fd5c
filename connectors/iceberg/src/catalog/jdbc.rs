//! Iceberg's JDBC catalog, on SQLite or PostgreSQL. It only ever reads.

use std::sync::Arc;

use async_trait::async_trait;
use lakegate_connector::{ConnectorContext, Properties};
use lakegate_types::{Result, bail, error};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Connection, Row};
use tokio::runtime::Handle;
use tokio::time::timeout;
use url::Url;

use super::{CONNECT_TIMEOUT, Catalog, Current, REQUEST_TIMEOUT, on_io};

const URL: &str = "iceberg.jdbc-catalog.connection-url";
const IDLE_CONNECTIONS: usize = 4;

const NAMESPACES: &str = "SELECT table_namespace FROM iceberg_tables WHERE catalog_name = $1 \
    UNION SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = $1";
// `*`, since only the newer version of the schema has `iceberg_type`.
const TABLES: &str = "SELECT * FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2";
const TABLE: &str = "SELECT * FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2 AND table_name = $3";

pub(super) struct Jdbc {
    name: String,
    warehouse: Option<String>,
    database: Arc<Database>,
    io: Handle,
}

struct Database {
    /// In sqlx's form, with the password.
    url: String,
    /// For messages.
    address: String,
    max_idle: usize,
    idle: Mutex<Vec<AnyConnection>>,
}

impl Jdbc {
    pub(super) fn new(context: &ConnectorContext, properties: &mut Properties) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let url = properties.require(URL)?;
        let user = properties.take("iceberg.jdbc-catalog.connection-user");
        let password = properties.take("iceberg.jdbc-catalog.connection-password");
        let database = match url.trim().strip_prefix("jdbc:").and_then(|url| url.split_once(':')) {
            Some(("sqlite", file)) => Database::sqlite(file),
            Some(("postgresql", address)) => Database::postgresql(address, user, password)?,
            _ => bail!(ConfigurationInvalid, "Property '{URL}' must start with jdbc:sqlite: or jdbc:postgresql:"),
        };
        properties.ignore(&[
            "iceberg.jdbc-catalog.driver-class",
            "iceberg.jdbc-catalog.retryable-status-codes",
            "iceberg.jdbc-catalog.schema-version",
        ]);
        Ok(Self {
            name: properties.require("iceberg.jdbc-catalog.catalog-name")?,
            warehouse: properties.take("iceberg.jdbc-catalog.default-warehouse-dir"),
            database: Arc::new(database),
            io: context.io.clone(),
        })
    }

    /// One text column of the rows that are not views. The catalog's name is the first parameter.
    async fn select(&self, sql: &'static str, names: &[&str], column: &'static str) -> Result<Vec<String>> {
        // PostgreSQL refuses this character, so no name has it.
        if names.iter().any(|name| name.contains('\0')) {
            return Ok(Vec::new());
        }
        let parameters: Vec<_> = [self.name.as_str()].iter().chain(names).map(ToString::to_string).collect();
        let database = self.database.clone();
        let rows = on_io(&self.io, async move { timeout(REQUEST_TIMEOUT, database.query(sql, &parameters)).await });
        let is_table = |row: &&AnyRow| !row.try_get("iceberg_type").is_ok_and(|kind: String| kind != "TABLE");
        let values = (rows.await?.unwrap_or_else(|elapsed| Err(sqlx::Error::Io(elapsed.into()))))
            .and_then(|rows| rows.iter().filter(is_table).map(|row| row.try_get(column)).collect());
        values.map_err(|cause| {
            let cause = cause.as_database_error().map_or_else(|| cause.to_string(), |cause| cause.message().to_owned());
            error!(IcebergCatalogError, "Cannot read the Iceberg catalog in {}: {cause}", self.database.address)
        })
    }
}

impl Database {
    /// A connection that was kept would go on reading a file that has been replaced.
    fn sqlite(file: &str) -> Self {
        let file = match file.strip_prefix("file:") {
            Some(uri) => uri.strip_prefix("//").unwrap_or(uri),
            None => file,
        };
        let file = file.split_once('?').map_or(file, |(file, _driver_options)| file);
        let url = format!("sqlite:{}?mode=ro", utf8_percent_encode(file, NON_ALPHANUMERIC));
        Self { url, address: file.to_owned(), max_idle: 0, idle: Mutex::default() }
    }

    fn postgresql(address: &str, user: Option<String>, password: Option<String>) -> Result<Self> {
        let host = if address.starts_with("//") { "" } else { "//localhost/" };
        let given = Url::parse(&format!("postgres:{host}{address}"))
            .map_err(|cause| error!(ConfigurationInvalid, "Property '{URL}' is invalid: {cause}"))?;
        let mut options = Vec::new();
        options.extend(user.map(|user| ("user", user)));
        options.extend(password.map(|password| ("password", password)));
        let has_mode = given.query_pairs().any(|(name, _)| name == "sslmode");
        for (name, value) in given.query_pairs() {
            match &*name {
                "user" => options.push(("user", value.into())),
                "password" => options.push(("password", value.into())),
                "sslmode" => options.push(("sslmode", value.into())),
                "sslrootcert" => options.push(("sslrootcert", value.into())),
                "ssl" if !has_mode && value != "false" => options.push(("sslmode", "verify-full".to_owned())),
                "currentSchema" => options.push(("options[search_path]", value.into())),
                "ssl" | "ApplicationName" | "connectTimeout" | "socketTimeout" | "tcpKeepAlive" => {}
                _ => bail!(ConfigurationInvalid, "Lakegate does not support the option '{name}' in '{URL}'"),
            }
        }
        let address = format!("{}:{}{}", given.host_str().unwrap_or(""), given.port().unwrap_or(5432), given.path());
        let mut url = given;
        url.query_pairs_mut().clear().extend_pairs(options);
        Ok(Self { url: url.into(), address, max_idle: IDLE_CONNECTIONS, idle: Mutex::default() })
    }

    async fn query(&self, sql: &'static str, parameters: &[String]) -> sqlx::Result<Vec<AnyRow>> {
        // The server may have closed an idle connection, so only a new one's failure counts.
        let idle = self.idle.lock().pop();
        if let Some(connection) = idle
            && let Ok(rows) = self.query_on(connection, sql, parameters).await
        {
            return Ok(rows);
        }
        let connection = timeout(CONNECT_TIMEOUT, AnyConnection::connect(&self.url)).await;
        self.query_on(connection.map_err(std::io::Error::from)??, sql, parameters).await
    }

    async fn query_on(
        &self,
        mut connection: AnyConnection,
        sql: &'static str,
        parameters: &[String],
    ) -> sqlx::Result<Vec<AnyRow>> {
        let query = parameters.iter().fold(sqlx::query(sql), |query, parameter| query.bind(parameter.as_str()));
        let rows = query.fetch_all(&mut connection).await?;
        let mut idle = self.idle.lock();
        if idle.len() < self.max_idle {
            idle.push(connection);
        }
        Ok(rows)
    }
}

#[async_trait]
impl Catalog for Jdbc {
    fn warehouse(&self) -> Option<&str> {
        self.warehouse.as_deref()
    }

    async fn namespaces(&self) -> Result<Vec<String>> {
        self.select(NAMESPACES, &[], "table_namespace").await
    }

    async fn tables(&self, namespace: &str) -> Result<Vec<String>> {
        self.select(TABLES, &[namespace], "table_name").await
    }

    async fn current(&self, namespace: &str, table: &str) -> Result<Option<Current>> {
        Ok(self.select(TABLE, &[namespace, table], "metadata_location").await?.pop().map(Current::Location))
    }
}

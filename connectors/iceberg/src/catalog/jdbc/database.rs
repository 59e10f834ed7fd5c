//! Connections to a JDBC catalog's database, and what their failures say about a change.

use lakegate_connector::Properties;
use lakegate_types::{Error, Result, bail, error};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Connection, Executor};
use tokio::time::timeout;
use url::Url;

use super::lake::Lake;
use crate::catalog::{CONNECT_TIMEOUT, Failure, REQUEST_TIMEOUT};

const URL: &str = "iceberg.jdbc-catalog.connection-url";
const IDLE_CONNECTIONS: usize = 4;

/// `EXTRA` also syncs the removal of the journal, without which a loss of power can undo a commit.
const SQLITE_SETTINGS: &str = "PRAGMA busy_timeout = 20000; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON";
const SQLITE_IOERR: u32 = 10;
const SQLITE_IOERR_WRITE: u32 = 778;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

pub(super) struct Database {
    /// For messages, and for SQLite the file.
    address: String,
    server: Server,
}

enum Server {
    /// No connection is kept, since it would go on using a file that has been replaced. Statements take turns here,
    /// because SQLite would have them sleep and poll.
    Sqlite { turn: tokio::sync::RwLock<()>, lake: Option<Lake> },
    /// The URL is in sqlx's form, with the password.
    PostgreSql { url: String, idle: Mutex<Vec<AnyConnection>> },
}

impl Database {
    pub(super) fn new(properties: &mut Properties) -> Result<Self> {
        let url = properties.require(URL)?;
        let user = properties.take("iceberg.jdbc-catalog.connection-user");
        let password = properties.take("iceberg.jdbc-catalog.connection-password");
        match url.trim().strip_prefix("jdbc:").and_then(|url| url.split_once(':')) {
            Some(("sqlite", file)) => {
                let file = file.strip_prefix("file:").map_or(file, |uri| uri.strip_prefix("//").unwrap_or(uri));
                let file = file.split_once('?').map_or(file, |(file, _driver_options)| file);
                Ok(Self { address: file.to_owned(), server: Server::Sqlite { turn: Default::default(), lake: None } })
            }
            Some(("postgresql", address)) => Self::postgresql(address, user, password),
            _ => bail!(ConfigurationInvalid, "Property '{URL}' must start with jdbc:sqlite: or jdbc:postgresql:"),
        }
    }

    pub(super) fn of_lake(lake: Lake) -> Self {
        Self { address: lake.database(), server: Server::Sqlite { turn: Default::default(), lake: Some(lake) } }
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
        Ok(Self { address, server: Server::PostgreSql { url: url.into(), idle: Mutex::default() } })
    }

    pub(super) async fn run(&self, access: Access, sql: &str, parameters: &[String]) -> Result<Vec<AnyRow>, Failure> {
        let failed = |cause| Failure::Refused(self.error(access, &cause));
        match &self.server {
            Server::Sqlite { turn, lake } => {
                let _turn = match access {
                    Access::Read => (Some(turn.read().await), None),
                    Access::Write => (None, Some(turn.write().await)),
                };
                let mut connection = match lake {
                    Some(lake) => lake.open(access).await?,
                    None => open_sqlite(&self.address, false).await.map_err(failed)?,
                };
                self.query(&mut connection, access, sql, parameters).await
            }
            Server::PostgreSql { url, idle } => {
                // The server may have closed an idle connection, and a change must not be left in doubt by that.
                let mut kept = idle.lock().pop();
                if let Some(connection) = &mut kept
                    && !matches!(timeout(CONNECT_TIMEOUT, connection.ping()).await, Ok(Ok(())))
                {
                    kept = None;
                }
                let mut connection = match kept {
                    Some(connection) => connection,
                    None => connect(url).await.map_err(failed)?,
                };
                let rows = self.query(&mut connection, access, sql, parameters).await?;
                let mut idle = idle.lock();
                if idle.len() < IDLE_CONNECTIONS {
                    idle.push(connection);
                }
                Ok(rows)
            }
        }
    }

    async fn query(
        &self,
        connection: &mut AnyConnection,
        access: Access,
        sql: &str,
        parameters: &[String],
    ) -> Result<Vec<AnyRow>, Failure> {
        let query = parameters.iter().fold(sqlx::query(sql), |query, parameter| query.bind(parameter.as_str()));
        let rows = timeout(REQUEST_TIMEOUT, query.fetch_all(connection)).await;
        rows.unwrap_or_else(|elapsed| Err(sqlx::Error::Io(elapsed.into()))).map_err(|cause| {
            let error = self.error(access, &cause);
            match cause.as_database_error() {
                Some(cause) if cause.is_unique_violation() => Failure::Conflict(error),
                Some(cause) if self.is_rolled_back(&cause.code().unwrap_or_default()) => Failure::Refused(error),
                _ if access == Access::Read => Failure::Refused(error),
                _ => Failure::Unknown(error),
            }
        })
    }

    /// Whether an error with this code cannot have come after the statement's commit.
    fn is_rolled_back(&self, code: &str) -> bool {
        match self.server {
            // Lost connections, shutdowns, and failures of the system or within the server.
            Server::PostgreSql { .. } => !["08", "57P", "58", "XX"].iter().any(|class| code.starts_with(class)),
            _ => code.parse().is_ok_and(|code: u32| code & 0xff != SQLITE_IOERR || code == SQLITE_IOERR_WRITE),
        }
    }

    pub(super) fn error(&self, access: Access, cause: &sqlx::Error) -> Error {
        let cause = cause.as_database_error().map_or_else(|| cause.to_string(), |cause| cause.message().to_owned());
        let verb = if access == Access::Read { "read" } else { "change" };
        error!(IcebergCatalogError, "Cannot {verb} the Iceberg catalog in {}: {cause}", self.address)
    }
}

/// A reader must be able to write too, to roll back what a killed writer has left.
pub(super) async fn open_sqlite(file: &str, create: bool) -> sqlx::Result<AnyConnection> {
    let mode = if create { "rwc" } else { "rw" };
    let mut connection =
        connect(&format!("sqlite:{}?mode={mode}", utf8_percent_encode(file, NON_ALPHANUMERIC))).await?;
    connection.execute(SQLITE_SETTINGS).await?;
    Ok(connection)
}

pub(super) async fn connect(url: &str) -> sqlx::Result<AnyConnection> {
    sqlx::any::install_default_drivers();
    timeout(CONNECT_TIMEOUT, AnyConnection::connect(url)).await.map_err(std::io::Error::from)?
}

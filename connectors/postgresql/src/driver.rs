//! Connections, with results in binary form.

use std::error::Error as _;
use std::pin::pin;
use std::time::Duration;

use arrow::array::RecordBatch;
use async_stream::try_stream;
use async_trait::async_trait;
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{SinkExt, TryStreamExt};
use lakegate_connector::Properties;
use lakegate_relational::{
    BatchBuilder, Driver, Endpoint, Query, ResultColumn, Rounding, Session, SharedScan, subquery,
};
use lakegate_types::{Error, Result, bail, error};
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use crate::decode::{Cell, decode};
use crate::definitions::literal;
use crate::parameter::Parameter;
use crate::{passthrough, ranges, tls};

/// These tune the Java driver, or choose among several hosts.
const IGNORED: &[&str] = &[
    "assumeMinServerVersion",
    "autosave",
    "binaryTransfer*",
    "cancelSignalTimeout",
    "defaultRowFetchSize",
    "hostRecheckSeconds",
    "loadBalanceHosts",
    "loggerLevel",
    "preferQueryMode",
    "prepareThreshold",
    "preparedStatementCache*",
    "reWriteBatchedInserts",
    "stringtype",
    "tcpKeepAlive",
    "tcpNoDelay",
];

const PIN_SESSION: &str = "SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET extra_float_digits = 3";

pub(crate) struct PostgreSqlDriver {
    config: Config,
    tls: MakeRustlsConnect,
    /// Run on each new connection.
    setup: String,
    rounding: Rounding,
}

struct PostgreSqlSession {
    client: Client,
    tls: MakeRustlsConnect,
    rounding: Rounding,
    /// It owns the socket.
    _connection: AbortOnDropHandle<Result<(), tokio_postgres::Error>>,
}

impl PostgreSqlDriver {
    pub(crate) fn new(endpoint: &Endpoint, parameters: &mut Properties, rounding: Rounding) -> Result<Self> {
        parameters.ignore(IGNORED);
        let (ssl_mode, tls) = tls::take(parameters)?;
        // tokio-postgres-rustls 0.13 cannot bind a channel, so `require` is refused.
        parameters.take_choice("channelBinding", &[("disable", ()), ("prefer", ())])?;
        let servers = [
            ("any", TargetSessionAttrs::Any),
            ("preferPrimary", TargetSessionAttrs::Any),
            ("preferSecondary", TargetSessionAttrs::Any),
            ("primary", TargetSessionAttrs::ReadWrite),
            ("secondary", TargetSessionAttrs::ReadOnly),
        ];
        let mut config = Config::new();
        config
            .host(&endpoint.host)
            .port(endpoint.port)
            .user(&endpoint.user)
            .dbname(endpoint.database.as_ref().unwrap_or(&endpoint.user))
            .ssl_mode(ssl_mode)
            .target_session_attrs(
                parameters.take_choice("targetServerType", &servers)?.unwrap_or(TargetSessionAttrs::Any),
            )
            .application_name(parameters.take("ApplicationName").unwrap_or_else(|| "lakegate".into()))
            .keepalives_idle(Duration::from_secs(60));
        if let Some(password) = &endpoint.password {
            config.password(password);
        }
        if let Some(options) = parameters.take("options") {
            config.options(options);
        }
        let mut setup = PIN_SESSION.to_owned();
        // Tables are always named in full, but views' functions and passed-through queries may depend on it.
        if let Some(path) = parameters.take("currentSchema") {
            setup += &format!("; SELECT pg_catalog.set_config('search_path', {}, false)", literal(&path));
        }
        if parameters.take_bool("readOnly")? == Some(true) {
            setup += "; SET default_transaction_read_only = on";
        }
        Ok(Self { config, tls, setup, rounding })
    }
}

#[async_trait]
impl Driver for PostgreSqlDriver {
    async fn connect(&self) -> Result<Box<dyn Session>> {
        let (client, connection) = self.config.connect(self.tls.clone()).await.map_err(failure)?;
        let connection = AbortOnDropHandle::new(tokio::spawn(connection));
        client.batch_execute(&self.setup).await.map_err(failure)?;
        Ok(Box::new(PostgreSqlSession {
            client,
            tls: self.tls.clone(),
            rounding: self.rounding,
            _connection: connection,
        }))
    }
}

fn failure(cause: tokio_postgres::Error) -> Error {
    match (cause.as_db_error(), cause.source()) {
        (Some(cause), _) => error!(JdbcError, "{} (SQLSTATE {})", cause.message(), cause.code().code()),
        (None, Some(source)) => error!(JdbcError, "{cause}: {source}"),
        (None, None) => error!(JdbcError, "{cause}"),
    }
}

#[async_trait]
impl Session for PostgreSqlSession {
    async fn ping(&mut self) -> Result<()> {
        self.client.check_connection().await.map_err(failure)
    }

    fn fetch<'a>(&'a mut self, query: &'a Query) -> BoxStream<'a, Result<RecordBatch>> {
        Box::pin(try_stream! {
            let parameters = query.parameters.iter().map(Parameter::new).collect::<Result<Vec<_>>>()?;
            // An unnamed statement takes one round trip, is planned for its values, and passes through PgBouncer.
            let rows = self.client.query_typed_raw(&query.sql, parameters).await.map_err(failure)?;
            let mut rows = pin!(rows);
            let mut builder = None;
            while let Some(row) = rows.try_next().await.map_err(failure)? {
                let builder = builder.get_or_insert_with(|| BatchBuilder::new(query, row.len()));
                let wires = row.columns();
                let full = builder.push(row.raw_size_bytes(), |at, column| {
                    let cell: Option<Cell> = row.try_get(at).map_err(failure)?;
                    decode(wires[at].type_(), cell.map(|cell| cell.0), self.rounding, column)
                })?;
                if let Some(batch) = full {
                    yield batch;
                }
            }
            if let Some(batch) = builder.as_mut().map_or(Ok(None), BatchBuilder::flush)? {
                yield batch;
            }
        })
    }

    async fn execute(&mut self, script: &str) -> Result<()> {
        self.client.batch_execute(script).await.map_err(failure)
    }

    async fn describe(&mut self, query: &str) -> Result<Vec<ResultColumn>> {
        let alone = self.client.prepare(query).await.map_err(failure)?;
        if !alone.params().is_empty() {
            bail!(NotSupported, "A passed-through query cannot have parameters");
        }
        if alone.columns().is_empty() {
            return Ok(Vec::new());
        }
        let wrapped = self.client.prepare(&format!("SELECT * FROM {}", subquery(query))).await.map_err(failure)?;
        passthrough::refuse_side_effects(self, query).await?;
        passthrough::result_columns(self, wrapped.columns()).await
    }

    async fn load(&mut self, target: &str, rows: Vec<u8>) -> Result<()> {
        let mut copy = pin!(self.client.copy_in(&format!("COPY {target} FROM STDIN")).await.map_err(failure)?);
        copy.send(Bytes::from(rows)).await.map_err(failure)?;
        copy.finish().await.map(drop).map_err(failure)
    }

    async fn share_scan(&mut self, table: &str) -> Result<SharedScan> {
        ranges::share_scan(self, table).await
    }

    fn cancel(&self) -> BoxFuture<'static, Result<()>> {
        let (token, tls) = (self.client.cancel_token(), self.tls.clone());
        Box::pin(async move { token.cancel_query(tls).await.map_err(failure) })
    }
}

//! Connections, over the binary protocol.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_stream::try_stream;
use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use lakegate_relational::{BatchBuilder, Driver, Literal, Query, ResultColumn, Session, subquery, unexpected_value};
use lakegate_types::calendar::{CivilDate, PICOS_PER_DAY, PICOS_PER_MICRO, PICOS_PER_SECOND, split_days};
use lakegate_types::{Error, Result, Type, Value, Zoned, bail, error};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, IoError, Row, Value as Cell, from_row_opt};

use crate::decode::Decoder;
use crate::options::Options;
use crate::passthrough::result_column;

/// A connection's id, and which run of which server gave it. After a restart, or behind a load balancer, the id alone
/// may be somebody else's. The upper bits of `UUID_SHORT` are the server's id and the time when it started.
const IDENTITY: &str = "SELECT CONNECTION_ID(), CONCAT_WS(' ', @@hostname, @@port, UUID_SHORT() >> 24)";
type Identity = (u64, String);
const NO_SUCH_CONNECTION: u16 = 1094;

/// The warnings that a value was out of range, cut, wrong, in no character set of the column's, or too long.
const CHANGED_VALUE: [u16; 5] = [1264, 1265, 1292, 1366, 1406];

pub(crate) struct MySqlDriver {
    options: Arc<Options>,
    decoder: Decoder,
}

struct MySqlSession {
    /// Taken only on drop.
    connection: Option<Conn>,
    identity: Option<Identity>,
    options: Arc<Options>,
    decoder: Decoder,
}

impl MySqlDriver {
    pub(crate) fn new(options: Options, decoder: Decoder) -> Self {
        Self { options: Arc::new(options), decoder }
    }
}

#[async_trait]
impl Driver for MySqlDriver {
    async fn connect(&self) -> Result<Box<dyn Session>> {
        let mut connection = open(&self.options).await?;
        let identity = identify(&mut connection).await?;
        let options = self.options.clone();
        Ok(Box::new(MySqlSession { connection: Some(connection), identity, options, decoder: self.decoder }))
    }
}

async fn open(options: &Options) -> Result<Conn> {
    match (Conn::new(options.first_choice.clone()).await, &options.fallback) {
        (Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer)), Some(plain)) => {
            Conn::new(plain.clone()).await
        }
        (outcome, _) => outcome,
    }
    .map_err(failure)
}

async fn identify(connection: &mut Conn) -> Result<Option<Identity>> {
    let row = connection.query_first(IDENTITY).await.map_err(failure)?;
    Ok(row.and_then(|row| from_row_opt(row).ok()))
}

fn failure(cause: mysql_async::Error) -> Error {
    match cause {
        mysql_async::Error::Server(cause) => error!(JdbcError, "{} (error {})", cause.message, cause.code),
        mysql_async::Error::Io(IoError::Io(cause)) => error!(JdbcError, "The connection failed: {cause}"),
        mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer) => {
            error!(JdbcError, "The server does not support TLS")
        }
        other => error!(JdbcError, "{other}"),
    }
}

impl MySqlSession {
    fn connection(&mut self) -> Result<&mut Conn> {
        self.connection.as_mut().ok_or_else(|| error!(JdbcError, "The connection is closed"))
    }
}

#[async_trait]
impl Session for MySqlSession {
    async fn ping(&mut self) -> Result<()> {
        self.connection()?.ping().await.map_err(failure)
    }

    fn fetch<'a>(&'a mut self, query: &'a Query) -> BoxStream<'a, Result<RecordBatch>> {
        Box::pin(try_stream! {
            let decoder = self.decoder;
            let parameters = query.parameters.iter().map(parameter).collect::<Result<Vec<_>>>()?;
            let mut rows = self.connection()?.exec_iter(query.sql.as_str(), parameters).await.map_err(failure)?;
            let mut builder = BatchBuilder::new(query, rows.columns_ref().len());
            while let Some(row) = rows.next().await.map_err(failure)? {
                let sizes = (0..row.len()).map(|at| if let Some(Cell::Bytes(bytes)) = row.as_ref(at) { bytes.len() } else { 8 });
                let full = builder.push(sizes.sum(), |at, column| {
                    decoder.decode(row.as_ref(at).ok_or_else(unexpected_value)?, column)
                })?;
                if let Some(batch) = full {
                    yield batch;
                }
            }
            if let Some(batch) = builder.flush()? {
                yield batch;
            }
        })
    }

    async fn execute(&mut self, script: &str) -> Result<()> {
        self.connection()?.query_drop(script).await.map_err(failure)
    }

    async fn describe(&mut self, query: &str) -> Result<Vec<ResultColumn>> {
        let connection = self.connection()?;
        let alone = connection.prep(query).await.map_err(failure)?;
        if alone.num_params() > 0 {
            bail!(NotSupported, "A passed-through query cannot have parameters");
        }
        if alone.num_columns() == 0 {
            return Ok(Vec::new());
        }
        // A subquery's columns can have other names and types than the query's own.
        let wrapped = connection.prep(format!("SELECT * FROM {}", subquery(query))).await.map_err(failure)?;
        Ok(wrapped.columns().iter().map(result_column).collect())
    }

    /// Even in strict mode, MySQL rounds decimals and cuts trailing spaces with only a note.
    async fn load(&mut self, target: &str, rows: Vec<u8>) -> Result<()> {
        let connection = self.connection()?;
        let statement = [format!("INSERT INTO {target} VALUES ").as_bytes(), &rows].concat();
        connection.query_drop(statement).await.map_err(failure)?;
        if connection.get_warnings() == 0 {
            return Ok(());
        }
        let warnings: Vec<Row> = connection.query("SHOW WARNINGS").await.map_err(failure)?;
        let mut warnings = warnings.into_iter().filter_map(|row| from_row_opt::<(String, u16, String)>(row).ok());
        match warnings.find(|(_, code, _)| CHANGED_VALUE.contains(code)) {
            Some((_, code, message)) => bail!(JdbcError, "A value would be stored inexactly: {message} (error {code})"),
            None => Ok(()),
        }
    }

    fn cancel(&self) -> BoxFuture<'static, Result<()>> {
        let (options, identity) = (self.options.clone(), self.identity.clone());
        Box::pin(async move {
            let Some((id, server)) = identity else { bail!(JdbcError, "The server does not identify its connections") };
            let mut other = open(&options).await?;
            if identify(&mut other).await?.is_some_and(|(_, reached)| reached == server) {
                match other.query_drop(format!("KILL QUERY {id}")).await {
                    Err(mysql_async::Error::Server(cause)) if cause.code == NO_SUCH_CONNECTION => {}
                    outcome => outcome.map_err(failure)?,
                }
            }
            other.disconnect().await.map_err(failure)
        })
    }
}

impl Drop for MySqlSession {
    /// A dropped `Conn` reads the rest of its result in the background. One that has begun to disconnect just closes.
    fn drop(&mut self) {
        self.connection.take().and_then(|connection| connection.disconnect().now_or_never());
    }
}

/// The dialect wraps decimals in a cast, and bytes in `UNHEX`.
fn parameter(literal: &Literal) -> Result<Cell> {
    Ok(match (&literal.ty, &literal.value) {
        (Type::Decimal { .. }, _) => Cell::from(literal.to_string()),
        (Type::Date, Value::Int(days)) => date_time(i128::from(*days) * i128::from(PICOS_PER_DAY)),
        (Type::Timestamp(_), Value::Int(micros)) => date_time(i128::from(*micros) * i128::from(PICOS_PER_MICRO)),
        (Type::TimestampTz(_), Value::Wide(packed)) => date_time(Zoned::unpack(*packed).utc_picos),
        (Type::Time(_), Value::Int(picos)) => {
            let (hour, minute, second, micros) = clock(*picos);
            Cell::Time(false, 0, hour, minute, second, micros)
        }
        (_, Value::Boolean(value)) => Cell::Int((*value).into()),
        (_, Value::Int(value)) => Cell::Int(*value),
        (_, Value::Float(value)) => Cell::Double(value + 0.0),
        (_, Value::Text(text)) => Cell::from(&**text),
        (_, Value::Bytes(bytes)) => Cell::from(hex::encode(bytes)),
        (ty, _) => bail!(GenericInternalError, "Cannot send a value of type {ty}"),
    })
}

fn date_time(picos_since_1970: i128) -> Cell {
    let (days, picos) = split_days(picos_since_1970);
    let (CivilDate { year, month, day }, (hour, minute, second, micros)) = (CivilDate::from_days(days), clock(picos));
    Cell::Date(year as u16, month, day, hour, minute, second, micros)
}

fn clock(picos: i64) -> (u8, u8, u8, u32) {
    let (seconds, micros) = (picos / PICOS_PER_SECOND, picos % PICOS_PER_SECOND / PICOS_PER_MICRO);
    ((seconds / 3600) as u8, (seconds / 60 % 60) as u8, (seconds % 60) as u8, micros as u32)
}

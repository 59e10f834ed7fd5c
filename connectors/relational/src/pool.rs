//! A catalog's connections, and the life of a statement on one.
//!
//! A scan holds its connection while its reader is slow, and that reader may be waiting for a scan that has none.
//! So when the pool runs dry, each stalled scan moves the rest of its result to a file and frees its connection.
//! A connection goes back only after a complete result, so a late cancel can reach no later statement.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch};
use async_stream::try_stream;
use deadpool::Runtime;
use deadpool::managed::{self, Metrics, Object, PoolError, QueueMode, RecycleError, RecycleResult, TimeoutType};
use futures::TryStreamExt;
use lakegate_connector::{BatchStream, ConnectorContext};
use lakegate_types::{Error, Result, error};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{self, Sender};
use tokio::time::timeout;

use crate::spool::Spool;
use crate::{Driver, Query, Record, Session};

const BATCHES_AHEAD: usize = 2;
/// How often a stalled scan looks whether others wait for a connection.
const STALL: Duration = Duration::from_millis(200);
const PING_TIMEOUT: Duration = Duration::from_secs(3);
const IDLE_LIFETIME: Duration = Duration::from_secs(300);

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub connections: usize,
    /// For a connection to come free.
    pub wait: Duration,
    pub connect: Duration,
    /// For each batch.
    pub read: Duration,
}

pub(crate) struct Pool {
    sessions: managed::Pool<Connections>,
    limits: Limits,
    catalog: String,
    address: String,
    io: Handle,
}

struct Connections(Box<dyn Driver>);

impl managed::Manager for Connections {
    type Type = Box<dyn Session>;
    type Error = Error;

    async fn create(&self) -> Result<Self::Type> {
        self.0.connect().await
    }

    async fn recycle(&self, session: &mut Self::Type, _: &Metrics) -> RecycleResult<Error> {
        session.ping().await.map_err(RecycleError::Backend)
    }
}

/// What is still to be sent when the source has finished.
enum Rest {
    Batch(Option<RecordBatch>),
    Spool(Box<Spool>),
}

impl Pool {
    pub(crate) fn new(
        context: &ConnectorContext,
        driver: Box<dyn Driver>,
        address: String,
        limits: Limits,
    ) -> Result<Arc<Self>> {
        let sessions = managed::Pool::builder(Connections(driver))
            .max_size(limits.connections)
            .queue_mode(QueueMode::Lifo)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(limits.wait))
            .create_timeout(Some(limits.connect))
            .recycle_timeout(Some(PING_TIMEOUT))
            .build()
            .map_err(|cause| error!(GenericInternalError, "Cannot make a connection pool: {cause}"))?;
        let pool =
            Arc::new(Self { sessions, limits, catalog: context.catalog.clone(), address, io: context.io.clone() });
        let weak = Arc::downgrade(&pool);
        context.io.spawn(async move {
            while weak.upgrade().map(|pool| pool.sessions.retain(|_, used| used.last_used() < IDLE_LIFETIME)).is_some()
            {
                tokio::time::sleep(IDLE_LIFETIME / 5).await;
            }
        });
        Ok(pool)
    }

    /// The statement starts when the stream is first polled, and stops when it is dropped.
    pub(crate) fn stream(self: &Arc<Self>, query: Query) -> BatchStream {
        let pool = self.clone();
        Box::pin(try_stream! {
            let (sender, mut receiver) = mpsc::channel(BATCHES_AHEAD);
            let task = pool.io.spawn({
                let pool = pool.clone();
                async move { pool.run(&query, sender).await }
            });
            while let Some(batch) = receiver.recv().await {
                yield batch;
            }
            let outcome = task.await.unwrap_or_else(|cause| Err(error!(GenericInternalError, "{cause}")));
            outcome.map_err(|cause| Error::new(cause.code(), format!("Catalog '{}': {}", pool.catalog, cause.message())))?;
        })
    }

    pub(crate) async fn records(self: &Arc<Self>, query: Query) -> Result<Vec<Record>> {
        let batches: Vec<_> = self.stream(query).try_collect().await?;
        let record = |batch: &RecordBatch, row| {
            Record(batch.columns().iter().map(|column| column.as_string_view().value(row).into()).collect())
        };
        Ok(batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| record(batch, row))).collect())
    }

    async fn run(&self, query: &Query, sender: Sender<RecordBatch>) -> Result<()> {
        let mut session = tokio::select! {
            session = self.sessions.get() => session.map_err(|cause| self.unavailable(cause))?,
            () = sender.closed() => return Ok(()),
        };
        let outcome = tokio::select! {
            biased;
            () = sender.closed() => Err(error!(UserCanceled, "The scan was abandoned")),
            rest = self.pump(&mut **session, query, &sender) => rest,
        };
        match outcome {
            Ok(rest) => {
                drop(session);
                match rest {
                    Rest::Batch(Some(batch)) => _ = sender.send(batch).await,
                    Rest::Batch(None) => {}
                    Rest::Spool(spool) => spool.replay(&sender).await?,
                }
                Ok(())
            }
            Err(error) => {
                self.abandon(session);
                Err(error)
            }
        }
    }

    /// It stays one batch ahead, so a reader that stops at the last row finds the statement already finished.
    async fn pump(&self, session: &mut dyn Session, query: &Query, sender: &Sender<RecordBatch>) -> Result<Rest> {
        let mut batches = session.fetch(query);
        let mut rest = Rest::Batch(None);
        let silent = |_| error!(JdbcError, "{} sent no rows for {:?} (socketTimeout)", self.address, self.limits.read);
        while let Some(batch) = timeout(self.limits.read, batches.try_next()).await.map_err(silent)?? {
            rest = match rest {
                Rest::Batch(None) => Rest::Batch(Some(batch)),
                Rest::Batch(Some(held)) => match self.offer(held, sender).await {
                    None => Rest::Batch(Some(batch)),
                    Some(refused) => Rest::Spool(Spool::new(refused).await?.write(batch).await?),
                },
                Rest::Spool(spool) => Rest::Spool(spool.write(batch).await?),
            };
        }
        Ok(rest)
    }

    /// Gives the batch back if the reader stalls while others wait for a connection.
    async fn offer(&self, batch: RecordBatch, sender: &Sender<RecordBatch>) -> Option<RecordBatch> {
        loop {
            if let Ok(room) = timeout(STALL, sender.reserve()).await {
                room.ok()?.send(batch);
                return None;
            }
            let status = self.sessions.status();
            if status.size >= status.max_size && status.waiting > 0 {
                return Some(batch);
            }
        }
    }

    fn abandon(&self, session: Object<Connections>) {
        let (cancel, limit, catalog) = (session.cancel(), self.limits.connect, self.catalog.clone());
        // The cancel has a connection of its own, and holding this one's place meanwhile bounds those too.
        self.io.spawn(async move {
            let outcome = timeout(limit, cancel).await.unwrap_or_else(|cause| Err(error!(JdbcError, "{cause}")));
            if let Err(error) = outcome {
                tracing::warn!(
                    "Catalog '{catalog}': cannot cancel a statement, so only closing its connection: {error}"
                );
            }
            drop(Object::take(session));
        });
    }

    fn unavailable(&self, cause: PoolError<Error>) -> Error {
        let Limits { connections, wait, connect, .. } = self.limits;
        let cause = match cause {
            PoolError::Backend(error) => error.message().into(),
            PoolError::Timeout(TimeoutType::Wait) => {
                format!("all {connections} connections were busy for {wait:?} (connection-pool.max-size)")
            }
            PoolError::Timeout(_) => format!("timed out after {connect:?} (connectTimeout)"),
            other => other.to_string(),
        };
        error!(JdbcError, "Cannot connect to {}: {cause}", self.address)
    }
}

//! Runs a scan's statement.
//!
//! A scan holds its connection while its reader is slow, and that reader may be waiting for a scan that has none.
//! So when the pool runs dry, each stalled scan moves the rest of its result to a file and frees its connection.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use async_stream::try_stream;
use futures::TryStreamExt;
use futures::future::try_join_all;
use lakegate_connector::BatchStream;
use lakegate_types::{Result, error};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{self, Sender};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::pool::{Lease, Pool};
use crate::spool::Spool;
use crate::{Query, SharedScan};

const BATCHES_AHEAD: usize = 2;
/// How often a stalled scan looks whether others wait for a connection.
const STALL: Duration = Duration::from_millis(200);
pub(crate) const BEGIN_READ_ONLY: &str = "START TRANSACTION READ ONLY";

/// A split.
#[derive(Serialize, Deserialize)]
pub(crate) enum Read {
    Plain(Query),
    /// It holds a user's SQL. Its transaction cannot write and is never committed, and its session is not used again.
    Guarded(Query),
    /// It reads all of `table` and ends with that name, and up to `readers` connections each take ranges of it.
    Ranges {
        query: Query,
        table: String,
        readers: usize,
    },
}

impl Read {
    /// The statement starts when the stream is first polled, and stops when it is dropped.
    pub(crate) fn stream(self, pool: Arc<Pool>) -> BatchStream {
        Box::pin(try_stream! {
            let (sender, mut receiver) = mpsc::channel(BATCHES_AHEAD);
            let task = pool.spawn(|pool| self.run(Outlet::new(pool, sender)));
            while let Some(batch) = receiver.recv().await {
                yield batch;
            }
            task.await?;
        })
    }

    async fn run(self, mut outlet: Outlet) -> Result<()> {
        let mut lease = outlet.pool.lease().await?;
        match self {
            Self::Plain(query) => {
                outlet.pump(&mut lease, &query).await?;
                lease.release();
            }
            Self::Guarded(query) => {
                lease.execute(BEGIN_READ_ONLY).await?;
                outlet.pump(&mut lease, &query).await?;
                lease.close();
            }
            Self::Ranges { query, table, readers } => {
                let SharedScan { join, ranges } = outlet.pool.watch(lease.session()?.share_scan(&table)).await?;
                let ranges =
                    Ranges { query, join, left: Mutex::new(ranges.into_iter()), taken: CancellationToken::new() };
                return Arc::new(ranges).lead(lease, outlet, readers).await;
            }
        }
        outlet.finish().await
    }
}

/// The first reader can finish alone, and the others take only spare connections, so none of them waits for another.
struct Ranges {
    query: Query,
    join: String,
    left: Mutex<std::vec::IntoIter<String>>,
    /// Set once none is left.
    taken: CancellationToken,
}

impl Ranges {
    fn take(&self) -> Option<Query> {
        let Some(range) = self.left.lock().next() else {
            self.taken.cancel();
            return None;
        };
        let mut query = self.query.clone();
        query.sql = format!("{} WHERE {range}", query.sql);
        Some(query)
    }

    async fn lead(self: Arc<Self>, mut lease: Lease, mut outlet: Outlet, readers: usize) -> Result<()> {
        // A query that wants only a few rows ends before it has cost more connections.
        if let Some(first) = self.take() {
            outlet.pump(&mut lease, &first).await?;
        }
        let start_helper = |_| {
            let outlet = Outlet::new(outlet.pool.clone(), outlet.sender.clone());
            let task = AbortOnDropHandle::new(tokio::spawn(self.clone().help(outlet)));
            async { task.await.map_err(|cause| error!(GenericInternalError, "{cause}"))? }
        };
        let helpers = try_join_all((1..readers).map(start_helper));
        tokio::try_join!(self.read(lease, outlet, |_| true), helpers).map(drop)
    }

    async fn help(self: Arc<Self>, outlet: Outlet) -> Result<()> {
        let join = async {
            let mut lease = outlet.pool.spare().await?;
            lease.execute(&self.join).await.ok().map(|()| lease)
        };
        match self.taken.run_until_cancelled(join).await.flatten() {
            Some(lease) => self.read(lease, outlet, |pool| !pool.is_contended()).await,
            None => Ok(()),
        }
    }

    async fn read(&self, mut lease: Lease, mut outlet: Outlet, goes_on: fn(&Pool) -> bool) -> Result<()> {
        while goes_on(&outlet.pool)
            && let Some(query) = self.take()
        {
            outlet.pump(&mut lease, &query).await?;
        }
        lease.execute("COMMIT").await?;
        lease.release();
        outlet.finish().await
    }
}

/// Passes batches to the scan's reader. It stays one batch ahead, so a reader that stops at the last row finds the
/// statement already finished.
struct Outlet {
    pool: Arc<Pool>,
    sender: Sender<RecordBatch>,
    unsent: Option<Unsent>,
}

enum Unsent {
    Batch(RecordBatch),
    Spool(Box<Spool>),
}

impl Outlet {
    fn new(pool: Arc<Pool>, sender: Sender<RecordBatch>) -> Self {
        Self { pool, sender, unsent: None }
    }

    async fn pump(&mut self, lease: &mut Lease, query: &Query) -> Result<()> {
        let mut batches = lease.session()?.fetch(query);
        while let Some(batch) = self.pool.watch(batches.try_next()).await? {
            self.unsent = Some(match self.unsent.take() {
                None => Unsent::Batch(batch),
                Some(Unsent::Batch(held)) => match self.offer(held).await {
                    None => Unsent::Batch(batch),
                    Some(refused) => Unsent::Spool(Spool::new(refused).await?.write(batch).await?),
                },
                Some(Unsent::Spool(spool)) => Unsent::Spool(spool.write(batch).await?),
            });
        }
        Ok(())
    }

    /// Gives the batch back if the reader stalls while others wait for a connection.
    async fn offer(&self, batch: RecordBatch) -> Option<RecordBatch> {
        loop {
            if let Ok(room) = timeout(STALL, self.sender.reserve()).await {
                room.ok()?.send(batch);
                return None;
            }
            if self.pool.is_contended() {
                return Some(batch);
            }
        }
    }

    /// Sends the rest, for which the connection is no longer needed.
    async fn finish(self) -> Result<()> {
        match self.unsent {
            Some(Unsent::Batch(batch)) => _ = self.sender.send(batch).await,
            Some(Unsent::Spool(spool)) => spool.replay(&self.sender).await?,
            None => {}
        }
        Ok(())
    }
}

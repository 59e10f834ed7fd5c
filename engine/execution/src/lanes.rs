//! Keeps heavy queries out of the way of short ones.
//!
//! Tokio cannot take a thread from a task, and some steps, such as sorting a run, are long. So every query starts on
//! one runtime, and its tasks move to another once it has shown itself to be heavy. The system then shares the cores
//! between the two, and favours the threads that have been idle. Where many heavy queries run for long, they
//! take turns, which bounds what the others compete with.

use std::any::Any;
use std::future::poll_fn;
use std::panic::resume_unwind;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::{Duration, Instant};

use arrow::datatypes::SchemaRef;
use datafusion_common_runtime::{JoinSetTracer, set_join_set_tracer};
use datafusion_physical_plan::stream::RecordBatchReceiverStreamBuilder;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt};
use lakegate_connector::BatchStream;
use lakegate_types::{Error, Result};
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::Progress;
use crate::errors::{from_datafusion, from_task, to_datafusion};
use crate::statistics::Meter;

/// A query that has used more CPU time is heavy.
const QUICK_WORK: Duration = Duration::from_millis(100);
/// The CPU time of one turn. A query need not wait for its first.
const TURN: Duration = Duration::from_secs(2);
/// A query that computes nothing for this long has given up its turn. It may be waiting for its client, or for
/// something that a paused query holds.
const IDLE: Duration = Duration::from_secs(1);
const TURN_CHECK_INTERVAL: Duration = Duration::from_millis(20);

type Output = Box<dyn Any + Send>;

pub(crate) struct Lanes {
    heavy: Handle,
    most_turns: usize,
    /// Queries wait for the lock in the order in which they came.
    turns: Mutex<Vec<Turn>>,
}

struct Turn {
    holder: Weak<Pace>,
    cpu: Duration,
    /// When `cpu` was first seen.
    since: Instant,
}

/// One query's place in the lanes, for as long as it has work.
pub(crate) struct Pace {
    pub(crate) progress: Arc<Progress>,
    lanes: Arc<Lanes>,
    /// The CPU time at which its turn ends.
    allowed_nanos: AtomicU64,
    /// Held by the one of its tasks that waits in line for all of them.
    in_line: Mutex<()>,
}

impl Lanes {
    pub(crate) fn new(heavy: Handle, most_turns: usize) -> Arc<Self> {
        // This fails only if it has been done.
        _ = set_join_set_tracer(&Inherit);
        Arc::new(Self { heavy, most_turns, turns: Mutex::default() })
    }

    pub(crate) fn pace(self: &Arc<Self>, progress: &Arc<Progress>) -> Arc<Pace> {
        let mut known = progress.pace.lock();
        let pace = known.upgrade().unwrap_or_else(|| {
            let (allowed_nanos, in_line) = (AtomicU64::new(TURN.as_nanos() as u64), Mutex::default());
            Arc::new(Pace { progress: progress.clone(), lanes: self.clone(), allowed_nanos, in_line })
        });
        *known = Arc::downgrade(&pace);
        pace
    }
}

impl Turn {
    /// `None` once it is over.
    fn is_in_use(&mut self) -> Option<bool> {
        let cpu = self.holder.upgrade().filter(|holder| holder.cpu() <= holder.allowed())?.cpu();
        if cpu != self.cpu {
            (self.cpu, self.since) = (cpu, Instant::now());
        }
        Some(self.since.elapsed() < IDLE)
    }
}

impl Pace {
    fn cpu(&self) -> Duration {
        Duration::from_nanos(self.progress.cpu_nanos.load(Relaxed))
    }

    fn allowed(&self) -> Duration {
        Duration::from_nanos(self.allowed_nanos.load(Relaxed))
    }

    async fn await_turn(self: &Arc<Self>) {
        let _in_line = self.in_line.lock().await;
        if self.cpu() <= self.allowed() {
            return;
        }
        let mut turns = self.lanes.turns.lock().await;
        loop {
            let mut in_use = 0;
            turns.retain_mut(|turn| turn.is_in_use().inspect(|used| in_use += usize::from(*used)).is_some());
            if in_use < self.lanes.most_turns {
                self.allowed_nanos.store((self.cpu() + TURN).as_nanos() as u64, Relaxed);
                return turns.push(Turn { holder: Arc::downgrade(self), cpu: self.cpu(), since: Instant::now() });
            }
            tokio::time::sleep(TURN_CHECK_INTERVAL).await;
        }
    }
}

/// Starts part of the current query's work on any of its threads. Dropping the future stops it.
pub fn spawn<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    AbortOnDropHandle::new(tokio::spawn(inherited(work.boxed()))).map(|outcome| outcome.map_err(from_task)?)
}

/// Computes `batches` in a task of their own, so that the reader can drop them however busy they are. They are also
/// dropped when `failure` comes, however idle the reader is.
pub(crate) fn detached(
    mut batches: BatchStream,
    schema: SchemaRef,
    failure: impl Future<Output = Error> + Send + 'static,
) -> BatchStream {
    let mut receiver = RecordBatchReceiverStreamBuilder::new(schema, 1);
    let sender = receiver.tx();
    let work = async move {
        while let Some(batch) = batches.try_next().await? {
            if batch.num_rows() > 0 && sender.send(Ok(batch)).await.is_err() {
                break;
            }
        }
        Ok(())
    };
    receiver.spawn(async move {
        tokio::select! {
            biased;
            error = failure => Err(to_datafusion(error)),
            outcome = work => outcome.map_err(to_datafusion),
        }
    });
    receiver.build().map_err(from_datafusion).boxed()
}

fn inherited<T: Send + 'static>(work: BoxFuture<'static, T>) -> BoxFuture<'static, T> {
    match Meter::current() {
        Some(meter) => paced(meter, work).boxed(),
        None => work,
    }
}

/// Measures `work`, and does it in the lane that its query has earned.
pub(crate) async fn paced<T: Send + 'static>(meter: Arc<Meter>, mut work: BoxFuture<'static, T>) -> T {
    if let Some(output) = run_within(QUICK_WORK, &meter, &mut work).await {
        return output;
    }
    let heavy = meter.pace.lanes.heavy.clone();
    let rest = AbortOnDropHandle::new(heavy.spawn(async move {
        loop {
            match run_within(meter.pace.allowed(), &meter, &mut work).await {
                Some(output) => return output,
                None => meter.pace.await_turn().await,
            }
        }
    }));
    match rest.await.map_err(|failure| failure.try_into_panic()) {
        Ok(output) => output,
        Err(Ok(panic)) => resume_unwind(panic),
        // The server is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// `None` if the query's CPU time passes `limit` first.
async fn run_within<T>(limit: Duration, meter: &Arc<Meter>, work: &mut BoxFuture<'static, T>) -> Option<T> {
    poll_fn(|waker| match meter.pace.cpu() > limit {
        true => Poll::Ready(None),
        false => meter.measure(|| work.poll_unpin(waker)).map(Some),
    })
    .await
}

/// Does for DataFusion's tasks what [`spawn`] does for ours.
struct Inherit;

impl JoinSetTracer for Inherit {
    fn trace_future(&self, work: BoxFuture<'static, Output>) -> BoxFuture<'static, Output> {
        inherited(work)
    }

    fn trace_block(&self, work: Box<dyn FnOnce() -> Output + Send>) -> Box<dyn FnOnce() -> Output + Send> {
        work
    }
}

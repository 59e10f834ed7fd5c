//! Reading all of an input before yielding anything, as joins and groupings do.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion_execution::memory_pool::MemoryReservation;
use futures::future::{self, BoxFuture};
use futures::{FutureExt, TryStreamExt};
use lakegate_connector::BatchStream;
use lakegate_types::Result;
use parking_lot::Mutex;

use super::Task;
use crate::buckets::{Bucket, MOST_SPLITS, Splitter};
use crate::memory::{compact, rows_size};
use crate::spill::must_spill;

pub(super) type Outcome<T> = future::Shared<BoxFuture<'static, Result<Arc<T>>>>;

/// Work that runs once for all of an operator's partitions. Its result is freed when the last of them is done.
pub(crate) struct Once<T> {
    partitions: usize,
    /// With the number of partitions that have yet to ask.
    started: Mutex<Option<(Outcome<T>, usize)>>,
}

impl<T: Send + Sync + 'static> Once<T> {
    pub(crate) fn new(partitions: usize) -> Self {
        Self { partitions, started: Mutex::new(None) }
    }

    /// `work` must not hold the operator that holds this.
    pub(super) fn run(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Outcome<T> {
        let mut started = self.started.lock();
        let start = || (work.map(|outcome| outcome.map(Arc::new)).boxed().shared(), self.partitions);
        let (outcome, waiting) = started.take().unwrap_or_else(start);
        *started = (waiting > 1).then(|| (outcome.clone(), waiting - 1));
        outcome
    }
}

/// How to hold an input.
#[derive(Clone)]
pub(super) struct Gather {
    pub(super) holder: &'static str,
    pub(super) keys: Vec<usize>,
    /// How often the rows have been split before.
    pub(super) splits: u32,
    /// More rows than this, in one thread, are split even if they fit in memory.
    pub(super) most_whole_rows: usize,
    /// The memory that each whole row will need besides its own.
    pub(super) row_overhead: usize,
}

pub(super) enum Gathered {
    Whole(Vec<RecordBatch>, Vec<MemoryReservation>),
    Split(Vec<Bucket>),
}

/// What one thread has read.
struct Part {
    whole: Vec<RecordBatch>,
    memory: MemoryReservation,
    splitter: Option<Splitter>,
    is_short: bool,
}

impl Gather {
    /// Reads each of `inputs` on a thread of its own.
    pub(super) async fn read(&self, inputs: Vec<BatchStream>, task: &Task) -> Result<Gathered> {
        let threads = inputs.into_iter().map(|input| crate::lanes::spawn(self.clone().read_part(input, task.clone())));
        let mut parts = future::try_join_all(threads).await?;
        if parts.iter().all(|part| part.splitter.is_none()) {
            let (batches, memory): (Vec<_>, _) = parts.into_iter().map(|part| (part.whole, part.memory)).unzip();
            return Ok(Gathered::Whole(batches.concat(), memory));
        }
        parts.iter_mut().try_for_each(|part| self.split(part, task))?;
        let is_short = parts.iter().any(|part| part.is_short);
        Splitter::finish(parts.into_iter().filter_map(|part| part.splitter).collect(), is_short).map(Gathered::Split)
    }

    async fn read_part(self, mut input: BatchStream, task: Task) -> Result<Part> {
        // A bucket is the only thing that its operator holds, and it may use what is kept free for that.
        let memory =
            if self.splits == 0 { task.reserve_spillable(self.holder) } else { task.reserve_working(self.holder) };
        let (mut part, mut rows, mut bytes) =
            (Part { whole: Vec::new(), memory, splitter: None, is_short: false }, 0, 0);
        while let Some(batch) = input.try_next().await? {
            if let Some(splitter) = &mut part.splitter {
                splitter.push(batch)?;
            } else if batch.num_rows() > 0 {
                rows += batch.num_rows();
                bytes += rows_size(&batch) + self.row_overhead * batch.num_rows();
                part.is_short = must_spill(&part.memory, bytes);
                part.whole.push(compact(&batch)?);
                if part.is_short || rows > self.most_whole_rows {
                    self.split(&mut part, &task)?;
                }
            }
            tokio::task::consume_budget().await;
        }
        Ok(part)
    }

    fn split(&self, part: &mut Part, task: &Task) -> Result<()> {
        let splitter = part.splitter.get_or_insert_with(|| self.splitter(task));
        part.memory.free();
        part.whole.drain(..).try_for_each(|batch| splitter.push(batch))
    }

    pub(super) fn splitter(&self, task: &Task) -> Splitter {
        let keys = if self.splits < MOST_SPLITS { self.keys.clone() } else { Vec::new() };
        Splitter::new(keys, self.splits, task.spill_file(), task.reserve_spillable(self.holder))
    }

    /// Splits `inputs`, however few their rows.
    pub(super) async fn buckets(&self, inputs: Vec<BatchStream>, task: &Task) -> Result<Vec<Bucket>> {
        match (Self { most_whole_rows: 0, ..self.clone() }).read(inputs, task).await? {
            Gathered::Split(buckets) => Ok(buckets),
            Gathered::Whole(..) => Splitter::finish(Vec::new(), false),
        }
    }
}

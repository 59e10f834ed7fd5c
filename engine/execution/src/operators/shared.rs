//! Rows that several parts of a plan read.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion_execution::memory_pool::MemoryReservation;
use futures::future::{self, BoxFuture};
use futures::{FutureExt, StreamExt, TryStreamExt};
use lakegate_connector::BatchStream;
use lakegate_types::Result;
use parking_lot::Mutex;

use super::{Operator, Task};
use crate::errors::from_datafusion;
use crate::memory::{compact, rows_size};

type Rows = Arc<(Vec<RecordBatch>, MemoryReservation)>;

/// Runs its input, which has one partition, when it is first read, and then holds the rows.
#[derive(Default)]
pub(crate) struct Shared {
    rows: Mutex<Option<future::Shared<BoxFuture<'static, Result<Rows>>>>>,
}

async fn collect(task: Task) -> Result<Rows> {
    let (mut input, mut batches, memory) = (task.read(0, 0)?, Vec::new(), task.reserve("a shared subquery"));
    while let Some(batch) = input.try_next().await? {
        let batch = compact(&batch)?;
        memory.try_grow(rows_size(&batch)).map_err(from_datafusion)?;
        batches.push(batch);
    }
    Ok(Arc::new((batches, memory)))
}

impl Operator for Shared {
    fn run(self: Arc<Self>, task: Task) -> Result<BatchStream> {
        let rows = self.rows.lock().get_or_insert_with(|| collect(task).boxed().shared()).clone();
        let batches = async_stream::try_stream! {
            let rows = rows.await?;
            for batch in &rows.0 {
                yield batch.clone();
            }
        };
        Ok(batches.boxed())
    }
}

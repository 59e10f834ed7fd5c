//! Rows that several parts of a plan read.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion_execution::memory_pool::MemoryReservation;
use futures::{FutureExt, StreamExt, TryStreamExt};
use lakegate_connector::BatchStream;
use lakegate_types::Result;
use parking_lot::Mutex;

use super::gather::Outcome;
use super::{Operator, Task};
use crate::memory::{compact, rows_size};
use crate::spill::Piece;

type Rows = (Vec<Piece>, MemoryReservation);

/// Runs each partition of its input when it is first read, and then keeps the rows.
#[derive(Default)]
pub(crate) struct Shared {
    partitions: Mutex<HashMap<usize, Outcome<Rows>>>,
}

async fn collect(task: Task) -> Result<Arc<Rows>> {
    let (mut input, mut pieces) = (task.input()?, Vec::new());
    let (memory, mut file) = (task.reserve_spillable("a shared subquery"), task.spill_file());
    while let Some(batch) = input.try_next().await? {
        let batch = compact(&batch)?;
        pieces.push(if memory.try_grow(rows_size(&batch)).is_ok() { Piece::Held(batch) } else { file.write(&batch)? });
    }
    Ok(Arc::new((pieces, memory)))
}

impl Operator for Shared {
    fn run(self: Arc<Self>, task: Task) -> Result<BatchStream> {
        let rows =
            self.partitions.lock().entry(task.partition).or_insert_with(|| collect(task).boxed().shared()).clone();
        let batches = async_stream::try_stream! {
            let rows = rows.await?;
            for piece in &rows.0 {
                yield piece.read()?;
            }
        };
        Ok(batches.boxed())
    }
}

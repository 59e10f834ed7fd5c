//! Sorts each partition. Rows that do not fit in memory go to disk as sorted runs, which are then merged.

use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{SortOptions, take_record_batch};
use arrow::datatypes::SchemaRef;
use arrow::row::{RowConverter, SortField};
use datafusion_execution::memory_pool::{MemoryConsumer, MemoryPool, UnboundedMemoryPool};
use datafusion_physical_expr::LexOrdering;
use datafusion_physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet};
use datafusion_physical_plan::sorts::streaming_merge::StreamingMergeBuilder;
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use lakegate_connector::BatchStream;
use lakegate_types::Result;

use super::{Operator, Task};
use crate::BATCH_ROWS;
use crate::errors::{from_datafusion, to_datafusion};
use crate::memory::{compact, concatenated, rows_size, values_size};
use crate::spill::{LEAST_SPILLED_BYTES, Piece, SpillFile};

/// A merge holds one piece of each run.
const PIECE_BYTES: usize = 256 << 10;
/// Rows are numbered in 32 bits.
const MOST_RUN_ROWS: usize = 1 << 31;
/// What sorting takes for each row, besides a second copy of its keys.
const ENTRY_BYTES: usize = 48;

pub(crate) struct Sort {
    pub(crate) keys: Vec<(usize, SortOptions)>,
    /// The same keys, for DataFusion's merge.
    pub(crate) ordering: LexOrdering,
    pub(crate) schema: SchemaRef,
}

type Run = Vec<Piece>;

impl Sort {
    /// The positions of the rows in order. Ties stay in theirs.
    fn order(&self, rows: &RecordBatch) -> Result<Vec<u32>> {
        let columns: Vec<_> = self.keys.iter().map(|(position, _)| rows.column(*position).clone()).collect();
        let fields = columns.iter().zip(&self.keys);
        let fields =
            fields.map(|(column, (_, options))| SortField::new_with_options(column.data_type().clone(), *options));
        let keys = RowConverter::new(fields.collect())?.convert_columns(&columns)?;
        // Most comparisons are settled by the first bytes, which are sorted along and so need no fetching.
        let mut entries = Vec::from_iter(keys.iter().zip(0_u32..).map(|(key, row)| {
            let (mut start, length) = ([0; 16], key.data().len().min(16));
            start[..length].copy_from_slice(&key.data()[..length]);
            let start = u128::from_be_bytes(start);
            ((start >> 64) as u64, start as u64, row)
        }));
        entries.sort_unstable();
        for ties in entries.chunk_by_mut(|left, right| (left.0, left.1) == (right.0, right.1)) {
            if ties.len() > 1 && keys.row(ties[0].2 as usize).data().len() > 16 {
                ties.sort_by_key(|entry| keys.row(entry.2 as usize));
            }
        }
        Ok(entries.into_iter().map(|entry| entry.2).collect())
    }

    /// The rows in order, `each` at a time.
    fn sorted(
        &self,
        batches: Vec<RecordBatch>,
        each: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let rows = concatenated(batches, &self.schema)?;
        let order = UInt32Array::from(self.order(&rows)?);
        Ok((0..order.len())
            .step_by(each)
            .map(move |start| Ok(take_record_batch(&rows, &order.slice(start, each.min(order.len() - start)))?)))
    }

    fn spill(&self, batches: Vec<RecordBatch>, each: usize, file: &mut SpillFile) -> Result<Run> {
        self.sorted(batches, each)?.map(|piece| file.write(&compact(&piece?)?)).collect()
    }

    fn merged(&self, runs: Vec<Run>, each: usize) -> Result<BatchStream> {
        let streams = runs.into_iter().map(|run| {
            let pieces = stream::iter(run).map(|piece| piece.read().map_err(to_datafusion));
            Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), pieces)) as _
        });
        // The sort's own reservation stands for what the merge holds.
        let uncounted: Arc<dyn MemoryPool> = Arc::new(UnboundedMemoryPool::default());
        let merge = StreamingMergeBuilder::new()
            .with_streams(streams.collect())
            .with_schema(self.schema.clone())
            .with_expressions(&self.ordering)
            .with_metrics(BaselineMetrics::new(&ExecutionPlanMetricsSet::new(), 0))
            .with_batch_size(each)
            .with_reservation(MemoryConsumer::new("a merge").register(&uncounted));
        Ok(merge.build().map_err(from_datafusion)?.map_err(from_datafusion).boxed())
    }

    /// Merges `at_once` runs at a time into one.
    async fn fewer(&self, runs: Vec<Run>, at_once: usize, each: usize, mut file: SpillFile) -> Result<Vec<Run>> {
        let groups: Vec<Vec<_>> = runs.into_iter().chunks(at_once).into_iter().map(Iterator::collect).collect();
        let mut longer = Vec::new();
        for group in groups {
            let (mut pieces, mut run) = (self.merged(group, each)?, Run::new());
            while let Some(piece) = pieces.try_next().await? {
                run.push(file.write(&compact(&piece)?)?);
                tokio::task::consume_budget().await;
            }
            longer.push(run);
        }
        Ok(longer)
    }
}

impl Operator for Sort {
    fn run(self: Arc<Self>, task: Task) -> Result<BatchStream> {
        let (input, memory, mut file) = (task.input()?, task.reserve_spillable("a sort"), task.spill_file());
        let batches = async_stream::try_stream! {
            let (mut held, mut rows, mut bytes) = (Vec::new(), 0, 0);
            let (mut runs, mut piece_rows, mut most_bytes) = (Vec::new(), BATCH_ROWS, 0);
            for await batch in input {
                let batch = compact(&batch?)?;
                let keys: usize = self.keys.iter().map(|(position, _)| values_size(batch.column(*position))).sum();
                let is_short = memory.try_grow(rows_size(&batch) + keys + ENTRY_BYTES * batch.num_rows()).is_err();
                (rows, bytes) = (rows + batch.num_rows(), bytes + rows_size(&batch));
                held.push(batch);
                if (is_short && bytes >= LEAST_SPILLED_BYTES) || rows >= MOST_RUN_ROWS {
                    (piece_rows, most_bytes) = ((PIECE_BYTES * rows / bytes.max(1)).clamp(1, piece_rows), most_bytes.max(bytes));
                    runs.push(self.spill(std::mem::take(&mut held), piece_rows, &mut file)?);
                    (rows, bytes) = (0, 0);
                    memory.free();
                }
            }
            if runs.is_empty() {
                for batch in self.sorted(held, BATCH_ROWS)? {
                    yield batch?;
                }
                return;
            }
            runs.push(self.spill(held, piece_rows, &mut file)?);
            drop(file);
            // A merge takes about as much memory as a run did.
            let at_once = (most_bytes / (2 * PIECE_BYTES)).max(8);
            memory.resize(2 * PIECE_BYTES * at_once.min(runs.len()));
            while runs.len() > at_once {
                runs = self.fewer(runs, at_once, piece_rows, task.spill_file()).await?;
            }
            for await batch in self.merged(runs, piece_rows)? {
                yield batch?;
            }
        };
        Ok(batches.boxed())
    }
}

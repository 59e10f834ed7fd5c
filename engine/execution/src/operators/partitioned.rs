//! Feeds whole partitions to window functions and to row pattern recognition.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, make_comparator};
use arrow::compute::{SortOptions, concat_batches, partition};
use futures::StreamExt;
use itertools::Itertools;
use lakegate_aggregates::WindowEvaluator;
use lakegate_connector::BatchStream;
use lakegate_patterns::Recognizer;
use lakegate_types::{Result, arrow_form};

use super::{Operator, Task, slices};
use crate::errors::from_datafusion;

type Batches<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + Send + 'a>;

pub(crate) trait PartitionFunction: Send + Sync + 'static {
    /// `rows` holds complete partitions and nothing else, one after another at `partitions`.
    fn apply(&self, rows: RecordBatch, partitions: Vec<Range<usize>>) -> Result<Batches<'_>>;
}

impl PartitionFunction for WindowEvaluator {
    fn apply(&self, rows: RecordBatch, partitions: Vec<Range<usize>>) -> Result<Batches<'_>> {
        let mut columns = rows.columns().to_vec();
        columns.extend(self.evaluate(rows.columns(), &partitions)?);
        Ok(Box::new(slices(arrow_form::batch(columns, rows.num_rows())?).map(Ok)))
    }
}

impl PartitionFunction for Recognizer {
    fn apply(&self, rows: RecordBatch, partitions: Vec<Range<usize>>) -> Result<Batches<'_>> {
        // An empty batch goes out too, since the thread is only given up between batches.
        let cut = |batch: RecordBatch| (batch.num_rows() == 0).then(|| batch.clone()).into_iter().chain(slices(batch));
        Ok(Box::new(self.recognize(rows, partitions)?.map_ok(cut).flatten_ok()))
    }
}

/// The input is sorted by partition, and then in the order that the function needs.
pub(crate) struct Partitioned<F> {
    pub(crate) partition_keys: Vec<usize>,
    pub(crate) function: F,
}

impl<F: PartitionFunction> Partitioned<F> {
    /// Whether `batch` ends in the partition that `first` starts in.
    fn continues(&self, first: &RecordBatch, batch: &RecordBatch) -> Result<bool> {
        for key in &self.partition_keys {
            let compare = make_comparator(first.column(*key), batch.column(*key), SortOptions::default())?;
            if compare(0, batch.num_rows() - 1).is_ne() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn partitions(&self, rows: &RecordBatch) -> Result<Vec<Range<usize>>> {
        if self.partition_keys.is_empty() {
            return Ok(std::iter::once(0..rows.num_rows()).collect());
        }
        Ok(partition(rows.project(&self.partition_keys)?.columns())?.ranges())
    }

    /// Computes the held rows' results. If more input may come, their last partition stays held.
    fn flush(&self, held: &mut Vec<RecordBatch>, at_end: bool) -> Result<Batches<'_>> {
        let mut rows = concat_batches(held[0].schema_ref(), &*held)?;
        held.clear();
        let mut partitions = self.partitions(&rows)?;
        if let Some(open) = partitions.pop_if(|_| !at_end) {
            held.push(rows.slice(open.start, open.len()));
            rows = rows.slice(0, open.start);
        }
        self.function.apply(rows, partitions)
    }
}

impl<F: PartitionFunction> Operator for Partitioned<F> {
    fn run(self: Arc<Self>, task: Task) -> Result<BatchStream> {
        let (input, memory) = (task.input()?, task.reserve("a partition of a window or row pattern"));
        let batches = async_stream::try_stream! {
            let mut held: Vec<RecordBatch> = Vec::new();
            for await batch in input {
                let batch = batch?;
                if batch.num_rows() == 0 {
                    continue;
                }
                // The rows, their copy in one piece, and the frames, states and results of each.
                let size = 2 * crate::memory::rows_size(&batch) + 100 * batch.num_rows();
                memory.try_grow(size).map_err(from_datafusion)?;
                let continues = held.first().map_or(Ok(true), |first| self.continues(first, &batch))?;
                held.push(batch);
                if !continues {
                    for results in self.flush(&mut held, false)? {
                        yield results?;
                    }
                    memory.resize(size);
                }
            }
            if !held.is_empty() {
                for results in self.flush(&mut held, true)? {
                    yield results?;
                }
            }
        };
        Ok(batches.boxed())
    }
}

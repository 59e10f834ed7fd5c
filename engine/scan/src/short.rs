//! Joining the short batches that filters and small files leave. That spares later operators their cost for each batch,
//! and frees the pages that a few strings point into.

use std::iter;

use arrow::array::{Array, RecordBatch, RecordBatchOptions};
use arrow::compute::BatchCoalescer;
use arrow::datatypes::SchemaRef;
use lakegate_functions::kernel::values_size;
use lakegate_types::Result;

use crate::BATCH_ROWS;
use crate::decode::BATCH_BYTES;

const SHORT_ROWS: usize = BATCH_ROWS / 4;
/// Rows that were found wait while at most so many more are read, and the piece that passes that number.
const MOST_ROWS_AWAITED: usize = 64 << 10;

/// Each method gives the batches that are ready.
pub(crate) struct ShortBatches {
    joined: BatchCoalescer,
    held_bytes: usize,
    rows_read: usize,
    /// What is held goes out once so many rows have been read.
    release_at: usize,
}

impl ShortBatches {
    pub(crate) fn new(schema: SchemaRef) -> Self {
        Self { joined: BatchCoalescer::new(schema, BATCH_ROWS), held_bytes: 0, rows_read: 0, release_at: 0 }
    }

    pub(crate) fn add(&mut self, batch: RecordBatch) -> Result<Vec<RecordBatch>> {
        if batch.num_rows() >= SHORT_ROWS {
            return Ok(vec![batch]);
        }
        self.held_bytes += batch.columns().iter().map(values_size).sum::<usize>();
        self.joined.push_batch(batch)?;
        if self.held_bytes >= BATCH_BYTES { self.release() } else { self.ready() }
    }

    /// A `LIMIT` may need no more than the rows that are held, so they wait at most as long again as the scan has run.
    pub(crate) fn end_piece(&mut self, rows: Option<usize>) -> Result<Vec<RecordBatch>> {
        self.rows_read += rows.unwrap_or(MOST_ROWS_AWAITED);
        if self.rows_read < self.release_at {
            return Ok(Vec::new());
        }
        self.release_at = self.rows_read + self.rows_read.min(MOST_ROWS_AWAITED);
        self.release()
    }

    pub(crate) fn release(&mut self) -> Result<Vec<RecordBatch>> {
        self.joined.finish_buffered_batch()?;
        self.ready()
    }

    fn ready(&mut self) -> Result<Vec<RecordBatch>> {
        if self.joined.has_completed_batch() {
            self.held_bytes = 0;
        }
        iter::from_fn(|| self.joined.next_completed_batch()).map(shrunk).collect()
    }
}

/// Arrow gives a few rows the room of a whole batch, and up to 1 MB for their text. No budget would count that.
fn shrunk(batch: RecordBatch) -> Result<RecordBatch> {
    let (schema, mut columns, rows) = batch.into_parts();
    columns.iter_mut().for_each(Array::shrink_to_fit);
    Ok(RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int64Array, StringViewArray};

    use super::*;

    /// The first `kept` of a file's 100 rows.
    fn filtered(kept: usize, text_bytes: usize) -> RecordBatch {
        let texts = StringViewArray::from_iter_values(iter::repeat_n("x".repeat(text_bytes), 100));
        let columns: [(_, ArrayRef); 2] =
            [("n", Arc::new(Int64Array::from_iter_values(0..100))), ("s", Arc::new(texts))];
        RecordBatch::try_from_iter(columns).unwrap().slice(0, kept)
    }

    fn scanned(batch: &RecordBatch, files: usize, rows_each: Option<usize>) -> Vec<RecordBatch> {
        let (mut short, mut batches) = (ShortBatches::new(batch.schema()), Vec::new());
        for _ in 0..files {
            batches.extend(short.add(batch.clone()).unwrap());
            batches.extend(short.end_piece(rows_each).unwrap());
        }
        batches.extend(short.release().unwrap());
        batches
    }

    fn lengths(batches: &[RecordBatch]) -> Vec<usize> {
        batches.iter().map(RecordBatch::num_rows).collect()
    }

    #[test]
    fn a_few_rows_take_little_memory() {
        let batches = scanned(&filtered(1, 40), 30, None);
        assert_eq!(lengths(&batches), [1; 30]);
        assert!(batches.iter().all(|batch| batch.get_array_memory_size() < 1024));
    }

    #[test]
    fn small_files_are_joined_but_the_first_rows_come_at_once() {
        assert_eq!(lengths(&scanned(&filtered(3, 40), 20, Some(100))), [3, 3, 6, 12, 24, 12]);
        assert_eq!(lengths(&scanned(&filtered(3, 40), 4, Some(MOST_ROWS_AWAITED))), [3; 4]);
    }

    #[test]
    fn wide_rows_stay_in_short_batches() {
        let lengths = lengths(&scanned(&filtered(100, BATCH_BYTES / 200), 16, Some(100)));
        assert_eq!((lengths.iter().sum(), lengths.iter().max()), (1600, Some(&200)));
    }
}

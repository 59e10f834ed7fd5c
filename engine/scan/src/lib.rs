//! The one Parquet scan that serves every lake format.
//!
//! A file is opened (`file`, `footer`), its columns are matched to the table's (`projection`, `convert`), and its row
//! groups and pages are pruned (`pruning`). Threads take pieces of row groups from one `queue`, and `decode` them.

mod convert;
mod decode;
mod file;
mod footer;
mod projection;
mod pruning;
mod queue;
mod request;
mod source;
mod survivors;

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::BatchCoalescer;
use async_stream::try_stream;
use lakegate_connector::{BATCH_ROWS, BatchStream, ColumnInfo, Connector, Expr, FileScan};
use lakegate_plan::Environment;
use lakegate_types::Result;
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use crate::decode::{Decoder, Pass};
use crate::queue::{Piece, Queue};
use crate::request::Request;
use crate::survivors::Survivors;

/// Shorter batches are joined, which also frees the pages that their few strings point into.
const SHORT_BATCH_ROWS: usize = BATCH_ROWS / 4;

/// One scan in a query, shared by its threads.
pub struct FileReader {
    request: Arc<Request>,
    queue: Mutex<Queue>,
}

impl FileReader {
    /// `columns` are the table positions to yield, in order. `filters` name columns by
    /// [`lakegate_connector::ColumnId::at`], and are applied exactly, from left to right.
    pub fn new(
        connector: Arc<dyn Connector>,
        table: &[ColumnInfo],
        scan: FileScan,
        columns: &[usize],
        filters: &[Expr],
        environment: &Arc<Environment>,
        io: Handle,
    ) -> Result<Self> {
        let request = Arc::new(Request::new(connector, table, &scan.fields, columns, filters, environment, io)?);
        Ok(Self { queue: Mutex::new(Queue::new(request.clone(), scan.splits)), request })
    }

    /// Yields batches until no work is left. Each of the engine's threads calls this once, and they share the work.
    pub fn stream(self: &Arc<Self>) -> BatchStream {
        let reader = self.clone();
        Box::pin(try_stream! {
            let schema = &reader.request.schema;
            let mut short = BatchCoalescer::new(schema.clone(), BATCH_ROWS);
            while let Some(mut pass) = reader.next_pass().await? {
                while let Some((columns, rows)) = pass.next()? {
                    let options = RecordBatchOptions::new().with_row_count(Some(rows));
                    let batch = RecordBatch::try_new_with_options(schema.clone(), columns, &options)?;
                    if rows >= SHORT_BATCH_ROWS {
                        yield batch;
                    } else {
                        short.push_batch(batch)?;
                    }
                    if let Some(batch) = short.next_completed_batch() {
                        yield batch;
                    }
                    tokio::task::consume_budget().await;
                }
                // A LIMIT may need no more than these rows.
                short.finish_buffered_batch()?;
                if let Some(batch) = short.next_completed_batch() {
                    yield batch;
                }
            }
        })
    }

    async fn next_pass(&self) -> Result<Option<Pass<'_>>> {
        let threads = Handle::current().metrics().num_workers();
        let Some(Piece { group, rows, fetch }) = self.queue.lock().await.next(threads).await? else { return Ok(None) };
        let source = match fetch {
            Some(fetch) => Some(fetch.await?),
            None => group.data.as_ref().map(|data| data.source.clone()),
        };
        Decoder::new(&self.request, group, source, Survivors::new(rows)).run().await.map(Some)
    }
}

//! The one file scan that serves every lake format.
//!
//! A `file` is opened, and its columns are matched to the table's (`projection`, `conversion`). Its format lists the
//! groups of rows that statistics leave: Parquet's `row_groups` (with `footer` and `pruning`), `orc`'s stripes, or the
//! parts of a file of `avro` or of `records`. Threads take pieces of those from one `queue`, and `decode` the rows that
//! `deletes` leave. Batches that come out `short` are joined.
//! Plain Parquet columns are read as `pages`, which the `cache` keeps, beside `blocks` of remote files.

mod arrays;
mod avro;
mod blocks;
mod cache;
mod coerce;
mod conversion;
mod convert;
mod cursor;
mod decode;
mod deletes;
mod file;
mod footer;
mod merged;
mod orc;
mod pages;
mod progress;
mod projection;
mod pruning;
mod queue;
mod records;
mod request;
mod row_groups;
mod share;
mod short;
mod source;
mod survivors;
mod threshold;
mod variants;

use std::sync::Arc;

use async_stream::try_stream;
use futures::TryStreamExt;
use lakegate_connector::{BATCH_ROWS, BatchStream, Connector, Expr, FileScan};
use lakegate_plan::Environment;
use lakegate_types::Result;
use tokio::runtime::Handle;
use tokio::sync::Mutex;

pub use crate::blocks::{ByteCache, DiskCache};
pub use crate::cache::{CacheCounts, CacheUse, DataCache, Purpose};
use crate::decode::Passes;
pub use crate::merged::read_merged;
use crate::progress::PieceProgress;
pub use crate::progress::Tally;
use crate::queue::{Piece, Queue};
use crate::request::Request;
pub use crate::share::Share;
use crate::short::ShortBatches;
pub use crate::threshold::Threshold;

/// What a scan is given by its query.
#[derive(Clone)]
pub struct Context {
    pub connector: Arc<dyn Connector>,
    pub environment: Arc<Environment>,
    /// Where files are fetched.
    pub io: Handle,
    pub budget: Arc<dyn Budget>,
    pub cache: Option<Arc<CacheUse>>,
    pub tally: Option<Arc<dyn Tally>>,
}

/// The query's memory, in bytes, which pays for the deletes that are held, and for reading ahead.
pub trait Budget: Send + Sync {
    fn grow(&self, bytes: usize) -> Result<()>;

    fn shrink(&self, bytes: usize);

    /// Whether the scan may now have so many bytes in all fetched before their turn.
    fn allows_ahead(&self, bytes: usize) -> bool;
}

/// One scan in a query, shared by its threads.
pub struct FileReader {
    request: Arc<Request>,
    queue: Mutex<Queue>,
    tally: Option<Arc<dyn Tally>>,
    /// With its place among the request's columns.
    threshold: Option<(usize, Arc<Threshold>)>,
    /// How many the tally will have been told of, by the end.
    pub splits: u64,
}

impl FileReader {
    /// `columns` are the table positions to yield, in order. `filters` name columns by
    /// [`lakegate_connector::ColumnId::at`], and are applied exactly, from left to right.
    pub fn new(mut context: Context, scan: FileScan, columns: &[usize], filters: &[Expr]) -> Result<Self> {
        // Taken, so that the scans of delete files do not count.
        let tally = context.tally.take();
        let request = Arc::new(Request::new(context, &scan, columns, filters)?);
        let files = deletes::attach(&request, scan)?;
        let splits = files.iter().map(progress::splits_of).fold(0, u64::saturating_add);
        Ok(Self {
            queue: Mutex::new(Queue::new(request.clone(), files, tally.clone())),
            request,
            tally,
            threshold: None,
            splits,
        })
    }

    /// Reads only these shares, one for each of the scan's files.
    pub fn sharing(mut self, shares: Vec<Share>) -> Self {
        let files = &mut self.queue.get_mut().splits;
        files.iter_mut().zip(shares).for_each(|(file, share)| file.share = Some(share));
        self.splits = files.iter().map(progress::splits_of).fold(0, u64::saturating_add);
        self
    }

    /// Lets the scan leave out the rows whose value in the yielded column at `position` is beyond `threshold`.
    pub fn bounded(mut self, position: usize, threshold: Arc<Threshold>) -> Self {
        self.threshold = self.request.stored_place(position).map(|column| (column, threshold));
        self.queue.get_mut().starts_small = self.threshold.is_some();
        self
    }

    /// Yields batches until no work is left. Each of the engine's threads calls this once, and they share the work.
    pub fn stream(self: &Arc<Self>) -> BatchStream {
        let reader = self.clone();
        Box::pin(try_stream! {
            let mut short = ShortBatches::new(reader.request.schema.clone());
            while let Some((mut passes, mut progress)) = reader.next_piece().await? {
                while let Some(mut pass) = passes.try_next().await? {
                    while let Some((columns, rows)) = pass.next()? {
                        progress.advance(rows);
                        for batch in short.add(reader.request.batch(&columns, rows)?)? {
                            yield batch;
                        }
                        tokio::task::consume_budget().await;
                    }
                }
                let ready = short.end_piece(progress.rows)?;
                progress.finish();
                for batch in ready {
                    yield batch;
                }
            }
            for batch in short.release()? {
                yield batch;
            }
        })
    }

    async fn next_piece(&self) -> Result<Option<(Passes<'_>, PieceProgress<'_>)>> {
        let threads = Handle::current().metrics().num_workers();
        let Some(Piece { group, rows, fetch, splits }) = self.queue.lock().await.next(threads).await? else {
            return Ok(None);
        };
        let progress =
            PieceProgress::new(self.tally.as_deref(), splits, group.is_divisible().then(|| rows.row_count()));
        let bound = self.threshold.as_ref().map(|(column, threshold)| threshold.bound(&self.request, *column));
        let bound = bound.transpose()?.flatten();
        if bound.as_ref().is_some_and(|bound| bound.rules_out(&self.request, &group)) {
            return Ok(Some((Box::pin(futures::stream::empty()), progress)));
        }
        let source = match fetch {
            Some(fetch) => Some(fetch.await?),
            None => group.data.as_ref().map(|data| data.source.clone()),
        };
        Ok(Some((decode::passes(&self.request, group, source, rows, bound.map(|bound| bound.stage))?, progress)))
    }
}

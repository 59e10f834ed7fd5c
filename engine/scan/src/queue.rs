//! Sharing files and row groups between threads, and fetching remote ones ahead.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use lakegate_connector::FileLocation;
use lakegate_types::{Result, error};
use parquet::arrow::arrow_reader::{RowSelection, RowSelector};
use tokio_util::task::AbortOnDropHandle;

use crate::file::{self, File, Group};
use crate::progress::{Tally, shares, splits_of};
use crate::request::Request;
use crate::source::Source;

/// A small remote file takes one request and under a millisecond to decode, so this many files and groups must be on
/// their way to keep a thread busy.
const AHEAD_PER_THREAD: usize = 64;
const MOST_AHEAD: usize = 256;
const BYTES_AHEAD: u64 = 64 << 20;
/// Each piece of a row group decodes the dictionaries and a page or two again, so small ones do not pay.
const MIN_PIECE_ROWS: usize = 64 << 10;
const MAX_PIECE_ROWS: usize = 2 << 20;
/// A piece holds its tested columns in memory until it has been yielded.
const MAX_TESTED_BYTES: usize = 64 << 20;

type Fetch = Shared<BoxFuture<'static, Result<Source>>>;

/// Some of a row group's rows: one thread's unit of work.
pub(crate) struct Piece {
    pub(crate) group: Arc<Group>,
    pub(crate) rows: RowSelection,
    /// Set if the group's own source lacks the bytes.
    pub(crate) fetch: Option<Fetch>,
    /// Its share of the scan's progress.
    pub(crate) splits: u64,
}

enum Opening {
    /// Local files are opened when their turn comes, by the thread that asks.
    Deferred(BoxFuture<'static, Result<Vec<Group>>>),
    Started(AbortOnDropHandle<Result<Vec<Group>>>),
}

/// Work passes through the four lists in order.
pub(crate) struct Queue {
    request: Arc<Request>,
    pub(crate) splits: VecDeque<File>,
    files: VecDeque<(Opening, u64)>,
    groups: VecDeque<(Group, Option<Fetch>, u64)>,
    pieces: VecDeque<Piece>,
    tally: Option<Arc<dyn Tally>>,
    /// Whether the file that was last looked at is.
    is_remote: bool,
    /// Whether the next group goes in small pieces, so that a top-N soon has a threshold for the rest.
    pub(crate) starts_small: bool,
}

impl Queue {
    pub(crate) fn new(request: Arc<Request>, splits: Vec<File>, tally: Option<Arc<dyn Tally>>) -> Self {
        Self {
            request,
            splits: splits.into(),
            files: VecDeque::new(),
            groups: VecDeque::new(),
            pieces: VecDeque::new(),
            tally,
            is_remote: false,
            starts_small: false,
        }
    }

    pub(crate) async fn next(&mut self, threads: usize) -> Result<Option<Piece>> {
        if self.pieces.is_empty() {
            let ahead = MOST_AHEAD.min(AHEAD_PER_THREAD * threads);
            // Knowing the next few groups shows when the end is near.
            while self.groups.len() < threads && self.open_next(ahead, self.groups.is_empty()).await? {}
            if let Some((group, fetch, splits)) = self.groups.pop_front() {
                let fetch = fetch.or_else(|| start_fetch(&self.request, &group));
                self.cut(group, fetch, splits, threads);
            }
            self.fetch_ahead(ahead).await?;
        }
        Ok(self.pieces.pop_front())
    }

    /// Takes in the next file's groups, unless there is none, or it is still on its way and one may not `wait`.
    async fn open_next(&mut self, ahead: usize, wait: bool) -> Result<bool> {
        while self.files.len() + self.groups.len() < ahead
            && let Some(file) = self.splits.pop_front()
        {
            let location = self.request.context.connector.locate(&file.split.location)?;
            self.is_remote = matches!(location, FileLocation::Remote(_));
            let splits = splits_of(&file);
            let opening = file::open(self.request.clone(), file, location).boxed();
            let opening = match self.is_remote {
                true => Opening::Started(AbortOnDropHandle::new(self.request.context.io.spawn(opening))),
                false => Opening::Deferred(opening),
            };
            self.files.push_back((opening, splits));
        }
        let pending = matches!(self.files.front(), Some((Opening::Started(task), _)) if !task.is_finished());
        let Some((opening, splits)) = self.files.pop_front_if(|_| wait || !pending) else { return Ok(false) };
        let groups = match opening {
            Opening::Deferred(opening) => opening.await?,
            Opening::Started(task) => joined(task).await?,
        };
        if let Some(tally) = self.tally.as_ref().filter(|_| groups.is_empty()) {
            tally.complete(splits);
        }
        self.groups.extend(shares(splits, groups.len()).zip(groups).map(|(splits, group)| (group, None, splits)));
        tokio::task::consume_budget().await;
        Ok(true)
    }

    async fn fetch_ahead(&mut self, ahead: usize) -> Result<()> {
        while self.groups.len() < ahead && self.is_remote && self.open_next(ahead, false).await? {}
        let (mut bytes, budget) = (0_u64, &self.request.context.budget);
        for (group, fetch, _) in self.groups.iter_mut().take(ahead) {
            let ranges =
                group.data.iter().filter(|data| !data.source.holds(&data.ranges)).flat_map(|data| &data.ranges);
            bytes = ranges.fold(bytes, |sum, range| sum.saturating_add(range.end - range.start));
            if bytes > BYTES_AHEAD {
                break;
            }
            if bytes > 0 && fetch.is_none() && budget.allows_ahead(bytes as usize) {
                *fetch = start_fetch(&self.request, group);
            }
        }
        budget.allows_ahead(bytes.min(BYTES_AHEAD) as usize);
        Ok(())
    }

    /// A group stays whole unless it is too large to hold, or would leave other threads idle at the end.
    fn cut(&mut self, group: Group, fetch: Option<Fetch>, splits: u64, threads: usize) {
        if !group.is_divisible() {
            return self.pieces.push_back(Piece { rows: group.rows.clone(), group: Arc::new(group), fetch, splits });
        }
        let rows = group.rows.row_count();
        let tested = group.row_bytes(group.tested(&self.request));
        let mut most = (MAX_TESTED_BYTES / tested.max(1)).clamp(1, MAX_PIECE_ROWS);
        if self.files.is_empty() && self.splits.is_empty() {
            let left = self.groups.iter().take(4 * threads).map(|(group, ..)| group.rows.row_count());
            let share = left.fold(rows, usize::saturating_add) / threads;
            most = most.min((share + share / 4).max(MIN_PIECE_ROWS));
        }
        if std::mem::take(&mut self.starts_small) {
            most = most.min((rows / 8).max(MIN_PIECE_ROWS));
        }
        let count = match rows.div_ceil(most) {
            count if count > 1 && rows / threads >= MIN_PIECE_ROWS => count.next_multiple_of(threads),
            count => count,
        };
        let group = Arc::new(group);
        let pieces = divide(&group.rows, rows.div_ceil(count.max(1)));
        let pieces = shares(splits, pieces.len()).zip(pieces);
        self.pieces.extend(pieces.map(|(splits, rows)| Piece {
            group: group.clone(),
            rows,
            fetch: fetch.clone(),
            splits,
        }));
    }
}

/// Selections of `each` of the selected rows, all counted from the start of the group.
fn divide(rows: &RowSelection, each: usize) -> Vec<RowSelection> {
    let total = rows.row_count();
    let part = |start: usize| {
        let end = total.min(start + each);
        let part = [RowSelector::skip(start), RowSelector::select(end - start), RowSelector::skip(total - end)];
        rows.and_then(&part.into_iter().collect())
    };
    (0..total).step_by(each.max(1)).map(part).collect()
}

fn start_fetch(request: &Request, group: &Group) -> Option<Fetch> {
    let data = group.data.as_ref().filter(|data| !data.source.holds(&data.ranges))?;
    let (source, ranges) = (data.source.clone(), data.ranges.clone());
    let task = AbortOnDropHandle::new(request.context.io.spawn(async move { source.fetch(ranges).await }));
    Some(joined(task).boxed().shared())
}

pub(crate) async fn joined<T>(task: AbortOnDropHandle<Result<T>>) -> Result<T> {
    task.await.map_err(|cause| error!(GenericInternalError, "Reading a file stopped: {cause}"))?
}

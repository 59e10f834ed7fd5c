//! Decoding a piece: each filter's columns for the rows that passed the filters before it, then the rest.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{FilterBuilder, concat};
use arrow::error::ArrowError;
use async_stream::try_stream;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use lakegate_types::{Result, bail};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection, RowSelectionPolicy, RowSelector,
};

use crate::BATCH_ROWS;
use crate::deletes::Keys;
use crate::file::{Group, Layout, RowGroup};
use crate::pages::Cursor;
use crate::projection::{Binding, Stored, repeat};
use crate::request::{Column, Request, Stage};
use crate::source::{Cause, Source, own_error};
use crate::survivors::{Rows, Survivors};

/// Wide rows come in shorter batches.
pub(crate) const BATCH_BYTES: usize = 8 << 20;

/// A piece's output.
pub(crate) type Passes<'a> = BoxStream<'a, Result<Pass<'a>>>;
pub(crate) type Decoded = BoxStream<'static, Result<Batch>>;

/// The needed columns of some rows of a group.
pub(crate) struct Batch {
    pub(crate) columns: Vec<ArrayRef>,
    pub(crate) rows: usize,
    /// How many rows lie between the last batch, or the start of the group, and these.
    pub(crate) skipped: usize,
}

impl Batch {
    pub(crate) fn new(columns: Vec<ArrayRef>, rows: usize) -> Self {
        Self { columns, rows, skipped: 0 }
    }
}

pub(crate) fn passes(
    request: &Request,
    group: Arc<Group>,
    source: Option<Source>,
    rows: RowSelection,
    first: Option<Stage>,
) -> Result<Passes<'_>> {
    let (batches, source) = match (group.data.as_ref().map(|data| &data.layout), source) {
        (Some(Layout::Stripe(stripe)), Some(source)) => (stripe.decode(source.clone(), &rows), source),
        (Some(Layout::Records(part)), Some(source)) => (part.decode(source.clone()), source),
        (Some(Layout::Blocks(blocks)), Some(source)) => (blocks.decode(source.clone(), group.file.clone()), source),
        (_, source) => {
            let (held, cursors) = Default::default();
            let decoder = Decoder { request, group, source, survivors: Survivors::new(rows), held, cursors };
            return Ok(stream::once(decoder.run(first)).boxed());
        }
    };
    Ok(batch_passes(request, group, source, batches))
}

/// A format that cannot skip is decoded in batches, and each of those is then filtered as a piece is.
fn batch_passes(request: &Request, group: Arc<Group>, source: Source, mut batches: Decoded) -> Passes<'_> {
    Box::pin(try_stream! {
        let (needed, indexes) = (BTreeMap::from_iter(group.needed(request)), group.needed_indexes(request));
        let mut start = 0;
        while let Some(Batch { columns: decoded, rows, skipped }) = batches.try_next().await? {
            start += skipped;
            let mut held = BTreeMap::new();
            for (column, stored) in &needed {
                let array = source.guard(|| assemble(&request.columns[*column], stored, &decoded, &indexes))?;
                held.insert(*column, Held([array].into()));
            }
            let survivors = Survivors::new(Vec::from([RowSelector::skip(start), RowSelector::select(rows)]).into());
            let decoder = Decoder { request, group: group.clone(), source: None, survivors, held, cursors: BTreeMap::new() };
            yield decoder.run(None).await?;
            start += rows;
            tokio::task::consume_budget().await;
        }
    })
}

fn assemble(column: &Column, stored: &Stored, decoded: &[ArrayRef], indexes: &[usize]) -> Result<ArrayRef, Cause> {
    let named =
        |cause| if own_error(&cause).is_some() { cause } else { format!("column '{}': {cause}", column.name).into() };
    stored.assemble(decoded, indexes, &column.ty).map_err(named)
}

/// What rows must pass.
enum Test<'a> {
    Filter(&'a Stage),
    /// These columns must not have a deleted key.
    Kept(&'a [usize], &'a Keys),
}

impl Test<'_> {
    fn inputs(&self) -> &[usize] {
        match self {
            Self::Filter(stage) => &stage.inputs,
            Self::Kept(columns, _) => columns,
        }
    }
}

struct Decoder<'a> {
    request: &'a Request,
    group: Arc<Group>,
    source: Option<Source>,
    survivors: Survivors,
    /// The survivors' values in the columns that were decoded for a filter and are needed again.
    held: BTreeMap<usize, Held>,
    /// Those of the tested columns that are read by pages, which they keep in place of values.
    cursors: BTreeMap<usize, Cursor>,
}

impl<'a> Decoder<'a> {
    /// Applies the deletes and the filters, and gives the output columns of the rows that are left.
    async fn run(mut self, first: Option<Stage>) -> Result<Pass<'a>> {
        let (request, group) = (self.request, self.group.clone());
        let mut deletes = Vec::new();
        for set in &group.file.deletes {
            deletes.push((set, set.loaded().await?));
        }
        let positions: Vec<_> =
            deletes.iter().filter_map(|(_, deleted)| deleted.positions(&group.file.split)).collect();
        if !positions.is_empty() && self.survivors.count() > 0 {
            self.retain(self.survivors.outside(&positions, group.first_row))?;
        }

        // Only a safe filter may see a deleted row.
        let stages = request.ordered_stages(&group.satisfied);
        let safe = stages.iter().take_while(|stage| stage.is_safe).count();
        let mut tests: Vec<_> = stages.into_iter().map(Test::Filter).collect();
        tests.splice(
            safe..safe,
            deletes.iter().filter_map(|(set, deleted)| Some(Test::Kept(&set.keys, deleted.keys()?))),
        );
        tests.splice(0..0, first.as_ref().map(Test::Filter));
        for (index, test) in tests.iter().enumerate() {
            let later = tests[index + 1..].iter().flat_map(Test::inputs).chain(&request.output).copied().collect();
            let tested = self.survivors.count();
            self.filter(test, &later).await?;
            if let Test::Filter(stage) = test {
                stage.pass_rate.add(tested, self.survivors.count());
            }
        }
        self.pass(request.output.clone(), &BTreeSet::new())
    }

    async fn filter(&mut self, test: &Test<'_>, needed_later: &BTreeSet<usize>) -> Result<()> {
        if let (Test::Filter(stage), &[column]) = (test, test.inputs())
            && let Some(mut cursor) = self.cursor(column, needed_later.contains(&column))
        {
            let is_done = self.filter_codes(stage, &mut cursor).await?;
            self.cursors.insert(column, cursor);
            if is_done {
                return Ok(());
            }
        }
        // The test's inputs come first, and then the other held columns, which lose the same rows.
        let inputs = test.inputs();
        let carried = self.held.keys().filter(|column| !inputs.contains(column));
        let columns: Vec<_> = inputs.iter().chain(carried).copied().collect();
        let to_hold = |column: &usize| {
            needed_later.contains(column)
                && self.group.bindings[*column].stored().is_some()
                && self.group.flat(*column).is_none()
        };
        let places: Vec<_> = (0..columns.len()).filter(|place| to_hold(&columns[*place])).collect();
        let mut held: Vec<_> = places.iter().map(|_| Held::default()).collect();
        let mut passed = BooleanBufferBuilder::new(self.survivors.count());
        let mut pass = self.pass(columns.clone(), needed_later)?;
        while let Some((arrays, rows)) = pass.next()? {
            let mask = match test {
                Test::Filter(stage) => stage.test.select(&arrays[..inputs.len()], rows)?,
                Test::Kept(_, keys) => keys.select(&arrays[..inputs.len()], self.group.file.split.sequence)?,
            };
            passed.append_buffer(mask.values());
            let kept = filter(places.iter().map(|place| arrays[*place].clone()).collect(), &mask)?;
            held.iter_mut().zip(kept).for_each(|(held, array)| held.push(array));
            tokio::task::consume_budget().await;
        }
        self.survivors.retain(passed.finish());
        self.held = places.into_iter().map(|place| columns[place]).zip(held).collect();
        for (column, feed) in columns.into_iter().zip(pass.feeds) {
            if let Feed::Paged(cursor) = feed {
                self.cursors.extend(needed_later.contains(&column).then_some((column, *cursor)));
            }
        }
        Ok(())
    }

    fn cursor(&mut self, column: usize, is_needed_later: bool) -> Option<Cursor> {
        let new = || {
            let (source, group) = (self.source.clone()?, self.group.row_group()?.clone());
            let (name, cache) = (self.request.columns[column].name.clone(), self.request.context.cache.clone());
            Some(Cursor::new(name, self.group.flat(column)?, source, group, cache))
        };
        let mut cursor = self.cursors.remove(&column).or_else(new)?;
        cursor.keeps_pages = is_needed_later;
        Some(cursor)
    }

    /// Applies a filter to its column's dictionary, and says whether it could.
    async fn filter_codes(&mut self, stage: &Stage, cursor: &mut Cursor) -> Result<bool> {
        let mut rows = self.survivors.rows();
        let Some(verdicts) = cursor.judge(&stage.test, &rows)? else { return Ok(false) };
        let mut passed = BooleanBufferBuilder::new(rows.len());
        while rows.len() > 0 {
            cursor.select(rows.take(BATCH_ROWS), &stage.test, &verdicts, &mut passed)?;
            tokio::task::consume_budget().await;
        }
        self.retain(passed.finish()).map(|()| true)
    }

    /// Keeps the survivors that have `passed`, in the held columns too.
    fn retain(&mut self, passed: BooleanBuffer) -> Result<()> {
        let kept = BooleanArray::from(passed);
        for held in self.held.values_mut().filter(|_| !kept.is_empty()) {
            *held = Held(filter(vec![held.take(kept.len())?], &kept)?.into());
        }
        self.survivors.retain(kept.into_parts().0);
        Ok(())
    }

    fn pass(&mut self, columns: Vec<usize>, needed_later: &BTreeSet<usize>) -> Result<Pass<'a>> {
        let group = self.group.clone();
        let left = self.survivors.count();
        let batch_rows = (BATCH_BYTES / group.row_bytes(columns.iter().copied()).max(1)).clamp(1, BATCH_ROWS);
        let (mut feeds, mut stored) = (Vec::new(), Vec::new());
        for column in columns {
            feeds.push(match (self.held.remove(&column), &group.bindings[column]) {
                (Some(held), _) => Feed::Held(held),
                (None, Binding::Constant(value)) => {
                    Feed::Constant(repeat(value, &self.request.columns[column].ty, batch_rows.min(left))?)
                }
                (None, Binding::Position) => {
                    Feed::Held(Held([Arc::new(self.survivors.positions(group.first_row)) as ArrayRef].into()))
                }
                (None, Binding::Stored(_))
                    if let Some(cursor) = self.cursor(column, needed_later.contains(&column)) =>
                {
                    Feed::Paged(Box::new(cursor))
                }
                (None, Binding::Stored(binding)) => {
                    stored.push(binding);
                    Feed::Decoded(column)
                }
            });
        }
        let reading = match (&self.source, group.row_group()) {
            (Some(source), Some(data)) if left > 0 && !stored.is_empty() => {
                Some(source.guard(|| Reading::start(source, data, &stored, &self.survivors, batch_rows))?)
            }
            _ => None,
        };
        let is_paged = feeds.iter().any(|feed| matches!(feed, Feed::Paged(_)));
        let paged_rows = if is_paged { self.survivors.rows() } else { Rows::Range(0..0) };
        Ok(Pass { request: self.request, group: self.group.clone(), feeds, reading, paged_rows, batch_rows, left })
    }
}

/// One run over the survivors, for some columns.
pub(crate) struct Pass<'a> {
    request: &'a Request,
    group: Arc<Group>,
    feeds: Vec<Feed>,
    reading: Option<Reading>,
    /// The survivors that are left, if a feed needs to know.
    paged_rows: Rows,
    batch_rows: usize,
    left: usize,
}

enum Feed {
    Held(Held),
    /// As long as any batch.
    Constant(ArrayRef),
    Paged(Box<Cursor>),
    Decoded(usize),
}

impl Pass<'_> {
    /// The next batch's columns and number of rows.
    pub(crate) fn next(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        if self.left == 0 {
            return Ok(None);
        }
        let (decoded, rows) = match &mut self.reading {
            Some(reading) => reading.next()?,
            None => {
                let held =
                    self.feeds.iter().find_map(|feed| if let Feed::Held(held) = feed { held.0.front() } else { None });
                (Vec::new(), held.map_or(self.left, |array| array.len()).min(self.batch_rows))
            }
        };
        let rows = rows.min(self.left);
        self.left -= rows;
        let paged_rows = self.paged_rows.take(rows);
        let column = |feed: &mut Feed| match (feed, &self.reading) {
            (Feed::Held(held), _) => Ok(held.take(rows)?),
            (Feed::Paged(cursor), _) => cursor.read(paged_rows.clone()),
            (Feed::Constant(array), _) => Ok(array.slice(0, rows)),
            (Feed::Decoded(column), Some(Reading { source, indexes, .. })) => source.guard(|| {
                let stored = self.group.bindings[*column].stored().ok_or("a column has no data")?;
                assemble(&self.request.columns[*column], stored, &decoded, indexes)
            }),
            (Feed::Decoded(_), None) => bail!(GenericInternalError, "A stored column has no reader"),
        };
        Ok(Some((self.feeds.iter_mut().map(column).collect::<Result<_>>()?, rows)))
    }
}

struct Reading {
    source: Source,
    reader: ParquetRecordBatchReader,
    /// The places in the file of the reader's columns.
    indexes: Vec<usize>,
    /// Which of the rows that the reader has yet to yield are survivors; `None` if all are.
    mask: Option<BooleanBuffer>,
}

impl Reading {
    fn start(
        source: &Source,
        data: &RowGroup,
        columns: &[&Stored],
        survivors: &Survivors,
        batch_rows: usize,
    ) -> Result<Self, Cause> {
        let (rows, mask) = survivors.decoding();
        let leaves = columns.iter().flat_map(|column| column.leaves.iter().copied());
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(source.clone(), data.footer.clone())
            .with_row_groups(vec![data.index])
            .with_projection(ProjectionMask::leaves(data.footer.parquet_schema(), leaves))
            .with_row_selection(rows)
            // Short gaps are already closed, and the other policy would decode pages that were never fetched.
            .with_row_selection_policy(RowSelectionPolicy::Selectors)
            .with_batch_size(batch_rows)
            .build()?;
        let indexes = Vec::from_iter(columns.iter().map(|column| column.index).collect::<BTreeSet<_>>());
        Ok(Self { source: source.clone(), reader, indexes, mask })
    }

    /// Must be called only while survivors are left.
    fn next(&mut self) -> Result<(Vec<ArrayRef>, usize)> {
        let Self { source, reader, mask, .. } = self;
        source.guard(|| {
            loop {
                let (_, arrays, rows) = reader.next().ok_or("it has fewer rows than its footer says")??.into_parts();
                let Some(mask) = mask else { return Ok((arrays, rows)) };
                let alive = BooleanArray::from(mask.slice(0, rows));
                *mask = mask.slice(rows, mask.len() - rows);
                if let count @ 1.. = alive.true_count() {
                    return Ok((filter(arrays, &alive)?, count));
                }
            }
        })
    }
}

fn filter(arrays: Vec<ArrayRef>, mask: &BooleanArray) -> Result<Vec<ArrayRef>, ArrowError> {
    if arrays.is_empty() || mask.true_count() == mask.len() {
        return Ok(arrays);
    }
    let builder = FilterBuilder::new(mask);
    let predicate = if arrays.len() > 1 { builder.optimize() } else { builder }.build();
    arrays.iter().map(|array| predicate.filter(array)).collect()
}

/// One column's values, in the batches in which they were decoded.
#[derive(Default)]
struct Held(VecDeque<ArrayRef>);

impl Held {
    fn push(&mut self, array: ArrayRef) {
        if !array.is_empty() {
            self.0.push_back(array);
        }
    }

    /// Copies nothing while passes decode the same batches, which they do unless one skips rows.
    fn take(&mut self, mut rows: usize) -> Result<ArrayRef, ArrowError> {
        let mut parts = Vec::new();
        while rows > 0
            && let Some(mut array) = self.0.pop_front()
        {
            if array.len() > rows {
                self.0.push_front(array.slice(rows, array.len() - rows));
                array = array.slice(0, rows);
            }
            rows -= array.len();
            parts.push(array);
        }
        match parts.as_slice() {
            [only] => Ok(only.clone()),
            _ => concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>()),
        }
    }
}

//! Decoding a piece: each filter's columns for the rows that passed the filters before it, then the rest.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{FilterBuilder, concat};
use arrow::error::ArrowError;
use lakegate_types::{Result, bail};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelectionPolicy};

use crate::BATCH_ROWS;
use crate::file::{Group, GroupData};
use crate::projection::{Binding, Stored, repeat};
use crate::request::{Request, Stage};
use crate::source::{Cause, Source};
use crate::survivors::Survivors;

/// Wide rows come in shorter batches.
const BATCH_BYTES: usize = 8 << 20;

pub(crate) struct Decoder<'a> {
    request: &'a Request,
    group: Arc<Group>,
    source: Option<Source>,
    survivors: Survivors,
    /// The survivors' values in the columns that were decoded for a filter and are needed again.
    held: BTreeMap<usize, Held>,
}

impl<'a> Decoder<'a> {
    pub(crate) fn new(request: &'a Request, group: Arc<Group>, source: Option<Source>, survivors: Survivors) -> Self {
        Self { request, group, source, survivors, held: BTreeMap::new() }
    }

    /// Applies the filters, and gives the output columns of the rows that pass.
    pub(crate) async fn run(mut self) -> Result<Pass<'a>> {
        let request = self.request;
        let stages: Vec<_> = request.stages_for(&self.group.satisfied).collect();
        for (index, stage) in stages.iter().enumerate() {
            let later = stages[index + 1..].iter().flat_map(|stage| &stage.inputs).chain(&request.output);
            self.filter(stage, &later.copied().collect()).await?;
        }
        self.pass(request.output.clone())
    }

    async fn filter(&mut self, stage: &Stage, needed_later: &BTreeSet<usize>) -> Result<()> {
        // The stage's inputs come first, and then the other held columns, which lose the same rows.
        let carried = self.held.keys().filter(|column| !stage.inputs.contains(column));
        let columns: Vec<_> = stage.inputs.iter().chain(carried).copied().collect();
        let to_hold = |column: &usize| needed_later.contains(column) && self.group.bindings[*column].stored().is_some();
        let places: Vec<_> = (0..columns.len()).filter(|place| to_hold(&columns[*place])).collect();
        let mut held: Vec<_> = places.iter().map(|_| Held::default()).collect();
        let mut passed = BooleanBufferBuilder::new(self.survivors.count());
        let mut pass = self.pass(columns.clone())?;
        while let Some((arrays, rows)) = pass.next()? {
            let mask = stage.test.select(&arrays[..stage.inputs.len()], rows)?;
            passed.append_buffer(mask.values());
            let kept = filter(places.iter().map(|place| arrays[*place].clone()).collect(), &mask)?;
            held.iter_mut().zip(kept).for_each(|(held, array)| held.push(array));
            tokio::task::consume_budget().await;
        }
        self.survivors.retain(passed.finish());
        self.held = places.into_iter().map(|place| columns[place]).zip(held).collect();
        Ok(())
    }

    fn pass(&mut self, columns: Vec<usize>) -> Result<Pass<'a>> {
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
                (None, Binding::Stored(binding)) => {
                    stored.push(binding);
                    Feed::Decoded(column)
                }
            });
        }
        let reading = match (&self.source, &group.data) {
            (Some(source), Some(data)) if left > 0 && !stored.is_empty() => {
                Some(source.guard(|| Reading::start(source, data, &stored, &self.survivors, batch_rows))?)
            }
            _ => None,
        };
        Ok(Pass { request: self.request, group: self.group.clone(), feeds, reading, batch_rows, left })
    }
}

/// One run over the survivors, for some columns.
pub(crate) struct Pass<'a> {
    request: &'a Request,
    group: Arc<Group>,
    feeds: Vec<Feed>,
    reading: Option<Reading>,
    batch_rows: usize,
    left: usize,
}

enum Feed {
    Held(Held),
    /// As long as any batch.
    Constant(ArrayRef),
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
        let column = |feed: &mut Feed| match (feed, &self.reading) {
            (Feed::Held(held), _) => Ok(held.take(rows)?),
            (Feed::Constant(array), _) => Ok(array.slice(0, rows)),
            (Feed::Decoded(column), Some(Reading { source, indexes, .. })) => source.guard(|| {
                let stored = self.group.bindings[*column].stored().ok_or("a column has no data")?;
                let column = &self.request.columns[*column];
                let array = stored.assemble(&decoded, indexes, &column.ty);
                Ok(array.map_err(|cause| format!("column '{}': {cause}", column.name))?)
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
        data: &GroupData,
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

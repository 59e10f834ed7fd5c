//! Estimates for the optimizer, from a sample of a snapshot's parts.

use std::collections::{BTreeMap, HashMap};

use futures::future::join_all;
use lakegate_connector::{ColumnStatistics, FileSplit, Statistics};
use lakegate_storage::Storage;
use lakegate_types::{Type, Value};
use tokio::sync::Mutex;

use crate::distinct::{self, Samples};
use crate::{Access, Measure, Parts, Projection, Rows, Schema, Wanted, footers};

const SAMPLED_PARTS: usize = 2000;
const SAMPLED_FOOTERS: usize = 8;

/// By path, for the fields that have been asked about.
#[derive(Default)]
pub(crate) struct Estimates(Mutex<HashMap<Vec<usize>, ColumnStatistics>>);

impl Estimates {
    /// With a column for each of `paths`. An empty one is of a hidden column.
    pub(crate) async fn of(
        &self,
        parts: &dyn Parts,
        schema: &Schema,
        samples: &Samples,
        paths: &[&[usize]],
    ) -> Statistics {
        let mut known = self.0.lock().await;
        let new: Vec<_> = paths.iter().copied().filter(|path| !path.is_empty() && !known.contains_key(*path)).collect();
        if !new.is_empty() {
            let mut tallies = tally(parts, &new);
            let columns = new.iter().zip(&mut tallies).filter_map(|(path, tally)| column(schema, path, tally));
            let mut columns: Vec<_> = columns.collect();
            if !columns.is_empty() {
                add_footers(parts, &samples.storage, &mut columns).await;
                add_distinct(parts, samples, &mut columns).await;
            }
            known.extend(new.iter().map(|path| path.to_vec()).zip(tallies.into_iter().map(Tally::estimate)));
        }
        let columns = paths.iter().map(|path| known.get(*path).cloned().unwrap_or_default()).collect();
        Statistics { rows: total_rows(parts), columns }
    }
}

fn rows(parts: &dyn Parts, part: usize) -> Option<f64> {
    match parts.rows(part) {
        Rows::Exactly(rows) | Rows::About(rows) => Some(rows as f64),
        Rows::Unknown => None,
    }
}

/// A part without a count is taken to be like the others.
fn total_rows(parts: &dyn Parts) -> Option<f64> {
    let counts = (0..parts.count()).filter_map(|part| rows(parts, part));
    let (counted, sum) = counts.fold((0.0, 0.0), |(counted, sum), rows| (counted + 1.0, sum + rows));
    match parts.count() {
        0 => Some(0.0),
        all => (counted > 0.0).then(|| sum * all as f64 / counted),
    }
}

/// An even sample with both ends, since tables grow in the order of some of their columns.
fn sample(parts: &dyn Parts, most: usize) -> impl Iterator<Item = usize> + use<> {
    let (count, stride) = (parts.count(), parts.count().div_ceil(most).max(1));
    (0..count).filter(move |part| part % stride == 0 || part + 1 == count)
}

fn tally(parts: &dyn Parts, paths: &[&[usize]]) -> Vec<Tally> {
    let mut tallies: Vec<_> = paths.iter().map(|_| Tally::default()).collect();
    for part in sample(parts, SAMPLED_PARTS) {
        for (tally, measure) in tallies.iter_mut().zip(parts.measures(part, paths)) {
            tally.add(measure, rows(parts, part).unwrap_or(1.0));
        }
    }
    tallies
}

/// A whole column, by its name in files.
type Column<'a> = (&'a str, &'a Type, &'a mut Tally);

fn column<'a>(schema: &'a Schema, path: &[usize], tally: &'a mut Tally) -> Option<Column<'a>> {
    let &[position] = path else { return None };
    Some((schema.fields.get(position)?.names.first()?, &schema.columns.get(position)?.ty, tally))
}

async fn file(parts: &dyn Parts, part: usize) -> Option<FileSplit> {
    let wanted = Wanted { projection: Projection::new(Vec::new()), domains: BTreeMap::new() };
    if let Ok(Access::File(file, _)) = parts.access(part, &wanted).await { Some(file) } else { None }
}

/// For the columns of which the table's metadata says nothing.
async fn add_footers(parts: &dyn Parts, storage: &Storage, columns: &mut [Column<'_>]) {
    let is_unknown = |(_, ty, tally): &&mut Column<'_>| tally.bounds.is_none() && footers::is_measured(ty);
    let mut unknown: Vec<_> = columns.iter_mut().filter(is_unknown).collect();
    if unknown.is_empty() {
        return;
    }
    let footer = |part| async move { footers::read(storage, &file(parts, part).await?).await };
    let footers = join_all(sample(parts, SAMPLED_FOOTERS).map(footer)).await;
    for group in footers.iter().flatten().flat_map(|footer| footer.row_groups()) {
        for (name, ty, tally) in &mut unknown {
            tally.add(footers::measure(group, name, ty).unwrap_or(Measure::UNKNOWN), group.num_rows() as f64);
        }
    }
}

/// From the oldest of the largest files, which most commits leave as it is.
async fn add_distinct(parts: &dyn Parts, samples: &Samples, columns: &mut [Column<'_>]) -> Option<()> {
    let mut columns: Vec<_> = columns.iter_mut().filter(|(_, ty, _)| distinct::is_sampled(ty)).collect();
    let names: Vec<_> = columns.iter().map(|(name, ..)| *name).collect();
    let largest = (0..parts.count()).rev().max_by_key(|part| rows(parts, *part).map(|rows| rows as u64))?;
    let (table_rows, taken) = (total_rows(parts)?, samples.of(&file(parts, largest).await?, &names).await?);
    for (name, _, tally) in &mut columns {
        tally.distinct = taken.get(*name).map(|sample| sample.estimate(table_rows));
    }
    Some(())
}

#[derive(Default)]
struct Tally {
    /// The rows of the parts that count their NULLs.
    counted_rows: f64,
    nulls: f64,
    bounds: Option<(Value, Value)>,
    distinct: Option<f64>,
}

impl Tally {
    fn add(&mut self, Measure { min, max, nulls, rows }: Measure, weight: f64) {
        if let Some(nulls) = nulls.filter(|_| rows > 0) {
            self.counted_rows += weight;
            self.nulls += weight * nulls as f64 / rows as f64;
        }
        if [&min, &max].iter().all(|bound| !bound.is_null() && !bound.as_f64().is_some_and(f64::is_nan)) {
            self.bounds = Some(match self.bounds.take() {
                Some((least, greatest)) => (least.min(min), greatest.max(max)),
                None => (min, max),
            });
        }
    }

    fn estimate(self) -> ColumnStatistics {
        let null_fraction = (self.counted_rows > 0.0).then(|| self.nulls / self.counted_rows);
        ColumnStatistics { distinct: self.distinct, null_fraction, bounds: self.bounds, row_bytes: None }
    }
}

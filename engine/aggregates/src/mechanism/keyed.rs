//! Aggregates that keep something for each distinct key in a group.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use lakegate_types::{Result, Type};

use super::entries::Entries;
use super::lists::unnest;
use super::{Aggregate, Bag, Lists, Rows, Shared, States, frames};

/// Gives `inner` only the first of a group's rows that agree in the first `key_count` inputs.
pub(crate) fn distinct(inner: Shared, types: &[Type], key_count: usize) -> Shared {
    Arc::new(Distinct { inner, types: types.to_vec(), key_count })
}

/// Gives a map from each value of the first input, other than NULL, to `inner`'s result for the rows that have it.
/// `inner` reads all the inputs.
pub(crate) fn per_key(key: &Type, inner: Shared) -> Shared {
    Arc::new(PerKey { key: [key.clone()], inner })
}

struct Distinct {
    inner: Shared,
    types: Vec<Type>,
    key_count: usize,
}

impl Aggregate for Distinct {
    fn start(&self) -> Box<dyn States> {
        let entries = Entries::new(&self.types[..self.key_count]);
        Box::new(DistinctStates { inner: self.inner.clone(), entries, rows: Bag::new(&self.types) })
    }

    /// Where frames that overlap also start together, a row is a repeat in all of its frames or in none.
    fn over_frames(&self, inputs: &[ArrayRef], mask: Option<&NullBuffer>, frames: &[Range<usize>]) -> Result<ArrayRef> {
        if !frames.is_sorted_by(|a, b| a.end <= if a.start == b.start { b.end } else { b.start }) {
            return frames::as_groups(&|| self.start(), inputs, mask, frames);
        }
        let mut groups = Vec::new();
        let mut last = 0;
        for run in frames.chunk_by(|a, b| a.start == b.start) {
            groups.resize(run[0].start, last);
            last += 1;
        }
        groups.resize(inputs[0].len(), last);
        let rows = Rows::grouped(&groups, last + 1).masked(mask);
        let first = Entries::new(&self.types[..self.key_count]).number(inputs, &rows)?.new;
        self.inner.over_frames(inputs, Some(&first), frames)
    }
}

struct DistinctStates {
    inner: Shared,
    entries: Entries,
    rows: Bag,
}

impl States for DistinctStates {
    fn update(&mut self, inputs: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
        self.rows.push(inputs, &rows.masked(Some(&self.entries.number(inputs, rows)?.new)))
    }

    fn merge(&mut self, state: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
        let (inputs, groups) = unnest(&state[0], rows)?;
        self.update(&inputs, &Rows::grouped(&groups, rows.group_count))
    }

    fn into_state(mut self: Box<Self>, group_count: usize) -> Result<Vec<ArrayRef>> {
        drop(self.entries);
        Ok(vec![self.rows.drain_lists(group_count)?.into_state()?])
    }

    fn finish(mut self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        drop(self.entries);
        let (inputs, groups) = self.rows.drain()?;
        let mut states = self.inner.start();
        states.update(&inputs, &Rows::grouped(&groups, group_count))?;
        states.finish(group_count)
    }

    fn size(&self) -> usize {
        self.entries.size() + self.rows.size()
    }
}

struct PerKey {
    key: [Type; 1],
    inner: Shared,
}

impl Aggregate for PerKey {
    fn start(&self) -> Box<dyn States> {
        Box::new(PerKeyStates {
            entries: Entries::new(&self.key),
            keys: Bag::new(&self.key),
            values: self.inner.start(),
        })
    }

    fn depends_on_order(&self) -> bool {
        self.inner.depends_on_order()
    }
}

struct PerKeyStates {
    entries: Entries,
    keys: Bag,
    /// Its groups are the entries.
    values: Box<dyn States>,
}

impl PerKeyStates {
    fn number(&mut self, key: &[ArrayRef], rows: &Rows<'_>) -> Result<Vec<usize>> {
        let numbered = self.entries.number(key, rows)?;
        self.keys.push(key, &rows.masked(Some(&numbered.new)))?;
        Ok(numbered.ids)
    }
}

fn beside_keys(mut keys: Bag, values: Vec<ArrayRef>, group_count: usize) -> Result<ArrayRef> {
    let (keys, groups) = keys.drain()?;
    Lists::gather(&[keys, values].concat(), &groups, group_count)?.into_state()
}

impl States for PerKeyStates {
    fn update(&mut self, inputs: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
        let rows = rows.without_nulls_in(&inputs[..1]);
        let ids = self.number(&inputs[..1], &rows)?;
        self.values.update(inputs, &Rows::grouped(&ids, self.entries.count()).masked(rows.mask.as_ref()))
    }

    fn merge(&mut self, state: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
        let (columns, groups) = unnest(&state[0], rows)?;
        let ids = self.number(&columns[..1], &Rows::grouped(&groups, rows.group_count))?;
        self.values.merge(&columns[1..], &Rows::grouped(&ids, self.entries.count()))
    }

    fn into_state(self: Box<Self>, group_count: usize) -> Result<Vec<ArrayRef>> {
        Ok(vec![beside_keys(self.keys, self.values.into_state(self.entries.count())?, group_count)?])
    }

    fn finish(self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        beside_keys(self.keys, vec![self.values.finish(self.entries.count())?], group_count)
    }

    fn size(&self) -> usize {
        self.entries.size() + self.keys.size() + self.values.size()
    }
}

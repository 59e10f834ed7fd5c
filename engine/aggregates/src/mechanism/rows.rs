//! Which rows of a batch count, and for which group.

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::buffer::NullBuffer;

#[derive(Clone)]
pub struct Rows<'a> {
    pub(crate) length: usize,
    /// Without these, every row is in group 0.
    pub(crate) groups: Option<&'a [usize]>,
    /// How many groups exist so far.
    pub(crate) group_count: usize,
    /// Only if some row does not count.
    pub(crate) mask: Option<NullBuffer>,
}

impl<'a> Rows<'a> {
    pub fn grouped(groups: &'a [usize], group_count: usize) -> Self {
        Self { length: groups.len(), groups: Some(groups), group_count, mask: None }
    }

    pub(crate) fn ungrouped(columns: &[ArrayRef]) -> Self {
        Self::all(columns[0].len())
    }

    /// So many rows, all of one group.
    pub fn all(length: usize) -> Self {
        Self { length, groups: None, group_count: 1, mask: None }
    }

    pub fn masked(&self, mask: Option<&NullBuffer>) -> Self {
        Self { mask: NullBuffer::union(self.mask.as_ref(), mask.filter(|mask| mask.null_count() > 0)), ..*self }
    }

    pub(crate) fn without_nulls_in(&self, columns: &[ArrayRef]) -> Self {
        columns.iter().fold(self.clone(), |rows, column| rows.masked(column.nulls()))
    }

    /// Visits each row that counts, with its group.
    #[inline]
    pub(crate) fn for_each(&self, mut visit: impl FnMut(usize, usize)) {
        match (self.groups, &self.mask) {
            (Some(groups), None) => groups.iter().enumerate().for_each(|(row, group)| visit(row, *group)),
            (None, None) => (0..self.length).for_each(|row| visit(row, 0)),
            (groups, Some(mask)) => mask.valid_indices().for_each(|row| visit(row, groups.map_or(0, |of| of[row]))),
        }
    }
}

pub fn filter_mask(filter: &BooleanArray) -> NullBuffer {
    NullBuffer::new(filter.nulls().map_or_else(|| filter.values().clone(), |nulls| filter.values() & nulls.inner()))
}

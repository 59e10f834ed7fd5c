//! The input of a window operator, divided into partitions and into groups of peers.

use std::cell::OnceCell;
use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::compute::partition;
use lakegate_functions::key;
use lakegate_types::Result;

use super::Prepared;

pub(super) struct Partitions<'a> {
    pub(super) columns: &'a [ArrayRef],
    pub(super) ranges: &'a [Range<usize>],
    pub(super) length: usize,
    order_by: &'a [Prepared],
    peers: OnceCell<Result<Peers>>,
}

/// Rows of a partition that tie in the window's order form a group. Groups are numbered across partitions.
pub(super) struct Peers {
    pub(super) group_of_row: Vec<usize>,
    /// Each group's first row, and then the number of rows.
    pub(super) starts: Vec<usize>,
}

impl Peers {
    pub(super) fn of(&self, row: usize) -> Range<usize> {
        let group = self.group_of_row[row];
        self.starts[group]..self.starts[group + 1]
    }
}

impl<'a> Partitions<'a> {
    pub(super) fn new(columns: &'a [ArrayRef], ranges: &'a [Range<usize>], order_by: &'a [Prepared]) -> Self {
        Self { columns, ranges, length: ranges.last().map_or(0, |last| last.end), order_by, peers: OnceCell::new() }
    }

    pub(super) fn values(&self, expr: &Prepared) -> Result<ArrayRef> {
        expr.evaluator.evaluate(self.columns, self.length)
    }

    /// The values in the form that Arrow compares as Trino does.
    fn keys(&self, expr: &Prepared) -> Result<ArrayRef> {
        key(&self.values(expr)?, &expr.ty)
    }

    /// One result for each row, from the row and its partition.
    #[inline]
    pub(super) fn map<T>(&self, mut of_row: impl FnMut(usize, &Range<usize>) -> T) -> Vec<T> {
        let mut results = Vec::with_capacity(self.length);
        for partition in self.ranges {
            results.extend(partition.clone().map(|row| of_row(row, partition)));
        }
        results
    }

    pub(super) fn peers(&self) -> Result<&Peers> {
        self.peers.get_or_init(|| self.find_peers()).as_ref().map_err(Clone::clone)
    }

    fn find_peers(&self) -> Result<Peers> {
        let keys = self.order_by.iter().map(|expr| self.keys(expr)).collect::<Result<Vec<_>>>()?;
        let mut key_changes = vec![false; self.length];
        if !keys.is_empty() {
            partition(&keys)?.ranges().iter().for_each(|ties| key_changes[ties.start] = true);
        }
        let mut starts = Vec::new();
        let group_of_row = self.map(|row, partition| {
            if row == partition.start || key_changes[row] {
                starts.push(row);
            }
            starts.len() - 1
        });
        starts.push(self.length);
        Ok(Peers { group_of_row, starts })
    }
}

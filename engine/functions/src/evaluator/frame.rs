//! The columns that an expression sees.

use std::cell::RefCell;

use arrow::array::{ArrayRef, UInt32Array};
use lakegate_plan::{ColumnId, with_stack};
use lakegate_types::{Result, error};

use crate::kernel::Vector;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Slot {
    /// A position in the batch.
    Input(usize),
    /// A lambda's parameter, or the variable of a `Let`.
    Bound(ColumnId),
}

/// A batch, or some rows of another frame, whose columns are gathered when they are first read.
pub(super) struct Frame<'a> {
    pub(super) rows: usize,
    source: Source<'a>,
    known: RefCell<Vec<(Slot, Vector)>>,
}

enum Source<'a> {
    Batch(&'a [ArrayRef]),
    Parent(&'a Frame<'a>, Option<&'a UInt32Array>),
}

impl<'a> Frame<'a> {
    pub(super) fn new(columns: &'a [ArrayRef], rows: usize) -> Self {
        Self { rows, source: Source::Batch(columns), known: RefCell::default() }
    }

    /// A frame of these rows (or of all), with more columns.
    pub(super) fn child(&'a self, rows: Option<&'a UInt32Array>, bound: Vec<(Slot, Vector)>) -> Self {
        Self { rows: rows.map_or(self.rows, UInt32Array::len), source: Source::Parent(self, rows), known: bound.into() }
    }

    pub(super) fn read(&self, slot: Slot) -> Result<Vector> {
        if let Some((_, vector)) = self.known.borrow().iter().find(|(known, _)| *known == slot) {
            return Ok(vector.clone());
        }
        match (&self.source, slot) {
            (Source::Parent(parent, None), _) => with_stack(|| parent.read(slot)),
            (Source::Parent(parent, Some(rows)), _) => {
                let vector = with_stack(|| parent.read(slot))?.gather(rows)?;
                self.known.borrow_mut().push((slot, vector.clone()));
                Ok(vector)
            }
            (Source::Batch(columns), Slot::Input(position)) if position < columns.len() => {
                Ok(Vector::column(columns[position].clone()))
            }
            _ => Err(error!(GenericInternalError, "The batch lacks column {slot:?}")),
        }
    }
}

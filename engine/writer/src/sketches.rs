//! Estimates of how many distinct values columns have.

use arrow::array::ArrayRef;
use datasketches::hash::value::raw_bytes;
use datasketches::theta::{ThetaSketch, ThetaSketchBuilder, ThetaUnionBuilder};
use lakegate_connector::ColumnInfo;
use lakegate_types::{Error, Result, Type, error};

use crate::stored::{field_at, stored, visit_bytes};

/// One thread's sketch of one column.
pub(crate) struct Sketch {
    column: usize,
    ty: Type,
    values: ThetaSketch,
}

impl Sketch {
    pub(crate) fn new(column: usize, columns: &[ColumnInfo]) -> Result<Self> {
        let ty = columns.get(column).map_or(Type::Unknown, |column| column.ty.clone());
        Ok(Self { column, ty, values: ThetaSketchBuilder::default().build().map_err(failure)? })
    }

    pub(crate) fn add(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let values = stored(&field_at(columns, &[self.column])?, &self.ty)?;
        visit_bytes(&values, &self.ty, |_, bytes| {
            // The Java library, whose sketches these are merged with, leaves out the empty value.
            if !bytes.is_empty() {
                self.values.update(raw_bytes::from_slice(bytes));
            }
        })
    }

    /// The bytes and the estimate of the union of those `sketches` that are of `column`.
    pub(crate) fn union(sketches: &[Self], column: usize) -> Result<(Vec<u8>, u64)> {
        let mut union = ThetaUnionBuilder::default().build().map_err(failure)?;
        for sketch in sketches.iter().filter(|sketch| sketch.column == column) {
            union.update(sketch.values.as_view()).map_err(failure)?;
        }
        let all = union.to_sketch(true);
        Ok((all.serialize(), all.estimate().round() as u64))
    }
}

fn failure(cause: datasketches::error::Error) -> Error {
    error!(GenericInternalError, "Cannot sketch a column: {cause}")
}

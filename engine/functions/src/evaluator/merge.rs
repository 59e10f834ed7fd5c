//! Puts the result of a `CASE` or `COALESCE` together from those of its branches.

use arrow::array::{Array, ArrayData, ArrayRef, make_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::interleave;
use arrow::datatypes::ArrowNativeType;
use lakegate_types::Result;

use crate::kernel::Vector;

/// The values of some rows.
pub(super) struct Part {
    pub(super) values: Vector,
    pub(super) rows: BooleanBuffer,
    /// Those of `rows` that are NULL, if any may be.
    pub(super) null_rows: Option<BooleanBuffer>,
    /// Whether there are values for `rows` only.
    pub(super) is_picked: bool,
}

impl Part {
    /// Each row, and where its value is.
    fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        self.rows
            .set_indices()
            .enumerate()
            .map(|(nth, row)| (row, self.values.index(if self.is_picked { nth } else { row })))
    }
}

/// Parts that cover all rows. A later one overrides an earlier one.
#[derive(Default)]
pub(super) struct Merge(Vec<Part>);

impl Merge {
    pub(super) fn add(&mut self, part: Part) {
        self.0.push(part);
    }

    pub(super) fn finish(self) -> Result<Vector> {
        let merged = match &self.0[..] {
            [only] => return Ok(only.values.clone()),
            [first, ..] => match first.values.array().data_type().primitive_width() {
                Some(4) => self.numbers::<i32>(first),
                Some(8) => self.numbers::<i64>(first),
                Some(16) => self.numbers::<i128>(first),
                _ => self.interleaved(),
            },
            [] => self.interleaved(),
        };
        merged.map(Vector::column)
    }

    fn interleaved(&self) -> Result<ArrayRef> {
        let mut sources = vec![(0, 0); self.0.first().map_or(0, |part| part.rows.len())];
        for (number, part) in self.0.iter().enumerate() {
            part.places().for_each(|(row, place)| sources[row] = (number, place));
        }
        let arrays: Vec<&dyn Array> = self.0.iter().map(|part| part.values.array().as_ref()).collect();
        Ok(interleave(&arrays, &sources)?)
    }

    /// Copies the first part whole where it can, and writes the others over that. `T` need only be as wide as the values.
    fn numbers<T: ArrowNativeType>(&self, first: &Part) -> Result<ArrayRef> {
        let rows = first.rows.len();
        let (mut merged, mut null_rows) = (Vec::<T>::new(), BooleanBuffer::new_unset(rows));
        for part in &self.0 {
            null_rows = &null_rows & &!&part.rows;
            null_rows = part.null_rows.iter().fold(null_rows, |earlier, own| &earlier | own);
            let data = part.values.array().to_data();
            match &data.buffer::<T>(0)[..data.len()] {
                _ if data.null_count() == data.len() => {}
                [only] if merged.is_empty() => merged = vec![*only; rows],
                values if merged.is_empty() && !part.is_picked => merged = values.to_vec(),
                [only] => part.rows.set_indices().for_each(|row| merged[row] = *only),
                values => {
                    merged.resize(rows, T::default());
                    part.places().for_each(|(row, place)| merged[row] = values[place]);
                }
            }
        }
        merged.resize(rows, T::default());
        let data = ArrayData::builder(first.values.array().data_type().clone()).len(rows).add_buffer(merged.into());
        Ok(make_array(data.nulls(Some(NullBuffer::new(!&null_rows))).build()?))
    }
}

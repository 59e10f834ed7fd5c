//! Reading array and map arguments, and building results from the indices of their elements.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, NullBufferBuilder, UInt32Array, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::concat;
use itertools::Itertools;
use lakegate_types::arrow_form::list_array;
use lakegate_types::{Result, error};

use crate::kernel::{Input, Vector, any_null, check_elements, copy, element_range};

/// The index that [`gather`] turns into NULL.
pub(super) const ABSENT: u32 = u32::MAX;

/// An array or map argument.
pub(super) struct Lists<'a> {
    vector: &'a Vector,
    lists: &'a ListArray,
    /// The elements, or the entries.
    pub(super) values: ArrayRef,
    /// From an offset in `lists` to an index in `values`.
    shift: isize,
}

impl<'a> Lists<'a> {
    pub(super) fn of(vector: &'a Vector) -> Result<Self> {
        let lists = vector.downcast::<ListArray>()?;
        // A slice of a batch keeps the whole batch's elements.
        let (first, end) = (lists.offsets()[0] as usize, lists.offsets()[lists.len()] as usize);
        Ok(Self { vector, lists, values: lists.values().slice(first, end - first), shift: -(first as isize) })
    }

    /// Several arguments of one type, which then all have the same [`Self::values`].
    pub(super) fn pooled(vectors: &'a [Vector]) -> Result<(Vec<Self>, ArrayRef)> {
        let mut all: Vec<_> = vectors.iter().map(Self::of).try_collect()?;
        let pool = concat(&all.iter().map(|lists| lists.values.as_ref()).collect_vec())?;
        let mut before = 0;
        for lists in &mut all {
            lists.shift += before;
            before += std::mem::replace(&mut lists.values, pool.clone()).len() as isize;
        }
        Ok((all, pool))
    }

    /// The indices of a row's elements in [`Self::values`]. A NULL has none.
    #[inline]
    pub(super) fn range(&self, row: usize) -> Range<u32> {
        let range = element_range(self.lists, self.vector.index(row));
        let shifted = |offset: usize| offset.saturating_add_signed(self.shift) as u32;
        shifted(range.start)..shifted(range.end)
    }
}

/// The keys and the values of a map's entries.
pub(super) fn keys_and_values(entries: &ArrayRef) -> Result<[ArrayRef; 2]> {
    match entries.as_struct_opt().map(|entries| entries.columns()) {
        Some([keys, values]) => Ok([keys.clone(), values.clone()]),
        _ => Err(error!(GenericInternalError, "{} is not the form of a map's entries", entries.data_type())),
    }
}

/// The values at these indices.
pub(super) fn gather(values: &ArrayRef, mut indices: Vec<u32>) -> Result<ArrayRef> {
    if values.is_empty() {
        return Ok(new_null_array(values.data_type(), indices.len()));
    }
    let mut nulls = None;
    if indices.contains(&ABSENT) {
        nulls = Some(BooleanBuffer::collect_bool(indices.len(), |at| indices[at] != ABSENT).into());
        indices.iter_mut().filter(|index| **index == ABSENT).for_each(|index| *index = 0);
    }
    copy(values, &UInt32Array::new(indices.into(), nulls))
}

/// One answer for each row. A row with a NULL argument gets `otherwise`, as does one that fails.
pub(super) fn per_row<T: Copy>(
    input: &mut Input,
    otherwise: T,
    mut answer: impl FnMut(usize) -> Result<T>,
) -> Result<Vec<T>> {
    let (nulls, mut answers) = (input.nulls(), vec![otherwise; input.rows]);
    for row in (0..input.rows).filter(|&row| is_valid(nulls.as_ref(), row)) {
        match answer(row) {
            Ok(answer) => answers[row] = answer,
            Err(error) => input.failures.fail(row, error)?,
        }
    }
    Ok(answers)
}

#[inline]
pub(super) fn is_valid(nulls: Option<&NullBuffer>, index: usize) -> bool {
    nulls.is_none_or(|nulls| nulls.is_valid(index))
}

/// Where each row's array or map starts and ends, and which rows are NULL.
pub(super) struct Shape {
    pub(super) offsets: OffsetBuffer<i32>,
    pub(super) nulls: Option<NullBuffer>,
}

impl Shape {
    /// Lets `fill` append the items of each row in which none of the `required` arguments is NULL.
    pub(super) fn collect<T>(
        input: &mut Input,
        required: &[Vector],
        mut fill: impl FnMut(usize, &mut Vec<T>) -> Result<()>,
    ) -> Result<(Self, Vec<T>)> {
        let (skipped, mut nulls) = (any_null(required, input.rows), NullBufferBuilder::new(input.rows));
        let (mut offsets, mut items) = (Vec::with_capacity(input.rows + 1), Vec::with_capacity(input.rows));
        offsets.push(0);
        for row in 0..input.rows {
            let (start, mut has_value) = (items.len(), is_valid(skipped.as_ref(), row));
            if has_value && let Err(error) = fill(row, &mut items) {
                input.failures.fail(row, error)?;
                items.truncate(start);
                has_value = false;
            }
            check_elements(items.len())?;
            offsets.push(items.len() as i32);
            nulls.append(has_value);
        }
        Ok((Self { offsets: OffsetBuffer::new(offsets.into()), nulls: nulls.finish() }, items))
    }

    #[inline]
    pub(super) fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// The row of each item.
    pub(super) fn owners(&self) -> Vec<u32> {
        self.offsets.lengths().zip(0..).flat_map(|(length, row)| std::iter::repeat_n(row, length)).collect()
    }

    pub(super) fn filled_with(self, elements: ArrayRef) -> Result<ArrayRef> {
        list_array(self.offsets, elements, self.nulls)
    }
}

/// Arrays or maps of the `values` whose indices `choose` appends, for each row that has no NULL argument.
pub(super) fn select(
    input: &mut Input,
    values: &ArrayRef,
    choose: &mut dyn FnMut(usize, &mut Vec<u32>) -> Result<()>,
) -> Result<ArrayRef> {
    let (shape, indices) = Shape::collect(input, input.args, choose)?;
    shape.filled_with(gather(values, indices)?)
}

/// The elements of all rows of the first argument, with the row of each.
pub(super) fn flatten_first(input: &Input) -> Result<(Shape, ArrayRef, Vec<u32>)> {
    let (offsets, elements, owners) = crate::kernel::flatten(input.arg(0)?, input.rows)?;
    Ok((Shape { offsets, nulls: input.arg(0)?.nulls(input.rows) }, elements, owners))
}

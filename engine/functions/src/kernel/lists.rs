//! Helpers for kernels over arrays and maps.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, ListArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use lakegate_types::Result;

use super::{Vector, check_elements};

/// Where the elements of the array at `index` are in `lists.values()`. A NULL array has none.
#[inline]
pub fn element_range(lists: &ListArray, index: usize) -> Range<usize> {
    let offsets = lists.value_offsets();
    if lists.is_null(index) { 0..0 } else { offsets[index] as usize..offsets[index + 1] as usize }
}

/// The elements of all rows' arrays (or entries of their maps) and no others, after their offsets and before the row
/// that each belongs to.
pub fn flatten(vector: &Vector, rows: usize) -> Result<(OffsetBuffer<i32>, ArrayRef, Vec<u32>)> {
    let lists = vector.downcast::<ListArray>()?;
    let ranges = || (0..rows).map(|row| element_range(lists, vector.index(row)));
    let count: usize = ranges().map(|range| range.len()).sum();
    check_elements(count)?;
    let mut owners = Vec::with_capacity(count);
    ranges().zip(0..).for_each(|(range, row)| owners.extend(std::iter::repeat_n(row, range.len())));
    let (first, end) = (lists.offsets().first().copied(), lists.offsets().last().copied());
    let (first, end) = (first.unwrap_or(0) as usize, end.unwrap_or(0) as usize);
    let elements = if vector.is_aligned() && end - first == count {
        lists.values().slice(first, count)
    } else {
        take(lists.values(), &UInt32Array::from_iter_values(ranges().flatten().map(|index| index as u32)), None)?
    };
    Ok((OffsetBuffer::from_lengths(ranges().map(|range| range.len())), elements, owners))
}

//! Bounds what a window call yields. An array for each row, such as `array_agg(x) OVER ()` gives, grows with the
//! square of the partition's length.

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray, UInt64Array};
use arrow::compute::take;
use lakegate_types::{Result, bail};

const MAX_ELEMENTS: usize = 1 << 27;

/// How many elements the arrays and maps in these rows hold, at any depth.
pub(super) fn count_elements(values: &ArrayRef, rows: Range<usize>) -> usize {
    if let Some(lists) = values.as_list_opt::<i32>() {
        let elements = lists.value_offsets()[rows.start] as usize..lists.value_offsets()[rows.end] as usize;
        elements.len() + count_elements(lists.values(), elements)
    } else {
        let fields = values.as_struct_opt().map_or(&[][..], |row| row.columns());
        fields.iter().map(|field| count_elements(field, rows.clone())).sum()
    }
}

pub(super) fn check_elements(count: usize) -> Result<()> {
    if count > MAX_ELEMENTS {
        bail!(
            ExceededFunctionMemoryLimit,
            "A window function's arrays or maps would hold more than {MAX_ELEMENTS} elements. Use smaller partitions \
             or frames, or GROUP BY"
        );
    }
    Ok(())
}

/// The values at these positions, which may repeat.
pub fn spread(values: &ArrayRef, positions: &UInt64Array) -> Result<ArrayRef> {
    if values.data_type().is_nested() {
        let counts = positions.iter().flatten().map(|row| count_elements(values, row as usize..row as usize + 1));
        check_elements(counts.sum())?;
    }
    Ok(take(values, positions, None)?)
}

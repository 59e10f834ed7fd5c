//! `array[index]` and `map[key]`.

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray, ListArray, UInt32Array, new_null_array};
use arrow::compute::take;
use lakegate_plan::names::SUBSCRIPT;
use lakegate_types::arrow_form::value_at;
use lakegate_types::text::write_literal;
use lakegate_types::{Result, Type, bail};

use crate::Registry;
use crate::comparison::equality;
use crate::kernel::{Input, arrays, element_range};

pub(super) fn register(registry: &mut Registry) {
    registry.add(format!("{SUBSCRIPT}(array(E), bigint) -> E"), arrays(element).strict().indirect());
    registry.prepare(format!("{SUBSCRIPT}(map(K, V), K) -> V"), |call| {
        let key_type = call.ty(1).clone();
        Ok(arrays(move |input| value_of_key(input, &key_type)).strict().indirect())
    });
}

fn element(input: &mut Input) -> Result<ArrayRef> {
    let (lists, subscript) = (input.arg(0)?.downcast::<ListArray>()?, input.arg(1)?);
    let subscripts = subscript.values::<i64>()?;
    pick(input, lists.values(), |row, range| match (subscripts[subscript.index(row)], range.len()) {
        (0, _) => bail!(InvalidFunctionArgument, "SQL array indices start at 1"),
        (index @ ..0, _) => bail!(InvalidFunctionArgument, "Array subscript is negative: {index}"),
        (index, length) if index as usize > length => {
            bail!(
                InvalidFunctionArgument,
                "Array subscript must be less than or equal to array length: {index} > {length}"
            )
        }
        (index, _) => Ok(range.start + index as usize - 1),
    })
}

fn value_of_key(input: &mut Input, key_type: &Type) -> Result<ArrayRef> {
    let (entries, wanted) = (input.arg(0)?.downcast::<ListArray>()?.values().as_struct(), input.arg(1)?);
    let equal = equality(entries.column(0), wanted.array(), key_type)?;
    pick(input, entries.column(1), |row, mut range| {
        if let Some(entry) = range.find(|&entry| equal(entry, wanted.index(row)) == Some(true)) {
            return Ok(entry);
        }
        let mut key = String::new();
        _ = write_literal(&mut key, key_type, &value_at(wanted.array(), wanted.index(row))?);
        bail!(InvalidFunctionArgument, "Key not present in map: {key}")
    })
}

/// Takes from `values` the one that `locate` chooses in each row's range.
fn pick(
    input: &mut Input,
    values: &ArrayRef,
    locate: impl Fn(usize, Range<usize>) -> Result<usize>,
) -> Result<ArrayRef> {
    let (container, nulls) = (input.arg(0)?, input.nulls());
    let lists = container.downcast::<ListArray>()?;
    let index = |row| {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(None);
        }
        match locate(row, element_range(lists, container.index(row))) {
            Ok(index) => Ok(Some(index as u32)),
            Err(error) => input.failures.fail(row, error).map(|()| None),
        }
    };
    let indices = (0..input.rows).map(index).collect::<Result<UInt32Array>>()?;
    if values.is_empty() {
        return Ok(new_null_array(values.data_type(), indices.len()));
    }
    Ok(take(values, &indices, None)?)
}

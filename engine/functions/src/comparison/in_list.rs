//! `IN` with a list.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array};
use arrow::compute::{or_kleene, take};
use arrow::datatypes::{DataType, Int32Type, Int64Type};
use foldhash::HashSet;
use itertools::Itertools;
use lakegate_plan::Comparison;
use lakegate_types::arrow_form::{to_array, value_at};
use lakegate_types::{Result, Type, Value};

use super::{compare, equality, key};
use crate::kernel::{Kernel, Unscaled, arrays, rows};

/// Up to this many vectorized comparisons are faster than a look-up in a set.
pub(crate) const MOST_COMPARED_ONE_BY_ONE: usize = 4;

/// Whether the first argument is among `constants` and the other arguments.
pub(crate) fn in_list(ty: &Type, constants: &[Value]) -> Result<Kernel> {
    let (ty, set) = (ty.clone(), if constants.is_empty() { None } else { Some(in_set(ty, constants)?) });
    let kernel = arrays(move |input| {
        let value = input.arg(0)?;
        let mut found = match &set {
            Some(set) => set.call(&input.args[..1], input.rows, input.result, input.failures)?.as_boolean().clone(),
            None => BooleanArray::from(vec![false; input.rows]),
        };
        for item in &input.args[1..] {
            found = or_kleene(&found, &compare(Comparison::Equal, value, item, &ty, input.rows)?)?;
        }
        Ok(Arc::new(found))
    });
    Ok(kernel.infallible())
}

fn in_set(ty: &Type, items: &[Value]) -> Result<Kernel> {
    let miss = if items.iter().any(Value::is_null) { None } else { Some(false) };
    let answer = move |found: bool| if found { Some(true) } else { miss };
    Ok(match ty.arrow() {
        DataType::Int32 | DataType::Int64
            if miss.is_some()
                && let Some(kernel) = in_narrow_set(items) =>
        {
            kernel
        }
        DataType::Int64 => {
            let set: Arc<HashSet<_>> = Arc::new(items.iter().filter_map(Value::as_i64).collect());
            rows(move |value: i64| answer(set.contains(&value)))
        }
        DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Decimal128(..) if ty.has_unique_form() => {
            let set: Arc<HashSet<_>> = Arc::new(items.iter().filter_map(Value::as_i128).collect());
            rows(move |Unscaled(value)| answer(set.contains(&value)))
        }
        DataType::Utf8View => {
            let set: Arc<HashSet<Box<str>>> = Arc::new(items.iter().filter_map(Value::as_str).map_into().collect());
            rows(move |value: &str| answer(set.contains(value)))
        }
        _ => in_set_of_any_type(ty.clone(), to_array(ty, items)?)?,
    })
}

/// Integers that lie close together are found by position.
fn in_narrow_set(items: &[Value]) -> Option<Kernel> {
    const MOST_PLACES: u64 = 1 << 24;
    let items: Vec<_> = items.iter().filter_map(Value::as_i64).collect();
    let (min, max) = items.iter().copied().minmax().into_option()?;
    // The last place stands for all values outside.
    let outside = Some(max.abs_diff(min)).filter(|span| *span < MOST_PLACES.min(4096 * items.len() as u64))? + 1;
    let place = move |value: i64| value.wrapping_sub(min).cast_unsigned().min(outside) as usize;
    let mut words = vec![0_u64; outside as usize / 64 + 1];
    items.iter().for_each(|item| words[place(*item) / 64] |= 1 << (place(*item) % 64));
    Some(arrays(move |input| {
        let values = input.array(0)?;
        let has = |value: i64| words[place(value) / 64] >> (place(value) % 64) & 1 == 1;
        let found = match values.as_primitive_opt::<Int64Type>() {
            Some(values) => BooleanArray::from_unary(values, has),
            None => BooleanArray::from_unary(values.as_primitive::<Int32Type>(), |value| has(value.into())),
        };
        Ok(Arc::new(found))
    }))
}

/// A set decides what is true. Only a comparison that involves a NULL can turn a miss into unknown.
fn in_set_of_any_type(ty: Type, items: ArrayRef) -> Result<Kernel> {
    let keys = key(&items, &ty)?;
    let keys: Vec<_> = (0..keys.len()).map(|index| value_at(&keys, index)).try_collect()?;
    let with_null = keys.iter().positions(|key| holds(key, &Value::is_null)).map(|index| index as u32);
    let with_null = take(&items, &UInt32Array::from_iter_values(with_null), None)?;
    // An item with a NULL or NaN in it equals nothing, not even itself.
    let equal = equality(&items, &items, &ty)?;
    let set: HashSet<_> = (0..).zip(keys).filter(|&(at, _)| equal(at, at) == Some(true)).map(|(_, key)| key).collect();
    Ok(arrays(move |input| {
        let values = input.array(0)?;
        let keys = key(&values, &ty)?;
        let (to_any, to_one_with_null) = (equality(&values, &items, &ty)?, equality(&values, &with_null, &ty)?);
        let answer = |row| {
            let key = value_at(&keys, row)?;
            if set.contains(&key) {
                return Ok(Some(true));
            }
            let is_unknown = match holds(&key, &Value::is_null) {
                true => (0..items.len()).any(|item| to_any(row, item).is_none()),
                false => (0..with_null.len()).any(|item| to_one_with_null(row, item).is_none()),
            };
            Ok((!is_unknown).then_some(false))
        };
        Ok(Arc::new((0..input.rows).map(answer).collect::<Result<BooleanArray>>()?))
    }))
}

/// Whether the value, or one inside it, passes `test`.
fn holds(value: &Value, test: &dyn Fn(&Value) -> bool) -> bool {
    test(value) || value.as_list().is_some_and(|parts| parts.iter().any(|part| holds(part, test)))
}

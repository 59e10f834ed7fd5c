//! Finding an element by its position or by `=`, and a map's value by its key.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int64Array};
use foldhash::HashMap;
use lakegate_types::{Result, Type, bail};

use super::keys::{KeySet, Keys};
use super::lists::{ABSENT, Lists, gather, keys_and_values, per_row, select};
use super::{add_comparing, kernel};
use crate::Registry;
use crate::comparison::equality;
use crate::kernel::{Input, Vector};

pub(super) fn register(registry: &mut Registry) {
    registry.add("element_at(array(E), bigint) -> E", kernel(element_at));
    registry.add("array_first(array(E)) -> E", kernel(|input| element_by_position(input, &|_| 1)).infallible());
    registry.add("array_last(array(E)) -> E", kernel(|input| element_by_position(input, &|_| -1)).infallible());
    add_comparing(registry, "element_at(map(K, V), K) -> V", value_of_key);
    add_comparing(registry, "contains(array(T: comparable), T) -> boolean", contains);
    add_comparing(registry, "array_position(array(T: comparable), T) -> bigint", position);
    add_comparing(registry, "array_remove(array(E: comparable), E) -> array(E)", remove);
}

/// The element at a position that counts from 1 at the start, or from -1 at the end.
#[inline]
pub(super) fn locate(mut elements: Range<u32>, position: i64) -> Result<Option<u32>> {
    let Some(skipped) = (position.unsigned_abs() as usize).checked_sub(1) else {
        bail!(InvalidFunctionArgument, "SQL array indices start at 1");
    };
    Ok(if position > 0 { elements.nth(skipped) } else { elements.nth_back(skipped) })
}

fn element_at(input: &mut Input) -> Result<ArrayRef> {
    let position = input.arg(1)?;
    let positions = position.values::<i64>()?;
    element_by_position(input, &|row| positions[position.index(row)])
}

fn element_by_position(input: &mut Input, position: &dyn Fn(usize) -> i64) -> Result<ArrayRef> {
    let lists = Lists::of(input.arg(0)?)?;
    let indices = per_row(input, ABSENT, |row| Ok(locate(lists.range(row), position(row))?.unwrap_or(ABSENT)))?;
    gather(&lists.values, indices)
}

/// Whether an element equals a row's `wanted` value. A NULL element does not, and one that a NULL inside it leaves
/// undecided is an error.
fn matcher(elements: &ArrayRef, wanted: &Vector, ty: &Type) -> Result<impl Fn(u32, usize) -> Result<bool>> {
    let equal = equality(elements, wanted.array(), ty)?;
    Ok(move |element: u32, row| match equal(element as usize, wanted.index(row)) {
        None if elements.is_valid(element as usize) => {
            bail!(NotSupported, "Searching for an array, map or row is not supported where a NULL inside it decides")
        }
        answer => Ok(answer == Some(true)),
    })
}

/// For each row, the first of its `elements` that equals the second argument, or [`ABSENT`].
fn first_equal(input: &mut Input, lists: &Lists, elements: &ArrayRef, ty: &Type) -> Result<Vec<u32>> {
    let wanted = input.arg(1)?;
    let matches = matcher(elements, wanted, ty)?;
    let is_lookup_table = input.arg(0)?.is_constant() && elements.len().min(input.rows) > KeySet::FEW;
    if is_lookup_table && !ty.is_nested() {
        let (keys, wanted_keys) = (Keys::of(elements, ty)?, Keys::of(wanted.array(), ty)?);
        let table: HashMap<_, _> = lists.range(0).rev().map(|element| (keys.get(element), element)).collect();
        return per_row(input, ABSENT, |row| match table.get(&wanted_keys.get(wanted.index(row) as u32)) {
            // NaN has a key, but equals nothing.
            Some(&element) if matches(element, row)? => Ok(element),
            _ => Ok(ABSENT),
        });
    }
    per_row(input, ABSENT, |row| {
        for element in lists.range(row) {
            if matches(element, row)? {
                return Ok(element);
            }
        }
        Ok(ABSENT)
    })
}

fn value_of_key(input: &mut Input, ty: &Type) -> Result<ArrayRef> {
    let maps = Lists::of(input.arg(0)?)?;
    let [keys, values] = keys_and_values(&maps.values)?;
    gather(&values, first_equal(input, &maps, &keys, ty)?)
}

fn contains(input: &mut Input, ty: &Type) -> Result<ArrayRef> {
    let lists = Lists::of(input.arg(0)?)?;
    let found = first_equal(input, &lists, &lists.values, ty)?;
    let nulls = lists.values.nulls().filter(|nulls| nulls.null_count() > 0);
    let has_null = |row| nulls.is_some_and(|nulls| lists.range(row).any(|element| nulls.is_null(element as usize)));
    let answers = per_row(input, None, |row| Ok(Some(found[row] != ABSENT).filter(|&found| found || !has_null(row))))?;
    Ok(Arc::new(BooleanArray::from(answers)))
}

fn position(input: &mut Input, ty: &Type) -> Result<ArrayRef> {
    let lists = Lists::of(input.arg(0)?)?;
    let found = first_equal(input, &lists, &lists.values, ty)?.into_iter().enumerate();
    let positions = found.map(|(row, at)| if at == ABSENT { 0 } else { i64::from(at - lists.range(row).start) + 1 });
    Ok(Arc::new(Int64Array::new(positions.collect(), input.nulls())))
}

fn remove(input: &mut Input, ty: &Type) -> Result<ArrayRef> {
    let lists = Lists::of(input.arg(0)?)?;
    let matches = matcher(&lists.values, input.arg(1)?, ty)?;
    select(input, &lists.values, &mut |row, out| {
        for element in lists.range(row) {
            if !matches(element, row)? {
                out.push(element);
            }
        }
        Ok(())
    })
}

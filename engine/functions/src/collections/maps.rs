//! Making maps, merging them and taking them apart.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, ListArray, new_empty_array};
use arrow::buffer::OffsetBuffer;
use itertools::Itertools;
use lakegate_types::arrow_form::{list_array, row_array, value_at};
use lakegate_types::text::write_literal;
use lakegate_types::{Error, Result, Type, bail, error};

use super::keys::{Key, KeySet, Keys};
use super::lists::{ABSENT, Lists, Shape, flatten_first, gather, is_valid, keys_and_values, select};
use super::reshape::{common_type, side_by_side};
use super::{first_child, kernel};
use crate::Registry;
use crate::comparison::equality;
use crate::kernel::{Input, check_elements, primitive_array};

pub(super) fn register(registry: &mut Registry) {
    registry.add("map() -> map(unknown, unknown)", kernel(empty).infallible());
    registry.add("map(array(K: comparable), array(V)) -> map(K, V)", kernel(from_arrays));
    registry.add("map_from_entries(array(row(K: comparable, V))) -> map(K, V)", kernel(from_entries));
    registry.add("multimap_from_entries(array(row(K: comparable, V))) -> map(K, array(V))", kernel(multimap));
    registry.add("array_histogram(array(T: comparable)) -> map(T, bigint)", kernel(histogram));
    registry.add("map_concat(map(K, V)...) -> map(K, V)", kernel(concat)).returning(common_type);
    registry.add("map_entries(map(K, V)) -> array(row(K, V))", kernel(|input| input.array(0)).infallible());
    registry.add("map_keys(map(K, V)) -> array(K)", kernel(|input| part(input, 0)).infallible());
    registry.add("map_values(map(K, V)) -> array(V)", kernel(|input| part(input, 1)).infallible());
    registry.add("transform_keys(map(K1, V), function(K1, V, K2: comparable)) -> map(K2, V)", kernel(transform_keys));
    registry.add("transform_values(map(K, V1), function(K, V1, V2)) -> map(K, V2)", kernel(transform_values));
    registry.add("map_zip_with(map(K, V1), map(K, V2), function(K, V1, V2, V3)) -> map(K, V3)", kernel(zip_with));
}

fn maps_of(shape: Shape, keys: ArrayRef, values: ArrayRef) -> Result<ArrayRef> {
    shape.filled_with(row_array(vec![keys, values], None)?)
}

fn empty(input: &mut Input) -> Result<ArrayRef> {
    let nothing = new_empty_array(&Type::Unknown.arrow());
    maps_of(Shape { offsets: OffsetBuffer::new_zeroed(input.rows), nulls: None }, nothing.clone(), nothing)
}

fn part(input: &mut Input, position: usize) -> Result<ArrayRef> {
    let vector = input.arg(0)?;
    let maps = vector.downcast::<ListArray>()?;
    let part = keys_and_values(maps.values())?[position].clone();
    vector.with_array(list_array(maps.offsets().clone(), part, maps.nulls().cloned())?).expand(input.rows)
}

/// Fails each row whose `keys` have a NULL or a duplicate, or that `check` refuses, and makes it NULL in `shape`.
fn check_keys(
    input: &mut Input,
    shape: &mut Shape,
    keys: &ArrayRef,
    check: &dyn Fn(usize, Range<usize>) -> Result<()>,
) -> Result<()> {
    let ty = first_child(input.result);
    let (hashable, mut seen) = (&Keys::of(keys, ty)?, KeySet::default());
    let mut check_row = |row| {
        check(row, shape.range(row))?;
        seen.clear();
        shape.range(row).try_for_each(|entry| match hashable.get(entry as u32) {
            Key::Null => Err(null_key()),
            key if seen.add(key).is_none() => Ok(()),
            _ => {
                let mut key = String::new();
                _ = write_literal(&mut key, ty, &value_at(keys, entry)?);
                bail!(InvalidFunctionArgument, "Duplicate map keys ({key}) are not allowed")
            }
        })
    };
    let has_value = (0..input.rows).map(|row| match is_valid(shape.nulls.as_ref(), row).then(|| check_row(row)) {
        Some(Err(error)) => input.failures.fail(row, error).map(|()| false),
        checked => Ok(checked.is_some()),
    });
    shape.nulls = Some(has_value.try_collect()?);
    Ok(())
}

fn null_key() -> Error {
    error!(InvalidFunctionArgument, "map key cannot be null")
}

fn from_arrays(input: &mut Input) -> Result<ArrayRef> {
    let (key_arrays, value_arrays) = (Lists::of(input.arg(0)?)?, Lists::of(input.arg(1)?)?);
    let (mut shape, entries) = side_by_side(input, 2)?;
    let (keys, ty) = (&entries[0], first_child(input.result));
    let equal = ty.is_nested().then(|| equality(keys, keys, ty)).transpose()?;
    check_keys(input, &mut shape, keys, &|row, mut entries| {
        if key_arrays.range(row).len() != value_arrays.range(row).len() {
            bail!(InvalidFunctionArgument, "Key and value arrays must be the same length");
        }
        if equal.as_ref().is_some_and(|equal| entries.any(|entry| equal(entry, entry).is_none())) {
            bail!(InvalidFunctionArgument, "map key cannot be null or contain nulls");
        }
        Ok(())
    })?;
    shape.filled_with(row_array(entries, None)?)
}

fn require_entries(rows: &ArrayRef, mut entries: Range<usize>) -> Result<()> {
    if rows.nulls().is_some_and(|nulls| entries.any(|entry| nulls.is_null(entry))) {
        bail!(InvalidFunctionArgument, "map entry cannot be null");
    }
    Ok(())
}

fn from_entries(input: &mut Input) -> Result<ArrayRef> {
    let (mut shape, rows, _) = flatten_first(input)?;
    let [keys, values] = keys_and_values(&rows)?;
    check_keys(input, &mut shape, &keys, &|_, entries| require_entries(&rows, entries))?;
    maps_of(shape, keys, values)
}

/// Each row's distinct keys that are not NULL, in the order in which they first occur.
struct Groups {
    shape: Shape,
    keys: ArrayRef,
    sizes: Vec<usize>,
    /// The group of each element that has one, and the element.
    members: Vec<(u32, u32)>,
}

/// Groups the first argument's elements by `keys`, in the rows whose elements pass `check`.
fn group(
    input: &mut Input,
    lists: &Lists,
    keys: &ArrayRef,
    check: &dyn Fn(Range<usize>) -> Result<()>,
) -> Result<Groups> {
    let (hashable, mut seen) = (&Keys::of(keys, first_child(input.result))?, KeySet::default());
    let (mut sizes, mut members) = (Vec::new(), Vec::new());
    let (shape, firsts) = Shape::collect(input, input.args, |row, firsts| {
        let (elements, before) = (lists.range(row), firsts.len());
        check(elements.start as usize..elements.end as usize)?;
        check_elements(members.len() + elements.len())?;
        seen.clear();
        for (element, key) in elements.map(|at| (at, hashable.get(at))).filter(|(_, key)| *key != Key::Null) {
            let group = seen.add(key).map_or(firsts.len(), |position| before + position);
            if group == firsts.len() {
                firsts.push(element);
                sizes.push(0);
            }
            sizes[group] += 1;
            members.push((group as u32, element));
        }
        Ok(())
    })?;
    Ok(Groups { shape, keys: gather(keys, firsts)?, sizes, members })
}

fn histogram(input: &mut Input) -> Result<ArrayRef> {
    let lists = Lists::of(input.arg(0)?)?;
    let Groups { shape, keys, sizes, .. } = group(input, &lists, &lists.values, &|_| Ok(()))?;
    maps_of(shape, keys, primitive_array(sizes.into_iter().map(|size| size as i64).collect(), None))
}

fn multimap(input: &mut Input) -> Result<ArrayRef> {
    let lists = Lists::of(input.arg(0)?)?;
    let [keys, values] = keys_and_values(&lists.values)?;
    let groups = group(input, &lists, &keys, &|mut entries| {
        require_entries(&lists.values, entries.clone())?;
        if entries.any(|entry| keys.is_null(entry)) { Err(null_key()) } else { Ok(()) }
    })?;
    let offsets = OffsetBuffer::<i32>::from_lengths(groups.sizes);
    let (mut next, mut order) = (offsets.to_vec(), vec![0; groups.members.len()]);
    for (group, entry) in groups.members {
        order[next[group as usize] as usize] = entry;
        next[group as usize] += 1;
    }
    maps_of(groups.shape, groups.keys, list_array(offsets, gather(&values, order)?, None)?)
}

/// The last map with a key gives its value. As in Trino, later maps' entries come first.
fn concat(input: &mut Input) -> Result<ArrayRef> {
    let (maps, entries) = Lists::pooled(input.args)?;
    let (keys, mut seen) = (&Keys::of(&keys_and_values(&entries)?[0], first_child(input.result))?, KeySet::default());
    select(input, &entries, &mut |row, out| {
        seen.clear();
        maps.iter().rev().for_each(|map| out.extend(seen.add_all(keys, map.range(row))));
        Ok(())
    })
}

fn transform_keys(input: &mut Input) -> Result<ArrayRef> {
    let (mut shape, entries, owners) = flatten_first(input)?;
    let entries = keys_and_values(&entries)?;
    let keys = input.apply(1, &entries, &owners)?;
    check_keys(input, &mut shape, &keys, &|_, _| Ok(()))?;
    let [_, values] = entries;
    maps_of(shape, keys, values)
}

fn transform_values(input: &mut Input) -> Result<ArrayRef> {
    let (shape, entries, owners) = flatten_first(input)?;
    let entries = keys_and_values(&entries)?;
    let values = input.apply(1, &entries, &owners)?;
    let [keys, _] = entries;
    maps_of(shape, keys, values)
}

/// The left map's keys come first, then those that only the right one has.
fn zip_with(input: &mut Input) -> Result<ArrayRef> {
    let (left, right, ty) = (Lists::of(input.arg(0)?)?, Lists::of(input.arg(1)?)?, first_child(input.result));
    let ([left_keys, left_values], [right_keys, right_values]) =
        (keys_and_values(&left.values)?, keys_and_values(&right.values)?);
    let (pool, right_shift) = (arrow::compute::concat(&[&left_keys, &right_keys])?, left_keys.len() as u32);
    let (keys, equal) = (Keys::of(&pool, ty)?, equality(&pool, &pool, ty)?);
    let mut seen = KeySet::default();
    // For each key of the result: where it is in the pool, in the left map and in the right one.
    let (shape, places) = Shape::collect(input, &input.args[..2], |row, places| {
        let start = places.len();
        seen.clear();
        places.extend(seen.add_all(&keys, left.range(row)).map(|entry| (entry, entry, ABSENT)));
        for entry in right.range(row) {
            let pooled = entry + right_shift;
            // NaN has a key, but equals nothing.
            match seen.position(keys.get(pooled)).filter(|_| equal(pooled as usize, pooled as usize) != Some(false)) {
                Some(position) => places[start + position].2 = entry,
                None => places.push((pooled, ABSENT, entry)),
            }
        }
        Ok(())
    })?;
    let (in_pool, in_left, in_right) = places.into_iter().multiunzip();
    let parameters = [gather(&pool, in_pool)?, gather(&left_values, in_left)?, gather(&right_values, in_right)?];
    let values = input.apply(2, &parameters, &shape.owners())?;
    let [keys, ..] = parameters;
    maps_of(shape, keys, values)
}

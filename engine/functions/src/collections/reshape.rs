//! Functions that cut, join and regroup arrays without looking at their elements.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::OffsetBuffer;
use itertools::Itertools;
use lakegate_types::arrow_form::{list_array, row_array};
use lakegate_types::{Dialect, Result, Type, bail};

use super::kernel;
use super::lists::{ABSENT, Lists, Shape, gather, select};
use super::search::locate;
use crate::Registry;
use crate::kernel::{Input, Vector, check_elements, primitive_array};
use crate::strings::check_concatenation;

const MAX_COMBINATION_SIZE: usize = 5;
const MAX_COMBINED_ELEMENTS: usize = 100_000;

pub(super) fn register(registry: &mut Registry) {
    for container in ["array(E)", "map(K, V)"] {
        registry.add(format!("cardinality({container}) -> bigint"), kernel(cardinality).cheap().infallible());
    }
    registry.add("concat(array(E)...) -> array(E)", kernel(|input| concat(input, input.args))).returning(common_type);
    registry.add("concat(array(E), E) -> array(E)", kernel(|input| concat_with_element(input, 1)));
    registry.add("concat(E, array(E)) -> array(E)", kernel(|input| concat_with_element(input, 0)));
    registry.add("flatten(array(array(E))) -> array(E)", kernel(flatten));
    registry.add("slice(array(E), bigint, bigint) -> array(E)", kernel(slice));
    registry.add("trim_array(array(E), bigint) -> array(E)", kernel(trim));
    registry.add("ngrams(array(T), integer) -> array(array(T))", kernel(ngrams));
    registry.add("combinations(array(T), integer) -> array(array(T))", kernel(combinations));
    for count in 2..=5 {
        let arrays = (1..=count).map(|number| format!("array(T{number})")).join(", ");
        let fields = (1..=count).map(|number| format!("T{number}")).join(", ");
        registry.add(format!("zip({arrays}) -> array(row({fields}))"), kernel(zip));
    }
}

/// The result type of a concatenation, whose arguments were coerced to one type.
pub(super) fn common_type(types: &[Type], _: Dialect) -> Result<Type> {
    check_concatenation(types).map(|()| types[0].clone())
}

fn cardinality(input: &mut Input) -> Result<ArrayRef> {
    let lists = Lists::of(input.arg(0)?)?;
    Ok(primitive_array((0..input.rows).map(|row| lists.range(row).len() as i64).collect(), input.nulls()))
}

fn concat(input: &mut Input, arrays: &[Vector]) -> Result<ArrayRef> {
    let (arrays, pool) = Lists::pooled(arrays)?;
    select(input, &pool, &mut |row, out| {
        arrays.iter().for_each(|array| out.extend(array.range(row)));
        Ok(())
    })
}

fn concat_with_element(input: &mut Input, position: usize) -> Result<ArrayRef> {
    let (mut arrays, element) = (input.args.to_vec(), input.arg(position)?);
    let one_each = OffsetBuffer::from_repeated_length(1, element.array().len());
    arrays[position] = element.with_array(list_array(one_each, element.array().clone(), None)?);
    concat(input, &arrays)
}

fn flatten(input: &mut Input) -> Result<ArrayRef> {
    let outer = Lists::of(input.arg(0)?)?;
    let inner = Vector::column(outer.values.clone());
    let inner = Lists::of(&inner)?;
    select(input, &inner.values, &mut |row, out| {
        outer.range(row).for_each(|array| out.extend(inner.range(array as usize)));
        Ok(())
    })
}

fn slice(input: &mut Input) -> Result<ArrayRef> {
    let (lists, start, length) = (Lists::of(input.arg(0)?)?, input.arg(1)?, input.arg(2)?);
    let (starts, lengths) = (start.values::<i64>()?, length.values::<i64>()?);
    select(input, &lists.values, &mut |row, out| {
        let Ok(length) = usize::try_from(lengths[length.index(row)]) else {
            bail!(InvalidFunctionArgument, "length must be greater than or equal to 0");
        };
        let elements = lists.range(row);
        // Trino gives an empty array where the position after the slice is too large for a bigint.
        let has_end = |first: &u32| (i64::from(first - elements.start) + 1).checked_add(length as i64).is_some();
        if let Some(first) = locate(elements.clone(), starts[start.index(row)])?.filter(has_end) {
            out.extend((first..elements.end).take(length));
        }
        Ok(())
    })
}

fn trim(input: &mut Input) -> Result<ArrayRef> {
    let (lists, count) = (Lists::of(input.arg(0)?)?, input.arg(1)?);
    let counts = count.values::<i64>()?;
    select(input, &lists.values, &mut |row, out| {
        let (range, count) = (lists.range(row), counts[count.index(row)]);
        if count < 0 {
            bail!(InvalidFunctionArgument, "size must not be negative: {count}");
        }
        if count as usize > range.len() {
            bail!(InvalidFunctionArgument, "size must not exceed array cardinality {}: {count}", range.len());
        }
        out.extend(range.start..range.end - count as u32);
        Ok(())
    })
}

/// Given a row's elements and its integer argument, appends the elements of the inner arrays, and gives the number of
/// those arrays and their length.
type Regroup = fn(Range<u32>, i32, &mut Vec<u32>) -> Result<(usize, usize)>;

fn regroup(input: &mut Input, fill: Regroup) -> Result<ArrayRef> {
    let (lists, size) = (Lists::of(input.arg(0)?)?, input.arg(1)?);
    let (sizes, mut indices) = (size.values::<i32>()?, Vec::new());
    let (shape, lengths) = Shape::collect(input, input.args, |row, lengths| {
        let (count, length) = fill(lists.range(row), sizes[size.index(row)], &mut indices)?;
        lengths.extend(std::iter::repeat_n(length, count));
        Ok(())
    })?;
    shape.filled_with(list_array(OffsetBuffer::from_lengths(lengths), gather(&lists.values, indices)?, None)?)
}

fn ngrams(input: &mut Input) -> Result<ArrayRef> {
    regroup(input, |elements, size, out| {
        if size <= 0 {
            bail!(InvalidFunctionArgument, "N must be positive");
        }
        let size = elements.len().min(size as usize);
        let count = elements.len() - size + 1;
        check_elements(out.len() + count * size)?;
        (elements.start..).take(count).for_each(|first| out.extend(first..first + size as u32));
        Ok((count, size))
    })
}

fn combinations(input: &mut Input) -> Result<ArrayRef> {
    regroup(input, |elements, size, out| {
        let Ok(size @ ..=MAX_COMBINATION_SIZE) = usize::try_from(size) else {
            bail!(InvalidFunctionArgument, "combination size must be from 0 to {MAX_COMBINATION_SIZE}: {size}");
        };
        let Some(spare) = elements.len().checked_sub(size) else { return Ok((0, size)) };
        let count = (1..=size).try_fold(1_usize, |count, taken| Some(count.checked_mul(spare + taken)? / taken));
        let Some(count) = count.filter(|count| count.saturating_mul(size) <= MAX_COMBINED_ELEMENTS) else {
            bail!(InvalidFunctionArgument, "combinations must not have over {MAX_COMBINED_ELEMENTS} elements in all");
        };
        check_elements(out.len() + count * size)?;
        push_combinations(elements, &mut [0; MAX_COMBINATION_SIZE][..size], size, out);
        Ok((count, size))
    })
}

/// Fills the first `open` places of `chosen` in every way. As in Trino, the last place changes most slowly.
fn push_combinations(elements: Range<u32>, chosen: &mut [u32], open: usize, out: &mut Vec<u32>) {
    let Some(place) = open.checked_sub(1) else { return out.extend_from_slice(chosen) };
    for element in elements.clone().skip(place) {
        chosen[place] = element;
        push_combinations(elements.start..element, chosen, place, out);
    }
}

/// The elements of the first `count` arguments, each padded with NULLs to the length of its row's longest array.
pub(super) fn side_by_side(input: &mut Input, count: usize) -> Result<(Shape, Vec<ArrayRef>)> {
    let args = &input.args[..count];
    let arrays: Vec<_> = args.iter().map(Lists::of).try_collect()?;
    let (shape, places) = Shape::collect(input, args, |row, places| {
        places.resize(places.len() + arrays.iter().map(|array| array.range(row).len()).max().unwrap_or(0), ());
        Ok(())
    })?;
    let padded = |array: &Lists| {
        let mut indices = Vec::with_capacity(places.len());
        for row in 0..input.rows {
            indices.extend(array.range(row));
            indices.resize(shape.range(row).end, ABSENT);
        }
        gather(&array.values, indices)
    };
    let columns = arrays.iter().map(padded).try_collect()?;
    Ok((shape, columns))
}

fn zip(input: &mut Input) -> Result<ArrayRef> {
    let (shape, fields) = side_by_side(input, input.args.len())?;
    shape.filled_with(row_array(fields, None)?)
}

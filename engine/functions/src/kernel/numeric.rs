//! Adapters for the hottest numeric operations. Their loops have no branch, so the compiler vectorizes them.
//!
//! They also compute the garbage in NULL slots: an operation must not panic, whatever its arguments.

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use lakegate_types::{Error, Result};

use super::{Input, Kernel, Native, arrays, primitive_array};

/// `operation` of each row's first two arguments.
#[inline]
pub fn map_pairs<A: Native, B: Native, R: Clone>(
    input: &Input,
    mut operation: impl FnMut(A, B) -> R,
) -> Result<Vec<R>> {
    Ok(match (input.arg(0)?.values::<A>()?, input.arg(1)?.values::<B>()?) {
        (&[left], &[right]) => vec![operation(left, right); input.rows],
        (&[left], right) => right.iter().map(|&right| operation(left, right)).collect(),
        (left, &[right]) => left.iter().map(|&left| operation(left, right)).collect(),
        (left, right) => left.iter().zip(right).map(|(&left, &right)| operation(left, right)).collect(),
    })
}

pub fn infallible_unary<A: Native, R: Native>(operation: impl Fn(A) -> R + Copy + Send + Sync + 'static) -> Kernel {
    let kernel = arrays(move |input| Ok(primitive_array(map_values(input, operation)?, input.nulls())));
    kernel.strict().cheap().infallible()
}

pub fn infallible_binary<A: Native, B: Native, R: Native>(
    operation: impl Fn(A, B) -> R + Copy + Send + Sync + 'static,
) -> Kernel {
    let kernel = arrays(move |input| Ok(primitive_array(map_pairs(input, operation)?, input.nulls())));
    kernel.strict().cheap().infallible()
}

/// A kernel whose `operation` gives a result and whether it is invalid, in which case the row fails with `error`.
pub fn checked_unary<A: Native, R: Native>(
    operation: impl Fn(A) -> (R, bool) + Copy + Send + Sync + 'static,
    error: impl Fn(A) -> Error + Send + Sync + 'static,
) -> Kernel {
    let kernel = arrays(move |input| {
        let (operation, mut any_invalid) = (operation, false);
        let results = map_values(input, |value| {
            let (result, invalid) = operation(value);
            any_invalid |= invalid;
            result
        })?;
        let (vector, values) = (input.arg(0)?, input.arg(0)?.values::<A>()?);
        let error_at = |row| Some(values[vector.index(row)]).filter(|&value| operation(value).1).map(&error);
        finish(input, results, any_invalid, &error_at)
    });
    kernel.strict().cheap()
}

/// [`checked_unary`] for two arguments.
pub fn checked_binary<A: Native, B: Native, R: Native>(
    operation: impl Fn(A, B) -> (R, bool) + Copy + Send + Sync + 'static,
    error: impl Fn(A, B) -> Error + Send + Sync + 'static,
) -> Kernel {
    let kernel = arrays(move |input| {
        let (operation, mut any_invalid) = (operation, false);
        let results = map_pairs(input, |left, right| {
            let (result, invalid) = operation(left, right);
            any_invalid |= invalid;
            result
        })?;
        let (left, right) = (input.arg(0)?, input.arg(1)?);
        let (lefts, rights) = (left.values::<A>()?, right.values::<B>()?);
        let error_at = |row| {
            let (left, right) = (lefts[left.index(row)], rights[right.index(row)]);
            operation(left, right).1.then(|| error(left, right))
        };
        finish(input, results, any_invalid, &error_at)
    });
    kernel.strict().cheap()
}

#[inline]
fn map_values<A: Native, R: Clone>(input: &Input, mut operation: impl FnMut(A) -> R) -> Result<Vec<R>> {
    Ok(match input.arg(0)?.values::<A>()? {
        &[value] => vec![operation(value); input.rows],
        values => values.iter().map(|&value| operation(value)).collect(),
    })
}

fn finish<R: Native>(
    input: &mut Input,
    results: Vec<R>,
    any_invalid: bool,
    error_at: &dyn Fn(usize) -> Option<Error>,
) -> Result<ArrayRef> {
    let nulls = if any_invalid { Some(report(input, error_at)?) } else { input.nulls() };
    Ok(primitive_array(results, nulls))
}

/// Fails the invalid rows that are not NULL, and gives the result's NULLs.
#[cold]
fn report(input: &mut Input, error_at: &dyn Fn(usize) -> Option<Error>) -> Result<NullBuffer> {
    let nulls = input.nulls();
    let is_valid = |row| match nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) || input.failures.is_moot(row) {
        true => Ok(false),
        false => error_at(row).map_or(Ok(true), |error| input.failures.fail(row, error).map(|()| false)),
    };
    (0..input.rows).map(is_valid).collect()
}

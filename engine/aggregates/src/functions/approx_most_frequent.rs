//! `approx_most_frequent`, by a mergeable Misra-Gries summary.
//!
//! An item is a value, how often it was seen since it was last taken in, and a credit that decides whether it
//! stays. The counts are exact while a group's distinct values fit the capacity.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use lakegate_types::{Result, Type, bail};

use crate::mechanism::{Cell, Collect, Extreme, Keys, Lists, Shared, convert_inputs};
use crate::registry::{Call, Declarations};

pub(super) fn declare(all: &mut Declarations) {
    for ty in ["bigint", "varchar"] {
        all.aggregate(format!("approx_most_frequent(bigint, {ty}, bigint) -> map({ty}, bigint)"), build);
    }
}

fn build(call: &Call<'_>) -> Result<Shared> {
    let ty = call.inputs[1].clone();
    let collect = Collect::new(&[ty.clone(), Type::Bigint, Type::Bigint], most_frequent)
        .skipping_nulls_from(0)
        .with_parameters(&[Type::Bigint, Type::Bigint])
        .shrinking(move |lists, parameters| summarize(&lists, &ty, parameters));
    Ok(convert_inputs(collect.shared(), |inputs| {
        let ones: ArrayRef = Arc::new(Int64Array::from_value(1, inputs[0].len()));
        Ok(vec![inputs[1].clone(), ones.clone(), ones, inputs[0].clone(), inputs[2].clone()])
    }))
}

fn summarize(lists: &Lists, ty: &Type, parameters: &[ArrayRef]) -> Result<Lists> {
    let keys = Keys::of_column(&lists.columns[0], ty, Extreme::Least)?;
    let (tally_of, parameters_of) = (<(i64, i64)>::reader(&lists.columns[1..]), <(i64, i64)>::reader(parameters));
    let mut tallies = Vec::new();
    let mut kept = lists.select(|group, rows| {
        let (buckets, capacity) = parameters_of(group);
        if buckets < 2 {
            bail!(InvalidFunctionArgument, "approx_most_frequent bucket count must be greater than one");
        }
        if capacity < 1 {
            bail!(InvalidFunctionArgument, "approx_most_frequent capacity must be positive");
        }
        rows.sort_by_key(|row| keys.get(*row));
        let total = |same: &[usize]| same.iter().map(|row| tally_of(*row)).fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
        let values = rows.chunk_by(|a, b| keys.get(*a) == keys.get(*b));
        let mut values: Vec<_> = values.map(|same| (same[0], total(same))).collect();
        values.sort_unstable_by_key(|(row, (_, credit))| (Reverse(*credit), *row));
        let toll = values.get(capacity as usize).map_or(0, |(_, (_, credit))| *credit);
        values.truncate(capacity as usize);
        *rows = values.iter().map(|(row, _)| *row).collect();
        tallies.extend(values.iter().map(|(_, (count, credit))| (*count, credit - toll)));
        Ok(())
    })?;
    kept.columns.splice(1.., Cell::columns(tallies, None));
    Ok(kept)
}

fn most_frequent(lists: Lists, parameters: &[ArrayRef]) -> Result<ArrayRef> {
    let (count_of, buckets_of) = (i64::reader(&lists.columns[1..]), i64::reader(parameters));
    let mut best = lists.select(|group, rows| {
        rows.sort_by_key(|row| Reverse(count_of(*row)));
        rows.truncate(buckets_of(group) as usize);
        Ok(())
    })?;
    best.columns.truncate(2);
    best.into_state()
}

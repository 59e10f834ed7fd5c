//! `greatest` and `least`. The first of equal values wins, and NaN only if all are NaN.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, make_comparator};
use arrow::compute::{SortOptions, interleave};
use arrow::datatypes::DataType;
use itertools::Itertools;
use lakegate_types::{Result, Type};

use super::key::key_with_nan;
use crate::Registry;
use crate::kernel::{Input, Rest, arrays, rows, with_nulls};

pub(super) fn register(registry: &mut Registry) {
    for (name, better) in [("greatest", Ordering::Greater), ("least", Ordering::Less)] {
        registry.prepare(format!("{name}(E: orderable...) -> E"), move |call| {
            let mut kernel = match call.result.arrow() {
                DataType::Int32 => rows(move |values: Rest<i32>| extreme(values, better)),
                DataType::Int64 => rows(move |values: Rest<i64>| extreme(values, better)),
                DataType::Float64 => rows(move |values: Rest<f64>| extreme(values, better)),
                _ => arrays(move |input| extreme_of_any_type(input, input.result, better)).infallible(),
            };
            // Trino evaluates every argument, also after a NULL.
            kernel.strict = false;
            Ok(kernel)
        });
    }
}

#[inline]
fn extreme<T: PartialOrd>(values: impl Iterator<Item = T>, better: Ordering) -> Option<T> {
    let is_nan = |value: &T| value.partial_cmp(value).is_none();
    values.reduce(|best, next| if next.partial_cmp(&best) == Some(better) || is_nan(&best) { next } else { best })
}

fn extreme_of_any_type(input: &Input, ty: &Type, better: Ordering) -> Result<ArrayRef> {
    // Also inside arrays and rows, NULL and NaN lose.
    let options = SortOptions { descending: false, nulls_first: better.is_gt() };
    let nan = if better.is_gt() { -f64::NAN.abs() } else { f64::NAN.abs() };
    let keys: Vec<_> = input.args.iter().map(|arg| key_with_nan(arg.array(), ty, nan)).try_collect()?;
    let mut best = (0..input.rows).map(|row| (0, input.args[0].index(row))).collect_vec();
    for (position, arg) in input.args.iter().enumerate().skip(1) {
        let against = |earlier| make_comparator(&keys[position], earlier, options);
        let against: Vec<_> = keys[..position].iter().map(|earlier| against(earlier.as_ref())).try_collect()?;
        for (row, best) in best.iter_mut().enumerate() {
            if against[best.0](arg.index(row), best.1) == better {
                *best = (position, arg.index(row));
            }
        }
    }
    let values: Vec<&dyn Array> = input.args.iter().map(|arg| arg.array().as_ref()).collect();
    with_nulls(interleave(&values, &best)?, input.nulls().as_ref())
}

//! Comparisons, `IN`, keys, `greatest` and `least`.

mod extremes;
mod in_list;
mod key;
mod pairwise;

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{BinaryViewArray, BooleanArray, make_comparator};
use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;
use arrow::compute::kernels::cmp;
use lakegate_plan::{Comparison, names};
use lakegate_types::number_form::NAN;
use lakegate_types::{Result, Type};

pub(crate) use in_list::{MOST_COMPARED_ONE_BY_ONE, in_list};
pub use key::{key, key_with_nan, sort_key};
pub use pairwise::equality;

use crate::Registry;
use crate::kernel::{Kernel, Native, Vector, any_null, arrays};

pub(crate) fn register(registry: &mut Registry) {
    let to_key = arrays(|input| key(&input.array(0)?, input.result));
    registry.add(format!("{}(T) -> T", names::KEY), to_key.infallible());
    // The second argument is a constant: whether NULLs come first.
    let to_sort_key = arrays(|input| {
        let nulls_first = input.arg(1)?.downcast::<BooleanArray>()?.true_count() > 0;
        sort_key(&input.array(0)?, input.result, nulls_first)
    });
    registry.add(format!("{}(T, boolean) -> T", names::KEY), to_sort_key.infallible());
    extremes::register(registry);
}

pub(crate) fn kernel(comparison: Comparison, ty: &Type) -> Kernel {
    // The lengths and first bytes of two texts mostly tell whether they are equal.
    let equates_text = matches!((comparison, ty), (Comparison::Equal | Comparison::NotEqual, Type::Varchar(_)));
    let is_cheap = ty.arrow().is_primitive() || *ty == Type::Boolean || equates_text;
    let ty = ty.clone();
    let kernel = arrays(move |input| Ok(Arc::new(compare(comparison, input.arg(0)?, input.arg(1)?, &ty, input.rows)?)));
    let kernel = if is_cheap { kernel.cheap() } else { kernel };
    if comparison == Comparison::Identical { kernel.infallible() } else { kernel.infallible().strict() }
}

/// Compares two arguments of type `ty`, row by row.
pub fn compare(comparison: Comparison, left: &Vector, right: &Vector, ty: &Type, rows: usize) -> Result<BooleanArray> {
    use Comparison::*;
    if left.is_constant() && right.is_constant() {
        return compare(comparison, &Vector::column(left.expand(rows)?), right, ty, rows);
    }
    match ty {
        Type::Real if comparison != Identical => return compare_floats::<f32>(comparison, left, right, rows),
        Type::Double if comparison != Identical => return compare_floats::<f64>(comparison, left, right, rows),
        Type::Number | Type::Variant if comparison != Identical => {
            return compare_bytes_with_nan(comparison, left, right, ty, rows);
        }
        _ if ty.is_nested() => return compare_nested(comparison, left, right, ty, rows),
        _ => {}
    }
    let keyed = |side: &Vector| match comparison {
        Equal | NotEqual | Identical if ty.has_unique_form() => Ok(side.clone()),
        _ => key(side.array(), ty).map(|key| side.with_array(key)),
    };
    let arrow_kernel = match comparison {
        Equal => cmp::eq,
        NotEqual => cmp::neq,
        Less => cmp::lt,
        LessOrEqual => cmp::lt_eq,
        Greater => cmp::gt,
        GreaterOrEqual => cmp::gt_eq,
        Identical => cmp::not_distinct,
    };
    Ok(arrow_kernel(&keyed(left)?, &keyed(right)?)?)
}

/// Whether a `number` is NaN, or a `variant` has one in it.
fn holds_nan(bytes: &[u8], ty: &Type) -> bool {
    if *ty == Type::Variant { crate::variant::holds_nan(bytes) } else { bytes == NAN }
}

/// Compares the keys' bytes, except that only `<>` holds for NaN.
fn compare_bytes_with_nan(
    comparison: Comparison,
    left: &Vector,
    right: &Vector,
    ty: &Type,
    rows: usize,
) -> Result<BooleanArray> {
    let keyed = |side: &Vector| key(side.array(), ty).map(|key| side.with_array(key));
    let (of_bytes, nulls) = compare(comparison, &keyed(left)?, &keyed(right)?, &Type::Varbinary, rows)?.into_parts();
    let (lefts, rights) = (left.downcast::<BinaryViewArray>()?, right.downcast::<BinaryViewArray>()?);
    let has_nan = |row| holds_nan(lefts.value(left.index(row)), ty) || holds_nan(rights.value(right.index(row)), ty);
    let holds = |row| if has_nan(row) { comparison == Comparison::NotEqual } else { of_bytes.value(row) };
    Ok(BooleanArray::new(BooleanBuffer::collect_bool(rows, holds), nulls))
}

/// IEEE 754's comparisons, where Arrow's follow the total order. One side must be a column.
fn compare_floats<T: Native>(
    comparison: Comparison,
    left: &Vector,
    right: &Vector,
    rows: usize,
) -> Result<BooleanArray> {
    fn bits<T: Copy>(left: &[T], right: &[T], test: impl Fn(T, T) -> bool) -> BooleanBuffer {
        let word = |bits: u64, (bit, passes): (usize, bool)| bits | u64::from(passes) << bit;
        let words: Vec<u64> = match *right {
            [right] => {
                left.chunks(64).map(|left| left.iter().map(|&a| test(a, right)).enumerate().fold(0, word)).collect()
            }
            _ => (left.chunks(64).zip(right.chunks(64)))
                .map(|(left, right)| left.iter().zip(right).map(|(&a, &b)| test(a, b)).enumerate().fold(0, word))
                .collect(),
        };
        BooleanBuffer::new(words.into(), 0, left.len())
    }
    if left.is_constant() {
        return compare_floats::<T>(comparison.flipped(), right, left, rows);
    }
    let (lefts, rights) = (left.values::<T>()?, right.values::<T>()?);
    let values = match comparison {
        Comparison::Equal | Comparison::Identical => bits(lefts, rights, |a, b| a == b),
        Comparison::NotEqual => bits(lefts, rights, |a, b| a != b),
        Comparison::Less => bits(lefts, rights, |a, b| a < b),
        Comparison::LessOrEqual => bits(lefts, rights, |a, b| a <= b),
        Comparison::Greater => bits(lefts, rights, |a, b| a > b),
        Comparison::GreaterOrEqual => bits(lefts, rights, |a, b| a >= b),
    };
    Ok(BooleanArray::new(values, any_null([left, right], rows)))
}

fn compare_nested(
    comparison: Comparison,
    left: &Vector,
    right: &Vector,
    ty: &Type,
    rows: usize,
) -> Result<BooleanArray> {
    let (lefts, rights) = (left.array(), right.array());
    let each_row = |test: &dyn Fn(usize, usize) -> Option<bool>| {
        Ok((0..rows).map(|row| test(left.index(row), right.index(row))).collect())
    };
    let holds = match comparison {
        Comparison::Identical => {
            let order = make_comparator(&key(lefts, ty)?, &key(rights, ty)?, SortOptions::default())?;
            return each_row(&|a, b| Some(order(a, b).is_eq()));
        }
        Comparison::Equal | Comparison::NotEqual => {
            let equal = equality(lefts, rights, ty)?;
            return each_row(&|a, b| Some(equal(a, b)? == (comparison == Comparison::Equal)));
        }
        Comparison::Less => Ordering::is_lt,
        Comparison::LessOrEqual => Ordering::is_le,
        Comparison::Greater => Ordering::is_gt,
        Comparison::GreaterOrEqual => Ordering::is_ge,
    };
    let order = pairwise::ordering(lefts, rights, ty)?;
    each_row(&|a, b| order(a, b).map(holds))
}

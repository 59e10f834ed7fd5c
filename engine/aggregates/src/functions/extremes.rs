//! The least, the greatest, or any one of a group's values.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::datatypes::DataType;
use lakegate_types::bail;

use crate::mechanism::{Cell, Collect, Extreme, Fold, Keys, Pick, Shared, fold_as_is};
use crate::registry::{Call, Declarations};

/// Trino's limit for `min(x, n)` and `max(x, n)`.
const MAX_COUNT: i64 = 10_000;

pub(super) fn declare(all: &mut Declarations) {
    all.aggregate("min(T: orderable) -> T", |call| Ok(extreme::<false>(call)));
    all.aggregate("max(T: orderable) -> T", |call| Ok(extreme::<true>(call)));
    all.aggregate("bool_and(boolean) -> boolean", |call| Ok(extreme::<false>(call)));
    all.aggregate("every(boolean) -> boolean", |call| Ok(extreme::<false>(call)));
    all.aggregate("bool_or(boolean) -> boolean", |call| Ok(extreme::<true>(call)));
    all.aggregate("any_value(T) -> T", |call| Ok(pick(call, None)));
    all.aggregate("arbitrary(T) -> T", |call| Ok(pick(call, None)));
    all.aggregate("min_by(V, K: orderable) -> V", |call| Ok(pick(call, Some(Extreme::Least))));
    all.aggregate("max_by(V, K: orderable) -> V", |call| Ok(pick(call, Some(Extreme::Greatest))));
    all.aggregate("min(E: orderable, bigint) -> array(E)", |call| Ok(top(call, Extreme::Least)));
    all.aggregate("max(E: orderable, bigint) -> array(E)", |call| Ok(top(call, Extreme::Greatest)));
    all.aggregate("min_by(V, K: orderable, bigint) -> array(V)", |call| Ok(top(call, Extreme::Least)));
    all.aggregate("max_by(V, K: orderable, bigint) -> array(V)", |call| Ok(top(call, Extreme::Greatest)));
}

fn pick(call: &Call<'_>, by: Option<Extreme>) -> Shared {
    Arc::new(Pick { types: call.inputs.clone(), by })
}

fn extreme<const GREATEST: bool>(call: &Call<'_>) -> Shared {
    match call.result.arrow() {
        DataType::Boolean => fold_as_is::<Outermost<bool, GREATEST>>(),
        DataType::Int8 => fold_as_is::<Outermost<i8, GREATEST>>(),
        DataType::Int16 => fold_as_is::<Outermost<i16, GREATEST>>(),
        DataType::Int32 => fold_as_is::<Outermost<i32, GREATEST>>(),
        DataType::Int64 => fold_as_is::<Outermost<i64, GREATEST>>(),
        // A value with a time zone has its instant in the high bits.
        DataType::Decimal128(..) => fold_as_is::<Outermost<i128, GREATEST>>(),
        DataType::Float32 => fold_as_is::<Outermost<f32, GREATEST>>(),
        DataType::Float64 => fold_as_is::<Outermost<f64, GREATEST>>(),
        _ => pick(call, Some(if GREATEST { Extreme::Greatest } else { Extreme::Least })),
    }
}

/// The last input is how many rows to keep, and the one before it is their key.
fn top(call: &Call<'_>, by: Extreme) -> Shared {
    let (items, count) = call.inputs.split_at(call.inputs.len() - 1);
    let key = items.len() - 1;
    let (name, key_type) = (call.name.to_owned(), items[key].clone());
    let collect = Collect::new(items, |lists, _| lists.into_arrays()).skipping_nulls_from(key).with_parameters(count);
    let collect = collect.shrinking(move |lists, count| {
        let keys = Keys::of_column(&lists.columns[key], &key_type, by)?;
        let count_of = i64::reader(count);
        let order = |a: &usize, b: &usize| by.compare(keys.get(*a), keys.get(*b)).then(a.cmp(b));
        lists.select(|group, rows| {
            let count = count_of(group);
            if count <= 0 {
                bail!(InvalidFunctionArgument, "The last argument of {name} must be positive; found {count}");
            }
            if key == 0 && count > MAX_COUNT {
                bail!(
                    InvalidFunctionArgument,
                    "The last argument of {name} must be at most {MAX_COUNT}; found {count}"
                );
            }
            if rows.len() > count as usize {
                rows.select_nth_unstable_by(count as usize, order);
                rows.truncate(count as usize);
            }
            rows.sort_unstable_by(order);
            Ok(())
        })
    });
    collect.shared()
}

trait Bounded: Cell + PartialOrd {
    /// The values that lose to every other as the least and as the greatest. NaN loses at both ends.
    const LOSERS: (Self, Self);
}

macro_rules! bounded {
    ($($native:ty: $losers:expr,)*) => {$(
        impl Bounded for $native {
            const LOSERS: (Self, Self) = $losers;
        }
    )*};
}

bounded! {
    bool: (true, false),
    i8: (Self::MAX, Self::MIN),
    i16: (Self::MAX, Self::MIN),
    i32: (Self::MAX, Self::MIN),
    i64: (Self::MAX, Self::MIN),
    i128: (Self::MAX, Self::MIN),
    f32: (Self::NAN, Self::NAN),
    f64: (Self::NAN, Self::NAN),
}

struct Outermost<T, const GREATEST: bool>(PhantomData<T>);

impl<T: Bounded, const GREATEST: bool> Fold for Outermost<T, GREATEST> {
    type Input = T;
    type State = T;

    fn empty() -> T {
        if GREATEST { T::LOSERS.1 } else { T::LOSERS.0 }
    }

    #[inline]
    fn of_row(input: T) -> T {
        input
    }

    #[inline]
    fn combine(left: T, right: T) -> T {
        let left_is_nan = left.partial_cmp(&left).is_none();
        if left_is_nan | if GREATEST { right > left } else { right < left } { right } else { left }
    }
}

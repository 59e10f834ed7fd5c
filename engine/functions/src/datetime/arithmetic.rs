//! Adding intervals to dates and times, and subtracting them from each other.

use lakegate_plan::names::{ADD, SUBTRACT};
use lakegate_types::ErrorCode::NumericValueOutOfRange;
use lakegate_types::calendar::{PICOS_PER_MICRO, PICOS_PER_MILLI};
use lakegate_types::{Dialect, Result, Type, error};

use super::moment::{DAY, Form, Layout, MICROS_PER_MILLI, Moment};
use super::unit::Unit;
use super::{DATE, DAY_TO_SECOND, TIME, TIME_TZ, TIMESTAMP, TIMESTAMP_TZ, YEAR_TO_MONTH};
use crate::Registry;
use crate::kernel::{Kernel, Unscaled, arrays, checked_binary, rows};

pub(super) fn register(registry: &mut Registry) {
    for ty in [DATE, TIME, TIME_TZ, TIMESTAMP, TIMESTAMP_TZ] {
        shifts(registry, ty, DAY_TO_SECOND, Unit::Millisecond);
    }
    for ty in [DATE, TIMESTAMP, TIMESTAMP_TZ] {
        shifts(registry, ty, YEAR_TO_MONTH, Unit::Month);
    }
    for ty in [TIME, TIME_TZ, TIMESTAMP, TIMESTAMP_TZ] {
        registry.prepare(format!("{SUBTRACT}({ty}, {ty}) -> {DAY_TO_SECOND}"), |call| {
            let form = Form::of_argument(call, 0)?;
            Ok(rows(move |left: Unscaled, right: Unscaled| difference(form, form.read(left), form.read(right))))
        });
    }
}

fn shifts(registry: &mut Registry, ty: &str, interval: &str, unit: Unit) {
    for (name, sign, is_swapped) in [(ADD, 1, false), (ADD, 1, true), (SUBTRACT, -1, false)] {
        let (left, right) = if is_swapped { (interval, ty) } else { (ty, interval) };
        let declaration = registry.prepare(format!("{name}({left}, {right}) -> {ty}"), move |call| {
            let kernel = shift(Form::of(call.result)?, unit, sign);
            Ok(if is_swapped { swapped(kernel) } else { kernel })
        });
        if unit == Unit::Millisecond && ty != DATE {
            declaration.returning(with_milliseconds);
        }
    }
}

/// The time type among the arguments, with room for an interval's three fractional digits.
fn with_milliseconds(types: &[Type], _: Dialect) -> Result<Type> {
    let widened = types.iter().find_map(|ty| match *ty {
        Type::Time(precision) => Some(Type::Time(precision.max(3))),
        Type::TimeTz(precision) => Some(Type::TimeTz(precision.max(3))),
        Type::Timestamp(precision) => Some(Type::Timestamp(precision.max(3))),
        Type::TimestampTz(precision) => Some(Type::TimestampTz(precision.max(3))),
        _ => None,
    });
    widened.ok_or_else(|| error!(GenericInternalError, "An interval is added to no time"))
}

/// `kernel`, with its two arguments the other way round.
pub(super) fn swapped(kernel: Kernel) -> Kernel {
    let run = arrays(move |input| {
        kernel.call(&[input.arg(1)?.clone(), input.arg(0)?.clone()], input.rows, input.result, input.failures)
    });
    run.strict()
}

fn shift(form: Form, unit: Unit, sign: i64) -> Kernel {
    let overflow = move || form.layout.out_of_range(NumericValueOutOfRange);
    match (form.layout, unit) {
        (Layout::Date, Unit::Millisecond) => checked_binary(
            move |day: i32, millis: i64| {
                let sum = i64::from(day) + millis / DAY * sign;
                (sum as i32, millis % DAY != 0 || i32::try_from(sum).is_err())
            },
            move |_, millis| match (millis % DAY, sign) {
                (0, _) => overflow(),
                (_, 1) => error!(InvalidFunctionArgument, "Cannot add hour, minutes or seconds to a date"),
                _ => error!(InvalidFunctionArgument, "Cannot subtract hour, minutes or seconds from a date"),
            },
        ),
        (Layout::ShortTimestamp, Unit::Millisecond) => checked_binary(
            move |micros: i64, millis: i64| {
                let sum = millis.checked_mul(sign * MICROS_PER_MILLI).and_then(|step| micros.checked_add(step));
                (sum.unwrap_or(0), sum.is_none())
            },
            move |_, _| overflow(),
        ),
        _ => rows(move |value: Unscaled, Unscaled(amount)| {
            let amount = if form.is_time_of_day() { amount as i64 % DAY } else { amount as i64 };
            let sum = amount.checked_mul(sign).and_then(|amount| unit.add(form.read(value), amount));
            form.write(sum, NumericValueOutOfRange)
        }),
    }
}

/// The milliseconds from `right` to `left`, rounded as Trino does for each type.
#[inline]
fn difference(form: Form, left: Moment, right: Moment) -> i64 {
    let millis = left.millis - right.millis;
    let picos = match form.layout {
        Layout::LongTimestamp => (left.picos / PICOS_PER_MICRO - right.picos / PICOS_PER_MICRO) * PICOS_PER_MICRO,
        _ => left.picos - right.picos,
    };
    match form.layout {
        Layout::TimestampTz => millis + picos / (PICOS_PER_MILLI / 2),
        _ => millis + (picos + PICOS_PER_MILLI / 2).div_euclid(PICOS_PER_MILLI),
    }
}

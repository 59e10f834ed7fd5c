//! `date_trunc`, `date_add` and `date_diff`.

use lakegate_types::ErrorCode::InvalidFunctionArgument;
use lakegate_types::calendar::PICOS_PER_MILLI;
use lakegate_types::{Result, Zone, error};

use super::arithmetic::swapped;
use super::moment::{DAY, Form, Layout, MICROS_PER_MILLI, Moment};
use super::unit::Unit;
use super::{DATE, TIME, TIME_TZ, TIMESTAMP, TIMESTAMP_TZ};
use crate::Registry;
use crate::kernel::{Call, Compiled, Kernel, Unscaled, checked_unary, rows};

pub(super) fn register(registry: &mut Registry) {
    for ty in [DATE, TIME, TIME_TZ, TIMESTAMP, TIMESTAMP_TZ] {
        registry.prepare(format!("date_trunc(varchar(x), {ty}) -> {ty}"), date_trunc);
        registry.prepare(format!("date_add(varchar(x), bigint, {ty}) -> {ty}"), date_add);
        registry.prepare(format!("date_diff(varchar(x), {ty}, {ty}) -> bigint"), date_diff);
    }
}

/// The first argument, as one of the units that `form` has.
fn units(call: &Call, form: Form) -> Compiled<Unit> {
    let (valid, ty) = match form.layout {
        Layout::Date => (Unit::Day..=Unit::Year, "DATE"),
        Layout::Time | Layout::TimeTz => (Unit::Millisecond..=Unit::Hour, "TIME"),
        _ => (Unit::Millisecond..=Unit::Year, "TIMESTAMP"),
    };
    call.compiled(0, move |name| {
        let unit = Unit::named(name).filter(|unit| valid.contains(unit));
        unit.ok_or_else(|| error!(InvalidFunctionArgument, "'{name}' is not a valid {ty} field"))
    })
}

fn date_trunc(call: &Call) -> Result<Kernel> {
    let form = Form::of(call.result)?;
    let mut units = units(call, form);
    let overflow = move || form.layout.out_of_range(InvalidFunctionArgument);
    Ok(match (form.layout, units.constant()) {
        (Layout::Date, Some(&unit)) => swapped(checked_unary(
            move |day: i32| i32::try_from(unit.first_day(day.into())).map_or((0, true), |first| (first, false)),
            move |_| overflow(),
        )),
        (Layout::ShortTimestamp, Some(&unit)) => swapped(checked_unary(
            move |micros: i64| unit.floor(micros.div_euclid(MICROS_PER_MILLI)).overflowing_mul(MICROS_PER_MILLI),
            move |_| overflow(),
        )),
        _ => rows(move |unit: &str, value: Unscaled| {
            form.write(Some(units.get(unit)?.truncate(form.read(value))), InvalidFunctionArgument)
        }),
    })
}

fn date_add(call: &Call) -> Result<Kernel> {
    let form = Form::of(call.result)?;
    let mut units = units(call, form);
    Ok(rows(move |unit: &str, amount: i64, value: Unscaled| {
        // As many of any unit as a day has milliseconds are whole days.
        let amount = if form.is_time_of_day() { amount % DAY } else { amount };
        let sum = units.get(unit)?.add(form.read(value), amount);
        form.write(sum.map(|sum| sum.round(form.precision)), InvalidFunctionArgument)
    }))
}

fn date_diff(call: &Call) -> Result<Kernel> {
    let form = Form::of_argument(call, 1)?;
    let mut units = units(call, form);
    Ok(rows(move |unit: &str, from: Unscaled, to: Unscaled| -> Result<i64> {
        let (unit, from, to) = (*units.get(unit)?, form.read(from), form.read(to));
        Ok(match form.layout {
            // Only between times does a part of a millisecond count.
            Layout::Time | Layout::TimeTz => unit.count(0, (to.picos_of_day() - from.picos_of_day()) / PICOS_PER_MILLI),
            // Past milliseconds, Trino counts by the calendar of UTC.
            _ if form.precision > 3 => unit.between(Moment { zone: Zone::UTC, ..from }, to),
            _ => unit.between(from, to),
        })
    }))
}

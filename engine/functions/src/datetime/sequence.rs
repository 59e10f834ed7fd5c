//! `sequence` over dates and timestamps.

use lakegate_types::ErrorCode::InvalidFunctionArgument;
use lakegate_types::{Result, bail};

use super::moment::{DAY, Form, Layout, Moment};
use super::unit::Unit;
use super::{DATE, DAY_TO_SECOND, TIMESTAMP, YEAR_TO_MONTH};
use crate::Registry;
use crate::collections::sequence_length;
use crate::kernel::{Unscaled, rows};

pub(super) fn register(registry: &mut Registry) {
    registry.prepare("sequence(date, date) -> array(date)", |call| {
        let form = Form::of_argument(call, 0)?;
        Ok(rows(move |start: Unscaled, stop: Unscaled| {
            sequence(form, form.read(start), form.read(stop), Unit::Day, if stop.0 < start.0 { -1 } else { 1 })
        }))
    });
    for ty in [DATE, TIMESTAMP] {
        for (interval, unit) in [(DAY_TO_SECOND, Unit::Millisecond), (YEAR_TO_MONTH, Unit::Month)] {
            registry.prepare(format!("sequence({ty}, {ty}, {interval}) -> array({ty})"), move |call| {
                let form = Form::of_argument(call, 0)?;
                Ok(rows(move |start: Unscaled, stop: Unscaled, Unscaled(step)| {
                    sequence(form, form.read(start), form.read(stop), unit, step as i64)
                }))
            });
        }
    }
}

fn sequence(form: Form, start: Moment, stop: Moment, unit: Unit, step: i64) -> Result<Vec<Unscaled>> {
    if form.layout == Layout::Date && unit == Unit::Millisecond && step % DAY != 0 {
        bail!(InvalidFunctionArgument, "sequence step must be a day interval if start and end values are dates");
    }
    if unit == Unit::Millisecond && form.precision < 3 && step % 10_i64.pow(3 - u32::from(form.precision)) != 0 {
        bail!(InvalidFunctionArgument, "sequence step must not be finer than the precision of its timestamps");
    }
    // Trino leaves out of account whatever is finer than a microsecond.
    let micros = stop.total_micros() - start.total_micros();
    let span = if unit == Unit::Millisecond { (micros / 1000) as i64 } else { unit.between(start, stop) };
    let length = sequence_length(micros, span.into(), step)?;
    (0..length).map(|index| form.write(unit.add(start, index * step), InvalidFunctionArgument)).collect()
}

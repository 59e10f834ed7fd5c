//! The query's start, and instants as numbers since 1970.

use lakegate_types::ErrorCode::InvalidFunctionArgument;
use lakegate_types::calendar::PICOS_PER_SECOND;
use lakegate_types::{Result, Type, Zone, error};

use super::TIMESTAMP_TZ;
use super::moment::{Form, Moment, SECOND};
use super::zones::{exact_zone, offset_zone};
use crate::Registry;
use crate::decimal::{divide_rounded, power_of_ten};
use crate::kernel::{Unscaled, rows};

const PICOS_PER_NANO: i128 = 1000;

pub(super) fn register(registry: &mut Registry) {
    registry.prepare("now() -> timestamp(3) with time zone", |call| {
        let now = Form::ZONED_MILLIS.write(Some(Moment::now(call.environment).round(3)), InvalidFunctionArgument)?;
        Ok(rows(move || now))
    });
    registry.prepare("current_date() -> date", |call| {
        let today = Moment::now(call.environment).local_day() as i32;
        Ok(rows(move || today))
    });

    registry.prepare("from_unixtime(double) -> timestamp(3) with time zone", |call| {
        let zone = call.environment.zone;
        Ok(rows(move |seconds: f64| from_seconds(seconds, zone)))
    });
    registry.prepare("from_unixtime(double, varchar(x)) -> timestamp(3) with time zone", |call| {
        let mut zones = call.compiled(1, |name| {
            exact_zone(name).ok_or_else(|| error!(NotSupported, "Time zone not supported: {name}"))
        });
        Ok(rows(move |seconds: f64, zone: &str| from_seconds(seconds, *zones.get(zone)?)))
    });
    registry.add(
        "from_unixtime(double, bigint, bigint) -> timestamp(3) with time zone",
        rows(|seconds: f64, hours: i64, minutes: i64| {
            from_seconds(seconds, offset_zone(hours.saturating_mul(60).saturating_add(minutes))?)
        }),
    );
    for ty in ["bigint", "decimal(p, s)"] {
        registry.prepare(format!("from_unixtime_nanos({ty}) -> timestamp(9) with time zone"), |call| {
            let scale = if let Type::Decimal { scale, .. } = *call.ty(0) { scale } else { 0 };
            let (form, zone, one) = (Form::of(call.result)?, call.environment.zone, power_of_ten(scale));
            Ok(rows(move |Unscaled(nanos)| {
                let nanos = if one == 1 { nanos } else { divide_rounded(nanos, one) };
                let fits = nanos.unsigned_abs() < 1 << 80;
                form.write(fits.then(|| Moment::from_picos(nanos * PICOS_PER_NANO, zone)), InvalidFunctionArgument)
            }))
        });
    }
    registry.add(
        format!("to_unixtime({TIMESTAMP_TZ}) -> double"),
        rows(|value: Unscaled| {
            let instant = Form::ZONED_MILLIS.read(value);
            instant.millis as f64 / SECOND as f64 + instant.picos as f64 / PICOS_PER_SECOND as f64
        }),
    );
}

#[inline]
fn from_seconds(seconds: f64, zone: Zone) -> Result<Unscaled> {
    // Halves go towards the future, and NaN is 1970.
    let millis = seconds * SECOND as f64;
    let rounded = millis.floor() + f64::from(millis - millis.floor() >= 0.5);
    Form::ZONED_MILLIS.write(Some(Moment::from_millis(rounded as i64, zone)), InvalidFunctionArgument)
}

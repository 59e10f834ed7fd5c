//! The fields that `EXTRACT` reads.

use std::sync::Arc;

use lakegate_types::ErrorCode::InvalidFunctionArgument;
use lakegate_types::calendar::{CivilDate, days_in_month};
use lakegate_types::{Result, Zoned};

use super::moment::{DAY, Form, HOUR, Layout, MICROS_PER_DAY, MICROS_PER_MILLI, MINUTE, SECOND};
use super::unit::{Unit, day_of_week};
use super::{DATE, TIME, TIME_TZ, TIMESTAMP, TIMESTAMP_TZ};
use crate::Registry;
use crate::kernel::{Call, Kernel, Unscaled, infallible_unary, rows};

pub(super) fn register(registry: &mut Registry) {
    calendar_field(registry, "year", year);
    calendar_field(registry, "quarter", |day| (month(day) + 2) / 3);
    calendar_field(registry, "month", month);
    calendar_field(registry, "week|week_of_year", week);
    calendar_field(registry, "day|day_of_month", day_of_month);
    calendar_field(registry, "day_of_week|dow", day_of_week);
    calendar_field(registry, "day_of_year|doy", day_of_year);
    calendar_field(registry, "year_of_week|yow", year_of_week);

    clock_field(registry, "hour", |millis| millis.rem_euclid(DAY) / HOUR);
    clock_field(registry, "minute", |millis| millis.rem_euclid(HOUR) / MINUTE);
    clock_field(registry, "second", |millis| millis.rem_euclid(MINUTE) / SECOND);
    clock_field(registry, "millisecond", |millis| millis.rem_euclid(SECOND));

    for ty in [TIME_TZ, TIMESTAMP_TZ] {
        registry.add(format!("timezone_hour({ty}) -> bigint"), rows(|value: Zoned| i64::from(value.offset() / 3600)));
        registry
            .add(format!("timezone_minute({ty}) -> bigint"), rows(|value: Zoned| i64::from(value.offset() / 60 % 60)));
    }
    for ty in [DATE, TIMESTAMP, TIMESTAMP_TZ] {
        registry.prepare(format!("last_day_of_month({ty}) -> date"), last_day_of_month);
    }
}

/// Declares a field of the day since 1970.
fn calendar_field(registry: &mut Registry, name: &str, field: impl Fn(i64) -> i64 + Copy + Send + Sync + 'static) {
    registry.add(format!("{name}(date) -> bigint"), infallible_unary(move |day: i32| field(day.into())));
    let of_micros = infallible_unary(move |micros: i64| field(micros.div_euclid(MICROS_PER_DAY)));
    let of_millis = move |millis: i64| field(millis.div_euclid(DAY));
    declare(registry, name, &[TIMESTAMP, TIMESTAMP_TZ], of_micros, Arc::new(of_millis));
}

/// Declares a field of the clock reading in milliseconds.
fn clock_field(registry: &mut Registry, name: &str, field: impl Fn(i64) -> i64 + Copy + Send + Sync + 'static) {
    let of_micros = infallible_unary(move |micros: i64| field(micros.div_euclid(MICROS_PER_MILLI)));
    declare(registry, name, &[TIME, TIME_TZ, TIMESTAMP, TIMESTAMP_TZ], of_micros, Arc::new(field));
}

type OfMillis = Arc<dyn Fn(i64) -> i64 + Send + Sync>;

fn declare(registry: &mut Registry, name: &str, types: &[&str], of_micros: Kernel, of_millis: OfMillis) {
    for ty in types {
        let (of_micros, of_millis) = (of_micros.clone(), of_millis.clone());
        registry.prepare(format!("{name}({ty}) -> bigint"), move |call| {
            let (form, of_millis) = (Form::of_argument(call, 0)?, of_millis.clone());
            Ok(match form.layout {
                Layout::ShortTimestamp => of_micros.clone(),
                _ => rows(move |value: Unscaled| of_millis(form.read(value).local())),
            })
        });
    }
}

fn last_day_of_month(call: &Call) -> Result<Kernel> {
    let form = Form::of_argument(call, 0)?;
    Ok(rows(move |value: Unscaled| {
        let day = form.read(value).local_day();
        let date = CivilDate::from_days(day);
        i32::try_from(day + i64::from(days_in_month(date.year, date.month) - date.day))
            .map_err(|_| Layout::Date.out_of_range(InvalidFunctionArgument))
    }))
}

#[inline]
fn year(day: i64) -> i64 {
    CivilDate::from_days(day).year.into()
}

#[inline]
fn month(day: i64) -> i64 {
    CivilDate::from_days(day).month.into()
}

#[inline]
fn day_of_month(day: i64) -> i64 {
    CivilDate::from_days(day).day.into()
}

#[inline]
pub(super) fn day_of_year(day: i64) -> i64 {
    day - Unit::Year.first_day(day) + 1
}

/// An ISO week belongs to the year of its Thursday.
#[inline]
fn thursday(day: i64) -> i64 {
    day + 4 - day_of_week(day)
}

#[inline]
pub(super) fn week(day: i64) -> i64 {
    (day_of_year(thursday(day)) + 6) / 7
}

#[inline]
pub(super) fn year_of_week(day: i64) -> i64 {
    year(thursday(day))
}

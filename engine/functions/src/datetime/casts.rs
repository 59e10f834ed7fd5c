//! Casts among the date and time types, and from and to `varchar`.

use std::fmt;

use lakegate_types::ErrorCode::{InvalidCastArgument, NumericValueOutOfRange};
use lakegate_types::text::{write_date, write_integer_form};
use lakegate_types::{Result, Type, Zone, error};

use super::moment::{DAY, Form, Layout, MICROS_PER_DAY, Moment, offset_at};
use super::sql_text::{parse_date, parse_time, parse_timestamp};
use super::zones::{LastZone, current_offset, resolve_earlier, with_zone};
use super::{TIMESTAMP, TIMESTAMP_TZ};
use crate::Registry;
use crate::cast::{Cast, check_length};
use crate::kernel::{Kernel, Unscaled, checked_unary, infallible_unary, rows, writing};

pub(super) fn register(registry: &mut Registry) {
    for from in ["varchar(x)", TIMESTAMP, TIMESTAMP_TZ] {
        registry.prepare(format!("date({from}) -> date"), |call| {
            let kernel = crate::cast::kernel(call.ty(0), call.result, call.environment)?;
            kernel.ok_or_else(|| error!(GenericInternalError, "A cast to date needs a kernel"))
        });
    }
}

pub(crate) fn find(from: &Type, to: &Type) -> Option<Cast> {
    match (from, to) {
        (Type::Varchar(_), _) => Some(from_text(Form::find(to)?)),
        (_, Type::Varchar(_)) => {
            let is_interval = matches!(from, Type::IntervalDaySecond | Type::IntervalYearMonth);
            (is_interval || Form::find(from).is_some()).then(|| Cast::Kernel(to_text(from.clone(), to.clone())))
        }
        _ => convert(Form::find(from)?, Form::find(to)?),
    }
}

pub(super) fn to_text(from: Type, to: Type) -> Kernel {
    writing(move |Unscaled(stored), out: &mut String| -> Result<fmt::Result> {
        let written = match from {
            Type::Date => write_unsigned_date(out, stored as i64),
            _ => write_integer_form(out, &from, stored),
        };
        check_length(out, &to).map(|()| written)
    })
}

/// Unlike a timestamp's, a date's year has no plus sign after 9999.
fn write_unsigned_date(out: &mut String, day: i64) -> fmt::Result {
    write_date(out, day)?;
    if out.starts_with('+') {
        out.remove(0);
    }
    Ok(())
}

fn from_text(to: Form) -> Cast {
    let unreadable = |name: &str, text: &str| error!(InvalidCastArgument, "Value cannot be cast to {name}: {text}");
    Cast::prepared(move |environment| {
        let session = environment.zone;
        Ok(match to.layout {
            Layout::Date => rows(move |text: &str| {
                parse_date(text.trim()).and_then(|day| i32::try_from(day).ok()).ok_or_else(|| unreadable("date", text))
            }),
            Layout::Time => rows(move |text: &str| match parse_time(text, to.precision) {
                Some((time, None)) => Ok(time.picos_of_day()),
                _ => Err(unreadable("time", text)),
            }),
            Layout::TimeTz => {
                let session = current_offset(Moment::now(environment))?;
                rows(move |text: &str| {
                    let parsed = parse_time(text.trim(), to.precision);
                    let stored = parsed.and_then(|(time, zone)| to.store(with_zone(time, zone.unwrap_or(session))));
                    stored.ok_or_else(|| unreadable("time with time zone", text))
                })
            }
            _ => {
                let mut zones = LastZone::default();
                rows(move |text: &str| {
                    timestamp_from_text(text.trim(), to, session, &mut zones)
                        .ok_or_else(|| unreadable("timestamp", text))
                })
            }
        })
    })
}

#[inline]
fn timestamp_from_text(text: &str, to: Form, session: Zone, zones: &mut LastZone) -> Option<Unscaled> {
    let (local, name) = parse_timestamp(text, to.precision)?;
    let is_zoned = to.layout == Layout::TimestampTz;
    let zone = match name {
        "" if is_zoned => session,
        "" => return to.store(local),
        _ => zones.get(name)?,
    };
    let instant = Moment { millis: resolve_earlier(zone, local.millis).0, zone, ..local };
    to.store(if is_zoned { instant } else { wall_clock(instant) })
}

/// A value, the query's start, and the target's precision.
type Conversion = fn(Moment, Moment, u8) -> Result<Moment>;

fn convert(from: Form, to: Form) -> Option<Cast> {
    use Layout::*;
    let conversion: Conversion = match (from.layout, to.layout) {
        (left, right) if left == right && from.precision <= to.precision => return Some(Cast::Relabel),
        (Date, ShortTimestamp) => {
            let to_micros = |day: i32| i64::from(day).overflowing_mul(MICROS_PER_DAY);
            return Some(Cast::Kernel(checked_unary(to_micros, |_| {
                ShortTimestamp.out_of_range(NumericValueOutOfRange)
            })));
        }
        (ShortTimestamp, Date) => {
            return Some(Cast::Kernel(infallible_unary(|micros: i64| micros.div_euclid(MICROS_PER_DAY) as i32)));
        }
        (Date, Time | TimeTz) | (Time | TimeTz, Date) => return None,
        (_, Date) => |value, _, _| Ok(wall_clock(value)),
        (TimeTz, TimeTz) | (TimestampTz, TimestampTz) => |value, _, precision| Ok(value.round(precision)),
        (Time | TimeTz, ShortTimestamp | LongTimestamp) => {
            |time, now, precision| Ok(on_day_of(now, wall_clock(time)).round(precision))
        }
        (_, Time | ShortTimestamp | LongTimestamp) => |value, _, precision| Ok(wall_clock(value).round(precision)),
        // Trino looks these two offsets up as if the clock reading were an instant.
        (TimestampTz, TimeTz) => |value, _, precision| {
            let local = wall_clock(value).round(precision);
            Ok(with_zone(local, current_offset(value.at(local.millis))?))
        },
        (Date, TimestampTz) => {
            |date, now, _| Ok(Moment::from_millis(date.millis - offset_at(now.zone, date.millis), now.zone))
        }
        (_, TimeTz) => |value, now, precision| Ok(with_zone(value.round(precision), current_offset(now)?)),
        (Time, TimestampTz) => |time, now, precision| {
            let local = on_day_of(now, time).round(precision);
            Ok(Moment { millis: local.millis - now.offset(), zone: now.zone, ..local })
        },
        (TimeTz, TimestampTz) => |time, now, precision| Ok(on_day_of(now, time.round(precision))),
        // Trino rounds to milliseconds first.
        (ShortTimestamp, TimestampTz) => {
            |value, now, precision| Ok(with_zone(value.round(precision.max(3)).round(precision), now.zone))
        }
        (LongTimestamp, TimestampTz) => |value, now, precision| Ok(with_zone(value.round(precision), now.zone)),
    };
    let overflow = if from.layout == Date { NumericValueOutOfRange } else { InvalidCastArgument };
    Some(Cast::prepared(move |environment| {
        let now = Moment::now(environment);
        Ok(rows(move |value: Unscaled| to.write(Some(conversion(from.read(value), now, to.precision)?), overflow)))
    }))
}

/// What clocks in the value's zone read, without the zone.
#[inline]
fn wall_clock(value: Moment) -> Moment {
    Moment { millis: value.local(), zone: Zone::UTC, ..value }
}

fn on_day_of(now: Moment, time: Moment) -> Moment {
    time.at(now.local_day() * DAY + time.millis.rem_euclid(DAY))
}

//! ISO 8601 text.

use std::fmt::{self, Write};

use lakegate_types::ErrorCode::InvalidFunctionArgument;
use lakegate_types::text::{write_date, write_offset, write_time};
use lakegate_types::{Dialect, Error, Result, Type, Zone, bail, error};

use super::casts::to_text;
use super::moment::{DAY, Form, HOUR, Layout, MINUTE, Moment, SECOND};
use super::pattern::{Field, Reading, read_offset};
use super::scanner::{FRACTION_PER_PICO, Scanner};
use super::sql_text::{clock_reading, day_number};
use super::zones::{LastZone, resolve_earlier};
use super::{TIMESTAMP, TIMESTAMP_TZ};
use crate::Registry;
use crate::kernel::{Unscaled, rows, writing};

pub(super) fn register(registry: &mut Registry) {
    registry.add("to_iso8601(date) -> varchar(16)", to_text(Type::Date, Type::VARCHAR));
    for ty in [TIMESTAMP, TIMESTAMP_TZ] {
        let declaration = registry.prepare(format!("to_iso8601({ty}) -> varchar(n)"), |call| {
            let form = Form::of_argument(call, 0)?;
            Ok(writing(move |value: Unscaled, out: &mut String| write_timestamp(out, form, form.read(value))))
        });
        declaration.returning(text_type);
    }

    let mut reading = Reading::default();
    registry.add(
        "from_iso8601_date(varchar(x)) -> date",
        rows(move |text: &str| {
            let mut scanner = Scanner(text);
            reading.clear();
            read_date(&mut scanner, &mut reading).and(scanner.end()).ok_or_else(|| invalid(text))?;
            Form::DATE.write(Some(reading.moment(Zone::UTC, text)?), InvalidFunctionArgument)
        }),
    );
    registry.prepare("from_iso8601_timestamp(varchar(x)) -> timestamp(3) with time zone", |call| {
        let (mut reading, session) = (Reading::default(), call.environment.zone);
        Ok(rows(move |text: &str| {
            reading.clear();
            read_timestamp(Scanner(text), &mut reading).ok_or_else(|| invalid(text))?;
            Form::ZONED_MILLIS.write(Some(reading.moment(session, text)?), InvalidFunctionArgument)
        }))
    });
    registry.prepare("from_iso8601_timestamp_nanos(varchar(x)) -> timestamp(9) with time zone", |call| {
        let (form, session, mut zones) = (Form::of(call.result)?, call.environment.zone, LastZone::default());
        Ok(rows(move |text: &str| {
            let instant = read_strict_timestamp(Scanner(text), session, &mut zones).ok_or_else(|| invalid(text))?;
            form.write(Some(instant), InvalidFunctionArgument)
        }))
    });
}

fn invalid(text: &str) -> Error {
    error!(InvalidFunctionArgument, "Invalid format: \"{text}\" is not valid ISO 8601")
}

fn text_type(types: &[Type], _: Dialect) -> Result<Type> {
    let form = Form::of(types.first().unwrap_or(&Type::Unknown))?;
    let longest =
        if form.layout == Layout::TimestampTz { "+123456-12-31T23:59:59+14:00" } else { "+123456-12-31T23:59:59" };
    Ok(Type::varchar(longest.len() as u64 + u64::from(form.precision + form.precision.min(1))))
}

fn write_timestamp(out: &mut String, form: Form, value: Moment) -> Result<fmt::Result> {
    let offset = value.offset();
    if offset % MINUTE != 0 {
        bail!(InvalidArguments, "Timezone with non-zero seconds offset cannot be rendered as ISO8601: {}", value.zone);
    }
    let local = value.at(value.millis + offset);
    let mut write = || {
        write_date(out, local.millis.div_euclid(DAY))?;
        out.push('T');
        write_time(out, local.picos_of_day(), form.precision)?;
        match (form.layout, offset) {
            (Layout::TimestampTz, 0) => out.write_char('Z'),
            (Layout::TimestampTz, _) => write_offset(out, (offset / MINUTE) as i32),
            _ => Ok(()),
        }
    };
    Ok(write())
}

/// Reads `2020`, `2020-03`, `2020-03-01`, `2020-061`, `2020-W09` or `2020-W09-7`.
fn read_date(scanner: &mut Scanner, reading: &mut Reading) -> Option<()> {
    let year = scanner.signed(1, 9)?;
    if !scanner.eat('-') {
        reading.set(Field::Year, year);
        return Some(());
    }
    let (fields, last_digits) = match scanner.eat_text("W") {
        true => ([Field::WeekYear, Field::Week, Field::DayOfWeek], 1),
        false => ([Field::Year, Field::Month, Field::DayOfMonth], 2),
    };
    reading.set(fields[0], year);
    if fields[0] == Field::Year
        && let Some(day) = scanner.digits(3, 3)
    {
        reading.set(Field::DayOfYear, day);
        return Some(());
    }
    reading.set(fields[1], scanner.digits(1, 2)?);
    if scanner.eat('-') {
        reading.set(fields[2], scanner.digits(1, last_digits)?);
    }
    Some(())
}

/// Reads a date, a time after `T`, or both, and then maybe an offset.
fn read_timestamp(mut scanner: Scanner, reading: &mut Reading) -> Option<()> {
    let has_date = !scanner.0.starts_with(['T', 't']);
    if has_date {
        read_date(&mut scanner, reading)?;
    }
    if scanner.eat_text("T") {
        if !has_date || scanner.0.starts_with(|next: char| next.is_ascii_digit()) {
            read_time(&mut scanner, reading)?;
        }
        if !scanner.0.is_empty() {
            reading.offset = Some(read_offset(&mut scanner)?);
        }
    }
    scanner.end()
}

/// The last of hours, minutes and seconds may have a fraction.
fn read_time(scanner: &mut Scanner, reading: &mut Reading) -> Option<()> {
    for (field, length) in [(Field::Hour, HOUR), (Field::Minute, MINUTE), (Field::Second, SECOND)] {
        reading.set(field, scanner.digits(1, 2)?);
        if scanner.eat('.') || scanner.eat(',') {
            let billionths = scanner.fraction(9)? / 1_000_000_000;
            reading.set(Field::Fraction, billionths * length / 1_000_000_000);
            break;
        }
        if field == Field::Second || !scanner.eat(':') {
            break;
        }
    }
    Some(())
}

/// Reads `2020-03-01T12:30`, then maybe seconds and their fraction, an offset, and after that a `[zone]`.
fn read_strict_timestamp(mut scanner: Scanner, session: Zone, zones: &mut LastZone) -> Option<Moment> {
    let year = match scanner.sign() {
        None => scanner.digits(4, 4)?,
        Some(1) => scanner.digits(5, 9)?,
        Some(_) => -scanner.digits(4, 9).filter(|year| *year != 0)?,
    };
    let after = |scanner: &mut Scanner, separator: &str| scanner.eat_text(separator).then(|| scanner.digits(2, 2))?;
    let midnight = day_number(year, after(&mut scanner, "-")?, after(&mut scanner, "-")?)?.checked_mul(DAY)?;
    let (hour, minute) = (after(&mut scanner, "T")?, after(&mut scanner, ":")?);
    let second = scanner.attempt(|scanner| after(scanner, ":"));
    let fraction = if second.is_some() && scanner.eat('.') { scanner.fraction(9) } else { None };
    let time = clock_reading(hour, minute, second.unwrap_or(0), fraction.unwrap_or(0) / FRACTION_PER_PICO)?;
    let local = midnight.checked_add(time.millis)?;
    if scanner.0.is_empty() {
        return Some(Moment { millis: resolve_earlier(session, local).0, zone: session, ..time });
    }
    let (offset, region) = match scanner.0.split_once('[') {
        Some((offset, rest)) => (offset, Some(rest.strip_suffix(']')?)),
        None => (scanner.0, None),
    };
    let mut scanner = Scanner(offset);
    let millis = read_offset(&mut scanner).filter(|_| offset.len() == 1 || offset.contains(':'))?;
    scanner.end()?;
    let zone = match region {
        Some(name) => zones.get(name)?,
        None => Zone::from_offset_minutes((millis / MINUTE) as i32).filter(|_| millis % MINUTE == 0)?,
    };
    Some(Moment { millis: local.checked_sub(millis)?, zone, ..time })
}

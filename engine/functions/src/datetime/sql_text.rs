//! Reads the SQL text of dates and times, for casts and literals.

use lakegate_types::Zone;
use lakegate_types::calendar::{CivilDate, PICOS_PER_MILLI, picos_per_step};

use super::moment::{DAY, HOUR, MINUTE, Moment, SECOND};
use super::scanner::{FRACTION_PER_PICO, Scanner};

/// Days since 1970.
#[inline]
pub(super) fn parse_date(text: &str) -> Option<i64> {
    let mut scanner = Scanner(text);
    let day = date(&mut scanner, 1)?;
    scanner.end().map(|()| day)
}

/// A clock reading, rounded to `precision`, and the name of a zone, which may be empty.
#[inline]
pub(super) fn parse_timestamp(text: &str, precision: u8) -> Option<(Moment, &str)> {
    let mut scanner = Scanner(text);
    let midnight = date(&mut scanner, 4)?.checked_mul(DAY)?;
    if !scanner.eat(' ') {
        return scanner.end().map(|()| (Moment::from_millis(midnight, Zone::UTC), ""));
    }
    let time = scanner
        .attempt(|scanner| time(scanner, precision, Scanner::MOST_DIGITS))
        .unwrap_or(Moment::from_millis(0, Zone::UTC));
    Some((time.at(midnight.checked_add(time.millis)?), scanner.0.trim_ascii_start()))
}

/// A time of day, rounded to `precision`, and its offset if it has one.
pub(super) fn parse_time(text: &str, precision: u8) -> Option<(Moment, Option<Zone>)> {
    let mut scanner = Scanner(text);
    let time = time(&mut scanner, precision, 12)?;
    scanner.0 = scanner.0.trim_ascii_start();
    let Some(sign) = scanner.sign() else { return scanner.end().map(|()| (time, None)) };
    let hours = scanner.digits(2, 2)?;
    scanner.expect(':')?;
    let minutes = scanner.digits(2, 2).filter(|minutes| *minutes < 60)?;
    scanner.end()?;
    Some((time, Some(Zone::from_offset_minutes((sign * (hours * 60 + minutes)) as i32)?)))
}

#[inline]
fn date(scanner: &mut Scanner, fewest_year_digits: usize) -> Option<i64> {
    let year = scanner.signed(fewest_year_digits, 9)?;
    scanner.expect('-')?;
    let month = scanner.digits(1, 2)?;
    scanner.expect('-')?;
    day_number(year, month, scanner.digits(1, 2)?)
}

/// Days since 1970, if the calendar has that date.
#[inline]
pub(super) fn day_number(year: i64, month: i64, day: i64) -> Option<i64> {
    Some(CivilDate::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?)?.to_days())
}

#[inline]
fn time(scanner: &mut Scanner, precision: u8, most_fraction_digits: usize) -> Option<Moment> {
    let hour = scanner.digits(1, 2)?;
    scanner.expect(':')?;
    let minute = scanner.digits(1, 2)?;
    let (mut second, mut picos) = (0, 0);
    if scanner.eat(':') {
        second = scanner.digits(1, 2)?;
        if scanner.eat('.') {
            let step = picos_per_step(precision);
            picos = (scanner.fraction(most_fraction_digits)? + step * FRACTION_PER_PICO / 2) / FRACTION_PER_PICO;
            picos -= picos % step;
        }
    }
    clock_reading(hour, minute, second, picos)
}

/// A time of day, if clocks have it.
#[inline]
pub(super) fn clock_reading(hour: i64, minute: i64, second: i64, picos: i64) -> Option<Moment> {
    let millis = hour * HOUR + minute * MINUTE + second * SECOND + picos / PICOS_PER_MILLI;
    (hour < 24 && minute < 60 && second < 60).then_some(Moment {
        millis,
        picos: picos % PICOS_PER_MILLI,
        zone: Zone::UTC,
    })
}

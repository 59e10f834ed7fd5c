//! Dates and times in `format`.

use std::fmt::{self, Write};

use lakegate_types::calendar::{
    CivilDate, MONTHS, PICOS_PER_MILLI, PICOS_PER_SECOND, WEEKDAYS, round_picos, split_days,
};
use lakegate_types::text::{write_date, write_offset, write_time};
use lakegate_types::{Type, Zoned};

use crate::datetime::zone_abbreviation;

/// The parts that a value has, to the nanosecond.
#[derive(Clone, Copy)]
pub(super) struct Time {
    days: Option<i64>,
    picos: Option<i64>,
    instant: Option<Zoned>,
    is_number: bool,
}

impl Time {
    pub(super) fn of(ty: &Type, stored: i128) -> Option<Self> {
        Some(match *ty {
            Type::Date => Self { days: Some(stored as i64), picos: None, instant: None, is_number: false },
            Type::Time(_) => Self { days: None, ..Self::local(stored) },
            Type::Timestamp(..=Type::MAX_SHORT_TIMESTAMP_PRECISION) => Self::local(stored * 1_000_000),
            Type::Timestamp(_) => Self::local(stored),
            Type::TimestampTz(_) => Self::zoned(Zoned::unpack(stored)),
            _ => return None,
        })
    }

    /// Java reads a whole number as milliseconds since 1970.
    pub(super) fn of_millis(millis: i64) -> Self {
        Self { is_number: true, ..Self::zoned(Zoned::utc(i128::from(millis) * i128::from(PICOS_PER_MILLI))) }
    }

    fn local(picos: i128) -> Self {
        let (days, picos) = split_days(round_picos(picos, 9));
        Self { days: Some(days), picos: Some(picos), instant: None, is_number: false }
    }

    fn zoned(instant: Zoned) -> Self {
        Self { instant: Some(instant), ..Self::local(instant.local_picos()) }
    }

    /// Writes what Java's `toString` does: `2024-03-05T10:00+01:00[Europe/Paris]`.
    pub(super) fn write(self, out: &mut String) -> fmt::Result {
        self.days.map_or(Ok(()), |days| write_date(out, days))?;
        let Some(picos) = self.picos else { return Ok(()) };
        out.extend(self.days.map(|_| 'T'));
        let precision = [(0, PICOS_PER_SECOND), (3, PICOS_PER_MILLI), (6, 1_000_000)]
            .into_iter()
            .find(|(_, step)| picos % step == 0);
        write_time(out, picos, precision.map_or(9, |(precision, _)| precision))?;
        if picos % (60 * PICOS_PER_SECOND) == 0 {
            out.truncate(out.len() - ":00".len());
        }
        let Some(instant) = self.instant else { return Ok(()) };
        match instant.offset() {
            0 => out.push('Z'),
            offset if offset % 60 == 0 => write_offset(out, offset / 60)?,
            offset => {
                out.push(if offset < 0 { '-' } else { '+' });
                write_time(out, i64::from(offset.abs()) * PICOS_PER_SECOND, 0)?;
            }
        }
        match instant.zone.fixed_offset_minutes() {
            Some(minutes) if minutes != 0 => Ok(()),
            _ => write!(out, "[{}]", instant.zone),
        }
    }

    /// Writes the conversion `t` and then `field`, unless the value lacks that part.
    pub(super) fn write_field(self, field: char, out: &mut String) -> Option<()> {
        let date = || self.days.map(CivilDate::from_days);
        let year_of_era = || date().map(|date| i64::from(if date.year > 0 { date.year } else { 1 - date.year }));
        let seconds = || self.picos.map(|picos| picos / PICOS_PER_SECOND);
        let millis = || self.instant.map(|instant| instant.utc_picos.div_euclid(PICOS_PER_MILLI.into()) as i64);
        let (number, width) = match field {
            'H' | 'k' => (seconds()? / 3600, if field == 'H' { 2 } else { 1 }),
            'I' | 'l' => ((seconds()? / 3600 + 11) % 12 + 1, if field == 'I' { 2 } else { 1 }),
            'M' => (seconds()? / 60 % 60, 2),
            'S' => (seconds()? % 60, 2),
            'L' => (self.picos? % PICOS_PER_SECOND / PICOS_PER_MILLI, 3),
            'N' => (self.picos? % PICOS_PER_SECOND / 1000, 9),
            's' if self.is_number => (millis()? / 1000, 1),
            's' => (millis()?.div_euclid(1000), 1),
            'Q' => (millis()?, 1),
            'C' => (year_of_era()? / 100, 2),
            'Y' => (year_of_era()?, 4),
            'y' => (year_of_era()? % 100, 2),
            'j' => (self.days? - CivilDate { month: 1, day: 1, ..date()? }.to_days() + 1, 3),
            'm' => (date()?.month.into(), 2),
            'd' | 'e' => (date()?.day.into(), if field == 'd' { 2 } else { 1 }),
            _ => return self.write_words(field, out),
        };
        write!(out, "{number:0width$}").ok()
    }

    fn write_words(self, field: char, out: &mut String) -> Option<()> {
        let mut name = |name: &str, is_full: bool| out.push_str(if is_full { name } else { &name[..3] });
        match field {
            'B' | 'b' | 'h' => name(MONTHS[usize::from(CivilDate::from_days(self.days?).month) - 1], field == 'B'),
            'A' | 'a' => name(WEEKDAYS[(self.days? + 3).rem_euclid(7) as usize], field == 'A'),
            'p' => name(if self.picos? < 12 * 3600 * PICOS_PER_SECOND { "am" } else { "pm" }, true),
            'z' => {
                let minutes = self.instant?.offset() / 60;
                write!(out, "{:+05}", minutes / 60 * 100 + minutes % 60).ok()?;
            }
            'Z' => match (self.instant?.zone, zone_abbreviation(self.instant?)) {
                (_, Some(abbreviation)) => out.push_str(abbreviation),
                (zone, None) => zone.fixed_offset_minutes().and_then(|minutes| write_offset(out, minutes).ok())?,
            },
            'F' => write_date(out, self.days?).ok()?,
            'R' => self.write_fields("H:M", out)?,
            'T' => self.write_fields("H:M:S", out)?,
            'D' => self.write_fields("m/d/y", out)?,
            'c' => self.write_fields("a b d T Z Y", out)?,
            _ => {
                let start = out.len();
                self.write_fields("I:M:S p", out)?;
                out[start..].make_ascii_uppercase();
            }
        }
        Some(())
    }

    fn write_fields(self, fields: &str, out: &mut String) -> Option<()> {
        for field in fields.chars() {
            if field.is_ascii_alphabetic() { self.write_field(field, out)? } else { out.push(field) }
        }
        Some(())
    }

    pub(super) fn has_zone(self) -> bool {
        self.instant.is_some()
    }
}

//! The fields that patterns name.

use std::ops::RangeInclusive;

use lakegate_types::calendar::{CivilDate, days_in_month};

use crate::datetime::fields::{day_of_year, week, year_of_week};
use crate::datetime::moment::{DAY, HOUR, MINUTE, SECOND};
use crate::datetime::unit::{Unit, day_of_week};

/// The years that Joda's calendar has.
const YEARS: RangeInclusive<i64> = -292_275_054..=292_278_993;
const HALF_DAY: i64 = 12 * HOUR;

/// From coarse to fine, which is the order in which parsed fields take effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::datetime) enum Field {
    Era,
    Century,
    Year,
    YearOfEra,
    WeekYear,
    Month,
    Week,
    DayOfYear,
    DayOfMonth,
    DayOfWeek,
    HalfDay,
    Hour,
    /// 1 to 24.
    ClockHour,
    HourOfHalfDay,
    /// 1 to 12.
    ClockHourOfHalfDay,
    Minute,
    Second,
    /// Milliseconds past the last of the other fields.
    Fraction,
}

impl Field {
    /// Makes equals of the fields that are as coarse as each other, which take effect in the text's order.
    pub(super) fn rank(self) -> Self {
        match self {
            Self::YearOfEra | Self::WeekYear => Self::Year,
            Self::ClockHour => Self::Hour,
            Self::ClockHourOfHalfDay => Self::HourOfHalfDay,
            other => other,
        }
    }
}

/// A clock reading whose fields can be read and replaced.
#[derive(Clone, Copy)]
pub(super) struct Local {
    date: CivilDate,
    /// Milliseconds since midnight.
    time: i64,
}

impl Local {
    pub(super) const EPOCH: Self = Self { date: CivilDate { year: 1970, month: 1, day: 1 }, time: 0 };

    pub(super) fn from_millis(millis: i64) -> Self {
        Self { date: CivilDate::from_days(millis.div_euclid(DAY)), time: millis.rem_euclid(DAY) }
    }

    pub(super) fn millis(self) -> i64 {
        self.date.to_days().saturating_mul(DAY).saturating_add(self.time)
    }

    #[inline]
    pub(super) fn get(self, field: Field) -> i64 {
        let year = i64::from(self.date.year);
        match field {
            Field::Era => (year > 0).into(),
            Field::Century => year.abs() / 100,
            Field::Year => year,
            Field::YearOfEra => year.max(1 - year),
            Field::WeekYear => year_of_week(self.date.to_days()),
            Field::Month => self.date.month.into(),
            Field::Week => week(self.date.to_days()),
            Field::DayOfYear => day_of_year(self.date.to_days()),
            Field::DayOfMonth => self.date.day.into(),
            Field::DayOfWeek => day_of_week(self.date.to_days()),
            Field::HalfDay => self.time / HALF_DAY,
            Field::Hour => self.time / HOUR,
            Field::ClockHour => (self.time / HOUR + 23) % 24 + 1,
            Field::HourOfHalfDay => self.time / HOUR % 12,
            Field::ClockHourOfHalfDay => (self.time / HOUR + 11) % 12 + 1,
            Field::Minute => self.time / MINUTE % 60,
            Field::Second => self.time / SECOND % 60,
            Field::Fraction => self.time % SECOND,
        }
    }

    /// The values that `field` can take, given the coarser fields.
    #[inline]
    pub(super) fn range(self, field: Field) -> RangeInclusive<i64> {
        match field {
            Field::Era | Field::HalfDay => 0..=1,
            Field::Century => 0..=YEARS.end() / 100,
            Field::Year | Field::WeekYear => YEARS,
            Field::YearOfEra => 1..=*YEARS.end(),
            Field::Month | Field::ClockHourOfHalfDay => 1..=12,
            Field::Week => 1..=weeks_in(self.get(Field::WeekYear)),
            Field::DayOfYear => 1..=337 + i64::from(days_in_month(self.date.year, 2)),
            Field::DayOfMonth => 1..=days_in_month(self.date.year, self.date.month).into(),
            Field::DayOfWeek => 1..=7,
            Field::Hour => 0..=23,
            Field::ClockHour => 1..=24,
            Field::HourOfHalfDay => 0..=11,
            Field::Minute | Field::Second => 0..=59,
            Field::Fraction => 0..=HOUR,
        }
    }

    /// Replaces a field by a value in its [`Self::range`], and keeps the finer ones as far as the calendar allows.
    #[inline]
    pub(super) fn with(self, field: Field, value: i64) -> Self {
        let (year, month) = (i64::from(self.date.year), self.date.month);
        let in_month = |year: i64, month: u8| {
            let day = self.date.day.min(days_in_month(year as i32, month));
            Self { date: CivilDate { year: year as i32, month, day }, ..self }
        };
        let days_apart = |days: i64| self.on(self.date.to_days() + (value - self.get(field)) * days);
        let millis_apart = |millis: i64| Self { time: self.time + (value - self.get(field)) * millis, ..self };
        match field {
            Field::Era => in_month(if value == self.get(field) { year } else { -year }, month),
            Field::Century => in_month((value * 100 + year.abs() % 100) * if year < 0 { -1 } else { 1 }, month),
            Field::Year => in_month(value, month),
            Field::YearOfEra => in_month(if year > 0 { value } else { 1 - value }, month),
            Field::WeekYear => {
                let weeks = self.get(Field::Week).min(weeks_in(value)) - 1;
                self.on(first_monday(value) + weeks * 7 + self.get(Field::DayOfWeek) - 1)
            }
            Field::Month => in_month(year, value as u8),
            Field::Week => days_apart(7),
            Field::DayOfYear | Field::DayOfWeek => days_apart(1),
            Field::DayOfMonth => Self { date: CivilDate { day: value as u8, ..self.date }, ..self },
            Field::HalfDay => millis_apart(HALF_DAY),
            Field::Hour | Field::HourOfHalfDay => millis_apart(HOUR),
            Field::ClockHour => Self { time: value % 24 * HOUR + self.time % HOUR, ..self },
            Field::ClockHourOfHalfDay => {
                Self { time: self.time - self.time % HALF_DAY + value % 12 * HOUR + self.time % HOUR, ..self }
            }
            Field::Minute => millis_apart(MINUTE),
            Field::Second => millis_apart(SECOND),
            Field::Fraction => millis_apart(1),
        }
    }

    /// Resets all that is finer than `field`.
    #[inline]
    pub(super) fn floor(self, field: Field) -> Self {
        let new_year = |year: i32| Self { date: CivilDate { year, month: 1, day: 1 }, time: 0 };
        let midnight = Self { time: 0, ..self };
        let whole = |millis: i64| Self { time: self.time - self.time % millis, ..self };
        match field {
            Field::Era => new_year(self.date.year.clamp(0, 1)),
            Field::Century => new_year(self.date.year / 100 * 100),
            Field::Year | Field::YearOfEra => new_year(self.date.year),
            Field::WeekYear => midnight.on(first_monday(self.get(field))),
            Field::Month => Self { date: CivilDate { day: 1, ..self.date }, time: 0 },
            Field::Week => midnight.on(Unit::Week.first_day(self.date.to_days())),
            Field::DayOfYear | Field::DayOfMonth | Field::DayOfWeek => midnight,
            Field::HalfDay => whole(HALF_DAY),
            Field::Hour | Field::ClockHour | Field::HourOfHalfDay | Field::ClockHourOfHalfDay => whole(HOUR),
            Field::Minute => whole(MINUTE),
            Field::Second => whole(SECOND),
            Field::Fraction => self,
        }
    }

    fn on(self, day: i64) -> Self {
        Self { date: CivilDate::from_days(day), ..self }
    }
}

/// A year's first ISO week is the one with January 4.
fn first_monday(year: i64) -> i64 {
    Unit::Week.first_day(CivilDate { year: year as i32, month: 1, day: 4 }.to_days())
}

fn weeks_in(year: i64) -> i64 {
    (first_monday(year + 1) - first_monday(year)) / 7
}

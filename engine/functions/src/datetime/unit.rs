//! The units of the calendar and the clock, and arithmetic in them.

use lakegate_types::calendar::{CivilDate, days_in_month};

use super::moment::{DAY, HOUR, MINUTE, Moment, SECOND, offset_at};
use super::zones::resolve_near;

const WEEK: i64 = 7 * DAY;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Unit {
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

impl Unit {
    pub(super) fn named(name: &str) -> Option<Self> {
        use Unit::*;
        let units = [Millisecond, Second, Minute, Hour, Day, Week, Month, Quarter, Year];
        let names = ["millisecond", "second", "minute", "hour", "day", "week", "month", "quarter", "year"];
        names.into_iter().zip(units).find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, unit)| unit)
    }

    /// The first day of the unit in which `day` lies.
    #[inline]
    pub(super) fn first_day(self, day: i64) -> i64 {
        let first_of = |month: fn(u8) -> u8| {
            let date = CivilDate::from_days(day);
            CivilDate { month: month(date.month), day: 1, ..date }.to_days()
        };
        match self {
            Self::Week => day + 1 - day_of_week(day),
            Self::Month => day + 1 - i64::from(CivilDate::from_days(day).day),
            Self::Quarter => first_of(|month| month - (month - 1) % 3),
            Self::Year => first_of(|_| 1),
            _ => day,
        }
    }

    /// Truncates a clock reading in milliseconds.
    #[inline]
    pub(super) fn floor(self, local: i64) -> i64 {
        match self {
            Self::Millisecond => local,
            Self::Second => local - local.rem_euclid(SECOND),
            Self::Minute => local - local.rem_euclid(MINUTE),
            Self::Hour => local - local.rem_euclid(HOUR),
            _ => self.first_day(local.div_euclid(DAY)) * DAY,
        }
    }

    /// Adds to a clock reading in milliseconds.
    #[inline]
    fn add_local(self, local: i64, amount: i64) -> Option<i64> {
        let exact = |length: i64| local.checked_add(amount.checked_mul(length)?);
        let months = |length: i64| {
            let day = add_months(local.div_euclid(DAY), amount.checked_mul(length)?)?;
            day.checked_mul(DAY)?.checked_add(local.rem_euclid(DAY))
        };
        match self {
            Self::Millisecond => exact(1),
            Self::Second => exact(SECOND),
            Self::Minute => exact(MINUTE),
            Self::Hour => exact(HOUR),
            Self::Day => exact(DAY),
            Self::Week => exact(WEEK),
            Self::Month => months(1),
            Self::Quarter => months(3),
            Self::Year => months(12),
        }
    }

    /// The whole units from one clock reading to another.
    #[inline]
    pub(super) fn count(self, from: i64, to: i64) -> i64 {
        match self {
            Self::Millisecond => to - from,
            Self::Second => (to - from) / SECOND,
            Self::Minute => (to - from) / MINUTE,
            Self::Hour => (to - from) / HOUR,
            Self::Day => (to - from) / DAY,
            Self::Week => (to - from) / WEEK,
            Self::Month => months_between(from, to),
            Self::Quarter => months_between(from, to) / 3,
            Self::Year => months_between(from, to) / 12,
        }
    }

    #[inline]
    pub(super) fn truncate(self, moment: Moment) -> Moment {
        let offset = moment.offset();
        let local = self.floor(moment.millis + offset);
        let millis = if self < Self::Day { local - offset } else { resolve_near(moment.zone, local, offset) };
        Moment::from_millis(millis, moment.zone)
    }

    /// Hours and shorter units pass evenly. Days and longer ones keep the time on the clock when the offset changes.
    #[inline]
    pub(super) fn add(self, moment: Moment, amount: i64) -> Option<Moment> {
        if self < Self::Day {
            return Some(moment.at(self.add_local(moment.millis, amount)?));
        }
        let offset = moment.offset();
        Some(moment.at(resolve_near(moment.zone, self.add_local(moment.millis + offset, amount)?, offset)))
    }

    /// The whole units between two moments, by the calendar in the zone of the first.
    #[inline]
    pub(super) fn between(self, from: Moment, to: Moment) -> i64 {
        if self < Self::Day {
            return self.count(from.millis, to.millis);
        }
        self.count(from.local(), to.millis + offset_at(from.zone, to.millis))
    }
}

/// From 1 for Monday to 7 for Sunday.
#[inline]
pub(super) fn day_of_week(day: i64) -> i64 {
    (day + 3).rem_euclid(7) + 1
}

/// A day that the new month lacks becomes its last.
#[inline]
pub(super) fn add_months(day: i64, months: i64) -> Option<i64> {
    let date = CivilDate::from_days(day);
    let months = month_number(date).checked_add(months)?;
    let (year, month) = (i32::try_from(months.div_euclid(12)).ok()?, months.rem_euclid(12) as u8 + 1);
    Some(CivilDate { year, month, day: date.day.min(days_in_month(year, month)) }.to_days())
}

#[inline]
fn month_number(date: CivilDate) -> i64 {
    i64::from(date.year) * 12 + i64::from(date.month) - 1
}

/// The last day of a month completes a month that began on a higher-numbered day.
fn months_between(from: i64, to: i64) -> i64 {
    let (earlier, later) = (from.min(to), from.max(to));
    let (first, last) = (CivilDate::from_days(earlier.div_euclid(DAY)), CivilDate::from_days(later.div_euclid(DAY)));
    let due = (first.day.min(days_in_month(last.year, last.month)), earlier.rem_euclid(DAY));
    let months = month_number(last) - month_number(first) - i64::from((last.day, later.rem_euclid(DAY)) < due);
    if to < from { -months } else { months }
}

//! The proleptic Gregorian calendar. Date libraries stop at the year 9999 or so; Trino's dates do not.

pub const SECONDS_PER_DAY: i64 = 86_400;
pub const PICOS_PER_MICRO: i64 = 1_000_000;
pub const PICOS_PER_MILLI: i64 = 1_000_000_000;
pub const PICOS_PER_SECOND: i64 = 1_000_000_000_000;
pub const PICOS_PER_DAY: i64 = SECONDS_PER_DAY * PICOS_PER_SECOND;

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// The calendar repeats every 400 years, which is this many days.
pub const DAYS_PER_CYCLE: i64 = 146_097;
/// From March 1 of the year 0, so that leap days come last in a year, to January 1, 1970.
const DAYS_BEFORE_EPOCH: i64 = 719_468;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CivilDate {
    pub year: i32,
    pub month: u8,
    pub day: u8,
}

impl CivilDate {
    /// The date, if the calendar has it.
    pub fn new(year: i32, month: u8, day: u8) -> Option<Self> {
        ((1..=12).contains(&month) && (1..=days_in_month(year, month)).contains(&day)).then_some(Self {
            year,
            month,
            day,
        })
    }

    #[inline]
    pub fn from_days(days_since_1970: i64) -> Self {
        let days = days_since_1970.saturating_add(DAYS_BEFORE_EPOCH);
        let day_of_cycle = days.rem_euclid(DAYS_PER_CYCLE) as u32;
        let year_of_cycle = (day_of_cycle - day_of_cycle / 1460 + day_of_cycle / 36_524 - day_of_cycle / 146_096) / 365;
        let day_of_year = day_of_cycle - (365 * year_of_cycle + year_of_cycle / 4 - year_of_cycle / 100);
        let months_since_march = (5 * day_of_year + 2) / 153;
        let in_next_year = months_since_march >= 10;
        Self {
            year: (days.div_euclid(DAYS_PER_CYCLE) * 400 + i64::from(year_of_cycle) + i64::from(in_next_year)) as i32,
            month: (if in_next_year { months_since_march - 9 } else { months_since_march + 3 }) as u8,
            day: (day_of_year - (153 * months_since_march + 2) / 5 + 1) as u8,
        }
    }

    /// Days since 1970.
    #[inline]
    pub fn to_days(self) -> i64 {
        let year = i64::from(self.year) - i64::from(self.month <= 2);
        let year_of_cycle = year.rem_euclid(400);
        let day_of_year = (153 * ((i64::from(self.month) + 9) % 12) + 2) / 5 + i64::from(self.day) - 1;
        let day_of_cycle = year_of_cycle * 365 + year_of_cycle / 4 - year_of_cycle / 100 + day_of_year;
        year.div_euclid(400) * DAYS_PER_CYCLE + day_of_cycle - DAYS_BEFORE_EPOCH
    }
}

pub fn days_in_month(year: i32, month: u8) -> u8 {
    match month {
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// Splits picoseconds since 1970 into days since 1970 and picoseconds since midnight.
#[inline]
pub fn split_days(picos: i128) -> (i64, i64) {
    let day = i128::from(PICOS_PER_DAY);
    (picos.div_euclid(day) as i64, picos.rem_euclid(day) as i64)
}

/// The picoseconds in one step of a time type of this precision.
#[inline]
pub fn picos_per_step(precision: u8) -> i64 {
    10_i64.pow(12_u32.saturating_sub(precision.into()))
}

/// Rounds picoseconds to `precision` fractional digits, halves towards the future.
#[inline]
pub fn round_picos(picos: i128, precision: u8) -> i128 {
    let step = i128::from(picos_per_step(precision));
    (picos + step / 2).div_euclid(step) * step
}

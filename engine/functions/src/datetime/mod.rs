//! Dates, times, timestamps and intervals.
//!
//! Each function is written once, over [`moment::Moment`]. Those that queries run most also have a kernel that works
//! directly on days or microseconds.

mod arithmetic;
mod by_unit;
mod casts;
mod epoch;
mod fields;
mod intervals;
mod iso8601;
mod moment;
mod pattern;
mod scanner;
mod sequence;
mod sql_text;
mod unit;
mod zones;

pub(crate) use casts::find as find_cast;
pub(crate) use pattern::zone_abbreviation;

use crate::Registry;

const DATE: &str = "date";
const TIME: &str = "time(p)";
const TIME_TZ: &str = "time(p) with time zone";
const TIMESTAMP: &str = "timestamp(p)";
const TIMESTAMP_TZ: &str = "timestamp(p) with time zone";
const DAY_TO_SECOND: &str = "interval day to second";
const YEAR_TO_MONTH: &str = "interval year to month";

pub(crate) fn register(registry: &mut Registry) {
    arithmetic::register(registry);
    by_unit::register(registry);
    casts::register(registry);
    epoch::register(registry);
    fields::register(registry);
    intervals::register(registry);
    iso8601::register(registry);
    pattern::register(registry);
    sequence::register(registry);
    zones::register(registry);
}

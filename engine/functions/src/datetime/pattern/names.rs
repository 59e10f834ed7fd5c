//! The English names of months, weekdays and zones.

use jiff::Timestamp;
use lakegate_types::{Zone, Zoned};

use super::Field;
use crate::datetime::moment::{DAY, Moment};

pub(crate) const MONTHS: [&str; 12] = [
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
pub(crate) const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// A field's names in full, and the value of the first.
pub(super) fn of_field(field: Field) -> (&'static [&'static str], i64) {
    match field {
        Field::Month => (&MONTHS, 1),
        Field::DayOfWeek => (&WEEKDAYS, 1),
        Field::HalfDay => (&["AM", "PM"], 0),
        _ => (&["BC", "AD"], 0),
    }
}

pub(super) fn shortened(name: &str) -> &str {
    name.get(..3).unwrap_or(name)
}

/// The abbreviations that a text may have for its zone, each before any that it starts with.
pub(super) const READABLE_ZONES: [(&str, &str); 11] = [
    ("UTC", "UTC"),
    ("UT", "UTC"),
    ("GMT", "UTC"),
    ("EST", "America/New_York"),
    ("EDT", "America/New_York"),
    ("CST", "America/Chicago"),
    ("CDT", "America/Chicago"),
    ("MST", "America/Denver"),
    ("MDT", "America/Denver"),
    ("PST", "America/Los_Angeles"),
    ("PDT", "America/Los_Angeles"),
];

/// Abbreviation, minutes east of UTC, and full name. The zone database has no full names.
const ZONES: &[(&str, i32, &str)] = &[
    ("HST", -600, "Hawaii-Aleutian Standard Time"),
    ("AKST", -540, "Alaska Standard Time"),
    ("AKDT", -480, "Alaska Daylight Time"),
    ("PST", -480, "Pacific Standard Time"),
    ("PDT", -420, "Pacific Daylight Time"),
    ("MST", -420, "Mountain Standard Time"),
    ("MDT", -360, "Mountain Daylight Time"),
    ("CST", -360, "Central Standard Time"),
    ("CDT", -300, "Central Daylight Time"),
    ("EST", -300, "Eastern Standard Time"),
    ("EDT", -240, "Eastern Daylight Time"),
    ("AST", -240, "Atlantic Standard Time"),
    ("ADT", -180, "Atlantic Daylight Time"),
    ("GMT", 0, "Greenwich Mean Time"),
    ("WET", 0, "Western European Standard Time"),
    ("WEST", 60, "Western European Summer Time"),
    ("BST", 60, "British Summer Time"),
    ("CET", 60, "Central European Standard Time"),
    ("CEST", 120, "Central European Summer Time"),
    ("EET", 120, "Eastern European Standard Time"),
    ("EEST", 180, "Eastern European Summer Time"),
    ("MSK", 180, "Moscow Standard Time"),
    ("IST", 330, "India Standard Time"),
    ("CST", 480, "China Standard Time"),
    ("HKT", 480, "Hong Kong Standard Time"),
    ("JST", 540, "Japan Standard Time"),
    ("KST", 540, "Korean Standard Time"),
    ("AEST", 600, "Australian Eastern Standard Time"),
    ("AEDT", 660, "Australian Eastern Daylight Time"),
    ("NZST", 720, "New Zealand Standard Time"),
    ("NZDT", 780, "New Zealand Daylight Time"),
];

/// Cities whose zone has one of those abbreviations, but a name of its own in Java.
const NAMED_OTHERWISE: [&str; 13] = [
    "Adak",
    "Aleutian",
    "Atka",
    "BajaSur",
    "Dawson",
    "Famagusta",
    "Hermosillo",
    "Kirov",
    "Mazatlan",
    "Taipei",
    "Volgograd",
    "Whitehorse",
    "Yukon",
];

/// Days in January and July 2025. Java names a zone by its present rules, whatever the instant.
const PRESENT_DAYS: [i64; 2] = [20_103, 20_284];

/// The name of UTC or of a well-known region at an instant.
pub(super) fn of_zone(instant: Moment, long: bool) -> Option<&'static str> {
    if instant.zone == Zone::UTC {
        return Some(if long { "Coordinated Universal Time" } else { "UTC" });
    }
    let rules = instant.zone.rules()?;
    if NAMED_OTHERWISE.contains(&rules.iana_name()?.rsplit('/').next()?) {
        return None;
    }
    let entry_at = |millis: i64| {
        let info = rules.to_offset_info(Timestamp::from_millisecond(millis).ok()?);
        ZONES
            .iter()
            .find(|(short, minutes, _)| *short == info.abbreviation() && minutes * 60 == info.offset().seconds())
    };
    let entry = entry_at(instant.millis)?;
    PRESENT_DAYS.iter().any(|day| entry_at(day * DAY) == Some(entry)).then_some(if long { entry.2 } else { entry.0 })
}

pub(crate) fn zone_abbreviation(instant: Zoned) -> Option<&'static str> {
    of_zone(Moment::from_picos(instant.utc_picos, instant.zone), false)
}

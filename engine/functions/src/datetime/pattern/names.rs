//! The English names of months, weekdays and zones.

use std::collections::HashMap;
use std::sync::LazyLock;

use lakegate_types::calendar::{MONTHS, WEEKDAYS};
use lakegate_types::{Zone, Zoned};

use super::Field;
use crate::datetime::moment::Moment;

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

/// Each region's short and full name in standard time, then in daylight time. The zone database has no full names.
static REGION_NAMES: LazyLock<HashMap<Zone, [&str; 4]>> = LazyLock::new(|| {
    let mut by_zone = HashMap::new();
    for line in include_str!("zone_names.txt").lines() {
        if let [short, full, daylight_short, daylight_full, regions] = line.split('|').collect::<Vec<_>>()[..] {
            let zones = regions.split(' ').filter_map(|region| Zone::parse(region).ok());
            by_zone.extend(zones.map(|zone| (zone, [short, full, daylight_short, daylight_full])));
        }
    }
    by_zone
});

/// Epoch seconds in January and July 2025, whose rules those names describe.
const NAMED_AT: [i64; 2] = [1_736_899_200, 1_752_537_600];

/// The name of UTC or of a region at an instant. Java uses a region's present names, whatever the year.
pub(super) fn of_zone(instant: Moment, long: bool) -> Option<&'static str> {
    if instant.zone == Zone::UTC {
        return Some(if long { "Coordinated Universal Time" } else { "UTC" });
    }
    let Moment { zone, millis, .. } = instant;
    let clock_at = |seconds| (zone.offset_at(seconds), zone.is_daylight_at(seconds));
    let seconds = millis.div_euclid(1000);
    let clock @ (_, is_daylight) = clock_at(seconds);
    // A region that has changed its rules since would get a name for another offset.
    if seconds > NAMED_AT[1] && !NAMED_AT.map(clock_at).contains(&clock) {
        return None;
    }
    Some(REGION_NAMES.get(&zone)?[2 * usize::from(is_daylight) + usize::from(long)])
}

pub(crate) fn zone_abbreviation(instant: Zoned) -> Option<&'static str> {
    of_zone(Moment::from_picos(instant.utc_picos, instant.zone), false)
}

//! Time zones, and values that carry one.

use std::collections::HashMap;
use std::fmt;
use std::sync::{LazyLock, OnceLock};

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};
use serde::{Deserialize, Serialize};

use crate::calendar::{DAYS_PER_CYCLE, PICOS_PER_SECOND, SECONDS_PER_DAY};
use crate::{Result, error};

const ZONE_BITS: u32 = 12;
const MAX_OFFSET_MINUTES: i32 = 14 * 60;
const FIRST_REGION: u16 = 2 * MAX_OFFSET_MINUTES as u16 + 2;

/// The names that Trino reports as `UTC`, also after `Etc/`.
const UTC_NAMES: [&str; 9] = ["utc", "z", "ut", "uct", "gmt", "gmt0", "greenwich", "universal", "zulu"];

/// UTC, a fixed offset or a region, in 12 bits. The numbers of regions hold within one build: never store them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Zone(u16);

struct Regions {
    database: TimeZoneDatabase,
    by_number: Vec<(String, OnceLock<Option<TimeZone>>)>,
    by_lower_name: HashMap<String, Zone>,
}

static REGIONS: LazyLock<Regions> = LazyLock::new(|| {
    // The bundled rules, so that answers do not depend on the host.
    let database = TimeZoneDatabase::bundled();
    let mut names: Vec<_> = database.available().map(|name| name.to_string()).collect();
    names.sort();
    let by_lower_name = names.iter().zip(FIRST_REGION..).map(|(name, id)| (name.to_lowercase(), Zone(id))).collect();
    Regions { database, by_number: names.into_iter().map(|name| (name, OnceLock::new())).collect(), by_lower_name }
});

impl Zone {
    pub const UTC: Self = Self(0);

    /// Reads a region name in any letter case, or an offset such as `+05:30`, `-8` or `UTC+02:00`.
    pub fn parse(name: &str) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        let (in_etc, short) = lower.strip_prefix("etc/").map_or((false, lower.as_str()), |short| (true, short));
        if UTC_NAMES.contains(&short) {
            return Ok(Self::UTC);
        }
        let offset = ["utc", "gmt", "ut"].iter().find_map(|prefix| short.strip_prefix(prefix)).unwrap_or(short);
        // POSIX counts westwards: `Etc/GMT+1` is one hour behind UTC.
        let direction = if in_etc && short.starts_with("gmt") { -1 } else { 1 };
        match parse_offset_minutes(offset) {
            Some(minutes) => Self::from_offset_minutes(direction * minutes),
            None => REGIONS.by_lower_name.get(&lower).copied(),
        }
        .ok_or_else(|| error!(NotSupported, "Time zone not supported: {name}"))
    }

    /// The zone at this offset east of UTC, if that is within 14 hours.
    pub fn from_offset_minutes(minutes: i32) -> Option<Self> {
        match minutes {
            0 => Some(Self::UTC),
            _ if minutes.unsigned_abs() > MAX_OFFSET_MINUTES.unsigned_abs() => None,
            _ => Some(Self((minutes + MAX_OFFSET_MINUTES + 1) as u16)),
        }
    }

    /// The offset, unless this is a region.
    #[inline]
    pub fn fixed_offset_minutes(self) -> Option<i32> {
        match self.0 {
            0 => Some(0),
            id if id < FIRST_REGION => Some(i32::from(id) - MAX_OFFSET_MINUTES - 1),
            _ => None,
        }
    }

    /// Seconds east of UTC at an instant.
    pub fn offset_at(self, utc_seconds: i64) -> i32 {
        match self.rules() {
            Some(rules) => rules.to_offset(within_rules(utc_seconds)).seconds(),
            None => self.fixed_offset_minutes().unwrap_or(0) * 60,
        }
    }

    pub fn is_daylight_at(self, utc_seconds: i64) -> bool {
        self.rules().is_some_and(|rules| rules.to_offset_info(within_rules(utc_seconds)).dst().is_dst())
    }

    /// Seconds east of UTC for a wall-clock reading, and whether the clocks skipped that reading. Where they
    /// skipped or repeated it, this is the offset before the change.
    pub fn offset_of_local(self, local_seconds: i64) -> (i32, bool) {
        let Some(rules) = self.rules() else { return (self.offset_at(0), false) };
        match rules.to_ambiguous_timestamp(Offset::UTC.to_datetime(within_rules(local_seconds))).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
                (offset.seconds(), false)
            }
            AmbiguousOffset::Gap { before, .. } => (before.seconds(), true),
        }
    }

    /// The region's rules, unless this is a fixed offset.
    pub fn rules(self) -> Option<&'static TimeZone> {
        let (name, rules) = self.region()?;
        rules.get_or_init(|| REGIONS.database.get(name).ok()).as_ref()
    }

    fn region(self) -> Option<&'static (String, OnceLock<Option<TimeZone>>)> {
        let index = self.0.checked_sub(FIRST_REGION)?;
        REGIONS.by_number.get(usize::from(index))
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.region(), self.fixed_offset_minutes()) {
            (Some((name, _)), _) => f.write_str(name),
            (None, None | Some(0)) => f.write_str("UTC"),
            (None, Some(minutes)) => crate::text::write_offset(f, minutes),
        }
    }
}

fn parse_offset_minutes(text: &str) -> Option<i32> {
    let (sign, digits) =
        text.strip_prefix('+').map(|rest| (1, rest)).or(text.strip_prefix('-').map(|rest| (-1, rest)))?;
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() == 4 => digits.split_at_checked(2)?,
        None => (digits, "00"),
    };
    let well_formed =
        hours.len() <= 2 && minutes.len() == 2 && hours.bytes().chain(minutes.bytes()).all(|b| b.is_ascii_digit());
    let (hours, minutes) = (hours.parse::<i32>().ok()?, minutes.parse::<i32>().ok()?);
    (well_formed && minutes < 60).then_some(sign * (hours * 60 + minutes))
}

/// Moves a far-off instant into jiff's range by whole calendar cycles, over which zone rules repeat.
fn within_rules(seconds: i64) -> Timestamp {
    const CYCLE: i64 = DAYS_PER_CYCLE * SECONDS_PER_DAY;
    const LIMIT: i64 = 10 * CYCLE;
    let seconds = if seconds > LIMIT { LIMIT + seconds % CYCLE } else { seconds.max(-LIMIT) };
    Timestamp::from_second(seconds).unwrap_or(Timestamp::UNIX_EPOCH)
}

/// A `timestamp with time zone` or a `time with time zone`.
///
/// Packed values sort by instant first. Two of them are equal in SQL when their `utc_picos` are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Zoned {
    /// Picoseconds since 1970 in UTC. For a time, since midnight in UTC, wrapped into one day.
    pub utc_picos: i128,
    /// For a time, always a fixed offset.
    pub zone: Zone,
}

impl Zoned {
    #[inline]
    pub fn utc(utc_picos: i128) -> Self {
        Self { utc_picos, zone: Zone::UTC }
    }

    /// The instant at which clocks in `zone` read `local_picos`. A reading that they skipped moves forward.
    pub fn from_local(local_picos: i128, zone: Zone) -> Self {
        let (offset, _) = zone.offset_of_local(whole_seconds(local_picos));
        Self { utc_picos: local_picos - i128::from(offset) * i128::from(PICOS_PER_SECOND), zone }
    }

    #[inline]
    pub fn unpack(packed: i128) -> Self {
        Self { utc_picos: packed >> ZONE_BITS, zone: Zone((packed & ((1 << ZONE_BITS) - 1)) as u16) }
    }

    #[inline]
    pub fn pack(self) -> i128 {
        (self.utc_picos << ZONE_BITS) | i128::from(self.zone.0)
    }

    /// Seconds east of UTC.
    #[inline]
    pub fn offset(self) -> i32 {
        match self.zone.fixed_offset_minutes() {
            Some(minutes) => minutes * 60,
            None => self.zone.offset_at(whole_seconds(self.utc_picos)),
        }
    }

    /// What clocks in the zone read. For a time, this may lie in the day before or after.
    #[inline]
    pub fn local_picos(self) -> i128 {
        self.utc_picos + i128::from(self.offset()) * i128::from(PICOS_PER_SECOND)
    }
}

fn whole_seconds(picos: i128) -> i64 {
    picos.div_euclid(PICOS_PER_SECOND.into()) as i64
}

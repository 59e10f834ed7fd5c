//! From clock readings to instants, and the functions that name or change a value's zone.

use std::fmt::Write;

use lakegate_plan::names::AT_TIME_ZONE;
use lakegate_types::ErrorCode::InvalidFunctionArgument;
use lakegate_types::text::write_offset;
use lakegate_types::{Result, Zone, Zoned, bail, error};

use super::moment::{Form, MINUTE, Moment, SECOND, offset_at};
use super::{DAY_TO_SECOND, TIME_TZ, TIMESTAMP, TIMESTAMP_TZ};
use crate::Registry;
use crate::kernel::{Call, Kernel, Unscaled, rows, writing};

/// The zone database has these, and Java does not.
const UNKNOWN_TO_JAVA: [&str; 5] = ["EST", "MST", "HST", "ROC", "Factory"];
const UTC_NAMES: [&str; 7] = ["Z", "UT", "UTC", "UCT", "Greenwich", "Universal", "Zulu"];

pub(super) fn register(registry: &mut Registry) {
    for (name, ty) in [(format!("{AT_TIME_ZONE}|at_timezone"), TIMESTAMP_TZ), (AT_TIME_ZONE.into(), TIME_TZ)] {
        registry.prepare(format!("{name}({ty}, varchar(x)) -> {ty}"), at_named_zone);
        registry.add(
            format!("{name}({ty}, {DAY_TO_SECOND}) -> {ty}"),
            rows(|value: Zoned, offset: i64| -> Result<Zoned> {
                if offset % MINUTE != 0 {
                    bail!(InvalidFunctionArgument, "Invalid time zone offset interval: interval contains seconds");
                }
                Ok(Zoned { zone: offset_zone(offset / MINUTE)?, ..value })
            }),
        );
    }
    registry.prepare(format!("with_timezone({TIMESTAMP}, varchar(x)) -> {TIMESTAMP_TZ}"), |call| {
        let (from, to, mut zones) = (Form::of_argument(call, 0)?, Form::of(call.result)?, call.compiled(1, named_zone));
        Ok(rows(move |value: Unscaled, zone: &str| {
            to.write(Some(with_zone(from.read(value), *zones.get(zone)?)), InvalidFunctionArgument)
        }))
    });
    registry.add(
        format!("timezone({TIMESTAMP_TZ}) -> varchar"),
        writing(|value: Zoned, out: &mut String| write!(out, "{}", value.zone)),
    );
    registry.add(
        format!("timezone({TIME_TZ}) -> varchar"),
        writing(|value: Zoned, out: &mut String| write_offset(out, value.offset() / 60)),
    );
    registry.prepare("current_timezone() -> varchar", |call| {
        let zone = call.environment.zone;
        Ok(rows(move || zone.to_string()))
    });
}

fn at_named_zone(call: &Call) -> Result<Kernel> {
    let (is_time, now) = (Form::of(call.result)?.is_time_of_day(), Moment::now(call.environment));
    let mut zones = call.compiled(1, move |name| {
        let zone = named_zone(name)?;
        if is_time { current_offset(Moment { zone, ..now }) } else { Ok(zone) }
    });
    Ok(rows(move |value: Zoned, zone: &str| -> Result<Zoned> { Ok(Zoned { zone: *zones.get(zone)?, ..value }) }))
}

fn named_zone(name: &str) -> Result<Zone> {
    exact_zone(name).ok_or_else(|| error!(InvalidFunctionArgument, "'{name}' is not a valid time zone"))
}

pub(super) fn offset_zone(minutes: i64) -> Result<Zone> {
    let zone = i32::try_from(minutes).ok().and_then(Zone::from_offset_minutes);
    zone.ok_or_else(|| error!(InvalidFunctionArgument, "Invalid offset minutes {minutes}"))
}

/// The offset of a moment's zone, cut to minutes, which is all that a `time with time zone` can hold.
pub(super) fn current_offset(moment: Moment) -> Result<Zone> {
    offset_zone(moment.offset() / MINUTE)
}

/// Reads a zone as Java's `ZoneId` does, which unlike [`Zone::parse`] minds the letter case.
pub(super) fn exact_zone(name: &str) -> Option<Zone> {
    let is_offset = |text: &str| text.starts_with(['+', '-']) && text.find(':') != Some(2);
    let offset = ["UTC", "GMT", "UT"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    if is_offset(offset) {
        let minutes = match offset.len() {
            7 => offset.strip_suffix("00"),
            9 => offset.strip_suffix(":00"),
            _ => Some(offset),
        };
        return Zone::parse(minutes?).ok();
    }
    let zone = Zone::parse(name).ok()?;
    let is_exact = match zone.rules() {
        Some(rules) => rules.iana_name() == Some(name) && !UNKNOWN_TO_JAVA.contains(&name),
        None => {
            let short = name.strip_prefix("Etc/").unwrap_or(name);
            UTC_NAMES.contains(&short) || short.starts_with("GMT")
        }
    };
    is_exact.then_some(zone)
}

/// Remembers the zone that was read last, since a column's values mostly share theirs.
#[derive(Clone, Default)]
pub(super) struct LastZone {
    name: String,
    zone: Option<Zone>,
}

impl LastZone {
    pub(super) fn get(&mut self, name: &str) -> Option<Zone> {
        if self.name != name {
            name.clone_into(&mut self.name);
            self.zone = exact_zone(name);
        }
        self.zone
    }
}

/// The instant at which clocks in `zone` read what `local` does in UTC.
#[inline]
pub(super) fn with_zone(local: Moment, zone: Zone) -> Moment {
    Moment { millis: resolve(zone, local.millis), zone, ..local }
}

/// The instant of a clock reading in casts and arithmetic. A skipped reading moves forward. Of a repeated one, Trino
/// takes the first west of Greenwich and the second elsewhere, which is where two guesses at the offset lead.
#[inline]
fn resolve(zone: Zone, local: i64) -> i64 {
    let offset_before = |offset: i64| offset_at(zone, local.saturating_sub(offset));
    let first = offset_before(0);
    let second = offset_before(first);
    let is_skipped = first != second && first < 0 && offset_before(second) != second;
    local.saturating_sub(if is_skipped { first } else { second })
}

/// Like [`resolve`], but keeps `offset` if clocks had that reading under it.
#[inline]
pub(super) fn resolve_near(zone: Zone, local: i64, offset: i64) -> i64 {
    let instant = local.saturating_sub(offset);
    if offset_at(zone, instant) == offset { instant } else { resolve(zone, local) }
}

/// The instant of a clock reading in parsed text, and whether the clocks skipped that reading. A skipped reading moves
/// forward, and a repeated one is the first.
#[inline]
pub(super) fn resolve_earlier(zone: Zone, local: i64) -> (i64, bool) {
    let (seconds, is_skipped) = zone.offset_of_local(local.div_euclid(SECOND));
    (local.saturating_sub(i64::from(seconds) * SECOND), is_skipped)
}

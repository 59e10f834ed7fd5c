//! Writes a moment by a pattern.

use std::fmt::{self, Write};

use lakegate_types::{Result, Zone, error};

use super::field::{Field, Local};
use super::{Step, names};
use crate::datetime::moment::{HOUR, MINUTE, Moment};

pub(super) fn print(out: &mut String, steps: &[Step], moment: Moment) -> Result<fmt::Result> {
    let offset = moment.offset();
    let local = Local::from_millis(moment.millis + offset);
    let mut written = Ok(());
    for step in steps {
        match *step {
            Step::Literal(ref text) => out.push_str(text),
            Step::Number { field, width, .. } => push_number(out, local.get(field), width),
            Step::TwoDigitYear { field, .. } => push_number(out, local.get(field).abs() % 100, 2),
            Step::Name { field, long } => {
                let (names, first) = names::of_field(field);
                let name = names.get((local.get(field) - first) as usize).copied().unwrap_or_default();
                out.push_str(if long { name } else { names::shortened(name) });
            }
            Step::Fraction { width, .. } => {
                let end = out.len() + width;
                push_number(out, local.get(Field::Fraction), 3);
                out.truncate(end);
                out.extend(std::iter::repeat_n('0', end - out.len()));
            }
            Step::Offset { colon } => {
                out.push(if offset < 0 { '-' } else { '+' });
                push_number(out, offset.abs() / HOUR, 2);
                out.push_str(if colon { ":" } else { "" });
                push_number(out, offset.abs() % HOUR / MINUTE, 2);
            }
            Step::ZoneName { long } if moment.zone == Zone::UTC || moment.zone.rules().is_some() => {
                out.push_str(names::of_zone(moment, long).ok_or_else(|| {
                    error!(
                        NotSupported,
                        "The pattern letter z has no name for {} at this time: use ZZ or ZZZ", moment.zone
                    )
                })?);
            }
            Step::ZoneId | Step::ZoneName { .. } => written = written.and(write!(out, "{}", moment.zone)),
        }
    }
    Ok(written)
}

#[inline]
fn push_number(out: &mut String, number: i64, width: usize) {
    if width == 2 && (0..100).contains(&number) {
        out.push(char::from(b'0' + number as u8 / 10));
        out.push(char::from(b'0' + number as u8 % 10));
        return;
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number.unsigned_abs());
    out.push_str(if number < 0 { "-" } else { "" });
    out.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
    out.push_str(digits);
}

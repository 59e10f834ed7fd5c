//! Reads a text by a pattern.

use lakegate_types::{Result, Zone, bail};

use super::{Field, Reading, Step, names};
use crate::datetime::moment::{HOUR, MINUTE, Moment, SECOND};
use crate::datetime::scanner::Scanner;
use crate::datetime::zones::LastZone;

/// No region has a longer name.
const LONGEST_ZONE_ID: usize = 32;
/// The units of [`Scanner::fraction`] in one millisecond.
const FRACTION_PER_MILLI: i64 = 10_i64.pow(15);

#[derive(Clone, Default)]
pub(super) struct Parser {
    reading: Reading,
    zones: LastZone,
}

impl Parser {
    pub(super) fn parse(&mut self, text: &str, steps: &[Step], default_zone: Zone) -> Result<Moment> {
        let mut scanner = Scanner(text);
        self.reading.clear();
        let is_read = steps.iter().all(|step| self.read(&mut scanner, step).is_some());
        match scanner.0 {
            "" if is_read => self.reading.moment(default_zone, text),
            "" => bail!(InvalidFunctionArgument, "Invalid format: \"{text}\" is too short"),
            rest => bail!(InvalidFunctionArgument, "Invalid format: \"{text}\" is malformed at \"{rest}\""),
        }
    }

    #[inline]
    fn read(&mut self, scanner: &mut Scanner, step: &Step) -> Option<()> {
        match *step {
            Step::Literal(ref text) => scanner.eat_text(text).then_some(())?,
            Step::Number { field, most, .. } => {
                let is_signed = matches!(field, Field::Year | Field::WeekYear | Field::Century);
                let most = most.min(Scanner::MOST_DIGITS);
                self.reading.set(field, if is_signed { scanner.signed(1, most)? } else { scanner.digits(1, most)? });
            }
            Step::TwoDigitYear { field, first, lenient } => {
                let (is_signed, before) = (scanner.0.starts_with(['+', '-']), scanner.0.len());
                let year = if lenient { scanner.signed(1, Scanner::MOST_DIGITS)? } else { scanner.digits(2, 2)? };
                let is_whole = is_signed || before - scanner.0.len() != 2;
                self.reading.set(field, if is_whole { year } else { first + (year - first).rem_euclid(100) });
            }
            Step::Name { field, .. } => self.reading.set(field, read_name(scanner, field)?),
            Step::Fraction { most, .. } => {
                let fraction = scanner.fraction(most.min(Scanner::MOST_DIGITS))?;
                self.reading.set(Field::Fraction, fraction / FRACTION_PER_MILLI);
            }
            Step::Offset { .. } => self.reading.offset = Some(read_offset(scanner)?),
            Step::ZoneId => self.reading.zone = Some(self.read_zone_id(scanner)?),
            Step::ZoneName { long } => {
                let (name, id) = names::READABLE_ZONES.iter().find(|(name, _)| !long && scanner.0.starts_with(name))?;
                scanner.0 = scanner.0.strip_prefix(name)?;
                self.reading.zone = self.zones.get(id);
            }
        }
        Some(())
    }

    /// The longest name of a region that comes next.
    fn read_zone_id(&mut self, scanner: &mut Scanner) -> Option<Zone> {
        let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"/_+-".contains(byte);
        let longest = scanner.0.bytes().take(LONGEST_ZONE_ID).take_while(in_name).count();
        (1..=longest).rev().find_map(|length| {
            let (name, rest) = scanner.0.split_at_checked(length)?;
            let is_offset = name.contains(['+', '-']) && !name.contains('/');
            self.zones.get(name).filter(|_| !is_offset && name != "Z").inspect(|_| scanner.0 = rest)
        })
    }
}

/// Either length of a name, capitalized or all in one case.
fn read_name(scanner: &mut Scanner, field: Field) -> Option<i64> {
    let (names, first) = names::of_field(field);
    let eras: &[_] = if field == Field::Era { &[("BCE", 0), ("CE", 1)] } else { &[] };
    let spellings =
        names.iter().zip(first..).flat_map(|(name, value)| [(*name, value), (names::shortened(name), value)]);
    eras.iter().copied().chain(spellings).find_map(|(name, value)| {
        let (word, rest) =
            scanner.0.split_at_checked(name.len()).filter(|(word, _)| word.eq_ignore_ascii_case(name))?;
        let is_all = |test: fn(&u8) -> bool| word.as_bytes().iter().all(test);
        (word == name || is_all(u8::is_ascii_lowercase) || is_all(u8::is_ascii_uppercase)).then(|| {
            scanner.0 = rest;
            value
        })
    })
}

/// Reads `Z`, or a sign and hours with optional minutes, seconds and their fraction, as milliseconds east of UTC.
pub(in crate::datetime) fn read_offset(scanner: &mut Scanner) -> Option<i64> {
    if scanner.eat('Z') || scanner.eat('z') {
        return Some(0);
    }
    let sign = scanner.sign()?;
    let mut offset = scanner.digits(2, 2).filter(|hours| *hours < 24)? * HOUR;
    let has_colons = scanner.0.starts_with(':');
    for length in [MINUTE, SECOND] {
        if !(if has_colons { scanner.eat(':') } else { scanner.0.starts_with(|next: char| next.is_ascii_digit()) }) {
            return Some(sign * offset);
        }
        offset += scanner.digits(2, 2).filter(|count| *count < 60)? * length;
    }
    if !has_colons || scanner.eat('.') || scanner.eat(',') {
        offset += scanner.fraction(3).unwrap_or(0) / FRACTION_PER_MILLI;
    }
    Some(sign * offset)
}

//! The templates of `datetime("…")`.

use std::fmt::Write;

use lakegate_types::calendar::CivilDate;
use lakegate_types::text::write_date;
use lakegate_types::{Result, Type, bail, error};

use super::lexer::{quoted_length, unquote};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Field {
    Year,
    RoundedYear,
    Month,
    Day,
    DayOfYear,
    Hour12,
    Hour24,
    Minute,
    Second,
    SecondOfDay,
    Fraction,
    HalfOfDay,
    ZoneHour,
    ZoneMinute,
}
use Field::*;

/// Each field's name and width. A name comes before those that it starts with.
const NAMES: [(&str, Field, usize); 19] = [
    ("YYYY", Year, 4),
    ("YYY", Year, 3),
    ("YY", Year, 2),
    ("Y", Year, 1),
    ("RRRR", RoundedYear, 4),
    ("RR", RoundedYear, 2),
    ("MM", Month, 2),
    ("DDD", DayOfYear, 3),
    ("DD", Day, 2),
    ("HH24", Hour24, 2),
    ("HH12", Hour12, 2),
    ("HH", Hour12, 2),
    ("MI", Minute, 2),
    ("SSSSS", SecondOfDay, 5),
    ("SS", Second, 2),
    ("A.M.", HalfOfDay, 0),
    ("P.M.", HalfOfDay, 0),
    ("TZH", ZoneHour, 2),
    ("TZM", ZoneMinute, 2),
];
const EXCLUDES: [(Field, &[Field]); 4] = [
    (Year, &[RoundedYear]),
    (DayOfYear, &[Month, Day]),
    (Hour24, &[Hour12]),
    (SecondOfDay, &[Hour12, Hour24, Minute, Second]),
];
const NEEDS: [(Field, Field); 3] = [(Hour12, HalfOfDay), (HalfOfDay, Hour12), (ZoneMinute, ZoneHour)];
/// What a short year is completed from.
const REFERENCE_YEAR: i64 = 1970;

#[derive(Debug)]
enum Part {
    Text(String),
    Field(Field, usize),
}

#[derive(Debug)]
pub struct Template {
    parts: Vec<Part>,
    pub ty: Type,
}

impl Template {
    pub(super) fn parse(template: &str) -> Result<Self> {
        let (mut rest, mut parts, mut widths) = (template, Vec::new(), [None; ZoneMinute as usize + 1]);
        let is_delimiter = |text: &str| text.starts_with(['-', '.', '/', ',', '\'', ';', ':', ' ']);
        let invalid = || error!(InvalidPath, "Invalid datetime() template: \"{template}\"");
        while !rest.is_empty() {
            let (part, length) = match quoted_length(rest) {
                Some(length @ 3..) => (Part::Text(unquote(&rest[..length]).ok_or_else(invalid)?), length),
                _ if is_delimiter(rest) && !is_delimiter(&rest[1..]) => (Part::Text(rest[..1].to_owned()), 1),
                _ => parse_field(rest).ok_or_else(invalid)?,
            };
            if let Part::Field(field, width) = part
                && widths[field as usize].replace(width).is_some()
            {
                bail!(InvalidPath, "A datetime() template has a field twice: \"{template}\"");
            }
            parts.push(part);
            rest = &rest[length..];
        }
        let has = |field: Field| widths[field as usize].is_some();
        let has_any = |fields: &[Field]| fields.iter().any(|&field| has(field));
        if !widths.iter().any(Option::is_some)
            || EXCLUDES.iter().any(|&(field, others)| has(field) && has_any(others))
            || NEEDS.iter().any(|&(field, other)| has(field) && !has(other))
        {
            bail!(InvalidPath, "The fields of a datetime() template do not make one date or time: \"{template}\"");
        }
        let precision = widths[Fraction as usize].unwrap_or(0) as u8;
        let has_time = has_any(&[Hour12, Hour24, Minute, Second, SecondOfDay, Fraction]);
        let ty = match (has_any(&[Year, RoundedYear, Month, Day, DayOfYear]), has(ZoneHour)) {
            (true, true) => Type::TimestampTz(precision),
            (true, false) if has_time => Type::Timestamp(precision),
            (true, false) => Type::Date,
            (false, true) => Type::TimeTz(precision),
            (false, false) => Type::Time(precision),
        };
        Ok(Self { parts, ty })
    }

    /// Rewrites a text that fits the template as one that casts to [`Self::ty`], if its fields are in range.
    pub fn to_sql_text(&self, text: &str) -> Option<String> {
        let digits = self.read(text)?;
        let length = |field: Field| digits[field as usize].len() as u32;
        let number = |field: Field| digits[field as usize].parse::<i64>().ok();
        let or = |field, default| number(field).unwrap_or(default);
        let mut out = String::new();
        if !matches!(self.ty, Type::Time(_) | Type::TimeTz(_)) {
            let year = match (number(Year), number(RoundedYear)) {
                (Some(year), _) => year + REFERENCE_YEAR - REFERENCE_YEAR % 10_i64.pow(length(Year)),
                (_, Some(year)) if length(RoundedYear) > 2 => year,
                (_, Some(year)) => year + if year < 50 { 2000 } else { 1900 },
                _ => REFERENCE_YEAR,
            };
            match number(DayOfYear) {
                Some(day) => {
                    let days = CivilDate { year: year as _, month: 1, day: 1 }.to_days() + day - 1;
                    (i64::from(CivilDate::from_days(days).year) == year).then(|| write_date(&mut out, days))?.ok()?;
                }
                None => write!(out, "{year:04}-{:02}-{:02}", or(Month, 1), or(Day, 1)).ok()?,
            }
            if self.ty == Type::Date {
                return Some(out);
            }
            out.push(' ');
        }
        let (hour, minute, second) = match (number(SecondOfDay), number(Hour12)) {
            (Some(seconds), _) => (seconds / 3600, seconds / 60 % 60, seconds % 60),
            (_, Some(hour @ 1..=12)) => (hour % 12 + or(HalfOfDay, 0), or(Minute, 0), or(Second, 0)),
            (_, Some(_)) => return None,
            _ => (or(Hour24, 0), or(Minute, 0), or(Second, 0)),
        };
        write!(out, "{hour:02}:{minute:02}:{second:02}.{:0<1}", digits[Fraction as usize]).ok()?;
        if let Some((sign, hour)) = digits[ZoneHour as usize].split_at_checked(1) {
            write!(out, "{}{hour:0>2}:{:02}", if sign == "-" { '-' } else { '+' }, or(ZoneMinute, 0)).ok()?;
        }
        Some(out)
    }

    /// Each field's digits, or nothing. A zone's hour keeps its sign, and the half of the day is in hours.
    fn read<'a>(&self, mut text: &'a str) -> Option<[&'a str; ZoneMinute as usize + 1]> {
        let is_field = |index: usize| matches!(self.parts.get(index), Some(Part::Field(..)));
        let mut fields = [""; _];
        for (index, part) in self.parts.iter().enumerate() {
            text = match *part {
                Part::Text(ref literal) => text.strip_prefix(literal.as_str())?,
                Part::Field(HalfOfDay, _) => {
                    let mut halves = [("A.M.", "0"), ("P.M.", "12")].into_iter();
                    fields[HalfOfDay as usize] = halves.find(|(name, _)| starts_with(text, name))?.1;
                    &text[4..]
                }
                Part::Field(field, width) => {
                    let unsigned = if field == ZoneHour { text.strip_prefix(['+', '-', ' '])? } else { text };
                    let count = unsigned.bytes().take(width).take_while(u8::is_ascii_digit).count();
                    let is_delimited = !is_field(index.wrapping_sub(1)) && !is_field(index + 1);
                    if count < if is_delimited { 1 } else { width } {
                        return None;
                    }
                    fields[field as usize] = &text[..text.len() - unsigned.len() + count];
                    &unsigned[count..]
                }
            };
        }
        text.is_empty().then_some(fields)
    }
}

fn starts_with(text: &str, name: &str) -> bool {
    text.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name))
}

/// The field that `text` starts with, and the length of its name.
fn parse_field(text: &str) -> Option<(Part, usize)> {
    if starts_with(text, "FF") {
        let length = 2 + text[2..].bytes().take_while(u8::is_ascii_digit).count();
        let width = text[2..length].parse().ok().filter(|width| (1..=12).contains(width))?;
        return Some((Part::Field(Fraction, width), length));
    }
    let &(name, field, width) = NAMES.iter().find(|(name, ..)| starts_with(text, name))?;
    Some((Part::Field(field, width), name.len()))
}

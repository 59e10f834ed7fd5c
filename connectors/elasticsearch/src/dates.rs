//! Reads dates in a mapping's `format`, as the server does when it indexes them.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use lakegate_types::calendar::{CivilDate, MONTHS, SECONDS_PER_DAY, WEEKDAYS};

const NANOS_PER_SECOND: i128 = 1_000_000_000;
const MAX_OPTIONAL_DEPTH: usize = 16;

/// The alternatives of a `format`, of which the first that fits a value reads it.
pub(crate) struct DateFormat(Vec<Alternative>);

enum Alternative {
    /// A count since 1970, of units that are ten to this power of nanoseconds.
    Epoch(i32),
    Pattern(Vec<Token>),
    Unsupported(String),
}

enum Token {
    Literal(char),
    Number { part: Part, min_digits: usize, max_digits: usize },
    Name { part: Part, names: &'static [&'static str], short: bool },
    Fraction,
    Zone,
    Optional(Vec<Token>),
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Year,
    YearOfCentury,
    Month,
    Day,
    DayOfYear,
    Weekday,
    Hour,
    ClockHour,
    HalfOfDay,
    Minute,
    Second,
}

/// What has been read of a value so far.
#[derive(Clone, Copy, Default)]
struct Reading<'a> {
    rest: &'a str,
    parts: [Option<i32>; Part::Second as usize + 1],
    nanos: i128,
    zone: Option<&'a str>,
}

impl DateFormat {
    pub(crate) fn new(format: &str, english: bool) -> Self {
        // A leading 8 once chose Java's patterns over Joda's.
        let names = format.strip_prefix('8').unwrap_or(format).split("||");
        Self(
            names
                .map(|name| Alternative::new(name, english).unwrap_or(Alternative::Unsupported(name.into())))
                .collect(),
        )
    }

    /// Nanoseconds since 1970, if an alternative fits. The error is an alternative that cannot be tried.
    pub(crate) fn read(&self, text: &str) -> Result<Option<i128>, &str> {
        for alternative in &self.0 {
            let nanos = match alternative {
                Alternative::Epoch(power) => scaled(text, *power),
                Alternative::Pattern(tokens) => {
                    Reading { rest: text, ..Reading::default() }.after(tokens).and_then(Reading::instant)
                }
                Alternative::Unsupported(name) => return Err(name),
            };
            if nanos.is_some() {
                return Ok(nanos);
            }
        }
        Ok(None)
    }
}

/// A decimal number times ten to the `power`, cut to a whole number. It may have an exponent.
pub(crate) fn scaled(text: &str, power: i32) -> Option<i128> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let power = power.checked_add(exponent.parse().ok()?)?;
    let mut number: i128 = whole.parse::<i128>().ok()?.checked_abs()?;
    let kept = fraction.get(..fraction.len().min(usize::try_from(power).unwrap_or(0)))?;
    for digit in kept.chars() {
        number = number.checked_mul(10)?.checked_add(digit.to_digit(10)?.into())?;
    }
    let power = power - kept.len() as i32;
    let factor = 10_i128.checked_pow(power.unsigned_abs());
    let number = if power < 0 { factor.map_or(0, |factor| number / factor) } else { number.checked_mul(factor?)? };
    fraction.bytes().all(|byte| byte.is_ascii_digit()).then_some(if whole.starts_with('-') { -number } else { number })
}

/// The pattern of a built-in format. One with dashes or colons takes single digits unless it is `strict_`.
fn named_pattern(name: &str) -> Option<String> {
    let pattern = match name.strip_prefix("strict_").unwrap_or(name) {
        "date_optional_time" | "date_optional_time_nanos" => "uuuu[-MM[-dd]]['T'[HH[:mm[:ss[.S][,S]]]][X]]",
        "date" if name == "date" => "uuuu[-MM[-dd]]",
        "date" | "year_month_day" => "uuuu-MM-dd",
        "year_month" => "uuuu-MM",
        "year" => "yyyy",
        "date_time" => "uuuu-MM-dd'T'HH:mm:ss[.S]X",
        "date_time_no_millis" => "uuuu-MM-dd'T'HH:mm:ssX",
        "date_hour" => "uuuu-MM-dd'T'HH",
        "date_hour_minute" => "uuuu-MM-dd'T'HH:mm",
        "date_hour_minute_second" => "uuuu-MM-dd'T'HH:mm:ss",
        "date_hour_minute_second_millis" | "date_hour_minute_second_fraction" => "uuuu-MM-dd'T'HH:mm:ss.S",
        "ordinal_date" => "uuuu-DDD",
        "ordinal_date_time" => "uuuu-DDD'T'HH:mm:ss[.S]X",
        "ordinal_date_time_no_millis" => "uuuu-DDD'T'HH:mm:ssX",
        "hour" => "HH",
        "hour_minute_second_millis" | "hour_minute_second_fraction" => "HH:mm:ss.S",
        "time" => "HH:mm:ss.SX",
        "time_no_millis" => "HH:mm:ssX",
        "basic_ordinal_date" => "uuuuDDD",
        "hour_minute" => "HH:mm",
        "hour_minute_second" => "HH:mm:ss",
        "basic_date" => "uuuuMMdd",
        "basic_date_time" => "uuuuMMdd'T'HHmmss.SX",
        "basic_date_time_no_millis" => "uuuuMMdd'T'HHmmssX",
        _ => return None,
    };
    if name.starts_with("strict_") || name.starts_with("basic_") {
        return Some(pattern.into());
    }
    let mut letters: Vec<_> = pattern.chars().collect();
    letters.dedup_by(|next, letter| next == letter && letter.is_ascii_alphabetic());
    Some(letters.into_iter().collect())
}

impl Alternative {
    fn new(name: &str, english: bool) -> Option<Self> {
        match name {
            "epoch_second" => return Some(Self::Epoch(9)),
            "epoch_millis" => return Some(Self::Epoch(6)),
            "epoch_micros" => return Some(Self::Epoch(3)),
            _ => {}
        }
        let pattern = named_pattern(name).unwrap_or(name.into());
        let mut compiler = Compiler { rest: &pattern, english, parts: Vec::new() };
        let tokens = compiler.sequence(0)?;
        compiler.is_complete().then_some(Self::Pattern(tokens))
    }
}

/// Reads the part of Java's `DateTimeFormatter` patterns whose meaning is the same on every server.
struct Compiler<'a> {
    rest: &'a str,
    english: bool,
    parts: Vec<Part>,
}

impl Compiler<'_> {
    fn sequence(&mut self, depth: usize) -> Option<Vec<Token>> {
        let mut tokens = Vec::new();
        while let Some(first) = self.rest.chars().next() {
            let from_first = self.rest;
            self.rest = from_first.strip_prefix(first)?;
            match first {
                '[' if depth < MAX_OPTIONAL_DEPTH => tokens.push(Token::Optional(self.sequence(depth + 1)?)),
                ']' if depth > 0 => break,
                '[' | ']' => return None,
                '\'' => {
                    let (quoted, rest) = self.rest.split_once('\'')?;
                    if quoted.is_empty() || rest.starts_with('\'') {
                        return None;
                    }
                    tokens.extend(quoted.chars().map(Token::Literal));
                    self.rest = rest;
                }
                letter if letter.is_ascii_alphabetic() => {
                    self.rest = self.rest.trim_start_matches(letter);
                    let token = self.field(letter, from_first.len() - self.rest.len())?;
                    let follows_open_width = match tokens.last() {
                        Some(Token::Number { min_digits, max_digits, .. }) => min_digits != max_digits,
                        last => matches!(last, Some(Token::Fraction)),
                    };
                    if follows_open_width && matches!(token, Token::Number { .. } | Token::Fraction) {
                        return None;
                    }
                    if let Token::Number { part, .. } | Token::Name { part, .. } = token {
                        self.parts.push(part);
                    }
                    tokens.push(token);
                }
                other => tokens.push(Token::Literal(other)),
            }
        }
        Some(tokens)
    }

    fn field(&self, letter: char, count: usize) -> Option<Token> {
        let number = |part, max_digits| Token::Number { part, min_digits: count, max_digits };
        let name = |part, names| self.english.then_some(Token::Name { part, names, short: count < 4 });
        Some(match (letter, count) {
            ('y', 1) => number(Part::Year, 9),
            // The built-in formats leave longer numbers to the next alternative.
            ('u', 1) => number(Part::Year, 5),
            ('y' | 'u', 2) => number(Part::YearOfCentury, 2),
            ('y' | 'u', 4) => number(Part::Year, 4),
            ('M', 1 | 2) => number(Part::Month, 2),
            ('M', 3 | 4) => name(Part::Month, &MONTHS)?,
            ('d', 1 | 2) => number(Part::Day, 2),
            ('D', 1..=3) => number(Part::DayOfYear, 3),
            ('E', 1..=4) => name(Part::Weekday, &WEEKDAYS)?,
            ('H', 1 | 2) => number(Part::Hour, 2),
            ('h', 1 | 2) => number(Part::ClockHour, 2),
            ('a', 1) => name(Part::HalfOfDay, &["AM", "PM"])?,
            ('m', 1 | 2) => number(Part::Minute, 2),
            ('s', 1 | 2) => number(Part::Second, 2),
            ('S', 1..=9) => Token::Fraction,
            ('X' | 'x' | 'Z', 1..=5) | ('V', 2) => Token::Zone,
            _ => return None,
        })
    }

    /// Whether each part comes with the larger ones. The server drops some that do not.
    fn is_complete(&self) -> bool {
        use Part::*;
        self.parts.iter().all(|part| {
            let needed: &[Part] = match part {
                Year | YearOfCentury | Hour => return true,
                Month | DayOfYear => &[Year, YearOfCentury],
                Day => &[Month],
                Weekday => &[Day],
                ClockHour => &[HalfOfDay],
                HalfOfDay => &[ClockHour],
                Minute => &[Hour, ClockHour],
                Second => &[Minute],
            };
            needed.iter().any(|needed| self.parts.contains(needed))
        })
    }
}

impl<'a> Reading<'a> {
    fn after(mut self, tokens: &[Token]) -> Option<Self> {
        for token in tokens {
            match token {
                Token::Literal(literal) => self.rest = self.rest.strip_prefix(*literal)?,
                // A sign lets a year be longer.
                Token::Number { part: Part::Year, min_digits, .. } if self.rest.starts_with(['+', '-']) => {
                    let sign = if self.take(1)? == "-" { -1 } else { 1 };
                    let year = self.digits(*min_digits, 9)?.parse::<i32>().ok()?;
                    self.parts[Part::Year as usize] = Some(sign * year);
                }
                Token::Number { part, min_digits, max_digits } => {
                    self.parts[*part as usize] = Some(self.digits(*min_digits, *max_digits)?.parse().ok()?);
                }
                Token::Name { part, names, short } => {
                    let spelled = names.iter().map(|name| name.get(..3).filter(|_| *short).unwrap_or(name));
                    let (name, number) = spelled.zip(1..).find(|(name, _)| self.rest.starts_with(name))?;
                    self.take(name.len())?;
                    self.parts[*part as usize] = Some(number);
                }
                Token::Fraction => {
                    let digits = self.digits(1, 9)?;
                    self.nanos = digits.parse::<i128>().ok()? * 10_i128.pow(9 - digits.len() as u32);
                }
                Token::Zone => {
                    let in_offset = |c: char| c.is_ascii_digit() || "+-:".contains(c);
                    let is_named = self.rest.starts_with(|c: char| c.is_ascii_alphabetic());
                    let belongs = |c: char| in_offset(c) || (is_named && (c.is_ascii_alphabetic() || "/_".contains(c)));
                    let length = self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len());
                    self.zone = Some(self.take(length).filter(|zone| !zone.is_empty())?);
                }
                Token::Optional(inner) => self = self.after(inner).unwrap_or(self),
            }
        }
        Some(self)
    }

    fn take(&mut self, length: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    fn digits(&mut self, min: usize, max: usize) -> Option<&'a str> {
        let length = self.rest.bytes().take(max).take_while(u8::is_ascii_digit).count();
        self.take(length).filter(|_| length >= min)
    }

    fn instant(self) -> Option<i128> {
        if !self.rest.is_empty() {
            return None;
        }
        let part = |part: Part| self.parts[part as usize];
        // The server drops a year that has a time but no month.
        if part(Part::Year).and(part(Part::Hour)).is_some() && part(Part::Month).or(part(Part::DayOfYear)).is_none() {
            return None;
        }
        let year = part(Part::Year).or(part(Part::YearOfCentury).map(|year| 2000 + year)).unwrap_or(1970);
        let (month, day) = (part(Part::Month).unwrap_or(1), part(Part::Day).unwrap_or(1));
        let days = match part(Part::DayOfYear) {
            Some(day) => Some(CivilDate::new(year, 1, 1)?.to_days() + i64::from(day) - 1)
                .filter(|days| CivilDate::from_days(*days).year == year)?,
            None => CivilDate::new(year, month.try_into().ok()?, day.try_into().ok()?)?.to_days(),
        };
        let on_clock = part(Part::ClockHour).zip(part(Part::HalfOfDay)).map(|(hour, half)| hour % 12 + (half - 1) * 12);
        let hour = part(Part::Hour).or(on_clock).unwrap_or(0);
        let (minute, second) = (part(Part::Minute).unwrap_or(0), part(Part::Second).unwrap_or(0));
        if hour > 23 || minute > 59 || second > 59 {
            return None;
        }
        let local = days * SECONDS_PER_DAY + i64::from(hour * 3600 + minute * 60 + second);
        let seconds = self.zone.map_or(Some(local), |zone| to_utc(local, zone))?;
        Some(i128::from(seconds) * NANOS_PER_SECOND + self.nanos)
    }
}

fn to_utc(local_seconds: i64, zone: &str) -> Option<i64> {
    let offset = ["Z", "UTC", "GMT"].iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(zone);
    if offset.is_empty() {
        return Some(local_seconds);
    }
    if let Some(digits) = offset.strip_prefix(['+', '-']) {
        let digits = digits.replace(':', "");
        let padding = [(2, 10_000), (4, 100), (6, 1)].into_iter().find(|(length, _)| *length == digits.len())?.1;
        let number = i64::from(digits.parse::<u32>().ok()?) * padding;
        let seconds = number / 10_000 * 3600 + number / 100 % 100 * 60 + number % 100;
        return Some(if offset.starts_with('-') { local_seconds + seconds } else { local_seconds - seconds });
    }
    let local: DateTime = TimeZone::UTC.to_datetime(jiff::Timestamp::from_second(local_seconds).ok()?);
    Some(TimeZone::get(zone).ok()?.to_timestamp(local).ok()?.as_second())
}

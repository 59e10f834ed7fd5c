//! Compiles the three notations for patterns.

use itertools::Itertools;
use lakegate_types::{Result, bail, error};

use super::Field::{self, *};
use super::Step;

/// The most digits of a year whose end the pattern marks.
const LONG_YEAR: usize = 9;

fn number(field: Field, width: usize) -> Step {
    let most = match field {
        DayOfWeek => 1,
        DayOfYear => 3,
        _ => 2,
    };
    Step::Number { field, width, most: width.max(most) }
}

fn push_literal(steps: &mut Vec<Step>, letter: char) {
    match steps.last_mut() {
        Some(Step::Literal(text)) => text.push(letter),
        _ => steps.push(Step::Literal(letter.into())),
    }
}

/// As in `%Y-%m-%d`.
pub(super) fn mysql(pattern: &str, _: i64) -> Result<Vec<Step>> {
    // Trino reads this one pattern as it reads a date literal.
    let most_year_digits = if pattern == "%Y-%m-%d" { LONG_YEAR } else { 4 };
    let (mut steps, mut letters) = (Vec::new(), pattern.chars());
    while let Some(letter) = letters.next() {
        if letter != '%' {
            push_literal(&mut steps, letter);
            continue;
        }
        let step = match letters.next() {
            None => break,
            Some('Y') => Step::Number { field: Year, width: 4, most: most_year_digits },
            Some('y') => Step::TwoDigitYear { field: Year, first: 1970, lenient: false },
            Some('x') => number(WeekYear, 4),
            Some('M') => Step::Name { field: Month, long: true },
            Some('b') => Step::Name { field: Month, long: false },
            Some('m') => number(Month, 2),
            Some('c') => number(Month, 1),
            Some('v') => number(Week, 2),
            Some('j') => number(DayOfYear, 3),
            Some('d') => number(DayOfMonth, 2),
            Some('e') => number(DayOfMonth, 1),
            Some('W') => Step::Name { field: DayOfWeek, long: true },
            Some('a') => Step::Name { field: DayOfWeek, long: false },
            Some('p') => Step::Name { field: HalfDay, long: true },
            Some('H') => number(Hour, 2),
            Some('k') => number(Hour, 1),
            Some('h' | 'I') => number(ClockHourOfHalfDay, 2),
            Some('l') => number(ClockHourOfHalfDay, 1),
            Some('i') => number(Minute, 2),
            Some('S' | 's') => number(Second, 2),
            Some('f') => Step::Fraction { width: 6, most: 9 },
            Some(clock @ ('r' | 'T')) => {
                steps.extend(mysql(if clock == 'r' { "%h:%i:%s %p" } else { "%H:%i:%s" }, 0)?);
                continue;
            }
            Some(letter @ ('D' | 'U' | 'u' | 'V' | 'w' | 'X')) => {
                bail!(InvalidFunctionArgument, "%{letter} not supported in date format string")
            }
            Some(letter) => Step::Literal(letter.into()),
        };
        steps.push(step);
    }
    Ok(steps)
}

/// As in `yyyy-MM-dd'T'HH`.
pub(super) fn joda(pattern: &str, this_year: i64) -> Result<Vec<Step>> {
    let (mut steps, mut letters, mut is_quoted) = (Vec::new(), pattern.chars().peekable(), false);
    while let Some(letter) = letters.next() {
        if letter == '\'' && letters.next_if_eq(&'\'').is_none() {
            is_quoted = !is_quoted;
        } else if is_quoted || !letter.is_ascii_alphabetic() {
            push_literal(&mut steps, letter);
        } else {
            let count = 1 + letters.peeking_take_while(|next| *next == letter).count();
            let is_month_name = letters.clone().take(3).eq(['M'; 3]);
            let number_follows =
                !is_month_name && letters.peek().is_some_and(|next| "CxyYMwDdeHkKhmsS".contains(*next));
            let step = joda_step(letter, count, number_follows, this_year);
            steps.push(step.ok_or_else(|| error!(InvalidFunctionArgument, "Illegal pattern component: {letter}"))?);
        }
    }
    Ok(steps)
}

fn joda_step(letter: char, count: usize, number_follows: bool, this_year: i64) -> Option<Step> {
    let year = |field| match count {
        2 => {
            let field = if field == YearOfEra { Year } else { field };
            Step::TwoDigitYear { field, first: this_year - 80, lenient: !number_follows }
        }
        _ => Step::Number { field, width: count, most: if number_follows { count } else { count.max(LONG_YEAR) } },
    };
    Some(match letter {
        'G' => Step::Name { field: Era, long: true },
        'C' => Step::Number { field: Century, width: count, most: count },
        'y' => year(Year),
        'Y' => year(YearOfEra),
        'x' => year(WeekYear),
        'M' if count >= 3 => Step::Name { field: Month, long: count > 3 },
        'M' => number(Month, count),
        'w' => number(Week, count),
        'D' => number(DayOfYear, count),
        'd' => number(DayOfMonth, count),
        'e' => number(DayOfWeek, count),
        'E' => Step::Name { field: DayOfWeek, long: count > 3 },
        'a' => Step::Name { field: HalfDay, long: true },
        'H' => number(Hour, count),
        'k' => number(ClockHour, count),
        'K' => number(HourOfHalfDay, count),
        'h' => number(ClockHourOfHalfDay, count),
        'm' => number(Minute, count),
        's' => number(Second, count),
        'S' => Step::Fraction { width: count, most: count },
        'Z' if count >= 3 => Step::ZoneId,
        'Z' => Step::Offset { colon: count == 2 },
        'z' => Step::ZoneName { long: count > 3 },
        _ => return None,
    })
}

/// As in `yyyy/mm/dd hh24:mi:ss`.
pub(super) fn teradata(pattern: &str, _: i64) -> Result<Vec<Step>> {
    let words = [
        ("yyyy", Year),
        ("yy", Year),
        ("mm", Month),
        ("dd", DayOfMonth),
        ("hh24", Hour),
        ("hh", HourOfHalfDay),
        ("mi", Minute),
        ("ss", Second),
    ];
    let (mut steps, mut rest) = (Vec::new(), pattern);
    while let Some(letter) = rest.chars().next() {
        let word = words.into_iter().find(|(word, _)| rest.starts_with(word));
        match word {
            Some(("yyyy", field)) => steps.push(number(field, 4)),
            Some(("yy", field)) => steps.push(Step::TwoDigitYear { field, first: 2000, lenient: false }),
            Some((_, field)) => steps.push(number(field, 2)),
            None if "-/,.;: \t\r\n".contains(letter) => push_literal(&mut steps, letter),
            None => bail!(
                InvalidFunctionArgument,
                "Failed to tokenize string [{letter}] at offset [{}]",
                pattern.len() - rest.len()
            ),
        }
        rest = rest.get(word.map_or(1, |(word, _)| word.len())..).unwrap_or_default();
    }
    Ok(steps)
}

//! Interval literals.

use lakegate_plan::Expr;
use lakegate_syntax::ast::{IntervalField, IntervalQualifier};
use lakegate_types::{Result, Type, Value, bail, error};

/// A field, the character before it, and its length in months or milliseconds.
type Unit = (IntervalField, char, i64);

const YEAR_TO_MONTH: &[Unit] = &[(IntervalField::Year, ' ', 12), (IntervalField::Month, '-', 1)];
const DAY_TO_SECOND: &[Unit] = &[
    (IntervalField::Day, ' ', 86_400_000),
    (IntervalField::Hour, ' ', 3_600_000),
    (IntervalField::Minute, ':', 60_000),
    (IntervalField::Second, ':', 1_000),
];

pub(super) fn literal(text: &str, negative: bool, qualifier: IntervalQualifier) -> Result<Expr> {
    if qualifier.precision.or(qualifier.fractional_precision).is_some() {
        bail!(NotSupported, "Only INTERVAL literals with default precision are supported")
    }
    let (ty, family) = match qualifier.from {
        IntervalField::Year | IntervalField::Month => (Type::IntervalYearMonth, YEAR_TO_MONTH),
        _ => (Type::IntervalDaySecond, DAY_TO_SECOND),
    };
    let position = |field| family.iter().position(|unit| unit.0 == field);
    let range = position(qualifier.from).zip(position(qualifier.to.unwrap_or(qualifier.from)));
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let amount = range
        .and_then(|(first, last)| amount(unsigned, family.get(first..=last)?))
        .map(|amount| if negative == text.starts_with('-') { amount } else { -amount })
        .filter(|amount| ty == Type::IntervalDaySecond || i32::try_from(*amount).is_ok())
        .ok_or_else(|| error!(InvalidLiteral, "Invalid INTERVAL {qualifier} value: {text}"))?;
    Ok(Expr::literal(Value::Int(amount), ty))
}

/// The text may end after any field. Digits beyond milliseconds are dropped.
fn amount(mut text: &str, units: &[Unit]) -> Option<i64> {
    let mut total = 0;
    for (position, &(field, separator, size)) in units.iter().enumerate() {
        if position > 0 {
            text = text.strip_prefix(separator)?;
        }
        let (digits, rest) = split_digits(text)?;
        let fraction = rest.strip_prefix('.').filter(|_| field == IntervalField::Second);
        if !digits.is_empty() || fraction.is_none() {
            total += i64::from(digits.parse::<i32>().ok()?) * size;
        }
        text = rest;
        if let Some(fraction) = fraction {
            let (digits, rest) = split_digits(fraction)?;
            total += format!("{digits:0<3.3}").parse::<i64>().ok()?;
            text = rest;
        }
        if text.is_empty() {
            return Some(total);
        }
    }
    None
}

fn split_digits(text: &str) -> Option<(&str, &str)> {
    text.split_at_checked(text.bytes().take_while(u8::is_ascii_digit).count())
}

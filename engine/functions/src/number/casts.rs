//! Casts from and to `number`, apart from those of `json`.

use std::fmt;
use std::str::FromStr;

use lakegate_types::number_form::{NAN, Parts, write_text};
use lakegate_types::text::write_java_float;
use lakegate_types::{Result, Type, bail, error};

use super::Number;
use crate::cast::{Cast, ascii_digits, check_length, out_of_range, range};
use crate::kernel::{Unscaled, rows, writing};

pub(crate) fn find(from: &Type, to: &Type) -> Option<Cast> {
    let to = to.clone();
    Some(Cast::Kernel(match (from, &to) {
        (Type::Boolean, Type::Number) => {
            writing(|value: bool, out: &mut Vec<u8>| Number::integer(value.into()).store(out))
        }
        (Type::Real, Type::Number) => writing(|value: f32, out: &mut Vec<u8>| from_float(value, out)),
        (Type::Double, Type::Number) => writing(|value: f64, out: &mut Vec<u8>| from_float(value, out)),
        (Type::Varchar(_) | Type::Char(_), Type::Number) => {
            writing(|text: &str, out: &mut Vec<u8>| from_text(text.trim_matches(|letter| letter <= ' '), out))
        }
        (_, Type::Number) => {
            let scale = from.as_decimal()?.1.into();
            writing(move |Unscaled(value), out: &mut Vec<u8>| Number::Finite(value.into(), scale).store(out))
        }
        (Type::Number, Type::Real) => rows(|value: &[u8]| to_float::<f32>(value)),
        (Type::Number, Type::Double) => rows(|value: &[u8]| to_float::<f64>(value)),
        (Type::Number, Type::Varchar(_)) => writing(move |value: &[u8], out: &mut String| {
            _ = write_text(out, value);
            check_length(out, &to)
        }),
        (Type::Number, _) => {
            let (scale, range) = (to.as_decimal()?.1, range(&to));
            rows(move |value: &[u8]| -> Result<Unscaled> {
                if value == NAN {
                    bail!(InvalidCastArgument, "Cannot cast NaN to {to}");
                }
                let unscaled = Number::read(value).unscaled(scale).filter(|unscaled| range.contains(unscaled));
                unscaled.map(Unscaled).ok_or_else(|| out_of_range(text(value), &to))
            })
        }
        _ => return None,
    }))
}

fn text(value: &[u8]) -> String {
    let mut text = String::new();
    _ = write_text(&mut text, value);
    text
}

fn to_float<F: FromStr>(value: &[u8]) -> Option<F> {
    text(value).parse().ok()
}

/// Takes the shortest digits that read back as the value.
fn from_float<F: Copy + Into<f64> + fmt::UpperExp + fmt::Debug>(value: F, out: &mut Vec<u8>) -> Result<()> {
    let mut text = String::new();
    _ = write_java_float(&mut text, value);
    from_text(&text, out)
}

fn from_text(text: &str, out: &mut Vec<u8>) -> Result<()> {
    let stored = parse(&ascii_digits(text)).and_then(|parts| parts.store(out));
    stored.ok_or_else(|| error!(InvalidCastArgument, "Cannot cast '{text}' to number"))
}

/// Keeps the digits and the scale as they are written.
fn parse(text: &str) -> Option<Parts> {
    if matches!(text, "NaN" | "Infinity" | "+Infinity" | "-Infinity") {
        return text.parse().ok().map(Parts::NonFinite);
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = whole.chars().chain(fraction.chars()).map(|digit| Some(digit.to_digit(10)? as u8));
    let digits = digits.collect::<Option<Vec<_>>>().filter(|digits| !digits.is_empty())?;
    let scale = fraction.len() as i64 - i64::from(exponent.parse::<i32>().ok()?);
    Some(Parts::Finite { negative: text.starts_with('-'), digits, scale })
}

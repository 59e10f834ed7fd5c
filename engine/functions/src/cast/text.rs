//! Casts from and to `varchar` and `char`.

use std::fmt::{self, Write};
use std::str::FromStr;
use std::sync::Arc;

use arrow::array::AsArray;
use lakegate_types::text::{write_decimal, write_java_float};
use lakegate_types::{Error, Result, Type, bail, error};

use super::numbers::range;
use super::{Cast, ascii_digits};
use crate::decimal::{self, Unreadable};
use crate::kernel::{Kernel, Unscaled, arrays, rows, writing};
use crate::strings::{first_chars, pad_char};

pub(super) fn find(from: &Type, to: &Type) -> Option<Cast> {
    use Type::*;
    Some(match (from, to) {
        (Varchar(_), Varchar(None)) => Cast::Relabel,
        (Varchar(Some(from)), Varchar(Some(to))) | (Char(from), Char(to)) if from <= to => Cast::Relabel,
        (Varchar(_), &Varchar(Some(length))) => Cast::Kernel(truncate(length, false)),
        (Varchar(_) | Char(_), &Char(length)) => Cast::Kernel(truncate(length, true)),
        (&Char(from), &Varchar(to)) => Cast::prepared(move |environment| {
            let length = from.min(to.unwrap_or(from));
            Ok(match environment.dialect.legacy_varchar_to_char {
                true => writing(move |text: &str, out: &mut String| {
                    pad_char(first_chars(text, length as usize), length, out);
                }),
                false if length < from => truncate(length, false),
                false => arrays(|input| input.array(0)).cheap().infallible(),
            })
        }),
        (&Char(length), Varbinary) => {
            let mut padded = String::new();
            Cast::Kernel(writing(move |text: &str, out: &mut Vec<u8>| {
                padded.clear();
                pad_char(text, length, &mut padded);
                out.extend(padded.as_bytes());
            }))
        }
        (Varchar(_), _) => Cast::Kernel(from_varchar(to.clone())?),
        (_, Varchar(_)) => Cast::Kernel(to_varchar(from, to.clone())?),
        _ => return None,
    })
}

fn truncate(length: u32, trims_spaces: bool) -> Kernel {
    // The bound lets the closure return a borrow.
    fn slicing<F: Fn(&str) -> &str>(function: F) -> F {
        function
    }
    rows(slicing(move |text| {
        let text = first_chars(text, length as usize);
        if trims_spaces { text.trim_end_matches(' ') } else { text }
    }))
}

fn from_varchar(to: Type) -> Option<Kernel> {
    Some(match to {
        Type::Varbinary => {
            arrays(|input| Ok(Arc::new(input.array(0)?.as_string_view().clone().to_binary_view()))).cheap().infallible()
        }
        Type::Boolean => rows(move |text: &str| parse_boolean(text).ok_or_else(|| unreadable(text, &to))),
        Type::Real => rows(move |text: &str| parse_float::<f32>(text).ok_or_else(|| unreadable(text, &to))),
        Type::Double => rows(move |text: &str| parse_float::<f64>(text).ok_or_else(|| unreadable(text, &to))),
        Type::Decimal { precision, scale } => rows(move |text: &str| {
            decimal::parse(&ascii_digits(text), precision, scale).map(Unscaled).map_err(|problem| match problem {
                Unreadable::NotANumber => unreadable(text, &to),
                Unreadable::TooLarge => error!(InvalidCastArgument, "Cannot cast '{text}' to {to}: it is too large"),
            })
        }),
        _ if to.is_integer() => {
            let range = range(&to);
            rows(move |text: &str| {
                let number = ascii_digits(trim(text)).parse::<i64>().ok().map(i128::from);
                number.filter(|number| range.contains(number)).map(Unscaled).ok_or_else(|| unreadable(text, &to))
            })
        }
        _ => return None,
    })
}

fn unreadable(text: &str, to: &Type) -> Error {
    error!(InvalidCastArgument, "Cannot cast '{text}' to {to}")
}

/// Java's `trim`.
fn trim(text: &str) -> &str {
    text.trim_matches(|letter| letter <= ' ')
}

fn parse_boolean(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    is_any(["true", "t", "1"]).then_some(true).or_else(|| is_any(["false", "f", "0"]).then_some(false))
}

/// Reads what Java's `Double.parseDouble` does.
pub fn parse_float<F: FromStr>(text: &str) -> Option<F> {
    let text = trim(text);
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if matches!(unsigned, "NaN" | "Infinity") {
        return text.parse().ok();
    }
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return None;
    }
    let suffix = usize::from(text.ends_with(['d', 'D', 'f', 'F']));
    match unsigned[..unsigned.len() - suffix].split_at_checked(2) {
        Some(("0x" | "0X", hexadecimal)) => {
            let magnitude = parse_hexadecimal(hexadecimal)?;
            format!("{:e}", if text.starts_with('-') { -magnitude } else { magnitude }).parse().ok()
        }
        _ => text[..text.len() - suffix].parse().ok(),
    }
}

/// Reads `1.8p3`, which is one and a half times two to the third.
fn parse_hexadecimal(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut bits = None;
    for digit in whole.chars().chain(fraction.chars()) {
        let (digit, so_far) = (u64::from(digit.to_digit(16)?), bits.unwrap_or(0_u64));
        // Digits past 60 bits matter only to the rounding.
        let is_full = so_far >> 60 != 0;
        exponent += if is_full { 4 } else { 0 };
        bits = Some(if is_full { so_far | u64::from(digit != 0) } else { so_far << 4 | digit });
    }
    Some(libm::ldexp(bits? as f64, exponent.clamp(-10_000, 10_000) as i32))
}

fn to_varchar(from: &Type, to: Type) -> Option<Kernel> {
    Some(match from {
        Type::Boolean => writing(move |value: bool, out: &mut String| bounded(write!(out, "{value}"), out, &to)),
        Type::Real => writing(move |value: f32, out: &mut String| bounded(write_real(out, value), out, &to)),
        Type::Double => writing(move |value: f64, out: &mut String| bounded(write_double(out, value), out, &to)),
        Type::Decimal { scale, .. } => {
            let scale = *scale;
            writing(move |Unscaled(value), out: &mut String| bounded(write_decimal(out, value, scale), out, &to))
        }
        _ if from.is_integer() => writing(move |Unscaled(value), out: &mut String| {
            out.push_str(itoa::Buffer::new().format(value as i64));
            check_length(out, &to)
        }),
        _ => return None,
    })
}

pub(super) fn bounded(written: fmt::Result, text: &str, to: &Type) -> Result<fmt::Result> {
    check_length(text, to).map(|()| written)
}

/// Refuses the text of a value that is too long for the `varchar` that it is cast to.
#[inline]
pub fn check_length(text: &str, to: &Type) -> Result<()> {
    match *to {
        Type::Varchar(Some(length)) if first_chars(text, length as usize).len() < text.len() => {
            bail!(InvalidCastArgument, "Value {text} cannot be represented as {to}")
        }
        _ => Ok(()),
    }
}

/// Writes a `double` as a cast to `varchar` does: `1.5E0`.
pub fn write_double(out: &mut String, value: f64) -> fmt::Result {
    write_scientific(out, value, |out| {
        let start = out.len();
        write_java_float(out, value)?;
        if out[start..].contains('E') {
            return Ok(());
        }
        // The same digits, with the point moved to just after the first.
        let point = out.rfind('.').ok_or(fmt::Error)?;
        out.remove(point);
        let first = start + out[start..].find(|digit| matches!(digit, '1'..='9')).ok_or(fmt::Error)?;
        out.insert(first + 1, '.');
        out.replace_range(start + usize::from(value < 0.0)..first, "");
        write!(out, "E{}", point as isize - first as isize - 1)
    })
}

/// Writes a `real` as a cast to `varchar` does, with at most seven digits.
pub fn write_real(out: &mut String, value: f32) -> fmt::Result {
    write_scientific(out, value.into(), |out| match value.abs().to_bits() {
        1 => write!(out, "{value:.1E}"),
        // Trino rounds the shortest text, not the exact value.
        _ => write!(out, "{:.6E}", ryu::Buffer::new().format(value).parse::<f64>().map_err(|_| fmt::Error)?),
    })
}

fn write_scientific(out: &mut String, value: f64, digits: impl FnOnce(&mut String) -> fmt::Result) -> fmt::Result {
    if value.is_infinite() {
        return out.write_str(if value < 0.0 { "-Infinity" } else { "Infinity" });
    }
    if value == 0.0 || value.is_nan() {
        return write!(out, "{value:E}");
    }
    let start = out.len();
    digits(out)?;
    // The fraction has no trailing zeros, but at least one digit.
    let end = out.rfind('E').ok_or(fmt::Error)?;
    let mantissa = out[start..end].trim_end_matches('0').trim_end_matches('.');
    let filler = if mantissa.contains('.') { "" } else { ".0" };
    out.replace_range(start + mantissa.len()..end, filler);
    Ok(())
}

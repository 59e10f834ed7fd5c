//! Numbers with units: `format_number` and `parse_data_size`.

use std::fmt::{self, Write};

use lakegate_types::{Result, error};
use num_bigint::BigUint;
use num_traits::ToPrimitive;

use crate::Registry;
use crate::kernel::{rows, writing};

pub(super) fn register(registry: &mut Registry) {
    registry.add("format_number(bigint) -> varchar", writing(format_number));
    registry.add(
        "format_number(double) -> varchar",
        writing(|count: f64, out: &mut String| format_number(count as i64, out)),
    );
    registry.add("parse_data_size|parse_presto_data_size(varchar(x)) -> decimal(38, 0)", rows(parse_data_size));
}

fn format_number(count: i64, out: &mut String) -> fmt::Result {
    let (mut value, mut unit) = (count as f64, "");
    for larger in ["K", "M", "B", "T", "Q"] {
        if value.abs() >= 1000.0 {
            (value, unit) = (value / 1000.0, larger);
        }
    }
    let decimals = usize::from(value < 10.0) + usize::from(value < 100.0);
    // Rust rounds an exact half to even, and Trino away from zero.
    let value = if (value * 8.0).fract() == 0.0 { value.abs().next_up().copysign(value) } else { value };
    write!(out, "{value:.decimals$}")?;
    if decimals > 0 {
        out.truncate(out.trim_end_matches('0').trim_end_matches('.').len());
    }
    out.write_str(unit)
}

fn parse_data_size(text: &str) -> Result<i128> {
    const UNITS: [&str; 9] = ["B", "kB", "MB", "GB", "TB", "PB", "EB", "ZB", "YB"];
    /// Digits past these change no byte of a yottabyte, which has 80 bits.
    const FRACTION_DIGITS: usize = 80;
    let invalid = || error!(InvalidFunctionArgument, "Invalid data size: '{text}'");
    let unit = text.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    let power = UNITS.iter().position(|known| *known == unit).ok_or_else(invalid)?;
    let number = &text[..text.len() - unit.len()];
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || whole.len() + fraction.len() == 0 {
        return Err(invalid());
    }
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.get(..FRACTION_DIGITS).unwrap_or(fraction));
    let digits = (whole.len() <= 38).then(|| format!("0{whole}{fraction}").parse::<BigUint>().ok()).flatten();
    let bytes = digits
        .and_then(|digits| ((digits << (10 * power)) / BigUint::from(10_u8).pow(fraction.len() as u32)).to_i128());
    bytes
        .filter(|bytes| *bytes < 10_i128.pow(38))
        .ok_or_else(|| error!(NumericValueOutOfRange, "Value out of range: '{text}'"))
}

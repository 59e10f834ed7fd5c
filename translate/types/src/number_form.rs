//! The bytes of a `number`. Each value has one form, and forms sort as their values do, with NaN last.
//!
//! The first byte is the value's class. A finite value other than zero goes on with the exponent of its first digit
//! (16 bits, biased), and then its digits in pairs, without trailing zeros. A negative value has all those bytes
//! inverted and ends in `0xFF`, so that more digits sort earlier. Up to 16 digits fit inside an Arrow view.

use std::fmt::{self, Write};
use std::ops::RangeInclusive;

/// A value with more significant digits is rounded, with halves away from zero.
pub const MAX_DIGITS: usize = 200;
/// The scales that a value may have once its trailing zeros are gone.
pub const SCALES: RangeInclusive<i64> = -16_384..=16_383;
pub const NAN: &[u8] = &[NOT_A_NUMBER];

const NEGATIVE_INFINITY: u8 = 1;
const NEGATIVE: u8 = 2;
const ZERO: u8 = 3;
const POSITIVE: u8 = 4;
const POSITIVE_INFINITY: u8 = 5;
const NOT_A_NUMBER: u8 = 6;
const EXPONENT_BIAS: i64 = 1 << 15;

/// A `number`, taken apart.
pub enum Parts {
    /// NaN or an infinity.
    NonFinite(f64),
    /// The value is `digits`, each 0 to 9, times ten to the power of `-scale`. Zero needs no digits.
    Finite { negative: bool, digits: Vec<u8>, scale: i64 },
}

impl Parts {
    /// The digits come without leading or trailing zeros.
    pub fn read(bytes: &[u8]) -> Self {
        let (negative, exponent, pairs) = match *bytes {
            [POSITIVE, high, low, ref pairs @ ..] => (false, [high, low], pairs),
            [NEGATIVE, high, low, ref pairs @ .., _] => (true, [!high, !low], pairs),
            [ZERO] => return Self::Finite { negative: false, digits: Vec::new(), scale: 0 },
            [NEGATIVE_INFINITY] => return Self::NonFinite(f64::NEG_INFINITY),
            [POSITIVE_INFINITY] => return Self::NonFinite(f64::INFINITY),
            _ => return Self::NonFinite(f64::NAN),
        };
        let pairs = pairs.iter().map(|&pair| if negative { !(pair + 1) } else { pair });
        let mut digits: Vec<u8> = pairs.flat_map(|pair| [pair / 10, pair % 10]).collect();
        digits.pop_if(|last| *last == 0);
        let scale = digits.len() as i64 - 1 - (i64::from(u16::from_be_bytes(exponent)) - EXPONENT_BIAS);
        Self::Finite { negative, digits, scale }
    }

    /// Appends the stored form. `None` if the scale is not in [`SCALES`].
    pub fn store(self, out: &mut Vec<u8>) -> Option<()> {
        let (negative, mut digits, scale) = match self {
            Self::Finite { negative, digits, scale } => (negative, digits, scale),
            Self::NonFinite(value) => {
                let infinity = if value < 0.0 { NEGATIVE_INFINITY } else { POSITIVE_INFINITY };
                out.push(if value.is_nan() { NOT_A_NUMBER } else { infinity });
                return Some(());
            }
        };
        let Some(first) = digits.iter().position(|&digit| digit != 0) else {
            out.push(ZERO);
            return Some(());
        };
        digits.drain(..first);
        let exponent = digits.len() as i64 - 1 - scale + i64::from(round_to_limit(&mut digits));
        SCALES.contains(&(digits.len() as i64 - 1 - exponent)).then_some(())?;
        let exponent = (exponent + EXPONENT_BIAS) as u16;
        let pairs = digits.chunks(2).map(|pair| pair[0] * 10 + pair.get(1).unwrap_or(&0));
        if negative {
            out.push(NEGATIVE);
            out.extend((!exponent).to_be_bytes());
            // Less one, since an inverted pair of zeros would be the closing byte.
            out.extend(pairs.map(|pair| !pair - 1).chain([u8::MAX]));
        } else {
            out.push(POSITIVE);
            out.extend(exponent.to_be_bytes().into_iter().chain(pairs));
        }
        Some(())
    }
}

/// Leaves at most [`MAX_DIGITS`], without trailing zeros. Tells whether a carry made the value a digit longer.
fn round_to_limit(digits: &mut Vec<u8>) -> bool {
    let rounds_up = digits.get(MAX_DIGITS).is_some_and(|&digit| digit >= 5);
    digits.truncate(MAX_DIGITS);
    while digits.pop_if(|last| *last == if rounds_up { 9 } else { 0 }).is_some() {}
    let carried = digits.is_empty();
    match digits.last_mut() {
        Some(last) => *last += u8::from(rounds_up),
        None => digits.push(1),
    }
    carried
}

/// Writes a stored value as Java's `BigDecimal` does: `1.5`, but `1E+2` and `1E-7`.
pub fn write_text(out: &mut impl Write, bytes: &[u8]) -> fmt::Result {
    let (negative, digits, scale) = match Parts::read(bytes) {
        Parts::NonFinite(value) if value.is_nan() => return out.write_str("NaN"),
        Parts::NonFinite(value) => return out.write_str(if value < 0.0 { "-Infinity" } else { "+Infinity" }),
        Parts::Finite { digits, .. } if digits.is_empty() => return out.write_char('0'),
        Parts::Finite { negative, digits, scale } => (negative, digits, scale),
    };
    let exponent = digits.len() as i64 - 1 - scale;
    let is_plain = scale >= 0 && exponent >= -6;
    let before_point = if is_plain { exponent + 1 } else { 1 };
    out.write_str(if negative { "-" } else { "" })?;
    if before_point <= 0 {
        out.write_str("0.")?;
        (before_point..0).try_for_each(|_| out.write_char('0'))?;
    }
    for (index, digit) in (0..).zip(digits) {
        out.write_str(if index > 0 && index == before_point { "." } else { "" })?;
        out.write_char(char::from(b'0' + digit))?;
    }
    if is_plain { Ok(()) } else { write!(out, "E{exponent:+}") }
}

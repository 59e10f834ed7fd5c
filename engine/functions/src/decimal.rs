//! Arithmetic on unscaled decimals. Rounding is half away from zero.

use std::str::FromStr;

use arrow::datatypes::i256;
use lakegate_types::Type;

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// Ten to a power of at most 38.
#[inline]
pub fn power_of_ten(exponent: u8) -> i128 {
    POWERS_OF_TEN[usize::from(exponent.min(Type::MAX_DECIMAL_PRECISION))]
}

/// Ten to a power of at most 76.
pub(crate) fn big_power_of_ten(exponent: u8) -> i256 {
    i256::from_i128(10).wrapping_pow(exponent.into())
}

/// The precision and scale of an integer or decimal type.
pub(crate) fn digits(ty: &Type) -> (u8, u8) {
    ty.as_decimal().unwrap_or((1, 0))
}

#[inline]
pub fn fits(unscaled: i128, precision: u8) -> bool {
    unscaled.unsigned_abs() < power_of_ten(precision).unsigned_abs()
}

/// The divisor must not be zero.
#[inline]
pub fn divide_rounded(dividend: i128, divisor: i128) -> i128 {
    let (numerator, denominator) = (dividend.unsigned_abs(), divisor.unsigned_abs());
    let numerator = numerator + denominator / 2;
    // 64-bit division is several times faster.
    let quotient = match (u64::try_from(numerator), u64::try_from(denominator)) {
        (Ok(numerator), Ok(denominator)) => i128::from(numerator / denominator),
        _ => (numerator / denominator) as i128,
    };
    if (dividend < 0) == (divisor < 0) { quotient } else { quotient.wrapping_neg() }
}

/// [`divide_rounded`] in 256 bits, if the result fits 128.
pub(crate) fn big_divide_rounded(dividend: i256, divisor: i256) -> Option<i128> {
    let (numerator, denominator) = (dividend.checked_abs()?, divisor.checked_abs()?);
    let quotient = numerator.checked_add(denominator >> 1)?.checked_div(denominator)?.to_i128()?;
    Some(if dividend.is_negative() == divisor.is_negative() { quotient } else { -quotient })
}

/// The same number at another scale, if that fits 128 bits.
#[inline]
pub fn rescale(unscaled: i128, from: u8, to: u8) -> Option<i128> {
    match to.checked_sub(from) {
        Some(0) => Some(unscaled),
        Some(added) => unscaled.checked_mul(power_of_ten(added)),
        None => Some(divide_rounded(unscaled, power_of_ten(from - to))),
    }
}

/// The nearest `double`.
#[inline]
pub fn to_double(unscaled: i128, scale: u8) -> f64 {
    // A quotient of two exactly held numbers is rounded correctly.
    if unscaled.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS && scale <= 18 {
        return unscaled as i64 as f64 / power_of_ten(scale) as i64 as f64;
    }
    through_text(unscaled, scale)
}

/// The nearest `real`.
pub fn to_real(unscaled: i128, scale: u8) -> f32 {
    if unscaled.unsigned_abs() <= 1 << f32::MANTISSA_DIGITS && scale <= 10 {
        return unscaled as i64 as f32 / power_of_ten(scale) as i64 as f32;
    }
    through_text(unscaled, scale)
}

fn through_text<F: FromStr + Default>(unscaled: i128, scale: u8) -> F {
    format!("{unscaled}e-{scale}").parse().unwrap_or_default()
}

/// Why a text is no decimal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unreadable {
    NotANumber,
    TooLarge,
}

/// Reads what Java's `BigDecimal` does, such as `-1.5`, `.5` or `1e3`, and rounds it to `scale`.
pub fn parse(text: &str, precision: u8, scale: u8) -> Result<i128, Unreadable> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (mantissa, exponent) = match unsigned.bytes().position(|byte| matches!(byte, b'e' | b'E')) {
        Some(at) => (&unsigned[..at], unsigned[at + 1..].parse::<i32>().map_err(|_| Unreadable::NotANumber)?),
        None => (unsigned, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut digits = whole.bytes().chain(fraction.bytes()).map(|byte| byte.wrapping_sub(b'0'));
    if whole.len() + fraction.len() == 0 || digits.clone().any(|digit| digit > 9) {
        return Err(Unreadable::NotANumber);
    }
    let kept = whole.len() as i64 + i64::from(exponent) + i64::from(scale);
    let Ok(kept) = usize::try_from(kept) else { return Ok(0) };
    // After 38 appended zeros, any number but zero is too large.
    let zeros = kept.saturating_sub(whole.len() + fraction.len()).min(Type::MAX_DECIMAL_PRECISION.into());
    let mut unscaled = 0;
    for digit in digits.by_ref().chain(std::iter::repeat_n(0, zeros)).take(kept) {
        if !fits(unscaled, Type::MAX_DECIMAL_PRECISION - 1) {
            return Err(Unreadable::TooLarge);
        }
        unscaled = unscaled * 10 + i128::from(digit);
    }
    unscaled += i128::from(digits.next() >= Some(5));
    if !fits(unscaled, precision) {
        return Err(Unreadable::TooLarge);
    }
    Ok(if text.starts_with('-') { -unscaled } else { unscaled })
}

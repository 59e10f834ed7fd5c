//! The conversions of `format` that show a value's bits: `%a` and `%h`.

use lakegate_types::{Type, Value};

const FRACTION_BITS: u32 = 52;
const FRACTION_DIGITS: usize = 13;

/// A finite number's magnitude as Java writes it after `0x`, such as `1.8p0`.
pub(super) fn hexadecimal_float(value: f64, precision: Option<usize>) -> String {
    let bits = value.abs().to_bits();
    let (biased, fraction) = (bits >> FRACTION_BITS, bits & ((1 << FRACTION_BITS) - 1));
    let mut significand = fraction | u64::from(biased > 0) << FRACTION_BITS;
    let mut exponent = if bits == 0 { 0 } else { biased.max(1).cast_signed() - 1023 };
    let least_digits = precision.unwrap_or(1).max(1);
    if bits != 0 && precision.is_some() && least_digits < FRACTION_DIGITS {
        let subnormal = significand.leading_zeros() - (u64::BITS - 1 - FRACTION_BITS);
        let (normal, dropped) = (significand << subnormal, 4 * (FRACTION_DIGITS - least_digits));
        // Halves round to even.
        let rounded = (normal + (1 << (dropped - 1)) - 1 + (normal >> dropped & 1)) >> dropped << dropped;
        let carry = rounded >> (FRACTION_BITS + 1);
        (significand, exponent) = (rounded >> carry, exponent - i64::from(subnormal) + carry.cast_signed());
    }
    let digits = format!("{significand:014x}");
    let (whole, fraction) = digits.split_at(1);
    let fraction = fraction.trim_end_matches('0');
    format!("{whole}.{fraction}{}p{exponent}", "0".repeat(least_digits.saturating_sub(fraction.len())))
}

/// Java's `hashCode` of a boolean or a number.
pub(super) fn hash_code(ty: &Type, value: &Value) -> Option<u32> {
    let folded = |bits: u64| (bits ^ bits >> 32) as u32;
    Some(match (ty, value) {
        (_, Value::Boolean(value)) => {
            if *value {
                1231
            } else {
                1237
            }
        }
        (Type::Real, &Value::Float(value)) => if value.is_nan() { f32::NAN } else { value as f32 }.to_bits(),
        (_, &Value::Float(value)) => folded(if value.is_nan() { f64::NAN } else { value }.to_bits()),
        (_, Value::Int(value)) if ty.is_integer() => folded(value.cast_unsigned()),
        (&Type::Decimal { scale, .. }, _) => {
            let unscaled = value.as_i128()?;
            let magnitude = polynomial((0..4).rev().map(|word| (unscaled.unsigned_abs() >> (32 * word)) as u32));
            polynomial([if unscaled < 0 { magnitude.wrapping_neg() } else { magnitude }, scale.into()])
        }
        _ => return None,
    })
}

/// Java's `hashCode` of a sequence, such as a text's UTF-16.
pub(super) fn polynomial(terms: impl IntoIterator<Item = u32>) -> u32 {
    terms.into_iter().fold(0, |hash: u32, term| hash.wrapping_mul(31).wrapping_add(term))
}

//! Arithmetic on one `number`.

use lakegate_types::number_form::{Parts, SCALES};
use lakegate_types::{Result, error};
use num_bigint::{BigInt, Sign};
use num_traits::{Signed, ToPrimitive, Zero};

use crate::operators::division_by_zero;

/// The fewest fractional digits to which a quotient is computed.
const LEAST_QUOTIENT_SCALE: i64 = 6;
/// An integer of this many bits has no more digits than a `number` keeps.
const UNROUNDED_BITS: u64 = 664;

/// A value, which is exact until it is stored.
#[derive(Clone)]
pub enum Number {
    /// NaN or an infinity.
    NonFinite(f64),
    /// An unscaled value and its scale.
    Finite(BigInt, i64),
}

#[derive(Clone, Copy)]
pub(super) enum Rounding {
    HalfAway,
    TowardZero,
    Floor,
    Ceiling,
}

use Number::{Finite, NonFinite};

impl Number {
    pub fn read(bytes: &[u8]) -> Self {
        match Parts::read(bytes) {
            Parts::NonFinite(value) => NonFinite(value),
            Parts::Finite { negative, digits, scale } => {
                let sign = if negative { Sign::Minus } else { Sign::Plus };
                Finite(BigInt::from_radix_be(sign, &digits, 10).unwrap_or_default(), scale)
            }
        }
    }

    pub fn integer(value: i64) -> Self {
        Finite(value.into(), 0)
    }

    /// Appends the stored form, rounded to the digits that it keeps.
    pub fn store(&self, out: &mut Vec<u8>) -> Result<()> {
        let parts = match *self {
            NonFinite(value) => Parts::NonFinite(value),
            Finite(ref unscaled, scale) => {
                Parts::Finite { negative: unscaled.is_negative(), digits: unscaled.magnitude().to_radix_be(10), scale }
            }
        };
        parts.store(out).ok_or_else(|| {
            let (least, most) = SCALES.into_inner();
            error!(NumericValueOutOfRange, "Out of range for number: the scale must be from {least} to {most}")
        })
    }

    /// The value as it is once stored, and without trailing zeros.
    pub fn normalized(&self) -> Result<Self> {
        let mut bytes = Vec::new();
        self.store(&mut bytes).map(|()| Self::read(&bytes))
    }

    /// A step of a running sum, which is rounded as if it were stored.
    pub fn add_rounded(&self, other: &Self) -> Result<Self> {
        match self.plus(other) {
            ref sum @ Finite(ref unscaled, _) if unscaled.bits() > UNROUNDED_BITS => sum.normalized(),
            sum => Ok(sum),
        }
    }

    /// Trino's own bytes for a value that was just read, from which it computes hashes.
    pub fn bytes_in_trino(&self) -> Vec<u8> {
        let (scale, magnitude) = match self {
            NonFinite(value) => (if value.is_nan() { 1 } else { 2 }, Vec::new()),
            Finite(unscaled, _) if unscaled.is_zero() => (0, Vec::new()),
            Finite(unscaled, scale) => (*scale, unscaled.magnitude().to_bytes_be()),
        };
        let header = (scale - SCALES.start()) as u16 | u16::from(self.outline() < 0.0) << 15;
        [&header.to_le_bytes()[..], &magnitude].concat()
    }

    /// A finite value's sign, or else the value. Where an operand is not finite, nothing more matters.
    fn outline(&self) -> f64 {
        match self {
            NonFinite(value) => *value,
            Finite(unscaled, _) => unscaled.signum().to_f64().unwrap_or_default(),
        }
    }

    pub(super) fn plus(&self, other: &Self) -> Self {
        match aligned(self, other) {
            Some((left, right, scale)) => Finite(left + right, scale),
            None => NonFinite(self.outline() + other.outline()),
        }
    }

    pub(super) fn times(&self, other: &Self) -> Self {
        match (self, other) {
            (Finite(left, left_scale), Finite(right, right_scale)) => Finite(left * right, left_scale + right_scale),
            _ => NonFinite(self.outline() * other.outline()),
        }
    }

    /// The quotient's scale depends on the operands' digits, so both must be without trailing zeros.
    pub fn divided_by(&self, other: &Self) -> Result<Self> {
        Ok(match (self, other) {
            (Finite(..), Finite(divisor, _)) if divisor.is_zero() => return Err(division_by_zero()),
            (Finite(dividend, dividend_scale), Finite(divisor, divisor_scale)) => {
                let divisor_digits = divisor.magnitude().to_radix_be(10).len() as i64;
                let scale = LEAST_QUOTIENT_SCALE.max(dividend_scale + divisor_digits + 1);
                let shift = scale - dividend_scale + divisor_scale;
                Finite(quotient(&shifted(dividend, shift), &shifted(divisor, -shift), Rounding::HalfAway), scale)
            }
            (Finite(..), NonFinite(divisor)) if divisor.is_infinite() => Self::integer(0),
            _ => NonFinite(self.outline() / other.outline()),
        })
    }

    pub(super) fn remainder(&self, other: &Self) -> Result<Self> {
        Ok(match aligned(self, other) {
            Some((_, divisor, _)) if divisor.is_zero() => return Err(division_by_zero()),
            Some((dividend, divisor, scale)) => Finite(dividend % divisor, scale),
            None if (self.outline() % other.outline()).is_nan() => NonFinite(f64::NAN),
            None => self.clone(),
        })
    }

    pub(super) fn negated(self) -> Self {
        match self {
            NonFinite(value) => NonFinite(-value),
            Finite(unscaled, scale) => Finite(-unscaled, scale),
        }
    }

    pub(super) fn abs(self) -> Self {
        if self.outline() < 0.0 { self.negated() } else { self }
    }

    pub(super) fn sign(self) -> Self {
        let outline = self.outline();
        if outline.is_nan() { self } else { Self::integer((outline as i64).signum()) }
    }

    /// With at most `places` fractional digits.
    pub(super) fn rounded(self, places: i64, rounding: Rounding) -> Self {
        match self {
            Finite(unscaled, scale) if scale > places => {
                // A value has no more digits than bits, so dropping yet more changes nothing.
                let dropped = (scale - places).min(unscaled.bits() as i64 + 1);
                Finite(quotient(&unscaled, &shifted(&1.into(), dropped), rounding), places)
            }
            _ => self,
        }
    }

    /// The unscaled value of the nearest decimal with this scale.
    pub(super) fn unscaled(self, places: u8) -> Option<i128> {
        let Finite(unscaled, scale) = self.rounded(places.into(), Rounding::HalfAway) else { return None };
        shifted(&unscaled, i64::from(places) - scale).to_i128()
    }
}

/// Two finite values at one scale, and that scale.
fn aligned(left: &Number, right: &Number) -> Option<(BigInt, BigInt, i64)> {
    let (Finite(left, left_scale), Finite(right, right_scale)) = (left, right) else { return None };
    let scale = *left_scale.max(right_scale);
    Some((shifted(left, scale - left_scale), shifted(right, scale - right_scale), scale))
}

/// Appends zeros, if their count is positive.
fn shifted(value: &BigInt, zeros: i64) -> BigInt {
    if zeros > 0 { value * BigInt::from(10).pow(zeros as u32) } else { value.clone() }
}

fn quotient(dividend: &BigInt, divisor: &BigInt, rounding: Rounding) -> BigInt {
    let truncated = dividend / divisor;
    let rest = dividend - &truncated * divisor;
    let step = rest.signum() * divisor.signum();
    let takes_step = match rounding {
        Rounding::HalfAway => rest.magnitude() * 2_u8 >= *divisor.magnitude(),
        Rounding::TowardZero => false,
        Rounding::Floor => step.is_negative(),
        Rounding::Ceiling => step.is_positive(),
    };
    if takes_step { truncated + step } else { truncated }
}

//! Decimals that may have more digits than Trino's.

use std::cmp::Ordering;

use lakegate_connector::Properties;
use lakegate_types::{Result, Type, bail};

use crate::Mapping;
use crate::expression::power_of_ten_in_digits;

const MAX_PRECISION: u8 = Type::MAX_DECIMAL_PRECISION;

/// How a column that no `decimal` can hold in general is read.
#[derive(Clone, Copy)]
pub struct WideDecimals {
    policy: Policy,
    scale: Option<u8>,
    pub rounding: Rounding,
}

#[derive(Clone, Copy, PartialEq)]
enum Policy {
    Number,
    Unsupported,
    Rounded,
}

/// Java's `RoundingMode`.
#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Unnecessary,
    Up,
    Down,
    Ceiling,
    Floor,
    HalfUp,
    HalfDown,
    HalfEven,
}

impl WideDecimals {
    pub(crate) fn take(properties: &mut Properties) -> Result<Self> {
        let policies =
            [("MAP_TO_NUMBER", Policy::Number), ("STRICT", Policy::Unsupported), ("ALLOW_OVERFLOW", Policy::Rounded)];
        let modes = [
            ("UNNECESSARY", Rounding::Unnecessary),
            ("UP", Rounding::Up),
            ("DOWN", Rounding::Down),
            ("CEILING", Rounding::Ceiling),
            ("FLOOR", Rounding::Floor),
            ("HALF_UP", Rounding::HalfUp),
            ("HALF_DOWN", Rounding::HalfDown),
            ("HALF_EVEN", Rounding::HalfEven),
        ];
        let policy = properties.take_choice("decimal-mapping", &policies)?.unwrap_or(Policy::Number);
        let scale = properties.take_as("decimal-default-scale", "a number from 0 to 38", |text| {
            text.parse().ok().filter(|scale| *scale <= MAX_PRECISION)
        })?;
        let rounding = properties.take_choice("decimal-rounding-mode", &modes)?.filter(|_| policy == Policy::Rounded);
        Ok(Self { policy, scale, rounding: rounding.unwrap_or(Rounding::Unnecessary) })
    }

    /// Maps a column with this declared precision and scale, if it has them. The scale may be any number.
    pub fn map(self, declared: Option<(i32, i32)>, column: &str) -> Option<Mapping> {
        let digits = |count: i32| count.clamp(0, u8::MAX.into()) as u8;
        let (whole, fraction) =
            declared.map_or((u8::MAX, u8::MAX), |(all, scale)| (digits(all - scale), digits(scale)));
        if whole.saturating_add(fraction) <= MAX_PRECISION {
            return Some(Mapping::ordered(Type::decimal(whole + fraction, fraction), column));
        }
        let scale = match self.policy {
            Policy::Unsupported => return None,
            Policy::Rounded => self.scale.unwrap_or(0),
            Policy::Number => return Some(Mapping::ordered(Type::Number, column)),
        };
        let scale = scale.min(fraction);
        let ty = Type::decimal(MAX_PRECISION, scale);
        let too_large = format!("ABS({column}) >= {}", power_of_ten_in_digits(MAX_PRECISION - scale));
        Some(match self.rounding {
            Rounding::Unnecessary => {
                Mapping::ordered(ty, column).fallible(format!("({too_large} OR {column} <> ROUND({column}, {scale}))"))
            }
            _ => Mapping::opaque(ty, column).fallible(too_large),
        })
    }
}

/// Sums groups of decimal digits into an unscaled number.
pub struct DecimalDigits {
    precision: u8,
    scale: u8,
    /// Saturates, far above any precision.
    magnitude: u128,
    first_dropped: u64,
    more_dropped: bool,
}

const POWERS_OF_TEN: [u128; 39] = {
    let (mut powers, mut exponent) = ([1; 39], 1);
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

#[inline]
fn power_of_ten(exponent: u32) -> u128 {
    POWERS_OF_TEN.get(exponent as usize).copied().unwrap_or(u128::MAX)
}

impl DecimalDigits {
    #[inline]
    pub fn new(precision: u8, scale: u8) -> Self {
        Self { precision, scale, magnitude: 0, first_dropped: 0, more_dropped: false }
    }

    /// Adds `group` times ten to the `exponent`. Groups do not overlap.
    #[inline]
    pub fn add(&mut self, group: u64, exponent: i32) {
        let shift = exponent + i32::from(self.scale);
        let kept = if shift >= 0 {
            u128::from(group).saturating_mul(power_of_ten(shift.unsigned_abs()))
        } else {
            // A group has at most 19 digits, and 64-bit division is much the faster.
            let unit = u64::try_from(power_of_ten(shift.unsigned_abs() - 1)).unwrap_or(u64::MAX);
            self.first_dropped += group / unit % 10;
            self.more_dropped |= !group.is_multiple_of(unit);
            u128::from(group / unit / 10)
        };
        self.magnitude = self.magnitude.saturating_add(kept);
    }

    #[inline]
    pub fn finish(self, negative: bool, rounding: Rounding) -> Result<i128> {
        let inexact = self.first_dropped > 0 || self.more_dropped;
        let against_half = (self.first_dropped, self.more_dropped).cmp(&(5, false));
        let away_from_zero = match rounding {
            _ if !inexact => false,
            Rounding::Unnecessary => bail!(
                NumericValueOutOfRange,
                "a value has more than {} digits after the point. Raise decimal-default-scale, or set a \
                 decimal-rounding-mode",
                self.scale
            ),
            Rounding::Up => true,
            Rounding::Down => false,
            Rounding::Ceiling => !negative,
            Rounding::Floor => negative,
            Rounding::HalfUp => against_half.is_ge(),
            Rounding::HalfDown => against_half.is_gt(),
            Rounding::HalfEven => against_half.is_gt() || (against_half == Ordering::Equal && self.magnitude % 2 == 1),
        };
        let magnitude = self.magnitude.saturating_add(away_from_zero.into());
        if magnitude >= power_of_ten(self.precision.into()) {
            bail!(
                NumericValueOutOfRange,
                "a value has more than {} digits before the point. Lower decimal-default-scale, or name the type in \
                 jdbc-types-mapped-to-varchar",
                self.precision - self.scale
            );
        }
        Ok(if negative { -(magnitude as i128) } else { magnitude as i128 })
    }
}

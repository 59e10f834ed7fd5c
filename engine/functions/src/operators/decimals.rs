//! Arithmetic on decimals.

use arrow::datatypes::i256;
use lakegate_plan::names::{ADD, DIVIDE, MODULUS, MULTIPLY, NEGATE, SUBTRACT};
use lakegate_types::{Dialect, Error, Result, Type, bail, error};

use super::division_by_zero;
use crate::Registry;
use crate::decimal::{big_divide_rounded, big_power_of_ten, digits, divide_rounded, fits, power_of_ten, rescale};
use crate::kernel::{Call, Kernel, Native, Unscaled, checked_binary, infallible_binary, infallible_unary, rows};

const MAX_DIGITS: u8 = Type::MAX_DECIMAL_PRECISION;
/// The scale that a quotient has at least, and that a long product or quotient is never cut below.
const MIN_SCALE: u8 = 6;

pub(super) fn register(registry: &mut Registry) {
    let binary = |name: &str| format!("{name}(decimal(p1,s1), decimal(p2,s2)) -> decimal");
    registry.prepare(binary(ADD), |call| Ok(sum(call, 1))).returning(sum_type);
    registry.prepare(binary(SUBTRACT), |call| Ok(sum(call, -1))).returning(sum_type);
    registry.prepare(binary(MULTIPLY), |call| Ok(product(call))).returning(product_type);
    registry.prepare(binary(DIVIDE), |call| Ok(quotient(call))).returning(quotient_type);
    registry.prepare(binary(&format!("{MODULUS}|mod")), |call| Ok(remainder(call))).returning(remainder_type);
    registry.prepare(format!("{NEGATE}(decimal(p,s)) -> decimal(p,s)"), |call| {
        Ok(if is_short(call.result) {
            infallible_unary(i64::wrapping_neg)
        } else {
            infallible_unary(i128::wrapping_neg)
        })
    });
}

/// The precision and scale of each of two arguments.
fn operands(types: &[Type]) -> [(u8, u8); 2] {
    [0, 1].map(|position| digits(types.get(position).unwrap_or(&Type::Unknown)))
}

fn is_short(ty: &Type) -> bool {
    digits(ty).0 <= Type::MAX_SHORT_DECIMAL_PRECISION
}

fn sum_type(types: &[Type], dialect: Dialect) -> Result<Type> {
    let [(p1, s1), (p2, s2)] = operands(types);
    let (whole, scale) = ((p1 - s1).max(p2 - s2), s1.max(s2));
    let precision = (whole + scale + 1).min(MAX_DIGITS);
    Ok(Type::decimal(precision, if dialect.legacy_decimal_arithmetic { scale } else { scale.min(precision - whole) }))
}

fn product_type(types: &[Type], dialect: Dialect) -> Result<Type> {
    let [(p1, s1), (p2, s2)] = operands(types);
    let scale = s1 + s2;
    match dialect.legacy_decimal_arithmetic {
        true if scale > MAX_DIGITS => {
            bail!(InvalidFunctionArgument, "DECIMAL scale must be in range [0, precision ({MAX_DIGITS})]: {scale}")
        }
        true => Ok(Type::decimal((p1 + p2).min(MAX_DIGITS), scale)),
        false => Ok(giving_up_scale(p1 + p2 - scale, scale)),
    }
}

fn quotient_type(types: &[Type], dialect: Dialect) -> Result<Type> {
    let [(p1, s1), (p2, s2)] = operands(types);
    Ok(match dialect.legacy_decimal_arithmetic {
        true => Type::decimal((p1 + s2 + s2.saturating_sub(s1)).min(MAX_DIGITS), s1.max(s2)),
        false => giving_up_scale(p1 - s1 + s2, MIN_SCALE.max(s1 + p2 + 1)),
    })
}

fn giving_up_scale(whole: u8, scale: u8) -> Type {
    let scale_left = MAX_DIGITS.saturating_sub(whole).max(MIN_SCALE);
    Type::decimal((whole + scale).min(MAX_DIGITS), scale.min(scale_left))
}

fn remainder_type(types: &[Type], _: Dialect) -> Result<Type> {
    let [(p1, s1), (p2, s2)] = operands(types);
    Ok(Type::decimal(((p1 - s1).min(p2 - s2) + s1.max(s2)).max(1), s1.max(s2)))
}

/// Calls a generic function with the native types of the call's two arguments.
macro_rules! for_forms {
    ($call:expr, $function:ident($($argument:expr),*)) => {
        match (is_short($call.ty(0)), is_short($call.ty(1))) {
            (true, true) => $function::<i64, i64>($($argument),*),
            (true, false) => $function::<i64, i128>($($argument),*),
            (false, true) => $function::<i128, i64>($($argument),*),
            (false, false) => $function::<i128, i128>($($argument),*),
        }
    };
}

trait Stored: Native + Into<i128> {}
impl Stored for i64 {}
impl Stored for i128 {}

/// `left + sign * right`.
fn sum(call: &Call, sign: i128) -> Kernel {
    fn exact<A: Stored, B: Stored>(left_factor: i128, right_factor: i128) -> Kernel {
        infallible_binary(move |a: A, b: B| {
            a.into().wrapping_mul(left_factor).wrapping_add(b.into().wrapping_mul(right_factor))
        })
    }
    let [(p1, s1), (p2, s2)] = operands(call.types);
    let (scale, result_scale) = (s1.max(s2), digits(call.result).1);
    let (left_factor, right_factor) = (power_of_ten(scale - s1), sign * power_of_ten(scale - s2));
    if is_short(call.result) {
        let (left_factor, right_factor) = (left_factor as i64, right_factor as i64);
        return infallible_binary(move |a: i64, b: i64| {
            a.wrapping_mul(left_factor).wrapping_add(b.wrapping_mul(right_factor))
        });
    }
    if (p1 - s1).max(p2 - s2) + scale < MAX_DIGITS {
        return for_forms!(call, exact(left_factor, right_factor));
    }
    let divisor = big_power_of_ten(scale - result_scale);
    rows(move |Unscaled(a), Unscaled(b)| {
        let narrow = || multiply(a, left_factor)?.checked_add(multiply(b, right_factor)?);
        checked(match narrow() {
            Some(sum) => rescale(sum, scale, result_scale),
            None => big_divide_rounded(big_product(a, left_factor) + big_product(b, right_factor), divisor),
        })
    })
}

fn product(call: &Call) -> Kernel {
    fn exact<A: Stored, B: Stored>() -> Kernel {
        infallible_binary(|a: A, b: B| a.into().wrapping_mul(b.into()))
    }
    fn bounded<A: Stored, B: Stored>() -> Kernel {
        let operation = |a: A, b: B| match product_of_short(a.into(), b.into()) {
            // Two 64-bit numbers cannot reach 39 digits.
            Some(product) => (product, false),
            None => checked_long_product(a.into(), b.into()),
        };
        checked_binary(operation, |_, _| overflow())
    }
    #[cold]
    fn checked_long_product(a: i128, b: i128) -> (i128, bool) {
        a.checked_mul(b).filter(|&product| fits(product, MAX_DIGITS)).map_or((0, true), |product| (product, false))
    }
    let [(p1, s1), (p2, s2)] = operands(call.types);
    match s1 + s2 - digits(call.result).1 {
        0 if is_short(call.result) => infallible_binary(i64::wrapping_mul),
        0 if p1 + p2 <= MAX_DIGITS => for_forms!(call, exact()),
        0 => for_forms!(call, bounded()),
        dropped => {
            let divisor = big_power_of_ten(dropped);
            rows(move |Unscaled(a), Unscaled(b)| {
                checked(match multiply(a, b).zip(divisor.to_i128()) {
                    Some((product, divisor)) => Some(divide_rounded(product, divisor)),
                    None => big_divide_rounded(big_product(a, b), divisor),
                })
            })
        }
    }
}

fn quotient(call: &Call) -> Kernel {
    let [(_, s1), (_, s2)] = operands(call.types);
    let factor = big_power_of_ten((digits(call.result).1 + s2).saturating_sub(s1));
    rows(move |Unscaled(a), Unscaled(b)| {
        if b == 0 {
            return Err(division_by_zero());
        }
        checked(match factor.to_i128().and_then(|factor| multiply(a, factor)) {
            Some(dividend) => Some(divide_rounded(dividend, b)),
            // A dividend past 256 bits leaves a quotient past 38 digits.
            None => i256::from_i128(a).checked_mul(factor).and_then(|a| big_divide_rounded(a, i256::from_i128(b))),
        })
    })
}

fn remainder(call: &Call) -> Kernel {
    let [(_, s1), (_, s2)] = operands(call.types);
    let (left_factor, right_factor) = (power_of_ten(s2.saturating_sub(s1)), power_of_ten(s1.saturating_sub(s2)));
    rows(move |Unscaled(a), Unscaled(b)| {
        if b == 0 {
            return Err(division_by_zero());
        }
        checked(match multiply(a, left_factor).zip(multiply(b, right_factor)) {
            Some((a, b)) => a.checked_rem(b),
            None => big_product(a, left_factor).checked_rem(big_product(b, right_factor)).and_then(i256::to_i128),
        })
    })
}

#[inline]
fn product_of_short(a: i128, b: i128) -> Option<i128> {
    Some(i128::from(i64::try_from(a).ok()?) * i128::from(i64::try_from(b).ok()?))
}

#[inline]
fn multiply(a: i128, b: i128) -> Option<i128> {
    product_of_short(a, b).or_else(|| a.checked_mul(b))
}

fn big_product(a: i128, b: i128) -> i256 {
    i256::from_i128(a).wrapping_mul(i256::from_i128(b))
}

/// Only results whose precision was capped can overflow.
#[inline]
fn checked(unscaled: Option<i128>) -> Result<Unscaled> {
    unscaled.filter(|&unscaled| fits(unscaled, MAX_DIGITS)).map(Unscaled).ok_or_else(overflow)
}

fn overflow() -> Error {
    error!(NumericValueOutOfRange, "Decimal overflow")
}

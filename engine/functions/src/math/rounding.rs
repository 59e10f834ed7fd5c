//! `round`, `ceiling`, `floor` and `truncate`.

use lakegate_types::{Dialect, Result, Type, error};

use super::INTEGERS;
use crate::Registry;
use crate::cast::{out_of_range, range};
use crate::decimal::{digits, divide_rounded, fits, power_of_ten};
use crate::kernel::{Call, Kernel, Unscaled, arrays, infallible_unary, rows};

/// Divides by a positive number, and rounds in some way.
type Division = fn(i128, i128) -> i128;

pub(super) fn register(registry: &mut Registry) {
    let unchanged = arrays(|input| input.array(0)).cheap().infallible();
    for ty in INTEGERS {
        registry.add(format!("round|ceiling|ceil|floor({ty}) -> {ty}"), unchanged.clone());
        registry.prepare(format!("round({ty}, integer) -> {ty}"), |call| Ok(round_integer(call.result.clone())));
    }

    registry.add("ceiling|ceil(real) -> real", infallible_unary(f32::ceil));
    registry.add("ceiling|ceil(double) -> double", infallible_unary(f64::ceil));
    registry.add("floor(real) -> real", infallible_unary(f32::floor));
    registry.add("floor(double) -> double", infallible_unary(f64::floor));
    registry.add("truncate(real) -> real", infallible_unary(f32::trunc));
    registry.add("truncate(double) -> double", infallible_unary(f64::trunc));
    registry.add("round(real) -> real", rows(|value: f32| round_float(value.into(), 0) as f32));
    registry.add("round(double) -> double", rows(|value: f64| round_float(value, 0)));
    registry.add("round(real, integer) -> real", rows(|value: f32, places| round_float(value.into(), places) as f32));
    registry.add("round(double, integer) -> double", rows(round_float));

    let truncate: Division = |value, unit| value / unit;
    let floor: Division = i128::div_euclid;
    let ceiling: Division = |value, unit| -(-value).div_euclid(unit);
    for (name, divide) in [("round", divide_rounded as Division), ("ceiling|ceil", ceiling), ("floor", floor)] {
        let signature = format!("{name}(decimal(p,s)) -> decimal");
        registry.prepare(signature, move |call| Ok(to_whole(call, divide))).returning(whole_with_carry);
    }
    registry.prepare("truncate(decimal(p,s)) -> decimal", move |call| Ok(to_whole(call, truncate))).returning(whole);
    registry
        .prepare("round(decimal(p,s), integer) -> decimal", |call| Ok(to_places(call, divide_rounded)))
        .returning(with_carry);
    registry.prepare("truncate(decimal(p,s), integer) -> decimal(p,s)", move |call| Ok(to_places(call, truncate)));
}

fn first_digits(types: &[Type]) -> (u8, u8) {
    digits(types.first().unwrap_or(&Type::Unknown))
}

fn whole(types: &[Type], _: Dialect) -> Result<Type> {
    let (precision, scale) = first_digits(types);
    Ok(Type::decimal((precision - scale).max(1), 0))
}

fn whole_with_carry(types: &[Type], _: Dialect) -> Result<Type> {
    let (precision, scale) = first_digits(types);
    Ok(Type::decimal(precision - scale + scale.min(1), 0))
}

fn with_carry(types: &[Type], _: Dialect) -> Result<Type> {
    let (precision, scale) = first_digits(types);
    Ok(Type::decimal((precision + 1).min(Type::MAX_DECIMAL_PRECISION), scale))
}

fn to_whole(call: &Call, divide: Division) -> Kernel {
    let unit = power_of_ten(first_digits(call.types).1);
    rows(move |Unscaled(value)| Unscaled(divide(value, unit)))
}

/// Keeps the scale, and makes the digits after `places` zeros.
fn to_places(call: &Call, divide: Division) -> Kernel {
    let (precision, scale) = first_digits(call.types);
    rows(move |Unscaled(value), places: i32| {
        let dropped = (i64::from(scale) - i64::from(places)).max(0);
        if dropped > precision.into() {
            return Ok(Unscaled(0));
        }
        let unit = power_of_ten(dropped as u8);
        let rounded = Some(divide(value, unit) * unit).filter(|&rounded| fits(rounded, Type::MAX_DECIMAL_PRECISION));
        rounded.map(Unscaled).ok_or_else(|| error!(NumericValueOutOfRange, "Decimal overflow: {value}"))
    })
}

fn round_integer(ty: Type) -> Kernel {
    let range = range(&ty);
    rows(move |Unscaled(value), places: i32| {
        let dropped = places.min(0).unsigned_abs();
        // Trino computes the power of ten in 64 bits.
        let rounded = 10_i64.checked_pow(dropped).map(|unit| divide_rounded(value, unit.into()) * i128::from(unit));
        rounded.filter(|rounded| range.contains(rounded)).map(Unscaled).ok_or_else(|| out_of_range(value, &ty))
    })
}

#[inline]
fn round_float(value: f64, places: i32) -> f64 {
    let factor = match u8::try_from(places) {
        Ok(places @ ..=18) => power_of_ten(places) as i64 as f64,
        _ => 10_f64.powf(places.into()),
    };
    let scaled = value.abs() * factor;
    if !scaled.is_finite() {
        return value;
    }
    let magnitude = if scaled == 0.0 { 0.0 } else { scaled.round() / factor };
    if value < 0.0 { -magnitude } else { magnitude }
}

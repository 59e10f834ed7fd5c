//! Casts among numbers and booleans.

use std::ops::RangeInclusive;

use arrow::datatypes::DataType;
use lakegate_types::text::write_decimal;
use lakegate_types::{Error, Result, Type, bail, error};
use num_traits::AsPrimitive;

use super::Cast;
use crate::decimal::{self, power_of_ten};
use crate::kernel::{Kernel, Native, Unscaled, infallible_unary, rows};

pub(super) fn find(from: &Type, to: &Type) -> Option<Cast> {
    use Type::*;
    let to = to.clone();
    Some(Cast::Kernel(match (from, &to) {
        (Real, Double) => infallible_unary(|value: f32| f64::from(value)),
        (Double, Real) => infallible_unary(|value: f64| value as f32),
        (Boolean, Real) => rows(|value: bool| f32::from(value)),
        (Boolean, Double) => rows(|value: bool| f64::from(value)),
        (Boolean, _) => {
            let (one, range) = (power_of_ten(to.as_decimal()?.1), range(&to));
            rows(move |value: bool| within(Some(i128::from(value) * one), &range, || out_of_range(value, &to)))
        }
        (Real, Boolean) => rows(|value: f32| value != 0.0),
        (Double, Boolean) => rows(|value: f64| value != 0.0),
        (Real, Decimal { .. }) => rows(move |value: f32| float_to_decimal(value, &to)),
        (Double, Decimal { .. }) => rows(move |value: f64| float_to_decimal(value, &to)),
        (Real | Double, _) if to.is_integer() => {
            let range = range(&to);
            match from {
                Real => rows(move |value: f32| float_to_integer(value.into(), &range, &to)),
                _ => rows(move |value: f64| float_to_integer(value, &range, &to)),
            }
        }
        _ => return from_exact(from, to),
    }))
}

/// Calls a generic function with the native type of an integer form, before the given type arguments.
macro_rules! for_form {
    ($ty:expr, $function:ident $(<$other:ty>)? ($($argument:expr),*)) => {
        match $ty.arrow() {
            DataType::Int8 => $function::<i8, $($other)?>($($argument),*),
            DataType::Int16 => $function::<i16, $($other)?>($($argument),*),
            DataType::Int32 => $function::<i32, $($other)?>($($argument),*),
            DataType::Int64 => $function::<i64, $($other)?>($($argument),*),
            _ => $function::<i128, $($other)?>($($argument),*),
        }
    };
}

/// The casts from an integer or a decimal.
fn from_exact(from: &Type, to: Type) -> Option<Cast> {
    let (precision, scale) = from.as_decimal()?;
    Some(Cast::Kernel(match to {
        Type::Boolean => rows(|Unscaled(value)| value != 0),
        Type::Real if scale == 0 => for_form!(from, convert<f32>()),
        Type::Double if scale == 0 => for_form!(from, convert<f64>()),
        Type::Double if u32::from(precision) <= f64::DIGITS => {
            let divisor = power_of_ten(scale) as f64;
            infallible_unary(move |value: i64| value as f64 / divisor)
        }
        Type::Real => rows(move |Unscaled(value)| decimal::to_real(value, scale)),
        Type::Double => rows(move |Unscaled(value)| decimal::to_double(value, scale)),
        _ => return exact_to_exact(from, scale, to),
    }))
}

fn exact_to_exact(from: &Type, from_scale: u8, to: Type) -> Option<Cast> {
    let (to_scale, to_range) = (to.as_decimal()?.1, range(&to));
    let fits = |bound| decimal::rescale(bound, from_scale, to_scale).is_some_and(|bound| to_range.contains(&bound));
    let always_fits = fits(*range(from).start()) && fits(*range(from).end());
    if always_fits && from_scale == to_scale && from.arrow() == to.arrow() {
        return Some(Cast::Relabel);
    }
    if always_fits && from_scale <= to_scale {
        let factor = power_of_ten(to_scale - from_scale);
        return Some(Cast::Kernel(match to.arrow() {
            DataType::Int8 => for_form!(from, scale_up<i8>(factor as i8)),
            DataType::Int16 => for_form!(from, scale_up<i16>(factor as i16)),
            DataType::Int32 => for_form!(from, scale_up<i32>(factor as i32)),
            DataType::Int64 => for_form!(from, scale_up<i64>(factor as i64)),
            _ => for_form!(from, scale_up<i128>(factor)),
        }));
    }
    Some(Cast::Kernel(rows(move |Unscaled(value)| {
        within(decimal::rescale(value, from_scale, to_scale), &to_range, || {
            let mut text = String::new();
            _ = write_decimal(&mut text, value, from_scale);
            out_of_range(text, &to)
        })
    })))
}

fn convert<A: Native + AsPrimitive<R>, R: Native>() -> Kernel {
    infallible_unary(|value: A| value.as_())
}

fn scale_up<A: Native + AsPrimitive<R>, R: Native>(factor: R) -> Kernel {
    infallible_unary(move |value: A| value.as_().mul_wrapping(factor))
}

/// The unscaled values of an integer or decimal type.
pub(crate) fn range(ty: &Type) -> RangeInclusive<i128> {
    match ty {
        Type::Tinyint => i8::MIN.into()..=i8::MAX.into(),
        Type::Smallint => i16::MIN.into()..=i16::MAX.into(),
        Type::Integer => i32::MIN.into()..=i32::MAX.into(),
        Type::Bigint => i64::MIN.into()..=i64::MAX.into(),
        _ => {
            let largest = power_of_ten(decimal::digits(ty).0) - 1;
            -largest..=largest
        }
    }
}

#[inline]
fn within(value: Option<i128>, range: &RangeInclusive<i128>, error: impl FnOnce() -> Error) -> Result<Unscaled> {
    value.filter(|value| range.contains(value)).map(Unscaled).ok_or_else(error)
}

pub(crate) fn out_of_range(value: impl std::fmt::Display, ty: &Type) -> Error {
    error!(NumericValueOutOfRange, "Out of range for {ty}: {value}")
}

#[inline]
fn float_to_integer(value: f64, range: &RangeInclusive<i128>, to: &Type) -> Result<Unscaled> {
    const LIMIT: f64 = -(i64::MIN as f64);
    if value.is_nan() {
        bail!(InvalidCastArgument, "Cannot cast NaN to {to}");
    }
    let rounded = (-LIMIT..LIMIT).contains(&value).then(|| (value.round() as i64).into());
    within(rounded, range, || out_of_range(format_args!("{value:?}"), to))
}

/// Like Java, rounds the shortest text that reads back as the value, so `1.005e0` becomes `1.01`.
fn float_to_decimal(value: impl ryu::Float, to: &Type) -> Result<Unscaled> {
    let (precision, scale) = decimal::digits(to);
    let mut buffer = ryu::Buffer::new();
    let text = buffer.format(value);
    decimal::parse(text, precision, scale).map(Unscaled).map_err(|_| match text {
        "NaN" => error!(InvalidCastArgument, "Cannot cast NaN to {to}"),
        _ => out_of_range(text, to),
    })
}

//! Signs, powers, logarithms, trigonometry and constants.

use std::f64::consts::{E, PI};

use lakegate_types::error;

use super::INTEGERS;
use crate::Registry;
use crate::kernel::{Unscaled, checked_unary, infallible_unary, rows};

pub(super) fn register(registry: &mut Registry) {
    macro_rules! integer_abs {
        ($($native:ty: $ty:literal),*) => {$(
            let error = |value| error!(NumericValueOutOfRange, "Value {value} is out of range for abs({})", $ty);
            registry.add(format!("abs({0}) -> {0}", $ty), checked_unary(<$native>::overflowing_abs, error));
        )*};
    }
    integer_abs!(i8: "tinyint", i16: "smallint", i32: "integer", i64: "bigint");
    registry.add("abs(decimal(p,s)) -> decimal(p,s)", rows(|Unscaled(value)| Unscaled(value.wrapping_abs())));
    registry.add("abs(real) -> real", infallible_unary(f32::abs));
    registry.add("abs(double) -> double", infallible_unary(f64::abs));

    let sign = rows(|Unscaled(value)| Unscaled(value.signum()));
    for ty in INTEGERS {
        registry.add(format!("sign({ty}) -> {ty}"), sign.clone());
    }
    registry.add("sign(decimal(p,s)) -> decimal(1,0)", sign);
    registry.add("sign(real) -> real", infallible_unary(|x: f32| if x == 0.0 { x } else { x.signum() }));
    registry.add("sign(double) -> double", infallible_unary(|x: f64| if x == 0.0 { x } else { x.signum() }));

    registry.add("sqrt(double) -> double", infallible_unary(f64::sqrt));
    registry.add("degrees(double) -> double", infallible_unary(f64::to_degrees));
    registry.add("radians(double) -> double", infallible_unary(f64::to_radians));
    type Unary = fn(f64) -> f64;
    let unary: [(&str, Unary); 14] = [
        ("cbrt", f64::cbrt),
        ("exp", f64::exp),
        ("ln", f64::ln),
        ("log2", |x| x.ln() / 2_f64.ln()),
        ("log10", f64::log10),
        ("sin", f64::sin),
        ("cos", f64::cos),
        ("tan", f64::tan),
        ("asin", f64::asin),
        ("acos", f64::acos),
        ("atan", f64::atan),
        ("sinh", f64::sinh),
        ("cosh", f64::cosh),
        ("tanh", f64::tanh),
    ];
    for (name, function) in unary {
        registry.add(format!("{name}(double) -> double"), rows(function));
    }
    registry.add("atan2(double, double) -> double", rows(f64::atan2));
    registry.add("log(double, double) -> double", rows(|base: f64, x: f64| x.ln() / base.ln()));
    registry.add("power|pow(double, double) -> double", rows(power));

    for (name, value) in [("e", E), ("pi", PI), ("infinity", f64::INFINITY), ("nan", f64::NAN)] {
        registry.add(format!("{name}() -> double"), rows(move || value));
    }
    registry.add("is_finite(double) -> boolean", rows(f64::is_finite));
    registry.add("is_infinite(double) -> boolean", rows(f64::is_infinite));
    registry.add("is_nan(double) -> boolean", rows(f64::is_nan));
    registry.add("is_nan(real) -> boolean", rows(f32::is_nan));
    registry.add("is_finite(real) -> boolean", rows(f32::is_finite));
    for (name, answer) in [("is_finite", true), ("is_infinite", false), ("is_nan", false)] {
        for ty in ["bigint", "decimal(p,s)"] {
            registry.add(format!("{name}({ty}) -> boolean"), rows(move |_: Unscaled| answer));
        }
    }
}

/// Java's `pow`, which unlike C's has no exception for a base of one.
fn power(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { base.powf(exponent) }
}

//! The operators, functions and casts of `number`, Trino's decimal without a declared precision.

mod casts;
mod value;

use lakegate_plan::names::{ADD, DIVIDE, MODULUS, MULTIPLY, NEGATE, SUBTRACT};
use lakegate_types::Result;
use lakegate_types::number_form::Parts;

pub(crate) use casts::find as find_cast;
pub use value::Number;
use value::Rounding;

use crate::Registry;
use crate::kernel::{rows, writing};

pub(crate) fn register(registry: &mut Registry) {
    let mut binary = |name: &str, operate: fn(Number, Number) -> Result<Number>| {
        let kernel = writing(move |left: &[u8], right: &[u8], out: &mut Vec<u8>| -> Result<()> {
            operate(Number::read(left), Number::read(right))?.store(out)
        });
        registry.add(format!("{name}(number, number) -> number"), kernel);
    };
    binary(ADD, |left, right| Ok(left.plus(&right)));
    binary(SUBTRACT, |left, right| Ok(left.plus(&right.negated())));
    binary(MULTIPLY, |left, right| Ok(left.times(&right)));
    binary(DIVIDE, |left, right| left.divided_by(&right));
    binary(&format!("{MODULUS}|mod"), |left, right| left.remainder(&right));

    let mut unary = |name: &str, operate: fn(Number) -> Number| {
        let kernel = writing(move |value: &[u8], out: &mut Vec<u8>| operate(Number::read(value)).store(out));
        registry.add(format!("{name}(number) -> number"), kernel);
    };
    unary(NEGATE, Number::negated);
    unary("abs", Number::abs);
    unary("sign", Number::sign);
    unary("ceiling|ceil", |value| value.rounded(0, Rounding::Ceiling));
    unary("floor", |value| value.rounded(0, Rounding::Floor));
    unary("truncate", |value| value.rounded(0, Rounding::TowardZero));
    unary("round", |value| value.rounded(0, Rounding::HalfAway));
    registry.add(
        "round(number, integer) -> number",
        writing(|value: &[u8], places: i32, out: &mut Vec<u8>| {
            Number::read(value).rounded(places.into(), Rounding::HalfAway).store(out)
        }),
    );

    let mut class = |name: &str, test: fn(f64) -> bool| {
        let kernel =
            rows(move |value: &[u8]| test(if let Parts::NonFinite(value) = Parts::read(value) { value } else { 0.0 }));
        registry.add(format!("{name}(number) -> boolean"), kernel);
    };
    class("is_nan", f64::is_nan);
    class("is_finite", f64::is_finite);
    class("is_infinite", f64::is_infinite);
}

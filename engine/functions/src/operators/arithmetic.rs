//! Arithmetic on integers and floats.

use lakegate_plan::names::{ADD, DIVIDE, MODULUS, MULTIPLY, NEGATE, SUBTRACT};
use lakegate_types::{Error, error};

use super::division_by_zero;
use crate::Registry;
use crate::kernel::{checked_binary, checked_unary, infallible_binary, infallible_unary};

pub(super) fn register(registry: &mut Registry) {
    let binary = |name: &str, ty: &str| format!("{name}({ty}, {ty}) -> {ty}");
    let modulus = format!("{MODULUS}|mod");

    // Overflow is told from the signs, since `overflowing_add` keeps a loop from being vectorized.
    macro_rules! integers {
        ($($native:ty: $ty:literal),*) => {$(
            let add = |a: $native, b: $native| {
                let sum = a.wrapping_add(b);
                (sum, (a ^ sum) & (b ^ sum) < 0)
            };
            let subtract = |a: $native, b: $native| {
                let difference = a.wrapping_sub(b);
                (difference, (a ^ b) & (a ^ difference) < 0)
            };
            let divide = |a: $native, b: $native| a.checked_div(b).map_or((0, true), |quotient| (quotient, false));
            let remainder = |a: $native, b: $native| (a.checked_rem(b).unwrap_or(0), b == 0);
            let error = |noun, symbol| move |a: $native, b: $native| invalid($ty, noun, a.into(), symbol, b.into());
            registry.add(binary(ADD, $ty), checked_binary(add, error("addition", '+')));
            registry.add(binary(SUBTRACT, $ty), checked_binary(subtract, error("subtraction", '-')));
            registry.add(binary(MULTIPLY, $ty), checked_binary(<$native>::overflowing_mul, error("multiplication", '*')));
            registry.add(binary(DIVIDE, $ty), checked_binary(divide, error("division", '/')));
            registry.add(binary(&modulus, $ty), checked_binary(remainder, error("division", '%')));
            registry.add(
                format!("{NEGATE}({0}) -> {0}", $ty),
                checked_unary(
                    |a: $native| (a.wrapping_neg(), a == <$native>::MIN),
                    |a| error!(NumericValueOutOfRange, "{} negation overflow: {a}", $ty),
                ),
            );
        )*};
    }
    integers!(i8: "tinyint", i16: "smallint", i32: "integer", i64: "bigint");

    macro_rules! floats {
        ($($native:ty: $ty:literal),*) => {$(
            registry.add(binary(ADD, $ty), infallible_binary(|a: $native, b: $native| a + b));
            registry.add(binary(SUBTRACT, $ty), infallible_binary(|a: $native, b: $native| a - b));
            registry.add(binary(MULTIPLY, $ty), infallible_binary(|a: $native, b: $native| a * b));
            registry.add(binary(DIVIDE, $ty), infallible_binary(|a: $native, b: $native| a / b));
            registry.add(binary(&modulus, $ty), infallible_binary(|a: $native, b: $native| a % b));
            registry.add(format!("{NEGATE}({0}) -> {0}", $ty), infallible_unary(|a: $native| -a));
        )*};
    }
    floats!(f32: "real", f64: "double");
}

/// Only a division can fail with zero on the right.
fn invalid(ty: &str, noun: &str, left: i64, symbol: char, right: i64) -> Error {
    if right == 0 {
        return division_by_zero();
    }
    error!(NumericValueOutOfRange, "{ty} {noun} overflow: {left} {symbol} {right}")
}

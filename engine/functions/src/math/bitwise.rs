//! Functions on the bits of integers.

use lakegate_types::{Result, bail};

use crate::Registry;
use crate::kernel::{infallible_binary, infallible_unary, rows};

pub(super) fn register(registry: &mut Registry) {
    registry.add("bitwise_and(bigint, bigint) -> bigint", infallible_binary(|a: i64, b: i64| a & b));
    registry.add("bitwise_or(bigint, bigint) -> bigint", infallible_binary(|a: i64, b: i64| a | b));
    registry.add("bitwise_xor(bigint, bigint) -> bigint", infallible_binary(|a: i64, b: i64| a ^ b));
    registry.add("bitwise_not(bigint) -> bigint", infallible_unary(|a: i64| !a));
    registry.add("bit_count(bigint, bigint) -> bigint", rows(bit_count));

    // Trino shifts in 64 bits, where Java takes a negative distance modulo 64.
    macro_rules! shifts {
        ($($signed:ty, $unsigned:ty: $ty:literal),*) => {$(
            let signature = |name| format!("bitwise_{name}({0}, integer) -> {0}", $ty);
            let left = |value: $signed, by: i32| match by {
                64.. => 0,
                _ => i64::from(value).wrapping_shl(by as u32) as $signed,
            };
            let right = |value: $signed, by: i32| match by {
                64.. => 0,
                _ => u64::from(value as $unsigned).wrapping_shr(by as u32) as $signed,
            };
            let arithmetic = |value: $signed, by: i32| i64::from(value).wrapping_shr(by.min(63) as u32) as $signed;
            registry.add(signature("left_shift"), rows(left));
            registry.add(signature("right_shift"), rows(right));
            registry.add(signature("right_shift_arithmetic"), rows(arithmetic));
        )*};
    }
    shifts!(i8, u8: "tinyint", i16, u16: "smallint", i32, u32: "integer", i64, u64: "bigint");
}

fn bit_count(number: i64, bits: i64) -> Result<i64> {
    if !(2..=64).contains(&bits) {
        bail!(InvalidFunctionArgument, "Bits specified in bit_count must be between 2 and 64, got {bits}");
    }
    let kept = number << (64 - bits);
    if kept >> (64 - bits) != number {
        bail!(InvalidFunctionArgument, "{number} cannot be represented with {bits} bits");
    }
    Ok(kept.count_ones().into())
}

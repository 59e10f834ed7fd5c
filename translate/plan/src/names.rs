//! The functions that analysis, rewrites or connectors know by name. Users cannot call those that start with `$`.

pub const ADD: &str = "$add";
pub const SUBTRACT: &str = "$subtract";
pub const MULTIPLY: &str = "$multiply";
pub const DIVIDE: &str = "$divide";
pub const MODULUS: &str = "$modulus";
pub const NEGATE: &str = "$negate";
/// `array[index]` and `map[key]`.
pub const SUBSCRIPT: &str = "$subscript";
/// `(value, pattern)` or `(value, pattern, escape)`.
pub const LIKE: &str = "$like";
/// `(value, zone name or interval)`, for `AT TIME ZONE`.
pub const AT_TIME_ZONE: &str = "$at_time_zone";
/// `(T) -> T`: the one stored form that stands for all values not distinct from the argument. Equal bytes then mean
/// `IS NOT DISTINCT FROM`, and Arrow's order is that of `ORDER BY`. See [`lakegate_types::Type::has_unique_form`].
pub const KEY: &str = "$key";
/// `(key, bits)`, for a key stored in 32 or 64 bits and a constant `varbinary` whose length is a power of two: whether
/// the bit at the key, modulo their number, is set.
pub const HAS_KEY_BIT: &str = "$has_key_bit";
/// `(column, query)`: a filter that only its source can evaluate.
pub const ESQUERY: &str = "esquery";

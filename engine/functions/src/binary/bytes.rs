//! Slicing, joining and padding bytes, and the bytes of numbers.

use lakegate_types::{Result, Type, error};

use crate::Registry;
use crate::kernel::{Rest, check_size, rows, writing};
use crate::strings::{check_concatenation, padded_length};

pub(super) fn register(registry: &mut Registry) {
    registry.add("length(varbinary) -> bigint", rows(|bytes: &[u8]| bytes.len() as i64));
    registry.add(
        "reverse(varbinary) -> varbinary",
        writing(|bytes: &[u8], out: &mut Vec<u8>| out.extend(bytes.iter().rev())),
    );
    for bounds in ["bigint", "bigint, bigint"] {
        registry.add(format!("substr(varbinary, {bounds}) -> varbinary"), rows(slice));
    }
    registry
        .add("concat(varbinary...) -> varbinary", writing(concat))
        .returning(|types, _| check_concatenation(types).map(|()| Type::Varbinary));
    for (name, at_start) in [("lpad", true), ("rpad", false)] {
        let pad = move |bytes: &[u8], length: i64, filler: &[u8], out: &mut Vec<u8>| -> Result<()> {
            let length = padded_length(length, filler)?;
            out.extend(bytes.iter().chain(filler.iter().cycle()).take(length));
            if at_start {
                out.rotate_left(bytes.len().min(length));
            }
            Ok(())
        };
        registry.add(format!("{name}(varbinary, bigint, varbinary) -> varbinary"), writing(pad));
    }

    registry.add("to_big_endian_32(integer) -> varbinary", rows(i32::to_be_bytes));
    registry.add("to_big_endian_64(bigint) -> varbinary", rows(i64::to_be_bytes));
    registry.add("to_ieee754_32(real) -> varbinary", rows(f32::to_be_bytes));
    // Trino gives every NaN of a `double` the same bits.
    registry
        .add("to_ieee754_64(double) -> varbinary", rows(|x: f64| if x.is_nan() { f64::NAN } else { x }.to_be_bytes()));
    registry
        .add("from_big_endian_32(varbinary) -> integer", rows(|bytes: &[u8]| exactly(bytes).map(i32::from_be_bytes)));
    registry
        .add("from_big_endian_64(varbinary) -> bigint", rows(|bytes: &[u8]| exactly(bytes).map(i64::from_be_bytes)));
    registry.add("from_ieee754_32(varbinary) -> real", rows(|bytes: &[u8]| exactly(bytes).map(f32::from_be_bytes)));
    registry.add("from_ieee754_64(varbinary) -> double", rows(|bytes: &[u8]| exactly(bytes).map(f64::from_be_bytes)));
}

fn exactly<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    bytes.try_into().map_err(|_| error!(InvalidFunctionArgument, "Expected {N} bytes, but got {}", bytes.len()))
}

/// `start` counts from 1, or from the end if it is negative.
fn slice<'a>(bytes: &'a [u8], start: i64, mut length: Rest<'a, i64>) -> &'a [u8] {
    let skipped =
        if start > 0 { Some(start as usize - 1) } else { bytes.len().checked_sub(start.unsigned_abs() as usize) };
    let rest = skipped.and_then(|skipped| bytes.get(skipped..)).unwrap_or_default();
    length.next().and_then(|length| rest.get(..length.max(0) as usize)).unwrap_or(rest)
}

fn concat(mut parts: Rest<&[u8]>, out: &mut Vec<u8>) -> Result<()> {
    parts.try_for_each(|part| check_size(out.len() + part.len()).map(|()| out.extend(part)))
}

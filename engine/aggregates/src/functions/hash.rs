//! Trino's 64-bit hash of a value. Checksums and estimates are the same as Trino's because this is.
//! Only a `variant` has a hash of our own.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int64Type};
use lakegate_functions::key;
use lakegate_functions::number::Number;
use lakegate_types::calendar::{PICOS_PER_MICRO, PICOS_PER_MILLI};
use lakegate_types::{Result, Type, Zoned};
use twox_hash::XxHash64;

/// xxHash's first two primes.
pub(super) const PRIME_1: u64 = 0x9E37_79B1_85EB_CA87;
const PRIME_2: u64 = 0xC2B2_AE3D_27D4_EB4F;

const PICOS_PER_NANO: i128 = 1_000;

/// The hash of a NULL is 0.
pub(super) fn hashes(column: &ArrayRef, ty: &Type) -> Result<Vec<u64>> {
    hashes_within(column, ty, false)
}

fn hashes_within(column: &ArrayRef, ty: &Type, in_row: bool) -> Result<Vec<u64>> {
    let hashes = |column: &ArrayRef, ty: &Type| hashes_within(column, ty, in_row);
    // Inside a row, Trino uses a cheaper hash for numbers of one word.
    let of_number = |word| if in_row && *ty != Type::Boolean { mix(word) } else { of_word(word) };
    let mut hashes: Vec<u64> = match (ty, column.data_type()) {
        (Type::Array(element), _) => fold_lists(column, |elements| hashes(elements, element), append)?,
        (Type::Map(key, value), _) => {
            let of_entries = |entries: &ArrayRef| {
                let entries = entries.as_struct();
                let (keys, values) = (hashes(entries.column(0), key)?, hashes(entries.column(1), value)?);
                Ok(keys.into_iter().zip(values).map(|(key, value)| key ^ value).collect())
            };
            fold_lists(column, of_entries, u64::wrapping_add)?
        }
        (Type::Row(fields), _) => {
            let mut rows = vec![1; column.len()];
            for (values, field) in column.as_struct().columns().iter().zip(fields.iter()) {
                rows.iter_mut()
                    .zip(hashes_within(values, &field.ty, true)?)
                    .for_each(|(row, hash)| *row = append(*row, hash));
            }
            rows
        }
        (Type::Uuid | Type::IpAddress, _) => {
            let halves = |bytes: &[u8]| bytes.chunks(8).map(of_bytes).fold(0, |all, half| all ^ half);
            column.as_binary_view().bytes_iter().map(halves).collect()
        }
        (Type::Number, _) => {
            column.as_binary_view().bytes_iter().map(|bytes| of_bytes(&Number::read(bytes).bytes_in_trino())).collect()
        }
        (Type::Variant, _) => key(column, ty)?.as_binary_view().bytes_iter().map(of_bytes).collect(),
        (_, DataType::Utf8View) => column.as_string_view().bytes_iter().map(of_bytes).collect(),
        (_, DataType::BinaryView) => column.as_binary_view().bytes_iter().map(of_bytes).collect(),
        (_, DataType::Float64) => {
            let doubles = key(column, ty)?;
            doubles
                .as_primitive::<Float64Type>()
                .values()
                .iter()
                .map(|value| of_number(value.to_bits() as i64))
                .collect()
        }
        (_, DataType::Float32) => {
            let bits = |value: &f32| i64::from(value.to_bits() as i32);
            key(column, ty)?.as_primitive::<Float32Type>().values().iter().map(bits).map(of_number).collect()
        }
        (_, DataType::Decimal128(..)) => {
            column.as_primitive::<Decimal128Type>().values().iter().map(|value| of_wide(*value, ty, in_row)).collect()
        }
        _ => cast(column, &DataType::Int64)?
            .as_primitive::<Int64Type>()
            .values()
            .iter()
            .copied()
            .map(of_number)
            .collect(),
    };
    if let Some(nulls) = column.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| hashes[row] = 0);
    }
    Ok(hashes)
}

fn fold_lists(
    column: &ArrayRef,
    of_elements: impl Fn(&ArrayRef) -> Result<Vec<u64>>,
    combine: fn(u64, u64) -> u64,
) -> Result<Vec<u64>> {
    let lists = column.as_list::<i32>();
    let (first, last) = (lists.value_offsets()[0] as usize, lists.value_offsets()[lists.len()] as usize);
    let mut elements = of_elements(&lists.values().slice(first, last - first))?.into_iter();
    Ok(lists.offsets().lengths().map(|length| elements.by_ref().take(length).fold(0, combine)).collect())
}

fn append(so_far: u64, next: u64) -> u64 {
    so_far.wrapping_mul(31).wrapping_add(next)
}

fn of_bytes(bytes: &[u8]) -> u64 {
    XxHash64::oneshot(0, bytes)
}

#[inline]
fn of_word(word: i64) -> u64 {
    XxHash64::oneshot(0, &word.to_le_bytes())
}

/// One round of xxHash.
fn mix(word: i64) -> u64 {
    (word as u64).wrapping_mul(PRIME_2).rotate_left(31).wrapping_mul(PRIME_1)
}

/// Trino holds each of these types in one or two words, and hashes those.
fn of_wide(value: i128, ty: &Type, in_row: bool) -> u64 {
    let of_short = if in_row { mix } else { of_word };
    let split = |whole: i128, unit| of_word(whole.div_euclid(unit) as i64) ^ of_word(whole.rem_euclid(unit) as i64);
    let instant = Zoned::unpack(value).utc_picos;
    match ty {
        Type::Timestamp(_) => split(value, PICOS_PER_MICRO.into()),
        Type::TimestampTz(..=3) => of_short(instant.div_euclid(PICOS_PER_MILLI.into()) as i64),
        Type::TimestampTz(_) => split(instant, PICOS_PER_MILLI.into()),
        Type::TimeTz(..=9) => of_short((instant / PICOS_PER_NANO) as i64),
        Type::TimeTz(_) => of_short(instant as i64),
        _ => split(value, 1 << 64),
    }
}

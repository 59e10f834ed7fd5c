//! The stored form that stands for all values not distinct from a value.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StructArray, UInt32Array, make_comparator};
use arrow::compute::{SortOptions, take};
use lakegate_types::arrow_form::{list_array, row_array};
use lakegate_types::{Result, Type, Zoned};

use crate::kernel::{Failures, Vector, flatten, infallible_unary, writing};
use crate::strings::pad_char;

/// [`lakegate_plan::names::KEY`] on an array. A `char` comes back padded, since the padding decides its order.
pub fn key(array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    key_with_nan(array, ty, f64::NAN.abs())
}

/// The key to sort by. In Trino, `NULLS FIRST` also makes NaN the least number, whatever the direction.
pub fn sort_key(array: &ArrayRef, ty: &Type, nulls_first: bool) -> Result<ArrayRef> {
    key_with_nan(array, ty, f64::NAN.copysign(if nulls_first { -1.0 } else { 1.0 }))
}

/// Arrow sorts a positive NaN last and a negative one first.
pub fn key_with_nan(array: &ArrayRef, ty: &Type, nan: f64) -> Result<ArrayRef> {
    if ty.has_unique_form() && !ty.contains(&|ty| matches!(ty, Type::Char(_))) {
        return Ok(array.clone());
    }
    let vector = Vector::column(Arc::clone(array));
    let kernel = match *ty {
        // Adding zero turns -0 into 0.
        Type::Double => infallible_unary(move |value: f64| if value.is_nan() { nan } else { value + 0.0 }),
        Type::Real => {
            let nan = if nan.is_sign_negative() { -f32::NAN.abs() } else { f32::NAN.abs() };
            infallible_unary(move |value: f32| if value.is_nan() { nan } else { value + 0.0 })
        }
        Type::TimeTz(_) | Type::TimestampTz(_) => {
            infallible_unary(|packed| Zoned::utc(Zoned::unpack(packed).utc_picos).pack())
        }
        Type::Char(length) => writing(move |text: &str, out: &mut String| pad_char(text, length, out)),
        Type::Variant => writing(|value: &[u8], out: &mut Vec<u8>| crate::variant::write_key(out, value)),
        Type::Array(ref element) => {
            let (offsets, elements, _) = flatten(&vector, array.len())?;
            return list_array(offsets, key_with_nan(&elements, element, nan)?, array.nulls().cloned());
        }
        Type::Map(..) => return sorted_map(&vector, ty),
        _ => {
            let fields = vector.downcast::<StructArray>()?.columns().iter().zip(ty.children());
            let fields = fields.map(|(field, ty)| key_with_nan(field, ty, nan));
            return row_array(fields.collect::<Result<_>>()?, array.nulls().cloned());
        }
    };
    kernel.call(&[vector], array.len(), ty, &mut Failures::default())
}

fn sorted_map(maps: &Vector, ty: &Type) -> Result<ArrayRef> {
    let (offsets, entries, _) = flatten(maps, maps.array().len())?;
    let entries = key(&entries, &Type::anonymous_row(ty.children().into_iter().cloned()))?;
    let compare = make_comparator(&entries, &entries, SortOptions::default())?;
    let mut order: Vec<u32> = (0..entries.len() as u32).collect();
    for bounds in offsets.windows(2) {
        order[bounds[0] as usize..bounds[1] as usize].sort_unstable_by(|&a, &b| compare(a as usize, b as usize));
    }
    list_array(offsets, take(&entries, &UInt32Array::from(order), None)?, maps.array().nulls().cloned())
}

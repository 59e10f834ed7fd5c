//! Three-valued comparisons of one value with another, for values of any type.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, AsArray, make_comparator};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use lakegate_types::{Result, Type};

use super::{holds_nan, key};
use crate::kernel::{Native, element_range};

/// Compares the left array's value at one index with the right array's at another. `None` is SQL's unknown.
type Comparator = Box<dyn Fn(usize, usize) -> Option<Ordering>>;

/// SQL's `=` between the value at an index of `left` and one of `right`.
pub fn equality(left: &ArrayRef, right: &ArrayRef, ty: &Type) -> Result<impl Fn(usize, usize) -> Option<bool> + use<>> {
    let compare = comparator(&key(left, ty)?, &key(right, ty)?, ty, true)?;
    Ok(move |left, right| compare(left, right).map(Ordering::is_eq))
}

/// The order of `<` for arrays and rows: unknown where a NULL would decide, and with NaN above all numbers.
pub(super) fn ordering(left: &ArrayRef, right: &ArrayRef, ty: &Type) -> Result<Comparator> {
    comparator(&key(left, ty)?, &key(right, ty)?, ty, false)
}

/// With `only_equality`, it matters only whether the answer is `Equal`.
fn comparator(left: &ArrayRef, right: &ArrayRef, ty: &Type, only_equality: bool) -> Result<Comparator> {
    let values: Comparator = match left.data_type() {
        DataType::Float32 if only_equality => float_equality::<f32>(left, right),
        DataType::Float64 if only_equality => float_equality::<f64>(left, right),
        DataType::BinaryView if only_equality && matches!(ty, Type::Number | Type::Variant) => {
            let ty = ty.clone();
            let (left, right) = (left.as_binary_view().clone(), right.as_binary_view().clone());
            Box::new(move |a, b| {
                Some(if holds_nan(left.value(a), &ty) { Ordering::Less } else { left.value(a).cmp(right.value(b)) })
            })
        }
        DataType::List(_) => {
            let element = match ty {
                Type::Array(element) => Type::clone(element),
                _ => Type::anonymous_row(ty.children().into_iter().cloned()),
            };
            let (left, right) = (left.as_list::<i32>().clone(), right.as_list::<i32>().clone());
            let elements = comparator(left.values(), right.values(), &element, only_equality)?;
            Box::new(move |a, b| {
                let (a, b) = (element_range(&left, a), element_range(&right, b));
                let by_length = a.len().cmp(&b.len());
                if only_equality && by_length.is_ne() {
                    return Some(by_length);
                }
                Some(combine(a.zip(b).map(|(a, b)| elements(a, b)), only_equality)?.then(by_length))
            })
        }
        DataType::Struct(_) => {
            let pairs = left.as_struct().columns().iter().zip(right.as_struct().columns());
            let fields = pairs.zip(ty.children()).map(|((a, b), ty)| comparator(a, b, ty, only_equality));
            let fields = fields.collect::<Result<Vec<_>>>()?;
            Box::new(move |a, b| combine(fields.iter().map(|field| field(a, b)), only_equality))
        }
        _ => {
            let compare = make_comparator(left, right, SortOptions::default())?;
            Box::new(move |a, b| Some(compare(a, b)))
        }
    };
    if left.null_count() == 0 && right.null_count() == 0 {
        return Ok(values);
    }
    let (left, right) = (left.clone(), right.clone());
    Ok(Box::new(move |a, b| if left.is_null(a) || right.is_null(b) { None } else { values(a, b) }))
}

fn float_equality<T: Native>(left: &ArrayRef, right: &ArrayRef) -> Comparator {
    let (left, right) = (left.as_primitive::<T::Arrow>().clone(), right.as_primitive::<T::Arrow>().clone());
    Box::new(move |a, b| Some(left.value(a).partial_cmp(&right.value(b)).unwrap_or(Ordering::Less)))
}

/// The first difference. For equality, a difference after an unknown part still decides.
fn combine(parts: impl Iterator<Item = Option<Ordering>>, only_equality: bool) -> Option<Ordering> {
    let mut so_far = Some(Ordering::Equal);
    for part in parts {
        match part {
            Some(Ordering::Equal) => {}
            None if only_equality => so_far = None,
            decided => return decided,
        }
    }
    so_far
}

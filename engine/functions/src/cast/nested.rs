//! Casts of arrays, maps and rows, part by part.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray, make_comparator};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::SortOptions;
use itertools::Itertools;
use lakegate_plan::Environment;
use lakegate_types::arrow_form::{list_array, row_array};
use lakegate_types::{Result, Type, error};

use super::Cast;
use crate::kernel::{Failures, Kernel, Vector, arrays, flatten, with_nulls};
use crate::key;

pub(super) fn find(from: &Type, to: &Type) -> Option<Cast> {
    if !from.is_nested() || from.base_name() != to.base_name() || from.children().len() != to.children().len() {
        return None;
    }
    let casts = from.children().into_iter().zip(to.children()).map(|(from, to)| super::find(from, to));
    let casts = casts.collect::<Option<Vec<_>>>()?;
    if casts.iter().all(|cast| matches!(cast, Cast::Relabel)) {
        return Some(Cast::Relabel);
    }
    let to = to.clone();
    Some(Cast::prepared(move |environment| prepare(casts, &to, environment)))
}

/// The cast of an array's elements, of a map's keys or values, or of a row's field.
struct Part {
    kernel: Option<Kernel>,
    to: Type,
}

impl Part {
    fn cast(&self, values: ArrayRef, failures: &mut Failures) -> Result<ArrayRef> {
        let Some(kernel) = &self.kernel else { return Ok(values) };
        let rows = values.len();
        kernel.call(&[Vector::column(values)], rows, &self.to, failures)
    }
}

fn prepare(casts: Vec<Cast>, to: &Type, environment: &Arc<Environment>) -> Result<Kernel> {
    let part = |(cast, to): (Cast, &Type)| Ok(Part { kernel: cast.kernel(environment)?, to: to.clone() });
    let parts = casts.into_iter().zip(to.children()).map(part).collect::<Result<Vec<_>>>()?;
    Ok(arrays(move |input| {
        if let Type::Row(_) = input.result {
            return cast_fields(&parts, &input.array(0)?, input.failures);
        }
        let (offsets, elements, owners) = flatten(input.arg(0)?, input.rows)?;
        let elements = input.failures.within(&owners, |failures| match &parts[..] {
            [element] => element.cast(elements, failures),
            _ => cast_fields(&parts, &elements, failures),
        })?;
        let mut nulls = input.nulls();
        if let [Part { kernel: Some(_), to }, _] = &parts[..] {
            let valid = check_keys(elements.as_struct().column(0), to, &offsets, input.failures)?;
            nulls = NullBuffer::union(nulls.as_ref(), Some(&valid));
        }
        list_array(offsets, elements, nulls)
    }))
}

fn cast_fields(parts: &[Part], rows: &ArrayRef, failures: &mut Failures) -> Result<ArrayRef> {
    let vector = Vector::column(rows.clone());
    let fields = vector.downcast::<StructArray>()?.columns().iter().zip(parts);
    let fields = fields.map(|(field, part)| part.cast(with_nulls(field.clone(), rows.nulls())?, failures));
    row_array(fields.try_collect()?, rows.nulls().cloned())
}

/// Fails the maps in which the cast made a key NULL or two keys equal, and gives the others.
pub(crate) fn check_keys(
    keys: &ArrayRef,
    ty: &Type,
    offsets: &OffsetBuffer<i32>,
    failures: &mut Failures,
) -> Result<NullBuffer> {
    let keys = key(keys, ty)?;
    let compare = make_comparator(&keys, &keys, SortOptions::default())?;
    let mut order = Vec::new();
    let check = |(row, bounds): (usize, &[i32])| {
        order.clear();
        order.extend(bounds[0] as usize..bounds[1] as usize);
        order.sort_unstable_by(|&a, &b| compare(a, b));
        let problem = if order.iter().any(|&index| keys.is_null(index)) {
            "map key is null"
        } else if order.windows(2).any(|pair| compare(pair[0], pair[1]).is_eq()) {
            "duplicate keys"
        } else {
            return Ok(true);
        };
        failures.fail(row, error!(InvalidCastArgument, "{problem}")).map(|()| false)
    };
    offsets.windows(2).enumerate().map(check).collect()
}

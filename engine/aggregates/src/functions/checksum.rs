//! `checksum`

use std::sync::Arc;

use arrow::array::{AsArray, BinaryViewArray, Int64Array};
use arrow::datatypes::Int64Type;
use lakegate_types::{Type, bail};

use super::hash::{PRIME_1, hashes};
use super::totals::Sum;
use crate::mechanism::{convert_inputs, convert_result, fold};
use crate::registry::Declarations;

pub(super) fn declare(all: &mut Declarations) {
    all.aggregate("checksum(T: comparable) -> varbinary", |call| {
        let ty = call.inputs[0].clone();
        if ty.contains(&|ty| *ty == Type::Variant) {
            bail!(NotSupported, "checksum of a variant is not supported");
        }
        let wrapping_sum = fold::<Sum<i64, i128>, _>(|sum| Ok(Some(sum as i64)));
        let of_terms = convert_inputs(wrapping_sum, move |inputs| {
            let term = |(row, hash)| PRIME_1.wrapping_mul(if inputs[0].is_null(row) { 1 } else { hash }) as i64;
            Ok(vec![Arc::new(Int64Array::from_iter_values(hashes(&inputs[0], &ty)?.into_iter().enumerate().map(term)))])
        });
        Ok(convert_result(of_terms, |sums| {
            let bytes = sums.as_primitive::<Int64Type>().iter().map(|sum| sum.map(i64::to_le_bytes));
            Ok(Arc::new(bytes.collect::<BinaryViewArray>()))
        }))
    });
}

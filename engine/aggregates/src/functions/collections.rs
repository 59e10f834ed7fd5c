//! Aggregates that build arrays and maps.

use lakegate_types::Type;

use super::totals::count;
use crate::mechanism::{Collect, Shared, convert_inputs, distinct, per_key, unnest_input};
use crate::registry::Declarations;

pub(super) fn declare(all: &mut Declarations) {
    all.aggregate("array_agg(T) -> array(T)", |call| Ok(array_of(&call.inputs)));
    all.aggregate("histogram(T: comparable) -> map(T, bigint)", |call| Ok(per_key(&call.inputs[0], count())));
    all.aggregate("map_agg(K: comparable, V) -> map(K, V)", |call| Ok(map_of(call.result)));
    all.aggregate("map_union(map(K: comparable, V)) -> map(K, V)", |call| Ok(unnest_input(map_of(call.result))));
    all.aggregate("multimap_agg(K: comparable, V) -> map(K, array(V))", |call| {
        let values = convert_inputs(array_of(&call.inputs[1..]), |inputs| Ok(inputs[1..].to_vec()));
        Ok(per_key(&call.inputs[0], values))
    });
}

fn array_of(element: &[Type]) -> Shared {
    Collect::new(element, |lists, _| lists.into_arrays()).shared()
}

/// Keeps the first value for each key.
fn map_of(map: &Type) -> Shared {
    let entry: Vec<_> = map.children().into_iter().cloned().collect();
    let value_then_key = Collect::new(&[entry[1].clone(), entry[0].clone()], |mut lists, _| {
        lists.columns.reverse();
        lists.into_state()
    });
    let entries = value_then_key.skipping_nulls_from(1).shared();
    distinct(convert_inputs(entries, |inputs| Ok(inputs.iter().rev().cloned().collect())), &entry, 1)
}

//! `ORDER BY` inside an aggregate call.

use arrow::compute::SortOptions;
use lakegate_plan::SortKey;
use lakegate_types::Type;

use super::{Collect, Keys, Rows, Shared, convert_inputs};

/// The inputs, of `types`, are `inner`'s and then one for each key.
pub(crate) fn ordered(inner: Shared, types: &[Type], keys: &[SortKey]) -> Shared {
    let arity = types.len() - keys.len();
    if !inner.depends_on_order() {
        return convert_inputs(inner, move |inputs| Ok(inputs[..arity].to_vec()));
    }
    let key_types = types[arity..].to_vec();
    let options: Vec<_> = keys.iter().map(|key| SortOptions::new(key.descending, key.nulls_first)).collect();
    let collect = Collect::new(types, move |mut lists, _| {
        let keys = Keys::of_columns(&lists.columns.split_off(arity), &key_types, options.iter().copied())?;
        let sorted = lists.select(|_, rows| {
            rows.sort_by_key(|row| keys.get(*row));
            Ok(())
        })?;
        let mut states = inner.start();
        states.update(&sorted.columns, &Rows::grouped(&sorted.groups(), sorted.ends.len()))?;
        states.finish(sorted.ends.len())
    });
    collect.shared()
}

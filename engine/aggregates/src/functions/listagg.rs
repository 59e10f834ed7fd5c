//! `listagg`

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewBuilder};
use lakegate_types::{Result, bail};

use crate::mechanism::{Collect, Lists};
use crate::registry::Declarations;

/// Trino's limits, in bytes.
const MAX_LENGTH: usize = 1 << 20;
const MAX_FILLER_LENGTH: usize = 1 << 16;

pub(super) fn declare(all: &mut Declarations) {
    // The value, the separator, whether an overflow fails, and else its filler and whether it gives a count.
    all.aggregate("listagg(varchar, varchar, boolean, varchar, boolean) -> varchar", |call| {
        Ok(Collect::new(&call.inputs[..1], join).skipping_nulls_from(0).with_parameters(&call.inputs[1..]).shared())
    });
}

fn join(lists: Lists, parameters: &[ArrayRef]) -> Result<ArrayRef> {
    let values = lists.columns[0].as_string_view();
    let (separators, fillers) = (parameters[0].as_string_view(), parameters[2].as_string_view());
    let (fails, counts) = (parameters[1].as_boolean(), parameters[3].as_boolean());
    let mut results = StringViewBuilder::with_capacity(lists.ends.len());
    let mut text = String::new();
    for (group, rows) in lists.ranges().enumerate() {
        if rows.is_empty() {
            results.append_null();
            continue;
        }
        let filler = fillers.value(group);
        if filler.len() > MAX_FILLER_LENGTH {
            let length = filler.len();
            bail!(
                InvalidFunctionArgument,
                "Overflow filler length {length} exceeds maximum length {MAX_FILLER_LENGTH}"
            );
        }
        text.clear();
        for row in rows.clone() {
            if row > rows.start {
                text.push_str(separators.value(group));
            }
            if text.len() + values.value(row).len() <= MAX_LENGTH {
                text.push_str(values.value(row));
                continue;
            }
            if fails.value(group) {
                bail!(
                    ExceededFunctionMemoryLimit,
                    "Concatenated string has the length in bytes larger than the maximum output length {MAX_LENGTH}"
                );
            }
            text.push_str(filler);
            if counts.value(group) {
                text.push_str(&format!("({})", rows.end - row));
            }
            break;
        }
        results.append_value(&text);
    }
    Ok(Arc::new(results.finish()))
}

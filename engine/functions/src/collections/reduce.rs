//! `reduce`, which takes one step in all rows' arrays with each call of its lambda.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::concat;
use arrow::datatypes::DataType;
use itertools::Itertools;
use lakegate_types::Result;
use lakegate_types::arrow_form::{list_array, row_array};

use super::lists::{ABSENT, Lists, gather, is_valid};
use crate::Registry;
use crate::kernel::{Input, arrays};

/// A step may double the number of text buffers that the states refer to.
const MAX_STATE_BUFFERS: usize = 256;

pub(super) fn register(registry: &mut Registry) {
    registry.add("reduce(array(T), S, function(S, T, S), function(S, R)) -> R", arrays(reduce).indirect());
}

fn reduce(input: &mut Input) -> Result<ArrayRef> {
    let (lists, initial, nulls) = (Lists::of(input.arg(0)?)?, input.arg(1)?, input.arg(0)?.nulls(input.rows));
    // With the longest arrays first, the rows that have a further step are always the first ones.
    let rows = (0..input.rows).filter(|&row| is_valid(nulls.as_ref(), row));
    let mut rows = rows.map(|row| (lists.range(row), row as u32)).collect_vec();
    rows.sort_by_key(|(elements, _)| Reverse(elements.len()));
    let (ranges, owners): (Vec<_>, Vec<_>) = rows.into_iter().unzip();

    let mut states = gather(initial.array(), owners.iter().map(|&row| initial.index(row as usize) as u32).collect())?;
    let mut finished = Vec::new();
    for step in 0.. {
        let open = ranges.partition_point(|elements| elements.len() > step as usize);
        if open == 0 {
            finished.push(states);
            break;
        }
        if open < states.len() {
            // A copy, so that a few finished states do not keep all the states of their step.
            finished.push(compact(&gather(&states, (open as u32..states.len() as u32).collect())?, 0)?);
        }
        let elements = gather(&lists.values, ranges[..open].iter().map(|elements| elements.start + step).collect())?;
        states = compact(&input.apply(2, &[states.slice(0, open), elements], &owners[..open])?, MAX_STATE_BUFFERS)?;
    }

    let states = concat(&finished.iter().rev().map(AsRef::as_ref).collect_vec())?;
    let mut places = vec![ABSENT; input.rows];
    owners.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);
    gather(&input.apply(3, &[states], &owners)?, places)
}

/// Copies the texts and bytes, at any depth, that lie in more than `most_buffers` shared buffers.
fn compact(array: &ArrayRef, most_buffers: usize) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Utf8View if array.as_string_view().data_buffers().len() > most_buffers => {
            Arc::new(array.as_string_view().gc())
        }
        DataType::BinaryView if array.as_binary_view().data_buffers().len() > most_buffers => {
            Arc::new(array.as_binary_view().gc())
        }
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            list_array(lists.offsets().clone(), compact(lists.values(), most_buffers)?, array.nulls().cloned())?
        }
        DataType::Struct(_) => {
            let fields = array.as_struct().columns().iter().map(|field| compact(field, most_buffers));
            row_array(fields.try_collect()?, array.nulls().cloned())?
        }
        _ => array.clone(),
    })
}

//! `reduce`, which takes one step in all rows' arrays with each call of its lambda.

use std::cmp::Reverse;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::concat;
use itertools::Itertools;
use lakegate_types::Result;
use lakegate_types::arrow_form::{list_array, row_array};

use super::lists::{ABSENT, Lists, gather, is_valid};
use crate::Registry;
use crate::kernel::{Input, arrays, compact};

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
            finished.push(compact_states(&gather(&states, (open as u32..states.len() as u32).collect())?)?);
        }
        let elements = gather(&lists.values, ranges[..open].iter().map(|elements| elements.start + step).collect())?;
        states = compact_states(&input.apply(2, &[states.slice(0, open), elements], &owners[..open])?)?;
    }

    let states = concat(&finished.iter().rev().map(AsRef::as_ref).collect_vec())?;
    let mut places = vec![ABSENT; input.rows];
    owners.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);
    gather(&input.apply(3, &[states], &owners)?, places)
}

/// Frees the states of the text buffers of earlier steps, whose number each step could otherwise double.
fn compact_states(states: &ArrayRef) -> Result<ArrayRef> {
    let nulls = states.nulls().cloned();
    match (states.as_list_opt::<i32>(), states.as_struct_opt()) {
        (Some(lists), _) => list_array(lists.offsets().clone(), compact_states(lists.values())?, nulls),
        (_, Some(rows)) => row_array(rows.columns().iter().map(compact_states).try_collect()?, nulls),
        _ => Ok(compact(states)),
    }
}

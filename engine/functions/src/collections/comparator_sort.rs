//! `array_sort` with a lambda: a merge sort in which each call makes one comparison for every merge of every row.

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int32Type;
use lakegate_types::{Result, error};

use super::kernel;
use super::lists::{flatten_first, gather};
use crate::Registry;
use crate::kernel::Input;

pub(super) fn register(registry: &mut Registry) {
    registry.add("array_sort(array(T), function(T, T, integer)) -> array(T)", kernel(sort));
}

/// What is left of two neighbouring sorted runs, and where the next element goes.
struct Merge {
    row: u32,
    earlier: Range<usize>,
    later: Range<usize>,
    out: usize,
}

fn sort(input: &mut Input) -> Result<ArrayRef> {
    let (shape, elements, _) = flatten_first(input)?;
    let mut order: Vec<u32> = (0..elements.len() as u32).collect();
    let (mut unsorted, mut run) = ((0..input.rows).collect::<Vec<_>>(), 1);
    while !unsorted.is_empty() {
        let mut merges = Vec::new();
        for &row in &unsorted {
            let Range { start, end } = shape.range(row);
            for middle in (start + run..end).step_by(2 * run) {
                let (earlier, later) = (middle - run..middle, middle..end.min(middle + run));
                merges.push(Merge { row: row as u32, out: earlier.start, earlier, later });
            }
        }
        order = merge_all(input, &elements, &order, merges)?;
        run *= 2;
        unsorted.retain(|&row| shape.range(row).len() > run && !input.failures.is_moot(row));
    }
    shape.filled_with(gather(&elements, order)?)
}

fn merge_all(input: &mut Input, elements: &ArrayRef, order: &[u32], mut merges: Vec<Merge>) -> Result<Vec<u32>> {
    let mut merged = order.to_vec();
    while !merges.is_empty() {
        let heads = |head: fn(&Merge) -> usize| gather(elements, merges.iter().map(|at| order[head(at)]).collect());
        // Java's sort also asks whether the later element is less, so a lambda that never gives 0 breaks ties alike.
        let parameters = [heads(|merge| merge.later.start)?, heads(|merge| merge.earlier.start)?];
        let answers = input.apply(1, &parameters, &merges.iter().map(|merge| merge.row).collect::<Vec<_>>())?;
        for (merge, answer) in merges.iter_mut().zip(answers.as_primitive::<Int32Type>()) {
            if !matches!(answer, Some(-1..=1)) {
                let error = error!(InvalidFunctionArgument, "Lambda comparator must return either -1, 0, or 1");
                input.failures.fail(merge.row as usize, error)?;
            }
            let source = if answer == Some(-1) { &mut merge.later } else { &mut merge.earlier };
            merged[merge.out] = order[source.start];
            source.start += 1;
            merge.out += 1;
        }
        merges.retain(|merge| {
            // The rest of the later run is in its place already.
            if merge.later.is_empty() {
                merged[merge.out..merge.later.end].copy_from_slice(&order[merge.earlier.clone()]);
            }
            !merge.earlier.is_empty() && !merge.later.is_empty()
        });
    }
    Ok(merged)
}

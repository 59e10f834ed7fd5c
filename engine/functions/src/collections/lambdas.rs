//! Functions that call a lambda once for each element.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use lakegate_types::Result;

use super::kernel;
use super::lists::{ABSENT, Shape, flatten_first, gather, is_valid, keys_and_values};
use super::reshape::side_by_side;
use crate::Registry;
use crate::kernel::{Failures, Input, arrays};

pub(super) fn register(registry: &mut Registry) {
    registry.add("transform(array(T), function(T, U)) -> array(U)", kernel(transform));
    registry.add("zip_with(array(T), array(U), function(T, U, R)) -> array(R)", kernel(zip_with));
    registry.add("filter(array(T), function(T, boolean)) -> array(T)", kernel(|input| filter(input, false)));
    registry.add("map_filter(map(K, V), function(K, V, boolean)) -> map(K, V)", kernel(|input| filter(input, true)));
    for (name, deciding, then) in [("any_match", true, true), ("all_match", false, false), ("none_match", true, false)]
    {
        let kernel = arrays(move |input| quantify(input, deciding, then)).strict().indirect();
        registry.add(format!("{name}(array(T), function(T, boolean)) -> boolean"), kernel);
    }
    registry.add("array_first(array(E), function(E, boolean)) -> E", kernel(first_match));
}

fn transform(input: &mut Input) -> Result<ArrayRef> {
    let (shape, elements, owners) = flatten_first(input)?;
    shape.filled_with(input.apply(1, &[elements], &owners)?)
}

fn zip_with(input: &mut Input) -> Result<ArrayRef> {
    let (shape, pairs) = side_by_side(input, 2)?;
    let elements = input.apply(2, &pairs, &shape.owners())?;
    shape.filled_with(elements)
}

/// The answers that are `wanted`, and so not NULL.
fn answers_equal_to(wanted: bool, answers: &BooleanArray) -> BooleanBuffer {
    let equal = if wanted { answers.values().clone() } else { !answers.values() };
    answers.nulls().map_or_else(|| equal.clone(), |nulls| nulls.inner() & &equal)
}

fn filter(input: &mut Input, is_map: bool) -> Result<ArrayRef> {
    let (shape, elements, owners) = flatten_first(input)?;
    let parameters = if is_map { keys_and_values(&elements)?.to_vec() } else { vec![elements.clone()] };
    let kept = answers_equal_to(true, input.apply(1, &parameters, &owners)?.as_boolean());
    let mut lengths = vec![0; input.rows];
    kept.set_indices().for_each(|element| lengths[owners[element] as usize] += 1);
    let elements = arrow::compute::filter(&elements, &BooleanArray::new(kept, None))?;
    Shape { offsets: OffsetBuffer::from_lengths(lengths), ..shape }.filled_with(elements)
}

/// What the lambda said of each row's elements, up to the first one that settles the row.
struct Verdicts {
    /// That element, or [`ABSENT`].
    deciders: Vec<u32>,
    saw_null: Vec<bool>,
}

impl Verdicts {
    fn note(&mut self, answers: &BooleanArray, deciding: bool, owners: &[u32], element: impl Fn(usize) -> u32) {
        for at in answers_equal_to(deciding, answers).set_indices() {
            let decider = &mut self.deciders[owners[at] as usize];
            *decider = element(at).min(*decider);
        }
        if let Some(nulls) = answers.nulls() {
            (!nulls.inner()).set_indices().for_each(|at| self.saw_null[owners[at] as usize] = true);
        }
    }
}

/// Looks for the first element of each row for which the lambda answers `deciding`. Later elements raise no error.
fn search(input: &mut Input, deciding: bool) -> Result<(Shape, ArrayRef, Verdicts)> {
    let (shape, elements, owners) = flatten_first(input)?;
    let mut verdicts = Verdicts { deciders: vec![ABSENT; input.rows], saw_null: vec![false; input.rows] };
    let mut trial = Input { failures: &mut Failures::default(), ..*input };
    if let Ok(answers) = trial.apply(1, std::slice::from_ref(&elements), &owners) {
        verdicts.note(answers.as_boolean(), deciding, &owners, |at| at as u32);
        return Ok((shape, elements, verdicts));
    }
    // Some element fails. Going through all arrays one position at a time shows whether it is reached.
    let mut open: Vec<u32> = (0..input.rows as u32).collect();
    for position in 0.. {
        let is_open = |row: usize| position < shape.range(row).len() && verdicts.deciders[row] == ABSENT;
        open.retain(|&row| is_open(row as usize) && !input.failures.is_moot(row as usize));
        if open.is_empty() {
            break;
        }
        let element = |at: usize| (shape.range(open[at] as usize).start + position) as u32;
        let answers = input.apply(1, &[gather(&elements, (0..open.len()).map(element).collect())?], &open)?;
        verdicts.note(answers.as_boolean(), deciding, &open, element);
    }
    Ok((shape, elements, verdicts))
}

/// `then` if the lambda answers `deciding` for some element, else NULL if it answers NULL for one, else the opposite.
fn quantify(input: &mut Input, deciding: bool, then: bool) -> Result<ArrayRef> {
    let (shape, _, verdicts) = search(input, deciding)?;
    let is_decided = |row: usize| verdicts.deciders[row] != ABSENT;
    let is_known = |row| is_valid(shape.nulls.as_ref(), row) && (is_decided(row) || !verdicts.saw_null[row]);
    let answers = BooleanBuffer::collect_bool(input.rows, |row| is_decided(row) == then);
    Ok(Arc::new(BooleanArray::new(answers, Some(BooleanBuffer::collect_bool(input.rows, is_known).into()))))
}

fn first_match(input: &mut Input) -> Result<ArrayRef> {
    let (_, elements, verdicts) = search(input, true)?;
    gather(&elements, verdicts.deciders)
}

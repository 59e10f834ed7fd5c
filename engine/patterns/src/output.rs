//! Gathers matches into batches, and computes their measures.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, UInt64Array};
use lakegate_aggregates::spread;
use lakegate_plan::MatchOutput;
use lakegate_types::{Result, arrow_form};

use crate::Recognizer;
use crate::formula::{Input, gather};
use crate::labelling::{Labelling, Step, Viewpoint};
use crate::search::Attempt;

const FULL_ROWS: usize = 8192;
const FULL_STEPS: usize = 8 * FULL_ROWS;

pub(crate) struct Output<'a> {
    recognizer: &'a Recognizer,
    matches: Labelling,
    viewpoints: Vec<Viewpoint>,
    /// Each input row to yield, with the position of its viewpoint if it has a match.
    rows: Vec<(usize, Option<usize>)>,
}

impl<'a> Output<'a> {
    pub(crate) fn new(recognizer: &'a Recognizer) -> Self {
        Self { recognizer, matches: Labelling::new(recognizer), viewpoints: Vec::new(), rows: Vec::new() }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.rows.len() >= FULL_ROWS || self.matches.steps().len() >= FULL_STEPS
    }

    pub(crate) fn unmatched(&mut self, row: usize) {
        self.rows.push((row, None));
    }

    pub(crate) fn matched(&mut self, attempt: &Attempt, path: &[Step]) {
        let first = self.matches.steps().len();
        path.iter().for_each(|step| self.matches.push(*step));
        let mut add = |row, seen: usize| {
            self.rows.push((row, Some(self.viewpoints.len())));
            let steps = first..first + path.len();
            self.viewpoints.push(Viewpoint { steps, running_end: first + seen, ..attempt.viewpoint(0) });
        };
        match self.recognizer.output {
            MatchOutput::AllRows { empty_matches, .. } if !(empty_matches && path.is_empty()) => {
                path.iter().zip(1..).filter(|(step, _)| !step.excluded).for_each(|(step, seen)| add(step.row, seen));
            }
            _ => add(attempt.current_row, path.len()),
        }
    }

    /// Takes out all that has been gathered.
    pub(crate) fn finish(&mut self, source: &RecordBatch, input: &Input<'_>) -> Result<RecordBatch> {
        let (rows, viewpoints) = (take(&mut self.rows), take(&mut self.viewpoints));
        let positions = UInt64Array::from_iter_values(rows.iter().map(|(row, _)| *row as u64));
        let columns = source.columns().iter().map(|column| spread(column, &positions));
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        for measure in &self.recognizer.measures {
            let values = measure.evaluate(input, &self.matches, &viewpoints)?;
            let all_matched = viewpoints.len() == rows.len();
            columns.push(if all_matched { values } else { gather(&values, rows.iter().map(|(_, from)| *from))? });
        }
        if let MatchOutput::Window { .. } = self.recognizer.output {
            let distances = rows.iter().map(|(row, from)| {
                match from.map_or(&[][..], |from| &self.matches.steps()[viewpoints[from].steps.clone()]) {
                    [] => (1, 0),
                    steps @ [first, ..] => ((first.row - row) as i64, (first.row - row + steps.len() - 1) as i64),
                }
            });
            let (firsts, lasts): (Vec<_>, Vec<_>) = distances.unzip();
            columns.extend([firsts, lasts].map(|distances| Arc::new(Int64Array::from(distances)) as ArrayRef));
        }
        self.matches.truncate(0);
        arrow_form::batch(columns, rows.len())
    }
}

//! Walks through partitions, choosing the rows from which to search and the rows to yield.

use std::ops::Range;

use arrow::array::{Array, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use lakegate_functions::Evaluator;
use lakegate_plan::MatchOutput;
use lakegate_types::{Result, bail, error};

use crate::conditions::Tester;
use crate::formula::Input;
use crate::output::Output;
use crate::search::{Attempt, Outcome, Search};
use crate::{Recognizer, Skip};

/// A few milliseconds' worth, after which the caller may give up its thread.
const WORK_PER_BATCH: usize = 500_000;

pub(crate) struct Scan<'a> {
    recognizer: &'a Recognizer,
    rows: RecordBatch,
    following: Option<Int64Array>,
    search: Search<'a>,
    is_searching: bool,
    output: Output<'a>,
    /// The position of the current row's partition.
    partition: usize,
    current_row: usize,
    match_number: i64,
    /// The row after the last one that has been in a match.
    matched_until: usize,
    /// `SEEK` has found that no match starts before this row.
    sought_until: usize,
}

impl<'a> Scan<'a> {
    pub(crate) fn new(recognizer: &'a Recognizer, rows: RecordBatch, partitions: Vec<Range<usize>>) -> Result<Self> {
        let evaluate = |evaluator: &Evaluator| evaluator.evaluate(rows.columns(), rows.num_rows());
        let sources = recognizer.sources.iter().map(evaluate).collect::<Result<_>>()?;
        let following = recognizer.following.as_ref().map(evaluate).transpose()?;
        let tester = Tester::new(recognizer, Input { sources, names: &recognizer.names }, partitions);
        Ok(Self {
            recognizer,
            rows,
            following: following.map(|counts| counts.as_primitive::<Int64Type>().clone()),
            search: Search::new(recognizer, tester),
            is_searching: false,
            output: Output::new(recognizer),
            partition: 0,
            current_row: 0,
            match_number: 1,
            matched_until: 0,
            sought_until: 0,
        })
    }

    pub(crate) fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if self.current_row == self.rows.num_rows() {
            return Ok(None);
        }
        let pause_at = self.search.work.0 + WORK_PER_BATCH;
        while self.current_row < self.rows.num_rows() && !self.output.is_full() {
            if !self.is_searching {
                self.begin()?;
            }
            match self.search.resume(pause_at)? {
                Outcome::Matched => self.matched()?,
                Outcome::Failed => self.failed(),
                Outcome::Paused => break,
            }
        }
        self.output.finish(&self.rows, &self.search.tester.input).map(Some)
    }

    fn begin(&mut self) -> Result<()> {
        let (row, partitions) = (self.current_row, &self.search.tester.partitions);
        if row == partitions[self.partition].end {
            (self.partition, self.match_number) = (self.partition + 1, 1);
        }
        let partition = partitions[self.partition].clone();
        let frame = match (&self.recognizer.output, &self.following) {
            (MatchOutput::Window { .. }, None) => row..partition.end,
            (MatchOutput::Window { .. }, Some(counts)) => {
                let count =
                    usize::try_from(counts.value(row)).ok().filter(|_| counts.is_valid(row)).ok_or_else(|| {
                        error!(InvalidWindowFrame, "Window frame offset value must not be negative or null")
                    })?;
                row..partition.end.min((row + 1).saturating_add(count))
            }
            _ => partition.clone(),
        };
        let attempt = Attempt { current_row: row, start: row, frame, partition, match_number: self.match_number };
        if !self.recognizer.dependencies.agree(&self.search.attempt, &attempt) {
            self.sought_until = 0;
        }
        self.search.begin(attempt);
        self.is_searching = true;
        Ok(())
    }

    fn failed(&mut self) {
        let (attempt, row) = (&self.search.attempt, self.current_row);
        if let MatchOutput::Window { seek: true, .. } = self.recognizer.output {
            let mut start = attempt.start + 1;
            // Nearer to the frame's start, conditions see less than they did for earlier rows.
            if start - row >= self.recognizer.dependencies.reach_back {
                start = start.max(self.sought_until);
                self.sought_until = start;
            }
            if start < attempt.frame.end {
                return self.search.begin(Attempt { start, ..attempt.clone() });
            }
        }
        match self.recognizer.output {
            MatchOutput::Window { .. } => self.output.unmatched(row),
            MatchOutput::AllRows { unmatched_rows: true, .. } if row >= self.matched_until => {
                self.output.unmatched(row)
            }
            _ => {}
        }
        (self.current_row, self.is_searching) = (row + 1, false);
    }

    fn matched(&mut self) -> Result<()> {
        let (Search { attempt, path, .. }, row) = (&self.search, self.current_row);
        let length = path.steps().len();
        let next_row = match &self.recognizer.skip {
            _ if length == 0 => row + 1,
            Skip::NextRow => row + 1,
            Skip::PastLastRow => attempt.start + length,
            Skip::To(navigation) => match path.row(navigation, &attempt.viewpoint(length)) {
                None => bail!(GenericUserError, "AFTER MATCH SKIP failed: pattern variable is not present in match"),
                Some(row) if row == attempt.start => {
                    bail!(GenericUserError, "AFTER MATCH SKIP failed: cannot skip to first row of match")
                }
                Some(row) => row,
            },
        };
        self.output.matched(attempt, path.steps());
        if let MatchOutput::Window { .. } = self.recognizer.output {
            (row + 1..next_row).for_each(|skipped| self.output.unmatched(skipped));
        }
        self.matched_until = self.matched_until.max(attempt.start + length);
        (self.current_row, self.is_searching) = (next_row, false);
        self.match_number += 1;
        Ok(())
    }
}

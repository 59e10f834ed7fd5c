//! Finds the preferred match that starts at one row.

use std::ops::Range;

use lakegate_types::{Result, bail};

use crate::Recognizer;
use crate::conditions::Tester;
use crate::formula::Formula;
use crate::labelling::{Labelling, Step, Viewpoint};
use crate::memo::Memo;
use crate::program::{Instruction, Program};

/// The work that one attempt may take, and the further work for each row that it gets past.
const MAX_WORK: usize = 100_000_000;
const MAX_WORK_PER_ROW: usize = 2_000;
/// Bounds the memory of one attempt, where conditions depend on the match so far.
const MAX_STATES: usize = 5_000_000;

#[derive(Clone, Default)]
pub(crate) struct Attempt {
    /// The row on whose behalf a match is sought. It never moves back.
    pub(crate) current_row: usize,
    /// Where the match starts. Only `SEEK` moves it past the current row.
    pub(crate) start: usize,
    /// The rows that the match and its navigation can reach.
    pub(crate) frame: Range<usize>,
    pub(crate) partition: Range<usize>,
    pub(crate) match_number: i64,
}

impl Attempt {
    /// From the last of a path's first `steps`.
    pub(crate) fn viewpoint(&self, steps: usize) -> Viewpoint {
        Viewpoint { steps: 0..steps, running_end: steps, frame: self.frame.clone(), match_number: self.match_number }
    }
}

/// Work done, in units of about one instruction.
#[derive(Clone, Copy, Default)]
pub(crate) struct Work(pub(crate) usize);

impl Work {
    pub(crate) fn add(&mut self, units: usize) {
        self.0 += units;
    }

    pub(crate) fn state(&mut self, key_length: usize) {
        self.add(64 + 4 * key_length);
    }

    pub(crate) fn evaluation(&mut self, formula: &Formula) {
        self.add(60 + 20 * formula.readings.len());
    }
}

pub(crate) enum Outcome {
    Matched,
    Failed,
    Paused,
}

pub(crate) struct Search<'a> {
    program: &'a Program,
    pub(crate) tester: Tester<'a>,
    memo: Memo<'a>,
    pub(crate) attempt: Attempt,
    /// The match so far.
    pub(crate) path: Labelling,
    /// What is left to try, most preferred last: an address, and how many steps of the path come before it.
    choices: Vec<(usize, usize)>,
    pub(crate) work: Work,
    work_before_attempt: Work,
    longest_path: usize,
}

impl<'a> Search<'a> {
    pub(crate) fn new(recognizer: &'a Recognizer, tester: Tester<'a>) -> Self {
        Self {
            program: &recognizer.program,
            tester,
            memo: Memo::new(&recognizer.dependencies),
            attempt: Attempt::default(),
            path: Labelling::new(recognizer),
            choices: Vec::new(),
            work: Work::default(),
            work_before_attempt: Work::default(),
            longest_path: 0,
        }
    }

    pub(crate) fn begin(&mut self, attempt: Attempt) {
        self.memo.prepare(&self.attempt, &attempt);
        self.tester.retreat(0);
        self.choices.clear();
        self.choices.push((0, 0));
        (self.attempt, self.work_before_attempt, self.longest_path) = (attempt, self.work, 0);
    }

    /// Goes on with the attempt until it ends or the work reaches `pause_at`.
    pub(crate) fn resume(&mut self, pause_at: usize) -> Result<Outcome> {
        while let Some((mut address, mut length)) = self.choices.pop() {
            self.path.truncate(length);
            self.tester.retreat(length);
            self.memo.retreat(length);
            loop {
                if self.work.0 >= pause_at {
                    self.choices.push((address, length));
                    return self.check_work().map(|()| Outcome::Paused);
                }
                self.work.add(1);
                let Attempt { start, ref frame, ref partition, match_number, .. } = self.attempt;
                let row = start + length;
                if let Some(junction) = self.program.junctions[address]
                    && !self.memo.visit(junction, row, &self.path, &mut self.work)
                {
                    break;
                }
                address = match self.program.instructions[address] {
                    Instruction::Take { variable, excluded } if row < frame.end => {
                        let step = Step { row, variable, excluded, match_number };
                        self.path.push(step);
                        if !self.tester.test(step, &mut self.path, &self.attempt, &mut self.work)? {
                            break;
                        }
                        length += 1;
                        self.longest_path = self.longest_path.max(length);
                        address + 1
                    }
                    Instruction::AtStart if row == partition.start => address + 1,
                    Instruction::AtEnd if row == partition.end => address + 1,
                    Instruction::Take { .. } | Instruction::AtStart | Instruction::AtEnd => break,
                    Instruction::Fork { preferred, other } => {
                        self.choices.push((other, length));
                        preferred
                    }
                    Instruction::Jump(target) => target,
                    Instruction::Accept => {
                        // Only the states past the match's end are sure to have failed.
                        self.memo.forget(start, length + 1);
                        return Ok(Outcome::Matched);
                    }
                };
            }
        }
        Ok(Outcome::Failed)
    }

    fn check_work(&self) -> Result<()> {
        if self.work.0 - self.work_before_attempt.0 > MAX_WORK + MAX_WORK_PER_ROW * self.longest_path
            || self.memo.keys_of_attempt > MAX_STATES
        {
            bail!(
                GenericInsufficientResources,
                "Row pattern is too costly: the search from one row took over {MAX_WORK} steps or {MAX_STATES} states. \
                 Make its variables exclude each other, bound its quantifiers, or partition the rows"
            );
        }
        Ok(())
    }
}

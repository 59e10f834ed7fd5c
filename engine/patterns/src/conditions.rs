//! Tests rows against the variables' conditions.
//!
//! Conditions are evaluated for many rows before the search asks. A failure there only leaves a row undecided, and
//! an undecided row is evaluated alone if the search does ask, which raises its error.

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray};
use lakegate_functions::Evaluator;
use lakegate_plan::{self as plan, Expr, Op, PatternVariable};
use lakegate_types::{Result, Type};

use crate::Recognizer;
use crate::checkpoints::{self, Checkpoints};
use crate::formula::{Aggregate, Formula, Input, Preparation, Reading, gather};
use crate::labelling::{Labelling, Step};
use crate::search::{Attempt, Work};

const BLOCK_ROWS: usize = 8192;

pub(crate) struct Condition {
    pub(crate) formula: Formula,
    /// Gives NULL where the condition fails, and false where it is NULL.
    forgiving: Evaluator,
    /// For each reading, whether it is a value at a fixed distance from the tested row.
    pub(crate) is_fixed: Vec<bool>,
    /// If all readings are fixed: their distances, in ascending order.
    shifts: Option<Vec<isize>>,
}

impl Condition {
    pub(crate) fn new(index: usize, variable: &PatternVariable, preparation: &mut Preparation<'_>) -> Result<Self> {
        let fixed_shift = |reading: &plan::Reading| match reading {
            plan::Reading::Value(plan::Navigation { among, from_last: true, skip: 0, shift }, _) => {
                among.variables.contains(&index).then_some(*shift)
            }
            _ => None,
        };
        let shifts = || variable.condition.readings.iter().map(fixed_shift);
        let mut all_shifts: Option<Vec<_>> = shifts().collect();
        all_shifts.iter_mut().for_each(|shifts| shifts.sort_unstable());
        let (parameters, body) = variable.condition.parts();
        let decided = Expr::new(Op::Coalesce, vec![body.clone(), Expr::boolean(false)], Type::Boolean);
        Ok(Self {
            formula: preparation.formula(&variable.condition)?,
            forgiving: preparation.evaluator(parameters, &Expr::new(Op::Try, vec![decided], Type::Boolean))?,
            is_fixed: shifts().map(|shift| shift.is_some()).collect(),
            shifts: all_shifts,
        })
    }

    fn aggregates(&self) -> impl Iterator<Item = &Aggregate> {
        self.formula.readings.iter().filter_map(|reading| match reading {
            Reading::Aggregate(aggregate) => Some(aggregate),
            _ => None,
        })
    }

    fn verdicts(&self, readings: Result<Vec<ArrayRef>>, rows: usize) -> Verdicts {
        match readings.and_then(|readings| self.forgiving.evaluate(&readings, rows)) {
            Ok(verdicts) => verdicts.as_boolean().iter().collect(),
            Err(_) => vec![None; rows],
        }
    }

    /// The verdicts of a fixed condition, where only readings at `reachable` distances find their rows.
    fn block(
        &self,
        rows: Range<usize>,
        reachable: &[isize],
        input: &Input<'_>,
        partitions: &[Range<usize>],
    ) -> Verdicts {
        let partitions = &partitions[partitions.partition_point(|partition| partition.end <= rows.start)..];
        let partitions = &partitions[..partitions.partition_point(|partition| partition.start < rows.end)];
        let read = |values: &ArrayRef, shift: isize| {
            if shift == 0 {
                return Ok(values.slice(rows.start, rows.len()));
            }
            let is_reachable = reachable.contains(&shift);
            let shifted = partitions.iter().flat_map(|partition| {
                (partition.start.max(rows.start)..partition.end.min(rows.end))
                    .map(move |row| row.checked_add_signed(shift).filter(|row| is_reachable && partition.contains(row)))
            });
            gather(values, shifted)
        };
        let readings = self.formula.readings.iter().filter_map(|reading| match reading {
            Reading::Value { navigation, source } => Some(read(&input.sources[*source], navigation.shift)),
            _ => None,
        });
        self.verdicts(readings.collect(), rows.len())
    }
}

type Verdicts = Vec<Option<bool>>;

/// A fixed condition's verdicts, for rows from which a window's frame lets it reach the same distances.
struct Blocks {
    /// A range of [`Condition::shifts`].
    reachable: Range<usize>,
    /// A block is empty until it is needed.
    verdicts: Vec<Verdicts>,
}

/// A condition's verdicts from one step on, supposing that each row up to the tested one takes its variable too.
struct Run {
    first_step: usize,
    verdicts: Verdicts,
    /// How many of the path's steps have been seen to agree with that.
    agreed: usize,
}

pub(crate) struct Tester<'a> {
    conditions: &'a [Condition],
    pub(crate) input: Input<'a>,
    pub(crate) partitions: Vec<Range<usize>>,
    /// These three have an entry for each variable.
    blocks: Vec<Vec<Blocks>>,
    runs: Vec<Option<Run>>,
    /// Of the condition's aggregates, by position among its readings.
    checkpoints: Vec<Vec<Checkpoints>>,
}

impl<'a> Tester<'a> {
    pub(crate) fn new(recognizer: &'a Recognizer, input: Input<'a>, partitions: Vec<Range<usize>>) -> Self {
        let conditions = &recognizer.conditions;
        let blocks = conditions.iter().map(|_| Vec::new()).collect();
        let runs = conditions.iter().map(|_| None).collect();
        let checkpoints = conditions.iter().map(|_| Vec::new()).collect();
        Self { conditions, input, partitions, blocks, runs, checkpoints }
    }

    /// Says that the path has been cut to `length` steps. A run never starts at the first.
    pub(crate) fn retreat(&mut self, length: usize) {
        for (run, checkpoints) in self.runs.iter_mut().zip(&mut self.checkpoints) {
            run.take_if(|run| length < run.first_step);
            run.iter_mut().for_each(|run| run.agreed = run.agreed.min(length));
            checkpoints.iter_mut().for_each(|checkpoints| checkpoints.retreat(length));
        }
    }

    /// Whether `step`, which ends `path`, meets its variable's condition.
    pub(crate) fn test(
        &mut self,
        step: Step,
        path: &mut Labelling,
        attempt: &Attempt,
        work: &mut Work,
    ) -> Result<bool> {
        let condition = &self.conditions[step.variable];
        let known = match &condition.shifts {
            Some(shifts) => self.fixed(step, shifts, attempt),
            None => self.in_run(step, path, attempt, work),
        };
        if let Some(verdict) = known {
            return Ok(verdict);
        }
        let (formula, checkpoints) = (&condition.formula, &mut self.checkpoints[step.variable]);
        work.evaluation(formula);
        checkpoints.resize_with(formula.readings.len(), Checkpoints::default);
        let viewpoint = [attempt.viewpoint(path.steps().len())];
        let readings = formula.readings.iter().zip(checkpoints).map(|(reading, checkpoints)| match reading {
            Reading::Aggregate(aggregate) => checkpoints.result(aggregate, &self.input, path, work),
            _ => reading.read(&self.input, path, &viewpoint),
        });
        Ok(formula.evaluator.select(&readings.collect::<Result<Vec<_>>>()?, 1)?.value(0))
    }

    fn fixed(&mut self, Step { row, variable, .. }: Step, shifts: &[isize], attempt: &Attempt) -> Option<bool> {
        let Attempt { frame, partition, .. } = attempt;
        let mut reachable = 0..shifts.len();
        if frame.start > partition.start {
            reachable.start = shifts.partition_point(|shift| *shift < -((row - frame.start) as isize));
        }
        if frame.end < partition.end {
            reachable.end = shifts.partition_point(|shift| *shift < (frame.end - row) as isize);
        }
        let rows = self.partitions.last()?.end;
        let known = &mut self.blocks[variable];
        let position = known.iter().position(|blocks| blocks.reachable == reachable).unwrap_or_else(|| {
            known.push(Blocks { reachable: reachable.clone(), verdicts: vec![Vec::new(); rows.div_ceil(BLOCK_ROWS)] });
            known.len() - 1
        });
        let (block, first) = (&mut known[position].verdicts[row / BLOCK_ROWS], row - row % BLOCK_ROWS);
        if block.is_empty() {
            let rows = first..rows.min(first + BLOCK_ROWS);
            *block = self.conditions[variable].block(rows, &shifts[reachable], &self.input, &self.partitions);
        }
        block[row - first]
    }

    /// Once a variable repeats, guesses that it goes on for a few times as long again. A long run then takes few
    /// evaluations, and its aggregates take linear time.
    fn in_run(&mut self, step: Step, path: &mut Labelling, attempt: &Attempt, work: &mut Work) -> Option<bool> {
        const GROWTH: usize = 3;
        let (steps, length) = (path.steps(), path.steps().len());
        let repeats = |other: &&Step| other.variable == step.variable;
        let (condition, run) = (&self.conditions[step.variable], &mut self.runs[step.variable]);
        if let Some(run) = run
            && let Some(verdict) = run.verdicts.get(length - 1 - run.first_step)
            && steps[run.agreed..].iter().all(|other| repeats(&other))
        {
            run.agreed = length - 1;
            return *verdict;
        }
        *run = None;
        if condition.aggregates().any(|aggregate| aggregate.is_collection) {
            return None;
        }
        let so_far = steps.iter().rev().take_while(repeats).count();
        // A run's aggregates read the whole path, which a short run does not repay.
        let aggregated = condition.aggregates().count() * length;
        if so_far == 1 || aggregated > checkpoints::INTERVAL * so_far {
            return None;
        }
        let rows = (GROWTH * so_far).min(attempt.frame.end - step.row);
        (step.row + 1..step.row + rows).for_each(|row| path.push(Step { row, ..step }));
        let viewpoints: Vec<_> = (length..length + rows).map(|steps| attempt.viewpoint(steps)).collect();
        work.evaluation(&condition.formula);
        work.add(rows + aggregated);
        let verdicts = condition.verdicts(condition.formula.read(&self.input, path, &viewpoints), rows);
        path.truncate(length);
        let first_step = length - 1;
        run.insert(Run { first_step, verdicts, agreed: first_step }).verdicts[0]
    }
}

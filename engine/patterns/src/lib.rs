//! Row pattern recognition over sorted partitions.
//!
//! `program` compiles the pattern. `search` runs it from one row, backtracking in order of preference; it asks
//! `conditions` about each row, and `memo` keeps it from trying anything twice. `scan` chooses the rows to start
//! from, and `output` gathers the matches, so that `formula` computes their measures a batch at a time.

mod checkpoints;
mod conditions;
mod formula;
mod labelling;
mod memo;
mod output;
mod program;
mod scan;
mod search;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use lakegate_functions::Evaluator;
use lakegate_plan::{ColumnId, Environment, MatchOutput, Recognition, SkipTo};
use lakegate_types::Result;

use conditions::Condition;
use formula::{Formula, Preparation};
use labelling::Navigation;
use memo::Dependencies;
use program::Program;
use scan::Scan;

/// A [`Recognition`], prepared once per query.
pub struct Recognizer {
    program: Program,
    names: Vec<Arc<str>>,
    conditions: Vec<Condition>,
    dependencies: Dependencies,
    measures: Vec<Formula>,
    /// The expressions over the input that formulas read.
    sources: Vec<Evaluator>,
    /// The sets of variables that formulas name.
    sets: Vec<Arc<[usize]>>,
    skip: Skip,
    output: MatchOutput,
    /// How many rows follow the first in a window's frame.
    following: Option<Evaluator>,
}

enum Skip {
    PastLastRow,
    NextRow,
    To(Navigation),
}

impl Recognizer {
    /// `layout` gives the column at each position of the input.
    pub fn new(recognition: &Recognition, layout: &[ColumnId], environment: &Arc<Environment>) -> Result<Self> {
        let Recognition { variables, pattern, skip, output, measures, .. } = recognition;
        let mut preparation = Preparation::new(environment);
        let conditions = variables.iter().enumerate();
        let conditions = conditions.map(|(index, variable)| Condition::new(index, variable, &mut preparation));
        let conditions = conditions.collect::<Result<Vec<_>>>()?;
        let measures = measures.iter().map(|(_, measure)| preparation.formula(measure)).collect::<Result<_>>()?;
        let skip = match skip {
            SkipTo::PastLastRow => Skip::PastLastRow,
            SkipTo::NextRow => Skip::NextRow,
            SkipTo::Row(navigation) => Skip::To(preparation.navigation(navigation)),
        };
        let evaluator = |expr| Evaluator::new(expr, layout, environment);
        let following = if let MatchOutput::Window { following, .. } = output { following.as_ref() } else { None };
        Ok(Self {
            program: Program::new(pattern)?,
            names: variables.iter().map(|variable| variable.name.clone()).collect(),
            dependencies: Dependencies::of(&conditions),
            conditions,
            measures,
            sources: preparation.sources.iter().map(evaluator).collect::<Result<_>>()?,
            sets: preparation.sets.clone(),
            skip,
            output: output.clone(),
            following: following.map(evaluator).transpose()?,
        })
    }

    /// `rows` holds complete sorted partitions and nothing else, one after another at `partitions`.
    ///
    /// Each batch has the input's columns and then the measures. For a window, two `bigint` columns follow: the
    /// distances from each row to the first and to the last row of its match. Batches come after a bounded amount of
    /// work, so some may be empty.
    pub fn recognize(
        &self,
        rows: RecordBatch,
        partitions: Vec<Range<usize>>,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send> {
        let mut scan = Scan::new(self, rows, partitions)?;
        Ok(std::iter::from_fn(move || scan.next_batch().transpose()))
    }
}

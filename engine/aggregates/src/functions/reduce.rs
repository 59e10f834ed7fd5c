//! `reduce_agg`
//!
//! Lambdas are evaluated on arrays, so many runs of rows are reduced side by side, one step at a time. As in Trino,
//! a large group starts from the initial state more than once, and the partial states are combined.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt64Array};
use arrow::compute::{concat, take};
use lakegate_functions::Evaluator;
use lakegate_plan::{Expr, Op};
use lakegate_types::{Result, Type, bail};

use crate::mechanism::{Aggregate, Bag, Rows, States, take_rows};
use crate::registry::{Call, Declarations};

const RUN_LENGTH: usize = 128;

pub(super) fn declare(all: &mut Declarations) {
    all.aggregate("reduce_agg(T, S, function(S, T, S), function(S, S, S)) -> S", |call| {
        let (add, combine) = (lambda(call.lambdas[0], call)?, lambda(call.lambdas[1], call)?);
        Ok(Arc::new(Reduce { add, combine, state: [call.result.clone()] }))
    });
}

fn lambda(lambda: &Expr, call: &Call<'_>) -> Result<Arc<Evaluator>> {
    let (Op::Lambda(parameters), true) = (&lambda.op, lambda.columns().is_empty()) else {
        bail!(NotSupported, "The lambdas of reduce_agg cannot refer to columns");
    };
    let layout: Vec<_> = parameters.iter().map(|parameter| parameter.id).collect();
    Ok(Arc::new(Evaluator::new(&lambda.args[0], &layout, call.environment)?))
}

#[derive(Clone)]
struct Reduce {
    add: Arc<Evaluator>,
    combine: Arc<Evaluator>,
    state: [Type; 1],
}

impl Aggregate for Reduce {
    fn start(&self) -> Box<dyn States> {
        Box::new(Reduced { reduce: self.clone(), partial: Bag::new(&self.state) })
    }
}

struct Reduced {
    reduce: Reduce,
    partial: Bag,
}

impl Reduced {
    /// Reduces each run of a group's rows to one partial state. A run starts from its first row of `initial`, and
    /// takes in the `values` of all but its first `skip` rows.
    fn push_runs(
        &mut self,
        step: &Evaluator,
        [initial, values]: [&ArrayRef; 2],
        skip: usize,
        rows: &Rows<'_>,
    ) -> Result<()> {
        let mut members = Vec::new();
        rows.for_each(|row, group| members.push((group, row)));
        members.sort_unstable();
        let mut runs: Vec<_> = members.chunk_by(|a, b| a.0 == b.0).flat_map(|group| group.chunks(RUN_LENGTH)).collect();
        // The runs that have steps left are then always the first ones.
        runs.sort_by_key(|run| Reverse(run.len()));
        let nth = |column: &ArrayRef, runs: &[&[(usize, usize)]], index: usize| -> Result<ArrayRef> {
            let positions: Vec<_> = runs.iter().map(|run| run[index].1).collect();
            Ok(take_rows(std::slice::from_ref(column), &positions)?.swap_remove(0))
        };
        let mut states = nth(initial, &runs, 0)?;
        let mut finished = Vec::new();
        for index in skip..runs.first().map_or(0, |longest| longest.len()) {
            let active = runs.partition_point(|run| run.len() > index);
            finished.push(states.slice(active, states.len() - active));
            states = step.evaluate(&[states.slice(0, active), nth(values, &runs[..active], index)?], active)?;
        }
        finished.push(states);
        let states = concat(&finished.iter().rev().map(AsRef::as_ref).collect::<Vec<_>>())?;
        let groups: Vec<_> = runs.iter().map(|run| run[0].0).collect();
        self.partial.push(&[states], &Rows::grouped(&groups, rows.group_count))
    }

    /// Leaves each group at most one partial state.
    fn combine(&mut self, group_count: usize) -> Result<()> {
        let combine = self.reduce.combine.clone();
        loop {
            let (states, groups) = self.partial.drain()?;
            self.push_runs(&combine, [&states[0], &states[0]], 1, &Rows::grouped(&groups, group_count))?;
            if self.partial.length() == groups.len() {
                return Ok(());
            }
        }
    }

    fn combine_if_many(&mut self, group_count: usize) -> Result<()> {
        if self.partial.length() > 2 * group_count + RUN_LENGTH * RUN_LENGTH {
            self.combine(group_count)
        } else {
            Ok(())
        }
    }
}

impl States for Reduced {
    fn update(&mut self, inputs: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
        self.push_runs(&self.reduce.add.clone(), [&inputs[1], &inputs[0]], 0, &rows.without_nulls_in(inputs))?;
        self.combine_if_many(rows.group_count)
    }

    fn merge(&mut self, state: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
        self.partial.merge(&state[0], rows)?;
        self.combine_if_many(rows.group_count)
    }

    fn into_state(mut self: Box<Self>, group_count: usize) -> Result<Vec<ArrayRef>> {
        self.combine(group_count)?;
        Ok(vec![self.partial.drain_lists(group_count)?.into_state()?])
    }

    fn finish(mut self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        self.combine(group_count)?;
        let lists = self.partial.drain_lists(group_count)?;
        let positions: UInt64Array = lists.ranges().map(|mut rows| rows.next().map(|row| row as u64)).collect();
        Ok(take(&lists.columns[0], &positions, None)?)
    }

    fn size(&self) -> usize {
        self.partial.size()
    }
}

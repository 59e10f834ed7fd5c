//! Estimates as users see them, in `SHOW STATS` and `EXPLAIN`. What join ordering merely guesses is unknown here.

use std::collections::HashMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use lakegate_plan::{Column, ColumnId, ColumnStatistics, Domain, Expr, JoinKind, Plan, with_stack};
use lakegate_types::{Result, Value};

use super::estimate::Estimate;
use crate::Optimizer;

type Columns = HashMap<ColumnId, ColumnStatistics>;

/// What one operator is expected to yield.
pub struct Forecast {
    pub rows: Option<f64>,
    pub columns: Columns,
    /// One for each of the operator's inputs.
    pub inputs: Vec<Forecast>,
}

impl Optimizer<'_> {
    pub(crate) fn forecast(&self, plan: &Plan) -> Result<Forecast> {
        Ok(self.forecast_tree(plan, &mut HashMap::new())?.0)
    }

    /// `shared` remembers the rows of each shared plan, which many operators may read.
    fn forecast_tree(
        &self,
        plan: &Plan,
        shared: &mut HashMap<*const Plan, Option<f64>>,
    ) -> Result<(Forecast, Estimate)> {
        let inputs = plan.inputs().into_iter().map(|input| with_stack(|| self.forecast_tree(input, shared)));
        let (inputs, estimates): (Vec<_>, _) = inputs.collect::<Result<_>>()?;
        let mut estimate = self.estimate(plan, estimates)?;
        let mut rows = inputs.iter().all(|input| input.rows.is_some()).then_some(estimate.rows);
        let mut columns: Columns = inputs.iter().flat_map(|input| input.columns.clone()).collect();
        match plan {
            Plan::Scan(scan) => {
                let statistics = self.metadata.statistics(scan.table.id)?;
                rows = statistics.rows.map(|all| all.min(estimate.rows));
                let mut stored: Columns = (0..).map(ColumnId::at).zip(statistics.columns.iter().cloned()).collect();
                scan.filters.iter().for_each(|filter| narrow(&mut stored, &filter.predicate));
                let read = |(column, at): &(Column, _)| Some((column.id, stored.get(&ColumnId::at(*at))?.clone()));
                columns = scan.columns.iter().filter_map(read).collect();
            }
            Plan::Shared { source, .. } => {
                rows = match shared.get(&Arc::as_ptr(source)) {
                    Some(rows) => *rows,
                    None => with_stack(|| self.forecast_tree(source, shared))?.0.rows,
                };
                shared.insert(Arc::as_ptr(source), rows);
                estimate.rows = rows.unwrap_or(estimate.rows).max(1.0);
                estimate.unfiltered_rows = estimate.rows;
            }
            Plan::Values { rows: values, .. } => rows = Some(values.len() as f64),
            Plan::Filter { predicate, .. } => narrow(&mut columns, predicate),
            Plan::Project { columns: assigned, .. } => columns = assign(assigned, &columns),
            Plan::Aggregate { keys, grouping_sets: None, .. } if keys.is_empty() => rows = Some(1.0),
            Plan::Aggregate { keys, .. } => {
                columns = assign(keys, &columns);
                columns.values_mut().for_each(|key| key.null_fraction = None);
            }
            Plan::Join { kind: JoinKind::Left | JoinKind::Right | JoinKind::Full, .. } => {
                columns.values_mut().for_each(|column| column.null_fraction = None);
            }
            _ => {}
        }
        let yielded = plan.column_ids();
        columns.retain(|id, _| yielded.contains(id));
        for (id, column) in &mut columns {
            let most = estimate.columns.get(id).map_or(f64::INFINITY, |values| values.distinct.max(1.0));
            column.distinct = column.distinct.map(|distinct| distinct.min(most).min(rows.unwrap_or(distinct)));
        }
        Ok((Forecast { rows, columns, inputs }, estimate))
    }
}

fn assign(assigned: &[(Column, Expr)], input: &Columns) -> Columns {
    let of = |expr: &Expr| match expr.as_literal() {
        Some(Value::Null) => {
            Some(ColumnStatistics { distinct: Some(0.0), null_fraction: Some(1.0), ..Default::default() })
        }
        Some(value) => {
            let bounds = Some((value.clone(), value.clone()));
            Some(ColumnStatistics { distinct: Some(1.0), null_fraction: Some(0.0), bounds, row_bytes: None })
        }
        None => input.get(&expr.as_column()?).cloned(),
    };
    assigned.iter().filter_map(|(column, expr)| Some((column.id, of(expr)?))).collect()
}

fn narrow(columns: &mut Columns, filter: &Expr) {
    for (id, domain) in filter.conjuncts().iter().filter_map(Domain::of) {
        let Some(column) = columns.get_mut(&id) else { continue };
        column.null_fraction = if domain.null { domain.ranges.is_empty().then_some(1.0) } else { Some(0.0) };
        let ends = domain.ranges.first().zip(domain.ranges.last());
        column.bounds = column.bounds.take().zip(ends).and_then(|((min, max), (first, last))| {
            let min = match &first.low {
                Included(low) | Excluded(low) => min.max(low.clone()),
                Unbounded => min,
            };
            let max = match &last.high {
                Included(high) | Excluded(high) => max.min(high.clone()),
                Unbounded => max,
            };
            (min <= max).then_some((min, max))
        });
    }
}

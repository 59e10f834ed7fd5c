//! Estimates each operator's rows and distinct values from its inputs'.

use std::collections::HashMap;

use lakegate_plan::{Column, ColumnId, ColumnStatistics, Expr, JoinKind, Op, Plan, Scan};
use lakegate_types::{Result, Type};

use super::selectivity::{UNKNOWN_SELECTIVITY, number};
use crate::Optimizer;

/// A table without statistics counts as large, so that it is streamed rather than held.
const UNKNOWN_TABLE_ROWS: f64 = 1e6;
/// Filters on the parts of a composite key let about so many times more rows through than the whole key would.
const FILTER_SLACK: f64 = 4.0;
const ELEMENTS_PER_COLLECTION: f64 = 5.0;

#[derive(Debug, Clone, Default)]
pub(super) struct Estimate {
    pub(super) rows: f64,
    /// The rows that there would be without filters.
    pub(super) unfiltered_rows: f64,
    pub(super) columns: HashMap<ColumnId, Values>,
}

/// What is known of one column's values.
#[derive(Debug, Clone, Copy)]
pub(super) struct Values {
    /// Distinct values in the table.
    pub(super) in_table: f64,
    /// Distinct values that the filters on this column leave.
    pub(super) distinct: f64,
    /// Whether those were counted; otherwise they are upper bounds.
    pub(super) counted: bool,
    pub(super) null_fraction: f64,
    pub(super) bounds: Option<(f64, f64)>,
}

impl Values {
    fn at_most(distinct: f64) -> Self {
        Self { in_table: distinct, distinct, counted: false, null_fraction: 0.0, bounds: None }
    }

    fn from_statistics(statistics: &ColumnStatistics, ty: &Type, rows: f64) -> Self {
        let bounds = statistics.bounds.as_ref().and_then(|(min, max)| number(min).zip(number(max)));
        let steps = steps(bounds, ty);
        let distinct = statistics.distinct.unwrap_or(rows).min(steps).min(rows).max(1.0);
        let counted = statistics.distinct.is_some() || steps < rows / 2.0;
        Self { in_table: distinct, distinct, counted, null_fraction: statistics.null_fraction.unwrap_or(0.0), bounds }
    }

    /// The values of both, of which any number may be shared.
    fn with(self, other: Self, ty: &Type) -> Self {
        let bounds = self.bounds.zip(other.bounds).map(|(own, other)| (own.0.min(other.0), own.1.max(other.1)));
        Self {
            in_table: self.in_table + other.in_table,
            distinct: (self.distinct + other.distinct).min(steps(bounds, ty)),
            counted: false,
            null_fraction: self.null_fraction.midpoint(other.null_fraction),
            bounds,
        }
    }
}

/// How many values there can be within `bounds`.
fn steps(bounds: Option<(f64, f64)>, ty: &Type) -> f64 {
    bounds.filter(|_| !ty.is_float()).map_or(f64::INFINITY, |(min, max)| max - min + 1.0)
}

impl Estimate {
    fn of_rows(rows: f64) -> Self {
        Self { rows, unfiltered_rows: rows, columns: HashMap::new() }
    }

    pub(super) fn values(&self, expr: &Expr) -> Values {
        let known = match (&expr.op, expr.args.as_slice()) {
            (Op::Column(id), _) => self.columns.get(id).copied(),
            (Op::Literal(_), _) => Some(Values { counted: true, ..Values::at_most(1.0) }),
            _ => {
                let mut columns = expr.columns().into_iter();
                let only = columns.next().filter(|_| columns.next().is_none()).and_then(|id| self.columns.get(&id));
                only.map(|values| Values { bounds: None, counted: values.counted && expr.op == Op::Cast, ..*values })
            }
        };
        let values = known.unwrap_or(Values::at_most(self.unfiltered_rows));
        Values { distinct: values.distinct.min(self.rows).max(1.0), ..values }
    }

    pub(super) fn scale(&mut self, factor: f64) {
        self.rows = (self.rows * factor).clamp(1.0, 1e30);
    }

    /// The columns of both, with no count of rows yet.
    pub(super) fn beside(mut self, mut other: Self) -> Self {
        for side in [&mut self, &mut other] {
            side.columns.values_mut().for_each(|values| values.distinct = values.distinct.min(side.rows));
        }
        self.columns.extend(other.columns);
        self.unfiltered_rows = self.unfiltered_rows.max(other.unfiltered_rows);
        self
    }
}

/// The distinct values of keys that are joined to each other. A key without a count is taken to refer to the others.
pub(super) fn distinct_keys(keys: &[Values]) -> impl Iterator<Item = f64> {
    let referred = keys.iter().map(|key| key.in_table).fold(f64::INFINITY, f64::min);
    keys.iter().map(move |key| if key.counted { key.distinct } else { key.distinct.min(referred) }.max(1.0))
}

impl Optimizer<'_> {
    pub(super) fn estimate(&self, plan: &Plan, mut inputs: Vec<Estimate>) -> Result<Estimate> {
        if let Plan::SetOperation { columns, inputs: plans, .. } = plan {
            return Ok(estimate_union(columns, plans, &inputs));
        }
        let mut input = inputs.pop().unwrap_or_default();
        match plan {
            Plan::Scan(scan) => return self.estimate_scan(scan),
            Plan::Shared { estimated_rows, .. } => return Ok(Estimate::of_rows(*estimated_rows as f64)),
            Plan::Values { rows, .. } => return Ok(Estimate::of_rows(rows.len().max(1) as f64)),
            Plan::Join { kind, left, condition, .. } => {
                return Ok(estimate_join(inputs.pop().unwrap_or_default(), input, kind, left, condition));
            }
            Plan::Filter { predicate, .. } => input.filter(predicate.conjuncts()),
            Plan::Project { columns, .. } => {
                input.columns = columns.iter().map(|(column, expr)| (column.id, input.values(expr))).collect();
            }
            Plan::Aggregate { keys, .. } => {
                input.columns = keys.iter().map(|(column, key)| (column.id, input.values(key))).collect();
                let groups = |count: fn(&Values) -> f64| input.columns.values().map(count).product::<f64>();
                (input.rows, input.unfiltered_rows) =
                    (groups(|key| key.distinct).min(input.rows), groups(|key| key.in_table).min(input.unfiltered_rows));
            }
            Plan::Unnest { .. } => input.scale(ELEMENTS_PER_COLLECTION),
            Plan::Limit { count: Some(count), .. } => input.rows = input.rows.min(*count as f64).max(1.0),
            Plan::Limit { .. }
            | Plan::SetOperation { .. }
            | Plan::Window { .. }
            | Plan::Recognize { .. }
            | Plan::Sort { .. } => {}
        }
        Ok(input)
    }

    pub(crate) fn estimate_rows(&self, plan: &Plan) -> Result<u64> {
        Ok(self.estimate_tree(plan)?.rows as u64)
    }

    pub(super) fn estimate_tree(&self, plan: &Plan) -> Result<Estimate> {
        let inputs = plan.inputs().into_iter().map(|input| lakegate_plan::with_stack(|| self.estimate_tree(input)));
        self.estimate(plan, inputs.collect::<Result<_>>()?)
    }

    fn estimate_scan(&self, scan: &Scan) -> Result<Estimate> {
        let statistics = self.metadata.statistics(scan.table.id)?;
        let mut estimate = Estimate::of_rows(statistics.rows.unwrap_or(UNKNOWN_TABLE_ROWS).max(1.0));
        for (position, (known, column)) in statistics.columns.iter().zip(&scan.table.columns).enumerate() {
            estimate.columns.insert(ColumnId::at(position), Values::from_statistics(known, &column.ty, estimate.rows));
        }
        estimate.filter(scan.filters.iter().map(|filter| &filter.predicate));
        let columns = scan
            .columns
            .iter()
            .filter_map(|(column, position)| Some((column.id, *estimate.columns.get(&ColumnId::at(*position))?)));
        Ok(Estimate { columns: columns.collect(), ..estimate })
    }
}

fn estimate_union(columns: &[Column], plans: &[Plan], inputs: &[Estimate]) -> Estimate {
    let mut union = Estimate::default();
    for (plan, input) in plans.iter().zip(inputs) {
        union.rows += input.rows;
        union.unfiltered_rows += input.unfiltered_rows;
        for (column, own) in columns.iter().zip(plan.columns()) {
            let values = input.values(&own.expr());
            union.columns.entry(column.id).and_modify(|all| *all = all.with(values, &column.ty)).or_insert(values);
        }
    }
    union
}

/// How the rows of a join's two sides meet.
pub(super) struct Matching {
    pairs: f64,
    /// The share of each side's rows whose keys the other side has.
    pub(super) left_share: f64,
    pub(super) right_share: f64,
}

impl Matching {
    pub(super) fn new(left: &Estimate, right: &Estimate, left_plan: &Plan, condition: &Expr) -> Self {
        let left_columns = left_plan.column_ids();
        let (mut key_combinations, mut left_share, mut right_share, mut rest) = (1.0_f64, 1.0_f64, 1.0_f64, 1.0);
        let mut parts = 0;
        for conjunct in condition.conjuncts() {
            let Some((left_key, right_key, _)) = conjunct.as_join_key(&left_columns) else {
                rest = UNKNOWN_SELECTIVITY;
                continue;
            };
            parts += 1;
            let keys = [left.values(left_key), right.values(right_key)];
            let distinct: Vec<_> = distinct_keys(&keys).collect();
            key_combinations *= distinct[0].max(distinct[1]);
            // Without a count, a side's keys may be as many as its rows, of which the other side has few.
            left_share = left_share.min(keys[1].distinct / keys[0].distinct);
            right_share = right_share.min(keys[0].distinct / keys[1].distinct);
        }
        let keys = key_combinations.min(left.unfiltered_rows.max(right.unfiltered_rows));
        let equal = left.rows * right.rows / keys;
        if parts > 1 {
            // Each part's count is too rough to show that a small side has few of the combinations.
            left_share = left_share.min(FILTER_SLACK * equal / left.rows);
            right_share = right_share.min(FILTER_SLACK * equal / right.rows);
        }
        Self { pairs: rest * equal, left_share, right_share }
    }
}

fn estimate_join(left: Estimate, right: Estimate, kind: &JoinKind, left_plan: &Plan, condition: &Expr) -> Estimate {
    let Matching { pairs, left_share, .. } = Matching::new(&left, &right, left_plan, condition);
    let rows = match kind {
        JoinKind::Inner => pairs,
        JoinKind::Left => pairs.max(left.rows),
        JoinKind::Right => pairs.max(right.rows),
        JoinKind::Full => pairs.max(left.rows).max(right.rows),
        JoinKind::Semi => left.rows * left_share,
        JoinKind::Anti => left.rows * (1.0 - left_share).max(UNKNOWN_SELECTIVITY),
        JoinKind::Mark(_) => left.rows,
    };
    Estimate { rows: rows.clamp(1.0, 1e30), ..left.beside(right) }
}

//! Makes the common shapes of lateral join plain, without reading the left side twice.

use std::collections::BTreeSet;

use lakegate_plan::{Column, ColumnId, Expr, JoinKind, Plan, with_stack};
use lakegate_types::{Result, Type};

use super::detach::Detacher;
use crate::Optimizer;
use crate::properties::{has_exactly_one_row, reads_any};

pub(super) fn is_correlated(plan: &Plan, outer: &BTreeSet<ColumnId>) -> bool {
    !plan.outer_columns().is_disjoint(outer)
}

impl Optimizer<'_> {
    /// Joins `right`, which may read `left`'s columns. The result may have further columns.
    pub(super) fn lateral_join(
        &mut self,
        left: Plan,
        kind: JoinKind,
        mut right: Plan,
        condition: Expr,
    ) -> Result<Plan> {
        let tests_existence = matches!(kind, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_));
        if tests_existence && condition.is_true() {
            right = same_emptiness(right);
        }
        if right.outer_columns().is_empty() || !is_correlated(&right, &left.column_ids()) {
            let right =
                if tests_existence && condition.is_true() { right.select(&[]).limit(0, Some(1)) } else { right };
            return Ok(left.join(kind, right, condition));
        }
        if kind == JoinKind::Inner {
            return Ok(self.lateral(left, right)?.filter(condition));
        }
        if has_exactly_one_row(&right) {
            return self.join_single_row(left, kind, right, condition);
        }
        match right {
            Plan::Unnest { input, collections, ordinality, .. }
                if kind == JoinKind::Left && condition.is_true() && has_exactly_one_row(&input) =>
            {
                Ok(Plan::Unnest { input: Box::new(self.lateral(left, *input)?), collections, ordinality, outer: true })
            }
            right => self.join_detached(left, kind, right, condition),
        }
    }

    /// Pairs each left row with the rows that `right` yields for it. The result may have further columns.
    pub(super) fn lateral(&mut self, left: Plan, right: Plan) -> Result<Plan> {
        if right == Plan::single_row() {
            return Ok(left);
        }
        let is_correlated = is_correlated(&right, &left.column_ids());
        with_stack(|| match right {
            right if !is_correlated => Ok(left.join(JoinKind::Inner, right, Expr::boolean(true))),
            Plan::Project { input, columns } => {
                let columns = left.columns().iter().map(Column::pass).chain(columns).collect();
                Ok(self.lateral(left, *input)?.project(columns))
            }
            Plan::Filter { input, predicate } => Ok(self.lateral(left, *input)?.filter(predicate)),
            Plan::Unnest { input, collections, ordinality, outer } => {
                Ok(Plan::Unnest { input: Box::new(self.lateral(left, *input)?), collections, ordinality, outer })
            }
            Plan::Values { columns, mut rows } if rows.len() == 1 => {
                Ok(left.extend(columns.into_iter().zip(rows.remove(0))))
            }
            Plan::Aggregate { input, keys, grouping_sets: None, calls } if keys.is_empty() => {
                Detacher::join_aggregates(self, left, input.aggregate(keys, calls))
            }
            right => self.join_detached(left, JoinKind::Inner, right, Expr::boolean(true)),
        })
    }

    /// With one candidate for each left row, a join only tests the condition.
    fn join_single_row(&mut self, left: Plan, kind: JoinKind, right: Plan, condition: Expr) -> Result<Plan> {
        let (left_columns, right_columns) = (left.columns(), right.columns());
        let pairs = self.lateral(left, right)?;
        if condition.is_true() && kind == JoinKind::Left {
            return Ok(pairs);
        }
        let matched = Expr::if_else(condition, Expr::boolean(true), Expr::boolean(false));
        Ok(match kind {
            JoinKind::Mark(mark) => pairs.extend([(mark, matched)]),
            JoinKind::Anti => pairs.filter(matched.negate()),
            JoinKind::Left => {
                let is_match = self.ids.column("matched", Type::Boolean);
                let padded = right_columns.into_iter().map(|column| {
                    let value = Expr::if_else(is_match.expr(), column.expr(), Expr::null(column.ty.clone()));
                    (column, value)
                });
                let columns = left_columns.iter().map(Column::pass).chain(padded).collect();
                pairs.extend([(is_match, matched)]).project(columns)
            }
            _ => pairs.filter(matched),
        })
    }

    fn join_detached(&mut self, left: Plan, kind: JoinKind, mut right: Plan, condition: Expr) -> Result<Plan> {
        let outer = left.column_ids();
        let mut conjuncts = self.lift_filters(&mut right, &outer);
        conjuncts.push(condition);
        if !is_correlated(&right, &outer) {
            return Ok(left.join(kind, right, Expr::and(conjuncts)));
        }
        Detacher::join(self, left, kind, right, Expr::and(conjuncts))
    }

    /// Takes out the filters on `outer` columns that can be applied above `plan`, which then yields what they read.
    fn lift_filters(&self, plan: &mut Plan, outer: &BTreeSet<ColumnId>) -> Vec<Expr> {
        let mut lifted = match plan {
            Plan::Filter { .. } | Plan::Project { .. } | Plan::Join { kind: JoinKind::Inner, .. } => plan.inputs_mut(),
            Plan::Join { kind: JoinKind::Left | JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_), left, .. } => {
                vec![&mut **left]
            }
            _ => Vec::new(),
        }
        .into_iter()
        .flat_map(|input| with_stack(|| self.lift_filters(input, outer)))
        .collect::<Vec<_>>();
        match plan {
            Plan::Filter { predicate, .. } | Plan::Join { kind: JoinKind::Inner, condition: predicate, .. } => {
                let (lift, keep): (Vec<_>, Vec<_>) =
                    predicate.take().into_conjuncts().into_iter().partition(|conjunct| reads_any(conjunct, outer));
                *predicate = Expr::and(keep);
                lifted.extend(lift);
            }
            Plan::Project { input, columns } if !lifted.is_empty() => {
                let mut read: BTreeSet<_> = lifted.iter().flat_map(Expr::columns).collect();
                columns.iter().for_each(|(column, _)| _ = read.remove(&column.id));
                columns.extend(input.columns().iter().filter(|column| read.contains(&column.id)).map(Column::pass));
            }
            _ => {}
        }
        lifted
    }
}

/// A simpler plan that has rows exactly when `plan` has.
fn same_emptiness(mut plan: Plan) -> Plan {
    loop {
        plan = match plan {
            Plan::Project { input, .. }
            | Plan::Sort { input, .. }
            | Plan::Window { input, .. }
            | Plan::Limit { input, offset: 0, count: None | Some(1..) } => *input,
            Plan::Aggregate { input, keys, grouping_sets: None, .. } if !keys.is_empty() => *input,
            plan if has_exactly_one_row(&plan) => return Plan::single_row(),
            plan => return plan,
        };
    }
}

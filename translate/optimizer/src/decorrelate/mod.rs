//! Turns every subquery and lateral join into plain joins.
//!
//! This file finds them, innermost first. [`subqueries`] states each kind as a lateral join, [`lateral`] makes the
//! common shapes of those plain, and [`detach`] handles every other shape.

mod detach;
mod lateral;
mod subqueries;

use std::collections::BTreeSet;

use lakegate_plan::{Column, Expr, JoinKind, Op, Plan, SetOperator};
use lakegate_types::{Result, bail};

use crate::Optimizer;
use crate::properties::{has_subquery, reads_any};

impl Optimizer<'_> {
    pub(crate) fn decorrelate(&mut self, plan: &mut Plan) -> Result<()> {
        plan.rewrite(&mut |node| {
            refuse_outer_aggregates(node)?;
            let has_subqueries = node.exprs().into_iter().any(has_subquery);
            if has_subqueries || matches!(node, Plan::Join { .. }) {
                let columns = node.columns();
                *node = self.decorrelate_operator(node.take())?.select(&columns);
            }
            Ok(())
        })
    }

    /// The result may have further columns.
    fn decorrelate_operator(&mut self, mut plan: Plan) -> Result<Plan> {
        match plan {
            Plan::Filter { input, predicate } => self.filter_with_subqueries(*input, predicate),
            Plan::Join { kind, left, right, condition, .. } => {
                self.join_with_subqueries(*left, kind, *right, condition)
            }
            Plan::Values { columns, rows } => {
                let mut union = self.values_as_union(columns, rows);
                self.decorrelate(&mut union)?;
                Ok(union)
            }
            _ => {
                let Some(mut input) = plan.inputs_mut().pop().map(Plan::take) else { return Ok(plan) };
                for expr in plan.exprs_mut() {
                    self.attach_subqueries(&mut input, expr)?;
                }
                plan.inputs_mut().into_iter().for_each(|slot| *slot = input.take());
                Ok(plan)
            }
        }
    }

    fn join_with_subqueries(
        &mut self,
        mut left: Plan,
        kind: JoinKind,
        mut right: Plan,
        mut condition: Expr,
    ) -> Result<Plan> {
        if !has_subquery(&condition) {
            return self.lateral_join(left, kind, right, condition);
        }
        if kind == JoinKind::Inner {
            let pairs = self.lateral_join(left, kind, right, Expr::boolean(true))?;
            return self.filter_with_subqueries(pairs, condition);
        }
        condition.rewrite(&mut |expr| match expr.op {
            Op::Subquery(_) if !reads_any(expr, &right.column_ids()) => self.attach_subqueries(&mut left, expr),
            Op::Subquery(_) if !reads_any(expr, &left.column_ids()) => self.attach_subqueries(&mut right, expr),
            _ => Ok(()),
        })?;
        let (preserved, other) = match kind {
            _ if !has_subquery(&condition) => return self.lateral_join(left, kind, right, condition),
            JoinKind::Left => (left, right),
            JoinKind::Right => (right, left),
            _ => bail!(NotSupported, "A subquery in a FULL JOIN's condition cannot read both sides of the join"),
        };
        let matches = self.filter_with_subqueries(other, condition)?;
        self.lateral_join(preserved, JoinKind::Left, matches, Expr::boolean(true))
    }

    /// The same rows from operators that have an input to join to.
    fn values_as_union(&mut self, columns: Vec<Column>, rows: Vec<Vec<Expr>>) -> Plan {
        let project = |row: Vec<Expr>| {
            Plan::single_row().project(columns.iter().map(|column| self.ids.like(column)).zip(row).collect())
        };
        let inputs = rows.into_iter().map(project).collect();
        Plan::SetOperation { operator: SetOperator::Union, all: true, columns, inputs }
    }
}

/// In standard SQL, an aggregate of only an enclosing query's columns belongs to that query. Trino refuses it.
fn refuse_outer_aggregates(plan: &Plan) -> Result<()> {
    let Plan::Aggregate { input, calls, .. } = plan else { return Ok(()) };
    let own = input.column_ids();
    for (_, call) in calls {
        let read: BTreeSet<_> = call.args.iter().flat_map(Expr::columns).collect();
        if !read.is_empty() && read.is_disjoint(&own) {
            bail!(NotSupported, "Given correlated subquery is not supported: {} reads only outer columns", call.name);
        }
    }
    Ok(())
}

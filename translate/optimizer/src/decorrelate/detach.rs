//! Decorrelates any plan, by computing it for all of the outer columns' values at once.
//!
//! The detached plan has one *tag* column for each outer column. Its rows with given tags are the rows that the
//! original yields for those outer values. Tags come from an equality with an inner column where there is one, and
//! otherwise from the *domain*: the distinct outer values. This follows Neumann and Kemper's "Unnesting Arbitrary
//! Queries".

use std::collections::BTreeSet;

use lakegate_plan::{
    AggregateCall, Column, ColumnId, Comparison, Expr, JoinKind, Op, Plan, SortKey, WindowCall, with_stack,
};
use lakegate_types::{Result, Type, bail};

use super::lateral::is_correlated;
use crate::Optimizer;
use crate::properties::{fails_on_some_rows, is_trivial, reads_any};

pub(super) struct Detacher<'o, 'a> {
    optimizer: &'o mut Optimizer<'a>,
    left: Plan,
    outer: Vec<Column>,
    outer_ids: BTreeSet<ColumnId>,
}

struct Detached {
    plan: Plan,
    tags: Vec<Column>,
    /// Whether the tags are never NULL.
    tags_are_known: bool,
    /// The order that the rows of each tag would have had, over columns of `plan`.
    order: Vec<SortKey>,
}

impl<'o, 'a> Detacher<'o, 'a> {
    pub(super) fn join(
        optimizer: &'o mut Optimizer<'a>,
        left: Plan,
        kind: JoinKind,
        mut right: Plan,
        condition: Expr,
    ) -> Result<Plan> {
        let mut detacher = Self::new(optimizer, left, &mut right)?;
        let right = detacher.detach(right)?;
        let condition = Expr::and([right.matching(&detacher.outer), condition]);
        Ok(detacher.left.join(kind, right.plan, condition))
    }

    /// Joins an aggregate without keys, which has a row also for the outer values that have no input.
    pub(super) fn join_aggregates(optimizer: &'o mut Optimizer<'a>, left: Plan, mut aggregate: Plan) -> Result<Plan> {
        let mut detacher = Self::new(optimizer, left, &mut aggregate)?;
        let (groups, results) = detacher.detach_global_aggregate(aggregate)?;
        let condition = groups.matching(&detacher.outer);
        Ok(detacher.left.join(JoinKind::Left, groups.plan, condition).extend(results))
    }

    fn new(optimizer: &'o mut Optimizer<'a>, left: Plan, right: &mut Plan) -> Result<Self> {
        let mut left = hoist_outer_keys(optimizer, left, right)?;
        let read = right.outer_columns();
        let mut outer: Vec<_> = left.columns().into_iter().filter(|column| read.contains(&column.id)).collect();
        // Values that are not distinct may still differ, in zone or in the sign of zero. Their texts tell them apart.
        let ambiguous = outer.iter().filter(|column| !column.ty.has_unique_form() && !column.ty.is_nested());
        let texts: Vec<_> = ambiguous
            .map(|column| (optimizer.ids.column("text", Type::VARCHAR), column.expr().cast(&Type::VARCHAR)))
            .collect();
        outer.extend(texts.iter().map(|(column, _)| column.clone()));
        left = left.extend(texts);
        let outer_ids = outer.iter().map(|column| column.id).collect();
        Ok(Self { optimizer, left, outer, outer_ids })
    }

    fn detach(&mut self, plan: Plan) -> Result<Detached> {
        with_stack(|| self.detach_operator(plan))
    }

    fn detach_operator(&mut self, mut plan: Plan) -> Result<Detached> {
        if !is_correlated(&plan, &self.outer_ids) && !is_ordered(&plan) {
            let mut domain = self.domain()?;
            if plan != Plan::single_row() {
                domain.plan = domain.plan.join(JoinKind::Inner, plan, Expr::boolean(true));
            }
            return Ok(domain);
        }
        match plan {
            Plan::Filter { input, predicate } => self.detach_filter(*input, predicate),
            Plan::Join { kind: JoinKind::Inner, left, right, condition, .. }
                if reads_any(&condition, &self.outer_ids) =>
            {
                self.detach_filter(left.join(JoinKind::Inner, *right, Expr::boolean(true)), condition)
            }
            Plan::Join { kind, left, right, condition, .. } => self.detach_join(*left, kind, *right, condition),
            Plan::Values { columns, rows } => {
                let union = self.optimizer.values_as_union(columns, rows);
                self.detach(union)
            }
            Plan::SetOperation { operator, all, mut columns, inputs } => {
                let tags = self.new_tags();
                let mut detach = |input: Plan| {
                    let columns = input.columns();
                    self.detach(input).map(|input| input.plan.select(&[columns, input.tags].concat()))
                };
                let inputs = inputs.into_iter().map(&mut detach).collect::<Result<_>>()?;
                columns.extend(tags.iter().cloned());
                Ok(Detached::new(Plan::SetOperation { operator, all, columns, inputs }, tags))
            }
            Plan::Aggregate { ref keys, grouping_sets: None, .. } if keys.is_empty() => {
                let (groups, results) = self.detach_global_aggregate(plan)?;
                let mut domain = self.domain()?;
                let condition = groups.matching(&domain.tags);
                domain.plan = domain.plan.join(JoinKind::Left, groups.plan, condition).extend(results);
                Ok(domain)
            }
            _ => {
                let input = self.detach_input(&mut plan)?;
                self.rebuild(plan, input)
            }
        }
    }

    /// Detaches an operator's one input, and makes the operator read the tags.
    fn detach_input(&mut self, plan: &mut Plan) -> Result<Detached> {
        let input = self.detach(plan.inputs_mut().pop().map_or_else(Plan::single_row, Plan::take))?;
        plan.exprs_mut().into_iter().for_each(|expr| self.read_tags(expr, &input.tags));
        Ok(input)
    }

    /// Puts `operator` over `detached`, so that it works on the rows of each tag apart.
    fn rebuild(&mut self, operator: Plan, mut detached: Detached) -> Result<Detached> {
        let input = Box::new(detached.plan.take());
        detached.plan = match operator {
            Plan::Project { mut columns, .. } => {
                let order = detached.order.iter().filter_map(|key| key.expr.as_column());
                let carried: BTreeSet<_> = detached.tags.iter().map(|tag| tag.id).chain(order).collect();
                columns.extend(input.columns().iter().filter(|column| carried.contains(&column.id)).map(Column::pass));
                input.project(columns)
            }
            Plan::Sort { mut keys, .. } => {
                let columns: Vec<_> = keys
                    .iter_mut()
                    .map(|key| {
                        let column = self.optimizer.ids.column("order", key.expr.ty.clone());
                        let expr = std::mem::replace(&mut key.expr, column.expr());
                        (column, expr)
                    })
                    .collect();
                detached.order = keys;
                input.extend(columns)
            }
            Plan::Limit { offset, count, .. } => {
                let number = self.optimizer.ids.column("row_number", Type::Bigint);
                let bound = |comparison, rows: u64| {
                    number.expr().compare(comparison, Expr::bigint(rows.try_into().unwrap_or(i64::MAX)))
                };
                let last = count.map(|count| bound(Comparison::LessOrEqual, offset.saturating_add(count)));
                let in_range = Expr::and([bound(Comparison::Greater, offset)].into_iter().chain(last));
                let calls = vec![(number, WindowCall::new(AggregateCall::new("row_number", Vec::new())))];
                let partition_by = detached.tags.iter().map(Column::expr).collect();
                Plan::Window { input, partition_by, order_by: detached.order.clone(), calls }.filter(in_range)
            }
            Plan::Window { mut partition_by, order_by, calls, .. } => {
                partition_by.extend(detached.tags.iter().map(Column::expr));
                Plan::Window { input, partition_by, order_by, calls }
            }
            Plan::Recognize { mut partition_by, order_by, recognition, .. } => {
                partition_by.extend(detached.tags.iter().map(Column::expr));
                Plan::Recognize { input, partition_by, order_by, recognition }
            }
            Plan::Unnest { collections, ordinality, outer, .. } => {
                Plan::Unnest { input, collections, ordinality, outer }
            }
            Plan::Aggregate { mut keys, mut grouping_sets, calls, .. } => {
                for set in grouping_sets.iter_mut().flat_map(|sets| &mut sets.sets) {
                    if set.is_empty() {
                        bail!(NotSupported, "Given correlated subquery is not supported: it has an empty grouping set");
                    }
                    set.extend(keys.len()..keys.len() + detached.tags.len());
                }
                let tags = self.new_tags();
                keys.extend(tags.iter().cloned().zip(detached.tags.iter().map(Column::expr)));
                (detached.tags, detached.order) = (tags, Vec::new());
                Plan::Aggregate { input, keys, grouping_sets, calls }
            }
            _ => bail!(GenericInternalError, "An operator without one input cannot be rebuilt"),
        };
        Ok(detached)
    }

    /// The groups of the tags that have input, and how to read each call's result after an outer join to them.
    fn detach_global_aggregate(&mut self, mut aggregate: Plan) -> Result<(Detached, Vec<(Column, Expr)>)> {
        let mut results = Vec::new();
        if let Plan::Aggregate { calls, .. } = &mut aggregate {
            for (column, call) in calls {
                // Every other aggregate of no rows is NULL.
                if matches!(&*call.name, "count" | "count_if" | "approx_distinct") {
                    let found = self.optimizer.ids.like(column);
                    let or_zero = Expr::new(Op::Coalesce, vec![found.expr(), Expr::bigint(0)], Type::Bigint);
                    results.push((std::mem::replace(column, found), or_zero));
                }
            }
        }
        let input = self.detach_input(&mut aggregate)?;
        Ok((self.rebuild(aggregate, input)?, results))
    }

    fn detach_filter(&mut self, mut input: Plan, mut predicate: Expr) -> Result<Detached> {
        while let Plan::Filter { input: inner, predicate: first } = input {
            (input, predicate) = (*inner, Expr::and([first, predicate]));
        }
        let mut conjuncts = predicate.into_conjuncts();
        let mut detached = match self.inner_equivalents(&input, &conjuncts) {
            Some(equivalents) => {
                let tags = self.new_tags();
                let (positions, values): (BTreeSet<_>, Vec<_>) = equivalents.into_iter().unzip();
                let others = conjuncts.into_iter().enumerate().filter(|(position, _)| !positions.contains(position));
                let (correlated, plain): (Vec<_>, Vec<_>) =
                    others.map(|(_, conjunct)| conjunct).partition(|conjunct| reads_any(conjunct, &self.outer_ids));
                conjuncts = tags.iter().map(|tag| tag.expr().null_test().negate()).chain(correlated).collect();
                let plan = input.filter(Expr::and(plain)).extend(tags.iter().cloned().zip(values));
                Detached { tags_are_known: true, ..Detached::new(plan, tags) }
            }
            None => self.detach(input)?,
        };
        let mut predicate = Expr::and(conjuncts);
        self.read_tags(&mut predicate, &detached.tags);
        detached.plan = detached.plan.filter(predicate);
        Ok(detached)
    }

    /// For each outer column, a conjunct that equates it with an expression over `input`, and that expression.
    fn inner_equivalents(&self, input: &Plan, conjuncts: &[Expr]) -> Option<Vec<(usize, Expr)>> {
        if is_correlated(input, &self.outer_ids) || is_ordered(input) {
            return None;
        }
        let equivalent = |column: &Column| {
            conjuncts.iter().enumerate().find_map(|(position, conjunct)| {
                let (outer, inner, comparison) = conjunct.as_join_key(&self.outer_ids)?;
                let is_plain = column.ty.has_unique_form() && !column.ty.has_nan() && !column.ty.is_nested();
                let is_exact = comparison == Comparison::Equal && is_plain;
                (is_exact && outer.as_column() == Some(column.id)).then(|| (position, inner.clone()))
            })
        };
        self.outer.iter().map(equivalent).collect()
    }

    fn detach_join(&mut self, left: Plan, kind: JoinKind, right: Plan, mut condition: Expr) -> Result<Detached> {
        // A side needs tags if it is correlated, or if the join keeps its rows without a match.
        let tags_right = is_correlated(&right, &self.outer_ids) || matches!(kind, JoinKind::Right | JoinKind::Full);
        let tags_left =
            is_correlated(&left, &self.outer_ids) || !tags_right || !matches!(kind, JoinKind::Inner | JoinKind::Right);
        if !(tags_left && tags_right) {
            let (tagged, other) = if tags_left { (left, right) } else { (right, left) };
            let detached = self.detach(tagged)?;
            self.read_tags(&mut condition, &detached.tags);
            let (left, right) = if tags_left { (detached.plan, other) } else { (other, detached.plan) };
            return Ok(Detached { plan: left.join(kind, right, condition), order: Vec::new(), ..detached });
        }
        let (left, right) = (self.detach(left)?, self.detach(right)?);
        self.read_tags(&mut condition, &left.tags);
        let condition = Expr::and([right.matching(&left.tags), condition]);
        let plan = left.plan.join(kind.clone(), right.plan, condition);
        Ok(match kind {
            JoinKind::Right => Detached::new(plan, right.tags),
            JoinKind::Full => {
                let tags = self.new_tags();
                let either = |(left, right): (&Column, &Column)| {
                    Expr::new(Op::Coalesce, vec![left.expr(), right.expr()], left.ty.clone())
                };
                Detached::new(
                    plan.extend(tags.iter().cloned().zip(left.tags.iter().zip(&right.tags).map(either))),
                    tags,
                )
            }
            _ => Detached::new(plan, left.tags),
        })
    }

    fn domain(&mut self) -> Result<Detached> {
        let copy = self.optimizer.duplicate(&mut self.left)?;
        let pairs: Vec<_> = self.left.columns().into_iter().zip(copy.columns()).collect();
        let copied =
            |outer: &Column| pairs.iter().find(|(original, _)| original.id == outer.id).map(|(_, copy)| copy.clone());
        let tags: Vec<_> = self.outer.iter().filter_map(copied).collect();
        Ok(Detached::new(copy.aggregate(tags.iter().map(Column::pass).collect(), Vec::new()), tags))
    }

    fn new_tags(&mut self) -> Vec<Column> {
        self.outer.iter().map(|column| self.optimizer.ids.like(column)).collect()
    }

    fn read_tags(&self, expr: &mut Expr, tags: &[Column]) {
        expr.substitute(&|id| self.outer.iter().zip(tags).find(|(outer, _)| outer.id == id).map(|(_, tag)| tag.expr()));
    }
}

impl Detached {
    fn new(plan: Plan, tags: Vec<Column>) -> Self {
        Self { plan, tags, tags_are_known: false, order: Vec::new() }
    }

    /// The condition that a row's tags are these `values`.
    fn matching(&self, values: &[Column]) -> Expr {
        let comparison = if self.tags_are_known { Comparison::Equal } else { Comparison::Identical };
        Expr::and(values.iter().zip(&self.tags).map(|(value, tag)| value.expr().compare(comparison, tag.expr())))
    }
}

fn is_ordered(plan: &Plan) -> bool {
    match plan {
        Plan::Sort { .. } => true,
        Plan::Project { input, .. } | Plan::Filter { input, .. } | Plan::Limit { input, .. } => {
            with_stack(|| is_ordered(input))
        }
        _ => false,
    }
}

/// Computes in `left` the outer side of each equality in `right`'s filters, so that it is one outer column.
fn hoist_outer_keys(optimizer: &mut Optimizer<'_>, left: Plan, right: &mut Plan) -> Result<Plan> {
    let (outer, mut hoisted) = (left.column_ids(), Vec::new());
    right.rewrite(&mut |node| {
        let Plan::Filter { predicate, .. } = node else { return Ok(()) };
        let mut conjuncts = predicate.take().into_conjuncts();
        for conjunct in &mut conjuncts {
            let Some((key, inner, Comparison::Equal)) = conjunct.as_join_key(&outer) else { continue };
            if !is_trivial(key) && !fails_on_some_rows(key) && optimizer.is_deterministic(key) {
                let column = optimizer.ids.column("key", key.ty.clone());
                let equality = column.expr().compare(Comparison::Equal, inner.clone());
                hoisted.push((column, key.clone()));
                *conjunct = equality;
            }
        }
        *predicate = Expr::and(conjuncts);
        Ok(())
    })?;
    Ok(left.extend(hoisted))
}

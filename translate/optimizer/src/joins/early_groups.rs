//! Aggregates one side of a join before the join, where that leaves far fewer rows to join and group.

use std::collections::BTreeSet;

use lakegate_plan::{AggregateCall, Column, ColumnId, Expr, JoinKind, Op, Plan, with_stack};
use lakegate_types::{Result, Type, Value};

use crate::Optimizer;
use crate::partial_aggregates::{Calls, combiner};
use crate::properties::{fails_on_some_rows, has_digits_for, is_trivial, reads_any};

/// What a row costs when it is grouped early, when it is joined and then grouped, and for each key of text.
const EARLY_COST: f64 = 3.0;
const LATE_COST: f64 = 4.0;
const TEXT_KEY_COST: f64 = 1.0;
/// A join that keeps less of a side's rows is the cheaper way to be rid of them.
const LEAST_JOINED_SHARE: f64 = 0.5;
const LEAST_ROWS: f64 = 50_000.0;

impl Optimizer<'_> {
    pub(crate) fn group_before_joins(&mut self, plan: &mut Plan) -> Result<()> {
        if let Some(regrouped) = self.regrouped(plan)? {
            *plan = regrouped;
        }
        plan.inputs_mut().into_iter().try_for_each(|input| with_stack(|| self.group_before_joins(input)))
    }

    fn regrouped(&mut self, plan: &Plan) -> Result<Option<Plan>> {
        let Plan::Aggregate { input, keys, grouping_sets, calls } = plan else { return Ok(None) };
        let (mut join, mut keys, mut calls) = (&**input, keys.clone(), calls.clone());
        while let Plan::Project { input, columns } = join
            && columns.iter().all(|(_, expr)| is_trivial(expr) || self.can_move(expr))
        {
            let defined = |id| columns.iter().find(|(column, _)| column.id == id).map(|(_, expr)| expr.clone());
            let exprs =
                keys.iter_mut().map(|(_, key)| key).chain(calls.iter_mut().flat_map(|(_, call)| call.exprs_mut()));
            exprs.for_each(|expr| expr.substitute(&defined));
            if keys.iter().any(|(_, key)| !self.can_move(key)) || !calls.iter().all(|(_, call)| self.can_part(call)) {
                return Ok(None);
            }
            join = input;
        }
        let Plan::Join { kind: JoinKind::Inner, condition, .. } = join else { return Ok(None) };
        let is_repeatable = keys.iter().map(|(_, key)| key).chain([condition]).all(|expr| self.is_deterministic(expr));
        if calls.is_empty() || !is_repeatable || !calls.iter().all(|(_, call)| self.can_part(call)) {
            return Ok(None);
        }
        let (calls, averages) = self.split_averages(calls);
        let combiners: Option<Vec<_>> = calls.iter().map(|(column, call)| combiner(call, &column.ty)).collect();
        let Some(combiners) = combiners else { return Ok(None) };
        let needed = keys.iter().flat_map(|(_, key)| key.columns()).chain(condition.columns()).collect();
        let late_cost = LATE_COST + text_cost(keys.iter().map(|(column, _)| column));
        let mut choices = self.sides_to_group(join, &needed, late_cost)?.into_iter();
        let Some((side, early_keys, (parts, results))) = choices.find_map(|(side, early_keys)| {
            Some((side, early_keys, self.parts(&calls, &join.inputs()[side].column_ids())?))
        }) else {
            return Ok(None);
        };

        let mut values: Vec<_> = keys.iter().map(|(column, key)| (self.ids.like(column), key.clone())).collect();
        values.extend(calls.iter().map(|(column, _)| self.ids.like(column)).zip(results));
        let mut join = join.clone();
        if let Some(side) = join.inputs_mut().into_iter().nth(side) {
            *side = side.take().aggregate(early_keys.iter().map(Column::pass).collect(), parts);
        }
        let combined = self.combine(join.project(values), &keys, grouping_sets, &calls, &combiners);
        Ok(Some(combined.extend(averages).select(&plan.columns())))
    }

    /// Whether it is small, and may be evaluated for other rows and another number of times.
    fn can_move(&self, expr: &Expr) -> bool {
        crate::filters::size(expr) <= crate::filters::LARGEST_INLINED_FILTER
            && self.is_deterministic(expr)
            && !fails_on_some_rows(expr)
    }

    pub(crate) fn can_part(&self, call: &AggregateCall) -> bool {
        let is_widened = |value: &Expr| value.op == Op::Cast && value.args[0].ty.is_integer();
        let may_overflow = &*call.name == "sum" && call.args.iter().any(|it| it.ty == Type::Bigint && !is_widened(it));
        call.order_by.is_empty() && !may_overflow && call.exprs().into_iter().all(|expr| self.can_move(expr))
    }

    /// The position of each side that it pays to group, and its `needed` columns.
    fn sides_to_group(
        &self,
        join: &Plan,
        needed: &BTreeSet<ColumnId>,
        late_cost: f64,
    ) -> Result<Vec<(usize, Vec<Column>)>> {
        let sides = join.inputs();
        let estimates = sides.iter().map(|side| self.estimate_tree(side)).collect::<Result<Vec<_>>>()?;
        let joined = self.estimate(join, estimates.clone())?.rows;
        let paying = sides.iter().zip(&estimates).enumerate().filter_map(|(position, (side, estimate))| {
            let keys: Vec<_> = side.columns().into_iter().filter(|column| needed.contains(&column.id)).collect();
            let groups: f64 = keys.iter().map(|key| estimate.values(&key.expr()).distinct).product();
            let [early, late] = [EARLY_COST, late_cost].map(|cost| cost + text_cost(&keys));
            let pays = estimate.rows >= LEAST_ROWS
                && early * estimate.rows + late * groups <= late * estimate.rows
                && joined >= LEAST_JOINED_SHARE * estimate.rows;
            // Of equal values in several forms, such as the two zeros, a group keeps only one.
            let keeps_keys = !keys.is_empty() && keys.iter().all(|key| key.ty.has_unique_form());
            (pays && keeps_keys).then_some((position, keys))
        });
        Ok(paying.collect())
    }

    /// Calls that read only `side`, and in terms of those, each of `calls` for one group and one row of the other side.
    /// What the other side decides, by a `FILTER` or a `CASE`, it decides for all rows of a group alike.
    fn parts(&mut self, calls: &Calls, side: &BTreeSet<ColumnId>) -> Option<(Calls, Vec<Expr>)> {
        let (mut parts, mut results) = (Calls::new(), Vec::new());
        for (column, call) in calls {
            let is_late = |filter: &Expr| !filter.columns().is_subset(side);
            let (late, early) = match call.filter.clone() {
                Some(filter) if is_late(&filter) && reads_any(&filter, side) => return None,
                Some(filter) if is_late(&filter) => (Some(filter), None),
                filter => (None, filter),
            };
            let mut part = |args: Vec<Expr>| {
                if args.first().and_then(Expr::as_literal) == Some(&Value::Null) {
                    return Expr::null(column.ty.clone());
                }
                let call = AggregateCall { args, filter: early.clone(), ..call.clone() };
                let position = parts.iter().position(|(_, known)| *known == call).unwrap_or(parts.len());
                if position == parts.len() {
                    parts.push((self.ids.like(column), call));
                }
                parts[position].0.expr()
            };
            let result = match call.args.as_slice() {
                [value] if is_late(value) => {
                    let (conditions, values) = branches(value).filter(|(conditions, values)| {
                        conditions.iter().all(|test| !reads_any(test, side)) && !values.iter().any(is_late)
                    })?;
                    let values = values.into_iter().map(|value| part(vec![value]));
                    let (mut conditions, mut args) = (conditions.into_iter(), Vec::new());
                    values.for_each(|value| args.extend(conditions.next().into_iter().chain([value])));
                    Expr::new(Op::Case, args, column.ty.clone())
                }
                args => part(args.to_vec()),
            };
            results.push(
                late.into_iter()
                    .fold(result, |result, filter| Expr::if_else(filter, result, Expr::null(column.ty.clone()))),
            );
        }
        Some((parts, results))
    }
}

fn text_cost<'a>(keys: impl IntoIterator<Item = &'a Column>) -> f64 {
    TEXT_KEY_COST * keys.into_iter().filter(|key| matches!(key.ty, Type::Varchar(_) | Type::Char(_))).count() as f64
}

/// A `CASE`'s conditions, and its results with the default last, if none of those needs its condition to be safe.
fn branches(value: &Expr) -> Option<(Vec<Expr>, Vec<Expr>)> {
    let case = unwidened(value);
    let (default, pairs) = case.args.split_last().filter(|_| case.op == Op::Case)?;
    let conditions = pairs.iter().step_by(2).cloned().collect();
    let results = pairs.iter().skip(1).step_by(2).chain([default]);
    let results = results.map(|result| is_trivial(unwidened(result)).then(|| result.clone().cast(&value.ty)));
    Some((conditions, results.collect::<Option<_>>()?))
}

/// Without a cast that has room for every value.
fn unwidened(value: &Expr) -> &Expr {
    match (&value.op, value.args.as_slice()) {
        (Op::Cast, [narrow]) if has_digits_for(&value.ty, &narrow.ty) => narrow,
        (Op::Cast, [narrow]) if value.ty == Type::Double && narrow.ty.as_decimal().is_some() => narrow,
        _ => value,
    }
}

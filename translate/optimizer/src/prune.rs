//! Drops the columns that nothing reads, and the work that computes them.

use std::collections::{BTreeSet, HashMap};

use lakegate_plan::{Column, ColumnId, Expr, JoinKind, Op, Plan, SetOperator, SubqueryKind, with_stack};

use crate::properties::is_trivial;

type Wanted = BTreeSet<ColumnId>;

/// Keeps the plan's own columns, in their order.
pub(crate) fn prune_unread(plan: &mut Plan) {
    prune_to(plan, &plan.columns());
}

fn prune_to(plan: &mut Plan, columns: &[Column]) {
    prune(plan, columns.iter().map(|column| column.id).collect());
    *plan = plan.take().select(columns);
}

fn prune(plan: &mut Plan, wanted: Wanted) {
    with_stack(|| prune_operator(plan, wanted));
}

fn prune_operator(plan: &mut Plan, mut wanted: Wanted) {
    let is_wanted = |column: &Column| wanted.contains(&column.id);
    match plan {
        Plan::Scan(scan) => scan.columns.retain(|(column, _)| is_wanted(column)),
        Plan::Shared { columns, .. } => columns.retain(|(column, _)| is_wanted(column)),
        Plan::Values { columns, rows } => {
            let kept: Vec<_> = columns.iter().map(is_wanted).collect();
            retain_marked(columns, &kept);
            rows.iter_mut().for_each(|row| retain_marked(row, &kept));
        }
        Plan::Project { columns, .. } => columns.retain(|(column, _)| is_wanted(column)),
        Plan::Aggregate { keys, grouping_sets, calls, .. } => {
            calls.retain(|(column, _)| is_wanted(column));
            if keys.is_empty() && calls.is_empty() && grouping_sets.is_none() {
                *plan = Plan::single_row();
            }
        }
        Plan::Window { input, calls, .. } => {
            calls.retain(|(column, _)| is_wanted(column));
            if calls.is_empty() {
                *plan = input.take();
                return prune(plan, wanted);
            }
        }
        Plan::Recognize { recognition, .. } => {
            recognition.measures.retain(|(column, _)| is_wanted(column));
            recognition.calls.retain(|(column, _)| is_wanted(column));
        }
        Plan::Join { kind: JoinKind::Mark(mark), left, .. } if !is_wanted(mark) => {
            *plan = left.take();
            return prune(plan, wanted);
        }
        Plan::SetOperation { operator, all, columns, inputs } => {
            let compares_rows = *operator != SetOperator::Union || !*all;
            let kept: Vec<_> = columns.iter().map(|column| compares_rows || is_wanted(column)).collect();
            retain_marked(columns, &kept);
            for input in inputs {
                let mut columns = input.columns();
                retain_marked(&mut columns, &kept);
                prune_to(input, &columns);
            }
            return;
        }
        _ => {}
    }
    if matches!(plan, Plan::Project { .. } | Plan::Aggregate { .. }) {
        wanted.clear();
    }
    for expr in plan.exprs_mut() {
        prune_subqueries(expr);
        expr.add_columns(&mut wanted);
    }
    match plan {
        // A lateral right side reads the left's columns.
        Plan::Join { left, right, .. } => {
            prune(right, wanted.clone());
            wanted.append(&mut right.outer_columns());
            prune(left, wanted);
        }
        _ => plan.inputs_mut().into_iter().for_each(|input| prune(input, std::mem::take(&mut wanted))),
    }
    merge_projections(plan);
}

fn prune_subqueries(expr: &mut Expr) {
    expr.args.iter_mut().for_each(|arg| with_stack(|| prune_subqueries(arg)));
    match &mut expr.op {
        Op::Subquery(subquery) if subquery.kind == SubqueryKind::Exists => prune(&mut subquery.plan, Wanted::new()),
        Op::Subquery(subquery) => prune_unread(&mut subquery.plan),
        _ => {}
    }
}

fn retain_marked<T>(items: &mut Vec<T>, kept: &[bool]) {
    let mut kept = kept.iter();
    items.retain(|_| kept.next() == Some(&true));
}

/// Removes a projection that only renames, by merging it with the one beside it, or that does nothing.
fn merge_projections(plan: &mut Plan) {
    let Plan::Project { input, columns } = plan else { return };
    if let Plan::Project { input: inner_input, columns: inner } = &mut **input {
        let mut read = BTreeSet::new();
        let picks_each_once = columns.iter().all(|(_, expr)| expr.as_column().is_some_and(|id| read.insert(id)));
        if picks_each_once || inner.iter().all(|(_, expr)| is_trivial(expr)) {
            let definitions: HashMap<_, _> = inner.iter().map(|(column, expr)| (column.id, expr)).collect();
            columns.iter_mut().for_each(|(_, expr)| expr.substitute(&|id| definitions.get(&id).copied().cloned()));
            **input = inner_input.take();
        }
    }
    if columns.iter().all(|(column, expr)| expr.as_column() == Some(column.id))
        && input.columns().iter().eq(columns.iter().map(|(column, _)| column))
    {
        *plan = input.take();
    }
}

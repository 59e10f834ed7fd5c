//! What can be known about an expression or a plan without running it.

use std::collections::BTreeSet;

use lakegate_plan::{ColumnId, Comparison, Expr, Op, Plan, names, with_stack};
use lakegate_types::{Type, Value};

use crate::Optimizer;

impl Optimizer<'_> {
    pub(crate) fn is_deterministic(&self, expr: &Expr) -> bool {
        !expr.any(&mut |expr| matches!(&expr.op, Op::Call(name) if !self.functions.is_deterministic(name)))
    }
}

pub(crate) fn has_subquery(expr: &Expr) -> bool {
    expr.any(&mut |expr| matches!(expr.op, Op::Subquery(_)))
}

/// Whether it costs nothing to evaluate more than once.
pub(crate) fn is_trivial(expr: &Expr) -> bool {
    matches!(expr.op, Op::Column(_) | Op::Literal(_))
}

/// Whether both are integers or decimals, and `wide` holds every value of `narrow`.
pub(crate) fn has_digits_for(wide: &Type, narrow: &Type) -> bool {
    let Some(((digits, scale), (needed, needed_scale))) = wide.as_decimal().zip(narrow.as_decimal()) else {
        return false;
    };
    needed_scale <= scale && needed - needed_scale <= digits - scale && (narrow.is_integer() || !wide.is_integer())
}

pub(crate) fn reads_any(expr: &Expr, columns: &BTreeSet<ColumnId>) -> bool {
    !expr.columns().is_disjoint(columns)
}

/// Whether this fails on ordinary data, so that people rely on a join to keep bad rows from it. Overflow, and
/// functions that refuse only absurd arguments, do not count.
pub(crate) fn fails_on_some_rows(expr: &Expr) -> bool {
    let is_text = |ty: &Type| ty.contains(&|ty| matches!(ty, Type::Varchar(_) | Type::Char(_) | Type::Json));
    let fails_here = match (&expr.op, expr.args.as_slice()) {
        (Op::Try, _) => return false,
        (Op::Fail(..), _) => true,
        (Op::Cast, [value]) => is_text(&value.ty) && !matches!(expr.ty, Type::Varchar(_) | Type::Char(_)),
        (Op::Call(name), [_, divisor]) if matches!(&**name, names::DIVIDE | names::MODULUS) => {
            !divisor.ty.is_float() && divisor.as_literal().is_none_or(|value| value.as_i128() == Some(0))
        }
        (Op::Call(name), args) => {
            let reads_text = args.first().is_some_and(|arg| is_text(&arg.ty));
            matches!(&**name, names::SUBSCRIPT | "fail")
                || (reads_text && (&**name == "date" || name.contains("parse") || name.starts_with("from_")))
        }
        _ => false,
    };
    fails_here || expr.args.iter().any(|arg| with_stack(|| fails_on_some_rows(arg)))
}

/// Whether `filter` drops every row in which all of `columns` are NULL.
pub fn rejects_nulls(filter: &Expr, columns: &BTreeSet<ColumnId>) -> bool {
    let rejects = |term: &Expr| with_stack(|| rejects_nulls(term, columns));
    match (&filter.op, filter.args.as_slice()) {
        (Op::And, terms) => terms.iter().any(rejects),
        (Op::Or, terms) => terms.iter().all(rejects),
        (Op::Not, [Expr { op: Op::IsNull, args, .. }]) => args.iter().any(|arg| is_null_with(arg, columns)),
        _ => is_null_with(filter, columns),
    }
}

/// Whether `expr` is NULL when all of `columns` are.
fn is_null_with(expr: &Expr, columns: &BTreeSet<ColumnId>) -> bool {
    let is_null = |arg: &Expr| with_stack(|| is_null_with(arg, columns));
    match &expr.op {
        Op::Column(id) => columns.contains(id),
        Op::Literal(value) => *value == Value::Null,
        Op::Compare(Comparison::Identical) => false,
        Op::Cast | Op::TryCast | Op::Try | Op::Not | Op::Field(_) | Op::Compare(_) => expr.args.iter().any(is_null),
        Op::Call(name) => (name.starts_with('$') || &**name == names::ESQUERY) && expr.args.iter().any(is_null),
        Op::In => expr.args.first().is_some_and(is_null),
        Op::Coalesce | Op::And | Op::Or => expr.args.iter().all(is_null),
        _ => false,
    }
}

pub(crate) fn has_exactly_one_row(plan: &Plan) -> bool {
    match plan {
        Plan::Values { rows, .. } => rows.len() == 1,
        Plan::Aggregate { keys, grouping_sets, .. } => keys.is_empty() && grouping_sets.is_none(),
        Plan::Project { input, .. } => with_stack(|| has_exactly_one_row(input)),
        _ => false,
    }
}

pub(crate) fn is_empty(plan: &Plan) -> bool {
    matches!(plan, Plan::Values { rows, .. } if rows.is_empty())
}

//! States each kind of subquery as a lateral join.

use lakegate_plan::{AggregateCall, Column, Comparison, Expr, JoinKind, Op, Plan, Subquery, SubqueryKind, with_stack};
use lakegate_types::{ErrorCode, Result, Type, error};

use crate::Optimizer;
use crate::properties::{has_exactly_one_row, has_subquery};

impl Optimizer<'_> {
    pub(super) fn filter_with_subqueries(&mut self, input: Plan, predicate: Expr) -> Result<Plan> {
        let (with, without): (Vec<_>, Vec<_>) = predicate.into_conjuncts().into_iter().partition(has_subquery);
        let mut plan = input.filter(Expr::and(without));
        for mut conjunct in with {
            let (kind, test) = match (&conjunct.op, conjunct.args.as_mut_slice()) {
                (Op::Not, [test]) if matches!(&test.op, Op::Subquery(subquery) if subquery.kind == SubqueryKind::Exists) => {
                    (JoinKind::Anti, test)
                }
                _ => (JoinKind::Semi, &mut conjunct),
            };
            if let Some((right, condition)) = self.take_match_test(&mut plan, test)? {
                plan = self.lateral_join(plan, kind, right, condition)?;
            } else {
                self.attach_to_filter(&mut plan, &mut conjunct)?;
                plan = plan.filter(conjunct);
            }
        }
        Ok(plan)
    }

    /// Like [`Self::attach_subqueries`], where NULL and false are the same, so `IN` need not tell them apart.
    fn attach_to_filter(&mut self, input: &mut Plan, filter: &mut Expr) -> Result<()> {
        if matches!(filter.op, Op::And | Op::Or) {
            return filter.args.iter_mut().try_for_each(|term| with_stack(|| self.attach_to_filter(input, term)));
        }
        if let (Op::Subquery(subquery), [value]) = (&filter.op, filter.args.as_slice())
            && matches!(subquery.kind, SubqueryKind::Any(comparison) if is_set_lookup(value, comparison, &subquery.plan))
        {
            return self.attach_subqueries(input, filter);
        }
        match self.take_match_test(input, filter)? {
            Some((right, condition)) => *filter = self.mark(input, right, condition)?,
            None => self.attach_subqueries(input, filter)?,
        }
        Ok(())
    }

    /// If `test` is `EXISTS` or `ANY`, the rows and the condition that one of them must meet for it to be true.
    fn take_match_test(&mut self, input: &mut Plan, test: &mut Expr) -> Result<Option<(Plan, Expr)>> {
        let Op::Subquery(subquery) = &mut test.op else { return Ok(None) };
        if subquery.kind == SubqueryKind::Scalar {
            return Ok(None);
        }
        self.decorrelate(&mut subquery.plan)?;
        let (SubqueryKind::Any(comparison), [value]) = (subquery.kind, test.args.as_mut_slice()) else {
            return Ok(Some((subquery.plan.take(), Expr::boolean(true))));
        };
        self.attach_subqueries(input, value)?;
        let (value, rows) = (self.evaluated_once(input, value.take()), subquery.plan.take());
        let candidate = only_column(&rows)?.expr();
        // Comparing field by field lets each be a join key.
        let condition = match value.op {
            Op::Row if comparison == Comparison::Equal => {
                Expr::and(value.args.into_iter().enumerate().map(|(index, field)| {
                    let other = Expr::new(Op::Field(index), vec![candidate.clone()], field.ty.clone());
                    field.compare(comparison, other)
                }))
            }
            _ => value.compare(comparison, candidate),
        };
        Ok(Some((rows, condition)))
    }

    /// Joins each subquery in `expr` to `input`, and reads its result from there instead.
    pub(super) fn attach_subqueries(&mut self, input: &mut Plan, expr: &mut Expr) -> Result<()> {
        expr.rewrite(&mut |expr| {
            let Op::Subquery(subquery) = &mut expr.op else { return Ok(()) };
            self.decorrelate(&mut subquery.plan)?;
            let Subquery { kind, plan } = &mut **subquery;
            *expr = match (*kind, expr.args.pop()) {
                (SubqueryKind::Any(comparison), Some(value)) => self.any(input, value, comparison, plan.take())?,
                (SubqueryKind::Exists, _) => self.mark(input, plan.take(), Expr::boolean(true))?,
                _ => self.scalar(input, plan.take())?,
            };
            Ok(())
        })
    }

    fn mark(&mut self, input: &mut Plan, rows: Plan, condition: Expr) -> Result<Expr> {
        let mark = self.ids.column("exists", Type::Boolean);
        *input = self.lateral_join(input.take(), JoinKind::Mark(mark.clone()), rows, condition)?;
        Ok(mark.expr())
    }

    fn scalar(&mut self, input: &mut Plan, rows: Plan) -> Result<Expr> {
        let column = only_column(&rows)?;
        if has_exactly_one_row(&rows) {
            *input = self.lateral(input.take(), rows)?;
            return Ok(column.expr());
        }
        let (count, value) = (self.ids.column("count", Type::Bigint), self.ids.like(&column));
        let calls = vec![
            (count.clone(), AggregateCall::new("count", Vec::new())),
            (value.clone(), AggregateCall::new("any_value", vec![column.expr()])),
        ];
        *input = self.lateral(input.take(), rows.aggregate(Vec::new(), calls))?;
        let failure =
            Expr::fail(ErrorCode::SubqueryMultipleRows, "Scalar sub-query has returned multiple rows", column.ty);
        Ok(Expr::if_else(count.expr().compare(Comparison::Greater, Expr::bigint(1)), failure, value.expr()))
    }

    /// True if a comparison is; else NULL if one is; else false.
    fn any(&mut self, input: &mut Plan, value: Expr, comparison: Comparison, mut rows: Plan) -> Result<Expr> {
        let is_lookup = is_set_lookup(&value, comparison, &rows);
        let value = self.evaluated_once(input, value);
        let again = self.share(&mut rows)?;
        let (candidate, candidate_again) = (only_column(&rows)?.expr(), only_column(&again)?.expr());
        let matched = if is_lookup {
            let found = self.mark(input, rows, value.clone().compare(Comparison::Identical, candidate))?;
            Expr::and([found, value.clone().null_test().negate()])
        } else {
            self.mark(input, rows, value.clone().compare(comparison, candidate))?
        };
        let is_unknown = if value.ty.is_nested() && !is_lookup {
            self.mark(input, again, value.compare(comparison, candidate_again).null_test())?
        } else {
            let (all, known) = (self.ids.column("count", Type::Bigint), self.ids.column("count", Type::Bigint));
            let counts = vec![
                (all.clone(), AggregateCall::new("count", Vec::new())),
                (known.clone(), AggregateCall::new("count", vec![candidate_again])),
            ];
            *input = self.lateral(input.take(), again.aggregate(Vec::new(), counts))?;
            let has_rows = all.expr().compare(Comparison::Greater, Expr::bigint(0));
            Expr::or([all.expr().compare(Comparison::Greater, known.expr()), Expr::and([value.null_test(), has_rows])])
        };
        Ok(Expr::or([matched, Expr::and([is_unknown, Expr::null(Type::Boolean)])]))
    }

    /// `value`, or a column that holds it if it could differ between evaluations.
    fn evaluated_once(&mut self, input: &mut Plan, value: Expr) -> Expr {
        if self.is_deterministic(&value) {
            return value;
        }
        let column = self.ids.column("expr", value.ty.clone());
        *input = input.take().extend([(column.clone(), value)]);
        column.expr()
    }
}

/// Unless an uncorrelated `IN` is a whole term of a filter, Trino looks its value up in a set. There NaN matches NaN,
/// and a NULL inside an array or row matches only a NULL. For other types, that is the same as comparing.
fn is_set_lookup(value: &Expr, comparison: Comparison, rows: &Plan) -> bool {
    comparison == Comparison::Equal && (value.ty.is_nested() || value.ty.has_nan()) && rows.outer_columns().is_empty()
}

fn only_column(plan: &Plan) -> Result<Column> {
    plan.columns().pop().ok_or_else(|| error!(GenericInternalError, "A subquery has no column"))
}

//! `NEAREST`: for each left row, the one row whose key is closest on a given side.

use lakegate_plan::{AggregateCall, Column, Comparison, Expr, JoinKind, Op};
use lakegate_syntax::ast::{self, ExprKind, JoinCriteria, Predicate, RelationKind};
use lakegate_types::{Result, Type, bail};

use crate::analyzer::Analyzer;
use crate::scope::{Field, Relation, Scope};

impl<'a> Analyzer<'a> {
    /// `written` is `nearest` with its aliases.
    pub(super) fn join_nearest(
        &mut self,
        left: Relation,
        kind: ast::JoinKind,
        (written, nearest): (&ast::Relation, &'a ast::Nearest),
        criteria: Option<&JoinCriteria>,
        outer: &Scope<'a>,
    ) -> Result<Relation> {
        if matches!(kind, ast::JoinKind::Right | ast::JoinKind::Full) {
            bail!(NotSupported, "{kind} JOIN involving NEAREST is not supported")
        }
        super::join::verify_lateral_criteria(kind, super::join::unaliased(written), criteria)?;
        let right = self.relation(&nearest.relation, outer)?;
        let scope = outer.with_fields(left.fields.clone()).with_fields(right.fields.clone());
        let filter = nearest.filter.as_ref().map(|filter| self.nearest_clause(filter, "NEAREST WHERE", &scope));
        let filter = filter.transpose()?;
        let condition = self.nearest_clause(&nearest.condition, "NEAREST MATCH", &scope)?;
        let (chooser, key) = chooser(&nearest.condition, &condition, &left.fields, &right.fields)
            .map_err(|error| error.at(nearest.condition.location))?;

        // Unlike a sort, aggregates hold one candidate for each left row. They see the candidates in one order, so
        // they break a tie alike, and those of unread columns are dropped.
        let (count, mut fields) = (self.ids.column("candidates", Type::Bigint), right.fields);
        let mut calls = vec![(count.clone(), AggregateCall::new("count", Vec::new()))];
        let key_column = self.ids.column("key", key.ty.clone());
        for field in &mut fields {
            let call = AggregateCall::new(chooser, vec![field.column.expr(), key_column.expr()]);
            field.column = self.ids.like(&field.column);
            calls.push((field.column.clone(), call));
        }
        let key = self.repeat(key, "The key of NEAREST")?;
        let candidates = right.plan.filter(Expr::and(filter.into_iter().chain([condition])));
        let chosen = candidates.extend([(key_column, key)]).aggregate(Vec::new(), calls);
        let right = with_aliases(Relation { plan: chosen, fields }, written)?;

        let mut plan = left.plan.join(JoinKind::Inner, right.plan, Expr::boolean(true));
        if kind != ast::JoinKind::Left {
            plan = plan.filter(count.expr().compare(Comparison::Greater, Expr::bigint(0)));
        }
        Ok(Relation { plan, fields: left.fields.into_iter().chain(right.fields).collect() })
    }

    fn nearest_clause(&mut self, written: &'a ast::Expr, clause: &str, scope: &Scope<'a>) -> Result<Expr> {
        self.verify_scalar(written, &format!("{clause} clause"))?;
        self.condition(written, clause, scope)
    }
}

/// The aggregate that picks the nearest row, and the right side's key that it picks by.
fn chooser<'e>(
    written: &ast::Expr,
    condition: &'e Expr,
    left: &[Field],
    right: &[Field],
) -> Result<(&'static str, &'e Expr)> {
    let is_comparison = matches!(&written.kind,
        ExprKind::Predicate { predicate, .. } if matches!(**predicate, Predicate::Comparison { .. }));
    let (true, Op::Compare(comparison), [first, second]) = (is_comparison, &condition.op, condition.args.as_slice())
    else {
        bail!(NotSupported, "NEAREST MATCH clause must be a comparison expression")
    };
    let reads = |expr: &Expr, fields: &[Field]| {
        let read = expr.columns();
        fields.iter().any(|Field { column: Column { id, .. }, .. }| read.contains(id))
    };
    let (key, comparison) = match (reads(first, right), reads(second, right)) {
        (true, false) => (first, *comparison),
        (false, true) => (second, comparison.flipped()),
        _ => bail!(
            NotSupported,
            "NEAREST MATCH clause must compare one FROM relation expression with one non-FROM expression"
        ),
    };
    if reads(key, left) {
        bail!(NotSupported, "NEAREST MATCH clause must keep FROM relation and non-FROM expressions on opposite sides")
    }
    match comparison {
        Comparison::Less | Comparison::LessOrEqual => Ok(("max_by", key)),
        Comparison::Greater | Comparison::GreaterOrEqual => Ok(("min_by", key)),
        _ => bail!(NotSupported, "NEAREST MATCH clause must use <, <=, >, or >="),
    }
}

fn with_aliases(relation: Relation, written: &ast::Relation) -> Result<Relation> {
    match &written.kind {
        RelationKind::Aliased { relation: inner, alias } => {
            with_aliases(relation, inner)?.aliased(&alias.name, &alias.columns)
        }
        _ => Ok(relation),
    }
}

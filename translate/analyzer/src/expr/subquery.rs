//! Subqueries in expressions.

use lakegate_plan::{AggregateCall, Column, Comparison, Expr, Op, Plan, Subquery, SubqueryKind};
use lakegate_syntax::ast::{self, MatchKind};
use lakegate_types::{Result, Type, bail};

use super::predicate::supports;
use super::{row, row_field};
use crate::analyzer::Analyzer;
use crate::query::RowOrder;
use crate::scope::{Field, Scope};

impl<'a> Analyzer<'a> {
    pub(super) fn exists(&mut self, query: &'a ast::Query, scope: &Scope<'a>) -> Result<Expr> {
        Ok(exists(self.subquery(query, scope)?.0))
    }

    /// Several columns make one row.
    pub(super) fn scalar_subquery(&mut self, query: &'a ast::Query, scope: &Scope<'a>) -> Result<Expr> {
        let (plan, fields) = self.subquery(query, scope)?;
        let value = if let [only] = fields.as_slice() { only.column.expr() } else { row_of(&fields) };
        let ty = value.ty.clone();
        Ok(subquery(SubqueryKind::Scalar, self.yielding(plan, value), Vec::new(), ty))
    }

    pub(super) fn any(
        &mut self,
        value: Expr,
        comparison: Comparison,
        query: &'a ast::Query,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let (plan, fields) = self.subquery(query, scope)?;
        let candidate = match (&value.ty, fields.as_slice()) {
            (Type::Row(_), _) | (_, [] | [_, _, ..]) => row_of(&fields),
            (_, [only]) => only.column.expr(),
        };
        let ty = self.type_with_subquery(&value, &candidate)?;
        if !supports(&ty, comparison) {
            let quality = if ty.is_comparable() { "orderable" } else { "comparable" };
            bail!(TypeMismatch, "Type [{ty}] must be {quality} in order to be used in quantified comparison")
        }
        let plan = self.yielding(plan, candidate.cast(&ty));
        Ok(subquery(SubqueryKind::Any(comparison), plan, vec![value.cast(&ty)], Type::Boolean))
    }

    /// `UNIQUE`: no two rows are equal. A row that holds a NULL equals none.
    pub(super) fn unique(&mut self, query: &'a ast::Query, scope: &Scope<'a>) -> Result<Expr> {
        let (plan, fields) = self.subquery(query, scope)?;
        let columns = || fields.iter().map(|field| &field.column);
        if let Some(column) = columns().find(|column| !column.ty.is_comparable()) {
            bail!(TypeMismatch, "Type [{}] must be comparable in order to be used in UNIQUE", column.ty)
        }
        let complete = plan.filter(Expr::and(columns().map(|column| column.expr().null_test().negate())));
        let (counted, count) = self.counted(complete, columns().map(Column::pass).collect());
        Ok(exists(counted.filter(count.compare(Comparison::Greater, Expr::bigint(1)))).negate())
    }

    /// `value MATCH [UNIQUE] kind (query)`.
    pub(super) fn matches(
        &mut self,
        value: Expr,
        kind: MatchKind,
        unique: bool,
        query: &'a ast::Query,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let (plan, fields) = self.subquery(query, scope)?;
        let value = if let Type::Row(_) = value.ty { value } else { row([(None, value)].into_iter()) };
        self.type_with_subquery(&value, &row_of(&fields))?;
        let (mut nulls, mut agreements) = (Vec::new(), Vec::new());
        for (position, field) in fields.iter().enumerate() {
            const OPERAND: &str = "The value of a MATCH predicate";
            let mut part = || match value.args.get(position).filter(|_| value.op == Op::Row) {
                Some(part) => self.repeat(part, OPERAND),
                None => row_field(self.repeat(&value, OPERAND)?, position),
            };
            nulls.push(part()?.null_test());
            let wildcard = if kind == MatchKind::Partial { part()?.null_test() } else { Expr::boolean(false) };
            let part = part()?;
            agreements.push(Expr::or([wildcard, self.compare(part, Comparison::Equal, field.column.expr())?]));
        }
        let mut matching = plan.filter(Expr::and(agreements));
        if unique {
            let (counted, count) = self.counted(matching, Vec::new());
            matching = counted.filter(count.compare(Comparison::Equal, Expr::bigint(1)));
        }
        let exempt = if kind == MatchKind::Simple { Expr::or(nulls) } else { Expr::and(nulls) };
        Ok(Expr::or([exempt, exists(matching)]))
    }

    fn subquery(&mut self, query: &'a ast::Query, scope: &Scope<'a>) -> Result<(Plan, Vec<Field>)> {
        Ok(self.query(query, scope, RowOrder::Free)?.into_visible())
    }

    fn type_with_subquery(&self, value: &Expr, candidate: &Expr) -> Result<Type> {
        match self.dialect().common_type(&value.ty, &candidate.ty) {
            Some(ty) => Ok(ty),
            None => bail!(
                TypeMismatch,
                "Value expression and result of subquery must be of the same type: {} vs {}",
                value.ty,
                candidate.ty
            ),
        }
    }

    /// A plan whose one column is `value`. If that is a column, it is the only one that `plan` has.
    fn yielding(&mut self, plan: Plan, value: Expr) -> Plan {
        if value.as_column().is_some() {
            return plan;
        }
        plan.project(vec![(self.ids.column("value", value.ty.clone()), value)])
    }

    fn counted(&mut self, plan: Plan, keys: Vec<(Column, Expr)>) -> (Plan, Expr) {
        let count = self.ids.column("count", Type::Bigint);
        (plan.aggregate(keys, vec![(count.clone(), AggregateCall::new("count", Vec::new()))]), count.expr())
    }
}

fn row_of(fields: &[Field]) -> Expr {
    row(fields.iter().map(|field| (field.name.as_deref().map(String::from), field.column.expr())))
}

fn exists(plan: Plan) -> Expr {
    subquery(SubqueryKind::Exists, plan, Vec::new(), Type::Boolean)
}

fn subquery(kind: SubqueryKind, plan: Plan, args: Vec<Expr>, ty: Type) -> Expr {
    Expr::new(Op::Subquery(Box::new(Subquery { kind, plan })), args, ty)
}

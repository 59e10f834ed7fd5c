//! `ORDER BY`.

use lakegate_plan::{Expr, SortKey};
use lakegate_syntax::ast;
use lakegate_types::Result;

use super::select_list::{Item, by_ordinal};
use crate::analyzer::Analyzer;
use crate::expr::sort_key;
use crate::identity::ExprIndex;
use crate::scope::{Relation, Scope};

/// A relation that has yet to be sorted.
pub(super) struct Ordered {
    pub(super) relation: Relation,
    pub(super) keys: Vec<SortKey>,
}

/// A sort key of a `SELECT`.
pub(super) struct OrderKey<'a> {
    pub(super) value: Expr,
    pub(super) source: &'a ast::SortItem,
    /// Whether the value is a column of the select list.
    pub(super) is_output: bool,
}

impl OrderKey<'_> {
    pub(super) fn into_key(self) -> SortKey {
        sort_key(self.value, self.source)
    }
}

impl<'a> Analyzer<'a> {
    /// The keys of a query other than a `SELECT`, which see only its result.
    pub(super) fn order_relation(
        &mut self,
        relation: Relation,
        order_by: &'a [ast::SortItem],
        outer: &Scope<'a>,
    ) -> Result<Ordered> {
        let scope = outer.with_fields(relation.fields.clone());
        let keys = order_by.iter().map(|item| {
            self.verify_scalar(&item.expr, "ORDER BY clause")?;
            Ok(sort_key(self.order_value(&item.expr, &scope)?, item))
        });
        Ok(Ordered { keys: keys.collect::<Result<_>>()?, relation })
    }

    /// The keys of a `SELECT`, which see its select list and, behind that, its `FROM` clause.
    pub(super) fn order_select(
        &mut self,
        order_by: &'a [ast::SortItem],
        items: &[Item<'a>],
        from: &Scope<'a>,
    ) -> Result<Vec<OrderKey<'a>>> {
        if order_by.is_empty() {
            return Ok(Vec::new());
        }
        let scope = from.with_fields(items.iter().map(|item| item.field.clone()).collect());
        self.calls.outputs = items.iter().map(|item| item.field.column.id).collect();
        let mut selected = ExprIndex::default();

        for (position, item) in items.iter().enumerate() {
            selected.add(&item.value, position);
        }
        let keys = order_by.iter().map(|source| {
            let value = self.order_value(&source.expr, &scope)?;
            let value = selected
                .position(&value)
                .and_then(|position| items.get(position))
                .map_or(value, |item| item.field.column.expr());
            let is_output = value.as_column().is_some_and(|id| self.calls.outputs.contains(&id));
            Ok(OrderKey { value, source, is_output })
        });
        keys.collect()
    }

    /// The innermost level of `scope` is the query's result.
    fn order_value(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Result<Expr> {
        let value = match by_ordinal(expr, scope.fields(), "ORDER BY")? {
            Some(field) => field.column.expr(),
            None => self.expr(expr, scope)?,
        };
        if !value.ty.is_orderable() {
            fail!(
                expr.location,
                TypeMismatch,
                "Type {} is not orderable, and therefore cannot be used in ORDER BY: {expr}",
                value.ty
            )
        }
        Ok(value)
    }
}

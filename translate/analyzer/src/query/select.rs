//! `SELECT`: the order in which its clauses are analysed and evaluated.

use std::collections::BTreeSet;
use std::mem::take;

use lakegate_plan::{Expr, Plan};
use lakegate_syntax::ast;
use lakegate_types::{Result, bail};

use super::order_by::{OrderKey, Ordered};
use super::select_list::Item;
use crate::analyzer::Analyzer;
use crate::expr::{CallKind, PendingWindow, add_windows};
use crate::scope::{Relation, Scope};

/// The clauses that are evaluated after grouping. At first they read the `FROM` clause's columns, and aggregates.
pub(super) struct LateClauses<'a> {
    pub(super) having: Option<(&'a ast::Expr, Expr)>,
    pub(super) windows: Vec<PendingWindow<'a>>,
    pub(super) items: Vec<Item<'a>>,
    /// The window calls that only `ORDER BY` has, which may read the select list.
    pub(super) order_windows: Vec<PendingWindow<'a>>,
    pub(super) order_by: Vec<OrderKey<'a>>,
}

impl<'a> Analyzer<'a> {
    pub(super) fn select(
        &mut self,
        select: &'a ast::Select,
        order_by: &'a [ast::SortItem],
        scope: &Scope<'a>,
    ) -> Result<Ordered> {
        let enclosing = take(&mut self.calls);
        let ordered = self.select_with_own_calls(select, order_by, scope);
        self.calls = enclosing;
        ordered
    }

    fn select_with_own_calls(
        &mut self,
        select: &'a ast::Select,
        order_by: &'a [ast::SortItem],
        outer: &Scope<'a>,
    ) -> Result<Ordered> {
        let Relation { mut plan, fields } = self.relations(&select.from, outer)?;
        let scope = outer.with_fields(fields);
        if let Some(filter) = &select.filter {
            self.verify_scalar(filter, "WHERE clause")?;
            plan = plan.filter(self.condition(filter, "WHERE", &scope)?);
        }

        self.define_windows(&select.windows, &scope)?;
        let items = self.select_list(select, &scope)?;
        let groups = select.group_by.as_ref().map(|group_by| self.group_by(group_by, &items, &scope)).transpose()?;
        let having = select.having.as_ref().map(|having| self.having(having, &scope)).transpose()?;
        let windows = take(&mut self.calls.windows);
        let order_by = self.order_select(order_by, &items, &scope)?;
        let order_windows = take(&mut self.calls.windows);
        let mut late = LateClauses { having, windows, items, order_windows, order_by };

        if groups.is_none() && !self.calls.groupings.is_empty() {
            bail!(
                MissingGroupBy,
                "A GROUPING() operation can only be used with a corresponding GROUPING SET/CUBE/ROLLUP/GROUP BY clause"
            )
        }
        if groups.is_some() || late.having.is_some() || !self.calls.aggregates.is_empty() {
            plan = self.aggregate(plan, groups.unwrap_or_default(), &mut late, &scope)?;
        }
        if select.distinct {
            verify_distinct(&late)?;
        }
        Ok(self.plan_late_clauses(plan, late, select.distinct))
    }

    fn having(&mut self, having: &'a ast::Expr, scope: &Scope<'a>) -> Result<(&'a ast::Expr, Expr)> {
        if let Some(window) = self.calls_in(CallKind::Window, [having]).first() {
            fail!(
                window.location,
                NestedWindow,
                "HAVING clause cannot contain window functions or row pattern measures"
            )
        }
        Ok((having, self.condition(having, "HAVING", scope)?))
    }

    fn plan_late_clauses(&mut self, mut plan: Plan, mut late: LateClauses<'a>, distinct: bool) -> Ordered {
        if let Some((_, condition)) = late.having {
            plan = plan.filter(condition);
        }
        plan = add_windows(plan, late.windows);
        plan = plan.extend(self.share_expanded_rows(&mut late.items));

        let mut read_by_order = BTreeSet::new();
        let window_exprs = late.order_windows.iter_mut().flat_map(|window| window.call.exprs_mut());
        let key_exprs = late.order_by.iter_mut().map(|key| &mut key.value);
        window_exprs.chain(key_exprs).for_each(|expr| expr.add_columns(&mut read_by_order));
        let handed_through = plan.columns().into_iter().filter(|column| read_by_order.contains(&column.id));

        let (fields, values): (Vec<_>, Vec<_>) = late.items.into_iter().map(|item| (item.field, item.value)).unzip();
        let outputs = fields.iter().map(|field| field.column.clone()).zip(values);
        plan = plan.project(outputs.chain(handed_through.map(|column| column.pass())).collect());
        plan = add_windows(plan, late.order_windows);
        if distinct {
            plan = plan.distinct();
        }
        Ordered {
            relation: Relation { plan, fields },
            keys: late.order_by.into_iter().map(OrderKey::into_key).collect(),
        }
    }
}

fn verify_distinct(late: &LateClauses) -> Result<()> {
    if let Some(item) = late.items.iter().find(|item| !item.value.ty.is_comparable()) {
        fail!(
            item.location,
            TypeMismatch,
            "DISTINCT can only be applied to comparable types (actual: {})",
            item.value.ty
        )
    }
    if !late.order_by.iter().all(|key| key.is_output) {
        bail!(ExpressionNotInDistinct, "For SELECT DISTINCT, ORDER BY expressions must appear in select list")
    }
    Ok(())
}

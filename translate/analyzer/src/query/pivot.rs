//! `PIVOT`: one grouping, with a filtered copy of each aggregate for each pivot value.

use std::mem::take;

use itertools::Itertools;
use lakegate_plan::{Comparison, Expr};
use lakegate_syntax::ast::{self, AliasedExpr, GroupingElement, PivotValue};
use lakegate_types::{Result, bail};

use super::select::LateClauses;
use super::select_list::Item;
use crate::analyzer::Analyzer;
use crate::expr::CallKind;
use crate::scope::{Field, Relation, Scope};

/// Values and aggregates multiply.
const MAX_COLUMNS: usize = 10_000;

impl<'a> Analyzer<'a> {
    pub(crate) fn pivot(&mut self, pivot: &'a ast::Pivot, input: Relation, outer: &Scope<'a>) -> Result<Relation> {
        let enclosing = take(&mut self.calls);
        let relation = self.pivot_with_own_calls(pivot, input, outer);
        self.calls = enclosing;
        relation
    }

    fn pivot_with_own_calls(&mut self, pivot: &'a ast::Pivot, input: Relation, outer: &Scope<'a>) -> Result<Relation> {
        let scope = outer.with_fields(input.fields);
        let columns = self.exprs(&pivot.columns, &scope)?;
        let groups = pivot.group_by.as_ref().map(|clause| self.group_by(clause, &[], &scope)).transpose()?;
        for aggregation in &pivot.aggregations {
            self.verify_pivot_aggregation(aggregation, pivot)?;
        }

        let mut items = Vec::new();
        for key in pivot.group_by.iter().flat_map(|clause| &clause.elements).flat_map(grouped_exprs) {
            let name = key.as_qualified_name().and_then(|name| name.parts.last().map(ast::Ident::canonical));
            items.push(self.pivot_item(name, key, &scope)?);
        }
        let mut aggregates = Vec::new();
        for value in &pivot.values {
            let matches = self.pivot_match(value, &columns, &scope)?;
            let value_name = value.alias.as_ref().map_or_else(|| value.values.iter().join("_"), ast::Ident::canonical);
            for AliasedExpr { expr, alias } in &pivot.aggregations {
                let name = [value_name.clone()].into_iter().chain(alias.as_ref().map(ast::Ident::canonical)).join("_");
                items.push(self.pivot_item(Some(name), expr, &scope)?);
            }
            for (column, mut call) in take(&mut self.calls).aggregates {
                call.filter = Some(Expr::and([self.copy_expr(&matches)].into_iter().chain(call.filter)));
                aggregates.push((column, call));
            }
            self.verify_size()?;
        }
        self.calls.aggregates = aggregates;

        let mut late =
            LateClauses { having: None, windows: Vec::new(), items, order_windows: Vec::new(), order_by: Vec::new() };
        let plan = self.aggregate(input.plan, groups.unwrap_or_default(), &mut late, &scope)?;
        let (fields, outputs) =
            late.items.into_iter().map(|item| (item.field.clone(), (item.field.column, item.value))).unzip();
        Ok(Relation { plan: plan.project(outputs), fields })
    }

    fn pivot_item(&mut self, name: Option<String>, source: &'a ast::Expr, scope: &Scope<'a>) -> Result<Item<'a>> {
        let value = self.expr(source, scope)?;
        let column = self.ids.column(name.as_deref().unwrap_or("key"), value.ty.clone());
        let field = Field::new(name.map(Into::into), column);
        Ok(Item { field, value, source: Some(source), location: source.location })
    }

    /// The condition that a row has these values in the pivot columns.
    fn pivot_match(&mut self, group: &'a PivotValue, columns: &[Expr], scope: &Scope<'a>) -> Result<Expr> {
        if group.values.len() != columns.len() {
            bail!(
                InvalidArguments,
                "Number of pivot values ({}) does not match number of pivot columns ({})",
                group.values.len(),
                columns.len()
            )
        }
        let mut terms = Vec::new();
        for (written, column) in group.values.iter().zip(columns) {
            let value = self.scalar(written, "PIVOT IN clause", scope)?;
            let read = value.columns();
            let mut visible = scope.levels().flat_map(|level| &level.fields);
            let reads_column = !read.is_empty() && visible.any(|field| read.contains(&field.column.id));
            if reads_column || !self.is_repeatable(&value) {
                fail!(written.location, ExpressionNotConstant, "PIVOT IN clause must be constant: {written}")
            }
            let term = self.compare(column.clone(), Comparison::Equal, value);
            terms.push(term.map_err(|error| error.at(written.location))?);
        }
        Ok(Expr::and(terms))
    }

    fn verify_pivot_aggregation(&self, aggregation: &AliasedExpr, pivot: &ast::Pivot) -> Result<()> {
        let AliasedExpr { expr, alias } = aggregation;
        if pivot.aggregations.len().saturating_mul(pivot.values.len()) > MAX_COLUMNS {
            fail!(expr.location, QueryHasTooManyStages, "PIVOT can yield at most {MAX_COLUMNS} columns")
        }
        if alias.is_none() && pivot.aggregations.len() > 1 {
            fail!(
                expr.location,
                MissingColumnAliases,
                "PIVOT with multiple aggregations requires an alias on each aggregation"
            )
        }
        if let Some(call) = self.calls_in(CallKind::Window, [expr]).first() {
            fail!(call.location, NestedWindow, "PIVOT expression cannot contain window functions: {call}")
        }
        if let Some(call) = self.calls_in(CallKind::Grouping, [expr]).first() {
            fail!(call.location, NotSupported, "PIVOT expression cannot contain grouping operations: {call}")
        }
        if self.calls_in(CallKind::Aggregate, [expr]).is_empty() {
            fail!(expr.location, ExpressionNotAggregate, "PIVOT expression must contain an aggregate function: {expr}")
        }
        Ok(())
    }
}

fn grouped_exprs(element: &GroupingElement) -> Vec<&ast::Expr> {
    match element {
        GroupingElement::Simple(exprs) => exprs.iter().collect(),
        GroupingElement::Auto => Vec::new(),
        GroupingElement::Rollup(lists) | GroupingElement::Cube(lists) | GroupingElement::Sets(lists) => {
            lists.iter().flatten().collect()
        }
    }
}

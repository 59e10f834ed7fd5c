//! `DELETE` and `UPDATE`, and the rows by which they and `MERGE` state their changes.

use std::collections::HashMap;

use lakegate_plan::{ColumnInfo, Expr, Op, Plan};
use lakegate_syntax::ast::{self, Assignment, Ident, QualifiedName};
use lakegate_types::{ErrorCode, Result, bail};

use super::{Target, listed_columns, visible_columns};
use crate::analyzer::Analyzer;
use crate::scope::{Field, Relation, Scope};

/// The columns of the target's scan.
pub(super) struct OldRow<'t> {
    /// The visible ones.
    pub(super) values: Vec<(&'t ColumnInfo, Expr)>,
    pub(super) path: Expr,
    pub(super) position: Expr,
}

impl<'t> OldRow<'t> {
    /// `fields` has one for each of the table's columns.
    pub(super) fn new(target: &'t Target, fields: &[Field]) -> Result<Self> {
        let at = |position: usize| fields.get(position).map(|field| field.column.expr());
        let Some((path, position)) = target.locator.and_then(|(path, position)| at(path).zip(at(position))) else {
            bail!(NotSupported, "This connector does not support modifying table rows")
        };
        let visible = fields.iter().filter(|field| !field.hidden).map(|field| field.column.expr());
        Ok(Self { values: visible_columns(&target.table).zip(visible).collect(), path, position })
    }
}

/// Values by their columns' names.
pub(super) type NewValues<'t> = HashMap<&'t str, Expr>;

impl<'a> Analyzer<'a> {
    pub(super) fn delete(
        &mut self,
        target: &Target,
        name: &QualifiedName,
        filter: Option<&'a ast::Expr>,
    ) -> Result<Relation> {
        let (plan, scope) = self.selection(&target.table, name, filter)?;
        let old = OldRow::new(target, scope.fields())?;
        let nothing = |column: &ColumnInfo, _| Expr::null(column.ty.clone());
        Ok(self.changes(plan, old, nothing, Expr::boolean(false), Expr::bigint(0)))
    }

    pub(super) fn update(
        &mut self,
        target: &Target,
        name: &QualifiedName,
        assignments: &'a [Assignment],
        filter: Option<&'a ast::Expr>,
    ) -> Result<Relation> {
        let (plan, scope) = self.selection(&target.table, name, filter)?;
        let mut set = self.assignments(target, assignments, "UPDATE", &scope)?;
        let old = OldRow::new(target, scope.fields())?;
        let new = |column: &ColumnInfo, old: Expr| match set.remove(column.name.as_str()) {
            None => old,
            Some(value) if column.nullable => value,
            // Trino's UPDATE has another error for this than the writer's CONSTRAINT_VIOLATION.
            Some(value) => {
                let message = format!("NULL value not allowed for NOT NULL column: {}", column.name);
                let refusal = Expr::fail(ErrorCode::InvalidArguments, &message, column.ty.clone());
                Expr::new(Op::Coalesce, vec![value, refusal], column.ty.clone())
            }
        };
        Ok(self.changes(plan, old, new, Expr::boolean(true), Expr::bigint(0)))
    }

    pub(super) fn assignments<'t>(
        &mut self,
        target: &'t Target,
        assignments: &'a [Assignment],
        statement: &str,
        scope: &Scope<'a>,
    ) -> Result<NewValues<'t>> {
        let (names, values): (Vec<_>, Vec<_>) = assignments.iter().map(|set| (&set.column, &set.value)).unzip();
        self.new_values(target, names, values, statement, scope)
    }

    pub(super) fn new_values<'t>(
        &mut self,
        target: &'t Target,
        names: Vec<&Ident>,
        values: Vec<&'a ast::Expr>,
        statement: &str,
        scope: &Scope<'a>,
    ) -> Result<NewValues<'t>> {
        let columns = listed_columns(&target.table, names, statement)?;
        let values = values.into_iter().map(|value| self.scalar(value, statement, scope)).collect::<Result<_>>()?;
        let mismatch = format!("{statement} table column types don't match SET expressions");
        let values = self.stored(&columns, values, &mismatch, "Expressions")?;
        Ok(columns.iter().map(|column| column.name.as_str()).zip(values).collect())
    }

    /// The outputs that [`super::analyze_modification`] describes. `new` gives a column's value from its old one.
    pub(super) fn changes(
        &mut self,
        plan: Plan,
        old: OldRow<'_>,
        mut new: impl FnMut(&ColumnInfo, Expr) -> Expr,
        adds: Expr,
        clause: Expr,
    ) -> Relation {
        let values = old.values.into_iter().map(|(column, old)| (column.name.as_str(), new(column, old)));
        let change = [("adds", adds), ("path", old.path), ("position", old.position), ("clause", clause)];
        self.named_values(plan, values.chain(change))
    }
}

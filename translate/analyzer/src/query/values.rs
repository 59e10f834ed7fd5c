//! `VALUES`.

use lakegate_plan::{Expr, Op, Plan};
use lakegate_syntax::ast;
use lakegate_types::{Result, RowField, Type, bail};

use crate::analyzer::Analyzer;
use crate::expr::{row, row_field};
use crate::scope::{Field, Relation, Scope};

impl<'a> Analyzer<'a> {
    pub(super) fn values(&mut self, written: &'a [ast::Expr], scope: &Scope<'a>) -> Result<Relation> {
        let mut rows = Vec::new();
        for value in written {
            let value = self.scalar(value, "VALUES", scope)?;
            rows.push(if let Type::Row(_) = value.ty { value } else { row([(None, value)].into_iter()) });
        }
        let ty = self.common_row_type(&rows)?;
        let Type::Row(parts) = &ty else { bail!(SyntaxError, "VALUES needs at least one row") };
        let fields: Vec<_> = (parts.iter())
            .map(|RowField { name, ty }| {
                Field::new(
                    name.as_deref().map(Into::into),
                    self.ids.column(name.as_deref().unwrap_or("field"), ty.clone()),
                )
            })
            .collect();
        let columns: Vec<_> = fields.iter().map(|field| field.column.clone()).collect();
        if rows.iter().all(|row| row.op == Op::Row) {
            let cells =
                |row: Expr| row.args.into_iter().zip(&columns).map(|(cell, column)| cell.cast(&column.ty)).collect();
            let rows = rows.into_iter().map(cells).collect();
            return Ok(Relation { plan: Plan::Values { columns, rows }, fields });
        }
        // Any other value of a row type is evaluated once, and then spread over the columns.
        let whole = self.ids.column("row", ty);
        let rows = rows.into_iter().map(|row| vec![row.cast(&whole.ty)]).collect();
        let spread =
            columns.into_iter().zip(0..).map(|(column, position)| Ok((column, row_field(whole.expr(), position)?)));
        let spread = spread.collect::<Result<_>>()?;
        Ok(Relation { plan: Plan::Values { columns: vec![whole], rows }.project(spread), fields })
    }

    fn common_row_type(&self, rows: &[Expr]) -> Result<Type> {
        let mut common = Type::Unknown;
        for Expr { ty, .. } in rows {
            common = match (self.dialect().common_type(&common, ty), common.children().len(), ty.children().len()) {
                (Some(wider), ..) => wider,
                (None, expected, found) if expected != found => {
                    bail!(TypeMismatch, "Values rows have mismatched sizes: {expected} vs {found}")
                }
                (None, ..) => bail!(TypeMismatch, "Values rows have mismatched types: {common} vs {ty}"),
            };
        }
        Ok(common)
    }
}

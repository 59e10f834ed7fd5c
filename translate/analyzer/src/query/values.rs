//! `VALUES`.

use lakegate_plan::{Expr, Op, Plan};
use lakegate_syntax::ast;
use lakegate_types::{Result, Type, bail};

use crate::analyzer::Analyzer;
use crate::expr::row_field;
use crate::identity::copy_expr;
use crate::scope::{Field, Relation, Scope};

impl<'a> Analyzer<'a> {
    pub(super) fn values(&mut self, written: &'a [ast::Expr], scope: &Scope<'a>) -> Result<Relation> {
        let mut rows = Vec::new();
        let mut types = Vec::new();
        for row in written {
            let row = self.scalar(row, "VALUES", scope)?;
            let cells = self.cells(row)?;
            if rows.is_empty() {
                types.resize(cells.len(), Type::Unknown);
            }
            if cells.len() != types.len() {
                bail!(TypeMismatch, "Values rows have mismatched sizes: {} vs {}", types.len(), cells.len())
            }
            let common = types.iter().zip(&cells).map(|(ty, cell)| self.dialect().common_type(ty, &cell.ty));
            let Some(common) = common.collect() else {
                let next = Type::anonymous_row(cells.into_iter().map(|cell| cell.ty));
                bail!(TypeMismatch, "Values rows have mismatched types: {} vs {next}", Type::anonymous_row(types))
            };
            types = common;
            rows.push(cells);
        }
        for (cell, ty) in rows.iter_mut().flat_map(|cells| cells.iter_mut().zip(&types)) {
            *cell = cell.take().cast(ty);
        }
        let columns: Vec<_> = types.into_iter().map(|ty| self.ids.column("field", ty)).collect();
        let fields = columns.iter().map(|column| Field::new(None, column.clone())).collect();
        Ok(Relation { plan: Plan::Values { columns, rows }, fields })
    }

    /// Any value of a row type is spread over columns.
    fn cells(&mut self, row: Expr) -> Result<Vec<Expr>> {
        match &row.ty {
            Type::Row(_) if row.op == Op::Row => Ok(row.args),
            Type::Row(fields) => {
                (0..fields.len()).map(|position| row_field(copy_expr(&row, &mut self.ids), position)).collect()
            }
            _ => Ok(vec![row]),
        }
    }
}

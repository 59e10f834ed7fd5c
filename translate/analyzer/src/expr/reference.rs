//! Columns, the fields of rows, and subscripts.

use lakegate_plan::{Expr, Op, names};
use lakegate_syntax::ast::{self, ExprKind, Literal};
use lakegate_types::{Result, Type, bail, error};

use crate::analyzer::Analyzer;
use crate::scope::{Resolution, Scope};

impl<'a> Analyzer<'a> {
    /// An identifier or a dereference.
    pub(super) fn reference(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Result<Expr> {
        let name = expr.as_qualified_name().map(|name| name.normalized());
        if let Some(name) = &name {
            match scope.resolve(name)? {
                Resolution::Field(field) => {
                    self.mentions.add(field.column.id, self.depth, expr);
                    return Ok(field.column.expr());
                }
                Resolution::Missing => bail!(ColumnNotFound, "Column '{}' cannot be resolved", name.join(".")),
                Resolution::WithinColumn => {}
            }
        }
        let ExprKind::Dereference { base, field } = &expr.kind else {
            bail!(ColumnNotFound, "Column '{expr}' cannot be resolved")
        };
        let row = self.expr(base, scope)?;
        let Type::Row(fields) = &row.ty else {
            fail!(base.location, TypeMismatch, "Expression {base} is not of type ROW")
        };
        let wanted = field.normalized();
        let mut matches = fields
            .iter()
            .enumerate()
            .filter(|(_, field)| field.name.as_ref().is_some_and(|name| name.to_lowercase() == wanted));
        match (matches.next(), matches.next()) {
            (Some((position, _)), None) => row_field(row, position),
            (Some(_), Some(_)) => {
                fail!(field.location, AmbiguousName, "Ambiguous row field reference: {}", field.value)
            }
            (None, _) => {
                let name = name.map_or_else(|| wanted.clone(), |name| name.join("."));
                bail!(InvalidColumnReference, "Column reference '{name}' is invalid")
            }
        }
    }

    pub(super) fn subscript(&mut self, base: &'a ast::Expr, index: &'a ast::Expr, scope: &Scope<'a>) -> Result<Expr> {
        let base = self.expr(base, scope)?;
        if !matches!(base.ty, Type::Row(_)) {
            let index = self.expr(index, scope)?;
            let (base_type, index_type) = (base.ty.clone(), index.ty.clone());
            return self.operator(names::SUBSCRIPT, vec![base, index], &|| {
                format!("Cannot use {index_type} for subscript of {base_type}")
            });
        }
        let ExprKind::Literal(Literal::Integer { value, .. }) = index.kind else {
            fail!(index.location, ExpressionNotConstant, "Subscript expression on ROW requires a constant index")
        };
        if i32::try_from(value).is_err() {
            fail!(index.location, TypeMismatch, "Subscript expression on ROW requires integer index, found bigint")
        }
        let Ok(position) = usize::try_from(value - 1) else {
            fail!(index.location, InvalidFunctionArgument, "Invalid subscript index: {value}. ROW indices start at 1")
        };
        row_field(base, position).map_err(|error| error.at(index.location))
    }
}

/// The field at a position, counted from 0.
pub(crate) fn row_field(row: Expr, position: usize) -> Result<Expr> {
    let fields = if let Type::Row(fields) = &row.ty { &**fields } else { &[] };
    let ty = fields.get(position).map(|field| field.ty.clone()).ok_or_else(|| {
        error!(
            InvalidFunctionArgument,
            "Subscript index out of bounds: {}, max value is {}",
            position + 1,
            fields.len()
        )
    })?;
    Ok(Expr::new(Op::Field(position), vec![row], ty))
}

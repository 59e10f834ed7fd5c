//! The `?` of prepared statements.

use std::collections::HashMap;

use lakegate_plan::{ColumnId, Expr, Op, Plan, with_stack};
use lakegate_syntax::ast;
use lakegate_types::{Location, Result, Type};

use crate::Parameters;
use crate::analyzer::Analyzer;

/// An unbound parameter is a column of type `unknown` until analysis ends, so the cast around it shows its type.
#[derive(Default)]
pub(crate) struct UnboundParameters {
    positions: HashMap<ColumnId, usize>,
    types: Vec<Type>,
}

impl UnboundParameters {
    pub(crate) fn set_type(&mut self, position: usize, ty: Type) {
        if self.types.len() <= position {
            self.types.resize(position + 1, Type::Unknown);
        }
        if let Some(slot) = self.types.get_mut(position) {
            *slot = ty;
        }
    }

    pub(crate) fn position(&self, expr: &Expr) -> Option<usize> {
        self.positions.get(&expr.as_column()?).copied()
    }

    /// Replaces the parameters with NULLs, and gives their types.
    pub(crate) fn settle(&mut self, plan: &mut Plan) -> Result<Vec<Type>> {
        if !self.positions.is_empty() {
            self.settle_plan(plan)?;
        }
        Ok(std::mem::take(&mut self.types))
    }

    fn settle_plan(&mut self, plan: &mut Plan) -> Result<()> {
        plan.rewrite(&mut |operator| operator.exprs_mut().into_iter().try_for_each(|expr| self.settle_expr(expr)))
    }

    fn settle_expr(&mut self, expr: &mut Expr) -> Result<()> {
        let uncast = if let (Op::Cast, [value]) = (&expr.op, expr.args.as_slice()) { value } else { &*expr };
        if let Some(position) = self.position(uncast) {
            self.set_type(position, expr.ty.clone());
            *expr = Expr::null(expr.ty.clone());
        } else if let Op::Subquery(subquery) = &mut expr.op {
            self.settle_plan(&mut subquery.plan)?;
        }
        expr.args.iter_mut().try_for_each(|arg| with_stack(|| self.settle_expr(arg)))
    }
}

impl Analyzer<'_> {
    pub(crate) fn parameter(&mut self, position: usize, location: Location) -> Result<Expr> {
        let Parameters::Bound(values) = self.context.parameters else {
            let column = self.ids.column("parameter", Type::Unknown);
            self.unbound.positions.insert(column.id, position);
            self.unbound.set_type(position, Type::Unknown);
            return Ok(column.expr());
        };
        let Some(value) = values.get(position) else {
            let (expected, found) = (position + 1, values.len());
            fail!(
                location,
                InvalidParameterUsage,
                "Incorrect number of parameters: expected {expected} but found {found}"
            )
        };
        if let Some(nested) = value.descendants().find(|part| matches!(part.kind, ast::ExprKind::Parameter(_))) {
            fail!(nested.location, InvalidParameterUsage, "The value of a parameter cannot contain parameters")
        }
        self.constant(value)
    }
}

//! Where aggregates, window functions and subqueries may stand.

use itertools::Itertools;
use lakegate_plan::{Expr, FunctionKind};
use lakegate_syntax::ast::{self, ExprKind};
use lakegate_types::{ErrorCode, Result, error};

use super::function::builtin_name;
use crate::analyzer::Analyzer;
use crate::scope::Scope;

/// The calls that read more than one row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CallKind {
    Aggregate,
    Window,
    Grouping,
}

impl<'a> Analyzer<'a> {
    /// Analyses an expression in a clause that sees one row at a time.
    pub(crate) fn scalar(&mut self, expr: &'a ast::Expr, clause: &str, scope: &Scope<'a>) -> Result<Expr> {
        self.verify_scalar(expr, clause)?;
        self.expr(expr, scope)
    }

    pub(crate) fn verify_scalar(&self, expr: &ast::Expr, clause: &str) -> Result<()> {
        let found = expr.descendants().filter(|part| self.call_kind(part).is_some()).join(", ");
        if !found.is_empty() {
            fail!(
                expr.location,
                ExpressionNotScalar,
                "{clause} cannot contain aggregations, window functions or grouping operations: [{found}]"
            )
        }
        Ok(())
    }

    pub(crate) fn scalar_without_subqueries(&mut self, expr: &'a ast::Expr) -> Result<Expr> {
        if let Some(subquery) = expr.descendants().find(|part| !part.subqueries().is_empty()) {
            fail!(subquery.location, ExpressionNotConstant, "Constant expression cannot contain a subquery")
        }
        self.scalar(expr, "Constant expression", &Scope::default())
    }

    pub(crate) fn constant(&mut self, expr: &'a ast::Expr) -> Result<Expr> {
        self.scalar_without_subqueries(expr).map_err(|error| match error.code() {
            ErrorCode::ColumnNotFound => {
                error!(ExpressionNotConstant, "Constant expression cannot contain column references")
                    .at(error.location().unwrap_or(expr.location))
            }
            _ => error,
        })
    }

    /// The calls of one kind in these expressions, outside subqueries.
    pub(crate) fn calls_in<'e>(
        &self,
        kind: CallKind,
        exprs: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Vec<&'e ast::Expr> {
        exprs.into_iter().flat_map(ast::Expr::descendants).filter(|part| self.call_kind(part) == Some(kind)).collect()
    }

    pub(super) fn call_kind(&self, expr: &ast::Expr) -> Option<CallKind> {
        match &expr.kind {
            ExprKind::Function(call) if call.window.is_some() => Some(CallKind::Window),
            ExprKind::Function(call) if self.routines.called_by(call).is_some() => None,
            ExprKind::Function(call) => {
                let kind = self.context.functions.kind(&builtin_name(&call.name)?)?;
                (kind == FunctionKind::Aggregate).then_some(CallKind::Aggregate)
            }
            ExprKind::Listagg(call) if call.window.is_none() => Some(CallKind::Aggregate),
            ExprKind::Listagg(_) | ExprKind::WindowMeasure { .. } => Some(CallKind::Window),
            ExprKind::Grouping(_) => Some(CallKind::Grouping),
            _ => None,
        }
    }
}

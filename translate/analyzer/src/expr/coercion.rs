//! Implicit and explicit conversions.

use itertools::Itertools;
use lakegate_plan::{Expr, Op};
use lakegate_syntax::ast;
use lakegate_types::{Location, Result, Type, bail};

use crate::analyzer::Analyzer;
use crate::data_type::expected_type;
use crate::scope::Scope;

impl<'a> Analyzer<'a> {
    pub(crate) fn boolean(&mut self, expr: &'a ast::Expr, role: &str, scope: &Scope<'a>) -> Result<Expr> {
        let typed = self.expr(expr, scope)?;
        self.coerce(typed, &Type::Boolean, role, expr.location)
    }

    /// The condition of a `WHERE`, `ON` or `HAVING` clause.
    pub(crate) fn condition(&mut self, expr: &'a ast::Expr, clause: &str, scope: &Scope<'a>) -> Result<Expr> {
        let typed = self.expr(expr, scope)?;
        if !self.dialect().can_coerce(&typed.ty, &Type::Boolean) {
            fail!(expr.location, TypeMismatch, "{clause} clause must evaluate to a boolean: actual type {}", typed.ty)
        }
        Ok(typed.cast(&Type::Boolean))
    }

    pub(crate) fn coerce(&self, expr: Expr, ty: &Type, role: &str, location: Location) -> Result<Expr> {
        if !self.dialect().can_coerce(&expr.ty, ty) {
            fail!(location, TypeMismatch, "{role} must evaluate to a {ty} (actual: {})", expr.ty)
        }
        Ok(expr.cast(ty))
    }

    /// Analyses expressions, and coerces them to their common type.
    pub(super) fn of_one_type(
        &mut self,
        exprs: impl IntoIterator<Item = &'a ast::Expr>,
        role: &str,
        scope: &Scope<'a>,
    ) -> Result<(Vec<Expr>, Type)> {
        let typed = self.located(exprs, scope)?;
        self.unify(typed, role)
    }

    pub(super) fn located(
        &mut self,
        exprs: impl IntoIterator<Item = &'a ast::Expr>,
        scope: &Scope<'a>,
    ) -> Result<Vec<(Expr, Location)>> {
        exprs.into_iter().map(|expr| Ok((self.expr(expr, scope)?, expr.location))).collect()
    }

    pub(super) fn unify(&self, exprs: Vec<(Expr, Location)>, role: &str) -> Result<(Vec<Expr>, Type)> {
        let mut common = Type::Unknown;
        for (expr, location) in &exprs {
            let Some(wider) = self.dialect().common_type(&common, &expr.ty) else {
                let all = exprs.iter().map(|(expr, _)| &expr.ty).unique().join(", ");
                fail!(
                    *location,
                    TypeMismatch,
                    "{role} must be the same type or coercible to a common type. Cannot find common type between \
                     {common} and {}, all types (without duplicates): [{all}]",
                    expr.ty
                )
            };
            common = wider;
        }
        Ok((exprs.into_iter().map(|(expr, _)| expr.cast(&common)).collect(), common))
    }

    pub(super) fn cast(
        &mut self,
        value: &'a ast::Expr,
        data_type: &ast::DataType,
        safe: bool,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let ty = expected_type(data_type)?;
        if ty == Type::Unknown {
            bail!(TypeMismatch, "UNKNOWN is not a valid type")
        }
        let value = self.expr(value, scope)?;
        if self.unbound.position(&value).is_some() {
            // Only implicit coercions give a parameter its type.
            return Ok(Expr::null(ty));
        }
        if value.ty == ty || value.ty == Type::Unknown {
            return Ok(value.cast(&ty));
        }
        if !self.context.functions.can_cast(&value.ty, &ty) {
            // Trino finds this cast for any key that has a text form, and only then looks at the key's type.
            if let (Type::Map(key, item), Type::Json) = (&value.ty, &ty)
                && self.context.functions.can_cast(key, &Type::VARCHAR)
                && self.context.functions.can_cast(item, &ty)
            {
                bail!(InvalidCastArgument, "Cannot cast {} to JSON", value.ty)
            }
            bail!(TypeMismatch, "Cannot cast {} to {ty}", value.ty)
        }
        Ok(Expr::new(if safe { Op::TryCast } else { Op::Cast }, vec![value], ty))
    }
}

//! Store assignment: converting a value for a table's column, which may narrow it but never cuts text.

use lakegate_plan::{Comparison, Expr, Op};
use lakegate_types::{ErrorCode, Result, Type, Value};

use super::reuse::Bindings;
use super::row_field;
use crate::analyzer::Analyzer;

impl Analyzer<'_> {
    pub(crate) fn can_store(&self, from: &Type, to: &Type) -> bool {
        self.dialect().can_coerce(from, to)
            || (self.dialect().common_type(from, to).is_some() && self.context.functions.can_cast(from, to))
    }

    pub(crate) fn store(&mut self, value: Expr, ty: &Type) -> Result<Expr> {
        if !may_truncate(&value.ty, ty) {
            return Ok(value.cast(ty));
        }
        let message = format!("Cannot truncate non-space characters when casting from {} to {ty} on INSERT", value.ty);
        let refusal = Expr::fail(ErrorCode::InvalidCastArgument, &message, ty.clone());
        let mut bindings = Bindings::default();
        let value = self.bind(value, &mut bindings);
        Ok(bindings.around(Expr::if_else(self.is_too_long(value.clone(), ty)?, refusal, value.cast(ty))))
    }

    /// Whether some text in `value` has more characters than `ty` holds, apart from trailing spaces.
    pub(crate) fn is_too_long(&mut self, value: Expr, ty: &Type) -> Result<Expr> {
        if !may_truncate(&value.ty, ty) {
            return Ok(Expr::boolean(false));
        }
        if let Some(limit) = text_limit(ty) {
            let space = Expr::literal(Value::text(" "), Type::VARCHAR);
            let trimmed = self.call("rtrim", vec![value.cast(&Type::VARCHAR), space])?;
            return Ok(self.call("length", vec![trimmed])?.compare(Comparison::Greater, Expr::bigint(limit.into())));
        }
        let tests = match ty {
            Type::Array(element) => vec![self.has_too_long(value, element)?],
            Type::Map(key, item) => vec![
                self.has_too_long(self.call("map_keys", vec![value.clone()])?, key)?,
                self.has_too_long(self.call("map_values", vec![value])?, item)?,
            ],
            _ => (ty.children().into_iter().zip(0..))
                .map(|(field, position)| self.is_too_long(row_field(value.clone(), position)?, field))
                .collect::<Result<_>>()?,
        };
        Ok(Expr::or(tests))
    }

    fn has_too_long(&mut self, array: Expr, ty: &Type) -> Result<Expr> {
        let Type::Array(element) = &array.ty else { return Ok(Expr::boolean(false)) };
        let element = self.ids.column("element", (**element).clone());
        let test = self.is_too_long(element.expr(), ty)?;
        let test = Expr::new(Op::Lambda(vec![element]), vec![test], Type::Boolean);
        Ok(Expr::call("any_match", vec![array, test], Type::Boolean))
    }
}

fn text_limit(ty: &Type) -> Option<u32> {
    match ty {
        Type::Varchar(limit) => *limit,
        Type::Char(limit) => Some(*limit),
        _ => None,
    }
}

fn may_truncate(from: &Type, to: &Type) -> bool {
    match text_limit(to) {
        Some(limit) => *from != Type::Unknown && text_limit(from).is_none_or(|own| own > limit),
        None => from.children().into_iter().zip(to.children()).any(|(from, to)| may_truncate(from, to)),
    }
}

//! SQL/JSON. Each construct becomes calls of internal functions, whose options are constant arguments.

mod accessor;
mod construct;
mod path;
mod query;
mod table;

use lakegate_plan::{Expr, names};
use lakegate_syntax::ast::{self, ExprKind, JsonFormat, JsonInput, JsonReturning};
use lakegate_types::{Result, Type, bail};

use crate::analyzer::Analyzer;
use crate::data_type::expected_type;
use crate::scope::Scope;

/// A value that is passed to a path, or put in an array or an object.
enum Operand {
    /// A `varchar` that holds JSON.
    Json(Expr),
    Scalar(Expr),
}

impl<'a> Analyzer<'a> {
    /// The input as a `varchar`.
    fn json_text(&mut self, input: &'a JsonInput, scope: &Scope<'a>) -> Result<Expr> {
        let (value, format) = (self.expr(&input.expr, scope)?, input.format.unwrap_or(JsonFormat::Json));
        match (&value.ty, format) {
            (Type::Unknown | Type::Varchar(_) | Type::Char(_), JsonFormat::Json) => Ok(value.cast(&Type::VARCHAR)),
            (Type::Unknown | Type::Varbinary, _) => {
                Ok(Expr::call(names::JSON_DECODE, vec![value.cast(&Type::Varbinary), bits(format)], Type::VARCHAR))
            }
            (ty, _) => fail!(input.expr.location, TypeMismatch, "Cannot read input of type {ty} as {format}"),
        }
    }

    /// A scalar that is no number, boolean or text becomes text, unless the caller `keeps` its type.
    fn json_operand(&mut self, input: &'a JsonInput, keeps: fn(&Type) -> bool, scope: &Scope<'a>) -> Result<Operand> {
        match input.expr.kind {
            ExprKind::Lambda { .. } => fail!(input.expr.location, NotSupported, "A lambda cannot be a JSON value"),
            _ if is_json(input) => return self.json_text(input, scope).map(Operand::Json),
            _ => {}
        }
        let value = self.expr(&input.expr, scope)?;
        Ok(Operand::Scalar(match &value.ty {
            Type::Boolean | Type::Varchar(_) | Type::Char(_) => value,
            ty if ty.is_numeric() || keeps(ty) => value,
            ty if *ty != Type::Varbinary && self.context.functions.can_cast(ty, &Type::VARCHAR) => {
                value.cast(&Type::VARCHAR)
            }
            ty => fail!(input.expr.location, NotSupported, "A value of type {ty} cannot be a JSON value"),
        }))
    }
}

fn is_json(input: &JsonInput) -> bool {
    input.format.is_some()
        || matches!(input.expr.kind, ExprKind::JsonQuery(_) | ExprKind::JsonObject(_) | ExprKind::JsonArray(_))
}

fn bits(format: JsonFormat) -> Expr {
    Expr::bigint(match format {
        JsonFormat::Json | JsonFormat::Utf8 => 8,
        JsonFormat::Utf16 => 16,
        JsonFormat::Utf32 => 32,
    })
}

fn returned_type(data_type: Option<&ast::DataType>) -> Result<Type> {
    data_type.map_or(Ok(Type::VARCHAR), expected_type)
}

fn returning(text: Expr, clause: Option<&JsonReturning>) -> Result<Expr> {
    let ty = returned_type(clause.map(|clause| &clause.data_type))?;
    output(text, &ty, clause.and_then(|clause| clause.format).unwrap_or(JsonFormat::Json))
}

/// Turns a `varchar` that holds JSON into the type and encoding that were asked for.
fn output(text: Expr, ty: &Type, format: JsonFormat) -> Result<Expr> {
    match (ty, format) {
        (Type::Varchar(_) | Type::Char(_), JsonFormat::Json) => Ok(text.cast(ty)),
        (Type::Varbinary, _) => Ok(Expr::call(names::JSON_ENCODE, vec![text, bits(format)], Type::Varbinary)),
        _ => bail!(TypeMismatch, "Cannot output JSON value as {ty} using {format}"),
    }
}

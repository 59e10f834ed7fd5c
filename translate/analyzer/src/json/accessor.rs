//! The simplified accessor: `doc.a[0]` for `JSON_QUERY`, and `doc.a.integer()` for `JSON_VALUE`, where `doc` is a
//! column of type `json`.

use lakegate_plan::{Expr, FunctionKind};
use lakegate_syntax::ast::{
    self, DateTimeKind, ExprKind, Ident, JsonQueryOptions, JsonValueOptions, JsonWrapper, Literal,
};
use lakegate_types::{Result, Type};

use super::path::{Invocation, member};
use crate::analyzer::Analyzer;
use crate::data_type::{DEFAULT_TIME_PRECISION, decimal_type, time_type};
use crate::expr::verify_clauses;
use crate::scope::{Resolution, Scope};

enum Part<'a> {
    Name(&'a Ident),
    Subscript(String),
    AllMembers,
}

impl<'a> Analyzer<'a> {
    /// `None` if the expression is no accessor.
    pub(crate) fn json_accessor(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Result<Option<Expr>> {
        const NULL_OTHERWISE: &JsonValueOptions = &JsonValueOptions { on_empty: None, on_error: None };
        let (parts, ty) = match &expr.kind {
            ExprKind::Dereference { .. } | ExprKind::Subscript { .. } | ExprKind::WildcardSubscript(_) => {
                return self.accessed_json(expr, &parts(expr), scope);
            }
            ExprKind::MethodCall { receiver, method, arguments } => (parts(receiver), method_type(method, arguments)),
            ExprKind::Function(call)
                if let [receiver @ .., method] = &call.name.parts[..]
                    && !receiver.is_empty() =>
            {
                (receiver.iter().map(Part::Name).collect(), method_type(method, &call.arguments))
            }
            _ => return Ok(None),
        };
        let Some(ty) = ty else { return Ok(None) };
        let Some(invocation) = self.accessor_path(expr, &parts, scope)? else { return Ok(None) };
        if let ExprKind::Function(call) = &expr.kind {
            verify_clauses(call, "A method of a JSON value", FunctionKind::Scalar)?;
        }
        self.scalar_at_path(invocation, ty?, NULL_OTHERWISE, false, scope).map(Some)
    }

    /// `target.*`, or `None` if the target is not within a column of JSON.
    pub(crate) fn json_members(&mut self, target: &'a ast::Expr, scope: &Scope<'a>) -> Result<Option<Expr>> {
        let mut parts = parts(target);
        parts.push(Part::AllMembers);
        self.accessed_json(target, &parts, scope)
    }

    fn accessed_json(&mut self, expr: &'a ast::Expr, parts: &[Part], scope: &Scope<'a>) -> Result<Option<Expr>> {
        let Some(invocation) = self.accessor_path(expr, parts, scope)? else { return Ok(None) };
        let wrapper = JsonWrapper::Conditional;
        let options = JsonQueryOptions { wrapper, quotes: None, on_empty: None, on_error: None };
        self.json_at_path(invocation, &options, false).map(Some)
    }

    /// The path that follows the longest column name among the parts, if that column holds JSON.
    fn accessor_path(&mut self, expr: &'a ast::Expr, parts: &[Part], scope: &Scope<'a>) -> Result<Option<Invocation>> {
        const LONGEST_NAME: usize = 4;
        let name = |part: &Part| if let Part::Name(name) = part { Some(name.normalized()) } else { None };
        let names: Vec<_> = parts.iter().take(LONGEST_NAME).map_while(name).collect();
        for length in (1..=names.len()).rev() {
            let Resolution::Field(field) = scope.resolve(&names[..length])? else { continue };
            let is_whole = length == parts.len() && matches!(expr.kind, ExprKind::Dereference { .. });
            if field.column.ty != Type::Json || is_whole {
                break;
            }
            self.mentions.add(field.column.id, self.depth, expr);
            let step = |part: &Part| match part {
                Part::Name(name) => member(&name.value),
                Part::Subscript(index) => format!("[{index}]"),
                Part::AllMembers => ".*".into(),
            };
            let path = format!("lax ${}", parts[length..].iter().map(step).collect::<String>());
            let input = self.call("json_format", vec![field.column.expr()])?;
            return self.json_path(input, &path, Vec::new()).map(Some);
        }
        Ok(None)
    }
}

/// None, unless the expression is a name and then only dots and constant subscripts.
fn parts(mut expr: &ast::Expr) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    loop {
        let (part, base) = match &expr.kind {
            ExprKind::Identifier(name) => {
                return [Part::Name(name)].into_iter().chain(parts.into_iter().rev()).collect();
            }
            ExprKind::Dereference { base, field } => (Part::Name(field), base),
            ExprKind::WildcardSubscript(base) => (Part::Subscript("*".into()), base),
            ExprKind::Subscript { base, index }
                if let ExprKind::Literal(Literal::Integer { value, .. }) = index.kind =>
            {
                (Part::Subscript(value.to_string()), base)
            }
            _ => return Vec::new(),
        };
        parts.push(part);
        expr = base;
    }
}

/// The type that a method such as `decimal(5, 2)` asks for.
fn method_type(method: &Ident, arguments: &[ast::Argument]) -> Option<Result<Type>> {
    let number = |argument: &ast::Argument| match argument.value.kind {
        ExprKind::Literal(Literal::Integer { value, .. }) if argument.name.is_none() => u64::try_from(value).ok(),
        _ => None,
    };
    let numbers: Vec<_> = arguments.iter().map(number).collect::<Option<_>>()?;
    let time =
        |kind, has_zone| time_type(kind, numbers.first().copied().unwrap_or(DEFAULT_TIME_PRECISION.into()), has_zone);
    Some(match (method.normalized().as_str(), &numbers[..]) {
        _ if method.quoted => return None,
        ("bigint", []) => Ok(Type::Bigint),
        ("boolean", []) => Ok(Type::Boolean),
        ("date", []) => Ok(Type::Date),
        ("integer", []) => Ok(Type::Integer),
        ("number", []) => Ok(Type::Double),
        ("string", []) => Ok(Type::VARCHAR),
        ("decimal", []) => decimal_type(Type::MAX_DECIMAL_PRECISION.into(), 0),
        ("decimal", &[precision]) => decimal_type(precision, 0),
        ("decimal", &[precision, scale]) => decimal_type(precision, scale),
        (name @ ("time" | "time_tz"), [] | [_]) => time(DateTimeKind::Time, name.ends_with("_tz")),
        (name @ ("timestamp" | "timestamp_tz"), [] | [_]) => time(DateTimeKind::Timestamp, name.ends_with("_tz")),
        _ => return None,
    })
}

//! `JSON_EXISTS`, `JSON_VALUE` and `JSON_QUERY`.

use lakegate_plan::{Expr, Op, names};
use lakegate_syntax::ast::{
    self, ExprKind, JsonExists, JsonExistsBehavior, JsonPathInvocation, JsonQuery, JsonQueryBehavior, JsonQueryOptions,
    JsonQuotes, JsonValue, JsonValueBehavior, JsonValueOptions, JsonWrapper,
};
use lakegate_types::{Result, Type, bail};

use super::path::{Invocation, varchar};
use super::{returned_type, returning};
use crate::analyzer::Analyzer;
use crate::data_type::is_datetime;
use crate::expr::{row, row_field};
use crate::scope::Scope;

/// What `ON EMPTY` or `ON ERROR` asks for.
enum Behavior {
    Null,
    Fail,
    Default(Expr),
}

impl<'a> Analyzer<'a> {
    pub(crate) fn json_exists(&mut self, exists: &'a JsonExists, scope: &Scope<'a>) -> Result<Expr> {
        let invocation = self.unnamed_invocation(&exists.invocation, scope)?;
        let on_error = match exists.on_error {
            JsonExistsBehavior::Unknown => Behavior::Null,
            JsonExistsBehavior::Error => Behavior::Fail,
            answer => Behavior::Default(Expr::boolean(answer == JsonExistsBehavior::True)),
        };
        self.json_call(names::JSON_EXISTS, invocation, Vec::new(), Type::Boolean, [Behavior::Null, on_error])
    }

    pub(crate) fn json_value(&mut self, value: &'a JsonValue, scope: &Scope<'a>) -> Result<Expr> {
        let invocation = self.unnamed_invocation(&value.invocation, scope)?;
        self.scalar_at_path(invocation, returned_type(value.returning.as_ref())?, &value.options, false, scope)
    }

    pub(crate) fn json_query(&mut self, query: &'a JsonQuery, scope: &Scope<'a>) -> Result<Expr> {
        let invocation = self.unnamed_invocation(&query.invocation, scope)?;
        returning(self.json_at_path(invocation, &query.options, false)?, query.returning.as_ref())
    }

    fn unnamed_invocation(&mut self, written: &'a JsonPathInvocation, scope: &Scope<'a>) -> Result<Invocation> {
        if let Some(name) = &written.path_name {
            fail!(name.location, InvalidPath, "A JSON path can be named only in JSON_TABLE")
        }
        self.json_invocation(written, scope)
    }

    /// Without `ON ERROR`, an error gives NULL unless the call `fails_by_default`.
    pub(super) fn scalar_at_path(
        &mut self,
        invocation: Invocation,
        ty: Type,
        options: &'a JsonValueOptions,
        fails_by_default: bool,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        if !(ty.is_numeric() || is_datetime(&ty) || matches!(ty, Type::Boolean | Type::Varchar(_) | Type::Char(_))) {
            bail!(TypeMismatch, "Invalid return type of function JSON_VALUE: {ty}")
        }
        if let Some(found) = invocation.item_type.as_ref().filter(|found| !self.context.functions.can_cast(found, &ty))
        {
            bail!(TypeMismatch, "The JSON path yields {found}, which JSON_VALUE cannot return as {ty}")
        }
        let mut behavior = |written: &'a Option<JsonValueBehavior>, fails: bool| match written {
            Some(JsonValueBehavior::Default(value)) => self.json_default(value, &ty, scope).map(Behavior::Default),
            Some(JsonValueBehavior::Error) => Ok(Behavior::Fail),
            None if fails => Ok(Behavior::Fail),
            _ => Ok(Behavior::Null),
        };
        let behaviors = [behavior(&options.on_empty, false)?, behavior(&options.on_error, fails_by_default)?];
        self.json_call(names::JSON_VALUE, invocation, vec![Expr::null(ty.clone())], ty, behaviors)
    }

    fn json_default(&mut self, written: &'a ast::Expr, ty: &Type, scope: &Scope<'a>) -> Result<Expr> {
        let is_subquery = |part: &&ast::Expr| matches!(part.kind, ExprKind::Subquery(_) | ExprKind::Exists(_));
        if let Some(subquery) = written.descendants().find(is_subquery) {
            fail!(subquery.location, UnsupportedSubquery, "The DEFAULT of a JSON value cannot have a subquery")
        }
        let value = self.expr(written, scope)?;
        if !self.context.functions.can_cast(&value.ty, ty) {
            fail!(written.location, TypeMismatch, "The DEFAULT must evaluate to a {ty} (actual: {})", value.ty)
        }
        Ok(value.cast(ty))
    }

    /// Gives a `varchar`.
    pub(super) fn json_at_path(
        &mut self,
        invocation: Invocation,
        options: &JsonQueryOptions,
        fails_by_default: bool,
    ) -> Result<Expr> {
        let wrapper = match (options.wrapper, options.quotes) {
            (JsonWrapper::Without, _) => Expr::null(Type::Boolean),
            (wrapper, None) => Expr::boolean(wrapper == JsonWrapper::Conditional),
            (wrapper, Some(quotes)) => {
                bail!(InvalidFunctionArgument, "{quotes} cannot go with {wrapper} ARRAY WRAPPER")
            }
        };
        let behavior = |written, fails: bool| match written {
            Some(JsonQueryBehavior::EmptyArray) => Behavior::Default(varchar("[]")),
            Some(JsonQueryBehavior::EmptyObject) => Behavior::Default(varchar("{}")),
            Some(JsonQueryBehavior::Error) => Behavior::Fail,
            None if fails => Behavior::Fail,
            _ => Behavior::Null,
        };
        let behaviors = [behavior(options.on_empty, false), behavior(options.on_error, fails_by_default)];
        let more = vec![wrapper, Expr::boolean(options.quotes == Some(JsonQuotes::Omit))];
        self.json_call(names::JSON_QUERY, invocation, more, Type::VARCHAR, behaviors)
    }

    /// Calls the function, and evaluates a default only in the rows that need it.
    fn json_call(
        &mut self,
        name: &str,
        invocation: Invocation,
        more: Vec<Expr>,
        ty: Type,
        [on_empty, on_error]: [Behavior; 2],
    ) -> Result<Expr> {
        let mut arguments =
            invocation.arguments(matches!(on_empty, Behavior::Fail), matches!(on_error, Behavior::Fail));
        arguments.extend(more);
        let call = Expr::call(name, arguments, Type::anonymous_row([ty.clone(), Type::Boolean, Type::Boolean]));
        if !matches!(on_empty, Behavior::Default(_)) && !matches!(on_error, Behavior::Default(_)) {
            return row_field(call, 0);
        }
        let outcome = self.ids.column("outcome", call.ty.clone());
        let mut result = row_field(outcome.expr(), 0)?;
        if let Behavior::Default(default) = on_empty {
            let default = match &on_error {
                _ if default.as_literal().is_some() => default,
                Behavior::Fail => default,
                Behavior::Null => attempt(default),
                Behavior::Default(other) => unless_it_fails(default, other.clone())?,
            };
            result = Expr::if_else(row_field(outcome.expr(), 1)?, default, result);
        }
        if let Behavior::Default(default) = on_error {
            result = Expr::if_else(row_field(outcome.expr(), 2)?, default, result);
        }
        Ok(Expr::new(Op::Let(outcome.id), vec![call, result], ty))
    }
}

fn attempt(value: Expr) -> Expr {
    let ty = value.ty.clone();
    Expr::new(Op::Try, vec![value], ty)
}

/// The rows tell a NULL value from a failure.
fn unless_it_fails(value: Expr, otherwise: Expr) -> Result<Expr> {
    let [value, otherwise] = [value, otherwise].map(|value| row([(None, value)].into_iter()));
    let ty = value.ty.clone();
    row_field(Expr::new(Op::Coalesce, vec![attempt(value), otherwise], ty), 0)
}

//! SQL/JSON functions and JSON_TABLE.

use std::fmt::{Display, from_fn};

use super::{clause, enclosed, flag, joined, list, parenthesized_if, string};
use crate::ast::{
    JsonArray, JsonExists, JsonInput, JsonObject, JsonPathInvocation, JsonPlan, JsonPlanKind, JsonQuery,
    JsonQueryOptions, JsonReturning, JsonTable, JsonTableColumn, JsonTableColumnKind, JsonTablePlan, JsonValue,
    JsonValueBehavior, JsonValueOptions, JsonWrapper,
};

display!(JsonInput, |input, f| write!(f, "{}{}", input.expr, clause(" ", &input.format)));

display!(JsonPathInvocation, |invocation, f| {
    let JsonPathInvocation { input, path, path_name, passing, .. } = invocation;
    let passing = passing.iter().map(|(value, name)| from_fn(move |f| write!(f, "{value} AS {name}")));
    write!(f, "{input}, {}{}{}", string(path), clause(" AS ", path_name), clause(" PASSING ", passing))
});

display!(JsonReturning, |returning, f| write!(f, "{}{}", returning.data_type, clause(" ", &returning.format)));

display!(JsonExists, |call, f| write!(f, "JSON_EXISTS({} {} ON ERROR)", call.invocation, call.on_error));

display!(JsonValue, |call, f| {
    write!(f, "JSON_VALUE({}{}{})", call.invocation, clause(" RETURNING ", &call.returning), call.options)
});

display!(JsonValueOptions, |options, f| behaviors(&options.on_empty, &options.on_error).fmt(f));

display!(JsonValueBehavior, |behavior, f| match behavior {
    JsonValueBehavior::Null => f.write_str("NULL"),
    JsonValueBehavior::Error => f.write_str("ERROR"),
    JsonValueBehavior::Default(value) => write!(f, "DEFAULT {value}"),
});

fn behaviors<B: Display>(on_empty: &Option<B>, on_error: &Option<B>) -> impl Display {
    from_fn(move |f| {
        write!(f, "{}{}", enclosed(" ", on_empty, "", " ON EMPTY"), enclosed(" ", on_error, "", " ON ERROR"))
    })
}

display!(JsonQuery, |call, f| {
    write!(f, "JSON_QUERY({}{}{})", call.invocation, clause(" RETURNING ", &call.returning), call.options)
});

display!(JsonQueryOptions, |options, f| {
    if options.wrapper != JsonWrapper::Without {
        write!(f, " {} ARRAY WRAPPER", options.wrapper)?;
    }
    write!(f, "{}{}", clause(" ", &options.quotes), behaviors(&options.on_empty, &options.on_error))
});

display!(JsonObject, |call, f| {
    let members = call.members.iter().map(|(key, value)| from_fn(move |f| write!(f, "KEY {key} VALUE {value}")));
    write!(f, "JSON_OBJECT({}{}", list(members), flag(!call.null_on_null, " ABSENT ON NULL"))?;
    write!(f, "{}{})", flag(call.unique_keys, " WITH UNIQUE KEYS"), clause(" RETURNING ", &call.returning))
});

display!(JsonArray, |call, f| {
    let nulls = flag(call.null_on_null, " NULL ON NULL");
    write!(f, "JSON_ARRAY({}{nulls}{})", list(&call.elements), clause(" RETURNING ", &call.returning))
});

display!(JsonTable, |table, f| {
    write!(f, "JSON_TABLE({} COLUMNS ({})", table.invocation, list(&table.columns))?;
    write!(f, "{}{})", clause(" PLAN ", &table.plan), flag(table.error_on_error, " ERROR ON ERROR"))
});

display!(JsonTableColumn, |column, f| {
    let path_clause = |path: &Option<String>| clause(" PATH ", path.as_deref().map(string));
    match &column.kind {
        JsonTableColumnKind::Ordinality(name) => write!(f, "{name} FOR ORDINALITY"),
        JsonTableColumnKind::Value { name, data_type, path, options } => {
            write!(f, "{name} {data_type}{}{options}", path_clause(path))
        }
        JsonTableColumnKind::Query { name, data_type, format, path, options } => {
            write!(f, "{name} {data_type} {format}{}{options}", path_clause(path))
        }
        JsonTableColumnKind::Nested { path, path_name, columns } => {
            write!(f, "NESTED PATH {}{} COLUMNS ({})", string(path), clause(" AS ", path_name), list(columns))
        }
    }
});

display!(JsonTablePlan, |plan, f| match plan {
    JsonTablePlan::Default { parent_child, siblings } => write!(f, "DEFAULT ({parent_child}, {siblings})"),
    JsonTablePlan::Specific(plan) => write!(f, "({plan})"),
});

fn primary_plan(plan: &JsonPlan) -> impl Display {
    parenthesized_if(!matches!(plan.kind, JsonPlanKind::Path(_)), plan)
}

display!(JsonPlan, |plan, f| match &plan.kind {
    JsonPlanKind::Path(name) => name.fmt(f),
    JsonPlanKind::ParentChild { parent, join, child } => write!(f, "{parent} {join} {}", primary_plan(child)),
    JsonPlanKind::Siblings { join, plans } => joined(plans.iter().map(primary_plan), &format!(" {join} ")).fmt(f),
});

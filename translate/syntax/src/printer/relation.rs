//! Relations.

use std::fmt::Display;

use super::expr::value;
use super::query::expression_set;
use super::{clause, enclosed, flag, list, parenthesized_if, prefix};
use crate::ast::{
    DescriptorField, Join, JoinCriteria, Pivot, PivotValue, QueryPeriod, Relation, RelationKind, TableArgument,
    TableFunctionArgument, TableFunctionCall, TableFunctionValue,
};

pub(super) fn is_primary(relation: &Relation) -> bool {
    !matches!(
        relation.kind,
        RelationKind::Aliased { .. }
            | RelationKind::Join(_)
            | RelationKind::Sampled { .. }
            | RelationKind::MatchRecognize(_)
            | RelationKind::Pivot(_)
    )
}

/// The relation before TABLESAMPLE, MATCH_RECOGNIZE or PIVOT.
pub(super) fn input(relation: &Relation) -> impl Display {
    parenthesized_if(!is_primary(relation) && !matches!(relation.kind, RelationKind::Aliased { .. }), relation)
}

display!(Relation, |relation, f| match &relation.kind {
    RelationKind::Table { name, period } => write!(f, "{name}{}", clause(" ", period)),
    RelationKind::Subquery(query) => write!(f, "({query})"),
    RelationKind::Lateral(query) => write!(f, "LATERAL ({query})"),
    RelationKind::Unnest { expressions, with_ordinality } => {
        write!(f, "UNNEST({}){}", list(expressions), flag(*with_ordinality, " WITH ORDINALITY"))
    }
    RelationKind::Aliased { relation, alias } => {
        write!(f, "{} AS {alias}", parenthesized_if(!is_primary(relation), relation))
    }
    RelationKind::Join(join) => join.fmt(f),
    RelationKind::Sampled { relation, method, percentage } => {
        write!(f, "{} TABLESAMPLE {method} ({percentage})", input(relation))
    }
    RelationKind::MatchRecognize(recognize) => recognize.fmt(f),
    RelationKind::Pivot(pivot) => pivot.fmt(f),
    RelationKind::Nearest(nearest) => {
        let filter = clause(" WHERE ", &nearest.filter);
        write!(f, "NEAREST (FROM {}{filter} MATCH {})", nearest.relation, nearest.condition)
    }
    RelationKind::TableFunction(call) => write!(f, "TABLE({call})"),
    RelationKind::JsonTable(table) => table.fmt(f),
});

display!(QueryPeriod, |period, f| write!(f, "FOR {} AS OF {}", period.kind, value(&period.value)));

display!(Join, |join, f| {
    let natural = flag(matches!(join.criteria, Some(JoinCriteria::Natural)), "NATURAL ");
    let right = parenthesized_if(matches!(join.right.kind, RelationKind::Join(_)), &join.right);
    write!(f, "{} {natural}{} JOIN {right}", join.left, join.kind)?;
    match &join.criteria {
        Some(JoinCriteria::On(condition)) => write!(f, " ON {condition}"),
        Some(JoinCriteria::Using(columns)) => write!(f, " USING ({})", list(columns)),
        Some(JoinCriteria::Natural) | None => Ok(()),
    }
});

display!(Pivot, |pivot, f| {
    write!(f, "{} PIVOT ({} FOR ({})", input(&pivot.input), list(&pivot.aggregations), list(&pivot.columns))?;
    write!(f, " IN ({}){})", list(&pivot.values), clause(" ", &pivot.group_by))
});

display!(PivotValue, |pivot, f| write!(f, "{}{}", expression_set(&pivot.values), clause(" AS ", &pivot.alias)));

display!(TableFunctionCall, |call, f| {
    let copartition = call.copartition.iter().map(|tables| enclosed("(", tables, ", ", ")"));
    write!(f, "{}({}{})", call.name, list(&call.arguments), clause(" COPARTITION ", copartition))
});

display!(TableFunctionArgument, |argument, f| {
    prefix(&argument.name, " => ").fmt(f)?;
    match &argument.value {
        TableFunctionValue::Expr(expr) => expr.fmt(f),
        TableFunctionValue::Table(table) => table.fmt(f),
        TableFunctionValue::Descriptor(Some(fields)) => write!(f, "DESCRIPTOR({})", list(fields)),
        TableFunctionValue::Descriptor(None) => f.write_str("CAST(NULL AS DESCRIPTOR)"),
    }
});

display!(TableArgument, |table, f| {
    let relation = parenthesized_if(!matches!(table.relation.kind, RelationKind::Subquery(_)), &table.relation);
    let partition_by = clause(" PARTITION BY ", table.partition_by.iter().map(|keys| expression_set(keys)));
    write!(f, "TABLE{relation}{}{partition_by}", clause(" AS ", &table.alias))?;
    write!(f, "{}{}", clause(" ", &table.when_empty), enclosed(" ORDER BY (", &table.order_by, ", ", ")"))
});

display!(DescriptorField, |field, f| write!(f, "{}{}", field.name, clause(" ", &field.data_type)));

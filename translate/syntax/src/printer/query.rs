//! Queries.

use std::fmt::{Display, from_fn};

use super::expr::base;
use super::{clause, columns, enclosed, flag, list, parenthesized_if, prefix};
use crate::ast::{
    Expr, GroupBy, GroupingElement, Limit, NamedQuery, Query, QueryBody, QueryBodyKind, RootQuery, Select, SelectItem,
    SessionProperty, SetOperation, SortItem, With,
};

display!(RootQuery, |root, f| {
    let session = enclosed("WITH SESSION ", &root.session, ", ", " ");
    write!(f, "{session}{}{}", enclosed("WITH ", &root.functions, ", ", " "), root.query)
});

display!(SessionProperty, |property, f| write!(f, "{} = {}", property.name, property.value));

display!(Query, |query, f| {
    write!(f, "{}{}{}", prefix(&query.with, " "), query.body, clause(" ORDER BY ", &query.order_by))?;
    write!(f, "{}{}", clause(" OFFSET ", &query.offset), clause(" ", &query.limit))
});

display!(With, |with, f| write!(f, "WITH {}{}", flag(with.recursive, "RECURSIVE "), list(&with.queries)));

display!(NamedQuery, |named, f| write!(f, "{}{} AS ({})", named.name, columns(&named.columns), named.query));

display!(Limit, |limit, f| match limit {
    Limit::All => f.write_str("LIMIT ALL"),
    Limit::Rows(count) => write!(f, "LIMIT {count}"),
    Limit::Fetch { count, with_ties } => {
        write!(f, "FETCH FIRST {}ROWS {}", prefix(count, " "), if *with_ties { "WITH TIES" } else { "ONLY" })
    }
});

display!(QueryBody, |body, f| match &body.kind {
    QueryBodyKind::Select(select) => select.fmt(f),
    QueryBodyKind::Table(name) => write!(f, "TABLE {name}"),
    QueryBodyKind::Values(rows) => write!(f, "VALUES {}", list(rows)),
    QueryBodyKind::Nested(query) => write!(f, "({query})"),
    QueryBodyKind::SetOperation(operation) => operation.fmt(f),
});

display!(SetOperation, |operation, f| {
    let mut separator = format!(" {}{} ", operation.operator, flag(!operation.distinct, " ALL"));
    if let Some(names) = &operation.corresponding {
        separator += &format!("CORRESPONDING {}", enclosed("BY (", names, ", ", ") "));
    }
    super::joined(&operation.operands, &separator).fmt(f)
});

display!(Select, |select, f| {
    write!(
        f,
        "SELECT {}{}{}",
        flag(select.distinct, "DISTINCT "),
        list(&select.items),
        clause(" FROM ", &select.from)
    )?;
    write!(f, "{}{}", clause(" WHERE ", &select.filter), clause(" ", &select.group_by))?;
    write!(f, "{}{}", clause(" HAVING ", &select.having), clause(" WINDOW ", &select.windows))
});

display!(SelectItem, |item, f| match item {
    SelectItem::Expr(item) => item.fmt(f),
    SelectItem::Wildcard { target, aliases, .. } => {
        write!(f, "{}*{}", prefix(&target.as_ref().map(base), "."), enclosed(" AS (", aliases, ", ", ")"))
    }
});

display!(GroupBy, |group_by, f| {
    write!(f, "GROUP BY {}{}", flag(group_by.distinct, "DISTINCT "), list(&group_by.elements))
});

display!(GroupingElement, |element, f| {
    let (words, sets) = match element {
        GroupingElement::Simple(set) => return expression_set(set).fmt(f),
        GroupingElement::Auto => return f.write_str("AUTO"),
        GroupingElement::Rollup(sets) => ("ROLLUP", sets),
        GroupingElement::Cube(sets) => ("CUBE", sets),
        GroupingElement::Sets(sets) => ("GROUPING SETS", sets),
    };
    write!(f, "{words} ({})", list(sets.iter().map(|set| expression_set(set))))
});

pub(super) fn expression_set(set: &[Expr]) -> impl Display {
    from_fn(move |f| parenthesized_if(set.len() != 1, &list(set)).fmt(f))
}

display!(SortItem, |item, f| write!(f, "{}{}{}", item.expr, flag(item.descending, " DESC"), clause(" ", &item.nulls)));

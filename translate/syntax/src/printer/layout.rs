//! A query as Trino shows a view's: a line for each clause, and parentheses around each operator.
//!
//! Rare forms, such as `MATCH_RECOGNIZE` and the JSON functions, keep their one-line spelling.

use std::fmt::{self, Display, Formatter, from_fn};

use super::expr::base;
use super::{clause, columns, enclosed, flag, joined, list, parenthesized_if};
use crate::ast::{
    AliasedExpr, ComparisonOperator, CurrentValue, DataType, DataTypeKind, Expr, ExprKind, FunctionCall,
    GroupingElement, Join, JoinCriteria, Limit, Literal, Predicate, Query, QueryBody, QueryBodyKind, Relation,
    RelationKind, Select, SelectItem, SortItem, TypeParameter, UnaryOperator, Window, WindowSpecification,
};

pub fn lay_out(query: &Query) -> String {
    Indented(query, 0).to_string()
}

/// A node that fits on a line.
#[derive(Clone, Copy)]
struct Laid<'a, T>(&'a T);

/// A node of several lines, at a depth.
struct Indented<'a, T>(&'a T, usize);

fn each<'a, T: 'a>(
    nodes: impl IntoIterator<Item = &'a T, IntoIter: Clone>,
) -> impl Iterator<Item = Laid<'a, T>> + Clone {
    nodes.into_iter().map(Laid)
}

fn indent(depth: usize) -> String {
    "   ".repeat(depth)
}

/// Each item on a line of its own, after its comma.
fn rows<T: Display>(items: impl Iterator<Item = T>, pad: &str, f: &mut Formatter<'_>) -> fmt::Result {
    items
        .enumerate()
        .try_for_each(|(position, item)| write!(f, "\n{pad}{} {item}", if position == 0 { " " } else { "," }))
}

fn subquery(query: &Query, depth: usize) -> impl Display {
    from_fn(move |f| write!(f, "(\n{}{}) ", Indented(query, depth + 1), indent(depth)))
}

display!(Indented<'_, Query>, |laid, f| {
    let (&Indented(query, depth), pad) = (laid, indent(laid.1));
    if let Some(with) = &query.with {
        write!(f, "{pad}WITH{}\n  ", flag(with.recursive, " RECURSIVE"))?;
        for (position, named) in with.queries.iter().enumerate() {
            let (comma, query) = (flag(position > 0, ", "), subquery(&named.query, depth));
            writeln!(f, "{comma}{pad}{}{} AS {query}", named.name, columns(&named.columns))?;
        }
    }
    Indented(&query.body, depth).fmt(f)?;
    enclosed(&format!("{pad}ORDER BY "), each(&query.order_by), ", ", "\n").fmt(f)?;
    enclosed(&format!("{pad}OFFSET "), &query.offset, "", " ROWS\n").fmt(f)?;
    match query.limit.as_deref() {
        None => Ok(()),
        Some(Limit::Fetch { count: None, with_ties }) => {
            writeln!(f, "{pad}FETCH FIRST ROW {}", if *with_ties { "WITH TIES" } else { "ONLY" })
        }
        Some(limit) => writeln!(f, "{pad}{limit}"),
    }
});

display!(Indented<'_, QueryBody>, |laid, f| match (&laid.0.kind, laid.1) {
    (QueryBodyKind::Select(select), depth) => Indented(&**select, depth).fmt(f),
    (QueryBodyKind::Table(name), _) => writeln!(f, "TABLE {name}"),
    (QueryBodyKind::Values(values), depth) => {
        f.write_str(" VALUES ")?;
        rows(each(values), &indent(depth), f)?;
        writeln!(f)
    }
    (QueryBodyKind::Nested(query), depth) => subquery(query, depth).fmt(f),
    (QueryBodyKind::SetOperation(operation), depth) => {
        let mut separator = format!("{} {}", operation.operator, flag(!operation.distinct, "ALL "));
        if let Some(names) = &operation.corresponding {
            separator += &format!("CORRESPONDING {}", enclosed("BY (", names, ", ", ") "));
        }
        joined(operation.operands.iter().map(|operand| Indented(operand, depth)), &separator).fmt(f)
    }
});

display!(Indented<'_, Select>, |laid, f| {
    let (&Indented(select, depth), pad) = (laid, indent(laid.1));
    write!(f, "{pad}SELECT{}", flag(select.distinct, " DISTINCT"))?;
    match select.items.as_slice() {
        [only] => write!(f, " {}", Laid(only))?,
        items => rows(each(items), &pad, f)?,
    }
    let from = select.from.iter().map(|relation| Indented(relation, depth));
    writeln!(f, "\n{}", enclosed(&format!("{pad}FROM\n{pad}  "), from, &format!("\n{pad}, "), ""))?;
    enclosed(&format!("{pad}WHERE "), each(&select.filter), "", "\n").fmt(f)?;
    if let Some(group_by) = &select.group_by {
        writeln!(f, "{pad}GROUP BY {}{}", flag(group_by.distinct, " DISTINCT "), list(each(&group_by.elements)))?;
    }
    enclosed(&format!("{pad}HAVING "), each(&select.having), "", "\n").fmt(f)?;
    let before = if select.windows.len() == 1 { " ".into() } else { format!("\n{}", indent(depth + 1)) };
    let windows =
        select.windows.iter().map(|window| format!("{before}{} AS {}", window.name, Laid(&window.specification)));
    enclosed(&format!("{pad}WINDOW"), windows, ",", "\n").fmt(f)
});

display!(Indented<'_, Relation>, |laid, f| match (&laid.0.kind, laid.1) {
    (RelationKind::Subquery(query), depth) => subquery(query, depth).fmt(f),
    (RelationKind::Lateral(query), depth) => {
        write!(f, "{0}LATERAL ({1}{0})", indent(depth), Indented(&**query, depth + 1))
    }
    (RelationKind::Unnest { expressions, with_ordinality }, _) => {
        write!(f, "UNNEST({}){}", list(each(expressions)), flag(*with_ordinality, " WITH ORDINALITY"))
    }
    (RelationKind::Aliased { relation, alias }, depth)
        if super::relation::is_primary(relation) || matches!(relation.kind, RelationKind::Join(_)) =>
    {
        write!(f, "{} {alias}", Indented(&**relation, depth))
    }
    (RelationKind::Join(join), depth) => {
        let Join { kind, left, right, criteria } = &**join;
        let natural = flag(*criteria == Some(JoinCriteria::Natural), "NATURAL ");
        write!(f, "({}\n{}{natural}{kind} JOIN {}", Indented(left, depth), indent(depth), Indented(right, depth))?;
        match criteria {
            Some(JoinCriteria::On(condition)) => write!(f, " ON {})", Laid(condition)),
            Some(JoinCriteria::Using(names)) => write!(f, " USING ({}))", list(names)),
            _ => f.write_str(")"),
        }
    }
    _ => laid.0.fmt(f),
});

display!(Laid<'_, SelectItem>, |laid, f| match laid.0 {
    SelectItem::Expr(AliasedExpr { expr, alias }) => write!(f, "{}{}", Laid(expr), clause(" ", alias)),
    wildcard => wildcard.fmt(f),
});

display!(Laid<'_, GroupingElement>, |laid, f| {
    let (words, sets) = match laid.0 {
        GroupingElement::Simple(set) => return parenthesized_if(set.len() != 1, &list(each(set))).fmt(f),
        GroupingElement::Auto => return laid.0.fmt(f),
        GroupingElement::Rollup(sets) => ("ROLLUP", sets),
        GroupingElement::Cube(sets) => ("CUBE", sets),
        GroupingElement::Sets(sets) => ("GROUPING SETS", sets),
    };
    write!(f, "{words} ({})", list(sets.iter().map(|set| format!("({})", list(each(set))))))
});

display!(Laid<'_, SortItem>, |laid, f| {
    let SortItem { expr, descending, nulls } = laid.0;
    write!(f, "{} {}{}", Laid(expr), if *descending { "DESC" } else { "ASC" }, clause(" ", nulls))
});

display!(Laid<'_, WindowSpecification>, |laid, f| {
    let WindowSpecification { base, partition_by, order_by, frame, .. } = laid.0;
    let (partition_by, order_by) = (clause("PARTITION BY ", each(partition_by)), clause("ORDER BY ", each(order_by)));
    let parts = [list(base).to_string(), partition_by.to_string(), order_by.to_string(), list(frame).to_string()];
    write!(f, "({})", joined(parts.iter().filter(|part| !part.is_empty()), " "))
});

display!(Laid<'_, DataType>, |laid, f| match &laid.0.kind {
    DataTypeKind::DateTime { .. } => f.write_str(&laid.0.to_string().to_lowercase()),
    DataTypeKind::Named { name, parameters } => write!(f, "{name}{}", enclosed("(", each(parameters), ", ", ")")),
    _ => laid.0.fmt(f),
});

display!(Laid<'_, TypeParameter>, |laid, f| match laid.0 {
    TypeParameter::Type(data_type) => Laid(data_type).fmt(f),
    number => number.fmt(f),
});

display!(Laid<'_, FunctionCall>, |laid, f| {
    let call = laid.0;
    if call.star_label.is_some() || call.processing_mode.is_some() || call.arguments.iter().any(|it| it.name.is_some())
    {
        return call.fmt(f);
    }
    let arguments = list(call.arguments.iter().map(|argument| Laid(&argument.value)));
    write!(f, "{}({}{}{arguments}", call.name, flag(call.distinct, "DISTINCT "), flag(call.star, "*"))?;
    write!(
        f,
        "{}){}",
        clause(" ORDER BY ", each(&call.order_by)),
        enclosed(" FILTER (WHERE ", each(&call.filter), "", ")")
    )?;
    clause(" ", &call.null_treatment).fmt(f)?;
    match &call.window {
        Some(Window::Specification(specification)) => write!(f, " OVER {}", Laid(&**specification)),
        window => clause(" OVER ", window).fmt(f),
    }
});

display!(Laid<'_, Predicate>, |laid, f| {
    let not = |negated: &bool| flag(*negated, "NOT ");
    match laid.0 {
        Predicate::Comparison { operator, right } => write!(f, "{operator} {}", Laid(right)),
        Predicate::Quantified { operator, quantifier, query } => {
            write!(f, "{operator} {quantifier} ({})", lay_out(query))
        }
        Predicate::Between { negated, symmetric: false, low, high } => {
            write!(f, "{}BETWEEN {} AND {}", not(negated), Laid(low), Laid(high))
        }
        Predicate::InList { negated, list: values } => write!(f, "{}IN ({})", not(negated), list(each(values))),
        Predicate::InSubquery { negated, query } => write!(f, "{}IN ({})", not(negated), lay_out(query)),
        other => other.fmt(f),
    }
});

display!(Laid<'_, Expr>, |laid, f| match &laid.0.kind {
    ExprKind::Literal(Literal::Null) => f.write_str("null"),
    ExprKind::Literal(Literal::Decimal(digits)) => write!(f, "DECIMAL '{digits}'"),
    ExprKind::Literal(Literal::Double(text))
        if let Some(number) = text.parse().ok().filter(|it: &f64| it.is_finite()) =>
    {
        write!(f, "{number:E}")
    }
    ExprKind::Unary { operator: UnaryOperator::Minus, operand } => {
        let has_parentheses = matches!(operand.kind, ExprKind::Binary { operator, .. } if operator.as_str() != "||");
        write!(f, "-{}", parenthesized_if(!has_parentheses, &Laid(&**operand)))
    }
    ExprKind::Binary { operator, left, right } => match operator.as_str() {
        "||" => write!(f, "concat({}, {})", Laid(&**left), Laid(&**right)),
        _ => write!(f, "({} {operator} {})", Laid(&**left), Laid(&**right)),
    },
    ExprKind::And(terms) => write!(f, "({})", joined(each(terms), " AND ")),
    ExprKind::Or(terms) => write!(f, "({})", joined(each(terms), " OR ")),
    ExprKind::Not(term) => write!(f, "(NOT {})", Laid(&**term)),
    ExprKind::Predicate { value, predicate } => write!(f, "({} {})", Laid(&**value), Laid(&**predicate)),
    ExprKind::Exists(query) => write!(f, "(EXISTS ({}))", lay_out(query)),
    ExprKind::Subquery(query) => write!(f, "({})", lay_out(query)),
    ExprKind::Subscript { base: array, index } => write!(f, "{}[{}]", base(array), Laid(&**index)),
    ExprKind::SimpleCase { operand, branches, otherwise } => {
        write!(f, "(CASE {}", Laid(&**operand))?;
        for branch in branches {
            match &branch.condition {
                Predicate::Comparison { operator: ComparisonOperator::Equal, right } => {
                    write!(f, " WHEN {}", Laid(right))?
                }
                predicate => write!(f, " WHEN {}", Laid(predicate))?,
            }
            write!(f, " THEN {}", Laid(&branch.result))?;
        }
        write!(f, "{} END)", clause(" ELSE ", each(otherwise.as_deref())))
    }
    ExprKind::SearchedCase { branches, otherwise } => {
        f.write_str("(CASE")?;
        branches
            .iter()
            .try_for_each(|when| write!(f, " WHEN {} THEN {}", Laid(&when.condition), Laid(&when.result)))?;
        write!(f, "{} END)", clause(" ELSE ", each(otherwise.as_deref())))
    }
    ExprKind::If { condition, then, otherwise } => {
        write!(f, "IF({}, {}{})", Laid(&**condition), Laid(&**then), clause(", ", each(otherwise.as_deref())))
    }
    ExprKind::NullIf(first, second) => write!(f, "NULLIF({}, {})", Laid(&**first), Laid(&**second)),
    ExprKind::Coalesce(operands) => write!(f, "COALESCE({})", list(each(operands))),
    ExprKind::Try(operand) => write!(f, "TRY({})", Laid(&**operand)),
    ExprKind::Cast { value, data_type, safe } => {
        write!(f, "{}CAST({} AS {})", flag(*safe, "TRY_"), Laid(&**value), Laid(&**data_type))
    }
    ExprKind::Array(elements) => write!(f, "ARRAY[{}]", joined(each(elements), ",")),
    ExprKind::Row(fields) => {
        let fields =
            fields.iter().map(|field| from_fn(|f| write!(f, "{}{}", Laid(&field.expr), clause(" AS ", &field.alias))));
        write!(f, "ROW({})", list(fields))
    }
    ExprKind::Function(call) => Laid(&**call).fmt(f),
    ExprKind::Lambda { parameters, body } => write!(f, "({}) -> {}", list(parameters), Laid(&**body)),
    ExprKind::Current {
        value: CurrentValue::User | CurrentValue::Catalog | CurrentValue::Schema | CurrentValue::Path,
        ..
    } => {
        laid.0.fmt(f)
    }
    ExprKind::Current { .. } => f.write_str(&laid.0.to_string().to_lowercase()),
    _ => laid.0.fmt(f),
});

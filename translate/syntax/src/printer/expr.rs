//! Expressions.

use std::fmt::{self, Display, Formatter};

use super::{clause, enclosed, flag, joined, list, parenthesized_if, prefix, string};
use crate::ast::precedence::{AND, AT, NOT, PRIMARY, VALUE};
use crate::ast::{
    AliasedExpr, Argument, ComparisonOperator, Expr, ExprKind, FunctionCall, Listagg, ListaggOverflow, Literal,
    Predicate,
};
use crate::is_reserved;

/// `expr` where the grammar takes nothing looser than `minimum`.
fn operand(expr: &Expr, minimum: u8) -> impl Display {
    parenthesized_if(expr.precedence() < minimum, expr)
}

pub(super) fn value(expr: &Expr) -> impl Display {
    operand(expr, VALUE)
}

/// `expr` after a sign or before a dot or bracket, which would become part of a number or of `ARRAY[…]`.
pub(super) fn base(expr: &Expr) -> impl Display {
    let would_merge = match &expr.kind {
        ExprKind::Literal(Literal::Integer { .. } | Literal::Decimal(_) | Literal::Double(_)) => true,
        ExprKind::Identifier(name) => !name.quoted && name.value.eq_ignore_ascii_case("ARRAY"),
        _ => false,
    };
    parenthesized_if(would_merge || expr.precedence() < PRIMARY, expr)
}

display!(Expr, |expr, f| print(&expr.kind, f));

fn print(kind: &ExprKind, f: &mut Formatter<'_>) -> fmt::Result {
    match kind {
        ExprKind::Literal(literal) => literal.fmt(f),
        ExprKind::Parameter(_) => f.write_str("?"),
        ExprKind::Identifier(name) => name.fmt(f),
        ExprKind::Dereference { base: row, field } => write!(f, "{}.{field}", base(row)),
        ExprKind::Subscript { base: array, index } => write!(f, "{}[{}]", base(array), value(index)),
        ExprKind::WildcardSubscript(array) => write!(f, "{}[*]", base(array)),
        ExprKind::Unary { operator, operand } => write!(f, "{operator}{}", base(operand)),
        ExprKind::Binary { operator, left, right } => {
            let precedence = operator.precedence();
            write!(f, "{} {operator} {}", operand(left, precedence), operand(right, precedence + 1))
        }
        ExprKind::And(terms) => joined(terms.iter().map(|term| operand(term, NOT)), " AND ").fmt(f),
        ExprKind::Or(terms) => joined(terms.iter().map(|term| operand(term, AND)), " OR ").fmt(f),
        ExprKind::Not(term) => write!(f, "NOT {}", operand(term, NOT)),
        ExprKind::Predicate { value: tested, predicate } => write!(f, "{} {predicate}", value(tested)),
        ExprKind::Exists(query) => write!(f, "EXISTS ({query})"),
        ExprKind::Unique(query) => write!(f, "UNIQUE ({query})"),
        ExprKind::Subquery(query) => write!(f, "({query})"),
        ExprKind::SimpleCase { operand, branches, otherwise } => {
            write!(f, "CASE {operand}")?;
            for branch in branches {
                let test: &dyn Display = match &branch.condition {
                    Predicate::Comparison { operator: ComparisonOperator::Equal, right } => right,
                    predicate => predicate,
                };
                write!(f, " WHEN {test} THEN {}", branch.result)?;
            }
            write!(f, "{} END", clause(" ELSE ", otherwise))
        }
        ExprKind::SearchedCase { branches, otherwise } => {
            f.write_str("CASE")?;
            for branch in branches {
                write!(f, " WHEN {} THEN {}", branch.condition, branch.result)?;
            }
            write!(f, "{} END", clause(" ELSE ", otherwise))
        }
        ExprKind::If { condition, then, otherwise } => write!(f, "IF({condition}, {then}{})", clause(", ", otherwise)),
        ExprKind::NullIf(first, second) => write!(f, "NULLIF({first}, {second})"),
        ExprKind::Coalesce(operands) => write!(f, "COALESCE({})", list(operands)),
        ExprKind::Try(operand) => write!(f, "TRY({operand})"),
        ExprKind::Format(arguments) => write!(f, "format({})", list(arguments)),
        ExprKind::Cast { value, data_type, safe } => write!(f, "{}CAST({value} AS {data_type})", flag(*safe, "TRY_")),
        ExprKind::Array(elements) => write!(f, "ARRAY[{}]", list(elements)),
        ExprKind::Row(fields) => write!(f, "ROW({})", list(fields)),
        ExprKind::Function(call) => call.fmt(f),
        ExprKind::MethodCall { receiver, method, arguments } => {
            let reads_as_function =
                receiver.as_qualified_name().is_some() && (method.quoted || !is_reserved(&method.value));
            write!(f, "{}.{method}({})", parenthesized_if(reads_as_function, &base(receiver)), list(arguments))
        }
        ExprKind::StaticMethodCall { type_name, method, arguments } => {
            write!(f, "{type_name}::{method}({})", list(arguments))
        }
        ExprKind::Listagg(call) => call.fmt(f),
        ExprKind::WindowMeasure { name, window } => write!(f, "{name} OVER {window}"),
        ExprKind::Lambda { parameters, body } => write!(f, "({}) -> {body}", list(parameters)),
        ExprKind::AtTimeZone { value, zone } => write!(f, "{} AT TIME ZONE {zone}", operand(value, AT)),
        ExprKind::AtLocal(value) => write!(f, "{} AT LOCAL", operand(value, AT)),
        ExprKind::Current { value, precision } => write!(f, "{value}{}", enclosed("(", precision, "", ")")),
        ExprKind::Extract { field, value: source } => write!(f, "EXTRACT({field} FROM {})", value(source)),
        ExprKind::Position { substring, string } => write!(f, "POSITION({} IN {})", value(substring), value(string)),
        ExprKind::Trim { side, characters, source } => {
            write!(
                f,
                "TRIM({side}{} FROM {})",
                clause(" ", characters.as_deref().iter().map(|c| value(c))),
                value(source)
            )
        }
        ExprKind::Grouping(columns) => write!(f, "GROUPING({})", list(columns)),
        ExprKind::JsonExists(call) => call.fmt(f),
        ExprKind::JsonValue(call) => call.fmt(f),
        ExprKind::JsonQuery(call) => call.fmt(f),
        ExprKind::JsonObject(call) => call.fmt(f),
        ExprKind::JsonArray(call) => call.fmt(f),
    }
}

display!(Literal, |literal, f| match literal {
    Literal::Null => f.write_str("NULL"),
    Literal::Boolean(value) => value.fmt(f),
    Literal::Integer { text, .. } | Literal::Decimal(text) | Literal::Double(text) => f.write_str(text),
    Literal::String(text) => f.write_str(&string(text)),
    Literal::Binary(bytes) => write!(f, "X'{}'", hex::encode_upper(bytes)),
    Literal::Typed { type_name, value } => write!(f, "{type_name} {}", string(value)),
    Literal::Interval { negative, value, qualifier } => {
        write!(f, "INTERVAL {}{} {qualifier}", flag(*negative, "-"), string(value))
    }
});

display!(Predicate, |predicate, f| {
    let not = |negated: &bool| flag(*negated, "NOT ");
    match predicate {
        Predicate::Comparison { operator, right } => write!(f, "{operator} {}", value(right)),
        Predicate::Quantified { operator, quantifier, query } => write!(f, "{operator} {quantifier} ({query})"),
        Predicate::Between { negated, symmetric, low, high } => {
            write!(f, "{}BETWEEN {}{} AND {}", not(negated), flag(*symmetric, "SYMMETRIC "), value(low), value(high))
        }
        Predicate::InList { negated, list: values } => write!(f, "{}IN ({})", not(negated), list(values)),
        Predicate::InSubquery { negated, query } => write!(f, "{}IN ({query})", not(negated)),
        Predicate::Like { negated, pattern, escape } => {
            write!(f, "{}LIKE {}{}", not(negated), value(pattern), clause(" ESCAPE ", escape.iter().map(value)))
        }
        Predicate::Is { negated, test } => write!(f, "IS {}{test}", not(negated)),
        Predicate::DistinctFrom { negated, right } => write!(f, "IS {}DISTINCT FROM {}", not(negated), value(right)),
        Predicate::Match { unique, kind, query } => write!(f, "MATCH {}{kind} ({query})", flag(*unique, "UNIQUE ")),
        Predicate::Overlaps(right) => write!(f, "OVERLAPS {}", value(right)),
    }
});

display!(AliasedExpr, |item, f| write!(f, "{}{}", item.expr, clause(" AS ", &item.alias)));

display!(Argument, |argument, f| write!(f, "{}{}", prefix(&argument.name, " => "), argument.value));

display!(FunctionCall, |call, f| {
    write!(f, "{}{}({}", prefix(&call.processing_mode, " "), call.name, flag(call.distinct, "DISTINCT "))?;
    write!(f, "{}{}{}", prefix(&call.star_label, "."), flag(call.star, "*"), list(&call.arguments))?;
    write!(f, "{}){}", clause(" ORDER BY ", &call.order_by), filter(&call.filter))?;
    write!(f, "{}{}", clause(" ", &call.null_treatment), clause(" OVER ", &call.window))
});

display!(Listagg, |call, f| {
    write!(f, "LISTAGG({}{}, {}", flag(call.distinct, "DISTINCT "), call.value, string(&call.separator))?;
    if let ListaggOverflow::Truncate { filler, with_count } = &call.overflow {
        write!(f, " ON OVERFLOW TRUNCATE {} {} COUNT", string(filler), if *with_count { "WITH" } else { "WITHOUT" })?;
    }
    write!(f, ") WITHIN GROUP (ORDER BY {})", list(&call.order_by))?;
    write!(f, "{}{}", filter(&call.filter), clause(" OVER ", &call.window))
});

fn filter(condition: &Option<Expr>) -> impl Display {
    enclosed(" FILTER (WHERE ", condition, "", ")")
}

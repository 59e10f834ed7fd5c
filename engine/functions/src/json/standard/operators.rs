//! Operators on the items of a path, which mean what they do in SQL.
//!
//! Items differ in type from row to row, so they are computed one by one: directly if they are of JSON's own types,
//! and otherwise by evaluating a SQL expression.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use itertools::Itertools;
use lakegate_json::path::Template;
use lakegate_plan::{Argument, Comparison, Environment, Expr, names, signature};
use lakegate_types::{Error, Result, Type, Value, error};

use super::document::Item;
use crate::cast::parse_float;
use crate::strings::pad_char;
use crate::{decimal, evaluate_constant, overloads};

/// Compares scalars other than null.
pub(super) fn compare(
    comparison: Comparison,
    left: &Item,
    right: &Item,
    environment: &Arc<Environment>,
) -> Result<bool> {
    let order = match (left, right) {
        (Item::Text(left), Item::Text(right)) => Some(left.cmp(right)),
        (Item::Sql(Type::Boolean, left), Item::Sql(Type::Boolean, right)) => Some(left.cmp(right)),
        _ if let Some((left, right)) = doubles(left, right) => left.partial_cmp(&right),
        _ if let Some((left, right)) = at_one_scale(left, right) => Some(left.cmp(&right)),
        _ => {
            let (left, right) = (literal(left)?, literal(right)?);
            let common = environment.dialect.common_type(&left.ty, &right.ty);
            let common =
                common.ok_or_else(|| error!(PathEvaluationError, "Cannot compare {} to {}", left.ty, right.ty))?;
            let result = evaluate(&left.cast(&common).compare(comparison, right.cast(&common)), environment)?;
            return Ok(matches!(result, Item::Sql(_, Value::Boolean(true))));
        }
    };
    let Some(order) = order else { return Ok(comparison == Comparison::NotEqual) };
    Ok(match comparison {
        Comparison::Less => order.is_lt(),
        Comparison::LessOrEqual => order.is_le(),
        Comparison::Greater => order.is_gt(),
        Comparison::GreaterOrEqual => order.is_ge(),
        _ => (order == Ordering::Equal) == (comparison == Comparison::Equal),
    })
}

/// Applies the SQL operator or function `name` to one or two items.
pub(super) fn apply<'a>(name: &str, operands: &[Item], environment: &Arc<Environment>) -> Result<Item<'a>> {
    if let Some(result) = on_doubles(name, operands).or_else(|| on_integers(name, operands)) {
        return Ok(result);
    }
    let operands: Vec<_> = operands.iter().map(literal).try_collect()?;
    let signatures = overloads(name).iter().map(|overload| &overload.signature).collect_vec();
    let types = operands.iter().map(|operand| Argument::Value(operand.ty.clone())).collect_vec();
    let resolved = signature::resolve(name, &signatures, &types, &mut |_, _| Ok(Type::Unknown), environment.dialect);
    let (_, resolved) = resolved.map_err(in_path)?;
    let operands = operands.into_iter().zip(&resolved.arguments).map(|(operand, ty)| operand.cast(ty)).collect();
    evaluate(&Expr::call(name, operands, resolved.result), environment)
}

fn on_doubles<'a>(name: &str, operands: &[Item]) -> Option<Item<'a>> {
    let (left, right) = doubles(operands.first()?, operands.last()?)?;
    let result = match name {
        names::ADD => left + right,
        names::SUBTRACT => left - right,
        names::MULTIPLY => left * right,
        names::DIVIDE => left / right,
        names::NEGATE => -left,
        "abs" => left.abs(),
        "ceiling" => left.ceil(),
        "floor" => left.floor(),
        _ => return None,
    };
    Some(Item::Sql(Type::Double, Value::Float(result)))
}

/// Leaves overflow and division by zero to SQL, for its messages.
fn on_integers<'a>(name: &str, operands: &[Item]) -> Option<Item<'a>> {
    let integer = |item: &Item| match item {
        Item::Sql(ty @ (Type::Integer | Type::Bigint), Value::Int(value)) => Some((*value, *ty == Type::Bigint)),
        _ => None,
    };
    let ((left, left_is_big), (right, right_is_big)) = (integer(operands.first()?)?, integer(operands.last()?)?);
    let result = match name {
        names::ADD => left.checked_add(right),
        names::SUBTRACT => left.checked_sub(right),
        names::MULTIPLY => left.checked_mul(right),
        names::DIVIDE => left.checked_div(right),
        names::MODULUS => left.checked_rem(right),
        names::NEGATE => left.checked_neg(),
        "abs" => left.checked_abs(),
        "ceiling" | "floor" => Some(left),
        _ => None,
    }?;
    let ty =
        if left_is_big || right_is_big { Type::Bigint } else { i32::try_from(result).ok().map(|_| Type::Integer)? };
    Some(Item::Sql(ty, Value::Int(result)))
}

fn as_double(item: &Item) -> Option<f64> {
    let Item::Sql(ty, value) = item else { return None };
    value.as_f64().or_else(|| Some(decimal::to_double(value.as_i128()?, ty.as_decimal()?.1)))
}

/// Two numbers, if either is a `double`.
fn doubles(left: &Item, right: &Item) -> Option<(f64, f64)> {
    let is_double = |item: &Item| matches!(item, Item::Sql(Type::Double, _));
    if is_double(left) || is_double(right) { as_double(left).zip(as_double(right)) } else { None }
}

/// Two integers or decimals, unscaled.
fn at_one_scale(left: &Item, right: &Item) -> Option<(i128, i128)> {
    let (Item::Sql(left_type, left), Item::Sql(right_type, right)) = (left, right) else { return None };
    let (left_scale, right_scale) = (left_type.as_decimal()?.1, right_type.as_decimal()?.1);
    let scale = left_scale.max(right_scale);
    decimal::rescale(left.as_i128()?, left_scale, scale).zip(decimal::rescale(right.as_i128()?, right_scale, scale))
}

pub(super) fn text<'a>(item: &'a Item) -> Result<Cow<'a, str>> {
    match item {
        Item::Text(text) => Ok(Cow::Borrowed(text)),
        Item::Sql(Type::Char(length), Value::Text(text)) => {
            let mut padded = String::new();
            pad_char(text, *length, &mut padded);
            Ok(padded.into())
        }
        _ => item.mismatch("a string"),
    }
}

pub(super) fn double<'a>(item: &Item) -> Result<Item<'a>> {
    match as_double(item).or_else(|| parse_float(&text(item).ok()?)) {
        Some(value) => Ok(Item::Sql(Type::Double, Value::Float(value))),
        None => item.mismatch("a number, or the text of one"),
    }
}

/// A fraction is dropped from a number of the document, and rounded in any other.
pub(super) fn index(item: &Item, is_from_document: bool, environment: &Arc<Environment>) -> Result<i64> {
    match item {
        Item::Sql(ty, Value::Float(index)) if is_from_document => {
            self::index(&Item::Sql(ty.clone(), Value::Float(index.trunc())), false, environment)
        }
        Item::Sql(ty, Value::Int(index)) if ty.is_integer() => Ok(*index),
        Item::Sql(ty, _) if ty.is_numeric() => {
            index(&evaluate(&literal(item)?.cast(&Type::Bigint), environment)?, false, environment)
        }
        _ => item.mismatch("a number"),
    }
}

pub(super) fn datetime<'a>(
    item: &Item,
    template: Option<&Template>,
    environment: &Arc<Environment>,
) -> Result<Item<'a>> {
    let written = match item {
        Item::Sql(Type::Char(_), Value::Text(text)) => Cow::Borrowed(&**text),
        _ => text(item)?,
    };
    let read = match template {
        Some(template) => template.to_sql_text(&written).map(|text| (Value::text(text), template.ty.clone())),
        None => type_of_datetime(&written).map(|ty| (Value::text(&*written), ty)),
    };
    let (text, ty) = read.ok_or_else(|| error!(PathEvaluationError, "datetime() cannot read '{written}'"))?;
    evaluate(&Expr::literal(text, Type::VARCHAR).cast(&ty), environment)
}

/// The type of the SQL literal that has this text.
fn type_of_datetime(text: &str) -> Option<Type> {
    let (has_date, time) = match text.split_once(' ') {
        Some((_, time)) => (true, time),
        None if text.contains(':') => (false, text),
        None => return Some(Type::Date),
    };
    let rest = time.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == ':');
    let fraction = rest.strip_prefix('.').unwrap_or(rest);
    let zone = fraction.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let precision =
        u8::try_from(fraction.len() - zone.len()).ok().filter(|digits| *digits <= Type::MAX_TIME_PRECISION)?;
    Some(match (has_date, zone.trim().is_empty()) {
        (true, true) => Type::Timestamp(precision),
        (true, false) => Type::TimestampTz(precision),
        (false, true) => Type::Time(precision),
        (false, false) => Type::TimeTz(precision),
    })
}

fn literal(item: &Item) -> Result<Expr> {
    match item {
        Item::Text(text) => Ok(Expr::literal(Value::text(&**text), Type::VARCHAR)),
        Item::Sql(ty, value) => Ok(Expr::literal(value.clone(), ty.clone())),
        _ => item.mismatch("a SQL value"),
    }
}

fn evaluate<'a>(expr: &Expr, environment: &Arc<Environment>) -> Result<Item<'a>> {
    Ok(Item::Sql(expr.ty.clone(), evaluate_constant(expr, environment).map_err(in_path)?))
}

fn in_path(error: Error) -> Error {
    error!(PathEvaluationError, "The JSON path failed: {}", error.message())
}

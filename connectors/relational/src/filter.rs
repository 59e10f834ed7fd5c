//! Filters as remote SQL that keeps every row which Trino would keep.
//!
//! `NOT` is carried down to single tests, each of which is exact or left out. So no superset is ever negated.

use lakegate_connector::{Comparison, Expr, Op, names};
use lakegate_types::{Type, Value};

use crate::query::Sql;
use crate::{Dialect, Literal, Mapping, Operands};

/// Databases parse by recursion, so deeper nesting stays local.
const MAX_DEPTH: usize = 32;
/// A longer `IN` list is sent as its range, if at all.
const MAX_LIST: usize = 20_000;
/// A backslash would mean different things under different server settings.
const LIKE_ESCAPE: char = '!';

pub(crate) struct Condition {
    pub sql: Sql,
    /// Otherwise it may let more rows through.
    pub exact: bool,
}

pub(crate) struct Translator<'a> {
    pub dialect: &'a dyn Dialect,
    pub columns: &'a [Mapping],
}

impl Translator<'_> {
    pub(crate) fn translate(&self, filter: &Expr) -> Option<Condition> {
        self.where_is(filter, true, 0)
    }

    /// A condition that is true for the rows where `filter` has the truth value `outcome`.
    fn where_is(&self, filter: &Expr, outcome: bool, depth: usize) -> Option<Condition> {
        if depth > MAX_DEPTH {
            return None;
        }
        let sql = match (&filter.op, filter.args.as_slice()) {
            (Op::Not, [inner]) => return self.where_is(inner, !outcome, depth + 1),
            (Op::And | Op::Or, terms) => {
                let parts = terms.iter().map(|term| self.where_is(term, outcome, depth + 1));
                return combine(parts.collect(), (filter.op == Op::And) == outcome);
            }
            (Op::In, [tested, list @ ..]) => return self.membership(self.column(tested)?, list, outcome),
            (Op::Literal(value), _) => constant(value.as_bool() == Some(outcome)),
            (Op::Column(_), _) => {
                self.compare(self.column(filter)?, Comparison::Equal, &Expr::boolean(outcome), true)?
            }
            (Op::IsNull, [tested]) => null_test(self.column(tested)?, outcome)?,
            (Op::Compare(comparison), [left, right]) => match self.column(right) {
                Some(right) => compare_columns(self.column(left)?, *comparison, right, outcome)?,
                None => self.compare(self.column(left)?, *comparison, right, outcome)?,
            },
            (Op::Call(_), [tested, pattern, escape @ ..]) if filter.is_call(names::LIKE) => {
                self.like(self.column(tested)?, pattern, escape.first(), outcome)?
            }
            _ => return None,
        };
        Some(Condition { sql, exact: true })
    }

    /// The column that `expr` is, perhaps in a cast that changes no value.
    fn column(&self, expr: &Expr) -> Option<&Mapping> {
        let widens = |from: &Type| match (from, &expr.ty) {
            (Type::Varchar(_), Type::Varchar(None)) => true,
            (Type::Varchar(Some(from)), Type::Varchar(Some(to))) => from <= to,
            (from, to) => from.is_integer() && to.is_integer() && from.as_decimal() <= to.as_decimal(),
        };
        let column = match (&expr.op, expr.args.as_slice()) {
            (Op::Cast, [inner]) if widens(&inner.ty) => inner,
            _ => expr,
        };
        self.columns.get(column.as_column()?.position())
    }

    fn bindable(&self, column: &Mapping, ty: &Type, value: &Value) -> Option<Literal> {
        let foreign = column.ascii_only && value.as_str().is_some_and(|text| !text.is_ascii());
        let literal = Literal { ty: ty.clone(), value: value.clone() };
        (!foreign && !value.as_f64().is_some_and(f64::is_nan) && self.dialect.can_bind(&literal)).then_some(literal)
    }

    fn compare(&self, column: &Mapping, comparison: Comparison, bound: &Expr, outcome: bool) -> Option<Sql> {
        let value = bound.as_literal()?;
        if value.is_null() {
            return if comparison == Comparison::Identical {
                null_test(column, outcome)
            } else {
                Some(constant(false))
            };
        }
        let literal = self.bindable(column, &bound.ty, value)?;
        match comparison {
            Comparison::Identical if !outcome => {
                Some(Sql::join([equals(column, &[literal], false)?, null_test(column, true)?], " OR ").parenthesized())
            }
            Comparison::Equal | Comparison::Identical => equals(column, &[literal], outcome),
            Comparison::NotEqual => equals(column, &[literal], !outcome),
            _ => ranks(column, comparison, literal, outcome),
        }
    }

    fn membership(&self, column: &Mapping, list: &[Expr], outcome: bool) -> Option<Condition> {
        let mut literals = Vec::with_capacity(list.len());
        for item in list {
            match item.as_literal()? {
                Value::Null if outcome => {}
                Value::Null => return Some(Condition { sql: constant(false), exact: true }),
                value => literals.push(self.bindable(column, &item.ty, value)?),
            }
        }
        literals.sort_unstable_by(|left, right| left.value.cmp(&right.value));
        literals.dedup_by(|left, right| left.value == right.value);
        match literals.as_slice() {
            [] => Some(Condition { sql: constant(false), exact: true }),
            short if short.len() <= MAX_LIST => Some(Condition { sql: equals(column, short, outcome)?, exact: true }),
            [least, .., greatest] if outcome => {
                let low = ranks(column, Comparison::GreaterOrEqual, least.clone(), true)?;
                let high = ranks(column, Comparison::LessOrEqual, greatest.clone(), true)?;
                Some(Condition { sql: Sql::join([low, high], " AND ").parenthesized(), exact: false })
            }
            _ => None,
        }
    }

    fn like(&self, column: &Mapping, pattern: &Expr, escape: Option<&Expr>, outcome: bool) -> Option<Sql> {
        let escape = match escape {
            Some(escape) => Some(escape.as_literal()?.as_str()?.parse().ok()?),
            None => None,
        };
        let pattern = escape_again(pattern.as_literal()?.as_str()?, escape)?;
        if column.ascii_only && pattern.contains('_') {
            return None;
        }
        let pattern = self.bindable(column, &Type::VARCHAR, &Value::text(pattern))?;
        let test = binary(column.like.as_ref()?, "LIKE", pattern).text(&format!(" ESCAPE '{LIKE_ESCAPE}'"));
        Some(with_outcome(column, test, outcome))
    }
}

/// A part that has no SQL can be left out of a conjunction, but not out of a disjunction.
fn combine(parts: Vec<Option<Condition>>, all: bool) -> Option<Condition> {
    let exact = parts.iter().all(|part| part.as_ref().is_some_and(|part| part.exact));
    let known = parts.iter().flatten().count();
    if known == 0 || (!all && known < parts.len()) {
        return None;
    }
    let sql = Sql::join(parts.into_iter().flatten().map(|part| part.sql), if all { " AND " } else { " OR " });
    Some(Condition { sql: sql.parenthesized(), exact })
}

fn constant(value: bool) -> Sql {
    Sql::new(if value { "TRUE" } else { "FALSE" })
}

fn null_test(column: &Mapping, outcome: bool) -> Option<Sql> {
    let tested = column.nullness.as_ref()?;
    Some(match (&column.reads_as_null, outcome) {
        (Some(also), true) => Sql::new(format!("({tested} IS NULL OR {also})")),
        (None, true) => Sql::new(format!("{tested} IS NULL")),
        (_, false) => with_outcome(column, Sql::new(format!("{tested} IS NOT NULL")), true),
    })
}

/// `test` is true, false and NULL where Trino's is, if the column's value is not one that is read as NULL.
fn with_outcome(column: &Mapping, test: Sql, outcome: bool) -> Sql {
    let test = if outcome { test } else { Sql::new("NOT ").append(test.parenthesized()) };
    match &column.reads_as_null {
        Some(absent) => test.text(&format!(" AND NOT ({absent})")).parenthesized(),
        None => test,
    }
}

fn argument(operands: &Operands, literal: Literal) -> Sql {
    Sql::new(&operands.before).parameter(literal).text(&operands.after)
}

fn binary(operands: &Operands, operator: &str, literal: Literal) -> Sql {
    Sql::new(format!("{} {operator} ", operands.column)).append(argument(operands, literal))
}

fn equals(column: &Mapping, literals: &[Literal], outcome: bool) -> Option<Sql> {
    let test = |operands: &Operands| match literals {
        [only] => binary(operands, "=", only.clone()),
        _ => {
            let list = Sql::join(literals.iter().map(|literal| argument(operands, literal.clone())), ", ");
            Sql::new(format!("{} IN ", operands.column)).append(list.parenthesized())
        }
    };
    let exact = with_outcome(column, test(column.equality.as_ref()?), outcome);
    Some(match &column.indexed_equality {
        Some(indexed) if outcome => Sql::join([test(indexed), exact], " AND ").parenthesized(),
        _ => exact,
    })
}

fn ranks(column: &Mapping, comparison: Comparison, literal: Literal, outcome: bool) -> Option<Sql> {
    let operands = column.order.as_ref()?;
    let mut test = binary(operands, comparison.symbol(), literal);
    if let (Some(nan), Comparison::Greater | Comparison::GreaterOrEqual) = (column.nan, comparison) {
        test = test.text(&format!(" AND {} <> {nan}", operands.column)).parenthesized();
    }
    Some(with_outcome(column, test, outcome))
}

fn compare_columns(left: &Mapping, comparison: Comparison, right: &Mapping, outcome: bool) -> Option<Sql> {
    // Two texts may have collations that the source refuses to mix.
    let operand = |column: &Mapping| {
        let plain = column.nan.is_none() && column.reads_as_null.is_none() && column.like.is_none();
        Some(column.order.as_ref().filter(|_| plain)?.column.clone())
    };
    let opposite = comparison.negated()?;
    let symbol = if outcome { comparison } else { opposite }.symbol();
    Some(Sql::new(format!("{} {symbol} {}", operand(left)?, operand(right)?)))
}

/// The pattern with [`LIKE_ESCAPE`] for its escape, or `None` if it is invalid, which the engine then reports.
fn escape_again(pattern: &str, escape: Option<char>) -> Option<String> {
    let (mut rewritten, mut characters) = (String::new(), pattern.chars());
    while let Some(mut character) = characters.next() {
        let escaped = Some(character) == escape;
        if escaped {
            character = characters.next().filter(|next| matches!(next, '%' | '_') || Some(*next) == escape)?;
        }
        if character == LIKE_ESCAPE || (escaped && matches!(character, '%' | '_')) {
            rewritten.push(LIKE_ESCAPE);
        }
        rewritten.push(character);
    }
    Some(rewritten)
}

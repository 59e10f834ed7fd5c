//! Filters as remote SQL that keeps every row which Trino would keep.
//!
//! `NOT` is carried down to single tests, each of which is exact or left out. So no superset is ever negated.

use lakegate_connector::{Comparison, Expr, Op, names};
use lakegate_types::{Type, Value};

use crate::expression::{Term, Translator, is_text};
use crate::sql::{Sql, sql};
use crate::{Literal, Operands};

/// A longer `IN` list is sent as its range, if at all.
pub(crate) const MAX_LIST: usize = 60_000;
/// A filter with more is never promised, so that it can be left out of a statement that has no room for it.
const MAX_EXACT_PARAMETERS: usize = 2048;
/// A backslash would mean different things under different server settings.
const LIKE_ESCAPE: char = '!';

pub(crate) struct Condition {
    pub sql: Sql,
    /// Otherwise it may let more rows through.
    pub exact: bool,
}

impl Translator<'_> {
    /// The rows on which `filter` overflows pass, so that the engine fails on them.
    pub(crate) fn filter(mut self, filter: &Expr) -> Option<Condition> {
        let Condition { sql, exact } = self.where_is(filter, true)?;
        if self.overflows.is_empty() {
            return Some(Condition { exact: exact && sql.parameter_count() <= MAX_EXACT_PARAMETERS, sql });
        }
        Some(Condition {
            sql: Sql::join([sql].into_iter().chain(self.overflows), " OR ").parenthesized(),
            exact: false,
        })
    }

    /// A condition that is true for just the rows where `filter` has the truth value `outcome`.
    pub(crate) fn exactly(&mut self, filter: &Expr, outcome: bool) -> Option<Sql> {
        self.total(|this| this.where_is(filter, outcome))
            .filter(|condition| condition.exact)
            .map(|condition| condition.sql)
    }

    /// Whether the source can hash `conjunct`, or look it up in an index.
    pub(crate) fn is_join_key(&mut self, conjunct: &Expr) -> bool {
        let (Op::Compare(Comparison::Equal), [left, right]) = (&conjunct.op, conjunct.args.as_slice()) else {
            return false;
        };
        !is_text(&left.ty)
            || self.term(left).zip(self.term(right)).is_some_and(|(left, right)| share_collation(&left, &right))
    }

    fn where_is(&mut self, filter: &Expr, outcome: bool) -> Option<Condition> {
        self.nested(|this| {
            let sql = match (&filter.op, filter.args.as_slice()) {
                (Op::Let(_), _) => return this.inlined(filter).and_then(|body| this.where_is(&body, outcome)),
                (Op::Not, [inner]) => return this.where_is(inner, !outcome),
                (Op::And | Op::Or, terms) => {
                    let parts = terms.iter().map(|term| this.where_is(term, outcome));
                    return combine(parts.collect(), (filter.op == Op::And) == outcome);
                }
                (Op::In, [Expr { op: Op::Row, args: parts, .. }, list @ ..]) if outcome => {
                    return this.row_membership(parts, list);
                }
                (Op::In, [tested, list @ ..]) => {
                    let tested = this.term(tested)?;
                    return this.membership(&tested, list, outcome);
                }
                (Op::Literal(value), _) => constant(value.as_bool() == Some(outcome)),
                (Op::Column(_) | Op::Case | Op::Coalesce, _) => {
                    let tested = this.term(filter)?;
                    this.compare(&tested, Comparison::Equal, &Expr::boolean(outcome), true)?
                }
                (Op::IsNull, [tested]) => null_test(&this.term(tested)?, outcome)?,
                (Op::Compare(comparison), [left, right]) => {
                    let left = this.term(left)?;
                    match right.as_literal() {
                        Some(_) => this.compare(&left, *comparison, right, outcome)?,
                        None => this.compare_terms(&left, *comparison, right, outcome)?,
                    }
                }
                (Op::Call(_), [tested, pattern, escape @ ..]) if filter.is_call(names::LIKE) => {
                    let tested = this.term(tested)?;
                    this.like(&tested, pattern, escape.first(), outcome)?
                }
                _ => return None,
            };
            Some(Condition { sql, exact: true })
        })
    }

    fn compare(&self, tested: &Term, comparison: Comparison, bound: &Expr, outcome: bool) -> Option<Sql> {
        let value = bound.as_literal()?;
        if value.is_null() {
            return if comparison == Comparison::Identical {
                null_test(tested, outcome)
            } else {
                Some(constant(false))
            };
        }
        let literal = self.bindable(&tested.mapping, &bound.ty, value)?;
        match comparison {
            Comparison::Identical if !outcome => {
                Some(sql!("(", equals(tested, &[literal], false)?, " OR ", null_test(tested, true)?, ")"))
            }
            Comparison::Equal | Comparison::Identical => equals(tested, &[literal], outcome),
            Comparison::NotEqual => equals(tested, &[literal], !outcome),
            _ => ranks(tested, comparison, literal, outcome),
        }
    }

    fn compare_terms(&mut self, left: &Term, comparison: Comparison, right: &Expr, outcome: bool) -> Option<Sql> {
        let (common, right) = (self.mapping(&right.ty).filter(|common| common.nan.is_none())?, self.term(right)?);
        let comparison = comparison.negated().filter(|_| !outcome).unwrap_or(comparison);
        let operand = |side: &Term| match comparison {
            Comparison::Equal | Comparison::NotEqual | Comparison::Identical if share_collation(left, &right) => {
                side.identity()
            }
            // Two texts may have collations that the source refuses to mix.
            Comparison::Equal | Comparison::NotEqual | Comparison::Identical => {
                side.rank().or_else(|| Term { sql: side.identity()?, mapping: common.clone() }.identity())
            }
            _ => side.rank(),
        };
        if comparison == Comparison::Identical {
            let identical = sql!("(", operand(left)?, self.dialect.syntax().identical, operand(&right)?, ")");
            return Some(if outcome { identical } else { sql!("NOT ", identical) });
        }
        let exact = sql!(operand(left)?, format!(" {} ", comparison.symbol()), operand(&right)?);
        let indexed = |side: &Term| Some(side.sql.within(&side.mapping.indexed_equality.as_ref()?.column));
        // PostgreSQL fails a merge join whose keys hold one column under two collations. `IS TRUE` is never a key.
        Some(match (share_collation(left, &right), indexed(left).zip(indexed(&right))) {
            _ if comparison != Comparison::Equal || !is_text(&common.ty) => exact,
            (true, None) => exact,
            (true, Some((first, second))) => sql!("(", first, " = ", second, " AND (", exact, ") IS TRUE)"),
            (false, _) => sql!("(", exact, ") IS TRUE"),
        })
    }

    fn membership(&self, tested: &Term, list: &[Expr], outcome: bool) -> Option<Condition> {
        let mut literals = Vec::with_capacity(list.len());
        for item in list {
            match item.as_literal()? {
                Value::Null if outcome => {}
                Value::Null => return Some(Condition { sql: constant(false), exact: true }),
                value => literals.push(self.bindable(&tested.mapping, &item.ty, value)?),
            }
        }
        literals.sort_unstable_by(|left, right| left.value.cmp(&right.value));
        literals.dedup_by(|left, right| left.value == right.value);
        let indexed = tested.mapping.indexed_equality.as_ref().filter(|_| outcome);
        match (literals.as_slice(), indexed) {
            ([], _) => Some(Condition { sql: constant(false), exact: true }),
            ([least, .., greatest], _) if literals.len() > MAX_LIST => {
                let low = ranks(tested, Comparison::GreaterOrEqual, least.clone(), true).filter(|_| outcome)?;
                let high = ranks(tested, Comparison::LessOrEqual, greatest.clone(), true)?;
                Some(Condition { sql: sql!("(", low, " AND ", high, ")"), exact: false })
            }
            // The engine checks this again, so the list need not go twice.
            (long, Some(indexed)) if 2 * long.len() > MAX_EXACT_PARAMETERS => {
                Some(Condition { sql: is_among(tested, indexed, long), exact: false })
            }
            (listed, _) => Some(Condition { sql: equals(tested, listed, outcome)?, exact: true }),
        }
    }

    /// It compares each part as the part's index does, which may let more rows through.
    fn row_membership(&mut self, parts: &[Expr], list: &[Expr]) -> Option<Condition> {
        let terms = parts.iter().map(|part| self.term(part)).collect::<Option<Vec<_>>>()?;
        let operands =
            terms.iter().map(|Term { mapping, .. }| mapping.indexed_equality.as_ref().or(mapping.equality.as_ref()));
        let operands = operands.collect::<Option<Vec<_>>>().filter(|_| list.len() * parts.len() <= MAX_LIST)?;
        let row = |item: &Expr| {
            let values = item.as_literal()?.as_list()?.iter().zip(parts).zip(terms.iter().zip(&operands));
            let arguments = values.map(|((value, part), (term, operands))| {
                Some(operands.argument(self.bindable(&term.mapping, &part.ty, value).filter(|_| !value.is_null())?))
            });
            Some(Sql::join(arguments.collect::<Option<Vec<_>>>()?, ", ").parenthesized())
        };
        let rows = Sql::join(list.iter().map(row).collect::<Option<Vec<_>>>()?, ", ");
        let tested =
            Sql::join(terms.iter().zip(&operands).map(|(term, operands)| term.sql.within(&operands.column)), ", ");
        Some(Condition { sql: sql!("(", tested, ") IN (", self.dialect.syntax().before_rows, rows, ")"), exact: false })
    }

    fn like(&self, tested: &Term, pattern: &Expr, escape: Option<&Expr>, outcome: bool) -> Option<Sql> {
        let escape = match escape {
            Some(escape) => Some(escape.as_literal()?.as_str()?.parse().ok()?),
            None => None,
        };
        let pattern = escape_again(pattern.as_literal()?.as_str()?, escape)?;
        if tested.mapping.ascii_only && pattern.contains('_') {
            return None;
        }
        let range = prefix_range(tested, &pattern).filter(|_| outcome);
        let pattern = self.bindable(&tested.mapping, &Type::VARCHAR, &Value::text(pattern))?;
        let test = binary(tested, tested.mapping.like.as_ref()?, "LIKE", pattern);
        let test = with_outcome(tested, test.text(&format!(" ESCAPE '{LIKE_ESCAPE}'")), outcome);
        Some(match range {
            Some(range) => sql!("(", range, " AND ", test, ")"),
            None => test,
        })
    }
}

/// A range of the index that holds every text which starts as `pattern` does: from `abaz` to `abc` for `abb%`. MySQL's
/// own range for `LIKE` ends too early under several collations, its default among them.
fn prefix_range(tested: &Term, pattern: &str) -> Option<Sql> {
    let operands = tested.mapping.indexed_equality.as_ref().filter(|_| tested.mapping.alphabetical)?;
    let prefix = pattern.split(['%', '_', LIKE_ESCAPE]).next()?;
    let (place, last) =
        prefix.bytes().enumerate().rfind(|(_, byte)| matches!(byte, b'1'..=b'8' | b'b'..=b'y' | b'B'..=b'Y'))?;
    let start = prefix.get(..place)?;
    let bound = |operator, text: String| {
        binary(tested, operands, operator, Literal { ty: Type::VARCHAR, value: Value::text(text) })
    };
    let (before, after) = (char::from(last - 1), char::from(last + 1));
    Some(sql!(bound(">", format!("{start}{before}z")), " AND ", bound("<", format!("{start}{after}"))))
}

fn share_collation(left: &Term, right: &Term) -> bool {
    left.mapping.collation.is_some() && left.mapping.collation == right.mapping.collation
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

fn null_test(tested: &Term, outcome: bool) -> Option<Sql> {
    let value = tested.sql.within(tested.mapping.nullness.as_ref()?);
    Some(match (&tested.mapping.reads_as_null, outcome) {
        (Some(also), true) => sql!("(", value, " IS NULL OR ", tested.sql.within(also), ")"),
        (None, true) => value.text(" IS NULL"),
        (_, false) => with_outcome(tested, value.text(" IS NOT NULL"), true),
    })
}

/// `test` is true, false and NULL where Trino's is, if the value is not one that is read as NULL.
fn with_outcome(tested: &Term, test: Sql, outcome: bool) -> Sql {
    let test = if outcome { test } else { sql!("NOT (", test, ")") };
    match &tested.mapping.reads_as_null {
        Some(absent) => sql!("(", test, " AND NOT (", tested.sql.within(absent), "))"),
        None => test,
    }
}

fn binary(tested: &Term, operands: &Operands, operator: &str, literal: Literal) -> Sql {
    sql!(tested.sql.within(&operands.column), format!(" {operator} "), operands.argument(literal))
}

fn is_among(tested: &Term, operands: &Operands, literals: &[Literal]) -> Sql {
    if let [only] = literals {
        return binary(tested, operands, "=", only.clone());
    }
    let list = Sql::join(literals.iter().map(|literal| operands.argument(literal.clone())), ", ");
    sql!(tested.sql.within(&operands.column), " IN (", list, ")")
}

fn equals(tested: &Term, literals: &[Literal], outcome: bool) -> Option<Sql> {
    let exact = with_outcome(tested, is_among(tested, tested.mapping.equality.as_ref()?, literals), outcome);
    Some(match &tested.mapping.indexed_equality {
        Some(indexed) if outcome => sql!("(", is_among(tested, indexed, literals), " AND ", exact, ")"),
        _ => exact,
    })
}

fn ranks(tested: &Term, comparison: Comparison, literal: Literal, outcome: bool) -> Option<Sql> {
    let operands = tested.mapping.order.as_ref()?;
    let mut test = binary(tested, operands, comparison.symbol(), literal);
    if let (Some(nan), Comparison::Greater | Comparison::GreaterOrEqual) = (tested.mapping.nan, comparison) {
        test = sql!("(", test, " AND ", tested.sql.within(&operands.column), " <> ", nan, ")");
    }
    Some(with_outcome(tested, test, outcome))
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

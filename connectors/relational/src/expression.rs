//! Values as remote SQL that gives what Trino would, and that fails on no row.

use std::sync::Arc;

use lakegate_connector::{Expr, Op, names};
use lakegate_types::{Type, Value};

use crate::relation::RemoteColumn;
use crate::sql::{Sql, sql};
use crate::{Dialect, Literal, Mapping};

/// Databases parse by recursion, so deeper nesting stays local.
const MAX_DEPTH: usize = 32;
/// Guards repeat their operands, so each level may multiply the text.
const MAX_TERM_BYTES: usize = 16 << 10;
/// The digits of MySQL's widest decimal.
const MAX_DIGITS: u8 = 65;

/// A remote value, and how to use it.
pub(crate) struct Term {
    pub sql: Sql,
    pub mapping: Arc<Mapping>,
}

impl Term {
    /// `form` of the value, or NULL if the value is read as NULL.
    fn unless_null(&self, form: &str) -> Sql {
        let value = self.sql.within(form);
        match &self.mapping.reads_as_null {
            Some(absent) => sql!("(CASE WHEN ", self.sql.within(absent), " THEN NULL ELSE ", value, " END)"),
            None => value,
        }
    }

    /// A form that is equal where Trino's values are not distinct.
    pub(crate) fn identity(&self) -> Option<Sql> {
        Some(self.unless_null(&self.mapping.equality.as_ref()?.column))
    }

    /// A form that the source orders as Trino does, apart from NULL and NaN.
    pub(crate) fn rank(&self) -> Option<Sql> {
        Some(self.unless_null(&self.mapping.order.as_ref().filter(|_| !self.mapping.ascii_only)?.column))
    }

    /// The value as Trino reads it, to compute with.
    pub(crate) fn plain(&self) -> Option<Sql> {
        Some(self.unless_null(&self.mapping.order.as_ref().or(self.mapping.equality.as_ref())?.column))
    }

    /// A `number`'s NaN is the greatest in any order, as the source's is. A float's is not.
    pub(crate) fn has_float_nan(&self) -> bool {
        self.mapping.nan.is_some() && self.mapping.ty.is_float()
    }

    pub(crate) fn nullness(&self) -> Option<Sql> {
        Some(self.unless_null(self.mapping.nullness.as_ref()?))
    }
}

pub(crate) struct Translator<'a> {
    pub dialect: &'a dyn Dialect,
    columns: &'a [RemoteColumn],
    /// Goes before each column's name.
    qualifier: &'a str,
    /// Conditions for the rows on which Trino would overflow in what has been translated. The SQL gives NULL there.
    pub overflows: Vec<Sql>,
    depth: usize,
}

impl<'a> Translator<'a> {
    pub(crate) fn new(dialect: &'a dyn Dialect, columns: &'a [RemoteColumn], qualifier: &'a str) -> Self {
        Self { dialect, columns, qualifier, overflows: Vec::new(), depth: 0 }
    }

    pub(crate) fn nested<T>(&mut self, translate: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let translated = if self.depth > MAX_DEPTH { None } else { translate(self) };
        self.depth -= 1;
        translated
    }

    /// What `translate` gives, if nothing in it can overflow.
    pub(crate) fn total<T>(&mut self, translate: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let known = self.overflows.len();
        let translated = translate(self);
        translated.filter(|_| self.overflows.len() == known)
    }

    pub(crate) fn column(&self, position: usize) -> Option<Term> {
        let column = self.columns.get(position)?;
        Some(Term { sql: sql!(self.qualifier, &*column.name), mapping: column.mapping.clone() })
    }

    /// The mapping of a value that the source computes.
    pub(crate) fn mapping(&self, ty: &Type) -> Option<Arc<Mapping>> {
        let ascii_only = is_text(ty) && self.columns.iter().any(|column| column.mapping.ascii_only);
        Some(Arc::new(Mapping { ascii_only, ..self.dialect.computed(ty)? }))
    }

    /// `value` in the source's type for `ty`, which can hold it.
    pub(crate) fn convert(&self, value: &Sql, ty: &Type) -> Option<Sql> {
        Some(value.within(&self.dialect.computed(ty)?.select))
    }

    pub(crate) fn converted(&mut self, expr: &Expr, ty: &Type) -> Option<Sql> {
        let value = self.term(expr)?.plain()?;
        self.convert(&value, ty)
    }

    fn typed(&mut self, expr: &Expr) -> Option<Sql> {
        match expr.as_literal() {
            Some(value) => self.literal(value, &*self.mapping(&expr.ty)?),
            None => self.converted(expr, &expr.ty),
        }
    }

    pub(crate) fn term(&mut self, expr: &Expr) -> Option<Term> {
        self.nested(|this| match (&expr.op, expr.args.as_slice()) {
            (Op::Column(id), _) => this.column(id.position()),
            (Op::Let(_), _) => this.inlined(expr).and_then(|body| this.term(&body)),
            // The column keeps its collation, and so its indexes.
            (Op::Cast, [text]) if lengthens(&text.ty, &expr.ty) => this.term(text),
            _ => {
                let mapping = this.mapping(&expr.ty)?;
                let sql = this.compute(expr, &mapping).filter(|sql| sql.length() <= MAX_TERM_BYTES)?;
                Some(Term { sql, mapping })
            }
        })
    }

    /// The body of a `Let`, with the value in place. One within that value could double the work at each level.
    pub(crate) fn inlined(&mut self, binding: &Expr) -> Option<Expr> {
        let (Op::Let(bound), [value, body]) = (&binding.op, binding.args.as_slice()) else { return None };
        if value.any(&mut |expr| matches!(expr.op, Op::Let(_))) {
            return None;
        }
        self.total(|this| this.term(value))?;
        let mut body = body.clone();
        body.substitute(&|id| (id == *bound).then(|| value.clone()));
        Some(body)
    }

    fn compute(&mut self, expr: &Expr, mapping: &Mapping) -> Option<Sql> {
        match (&expr.op, expr.args.as_slice()) {
            (Op::Literal(value), _) => self.literal(value, mapping),
            (Op::Cast, [value]) => self.cast(value, &expr.ty),
            (Op::Case, [branches @ .., default]) => self.case(branches, default),
            (Op::Coalesce, [first, rest @ ..]) => {
                let first = self.typed(first)?;
                let rest = self.total(|this| rest.iter().map(|value| this.typed(value)).collect::<Option<Vec<_>>>())?;
                Some(sql!("COALESCE(", first, ", ", Sql::join(rest, ", "), ")"))
            }
            (Op::Call(name), args) if !expr.is_call(names::LIKE) => self.call(name, args, &expr.ty),
            (Op::And | Op::Or | Op::Not | Op::IsNull | Op::In | Op::Compare(_) | Op::Call(_), _) => {
                let (holds, fails) = (self.exactly(expr, true)?, self.exactly(expr, false)?);
                Some(sql!("(CASE WHEN ", holds, " THEN TRUE WHEN ", fails, " THEN FALSE END)"))
            }
            _ => None,
        }
    }

    fn literal(&self, value: &Value, mapping: &Mapping) -> Option<Sql> {
        if value.is_null() {
            return Some(Sql::new("NULL").within(&mapping.select));
        }
        // The source would lose the zone, or the zero's sign.
        if matches!(mapping.ty, Type::TimestampTz(_))
            || value.as_f64().is_some_and(|x| x == 0.0 && x.is_sign_negative())
        {
            return None;
        }
        let literal = self.bindable(mapping, &mapping.ty, value)?;
        Some(mapping.equality.as_ref()?.argument(literal).within(&mapping.select))
    }

    pub(crate) fn bindable(&self, mapping: &Mapping, ty: &Type, value: &Value) -> Option<Literal> {
        let foreign = mapping.ascii_only && value.as_str().is_some_and(|text| !text.is_ascii());
        let literal = Literal { ty: ty.clone(), value: value.clone() };
        (!foreign && !value.as_f64().is_some_and(f64::is_nan) && self.dialect.can_bind(&literal)).then_some(literal)
    }

    fn cast(&mut self, value: &Expr, to: &Type) -> Option<Sql> {
        match (&value.ty, to) {
            (from, to) if widens(from, to) => self.term(value)?.plain(),
            (from, Type::Double) if from.as_decimal().is_some() || *from == Type::Real => self.converted(value, to),
            // Values with a zone are read in UTC, which is the session's zone too.
            (Type::Timestamp(_) | Type::TimestampTz(_), Type::Date) => self.converted(value, to),
            _ => None,
        }
    }

    fn case(&mut self, branches: &[Expr], default: &Expr) -> Option<Sql> {
        let (mut value, mut overflow, mut can_overflow) = (Sql::new("(CASE"), Sql::new("(CASE"), false);
        let tested = branches.chunks_exact(2).map(|branch| (Some(&branch[0]), &branch[1]));
        for (condition, result) in tested.chain([(None, default)]) {
            let start = match condition {
                Some(condition) => sql!(" WHEN ", self.exactly(condition, true)?, " THEN "),
                None => Sql::new(" ELSE "),
            };
            let known = self.overflows.len();
            value = sql!(value, &start, self.typed(result)?);
            can_overflow |= self.overflows.len() > known;
            overflow = sql!(overflow, start, Sql::join(self.overflows.drain(known..).chain(["FALSE".into()]), " OR "));
        }
        self.overflows.extend(can_overflow.then(|| overflow.text(" END)")));
        Some(value.text(" END)"))
    }

    fn call(&mut self, name: &str, args: &[Expr], ty: &Type) -> Option<Sql> {
        let syntax = self.dialect.syntax();
        let first = &args.first()?.ty;
        let is_moment = |ty: &Type| matches!(ty, Type::Date | Type::Timestamp(_) | Type::TimestampTz(_));
        let is_unicode = matches!(first, Type::Varchar(_)) && !self.mapping(first)?.ascii_only;
        Some(match (name, args) {
            _ if first.as_decimal().is_some() => self.arithmetic(name, args, ty)?,
            (names::NEGATE, [number]) if first.is_float() => sql!("(- ", self.typed(number)?, ")"),
            ("abs", [number]) if first.is_float() => sql!("ABS(", self.typed(number)?, ")"),
            ("length", [text]) if is_unicode => sql!("CHAR_LENGTH(", self.typed(text)?, ")"),
            ("substr" | "substring", [text, start, length @ ..]) if is_unicode => {
                let bound = |expr: &Expr| expr.as_literal()?.as_i64().filter(|bound| (1..1 << 30).contains(bound));
                let length =
                    length.first().map_or(Some(String::new()), |length| Some(format!(" FOR {}", bound(length)?)))?;
                sql!("SUBSTRING(", self.typed(text)?, format!(" FROM {}{length})", bound(start)?))
            }
            ("concat", texts) if is_unicode => {
                let texts = texts.iter().map(|text| self.typed(text)).collect::<Option<Vec<_>>>()?;
                let (function, separator) = syntax.concatenation;
                sql!(function, Sql::join(texts, separator).parenthesized())
            }
            ("date", [moment]) => self.cast(moment, ty)?,
            ("year", [moment]) if is_moment(first) => self.term(moment)?.plain()?.within(syntax.year),
            ("quarter" | "month" | "day" | "day_of_month" | "hour" | "minute", [moment]) if is_moment(first) => {
                let field = name.trim_end_matches("_of_month").to_uppercase();
                if *first == Type::Date && matches!(name, "hour" | "minute") {
                    return None;
                }
                let extracted = sql!(format!("EXTRACT({field} FROM "), self.term(moment)?.plain()?, ")");
                self.convert(&extracted, ty)?
            }
            ("date_trunc", [unit, moment]) if is_moment(ty) => {
                let unit = unit.as_literal()?.as_str()?.to_lowercase();
                if *ty == Type::Date && matches!(&*unit, "hour" | "minute") {
                    return None;
                }
                let truncated = self.term(moment)?.plain()?.within(&self.dialect.truncation(&unit)?);
                self.convert(&truncated, ty)?
            }
            _ => return None,
        })
    }

    /// Works on integers and decimals, in a type that is wide enough for any result.
    fn arithmetic(&mut self, name: &str, args: &[Expr], ty: &Type) -> Option<Sql> {
        let digits = args.iter().map(|arg| arg.ty.as_decimal()).collect::<Option<Vec<_>>>()?;
        let (operator, whole, scale) = match (name, digits.as_slice()) {
            (names::DIVIDE | names::MODULUS | "mod", _) => return self.integer_division(name, args, ty),
            (names::NEGATE | "abs", &[(precision, scale)]) => {
                (if name == "abs" { "ABS" } else { "- " }, precision - scale, scale)
            }
            (names::ADD | names::SUBTRACT, &[(p1, s1), (p2, s2)]) => {
                (if name == names::ADD { " + " } else { " - " }, (p1 - s1).max(p2 - s2) + 1, s1.max(s2))
            }
            (names::MULTIPLY, &[(p1, s1), (p2, s2)]) => (" * ", p1 - s1 + p2 - s2, s1 + s2),
            _ => return None,
        };
        let (precision, result_scale) = ty.as_decimal()?;
        if scale != result_scale || whole + scale > MAX_DIGITS {
            return None;
        }
        let wide = match ty {
            Type::Tinyint | Type::Smallint | Type::Integer => Some(Type::Bigint),
            Type::Bigint => Some(Type::decimal(precision, 0)),
            _ => None,
        };
        let operands = args.iter().map(|arg| self.converted(arg, wide.as_ref().unwrap_or(&arg.ty)));
        let result = match <[Sql; 1]>::try_from(operands.collect::<Option<Vec<_>>>()?) {
            Ok([only]) => sql!(operator, only.parenthesized()),
            Err(both) => Sql::join(both, operator),
        };
        if !ty.is_integer() && whole + scale <= precision {
            return Some(result.parenthesized());
        }
        let (fitting, overflow) = narrow(&result.parenthesized(), ty)?;
        self.overflows.push(overflow);
        Some(fitting)
    }

    /// Only a divisor of 0 or -1 can fail.
    fn integer_division(&mut self, name: &str, args: &[Expr], ty: &Type) -> Option<Sql> {
        let [dividend, divisor] = args else { return None };
        let divisor = divisor.as_literal()?.as_i64().filter(|divisor| ty.is_integer() && *divisor > 0)?;
        let operator = if name == names::DIVIDE { self.dialect.syntax().integer_division } else { "%" };
        Some(sql!("(", self.converted(dividend, &Type::Bigint)?, format!(" {operator} {divisor})")))
    }
}

/// `number` where `ty` can hold it, else NULL; and the condition that it cannot.
pub(crate) fn narrow(number: &Sql, ty: &Type) -> Option<(Sql, Sql)> {
    let greatest: i64 = match ty {
        Type::Tinyint => i8::MAX.into(),
        Type::Smallint => i16::MAX.into(),
        Type::Integer => i32::MAX.into(),
        Type::Bigint => i64::MAX,
        _ => 0,
    };
    let fits = match ty.as_decimal()? {
        _ if ty.is_integer() => sql!(number, format!(" BETWEEN {} AND {greatest}", -greatest - 1)),
        (precision, scale) => sql!("ABS(", number, format!(") < {}", power_of_ten_in_digits(precision - scale))),
    };
    Some((sql!("(CASE WHEN ", &fits, " THEN ", number, " END)"), sql!("NOT (", fits, ")")))
}

/// In digits, since MySQL reads a number with an exponent as a double.
pub(crate) fn power_of_ten_in_digits(exponent: u8) -> String {
    format!("1{}", "0".repeat(exponent.into()))
}

pub(crate) fn is_text(ty: &Type) -> bool {
    matches!(ty, Type::Varchar(_) | Type::Char(_))
}

fn lengthens(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Varchar(_), Type::Varchar(None)) => true,
        (Type::Varchar(Some(from)), Type::Varchar(Some(to))) | (Type::Char(from), Type::Char(to)) => from <= to,
        _ => false,
    }
}

/// Whether a cast changes no value.
fn widens(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Timestamp(from), Type::Timestamp(to))
        | (Type::TimestampTz(from), Type::TimestampTz(to))
        | (Type::Time(from), Type::Time(to)) => from <= to,
        (Type::Decimal { .. }, to) if to.is_integer() => false,
        _ => from.as_decimal().zip(to.as_decimal()).is_some_and(|((p1, s1), (p2, s2))| s1 <= s2 && p1 - s1 <= p2 - s2),
    }
}

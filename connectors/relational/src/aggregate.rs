//! Groupings and aggregate functions at the source.

use std::sync::Arc;

use lakegate_connector::{AggregateCall, ColumnId, ColumnInfo, Expr, Op, Support, names};
use lakegate_types::number_form::MAX_DIGITS;
use lakegate_types::{Type, Value};

use crate::VALUE;
use crate::expression::{Term, Translator, narrow, power_of_ten_in_digits};
use crate::relation::{Filtered, Positions, Relation, RemoteColumn, Rows, derived_name, positions, select_list};
use crate::sql::{Sql, sql};

/// The databases fail or clamp where a sum of doubles reaches infinity. Values below this cannot, however many.
const LARGE_DOUBLE: &str = "1e280";
/// Larger values are summed apart, in this unit, and the engine multiplies.
const LARGE_UNIT: u128 = 1 << 64;
/// A sum has at most this many more digits than its values.
const COUNT_DIGITS: u8 = 19;
/// A double holds a number with this many digits exactly.
const DOUBLE_DIGITS: u8 = 15;

pub(crate) struct Grouping {
    pub input: Filtered,
    keys: Vec<Expr>,
    read: Positions,
    select: Sql,
    group_by: Sql,
    pub completions: Vec<(usize, Expr)>,
}

/// A column of the grouping, before it has a name.
struct Output {
    sql: Sql,
    column: RemoteColumn,
}

/// Gathers the columns that follow the keys and the calls.
struct Builder<'a> {
    translator: Translator<'a>,
    results: usize,
    extras: Vec<Output>,
    checked: Positions,
    /// Conditions for the groups whose sums overflow.
    overflows: Vec<Sql>,
    completions: Vec<(usize, Expr)>,
}

impl Grouping {
    pub(crate) fn relation(input: Filtered, keys: Vec<Expr>, calls: &[(AggregateCall, Type)]) -> Option<Relation> {
        let mut builder = Builder {
            translator: input.relation.qualifying_translator(),
            results: keys.len() + calls.len(),
            extras: Vec::new(),
            checked: Positions::new(),
            overflows: Vec::new(),
            completions: Vec::new(),
        };
        let (mut outputs, mut group_by) = (Vec::new(), Vec::new());
        for key in &keys {
            let term = builder.translator.term(key)?;
            let (value, grouped) = match &term.mapping.group_by {
                Some(form) => (sql!("MIN(", term.identity()?, ")"), term.sql.within(form)),
                // Repeating the key would give its parameters other numbers.
                None => (term.identity()?, Sql::new((outputs.len() + 1).to_string())),
            };
            let name = key.as_column().map_or("key", |id| &input.relation.infos[id.position()].name);
            outputs.push(builder.output(value, name, &key.ty)?);
            group_by.push(grouped);
        }
        for (call, ty) in calls {
            outputs.push(builder.call(call, ty, outputs.len())?);
        }
        builder.check_values(&input, &keys, calls)?;
        builder.check_overflows()?;

        let Builder { extras, checked, completions, .. } = builder;
        let (dialect, parts) = (input.relation.dialect.clone(), input.relation.parts + 1);
        let (mut select, mut infos, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for Output { sql, column } in outputs.into_iter().chain(extras) {
            let name = derived_name(parts, columns.len());
            select.push(sql!(sql, " AS ", &*name));
            infos.push(ColumnInfo::new(column.name.clone(), column.mapping.ty.clone()));
            columns.push(RemoteColumn { name, ..column });
        }
        let read = &positions(keys.iter().chain(calls.iter().flat_map(|(call, _)| call.exprs()))) | &input.checked();
        let group_by = if keys.is_empty() { Sql::default() } else { sql!(" GROUP BY ", Sql::join(group_by, ", ")) };
        let rows = Rows::Grouped(Self { input, keys, read, select: select_list(select), group_by, completions });
        Some(Relation { dialect, infos, columns, rows, checked, parts })
    }

    /// A filter on the keys as one on the input, where it can use an index.
    pub(crate) fn before_grouping(&self, filter: &Expr) -> Option<(Expr, Support)> {
        positions([filter]).last().filter(|last| **last < self.keys.len())?;
        let mut early = filter.clone();
        early.substitute(&|id| self.keys.get(id.position()).cloned());
        let support = self.input.relation.support(&early);
        (support != Support::None).then_some((early, support))
    }

    /// What follows `FROM`. It takes those of `filters` that it applies.
    pub(crate) fn source(&self, filters: &mut Vec<&Expr>, room: &mut usize) -> Sql {
        let mut early = self.input.filters.clone();
        filters.retain(|filter| self.before_grouping(filter).map(|(filter, _)| early.push(filter)).is_none());
        let source = self.input.relation.source(&self.read, &early, room);
        sql!("(SELECT ", &self.select, source, &self.group_by, ") AS g")
    }
}

impl Builder<'_> {
    fn output(&self, sql: Sql, name: &str, ty: &Type) -> Option<Output> {
        let mapping = self.translator.mapping(ty)?;
        Some(Output {
            sql,
            column: RemoteColumn { name: name.into(), label: name.into(), mapping, signals_overflow: false },
        })
    }

    /// Adds a column for a completion to read.
    fn extra(&mut self, sql: Sql, name: &str, ty: Type) -> Option<Expr> {
        let column = column_at(self.results + self.extras.len(), ty);
        self.extras.push(self.output(sql, name, &column.ty)?);
        Some(column)
    }

    /// Adds a column that is NULL unless the group fails the query.
    fn check(&mut self, sql: Sql, column: RemoteColumn) {
        self.checked.insert(self.results + self.extras.len());
        self.extras.push(Output { sql, column: RemoteColumn { name: "check".into(), ..column } });
    }

    /// Hands on one of each column's bad values, which the engine would have failed to read.
    fn check_values(&mut self, input: &Filtered, keys: &[Expr], calls: &[(AggregateCall, Type)]) -> Option<()> {
        let (extremes, others): (Vec<_>, Vec<_>) = calls.iter().map(|(call, _)| call).partition(|call| {
            matches!(&*call.name, "min" | "max")
                && call.filter.is_none()
                && call.args.iter().all(|arg| arg.as_column().is_some())
        });
        let extremes = positions(extremes.iter().flat_map(|call| &call.args));
        let elsewhere = input.relation.checked_with(keys.iter().chain(others.iter().flat_map(|call| call.exprs())));
        for position in &(&elsewhere | &extremes) | &input.checked() {
            let (column, Term { sql: value, mapping }) =
                (&input.relation.columns[position], self.translator.column(position)?);
            let Some(invalid) = &mapping.invalid else { continue };
            let if_invalid = |value: &Sql| sql!("CASE WHEN ", value.within(invalid), " THEN ", value, " END");
            // The source can find the two ends in an index, and no value between them changes a minimum or a maximum.
            if extremes.contains(&position) && !elsewhere.contains(&position) && mapping.reads_as_null.is_none() {
                for end in ["MIN(", "MAX("] {
                    self.check(if_invalid(&sql!(end, &value, ")")), column.clone());
                }
            } else {
                self.check(sql!("MAX(", if_invalid(&value), ")"), column.clone());
            }
        }
        Some(())
    }

    fn check_overflows(&mut self) -> Option<()> {
        let in_rows = self.translator.overflows.drain(..).map(|row| sql!("COUNT(CASE WHEN ", row, " THEN 1 END) > 0"));
        let overflows: Vec<_> = in_rows.chain(self.overflows.drain(..)).collect();
        if !overflows.is_empty() {
            let mapping = self.translator.dialect.computed(&Type::Bigint)?.fallible(format!("{VALUE} IS NOT NULL"));
            let signal = RemoteColumn {
                name: String::new(),
                label: "overflow".into(),
                mapping: Arc::new(mapping),
                signals_overflow: true,
            };
            self.check(sql!("CASE WHEN ", Sql::join(overflows, " OR "), " THEN 1 END"), signal);
        }
        Some(())
    }

    fn call(&mut self, call: &AggregateCall, ty: &Type, position: usize) -> Option<Output> {
        let name = &*call.name;
        let (mut value, filters) = match (name, call.args.as_slice()) {
            ("count", []) if call.filter.is_none() => return self.output(Sql::new("COUNT(*)"), name, ty),
            ("count", []) => (Expr::bigint(1), call.filter.iter().collect::<Vec<_>>()),
            ("count_if", [test]) if !call.distinct => (Expr::bigint(1), call.filter.iter().chain([test]).collect()),
            (_, [value]) => (value.clone(), call.filter.iter().collect()),
            _ => return None,
        };
        // The widest type of the values, which no cast or filter adds to.
        let origin = value.args.first().filter(|_| value.op == Op::Cast).unwrap_or(&value).ty.clone();
        if !filters.is_empty() {
            let otherwise = Expr::null(value.ty.clone());
            value = Expr::if_else(Expr::and(filters.into_iter().cloned()), value, otherwise);
        }
        let term = self.translator.term(&value)?;
        let of =
            |function: &str, value: &Sql| sql!(function, if call.distinct { "(DISTINCT " } else { "(" }, value, ")");

        let sql = match name {
            "count" if call.distinct => {
                of("COUNT", &term.mapping.group_by.as_ref().map(|form| term.sql.within(form)).or(term.identity())?)
            }
            "count" | "count_if" => of("COUNT", &term.nullness()?),
            "min" | "bool_and" | "every" => self.extreme(&term, false)?,
            "max" | "bool_or" => self.extreme(&term, true)?,
            "sum" | "avg" if value.ty.is_float() && !call.distinct => {
                let sum = self.float_total(&term, origin == Type::Double, name == "avg", ty, position)?;
                return self.output(sum, name, &Type::Double);
            }
            "sum" | "avg" if *ty == Type::Number => {
                let value = term.plain()?;
                if name == "avg" {
                    let count = self.extra(of("COUNT", &value), "count", Type::Bigint)?.cast(ty);
                    let operands = vec![column_at(position, Type::Number), count];
                    self.completions.push((position, Expr::call(names::DIVIDE, operands, Type::Number)));
                }
                rounded_number(&of("SUM", &value))
            }
            "sum" => {
                let (sum, (digits, _)) = (of("SUM", &term.plain()?), value.ty.as_decimal()?);
                if !ty.is_integer() && digits + COUNT_DIGITS <= Type::MAX_DECIMAL_PRECISION {
                    return self.output(sum, name, ty);
                }
                let (fitting, overflow) = narrow(&sum, ty)?;
                self.overflows.push(overflow);
                fitting
            }
            "avg" => {
                let (value, (_, scale)) = (term.plain()?, value.ty.as_decimal()?);
                let count = sql!("NULLIF(", of("COUNT", &value), ", 0)");
                match ty {
                    Type::Double => sql!(self.translator.convert(&of("SUM", &value), ty)?, " / ", count),
                    _ => rounded_quotient(&of("SUM", &self.translator.convert(&value, ty)?), &count, scale),
                }
            }
            "variance" | "var_samp" | "var_pop" | "stddev" | "stddev_samp" | "stddev_pop" if !call.distinct => {
                // A double's square may overflow, and a longer number's last digits are noise to either algorithm.
                if origin != Type::Real && origin.as_decimal()?.0 > DOUBLE_DIGITS {
                    return None;
                }
                let function = if name.starts_with("var") { "VAR" } else { "STDDEV" };
                let kind = if name.ends_with("_pop") { "POP" } else { "SAMP" };
                of(&format!("{function}_{kind}"), &self.translator.convert(&term.plain()?, &Type::Double)?)
            }
            _ => return None,
        };
        self.output(sql, name, ty)
    }

    fn extreme(&self, term: &Term, greatest: bool) -> Option<Sql> {
        let [least, most] = (self.translator.dialect.syntax().extremes)(&term.mapping.ty)?;
        Some(match greatest {
            // To Trino, a float NaN loses at both ends.
            true if term.has_float_nan() => sql!("- ", least, "(- ", term.rank()?, ")"),
            _ => sql!(if greatest { most } else { least }, "(", term.rank()?, ")"),
        })
    }

    /// The double for the column at `position`, from which a completion may then make the sum or the average.
    fn float_total(
        &mut self,
        term: &Term,
        may_be_large: bool,
        average: bool,
        ty: &Type,
        position: usize,
    ) -> Option<Sql> {
        let value = self.translator.convert(&term.plain()?, &Type::Double)?;
        let (count, mut result) = (sql!("COUNT(", &value, ")"), column_at(position, Type::Double));
        let double = |name, left, right| Expr::call(name, vec![left, right], Type::Double);
        let sql = if may_be_large {
            let large =
                format!("COALESCE(SUM(CASE WHEN ABS({VALUE}) >= {LARGE_DOUBLE} THEN {VALUE} / {LARGE_UNIT} END), 0)");
            let large = self.extra(value.within(&large), "large", Type::Double)?;
            let unit = Expr::literal(Value::Float(LARGE_UNIT as f64), Type::Double);
            result = double(names::ADD, result, double(names::MULTIPLY, large, unit));
            if average {
                result = double(names::DIVIDE, result, self.extra(count, "count", Type::Bigint)?.cast(&Type::Double));
            }
            value.within(&format!("SUM(CASE WHEN ABS({VALUE}) >= {LARGE_DOUBLE} THEN 0 ELSE {VALUE} END)"))
        } else {
            sql!("SUM(", value, ")", if average { sql!(" / NULLIF(", count, ", 0)") } else { Sql::default() })
        };
        self.completions.push((position, result.cast(ty)));
        Some(sql)
    }
}

fn column_at(position: usize, ty: Type) -> Expr {
    Expr::new(Op::Column(ColumnId::at(position)), Vec::new(), ty)
}

/// Keeps as many significant digits as a `number` has.
fn rounded_number(exact: &Sql) -> Sql {
    let places = format!("CAST({MAX_DIGITS} - 1 - FLOOR(LOG(ABS({VALUE}))) AS int)");
    let is_long = format!("{VALUE} <> 0 AND LENGTH(CAST({VALUE} AS text)) > {MAX_DIGITS}");
    exact.within(&format!("CASE WHEN {is_long} THEN ROUND({VALUE}, {places}) ELSE {VALUE} END"))
}

/// Rounds half away from zero at `scale`. The databases' own division rounds first, at a scale of its choice.
fn rounded_quotient(sum: &Sql, count: &Sql, scale: u8) -> Sql {
    let dividend = sql!("(ABS(", sum, format!(") * 2 * {} + ", power_of_ten_in_digits(scale)), count, ")");
    let divisor = sql!("(2 * ", count, ")");
    let units = sql!("FLOOR((", &dividend, " - MOD(", &dividend, ", ", &divisor, ")) / ", &divisor, ")");
    let unit = if scale == 0 { "1".into() } else { format!("0.{:0>1$}", 1, scale.into()) };
    sql!("SIGN(", sum, ") * ", units, " * ", unit)
}

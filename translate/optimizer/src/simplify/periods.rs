//! States a test of a column's day, year or instant as one of the column, by which sources can filter and prune.

use itertools::Itertools;
use lakegate_plan::{Comparison, Expr, Op};
use lakegate_types::calendar::{CivilDate, PICOS_PER_DAY, PICOS_PER_SECOND};
use lakegate_types::{Type, Value, Zoned};

use crate::Optimizer;

/// No zone's clocks have ever been further from UTC.
const MOST_OFFSET_PICOS: i128 = PICOS_PER_DAY as i128 / 24 * 16;
const UNITS: [&str; 7] = ["minute", "hour", "day", "week", "month", "quarter", "year"];

impl Optimizer<'_> {
    pub(super) fn period_as_range(&self, comparison: Comparison, period: &Expr, bound: &Expr) -> Option<Expr> {
        let column = period.args.last().filter(|column| column.as_column().is_some())?;
        let (start, end) = self.period_bounds(period, column, bound)?;
        let test = |comparison, value| column.clone().compare(comparison, Expr::literal(value, column.ty.clone()));
        let (lower, upper) = match comparison {
            Comparison::Equal => (Some(start), Some(end)),
            Comparison::Less => (None, Some(start)),
            Comparison::LessOrEqual => (None, Some(end)),
            Comparison::Greater => (Some(end), None),
            Comparison::GreaterOrEqual => (Some(start), None),
            _ => return None,
        };
        // Each zoned value has its own midnight, so there the range only narrows down the rows to test.
        let is_zoned = matches!(column.ty, Type::TimestampTz(_));
        let widened = |value: Value, by: i128| match value {
            Value::Wide(packed) if is_zoned => Value::Wide(Zoned::utc(Zoned::unpack(packed).local_picos() + by).pack()),
            value => value,
        };
        let lower = lower.map(|value| test(Comparison::GreaterOrEqual, widened(value, -MOST_OFFSET_PICOS)));
        let upper = upper.map(|value| test(Comparison::Less, widened(value, MOST_OFFSET_PICOS)));
        let exact = is_zoned.then(|| period.clone().compare(comparison, bound.clone()));
        Some(Expr::and([lower, upper, exact].into_iter().flatten()))
    }

    /// Compares local times in place of instants, unless the session's clocks change near `bound`.
    pub(super) fn in_local_time(&self, instant: &Expr, bound: &Expr) -> Option<(Expr, Expr)> {
        let (Op::Cast, [local], &Type::TimestampTz(precision)) = (&instant.op, instant.args.as_slice(), &instant.ty)
        else {
            return None;
        };
        if local.ty != Type::Date && !matches!(local.ty, Type::Timestamp(own) if own <= precision) {
            return None;
        }
        let utc = Zoned::unpack(bound.as_literal()?.as_i128()?).utc_picos;
        let local_time = |picos| Expr::literal(Value::Wide(picos), Type::Timestamp(Type::MAX_TIME_PRECISION));
        let offset = |days: i128| {
            let near = local_time(utc + days * i128::from(PICOS_PER_DAY)).cast(&instant.ty);
            Some(Zoned::unpack(self.functions.evaluate(&near).ok()?.as_i128()?).offset())
        };
        let offset = (-2..=2).map(offset).all_equal_value().ok()??;
        let ty = Type::Timestamp(precision);
        let bound = local_time(utc + i128::from(offset) * i128::from(PICOS_PER_SECOND)).cast(&ty);
        Some((local.clone().cast(&ty), Expr::literal(self.functions.evaluate(&bound).ok()?, ty)))
    }

    /// The first values of `column` for which `period` reaches `bound`, and for which it passes it.
    fn period_bounds(&self, period: &Expr, column: &Expr, bound: &Expr) -> Option<(Value, Value)> {
        let (ty, value) = (&column.ty, bound.as_literal()?);
        let is_call = |name| period.is_call(name) && period.args.len() == 1;
        let evaluate = |expr: Expr| self.functions.evaluate(&expr).ok();
        let day =
            |days: i64| evaluate(Expr::literal(Value::Int(i32::try_from(days).ok()?.into()), Type::Date).cast(ty));
        let year = |year: i64| day(CivilDate::new(i16::try_from(year).ok()?.into(), 1, 1)?.to_days());
        match (ty, period.args.as_slice()) {
            (Type::Timestamp(_) | Type::TimestampTz(_), _)
                if period.ty == Type::Date && (period.op == Op::Cast || is_call("date")) =>
            {
                day(value.as_i64()?).zip(day(value.as_i64()? + 1))
            }
            (Type::Date | Type::Timestamp(_) | Type::TimestampTz(_), _) if is_call("year") => {
                year(value.as_i64()?).zip(year(value.as_i64()?.checked_add(1)?))
            }
            (Type::Date | Type::Timestamp(_), [unit, _]) if period.is_call("date_trunc") && period.ty == *ty => {
                unit.as_literal()?
                    .as_str()
                    .filter(|unit| UNITS.iter().any(|known| known.eq_ignore_ascii_case(unit)))?;
                let floor = evaluate(Expr::call("date_trunc", vec![unit.clone(), bound.clone()], ty.clone()))?;
                let args = vec![unit.clone(), Expr::bigint(1), Expr::literal(floor.clone(), ty.clone())];
                let next = evaluate(Expr::call("date_add", args, ty.clone()))?;
                Some((if floor == *value { floor } else { next.clone() }, next))
            }
            _ => None,
        }
    }
}

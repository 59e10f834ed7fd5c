//! One column of an aggregate, which can be had from the server's buckets or from single documents.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::Int64Type;
use lakegate_connector::{AggregateCall, Expr, Op};
use lakegate_types::calendar::{CivilDate, SECONDS_PER_DAY};
use lakegate_types::{Result, Type};
use serde::{Deserialize, Serialize};

use crate::mapping::Route;
use crate::query::route_of;

const MICROS_PER_SECOND: i64 = 1_000_000;
const MICROS_PER_DAY: i64 = SECONDS_PER_DAY * MICROS_PER_SECOND;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Measure {
    /// Empty for `count(*)`.
    pub(crate) route: Route,
    pub(super) function: Function,
    pub(super) ty: Type,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Function {
    /// A grouping key.
    Value,
    /// A key that is the start of the timestamp's period.
    Start(Period),
    Count,
    Sum,
    Min,
    Max,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Period {
    Seconds(i64),
    Week,
    Months(u8),
}

/// `expr` without a cast that keeps each number as it is.
pub(super) fn unwidened(expr: &Expr) -> &Expr {
    let keeps = |from: &Type| match expr.ty {
        Type::Bigint => from.is_integer(),
        Type::Double => matches!(from, Type::Tinyint | Type::Smallint | Type::Integer | Type::Real),
        ref to => from.is_integer() && *to == Type::decimal(19, 0),
    };
    match (&expr.op, expr.args.as_slice()) {
        (Op::Cast, [inner]) if keeps(&inner.ty) => inner,
        _ => expr,
    }
}

impl Period {
    fn named(unit: &str) -> Option<Self> {
        Some(match unit.to_lowercase().as_str() {
            "second" => Self::Seconds(1),
            "minute" => Self::Seconds(60),
            "hour" => Self::Seconds(3600),
            "day" => Self::Seconds(SECONDS_PER_DAY),
            "week" => Self::Week,
            "month" => Self::Months(1),
            "quarter" => Self::Months(3),
            "year" => Self::Months(12),
            _ => return None,
        })
    }

    /// The length of the server's buckets. The engine combines days into longer periods.
    pub(super) fn bucket_seconds(self) -> i64 {
        if let Self::Seconds(seconds) = self { seconds } else { SECONDS_PER_DAY }
    }

    fn start(self, micros: i64) -> i64 {
        let day = micros.div_euclid(MICROS_PER_DAY);
        match self {
            Self::Seconds(seconds) => micros.saturating_sub(micros.rem_euclid(seconds * MICROS_PER_SECOND)),
            // 1970 began on a Thursday.
            Self::Week => (day - (day + 3).rem_euclid(7)).saturating_mul(MICROS_PER_DAY),
            Self::Months(months) => {
                let date = CivilDate::from_days(day);
                let first = CivilDate { month: date.month - (date.month - 1) % months, day: 1, ..date };
                first.to_days().saturating_mul(MICROS_PER_DAY)
            }
        }
    }
}

impl Measure {
    pub(super) fn key(key: &Expr) -> Option<Self> {
        let day = Function::Start(Period::Seconds(SECONDS_PER_DAY));
        let (value, function) = match key.args.as_slice() {
            [unit, time] if key.is_call("date_trunc") => {
                (time, Function::Start(Period::named(unit.as_literal()?.as_str()?)?))
            }
            [time] if key.ty == Type::Date && (key.op == Op::Cast || key.is_call("date")) => (time, day),
            _ => (unwidened(key), Function::Value),
        };
        let route = route_of(value).filter(|_| function == Function::Value || value.ty == Type::Timestamp(3))?;
        Some(Self { route, function, ty: key.ty.clone() })
    }

    pub(super) fn call(call: &AggregateCall, ty: &Type) -> Option<Self> {
        let (route, function) = match (&*call.name, call.args.as_slice()) {
            _ if call.distinct || call.filter.is_some() => return None,
            ("count", []) => (Vec::new(), Function::Count),
            (name, [argument]) => {
                let value = unwidened(argument);
                let function = match name {
                    "count" => Function::Count,
                    "sum" if value.ty.is_integer() || value.ty.is_float() => Function::Sum,
                    "min" | "bool_and" | "every" => Function::Min,
                    "max" | "bool_or" => Function::Max,
                    _ => return None,
                };
                (route_of(value)?, function)
            }
            _ => return None,
        };
        Some(Self { route, function, ty: ty.clone() })
    }

    /// The column for groups of one document each, from their values of the field.
    pub(crate) fn of_documents(&self, values: Option<&ArrayRef>, rows: usize) -> Result<ArrayRef> {
        match values {
            Some(values) if self.function != Function::Count => self.finish(values),
            _ => {
                let counts = (0..rows).map(|row| values.is_none_or(|values| values.is_valid(row)).into());
                Ok(Arc::new(Int64Array::from_iter_values(counts)))
            }
        }
    }

    /// Converts values of the field's type to the column's.
    pub(super) fn finish(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let (Function::Start(period), Some(times)) = (self.function, values.as_primitive_opt::<Int64Type>()) else {
            return Ok(cast(values, &self.ty.arrow())?);
        };
        let unit = if self.ty == Type::Date { MICROS_PER_DAY } else { 1 };
        Ok(cast(&times.unary::<_, Int64Type>(|micros| period.start(micros) / unit), &self.ty.arrow())?)
    }
}

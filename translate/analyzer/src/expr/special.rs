//! Functions that have a syntax of their own.

use lakegate_plan::{Expr, names};
use lakegate_syntax::ast::{self, ExtractField, TrimSide};
use lakegate_types::{Result, Type};

use super::literal::varchar;
use super::row;
use crate::analyzer::Analyzer;
use crate::scope::Scope;

impl<'a> Analyzer<'a> {
    pub(super) fn extract(&mut self, field: ExtractField, value: &'a ast::Expr, scope: &Scope<'a>) -> Result<Expr> {
        let typed = self.expr(value, scope)?;
        if !has_field(&typed.ty, field) {
            fail!(value.location, TypeMismatch, "Cannot extract {field} from {}", typed.ty)
        }
        self.call(&field.as_str().to_lowercase(), vec![typed])
    }

    pub(super) fn trim(
        &mut self,
        side: TrimSide,
        source: &'a ast::Expr,
        characters: Option<&'a ast::Expr>,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let name = match side {
            TrimSide::Both => "trim",
            TrimSide::Leading => "ltrim",
            TrimSide::Trailing => "rtrim",
        };
        let arguments = self.exprs([source].into_iter().chain(characters), scope)?;
        self.call(name, arguments)
    }

    pub(super) fn format(&mut self, arguments: &'a [ast::Expr], scope: &Scope<'a>) -> Result<Expr> {
        let mut values = self.located(arguments, scope)?.into_iter();
        let mut operands = Vec::new();
        if let Some((pattern, location)) = values.next() {
            if !matches!(pattern.ty, Type::Varchar(_)) {
                let ty = pattern.ty;
                fail!(location, TypeMismatch, "Type of first argument to format() must be VARCHAR (actual: {ty})")
            }
            operands.push(pattern);
        }
        operands.push(row(values.map(|(value, _)| (None, value))));
        self.call("format", operands)
    }

    /// Without a zone, this is `AT LOCAL`.
    pub(super) fn at_time_zone(
        &mut self,
        value: &'a ast::Expr,
        zone: Option<&'a ast::Expr>,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let typed = self.expr(value, scope)?;
        let zoned = match typed.ty {
            Type::Time(precision) | Type::TimeTz(precision) => Type::TimeTz(precision),
            Type::Timestamp(precision) | Type::TimestampTz(precision) => Type::TimestampTz(precision),
            ty => fail!(
                value.location,
                TypeMismatch,
                "Type of value must be a time or timestamp with or without time zone (actual {ty})"
            ),
        };
        let zone = match zone {
            Some(zone) => self.expr(zone, scope)?,
            None => varchar(&self.context.environment.zone.to_string()),
        };
        let zone_type = zone.ty.clone();
        self.operator(names::AT_TIME_ZONE, vec![typed.cast(&zoned), zone], &|| {
            format!("Type of time zone must be varchar or interval day to second (actual {zone_type})")
        })
    }
}

fn has_field(ty: &Type, field: ExtractField) -> bool {
    use ExtractField::{Day, Hour, Minute, Month, Second, TimezoneHour, TimezoneMinute, Year};
    let has_date = matches!(ty, Type::Date | Type::Timestamp(_) | Type::TimestampTz(_));
    let has_time = matches!(ty, Type::Time(_) | Type::TimeTz(_) | Type::Timestamp(_) | Type::TimestampTz(_));
    match field {
        Year | Month => has_date || *ty == Type::IntervalYearMonth,
        Day => has_date || *ty == Type::IntervalDaySecond,
        Hour | Minute | Second => has_time || *ty == Type::IntervalDaySecond,
        TimezoneHour | TimezoneMinute => matches!(ty, Type::TimeTz(_) | Type::TimestampTz(_)),
        _ => has_date,
    }
}

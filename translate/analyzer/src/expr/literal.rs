//! Literals.

use lakegate_plan::Expr;
use lakegate_syntax::ast::{DateTimeKind, Ident, Literal};
use lakegate_types::{Error, Result, Type, Value, Zoned, bail, error};

use super::interval;
use crate::analyzer::Analyzer;
use crate::data_type::{char_type, decimal_type, named_type, time_type};

impl Analyzer<'_> {
    pub(super) fn literal(&self, literal: &Literal) -> Result<Expr> {
        Ok(match literal {
            Literal::Null => Expr::null(Type::Unknown),
            Literal::Boolean(value) => Expr::boolean(*value),
            Literal::Integer { value, .. } => {
                let ty = if i32::try_from(*value).is_ok() { Type::Integer } else { Type::Bigint };
                Expr::literal(Value::Int(*value), ty)
            }
            Literal::Decimal(text) => decimal(text).ok_or_else(|| invalid("DECIMAL", text))?,
            Literal::Double(text) => {
                Expr::literal(Value::Float(text.parse().map_err(|_| invalid("DOUBLE", text))?), Type::Double)
            }
            Literal::String(text) => Expr::literal(Value::text(text.as_str()), Type::varchar(length(text))),
            Literal::Binary(bytes) => Expr::literal(Value::Bytes(bytes.as_slice().into()), Type::Varbinary),
            Literal::Typed { type_name, value } => self.typed_literal(type_name, value)?,
            Literal::Interval { negative, value, qualifier } => interval::literal(value, *negative, *qualifier)?,
        })
    }

    fn typed_literal(&self, type_name: &Ident, text: &str) -> Result<Expr> {
        let name = type_name.normalized();
        let invalid = || invalid(&name.to_uppercase(), text);
        let ty = match name.as_str() {
            "decimal" => return decimal(text).ok_or_else(invalid),
            "time" | "timestamp" if text.starts_with(char::is_whitespace) => return Err(invalid()),
            "char" => char_type(length(text))?,
            "time" => type_of_time(DateTimeKind::Time, text)?,
            "timestamp" => type_of_time(DateTimeKind::Timestamp, text)?,
            _ => named_type(&name, &[])?.ok_or_else(|| error!(TypeNotFound, "Unknown type: {}", type_name.value))?,
        };
        let conversion = match ty {
            Type::Json => self.call("json_parse", vec![varchar(text)])?,
            _ if self.context.functions.can_cast(&Type::VARCHAR, &ty) => varchar(text).cast(&ty),
            _ => bail!(OperatorNotFound, "Cannot cast varchar to {ty}"),
        };
        let value = self.context.functions.evaluate(&conversion).map_err(|_| invalid())?;
        if let (Type::TimestampTz(_), Value::Wide(packed)) = (&ty, &value)
            && self.is_skipped(text, Zoned::unpack(*packed)).map_err(|_| invalid())?
        {
            return Err(invalid());
        }
        Ok(Expr::literal(value, ty))
    }

    /// Whether the zone's clocks never showed this time. A cast moves such a time forward, but a literal is refused.
    fn is_skipped(&self, text: &str, instant: Zoned) -> Result<bool> {
        if instant.zone.rules().is_none() {
            return Ok(false);
        }
        let (_, zone) = precision_and_zone(DateTimeKind::Timestamp, text);
        let clock = varchar(text.strip_suffix(zone).unwrap_or(text)).cast(&Type::Timestamp(Type::MAX_TIME_PRECISION));
        Ok(self.context.functions.evaluate(&clock)?.as_i128() != Some(instant.local_picos()))
    }
}

/// A literal of type `varchar`, without a length.
pub(super) fn varchar(text: &str) -> Expr {
    Expr::literal(Value::text(text), Type::VARCHAR)
}

/// A literal of a type that is stored as an integer.
pub(super) fn stored_integer(stored: i128, ty: Type) -> Expr {
    let is_wide = match ty {
        Type::Decimal { precision, .. } => precision > Type::MAX_SHORT_DECIMAL_PRECISION,
        Type::Timestamp(precision) => precision > Type::MAX_SHORT_TIMESTAMP_PRECISION,
        Type::TimeTz(_) | Type::TimestampTz(_) => true,
        _ => false,
    };
    Expr::literal(if is_wide { Value::Wide(stored) } else { Value::Int(stored as i64) }, ty)
}

fn invalid(type_name: &str, text: &str) -> Error {
    error!(InvalidLiteral, "'{text}' is not a valid {type_name} literal")
}

fn length(text: &str) -> u64 {
    text.chars().count() as u64
}

/// Leading zeros do not count towards the precision, and trailing ones do.
fn decimal(text: &str) -> Option<Expr> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).replace('_', "");
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((&unsigned, ""));
    let digits = format!("{whole}{fraction}");
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let precision = length(whole.trim_start_matches('0')) + length(fraction);
    let ty = decimal_type(precision.max(1), length(fraction)).ok()?;
    let unscaled: i128 = digits.parse().ok()?;
    Some(stored_integer(if text.starts_with('-') { -unscaled } else { unscaled }, ty))
}

fn type_of_time(kind: DateTimeKind, text: &str) -> Result<Type> {
    let (precision, zone) = precision_and_zone(kind, text);
    time_type(kind, precision as u64, !zone.trim().is_empty())
}

/// The number of fractional digits, and whatever follows the time of day.
fn precision_and_zone(kind: DateTimeKind, text: &str) -> (usize, &str) {
    let is_digit = |c: char| c.is_ascii_digit();
    let after_date = match kind {
        DateTimeKind::Time => text,
        DateTimeKind::Timestamp => {
            let day = text.strip_prefix(['+', '-']).unwrap_or(text).splitn(3, '-').last().unwrap_or_default();
            day.trim_start_matches(is_digit).trim_start()
        }
    };
    let after_seconds = after_date.trim_start_matches(|c| is_digit(c) || c == ':');
    let fraction = after_seconds.strip_prefix('.').unwrap_or(after_seconds);
    let zone = fraction.trim_start_matches(is_digit);
    (fraction.len() - zone.len(), zone)
}

//! Iceberg's single values, to and from Lakegate's stored forms.

use iceberg::spec::{Datum, Literal, NestedField, PrimitiveLiteral, PrimitiveType};
use lakegate_types::calendar::{PICOS_PER_DAY, PICOS_PER_MICRO, picos_per_step};
use lakegate_types::{Type, Value, Zoned};

use crate::metrics::Metrics;

pub(crate) fn picos_of_micros(micros: i64) -> i128 {
    i128::from(micros) * i128::from(PICOS_PER_MICRO)
}

/// `literal` as a value of `ty`, which its own type may have been promoted to.
pub(crate) fn literal_value(literal: Option<&Literal>, ty: &Type) -> Option<Value> {
    match (literal, ty) {
        (None, _) => Some(Value::Null),
        (Some(Literal::Primitive(primitive)), _) => primitive_value(primitive, ty),
        (Some(Literal::List(elements)), Type::Array(element)) => {
            elements.iter().map(|item| literal_value(item.as_ref(), element)).collect::<Option<_>>().map(Value::List)
        }
        (Some(Literal::Map(entries)), Type::Map(key_type, value_type)) => {
            let entry = |(key, value): (Literal, Option<Literal>)| {
                Some(Value::List(
                    [literal_value(Some(&key), key_type)?, literal_value(value.as_ref(), value_type)?].into(),
                ))
            };
            entries.clone().into_iter().map(entry).collect::<Option<_>>().map(Value::List)
        }
        (Some(Literal::Struct(fields)), Type::Row(_)) => {
            let fields = fields.iter().zip(ty.children()).map(|(field, ty)| literal_value(field, ty));
            fields.collect::<Option<_>>().map(Value::List)
        }
        _ => None,
    }
}

/// Reads the binary form of a single value, which may have been written before a promotion to `primitive`.
pub(crate) fn single_literal(bytes: &[u8], primitive: &PrimitiveType) -> Option<PrimitiveLiteral> {
    let written_as = match (primitive, bytes.len()) {
        (PrimitiveType::Timestamp | PrimitiveType::TimestampNs, 4) => PrimitiveType::Date,
        _ => primitive.clone(),
    };
    Some(Datum::try_from_bytes(bytes, written_as).ok()?.literal().clone())
}

/// The single value in `bytes` of `field`, whose Trino type is `ty`.
pub(crate) fn single_value(bytes: &[u8], field: &NestedField, ty: &Type) -> Option<Value> {
    primitive_value(&single_literal(bytes, field.field_type.as_primitive_type()?)?, ty)
}

/// A column's least and greatest value in a file. Each is NULL if it is missing or unusable.
pub(crate) fn bounds(metrics: &Metrics<'_>, field: &NestedField, ty: &Type) -> [Value; 2] {
    [metrics.lower, metrics.upper].map(|bound| {
        let value = bound.and_then(|bytes| single_value(bytes, field, ty));
        value.filter(|value| !value.as_f64().is_some_and(f64::is_nan)).unwrap_or(Value::Null)
    })
}

pub(crate) fn primitive_value(literal: &PrimitiveLiteral, ty: &Type) -> Option<Value> {
    use PrimitiveLiteral as Stored;
    Some(match (literal, ty) {
        (Stored::Boolean(value), Type::Boolean) => Value::Boolean(*value),
        (Stored::Int(value), Type::Integer | Type::Bigint | Type::Date) => Value::Int((*value).into()),
        (Stored::Long(value), Type::Bigint) => Value::Int(*value),
        (Stored::Float(value), Type::Real | Type::Double) => Value::Float(value.0.into()),
        (Stored::Double(value), Type::Double) => Value::Float(value.0),
        (Stored::Int128(value), Type::Decimal { precision: ..=Type::MAX_SHORT_DECIMAL_PRECISION, .. }) => {
            Value::Int((*value).try_into().ok()?)
        }
        (Stored::Int128(value), Type::Decimal { .. }) => Value::Wide(*value),
        (Stored::Long(micros), Type::Time(_)) => Value::Int(micros.checked_mul(PICOS_PER_MICRO)?),
        (Stored::Long(steps), Type::Timestamp(precision) | Type::TimestampTz(precision)) => {
            timestamp(i128::from(*steps) * i128::from(picos_per_step(*precision)), ty)?
        }
        (Stored::Int(days), Type::Timestamp(_)) => timestamp(i128::from(*days) * i128::from(PICOS_PER_DAY), ty)?,
        (Stored::String(text), Type::Varchar(_)) => Value::text(text.as_str()),
        (Stored::Binary(bytes), Type::Varbinary) => Value::Bytes(bytes.as_slice().into()),
        (Stored::UInt128(value), Type::Uuid) => Value::Bytes(value.to_be_bytes().into()),
        _ => return None,
    })
}

fn timestamp(picos: i128, ty: &Type) -> Option<Value> {
    Some(match ty {
        Type::Timestamp(..=Type::MAX_SHORT_TIMESTAMP_PRECISION) => {
            Value::Int((picos / i128::from(PICOS_PER_MICRO)).try_into().ok()?)
        }
        Type::Timestamp(_) => Value::Wide(picos),
        _ => Value::Wide(Zoned::utc(picos).pack()),
    })
}

/// The number that Iceberg stores for a value: for times, microseconds or nanoseconds.
pub(crate) fn stored_number(value: &Value, ty: &Type) -> Option<i128> {
    let number = value.as_i128()?;
    Some(match *ty {
        Type::Time(precision) | Type::Timestamp(precision @ 7..) => number.div_euclid(picos_per_step(precision).into()),
        Type::TimestampTz(precision) => Zoned::unpack(number).utc_picos.div_euclid(picos_per_step(precision).into()),
        _ => number,
    })
}

/// `value`, whose Trino type is `ty`, as Iceberg's `primitive`.
pub(crate) fn datum(value: &Value, ty: &Type, primitive: &PrimitiveType) -> Option<Datum> {
    let bytes = match (value, primitive) {
        (Value::Text(text), _) => text.as_bytes().to_vec(),
        (Value::Bytes(bytes), _) => bytes.to_vec(),
        (_, PrimitiveType::Decimal { .. }) => value.as_i128()?.to_be_bytes().to_vec(),
        (_, PrimitiveType::Int | PrimitiveType::Date) => i32::try_from(value.as_i64()?).ok()?.to_le_bytes().to_vec(),
        _ => i64::try_from(stored_number(value, ty)?).ok()?.to_le_bytes().to_vec(),
    };
    Datum::try_from_bytes(&bytes, primitive.clone()).ok()
}

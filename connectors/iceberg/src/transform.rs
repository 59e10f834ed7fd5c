//! The partitions in which a column's allowed values can be.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use iceberg::spec::{PrimitiveLiteral, PrimitiveType, Transform};
use iceberg::transform::create_transform_function;
use lakegate_connector::{self as api, Domain, Range};
use lakegate_types::calendar::{PICOS_PER_DAY, picos_per_step};
use lakegate_types::{Type, Value};

use crate::values::{datum, stored_number};

/// A partition value in the form that [`project`] uses, for any transform but identity.
pub(crate) fn partition_value(literal: &PrimitiveLiteral) -> Option<Value> {
    Some(match literal {
        PrimitiveLiteral::Int(number) => Value::Wide((*number).into()),
        PrimitiveLiteral::Long(number) => Value::Wide((*number).into()),
        PrimitiveLiteral::Int128(number) => Value::Wide(*number),
        PrimitiveLiteral::String(text) => Value::text(text.as_str()),
        PrimitiveLiteral::Binary(bytes) => Value::Bytes(bytes.as_slice().into()),
        _ => return None,
    })
}

/// A domain that holds the transform of each value in `domain`, or `None` if the transform tells nothing.
pub(crate) fn project(transform: Transform, domain: &Domain, ty: &Type, primitive: &PrimitiveType) -> Option<Domain> {
    let ranges: Option<Vec<_>> = match transform {
        Transform::Identity => return Some(domain.clone()),
        Transform::Void | Transform::Unknown | Transform::Bucket(0) | Transform::Truncate(0) => return None,
        Transform::Bucket(_) => {
            let function = create_transform_function(&transform).ok()?;
            let bucket = |range: &Range| match range.as_point() {
                Some(value) => {
                    let bucket = function.transform_literal(&datum(value, ty, primitive)?).ok()??;
                    partition_value(bucket.literal()).map(Range::point)
                }
                None => Some(Range { low: Unbounded, high: Unbounded }),
            };
            domain.ranges.iter().map(bucket).collect()
        }
        _ => {
            let ends = |range: &Range| {
                Some(Range {
                    low: project_end(transform, &range.low, 1, ty)?,
                    high: project_end(transform, &range.high, -1, ty)?,
                })
            };
            domain.ranges.iter().map(ends).collect()
        }
    };
    let empty = |range: &Range| matches!((&range.low, &range.high), (Included(low), Included(high)) if low > high);
    let ranges = ranges?.into_iter().filter(|range| !empty(range)).collect();
    Some(Domain::union([Domain { ranges, null: domain.null }]))
}

/// Projects one end of a range through a transform that keeps order. `inward` is the step from an excluded end to the
/// nearest number inside.
fn project_end(transform: Transform, end: &Bound<Value>, inward: i128, ty: &Type) -> Option<Bound<Value>> {
    let (value, step) = match end {
        Unbounded => return Some(Unbounded),
        Included(value) => (value, 0),
        Excluded(value) => (value, inward),
    };
    Some(Included(match (transform, value) {
        (Transform::Truncate(width), Value::Text(text)) => {
            Value::text(text.chars().take(width as usize).collect::<String>())
        }
        (Transform::Truncate(width), Value::Bytes(bytes)) => {
            Value::Bytes(bytes.iter().take(width as usize).copied().collect())
        }
        (Transform::Truncate(width), _) => {
            let number = value.as_i128()?.checked_add(step)?;
            Value::Wide(number.checked_sub(number.rem_euclid(width.into()))?)
        }
        _ => {
            let period = period(transform, stored_number(value, ty)? + step, ty)?;
            // Early releases of Iceberg's Java library put times before 1970 one period too late.
            Value::Wide(if inward < 0 && period < 0 { period + 1 } else { period })
        }
    }))
}

/// The years, months, days or hours from 1970 to a stored date or timestamp.
fn period(transform: Transform, number: i128, ty: &Type) -> Option<i128> {
    let per_day = match ty {
        Type::Date => 1,
        Type::Timestamp(precision) | Type::TimestampTz(precision) => PICOS_PER_DAY / picos_per_step(*precision),
        _ => return None,
    };
    writable(transform)?.period(number, per_day)
}

/// The transform as the shared writer knows it.
pub(crate) fn writable(transform: Transform) -> Option<api::Transform> {
    Some(match transform {
        Transform::Void => api::Transform::Void,
        Transform::Identity => api::Transform::Identity,
        Transform::Year => api::Transform::Year,
        Transform::Month => api::Transform::Month,
        Transform::Day => api::Transform::Day,
        Transform::Hour => api::Transform::Hour,
        Transform::Bucket(count @ 1..) => api::Transform::Bucket(count),
        Transform::Truncate(width @ 1..) => api::Transform::Truncate(width),
        _ => return None,
    })
}

//! The types of an external table's columns.

use lakegate_analyzer::resolve_type;
use lakegate_syntax::ast::{DataType, DataTypeKind, DateTimeKind, TypeParameter};
use lakegate_syntax::with_stack;
use lakegate_types::{Result, Type};

/// The type that `declared` means, for a column that its source has as `source`. Trino's names are taken too.
pub(crate) fn column_type(declared: &DataType, source: Option<&Type>) -> Result<Type> {
    let DataTypeKind::Named { name, parameters } = &declared.kind else { return resolve_type(declared) };
    let part = |position: usize, declared| {
        with_stack(|| column_type(declared, source.and_then(|source| source.children().get(position).copied())))
    };
    let spelt = |trino_name: &str| {
        let mut name = name.clone();
        name.value = trino_name.into();
        resolve_type(&DataType::new(DataTypeKind::Named { name, parameters: parameters.clone() }, declared.location))
    };
    Ok(match (name.normalized().as_str(), parameters.as_slice()) {
        // An integer's parameter is only the width at which it is shown.
        ("tinyint", [] | [_]) => Type::Tinyint,
        ("smallint", [] | [_]) => Type::Smallint,
        ("int" | "integer" | "mediumint", [] | [_]) => Type::Integer,
        ("bigint", [] | [_]) => Type::Bigint,
        ("largeint", [] | [_]) => Type::decimal(Type::MAX_DECIMAL_PRECISION, 0),
        ("float", []) => Type::Real,
        ("bool", []) => Type::Boolean,
        ("string" | "text", []) => Type::VARCHAR,
        ("binary" | "varbinary" | "blob", [] | [_]) => Type::Varbinary,
        ("decimalv2" | "decimal32" | "decimal64" | "decimal128", _) => spelt("decimal")?,
        ("datetime", []) => match source {
            Some(Type::Timestamp(precision) | Type::TimestampTz(precision)) => Type::Timestamp(*precision),
            _ => Type::Timestamp(0),
        },
        ("datetime", [precision]) => {
            let (kind, precision) = (DateTimeKind::Timestamp, Some(Box::new(precision.clone())));
            let timestamp = DataTypeKind::DateTime { kind, precision, with_time_zone: false };
            resolve_type(&DataType::new(timestamp, declared.location))?
        }
        ("array", [TypeParameter::Type(element)]) => Type::array(part(0, element)?),
        ("map", [TypeParameter::Type(key), TypeParameter::Type(value)]) => Type::map(part(0, key)?, part(1, value)?),
        _ => resolve_type(declared)?,
    })
}

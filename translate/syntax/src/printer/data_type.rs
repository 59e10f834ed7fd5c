//! Types.

use super::{enclosed, flag, list, prefix};
use crate::ast::{DataType, DataTypeKind, IntervalQualifier, RowTypeField, TypeParameter};

display!(DataType, |data_type, f| match &data_type.kind {
    DataTypeKind::Named { name, parameters } => write!(f, "{name}{}", enclosed("(", parameters, ", ", ")")),
    DataTypeKind::Row(fields) => write!(f, "ROW({})", list(fields)),
    DataTypeKind::DateTime { kind, precision, with_time_zone } => {
        write!(f, "{kind}{}{}", enclosed("(", precision, "", ")"), flag(*with_time_zone, " WITH TIME ZONE"))
    }
    DataTypeKind::Interval(qualifier) => write!(f, "INTERVAL {qualifier}"),
});

display!(TypeParameter, |parameter, f| match parameter {
    TypeParameter::Number(number) => number.fmt(f),
    TypeParameter::Type(data_type) => data_type.fmt(f),
});

display!(RowTypeField, |field, f| write!(f, "{}{}", prefix(&field.name, " "), field.data_type));

display!(IntervalQualifier, |qualifier, f| {
    let IntervalQualifier { from, to, precision, fractional_precision } = qualifier;
    match to {
        Some(to) => {
            write!(
                f,
                "{from}{} TO {to}{}",
                enclosed("(", precision, "", ")"),
                enclosed("(", fractional_precision, "", ")")
            )
        }
        None => write!(f, "{from}{}", enclosed("(", precision.iter().chain(fractional_precision), ", ", ")")),
    }
});

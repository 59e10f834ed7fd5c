//! Types as they are written.

use super::Ident;

node! {
    /// A type as it was written; analysis resolves it.
    DataType, DataTypeKind
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum DataTypeKind {
    /// `name` or `name(parameters)`. `DOUBLE PRECISION` is `double`; `ARRAY<t>` and `t ARRAY` are `array(t)`;
    /// `MAP<k, v>` is `map(k, v)`.
    Named {
        name: Ident,
        parameters: Vec<TypeParameter>,
    },
    Row(Vec<RowTypeField>),
    /// `TIME` or `TIMESTAMP`.
    DateTime {
        kind: DateTimeKind,
        precision: Option<Box<TypeParameter>>,
        with_time_zone: bool,
    },
    Interval(IntervalQualifier),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum TypeParameter {
    Number(u64),
    Type(DataType),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RowTypeField {
    pub name: Option<Ident>,
    pub data_type: DataType,
}

keywords!(DateTimeKind { Time = "TIME", Timestamp = "TIMESTAMP" });

/// `from(precision) TO to(fractional_precision)`; `to` is a later field of the same family as `from`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct IntervalQualifier {
    pub from: IntervalField,
    pub to: Option<IntervalField>,
    pub precision: Option<u32>,
    pub fractional_precision: Option<u32>,
}

keywords!(IntervalField {
    Year = "YEAR",
    Month = "MONTH",
    Day = "DAY",
    Hour = "HOUR",
    Minute = "MINUTE",
    Second = "SECOND",
});

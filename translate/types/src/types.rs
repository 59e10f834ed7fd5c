//! Trino's type system.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A Trino type. [`crate::arrow_form`] says how each is stored. A `u8` parameter of a time type is its precision, 0 to 12.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    /// The type of a bare `NULL`.
    Unknown,
    Boolean,
    Tinyint,
    Smallint,
    Integer,
    Bigint,
    Real,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// A decimal whose values each have their own scale. It also has NaN and the infinities.
    Number,
    /// At most this many code points; `None` is unbounded.
    Varchar(Option<u32>),
    Char(u32),
    Varbinary,
    Json,
    Variant,
    Uuid,
    IpAddress,
    Color,
    Date,
    Time(u8),
    TimeTz(u8),
    Timestamp(u8),
    TimestampTz(u8),
    IntervalYearMonth,
    IntervalDaySecond,
    Array(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
    Row(Arc<[RowField]>),
    Sketch(Sketch),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RowField {
    pub name: Option<String>,
    pub ty: Type,
}

/// The types whose values are opaque bytes.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Sketch {
    HyperLogLog,
    P4HyperLogLog,
    SetDigest,
    TDigest,
    QDigest(Arc<Type>),
}

impl Type {
    pub const VARCHAR: Self = Self::Varchar(None);
    pub const MAX_DECIMAL_PRECISION: u8 = 38;
    /// Decimals of up to this many digits are stored in 64 bits.
    pub const MAX_SHORT_DECIMAL_PRECISION: u8 = 18;
    pub const MAX_TIME_PRECISION: u8 = 12;
    /// Timestamps of up to this precision are stored in 64 bits.
    pub const MAX_SHORT_TIMESTAMP_PRECISION: u8 = 6;
    pub const MAX_CHAR_LENGTH: u32 = 65_536;
    /// The length that stands for an unbounded `varchar` in type signatures.
    pub const UNBOUNDED_LENGTH: u32 = i32::MAX.unsigned_abs();

    pub fn decimal(precision: u8, scale: u8) -> Self {
        Self::Decimal { precision, scale }
    }

    /// `varchar(length)`, which is unbounded from [`Self::UNBOUNDED_LENGTH`] on.
    pub fn varchar(length: u64) -> Self {
        Self::Varchar(u32::try_from(length).ok().filter(|length| *length < Self::UNBOUNDED_LENGTH))
    }

    pub fn array(element: Self) -> Self {
        Self::Array(Arc::new(element))
    }

    pub fn map(key: Self, value: Self) -> Self {
        Self::Map(Arc::new(key), Arc::new(value))
    }

    pub fn anonymous_row(fields: impl IntoIterator<Item = Self>) -> Self {
        Self::Row(fields.into_iter().map(|ty| RowField { name: None, ty }).collect())
    }

    pub fn named_row<N: Into<String>>(fields: impl IntoIterator<Item = (N, Self)>) -> Self {
        Self::Row(fields.into_iter().map(|(name, ty)| RowField { name: Some(name.into()), ty }).collect())
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Tinyint | Self::Smallint | Self::Integer | Self::Bigint)
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Real | Self::Double)
    }

    /// Whether NaN is among its values, which `=` and `<` are false for.
    pub fn has_nan(&self) -> bool {
        self.is_float() || *self == Self::Number
    }

    /// As in Trino, `number` does not count.
    pub fn is_numeric(&self) -> bool {
        self.is_float() || self.as_decimal().is_some()
    }

    /// The precision and scale of the decimal that holds every value of this integer or decimal type.
    pub fn as_decimal(&self) -> Option<(u8, u8)> {
        match *self {
            Self::Tinyint => Some((3, 0)),
            Self::Smallint => Some((5, 0)),
            Self::Integer => Some((10, 0)),
            Self::Bigint => Some((19, 0)),
            Self::Decimal { precision, scale } => Some((precision, scale)),
            _ => None,
        }
    }

    /// An array's element, a map's key and value, or a row's fields.
    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::Array(element) => vec![element],
            Self::Map(key, value) => vec![key, value],
            Self::Row(fields) => fields.iter().map(|field| &field.ty).collect(),
            _ => Vec::new(),
        }
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Row(_))
    }

    /// Whether this type, or one inside it, passes `test`.
    pub fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.contains(test))
    }

    pub fn is_comparable(&self) -> bool {
        !self.contains(&|ty| matches!(ty, Self::Sketch(_)))
    }

    pub fn is_orderable(&self) -> bool {
        !self.contains(&|ty| matches!(ty, Self::Sketch(_) | Self::Map(..) | Self::Json | Self::Variant | Self::Color))
    }

    /// Whether two values that are not distinct always have the same stored form. `0e0` and `-0e0` do not, nor
    /// does one instant in two zones, nor a map in two orders, nor a `variant` number in two widths.
    pub fn has_unique_form(&self) -> bool {
        !self.contains(&|ty| {
            ty.is_float() || matches!(ty, Self::TimeTz(_) | Self::TimestampTz(_) | Self::Map(..) | Self::Variant)
        })
    }

    /// The name without parameters, which the protocol calls `rawType`.
    pub fn base_name(&self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Boolean => "boolean",
            Self::Tinyint => "tinyint",
            Self::Smallint => "smallint",
            Self::Integer => "integer",
            Self::Bigint => "bigint",
            Self::Real => "real",
            Self::Double => "double",
            Self::Decimal { .. } => "decimal",
            Self::Number => "number",
            Self::Varchar(_) => "varchar",
            Self::Char(_) => "char",
            Self::Varbinary => "varbinary",
            Self::Json => "json",
            Self::Variant => "variant",
            Self::Uuid => "uuid",
            Self::IpAddress => "ipaddress",
            Self::Color => "color",
            Self::Date => "date",
            Self::Time(_) => "time",
            Self::TimeTz(_) => "time with time zone",
            Self::Timestamp(_) => "timestamp",
            Self::TimestampTz(_) => "timestamp with time zone",
            Self::IntervalYearMonth => "interval year to month",
            Self::IntervalDaySecond => "interval day to second",
            Self::Array(_) => "array",
            Self::Map(..) => "map",
            Self::Row(_) => "row",
            Self::Sketch(Sketch::HyperLogLog) => "HyperLogLog",
            Self::Sketch(Sketch::P4HyperLogLog) => "P4HyperLogLog",
            Self::Sketch(Sketch::SetDigest) => "SetDigest",
            Self::Sketch(Sketch::TDigest) => "tdigest",
            Self::Sketch(Sketch::QDigest(_)) => "qdigest",
        }
    }
}

/// The spelling of `typeof`, `DESCRIBE` and error messages. Result columns have another, which the gateway writes.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let base = self.base_name();
        match self {
            Self::Decimal { precision, scale } => write!(f, "{base}({precision},{scale})"),
            Self::Varchar(Some(length)) | Self::Char(length) => write!(f, "{base}({length})"),
            Self::Time(precision) | Self::Timestamp(precision) => write!(f, "{base}({precision})"),
            Self::TimeTz(precision) => write!(f, "time({precision}) with time zone"),
            Self::TimestampTz(precision) => write!(f, "timestamp({precision}) with time zone"),
            Self::Array(element) | Self::Sketch(Sketch::QDigest(element)) => write!(f, "{base}({element})"),
            Self::Map(key, value) => write!(f, "{base}({key}, {value})"),
            Self::Row(fields) => {
                f.write_str("row(")?;
                for (index, field) in fields.iter().enumerate() {
                    if index > 0 {
                        f.write_str(", ")?;
                    }
                    if let Some(name) = &field.name {
                        write!(f, "\"{}\" ", name.replace('"', "\"\""))?;
                    }
                    field.ty.fmt(f)?;
                }
                f.write_str(")")
            }
            _ => f.write_str(base),
        }
    }
}

//! Which types convert to which without a `CAST`.

use serde::{Deserialize, Serialize};

use crate::{RowField, Sketch, Type};

/// The rules that Trino lets an installation keep from its older versions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dialect {
    /// `deprecated.legacy-arithmetic-decimal-operators`
    pub legacy_decimal_arithmetic: bool,
    /// `deprecated.legacy-varchar-to-char-coercion`
    pub legacy_varchar_to_char: bool,
}

impl Dialect {
    pub fn can_coerce(self, from: &Type, to: &Type) -> bool {
        match (from, to) {
            // Field names do not matter to a coercion, but they do to the common type.
            (Type::Array(_), Type::Array(_)) | (Type::Map(..), Type::Map(..)) | (Type::Row(_), Type::Row(_)) => {
                let (from, to) = (from.children(), to.children());
                from.len() == to.len() && from.into_iter().zip(to).all(|(from, to)| self.can_coerce(from, to))
            }
            _ => self.common_type(from, to).as_ref() == Some(to),
        }
    }

    /// The narrowest type that both coerce to.
    pub fn common_type(self, left: &Type, right: &Type) -> Option<Type> {
        if left == right || *right == Type::Unknown {
            return Some(left.clone());
        }
        if *left == Type::Unknown {
            return Some(right.clone());
        }
        if left.base_name() == right.base_name() {
            return self.common_parameters(left, right);
        }
        if let Some(widened) = self.coerce_to_base(left, right.base_name()) {
            return self.common_type(&widened, right);
        }
        self.common_type(left, &self.coerce_to_base(right, left.base_name())?)
    }

    /// The narrowest type with the given [`Type::base_name`] that `from` coerces to. A bare `NULL` coerces to
    /// every type; this answers for it only where the base has a narrowest form.
    pub fn coerce_to_base(self, from: &Type, base: &str) -> Option<Type> {
        use Type::*;
        if from.base_name() == base {
            return Some(from.clone());
        }
        Some(match (from, base) {
            (Unknown | Tinyint, "smallint") => Smallint,
            (Unknown | Tinyint | Smallint, "integer") => Integer,
            (Unknown | Tinyint | Smallint | Integer, "bigint") => Bigint,
            (Unknown, "decimal") => Type::decimal(1, 0),
            (_, "decimal") => from.as_decimal().map(|(precision, scale)| Type::decimal(precision, scale))?,
            (_, "real") if *from == Unknown || from.as_decimal().is_some() => Real,
            (_, "double") if *from == Unknown || from.is_numeric() => Double,
            (_, "number") if *from == Unknown || from.as_decimal().is_some() => Number,
            (Unknown, "varchar") => Varchar(Some(0)),
            (Unknown, "char") => Char(0),
            (Char(length), "varchar") if !self.legacy_varchar_to_char => Varchar(Some(*length)),
            (Varchar(length), "char") if self.legacy_varchar_to_char => {
                Char(length.unwrap_or(u32::MAX).min(Type::MAX_CHAR_LENGTH))
            }
            (Unknown, "time") => Time(0),
            (Unknown, "time with time zone") => TimeTz(0),
            (Time(precision), "time with time zone") => TimeTz(*precision),
            (Unknown | Date, "timestamp") => Timestamp(0),
            (Unknown | Date, "timestamp with time zone") => TimestampTz(0),
            (Timestamp(precision), "timestamp with time zone") => TimestampTz(*precision),
            (Sketch(self::Sketch::P4HyperLogLog), "HyperLogLog") => Sketch(self::Sketch::HyperLogLog),
            _ => return None,
        })
    }

    fn common_parameters(self, left: &Type, right: &Type) -> Option<Type> {
        use Type::*;
        Some(match (left, right) {
            (&Decimal { precision: p1, scale: s1 }, &Decimal { precision: p2, scale: s2 }) => {
                let scale = s1.max(s2);
                let integer_digits = p1.saturating_sub(s1).max(p2.saturating_sub(s2));
                Type::decimal(integer_digits.saturating_add(scale).min(Type::MAX_DECIMAL_PRECISION), scale)
            }
            (Varchar(left), Varchar(right)) => Varchar(left.zip(*right).map(|(left, right)| left.max(right))),
            (Char(left), Char(right)) => Char(*left.max(right)),
            (Time(left), Time(right)) => Time(*left.max(right)),
            (TimeTz(left), TimeTz(right)) => TimeTz(*left.max(right)),
            (Timestamp(left), Timestamp(right)) => Timestamp(*left.max(right)),
            (TimestampTz(left), TimestampTz(right)) => TimestampTz(*left.max(right)),
            (Array(left), Array(right)) => Type::array(self.common_type(left, right)?),
            (Map(k1, v1), Map(k2, v2)) => Type::map(self.common_type(k1, k2)?, self.common_type(v1, v2)?),
            (Row(left), Row(right)) if left.len() == right.len() => {
                let fields = left.iter().zip(right.iter()).map(|(left, right)| {
                    let name = left.name.clone().filter(|_| left.name == right.name);
                    Some(RowField { name, ty: self.common_type(&left.ty, &right.ty)? })
                });
                Row(fields.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }
}

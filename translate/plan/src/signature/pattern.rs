//! Types with variables in them.

use itertools::Itertools;
use lakegate_types::Type;

use super::Signature;

#[derive(Debug, Clone)]
pub(super) enum Pattern {
    Fixed(Type),
    /// A position in the signature's type variables.
    Variable(usize),
    /// Any type within the bound, unrelated to the other arguments'.
    Any(Bound),
    /// A type that has a length or a precision. Without numbers, it is any type of that family.
    Sized(Family, Vec<Number>),
    Nested(Container, Vec<Pattern>),
    Lambda(Vec<Pattern>, Box<Pattern>),
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Number {
    Fixed(u32),
    /// A position in the signature's number variables.
    Variable(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Bound {
    None,
    Comparable,
    Orderable,
    Row,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    Decimal,
    Varchar,
    Char,
    Time,
    TimeTz,
    Timestamp,
    TimestampTz,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Container {
    Array,
    Map,
    Row,
    QDigest,
}

impl Bound {
    pub(super) fn admits(self, ty: &Type) -> bool {
        match self {
            Self::None => true,
            Self::Comparable => ty.is_comparable(),
            Self::Orderable => ty.is_orderable(),
            Self::Row => matches!(ty, Type::Row(_) | Type::Unknown),
        }
    }

    pub(super) fn suffix(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Comparable => ":comparable",
            Self::Orderable => ":orderable",
            Self::Row => ":row<*>",
        }
    }
}

impl Family {
    /// The family of `ty`, with its length or precision, and its scale.
    pub(super) fn of(ty: &Type) -> Option<(Self, [u32; 2])> {
        Some(match *ty {
            Type::Decimal { precision, scale } => (Self::Decimal, [precision.into(), scale.into()]),
            Type::Varchar(length) => (Self::Varchar, [length.unwrap_or(Type::UNBOUNDED_LENGTH), 0]),
            Type::Char(length) => (Self::Char, [length, 0]),
            Type::Time(precision) => (Self::Time, [precision.into(), 0]),
            Type::TimeTz(precision) => (Self::TimeTz, [precision.into(), 0]),
            Type::Timestamp(precision) => (Self::Timestamp, [precision.into(), 0]),
            Type::TimestampTz(precision) => (Self::TimestampTz, [precision.into(), 0]),
            _ => return None,
        })
    }

    /// The inverse of [`Self::of`].
    pub(super) fn with(self, [size, scale]: [u32; 2]) -> Type {
        let small = |number: u32| u8::try_from(number).unwrap_or(u8::MAX);
        match self {
            Self::Decimal => Type::decimal(small(size), small(scale)),
            Self::Varchar => Type::varchar(size.into()),
            Self::Char => Type::Char(size.min(Type::MAX_CHAR_LENGTH)),
            Self::Time => Type::Time(small(size)),
            Self::TimeTz => Type::TimeTz(small(size)),
            Self::Timestamp => Type::Timestamp(small(size)),
            Self::TimestampTz => Type::TimestampTz(small(size)),
        }
    }

    pub(super) fn base_name(self) -> &'static str {
        self.with([0, 0]).base_name()
    }
}

impl Container {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Array => "array",
            Self::Map => "map",
            Self::Row => "row",
            Self::QDigest => "qdigest",
        }
    }
}

impl Pattern {
    pub(super) fn text(&self, signature: &Signature) -> String {
        match self {
            Self::Fixed(ty) => ty.to_string(),
            Self::Variable(index) => signature.type_variables[*index].0.clone(),
            Self::Any(Bound::Row) => "row".to_owned(),
            Self::Any(_) => "any".to_owned(),
            Self::Sized(family, numbers) if numbers.is_empty() => family.base_name().to_owned(),
            Self::Sized(family, numbers) => {
                let numbers = numbers.iter().map(|number| match number {
                    Number::Fixed(number) => number.to_string(),
                    Number::Variable(index) => signature.number_variables[*index].clone(),
                });
                let base = family.base_name();
                let (head, tail) = base.split_at(base.find(' ').unwrap_or(base.len()));
                format!("{head}({}){tail}", numbers.format(","))
            }
            Self::Nested(container, children) => {
                format!("{}({})", container.name(), children.iter().map(|child| child.text(signature)).format(","))
            }
            Self::Lambda(parameters, body) => {
                let parts = parameters.iter().chain([&**body]).map(|part| part.text(signature));
                format!("function({})", parts.format(","))
            }
        }
    }
}

//! A row in a form that compares and sorts, whichever server spelled it.

use std::cmp::Ordering;
use std::fmt::{self, Write};
use std::io;

use lakegate_syntax::ast::{DataType, DataTypeKind, TypeParameter};
use lakegate_syntax::{parse_type, with_stack};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::answer::Column;

const DOUBLE_TOLERANCE: f64 = 1e-9;
const REAL_TOLERANCE: f64 = 1e-5;
/// Stands for a float in a row's text. JSON has it nowhere else.
const PLACEHOLDER: char = '\0';

/// What a type says about comparing its values.
enum Kind {
    Other,
    Double,
    Real,
    Array(Box<Kind>),
    Map(Box<Kind>, Box<Kind>),
    Row(Vec<Kind>),
}

impl Kind {
    fn of(ty: &DataType) -> Self {
        let inner = |ty| with_stack(|| Self::of(ty));
        match &ty.kind {
            DataTypeKind::Named { name, parameters } => match (name.normalized().as_str(), parameters.as_slice()) {
                ("double", _) => Self::Double,
                ("real", _) => Self::Real,
                ("array", [TypeParameter::Type(element)]) => Self::Array(inner(element).into()),
                ("map", [TypeParameter::Type(key), TypeParameter::Type(value)]) => {
                    Self::Map(inner(key).into(), inner(value).into())
                }
                _ => Self::Other,
            },
            DataTypeKind::Row(fields) => Self::Row(fields.iter().map(|field| inner(&field.data_type)).collect()),
            _ => Self::Other,
        }
    }

    /// The kind of an array's element, a row's field or a map's value.
    fn part(&self, index: usize) -> &Self {
        match self {
            Self::Array(part) | Self::Map(_, part) => part,
            Self::Row(fields) => fields.get(index).unwrap_or(&Self::Other),
            _ => &Self::Other,
        }
    }

    fn is_float(&self) -> bool {
        matches!(self, Self::Double | Self::Real)
    }
}

/// Reads the lines of a result.
pub(super) struct Reader(Kind);

impl Reader {
    pub(super) fn new(columns: &[Column]) -> Self {
        let kind = |column: &Column| parse_type(&column.ty).map_or(Kind::Other, |ty| Kind::of(&ty));
        Self(Kind::Row(columns.iter().map(kind).collect()))
    }

    pub(super) fn is_float(&self, column: usize) -> bool {
        self.0.part(column).is_float()
    }

    pub(super) fn values(line: &str) -> io::Result<Vec<Value>> {
        Ok(serde_json::from_str(line)?)
    }

    /// The given columns of a row, or else all its values.
    pub(super) fn row(&self, values: &[Value], columns: Option<&[usize]>) -> Row {
        let mut row = Row::default();
        match columns {
            Some(columns) => row.list(columns.iter().filter_map(|&at| Some((at, values.get(at)?))), &self.0),
            None => row.list(values.iter().enumerate(), &self.0),
        }
        row
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Float {
    Double(f64),
    Real(f32),
}

impl Float {
    fn value(self) -> f64 {
        match self {
            Self::Double(value) => value,
            Self::Real(value) => value.into(),
        }
    }

    fn is_close(self, other: Self) -> bool {
        let tolerance = if matches!(self, Self::Real(_)) { REAL_TOLERANCE } else { DOUBLE_TOLERANCE };
        let (a, b) = (self.value(), other.value());
        (a - b).abs() <= tolerance * a.abs().max(b.abs())
    }

    /// Rounded well past the tolerance, so that close values nearly always sort as equals.
    fn coarse(self) -> f64 {
        let dropped = if matches!(self, Self::Real(_)) { 42 } else { 30 };
        f64::from_bits((self.value().to_bits().wrapping_add(1 << (dropped - 1))) >> dropped << dropped) + 0.0
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Row {
    /// Rows match only within one run of equal sort keys.
    pub(super) tie: u64,
    /// JSON, with maps in the order of their keys and a placeholder for each finite float.
    text: String,
    floats: Vec<Float>,
}

impl Row {
    fn list<'a>(&mut self, values: impl Iterator<Item = (usize, &'a Value)>, kind: &Kind) {
        self.text.push('[');
        for (count, (index, value)) in values.enumerate() {
            self.text.push_str(if count == 0 { "" } else { ", " });
            self.push(value, kind.part(index));
        }
        self.text.push(']');
    }

    fn push(&mut self, value: &Value, kind: &Kind) {
        match value {
            Value::Number(number)
                if (kind.is_float() || number.is_f64())
                    && let Some(number) = number.as_f64() =>
            {
                // A real may arrive with a float's digits or a double's.
                let real = Some(number as f32).filter(|real| matches!(kind, Kind::Real) && real.is_finite());
                self.floats.push(real.map_or(Float::Double(number), Float::Real));
                self.text.push(PLACEHOLDER);
            }
            Value::Array(values) => self.list(values.iter().enumerate(), kind),
            Value::Object(map) => {
                let key_kind = if let Kind::Map(key, _) = kind { key } else { &Kind::Other };
                let key = |text: &str| {
                    let number =
                        text.parse().ok().filter(|_| key_kind.is_float()).and_then(serde_json::Number::from_f64);
                    let mut key = Self::default();
                    key.push(&number.map_or_else(|| text.into(), Value::Number), key_kind);
                    key
                };
                let mut entries: Vec<_> = map.iter().map(|(text, value)| (key(text), value)).collect();
                entries.sort_by(|a, b| a.0.order(&b.0));
                self.text.push('{');
                for (count, (key, value)) in entries.into_iter().enumerate() {
                    self.text.extend([if count == 0 { "" } else { ", " }, &key.text, ": "]);
                    self.floats.extend(key.floats);
                    self.push(value, kind.part(0));
                }
                self.text.push('}');
            }
            // Writing to a string cannot fail.
            _ => write!(self.text, "{value}").unwrap_or_default(),
        }
    }

    /// Whether the rows are equal but for their floats.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.tie == other.tie && self.text == other.text
    }

    pub(super) fn matches(&self, other: &Self) -> bool {
        self.is_like(other) && self.floats.iter().zip(&other.floats).all(|(a, b)| a.is_close(*b))
    }

    /// An order in which rows that are alike are adjacent, and rows that match are close.
    pub(super) fn order(&self, other: &Self) -> Ordering {
        let by = |key: fn(Float) -> f64| {
            let mut orders = self.floats.iter().zip(&other.floats).map(|(a, b)| key(*a).total_cmp(&key(*b)));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        (self.tie, &self.text)
            .cmp(&(other.tie, &other.text))
            .then_with(|| by(Float::coarse))
            .then_with(|| by(Float::value))
    }

    pub(super) fn size(&self) -> usize {
        size_of::<Self>() + self.text.capacity() + self.floats.capacity() * size_of::<Float>()
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut floats = self.floats.iter();
        self.text.split(PLACEHOLDER).try_for_each(|text| match floats.next() {
            Some(Float::Double(value)) => write!(f, "{text}{value:?}"),
            Some(Float::Real(value)) => write!(f, "{text}{value:?}"),
            None => f.write_str(text),
        })
    }
}

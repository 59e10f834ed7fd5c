//! A partition spec's values: their types, their Avro form, and their summary in a manifest list.

use std::cmp::Ordering;

use iceberg::spec::{
    FieldSummary, PartitionField, PartitionSpecRef, PrimitiveLiteral, PrimitiveType, TableMetadata, Type,
};
use itertools::Itertools;
use lakegate_types::{Error, Result, Value, error};
use serde_json::{Value as Json, json};

use super::avro::{Encoder, escaped_name};
use crate::entries::Single;
use crate::partition::PartitionColumn;
use crate::schema::primitive_type;
use crate::values::{datum, single_literal};

pub(super) type Partition = Box<[Option<Single>]>;

/// A value of each field, in the type that the field has now.
pub(super) type Literals = Vec<Option<PrimitiveLiteral>>;

pub(super) struct PartitionType {
    pub(super) spec: PartitionSpecRef,
    types: Vec<PrimitiveType>,
}

impl PartitionType {
    pub(super) fn of(metadata: &TableMetadata, spec_id: i32) -> Result<Self> {
        let unknown = || error!(IcebergInvalidMetadata, "The table's partition spec {spec_id} is missing or invalid");
        let spec = metadata.partition_spec_by_id(spec_id).ok_or_else(unknown)?.clone();
        let types = PartitionColumn::all(metadata, &spec).into_iter().map(|column| Some(column?.stored_as));
        Ok(Self { types: types.collect::<Option<_>>().ok_or_else(unknown)?, spec })
    }

    /// From the values that the shared writer reports.
    pub(super) fn partition(&self, values: &[Value]) -> Result<Partition> {
        let single = |(value, ty): (&Value, &PrimitiveType)| match value {
            Value::Null => Ok(None),
            _ => single_bytes(value, ty).map(|bytes| Some(bytes.into())).ok_or_else(|| misfit(ty)),
        };
        values.iter().zip(&self.types).map(single).collect()
    }

    pub(super) fn literals(&self, partition: &[Option<Single>]) -> Result<Literals> {
        if partition.len() != self.types.len() {
            return Err(error!(IcebergInvalidMetadata, "A file's partition does not fit the table's partition spec"));
        }
        let literal = |(bytes, ty): (&Option<Single>, &PrimitiveType)| {
            let literal = |bytes: &Single| match (single_literal(bytes, ty)?, ty) {
                (PrimitiveLiteral::Int(days), PrimitiveType::Timestamp | PrimitiveType::TimestampNs) => {
                    let per_second = if *ty == PrimitiveType::Timestamp { 1_000_000 } else { 1_000_000_000 };
                    i64::from(days).checked_mul(86_400 * per_second).map(PrimitiveLiteral::Long)
                }
                (literal, _) => Some(literal),
            };
            bytes.as_ref().map(|bytes| literal(bytes).ok_or_else(|| misfit(ty))).transpose()
        };
        partition.iter().zip(&self.types).map(literal).collect()
    }

    pub(super) fn avro_schema(&self) -> Json {
        let mut names = Vec::new();
        let field = |(field, ty): (&PartitionField, &PrimitiveType)| {
            let mut name = escaped_name(&field.name);
            while names.contains(&name) {
                name.push('_');
            }
            names.push(name.clone());
            let ty = json!(["null", avro_type(ty, field.field_id)]);
            let mut json = json!({"name": name, "type": ty, "default": null, "field-id": field.field_id});
            if name != field.name {
                json["iceberg-field-name"] = field.name.as_str().into();
            }
            json
        };
        let fields: Vec<_> = self.spec.fields().iter().zip(&self.types).map(field).collect();
        json!({"type": "record", "name": "r102", "fields": fields})
    }

    pub(super) fn encode(&self, literals: &Literals, out: &mut Encoder) {
        for (literal, ty) in literals.iter().zip(&self.types) {
            out.optional(literal.as_ref(), |out, literal| match (literal, ty) {
                (PrimitiveLiteral::Int(number), _) => out.long((*number).into()),
                (PrimitiveLiteral::Long(number), _) => out.long(*number),
                (PrimitiveLiteral::Int128(number), PrimitiveType::Decimal { precision, .. }) => {
                    out.fixed(&number.to_be_bytes()[16 - decimal_bytes(*precision)..]);
                }
                (PrimitiveLiteral::String(_) | PrimitiveLiteral::Binary(_), _) => out.bytes(literal_bytes(literal)),
                _ => out.fixed(&literal_bytes(literal)),
            });
        }
    }

    /// `None` if no bounds would hold for every reader.
    pub(super) fn summaries(&self, partitions: &[Literals]) -> Option<Vec<FieldSummary>> {
        let summary = |place: usize| {
            let values = partitions.iter().filter_map(|partition| partition.get(place));
            let ordered = values.clone().flatten().filter(|value| !value.is_nan());
            ordered.clone().map(uuid_signs).all_equal().then(|| FieldSummary {
                contains_null: values.clone().any(Option::is_none),
                contains_nan: Some(values.flatten().any(PrimitiveLiteral::is_nan)),
                lower_bound: ordered.clone().min_by(|a, b| compare(a, b)).map(|value| literal_bytes(value).into()),
                upper_bound: ordered.max_by(|a, b| compare(a, b)).map(|value| literal_bytes(value).into()),
            })
        };
        (0..self.types.len()).map(summary).collect()
    }
}

/// Java orders a UUID as two signed numbers, and other readers as bytes. They agree on those that have the same signs.
fn uuid_signs(value: &PrimitiveLiteral) -> u128 {
    if let PrimitiveLiteral::UInt128(id) = value { id & (1 << 127 | 1 << 63) } else { 0 }
}

pub(super) fn compare_partitions(left: &Literals, right: &Literals) -> Ordering {
    let field = |pair: (&Option<_>, &Option<_>)| match pair {
        (Some(left), Some(right)) => compare(left, right),
        (left, right) => left.is_some().cmp(&right.is_some()),
    };
    left.iter().zip(right).map(field).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// Negative zero comes before zero, as it does for Iceberg's readers.
fn compare(left: &PrimitiveLiteral, right: &PrimitiveLiteral) -> Ordering {
    match (left, right) {
        (PrimitiveLiteral::Float(left), PrimitiveLiteral::Float(right)) => left.0.total_cmp(&right.0),
        (PrimitiveLiteral::Double(left), PrimitiveLiteral::Double(right)) => left.0.total_cmp(&right.0),
        _ => left.partial_cmp(right).unwrap_or(Ordering::Equal),
    }
}

fn single_bytes(value: &Value, ty: &PrimitiveType) -> Option<Vec<u8>> {
    Some(match (value, ty) {
        (Value::Boolean(flag), _) => vec![u8::from(*flag)],
        (Value::Float(number), PrimitiveType::Float) => (*number as f32).to_le_bytes().into(),
        (Value::Float(number), _) => number.to_le_bytes().into(),
        _ => literal_bytes(datum(value, &primitive_type(ty)?, ty)?.literal()),
    })
}

/// Iceberg's binary form for single values.
fn literal_bytes(literal: &PrimitiveLiteral) -> Vec<u8> {
    match literal {
        PrimitiveLiteral::Boolean(flag) => vec![u8::from(*flag)],
        PrimitiveLiteral::Int(number) => number.to_le_bytes().into(),
        PrimitiveLiteral::Long(number) => number.to_le_bytes().into(),
        PrimitiveLiteral::Float(number) => number.to_le_bytes().into(),
        PrimitiveLiteral::Double(number) => number.to_le_bytes().into(),
        PrimitiveLiteral::String(text) => text.as_bytes().into(),
        PrimitiveLiteral::Binary(bytes) => bytes.clone(),
        PrimitiveLiteral::UInt128(id) => id.to_be_bytes().into(),
        PrimitiveLiteral::Int128(number) => {
            let sign_bits = if *number < 0 { number.leading_ones() } else { number.leading_zeros() };
            number.to_be_bytes()[(sign_bits as usize - 1) / 8..].into()
        }
        PrimitiveLiteral::AboveMax | PrimitiveLiteral::BelowMin => Vec::new(),
    }
}

fn decimal_bytes(precision: u32) -> usize {
    Type::decimal_required_bytes(precision).map_or(16, |bytes| bytes.min(16) as usize)
}

fn avro_type(ty: &PrimitiveType, id: i32) -> Json {
    let fixed = |size: u64| json!({"type": "fixed", "name": format!("fixed_{id}"), "size": size});
    let logical = |mut base: Json, name: &str| {
        base["logicalType"] = name.into();
        base
    };
    let timestamp = |unit: &str, utc: bool| logical(json!({"type": "long", "adjust-to-utc": utc}), unit);
    match *ty {
        PrimitiveType::Boolean => "boolean".into(),
        PrimitiveType::Int => "int".into(),
        PrimitiveType::Long => "long".into(),
        PrimitiveType::Float => "float".into(),
        PrimitiveType::Double => "double".into(),
        PrimitiveType::String => "string".into(),
        // Java's library expects a length before an Avro `fixed` too, so only this form suits every reader.
        PrimitiveType::Binary | PrimitiveType::Fixed(_) => "bytes".into(),
        PrimitiveType::Date => logical(json!({"type": "int"}), "date"),
        PrimitiveType::Time => logical(json!({"type": "long"}), "time-micros"),
        PrimitiveType::Timestamp => timestamp("timestamp-micros", false),
        PrimitiveType::Timestamptz => timestamp("timestamp-micros", true),
        PrimitiveType::TimestampNs => timestamp("timestamp-nanos", false),
        PrimitiveType::TimestamptzNs => timestamp("timestamp-nanos", true),
        PrimitiveType::Uuid => logical(fixed(16), "uuid"),
        PrimitiveType::Decimal { precision, scale } => {
            let mut decimal = logical(fixed(decimal_bytes(precision) as u64), "decimal");
            (decimal["precision"], decimal["scale"]) = (precision.into(), scale.into());
            decimal
        }
    }
}

fn misfit(ty: &PrimitiveType) -> Error {
    error!(IcebergInvalidMetadata, "A partition's value does not fit the type {ty}")
}

//! Partition values: their types, and their text.

use iceberg::spec::{
    NestedFieldRef, PartitionField, PartitionSpec, PrimitiveType, SchemaRef, TableMetadata, Transform,
};
use lakegate_connector::{self as api, display};
use lakegate_types::{Type, Value};
use url::form_urlencoded::byte_serialize;

use crate::entries::Entry;
use crate::schema::primitive_type;
use crate::transform::writable;
use crate::values::{primitive_value, single_literal};

/// How to read the values of one field of a partition spec.
#[derive(Clone)]
pub(crate) struct PartitionColumn {
    pub(crate) field: PartitionField,
    pub(crate) stored_as: PrimitiveType,
    pub(crate) ty: Type,
}

/// `preferred` if it has the field, or else the latest schema that had it.
pub(crate) fn schema_with<'a>(metadata: &'a TableMetadata, preferred: &'a SchemaRef, id: i32) -> Option<&'a SchemaRef> {
    let has_it = |schema: &&SchemaRef| schema.field_by_id(id).is_some();
    let latest = || metadata.schemas_iter().filter(has_it).max_by_key(|schema| schema.schema_id());
    Some(preferred).filter(has_it).or_else(latest)
}

impl PartitionColumn {
    pub(crate) fn new(field: &PartitionField, source: &NestedFieldRef) -> Option<Self> {
        let stored_as = field.transform.result_type(&source.field_type).ok()?.as_primitive_type()?.clone();
        Some(Self { field: field.clone(), ty: primitive_type(&stored_as)?, stored_as })
    }

    /// Each is `None` if its type is not known.
    pub(crate) fn all(metadata: &TableMetadata, spec: &PartitionSpec) -> Vec<Option<Self>> {
        let column = |field: &PartitionField| {
            let schema = schema_with(metadata, metadata.current_schema(), field.source_id)?;
            Self::new(field, schema.field_by_id(field.source_id)?).filter(|_| field.transform != Transform::Unknown)
        };
        spec.fields().iter().map(column).collect()
    }

    /// `None` if the bytes are no value of the type.
    pub(crate) fn value(&self, bytes: Option<&[u8]>) -> Option<Value> {
        bytes.map_or(Some(Value::Null), |bytes| primitive_value(&single_literal(bytes, &self.stored_as)?, &self.ty))
    }

    pub(crate) fn text(&self, bytes: Option<&[u8]>) -> String {
        let transform = writable(self.field.transform).unwrap_or(api::Transform::Identity);
        display::partition(transform, &self.value(bytes).unwrap_or(Value::Null), &self.ty)
    }
}

/// A file's partition, in a form that is the same before and after a column's type was promoted.
pub(crate) fn identity(columns: &[Option<PartitionColumn>], file: &Entry) -> Vec<Value> {
    let value = |(column, bytes): (&Option<PartitionColumn>, &Option<Box<[u8]>>)| {
        let typed = column.as_ref().and_then(|column| column.value(bytes.as_deref()));
        typed.unwrap_or_else(|| bytes.as_deref().map_or(Value::Null, |bytes| Value::Bytes(bytes.into())))
    };
    columns.iter().zip(&file.partition).map(value).collect()
}

/// A file's partition as `name=value/name=value`.
pub(crate) fn path(columns: &[Option<PartitionColumn>], file: &Entry) -> String {
    let escaped = |text: &str| String::from_iter(byte_serialize(text.as_bytes()));
    let folders = columns.iter().zip(&file.partition).filter_map(|(column, bytes)| {
        let column = column.as_ref()?;
        Some(format!("{}={}", escaped(&column.field.name), escaped(&column.text(bytes.as_deref()))))
    });
    folders.collect::<Vec<_>>().join("/")
}

/// The first format replaces a dropped partition field with one that is always NULL.
pub(crate) fn is_void(column: &Option<PartitionColumn>) -> bool {
    column.as_ref().is_some_and(|column| column.field.transform == Transform::Void)
}

//! Ruling out manifests and data files by their partitions and column bounds.

use iceberg::spec::{ManifestFile, NestedField, PartitionField, PartitionSpec, PrimitiveType, Schema, Transform};
use lakegate_connector::{ColumnInfo, Domain, Expr, Summary, column_domains};
use lakegate_types::{Type, Value};

use crate::entries::Entry;
use crate::transform::{partition_value, project};
use crate::values::{bounds, primitive_value, single_literal};

/// A column that the filters restrict.
pub(crate) struct ColumnTest<'a> {
    field: &'a NestedField,
    pub(crate) column: &'a ColumnInfo,
    domain: Domain,
}

/// What a [`ColumnTest`] leaves to one field of a partition spec.
pub(crate) struct PartitionTest<'a> {
    place: usize,
    pub(crate) transform: Transform,
    pub(crate) source: &'a ColumnTest<'a>,
    stored_as: PrimitiveType,
    domain: Domain,
}

impl<'a> ColumnTest<'a> {
    pub(crate) fn all(filters: &[Expr], schema: &'a Schema, columns: &'a [ColumnInfo]) -> Vec<Self> {
        let fields = schema.as_struct().fields();
        let test = |(position, domain)| {
            Some(Self { field: fields.get::<usize>(position)?, column: columns.get(position)?, domain })
        };
        column_domains(filters).into_iter().filter_map(test).collect()
    }

    pub(crate) fn admits(&self, file: &Entry) -> bool {
        let Some(metrics) = file.metrics(self.field.id) else { return true };
        let [min, max] = bounds(metrics, self.field, &self.column.ty);
        Summary::counted(&min, &max, &self.column.ty, metrics.nulls, file.rows).may_overlap(&self.domain)
    }
}

impl<'a> PartitionTest<'a> {
    pub(crate) fn all(tests: &'a [ColumnTest<'a>], spec: &PartitionSpec) -> Vec<Self> {
        let test = |(place, field): (usize, &PartitionField)| {
            let source = tests.iter().find(|test| test.field.id == field.source_id)?;
            let (transform, source_type) = (field.transform, &source.field.field_type);
            let domain = project(transform, &source.domain, &source.column.ty, source_type.as_primitive_type()?)?;
            let stored_as = transform.result_type(source_type).ok()?.as_primitive_type()?.clone();
            Some(Self { place, transform, source, stored_as, domain })
        };
        spec.fields().iter().enumerate().filter_map(test).collect()
    }

    pub(crate) fn admits_manifest(&self, manifest: &ManifestFile) -> bool {
        let Some(summary) = manifest.partitions.as_ref().and_then(|fields| fields.get(self.place)) else { return true };
        let [min, max] = [&summary.lower_bound, &summary.upper_bound].map(|bytes| {
            // Iceberg's Java library orders UUIDs as signed numbers here.
            let bytes = bytes.as_ref().filter(|_| self.stored_as != PrimitiveType::Uuid);
            bytes.and_then(|bytes| self.value(bytes)).unwrap_or(Value::Null)
        });
        Summary::new(&min, &max, self.value_type(), summary.contains_null).may_overlap(&self.domain)
    }

    pub(crate) fn admits_file(&self, file: &Entry) -> bool {
        let value = file.partition.get(self.place).and_then(|value| match value {
            Some(bytes) => self.value(bytes),
            None => Some(Value::Null),
        });
        value.is_none_or(|value| Summary::constant(&value, self.value_type()).may_overlap(&self.domain))
    }

    fn value(&self, bytes: &[u8]) -> Option<Value> {
        let literal = &single_literal(bytes, &self.stored_as)?;
        match self.transform {
            Transform::Identity => primitive_value(literal, self.value_type()),
            _ => partition_value(literal),
        }
    }

    /// Other transforms' values compare as they are, whatever the column's type.
    fn value_type(&self) -> &Type {
        if self.transform == Transform::Identity { &self.source.column.ty } else { &Type::Unknown }
    }
}

//! Judging manifests and files by their partitions, column bounds and paths.

use iceberg::spec::{ManifestFile, PartitionField, PartitionSpec, PrimitiveType, TableMetadata, Transform};
use lakegate_connector::{ColumnInfo, Domain, Summary};
use lakegate_types::{Type, Value};

use crate::entries::Entry;
use crate::origin::{FieldPath, Origin};
use crate::partition::{self, PartitionColumn};
use crate::transform::{partition_value, project};
use crate::values::{bounds, single_literal};

/// Something that is recorded for each file, and the values that a filter leaves to it.
pub(crate) struct Test<'a> {
    pub(crate) subject: Subject<'a>,
    pub(crate) column: &'a ColumnInfo,
    pub(crate) domain: Domain,
}

pub(crate) enum Subject<'a> {
    /// The field at this place in the spec.
    Partition(usize, PartitionColumn),
    Bounds(&'a FieldPath),
    PartitionPath(Vec<Option<PartitionColumn>>),
    Path,
}

/// Tests with equal keys see the same in a manifest.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum SubjectKey {
    Partition(usize, Type),
    Bounds(i32, Type),
}

impl<'a> Test<'a> {
    /// Those that a file of `spec` passes if it has a row whose `column` is in `domain`. Partitions come first.
    pub(crate) fn all(
        origin: &'a Origin,
        column: &'a ColumnInfo,
        domain: &Domain,
        metadata: &TableMetadata,
        spec: &PartitionSpec,
    ) -> Vec<Self> {
        let direct = |subject| Self { subject, column, domain: domain.clone() };
        let path = match origin {
            Origin::Field(path) => path,
            Origin::Path => return vec![direct(Subject::Path)],
            Origin::Partition => return vec![direct(Subject::PartitionPath(PartitionColumn::all(metadata, spec)))],
            _ => return Vec::new(),
        };
        let projected = |(place, field): (usize, &PartitionField)| {
            let primitive = path.field.field_type.as_primitive_type().filter(|_| field.source_id == path.field.id)?;
            let domain = project(field.transform, domain, &column.ty, primitive)?;
            Some(Self { subject: Subject::Partition(place, PartitionColumn::new(field, &path.field)?), column, domain })
        };
        spec.fields().iter().enumerate().filter_map(projected).chain([direct(Subject::Bounds(path))]).collect()
    }

    /// `None` if what it sees is not worth keeping.
    pub(crate) fn key(&self) -> Option<SubjectKey> {
        match &self.subject {
            Subject::Partition(place, partition) => Some(SubjectKey::Partition(*place, partition.ty.clone())),
            Subject::Bounds(path) => Some(SubjectKey::Bounds(path.field.id, self.column.ty.clone())),
            Subject::PartitionPath(_) | Subject::Path => None,
        }
    }

    pub(crate) fn admits_manifest(&self, manifest: &ManifestFile) -> bool {
        let Subject::Partition(place, partition) = &self.subject else { return true };
        let Some(summary) = manifest.partitions.as_ref().and_then(|fields| fields.get(*place)) else { return true };
        let [min, max] = [&summary.lower_bound, &summary.upper_bound].map(|bytes| {
            // Iceberg's Java library orders UUIDs as signed numbers here.
            let bytes = bytes.as_ref().filter(|_| partition.stored_as != PrimitiveType::Uuid);
            bytes.and_then(|bytes| comparable(partition, bytes)).unwrap_or(Value::Null)
        });
        Summary::new(&min, &max, comparable_type(partition), summary.contains_null).may_overlap(&self.domain)
    }

    pub(crate) fn admits(&self, file: &Entry) -> bool {
        self.summary(file).may_overlap(&self.domain)
    }

    pub(crate) fn summary(&self, file: &Entry) -> Summary {
        let ty = &self.column.ty;
        match &self.subject {
            Subject::Partition(place, partition) => {
                let value = file.partition.get(*place).and_then(|value| match value {
                    Some(bytes) => comparable(partition, bytes),
                    None => Some(Value::Null),
                });
                value.map_or(Summary::UNKNOWN, |value| Summary::constant(&value, comparable_type(partition)))
            }
            Subject::Bounds(path) => {
                let metrics = path.metrics(file);
                let [min, max] = bounds(&metrics, &path.field, ty);
                Summary::counted(&min, &max, ty, metrics.nulls, file.rows)
            }
            Subject::PartitionPath(columns) => Summary::constant(&Value::text(partition::path(columns, file)), ty),
            Subject::Path => Summary::constant(&Value::text(&*file.path), ty),
        }
    }
}

/// A partition's value in the form of a projected domain's.
fn comparable(partition: &PartitionColumn, bytes: &[u8]) -> Option<Value> {
    match partition.field.transform {
        Transform::Identity => partition.value(Some(bytes)),
        _ => partition_value(&single_literal(bytes, &partition.stored_as)?),
    }
}

/// Other transforms' values compare as they are, whatever the column's type.
fn comparable_type(partition: &PartitionColumn) -> &Type {
    if partition.field.transform == Transform::Identity { &partition.ty } else { &Type::Unknown }
}

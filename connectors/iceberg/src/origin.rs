//! Where each of a table's columns comes from: a field of the schema, or one of the hidden columns.

use iceberg::spec::{self, FormatVersion, NestedField, NestedFieldRef, Schema};
use lakegate_connector::ColumnInfo;
use lakegate_types::Type;

use crate::entries::Entry;
use crate::metrics::Metrics;

#[derive(Clone, PartialEq)]
pub(crate) enum Origin {
    Field(FieldPath),
    Partition,
    Path,
    ModifiedTime,
    /// Trino has no such column. It locates the rows to delete.
    Position,
    RowId,
    LastUpdated,
}

/// A column, or a field that is inside nothing but rows.
#[derive(Clone, PartialEq)]
pub(crate) struct FieldPath {
    /// The outermost comes first.
    pub(crate) parents: Vec<NestedFieldRef>,
    pub(crate) field: NestedFieldRef,
}

impl Origin {
    pub(crate) fn field(&self) -> Option<&FieldPath> {
        if let Self::Field(path) = self { Some(path) } else { None }
    }

    /// One for each of `columns`, which are those of `schema`, and for each hidden column that this adds to them.
    pub(crate) fn all(schema: &Schema, version: FormatVersion, columns: &mut Vec<ColumnInfo>) -> Vec<Self> {
        let mut origins: Vec<_> = FieldPath::columns(schema).map(Self::Field).collect();
        let lineage = [
            ("$row_id", Type::Bigint, Self::RowId),
            ("$last_updated_sequence_number", Type::Bigint, Self::LastUpdated),
        ];
        let of_files = [
            ("$partition", Type::VARCHAR, Self::Partition),
            ("$path", Type::VARCHAR, Self::Path),
            ("$file_modified_time", Type::TimestampTz(3), Self::ModifiedTime),
            (ColumnInfo::ROW_POSITION, Type::Bigint, Self::Position),
        ];
        for (name, ty, origin) in lineage.into_iter().filter(|_| version >= FormatVersion::V3).chain(of_files) {
            // A column of the table's own keeps its name.
            let mut name = name.to_owned();
            while columns.iter().any(|column| column.name == name) {
                name.push('$');
            }
            columns.push(ColumnInfo { hidden: true, ..ColumnInfo::new(name, ty) });
            origins.push(origin);
        }
        origins
    }
}

impl FieldPath {
    fn columns(schema: &Schema) -> impl Iterator<Item = Self> {
        schema.as_struct().fields().iter().map(|field| Self { parents: Vec::new(), field: field.clone() })
    }

    pub(crate) fn find(schema: &Schema, id: i32) -> Option<Self> {
        Self::columns(schema).find_map(|column| column.search(id))
    }

    fn search(self, id: i32) -> Option<Self> {
        if self.field.id == id {
            return Some(self);
        }
        (0..).map_while(|index| self.child(index)).find_map(|child| child.search(id))
    }

    pub(crate) fn child(&self, index: usize) -> Option<Self> {
        let spec::Type::Struct(row) = &*self.field.field_type else { return None };
        let field = row.fields().get(index)?.clone();
        Some(Self { parents: self.parents.iter().chain([&self.field]).cloned().collect(), field })
    }

    /// The outermost comes first.
    pub(crate) fn steps(&self) -> impl DoubleEndedIterator<Item = &NestedField> {
        self.parents.iter().chain([&self.field]).map(AsRef::as_ref)
    }

    pub(crate) fn metrics<'a>(&self, file: &'a Entry) -> Metrics<'a> {
        let metrics = file.metrics.get(self.field.id).unwrap_or_default();
        // Some writers count a nested field's NULLs only in the rows where its parents are not NULL.
        let counts_all_rows = self.parents.is_empty() || metrics.values == Some(file.rows);
        Metrics { nulls: metrics.nulls.filter(|_| counts_all_rows), ..metrics }
    }
}

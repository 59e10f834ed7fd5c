//! Trino's types as Iceberg's, with ids for their fields.

use std::collections::HashSet;

use iceberg::spec::{
    self, FormatVersion, ListType, MapType, NestedField, PrimitiveType, Schema, StructType, TableMetadata, Transform,
};
use lakegate_connector::ColumnInfo;
use lakegate_types::{Result, Type, bail, error};

/// Makes the fields of one table.
pub(super) struct Fields {
    pub(super) last_id: i32,
    pub(super) version: FormatVersion,
}

impl Fields {
    /// The schema of a new table, or of one that replaces `old`.
    pub(super) fn schema(&mut self, columns: &[ColumnInfo], old: Option<&TableMetadata>) -> Result<Schema> {
        let mut fields = Vec::new();
        for column in columns {
            let id = old.and_then(|old| self.former_id(column, old)).unwrap_or_else(|| self.next_id());
            let ty = self.iceberg_type(&column.ty)?;
            let field = NestedField::new(id, &column.name, ty, !column.nullable);
            fields.push(NestedField { doc: column.comment.clone(), ..field }.into());
        }
        let schema = Schema::builder().with_fields(fields).build();
        schema.map_err(|cause| error!(NotSupported, "Iceberg cannot store these columns: {}", cause.message()))
    }

    /// A plain column keeps its id if it keeps its type. So does one that a partition is named after, whatever its
    /// type, because Iceberg's Java library cannot load a table in which that name has another id.
    fn former_id(&self, column: &ColumnInfo, old: &TableMetadata) -> Option<i32> {
        let (ty, schema) = (self.primitive(&column.ty)?, old.current_schema());
        let same = schema.as_struct().field_by_name(&column.name);
        let same = same.filter(|field| field.field_type.as_primitive_type() == Some(&ty)).map(|field| field.id);
        let mut partitions = old.partition_specs_iter().flat_map(|spec| spec.fields());
        let partition = partitions.find(|field| field.name == column.name && field.transform == Transform::Identity);
        let is_free = |id: &i32| schema.name_by_field_id(*id).is_none_or(|name| name == column.name);
        same.or(partition.map(|field| field.source_id).filter(is_free))
    }

    pub(super) fn optional(&mut self, name: &str, ty: &Type) -> Result<NestedField> {
        Ok(NestedField::optional(self.next_id(), name, self.iceberg_type(ty)?))
    }

    fn next_id(&mut self) -> i32 {
        self.last_id = self.last_id.saturating_add(1);
        self.last_id
    }

    pub(super) fn iceberg_type(&mut self, ty: &Type) -> Result<spec::Type> {
        Ok(match ty {
            Type::Array(element) => spec::Type::List(ListType::new(self.optional("element", element)?.into())),
            Type::Map(key, value) => {
                let key = NestedField { required: true, ..self.optional("key", key)? };
                spec::Type::Map(MapType::new(key.into(), self.optional("value", value)?.into()))
            }
            Type::Row(_) => {
                let fields = named_fields(ty)?.into_iter().map(|(name, ty)| self.optional(name, ty).map(Into::into));
                spec::Type::Struct(StructType::new(fields.collect::<Result<_>>()?))
            }
            _ => self.primitive(ty).ok_or_else(|| error!(NotSupported, "Type not supported for Iceberg: {ty}"))?.into(),
        })
    }

    /// A type that Iceberg lacks becomes the nearest that it has, as in Trino.
    fn primitive(&self, ty: &Type) -> Option<PrimitiveType> {
        let has_nanoseconds = self.version >= FormatVersion::V3;
        Some(match *ty {
            Type::Boolean => PrimitiveType::Boolean,
            Type::Tinyint | Type::Smallint | Type::Integer => PrimitiveType::Int,
            Type::Bigint => PrimitiveType::Long,
            Type::Real => PrimitiveType::Float,
            Type::Double => PrimitiveType::Double,
            Type::Decimal { precision, scale } => {
                PrimitiveType::Decimal { precision: precision.into(), scale: scale.into() }
            }
            Type::Varchar(_) | Type::Char(_) => PrimitiveType::String,
            Type::Varbinary => PrimitiveType::Binary,
            Type::Uuid => PrimitiveType::Uuid,
            Type::Date => PrimitiveType::Date,
            Type::Time(_) => PrimitiveType::Time,
            Type::Timestamp(7..) if has_nanoseconds => PrimitiveType::TimestampNs,
            Type::Timestamp(_) => PrimitiveType::Timestamp,
            Type::TimestampTz(7..) if has_nanoseconds => PrimitiveType::TimestamptzNs,
            Type::TimestampTz(_) => PrimitiveType::Timestamptz,
            _ => return None,
        })
    }
}

/// The fields of a row type, each of which must have a name of its own.
pub(super) fn named_fields(row: &Type) -> Result<Vec<(&str, &Type)>> {
    let Type::Row(fields) = row else { return Ok(Vec::new()) };
    let (mut names, mut named) = (HashSet::new(), Vec::new());
    for field in fields.iter() {
        let Some(name) = &field.name else { bail!(NotSupported, "Row type field does not have a name: {row}") };
        if !names.insert(name.to_lowercase()) {
            bail!(DuplicateColumnName, "Field name '{}' specified more than once", name.to_lowercase());
        }
        named.push((name.as_str(), &field.ty));
    }
    Ok(named)
}

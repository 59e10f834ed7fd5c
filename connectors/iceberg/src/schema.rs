//! An Iceberg schema as Trino's columns, and as fields for the scan to find.

use std::collections::{HashMap, HashSet};

use iceberg::spec::{self, MappedField, NameMapping, NestedField, PrimitiveType, Schema, TableMetadata};
use lakegate_connector::{ColumnInfo, FileField};
use lakegate_types::{Result, Type, Value, bail, error};

use crate::values::literal_value;

const NAME_MAPPING: &str = "schema.name-mapping.default";

pub(crate) fn columns(schema: &Schema, table: &str) -> Result<Vec<ColumnInfo>> {
    let mut names = HashSet::new();
    let mut columns = Vec::new();
    for field in schema.as_struct().fields() {
        let name = field.name.to_lowercase();
        if !names.insert(name.clone()) {
            bail!(NotSupported, "Iceberg table {table} has columns whose names differ only in case: {name}");
        }
        let ty = trino_type(&field.field_type).map_err(|ty| {
            error!(
                NotSupported,
                "Column '{name}' of Iceberg table {table} uses the type {ty}, which Lakegate cannot read"
            )
        })?;
        columns.push(ColumnInfo { nullable: !field.required, comment: field.doc.clone(), ..ColumnInfo::new(name, ty) });
    }
    Ok(columns)
}

/// The error is the part that Trino's types cannot express.
pub(crate) fn trino_type(ty: &spec::Type) -> Result<Type, &spec::Type> {
    Ok(match ty {
        spec::Type::Primitive(primitive) => primitive_type(primitive).ok_or(ty)?,
        spec::Type::List(list) => Type::array(trino_type(&list.element_field.field_type)?),
        spec::Type::Map(map) => {
            Type::map(trino_type(&map.key_field.field_type)?, trino_type(&map.value_field.field_type)?)
        }
        spec::Type::Struct(row) if !row.fields().is_empty() => {
            let fields = row.fields().iter().map(|field| Ok((field.name.as_str(), trino_type(&field.field_type)?)));
            Type::named_row(fields.collect::<Result<Vec<_>, &spec::Type>>()?)
        }
        spec::Type::Struct(_) | spec::Type::Variant(_) => return Err(ty),
    })
}

pub(crate) fn primitive_type(ty: &PrimitiveType) -> Option<Type> {
    Some(match *ty {
        PrimitiveType::Boolean => Type::Boolean,
        PrimitiveType::Int => Type::Integer,
        PrimitiveType::Long => Type::Bigint,
        PrimitiveType::Float => Type::Real,
        PrimitiveType::Double => Type::Double,
        PrimitiveType::Decimal { precision: precision @ 1..=38, scale } if scale <= precision => {
            Type::decimal(precision as u8, scale as u8)
        }
        PrimitiveType::Decimal { .. } => return None,
        PrimitiveType::Date => Type::Date,
        PrimitiveType::Time => Type::Time(6),
        PrimitiveType::Timestamp => Type::Timestamp(6),
        PrimitiveType::Timestamptz => Type::TimestampTz(6),
        PrimitiveType::TimestampNs => Type::Timestamp(9),
        PrimitiveType::TimestamptzNs => Type::TimestampTz(9),
        PrimitiveType::String => Type::VARCHAR,
        PrimitiveType::Uuid => Type::Uuid,
        PrimitiveType::Fixed(_) | PrimitiveType::Binary => Type::Varbinary,
    })
}

/// What each field may be called in a file that has no field ids.
pub(crate) type Names = HashMap<i32, Vec<String>>;

pub(crate) fn mapped_names(metadata: &TableMetadata) -> Result<Names> {
    let mut names = HashMap::new();
    if let Some(json) = metadata.properties().get(NAME_MAPPING) {
        let mapping: NameMapping = serde_json::from_str(json)
            .map_err(|cause| error!(IcebergInvalidMetadata, "The table's {NAME_MAPPING} is invalid: {cause}"))?;
        mapping.fields().iter().for_each(|field| add_names(field, &mut names));
    }
    Ok(names)
}

fn add_names(field: &MappedField, names: &mut Names) {
    names.extend(field.field_id().map(|id| (id, field.names().to_vec())));
    field.fields().iter().for_each(|field| add_names(field, names));
}

/// The fields directly inside one.
pub(crate) fn parts(field: &NestedField) -> Vec<&spec::NestedFieldRef> {
    match &*field.field_type {
        spec::Type::Struct(row) => row.fields().iter().collect(),
        spec::Type::List(list) => vec![&list.element_field],
        spec::Type::Map(map) => vec![&map.key_field, &map.value_field],
        spec::Type::Primitive(_) | spec::Type::Variant(_) => Vec::new(),
    }
}

pub(crate) fn file_field(field: &NestedField, ty: &Type, names: &Names) -> Result<FileField> {
    let children = parts(field).into_iter().zip(ty.children()).map(|(field, ty)| file_field(field, ty, names));
    let children: Vec<_> = children.collect::<Result<_>>()?;
    let default = match (&field.initial_default, ty) {
        (_, Type::Row(_)) => return Ok(row_field(field, children, names)),
        (None, _) => Value::Null,
        (Some(literal), _) => literal_value(Some(literal), ty)
            .ok_or_else(|| error!(IcebergInvalidMetadata, "The default of '{}' is no value of {ty}", field.name))?,
    };
    Ok(FileField { id: field.id, names: names.get(&field.id).cloned().unwrap_or_default(), default, children })
}

/// A row with these of its fields. Its default says only that it is not NULL, and its fields have their own.
pub(crate) fn row_field(field: &NestedField, children: Vec<FileField>, names: &Names) -> FileField {
    let defaults = || Value::List(children.iter().map(|child| child.default.clone()).collect());
    let default = if field.initial_default.is_some() { defaults() } else { Value::Null };
    FileField { id: field.id, names: names.get(&field.id).cloned().unwrap_or_default(), default, children }
}

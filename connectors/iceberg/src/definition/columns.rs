//! Schema evolution. A field keeps its id through every change, and no id is used twice.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::TableUpdate;
use iceberg::spec::{
    self, ListType, MapType, NestedField, NestedFieldRef, PrimitiveType, Schema, StructType, TableMetadata,
    TableMetadataBuilder,
};
use lakegate_connector::{ColumnInfo, ColumnPosition};
use lakegate_types::{Error, Result, Type, bail, error};

use super::layout;
use super::properties::BLOOM_FILTER_PREFIX;
use super::types::{Fields, named_fields};

/// Table properties whose names end in a column's.
const COLUMN_PROPERTIES: [&str; 2] = [BLOOM_FILTER_PREFIX, "write.metadata.metrics.column."];

type Updates = Result<Vec<TableUpdate>>;
type Edit<'a> = dyn FnMut(&mut NestedField) -> Result<()> + 'a;

pub(super) fn add(table: &TableMetadata, parent: &[String], column: &ColumnInfo, position: &ColumnPosition) -> Updates {
    if !column.nullable {
        bail!(NotSupported, "This connector does not support adding not null columns");
    }
    let added = NestedField { doc: column.comment.clone(), ..new_fields(table).optional(&column.name, &column.ty)? };
    edit_row(table, parent, &mut |fields| {
        check_unused(fields, &column.name)?;
        let place = match position {
            ColumnPosition::First => 0,
            ColumnPosition::After(name) => place_of(fields, name)? + 1,
            ColumnPosition::Last => fields.len(),
        };
        fields.insert(place, added.clone().into());
        Ok(())
    })
}

pub(super) fn remove(table: &TableMetadata, path: &[String]) -> Updates {
    let (name, parent) = path.split_last().ok_or_else(|| missing(""))?;
    edit_row(table, parent, &mut |fields| {
        fields.remove(place_of(fields, name)?);
        if fields.is_empty() {
            bail!(NotSupported, "Cannot drop the only field in a table or a row type");
        }
        Ok(())
    })
}

pub(super) fn rename(table: &TableMetadata, path: &[String], to: &str) -> Updates {
    let (name, parent) = path.split_last().ok_or_else(|| missing(""))?;
    edit_row(table, parent, &mut |fields| {
        check_unused(fields, to)?;
        let place = place_of(fields, name)?;
        Arc::make_mut(&mut fields[place]).name = to.to_owned();
        Ok(())
    })
}

pub(super) fn set_type(table: &TableMetadata, path: &[String], ty: &Type) -> Updates {
    edit(table, path, &mut |field| {
        *field = retyped(field, ty, &mut new_fields(table))?;
        Ok(())
    })
}

/// Changes the field at `path`. An empty one gives the table itself, as a row.
pub(super) fn edit(table: &TableMetadata, path: &[String], change: &mut Edit<'_>) -> Updates {
    let old = table.current_schema();
    let mut root = NestedField::required(0, "", old.as_struct().clone().into());
    edit_within(&mut root, path, change)?;
    let fields = children(&root.field_type);
    let schema = Schema::builder().with_fields(fields).with_identifier_field_ids(old.identifier_field_ids()).build();
    let schema =
        schema.map_err(|cause| error!(IcebergCommitError, "Failed to change the schema: {}", cause.message()))?;
    check_sources_remain(table, &schema)?;
    layout::check_partition_names(table, &schema)?;
    let mut updates = column_properties(table, &schema);
    updates.push(TableUpdate::AddSchema { schema });
    updates.push(TableUpdate::SetCurrentSchema { schema_id: TableMetadataBuilder::LAST_ADDED });
    Ok(updates)
}

fn edit_row(
    table: &TableMetadata,
    path: &[String],
    change: &mut dyn FnMut(&mut Vec<NestedFieldRef>) -> Result<()>,
) -> Updates {
    edit(table, path, &mut |row| {
        if !row.field_type.is_struct() {
            bail!(NotSupported, "Field '{}' is not a row", path.join("."));
        }
        let mut fields = children(&row.field_type);
        change(&mut fields)?;
        set_children(row, fields)
    })
}

fn edit_within(field: &mut NestedField, path: &[String], change: &mut Edit<'_>) -> Result<()> {
    let Some((name, rest)) = path.split_first() else { return change(field) };
    let mut fields = children(&field.field_type);
    let place = place_of(&fields, name)?;
    edit_within(Arc::make_mut(&mut fields[place]), rest, change)?;
    set_children(field, fields)
}

fn children(ty: &spec::Type) -> Vec<NestedFieldRef> {
    match ty {
        spec::Type::Struct(row) => row.fields().to_vec(),
        spec::Type::List(list) => vec![list.element_field.clone()],
        spec::Type::Map(map) => vec![map.key_field.clone(), map.value_field.clone()],
        spec::Type::Primitive(_) | spec::Type::Variant(_) => Vec::new(),
    }
}

fn set_children(field: &mut NestedField, fields: Vec<NestedFieldRef>) -> Result<()> {
    *field.field_type = match (&*field.field_type, &fields[..]) {
        (spec::Type::List(_), [element]) => spec::Type::List(ListType::new(element.clone())),
        (spec::Type::Map(map), [key, _]) if *key != map.key_field => {
            bail!(IcebergCommitError, "Failed to change the schema: Cannot update map keys: {}", field.name)
        }
        (spec::Type::Map(_), [key, value]) => spec::Type::Map(MapType::new(key.clone(), value.clone())),
        _ => StructType::new(fields).into(),
    };
    Ok(())
}

/// Rows are matched by their fields' names, so this also adds, drops and reorders fields.
fn retyped(field: &NestedField, ty: &Type, new: &mut Fields) -> Result<NestedField> {
    let (mut result, old) = (field.clone(), children(&field.field_type));
    let wanted = match (&*field.field_type, ty) {
        (spec::Type::Struct(_), Type::Row(_)) => named_fields(ty)?,
        (spec::Type::List(_), Type::Array(element)) => vec![("element", &**element)],
        (spec::Type::Map(_), Type::Map(key, value)) => vec![("key", &**key), ("value", &**value)],
        (from, _) => return promoted(field, from, new.iceberg_type(ty)?),
    };
    let fields = wanted.into_iter().map(|(name, ty)| match place_of(&old, name) {
        Ok(place) => retyped(&old[place], ty, new).map(Arc::new),
        Err(_) => new.optional(name, ty).map(Arc::new),
    });
    set_children(&mut result, fields.collect::<Result<_>>()?)?;
    Ok(result)
}

fn promoted(field: &NestedField, from: &spec::Type, to: spec::Type) -> Result<NestedField> {
    use PrimitiveType::{Decimal, Double, Float, Int, Long};
    use spec::PrimitiveLiteral as Stored;
    let allowed = match (from.as_primitive_type(), to.as_primitive_type()) {
        (Some(Int), Some(Long)) | (Some(Float), Some(Double)) => true,
        (Some(Decimal { precision: narrow, scale: old }), Some(Decimal { precision, scale })) => {
            narrow <= precision && old == scale
        }
        _ => *from == to,
    };
    if !allowed {
        let name = &field.name;
        bail!(IcebergCommitError, "Failed to set column type: Cannot change column type: {name}: {from} -> {to}");
    }
    let widened = |default: &Option<spec::Literal>| match (default, to.as_primitive_type()) {
        (Some(spec::Literal::Primitive(Stored::Int(number))), Some(Long)) => Some(spec::Literal::long(*number)),
        (Some(spec::Literal::Primitive(Stored::Float(number))), Some(Double)) => Some(spec::Literal::double(number.0)),
        _ => default.clone(),
    };
    let (initial_default, write_default) = (widened(&field.initial_default), widened(&field.write_default));
    Ok(NestedField { field_type: Box::new(to), initial_default, write_default, ..field.clone() })
}

/// Files are laid out by these fields, and other engines fail on a table that has lost one.
fn check_sources_remain(table: &TableMetadata, schema: &Schema) -> Result<()> {
    let dropped = |id: i32| table.current_schema().name_by_field_id(id).filter(|_| schema.field_by_id(id).is_none());
    let partitioned = |spec: &Arc<spec::PartitionSpec>| spec.fields().iter().find_map(|field| dropped(field.source_id));
    if let Some(name) = partitioned(table.default_partition_spec()) {
        bail!(NotSupported, "Cannot drop partition field: {name}");
    }
    if let Some(name) = table.default_sort_order().fields.iter().find_map(|field| dropped(field.source_id)) {
        bail!(NotSupported, "Cannot drop sort field: {name}");
    }
    if let Some(name) = table.partition_specs_iter().find_map(partitioned) {
        bail!(NotSupported, "Cannot drop column which is used by an old partition spec: {name}");
    }
    Ok(())
}

/// A column's properties follow it to its new name, and go when it does.
fn column_properties(table: &TableMetadata, schema: &Schema) -> Vec<TableUpdate> {
    let (mut removals, mut updates) = (Vec::new(), HashMap::new());
    for (key, value) in table.properties() {
        for prefix in COLUMN_PROPERTIES {
            let Some(name) = key.strip_prefix(prefix) else { continue };
            let Some(id) = table.current_schema().field_id_by_name(name) else { continue };
            if schema.name_by_field_id(id) != Some(name) {
                removals.push(key.clone());
                updates.extend(schema.name_by_field_id(id).map(|name| (format!("{prefix}{name}"), value.clone())));
            }
        }
    }
    vec![TableUpdate::RemoveProperties { removals }, TableUpdate::SetProperties { updates }]
}

fn new_fields(table: &TableMetadata) -> Fields {
    Fields { last_id: table.last_column_id(), version: table.format_version() }
}

fn place_of(fields: &[NestedFieldRef], name: &str) -> Result<usize> {
    let lower = name.to_lowercase();
    fields.iter().position(|field| field.name.to_lowercase() == lower).ok_or_else(|| missing(name))
}

fn check_unused(fields: &[NestedFieldRef], name: &str) -> Result<()> {
    if place_of(fields, name).is_ok() {
        bail!(ColumnAlreadyExists, "Field '{name}' already exists");
    }
    Ok(())
}

fn missing(name: &str) -> Error {
    error!(ColumnNotFound, "Field '{name}' does not exist")
}

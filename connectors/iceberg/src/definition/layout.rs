//! The `partitioning` and `sorted_by` properties, in Trino's spelling.

use std::collections::HashSet;

use iceberg::spec::{
    FormatVersion, NestedFieldRef, NullOrder, PartitionField, PartitionSpec, Schema, SortDirection, SortField,
    SortOrder, TableMetadata, Transform, UnboundPartitionSpec,
};
use lakegate_types::{Error, Result, bail, error};

/// Partition fields are numbered from 1000.
const NO_PARTITION_ID: i32 = 999;

/// Trino's word for each transform that takes no width, and what it adds to a partition's name.
const TRANSFORMS: [(Transform, &str, &str); 5] = [
    (Transform::Year, "year", "year"),
    (Transform::Month, "month", "month"),
    (Transform::Day, "day", "day"),
    (Transform::Hour, "hour", "hour"),
    (Transform::Void, "void", "null"),
];

/// The spec of a table of `version`. One that has `history` keeps the ids and names of its partition fields.
pub(super) fn partition_spec(
    texts: &[&str],
    schema: &Schema,
    version: FormatVersion,
    history: Option<&TableMetadata>,
) -> Result<Vec<PartitionField>> {
    let known: Vec<_> =
        history.iter().flat_map(|table| table.partition_specs_iter()).flat_map(|spec| spec.fields()).collect();
    let current = history.map_or(&[][..], |table| table.default_partition_spec().fields());
    let mut last_id = history.map_or(NO_PARTITION_ID, TableMetadata::last_partition_id).max(NO_PARTITION_ID);
    let mut fields: Vec<PartitionField> = Vec::new();
    for text in texts {
        let (source_id, transform) = partition_source(text, schema)?;
        let same = |field: &&PartitionField| field.source_id == source_id && field.transform == transform;
        let earlier = known.iter().copied().filter(|_| version > FormatVersion::V1);
        let field = match current.iter().chain(earlier).find(same) {
            Some(field) => field.clone(),
            None => {
                let taken = |name: &str| known.iter().copied().chain(&fields).any(|field| field.name == name);
                last_id = last_id.saturating_add(1);
                PartitionField {
                    source_id,
                    field_id: last_id,
                    name: partition_name(source_id, transform, schema, taken),
                    transform,
                }
            }
        };
        fields.push(field);
    }
    if version == FormatVersion::V1 {
        // In the first format a field keeps its place for ever, and one that is given up only turns void.
        let gone: Vec<_> = current.iter().filter(|field| !fields.contains(field)).collect();
        let voids: Vec<_> = gone.into_iter().map(|field| voided(field, &fields)).collect();
        fields.extend(voids);
        fields.sort_by_key(|field| field.field_id);
        let mut voided = HashSet::new();
        if !fields.iter().filter(|field| field.transform == Transform::Void).all(|field| voided.insert(field.source_id))
        {
            bail!(
                NotSupported,
                "In format 1, Lakegate can drop only one partition field of a column. Set format_version = 2"
            );
        }
    }
    Ok(fields)
}

pub(super) fn bound(fields: Vec<PartitionField>, schema: &Schema) -> Result<UnboundPartitionSpec> {
    let builder = PartitionSpec::builder(schema.clone());
    let spec = builder.add_unbound_fields(fields.into_iter().map(PartitionField::into_unbound));
    let spec = spec.and_then(|builder| builder.build()).map_err(|cause| bad_partitioning(cause.message()))?;
    Ok(spec.into_unbound())
}

/// Iceberg's Java library cannot load a table in which a column has the name of another's partition, even a former one.
pub(super) fn check_partition_names(table: &TableMetadata, schema: &Schema) -> Result<()> {
    for field in table.partition_specs_iter().flat_map(|spec| spec.fields()) {
        if schema.field_id_by_name(&field.name).is_some_and(|id| id != field.source_id) {
            bail!(IcebergCommitError, "Cannot name a column '{}', which a partition is or was called", field.name);
        }
    }
    Ok(())
}

fn voided(field: &PartitionField, others: &[PartitionField]) -> PartitionField {
    let needs_name = field.transform == Transform::Identity || others.iter().any(|other| other.name == field.name);
    let name = if needs_name { format!("{}_{}", field.name, field.field_id) } else { field.name.clone() };
    PartitionField { name, transform: Transform::Void, ..*field }
}

fn partition_name(source_id: i32, transform: Transform, schema: &Schema, taken: impl Fn(&str) -> bool) -> String {
    let column = schema.name_by_field_id(source_id).unwrap_or_default();
    let name = match (transform, TRANSFORMS.iter().find(|(known, ..)| *known == transform)) {
        (_, Some((.., ending))) => format!("{column}_{ending}"),
        (Transform::Bucket(_), _) => format!("{column}_bucket"),
        (Transform::Truncate(_), _) => format!("{column}_trunc"),
        _ => return column.to_owned(),
    };
    let name = match transform {
        Transform::Bucket(width) | Transform::Truncate(width) if taken(&name) => format!("{name}_{width}"),
        _ => name,
    };
    let mut names = std::iter::once(name.clone()).chain((2..u32::MAX).map(|number| format!("{name}_{number}")));
    names.find(|name| !taken(name) && schema.field_by_name(name).is_none()).unwrap_or_default()
}

fn partition_source(text: &str, schema: &Schema) -> Result<(i32, Transform)> {
    let invalid = || bad_partitioning(&format!("Invalid partition field declaration: {text}"));
    let (column, transform) = partition_expression(text).ok_or_else(invalid)?;
    let field =
        source(schema, &column).ok_or_else(|| bad_partitioning(&format!("Cannot find source column: {column}")))?;
    // Only fields of a plain type, outside any array or map, have an accessor.
    if schema.accessor_by_field_id(field.id).is_none() {
        return Err(bad_partitioning(&format!("Cannot partition by non-primitive source field: {column}")));
    }
    Ok((field.id, transform))
}

fn partition_expression(text: &str) -> Option<(String, Transform)> {
    let (name, rest) = identifier(text)?;
    if rest.is_empty() {
        return Some((name, Transform::Identity));
    }
    let (column, rest) = identifier(rest.strip_prefix('(')?.strip_suffix(')')?)?;
    let width = || rest.strip_prefix(',')?.trim().parse::<i32>().ok().filter(|width| *width > 0).map(i32::unsigned_abs);
    let transform = match name.as_str() {
        "bucket" => Transform::Bucket(width()?),
        "truncate" => Transform::Truncate(width()?),
        _ => TRANSFORMS.iter().find(|(_, word, _)| *word == name && rest.is_empty())?.0,
    };
    Some((column, transform))
}

fn bad_partitioning(reason: &str) -> Error {
    error!(InvalidTableProperty, "Unable to parse partitioning value: {reason}")
}

pub(super) fn sort_order(texts: &[&str], schema: &Schema) -> Result<SortOrder> {
    let mut fields = Vec::new();
    for text in texts {
        let Some((column, direction, null_order)) = sort_expression(text) else {
            bail!(InvalidTableProperty, "Unable to parse sort field: [{text}]");
        };
        let Some(field) = source(schema, &column).filter(|field| field.field_type.is_primitive()) else {
            bail!(InvalidTableProperty, "Invalid sorted_by definition: '{column}' is no column of a plain type");
        };
        if schema.as_struct().field_by_id(field.id).is_none() {
            bail!(ColumnNotFound, "Column not found: {column}");
        }
        fields.push(SortField { source_id: field.id, transform: Transform::Identity, direction, null_order });
    }
    Ok(SortOrder { order_id: (!fields.is_empty()).into(), fields })
}

fn sort_expression(text: &str) -> Option<(String, SortDirection, NullOrder)> {
    let (column, rest) = identifier(text)?;
    let rest = rest.to_lowercase();
    let words: Vec<_> = rest.split_whitespace().collect();
    let (direction, usual, words) = match &words[..] {
        ["desc", words @ ..] => (SortDirection::Descending, NullOrder::Last, words),
        ["asc", words @ ..] | words => (SortDirection::Ascending, NullOrder::First, words),
    };
    let nulls = match words {
        [] => usual,
        ["nulls", "first"] => NullOrder::First,
        ["nulls", "last"] => NullOrder::Last,
        _ => return None,
    };
    Some((column, direction, nulls))
}

/// Other engines' columns may have capitals, which Trino's names lack.
fn source<'a>(schema: &'a Schema, name: &str) -> Option<&'a NestedFieldRef> {
    let folded = || schema.field_by_name_case_insensitive(name).filter(|_| name == name.to_lowercase());
    schema.field_by_name(name).or_else(folded)
}

/// The identifier that `text` starts with, and what follows.
fn identifier(text: &str) -> Option<(String, &str)> {
    let text = text.trim();
    let Some(mut rest) = text.strip_prefix('"') else {
        let (name, rest) =
            text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len()));
        let name = name.to_lowercase();
        return is_plain(&name).then(|| (name, rest.trim_start()));
    };
    let mut name = String::new();
    loop {
        let (part, after) = rest.split_once('"')?;
        name.push_str(part);
        let Some(more) = after.strip_prefix('"') else { return Some((name, after.trim_start())) };
        name.push('"');
        rest = more;
    }
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
}

fn quoted(schema: &Schema, id: i32) -> String {
    let name = schema.name_by_field_id(id).unwrap_or_default();
    if is_plain(name) { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

pub(super) fn partitioning_texts(table: &TableMetadata) -> Vec<String> {
    let spec = table.default_partition_spec();
    let text = |field: &PartitionField| {
        let column = quoted(table.current_schema(), field.source_id);
        match field.transform {
            Transform::Identity => column,
            Transform::Bucket(width) => format!("bucket({column}, {width})"),
            Transform::Truncate(width) => format!("truncate({column}, {width})"),
            other => format!("{other}({column})"),
        }
    };
    if spec.is_unpartitioned() { Vec::new() } else { spec.fields().iter().map(text).collect() }
}

/// Empty for an order by transforms, which Trino cannot spell.
pub(crate) fn sorting_texts(table: &TableMetadata) -> Vec<String> {
    let texts = table.default_sort_order().fields.iter().map(|field| {
        let direction = if field.direction == SortDirection::Ascending { "ASC" } else { "DESC" };
        let nulls = if field.null_order == NullOrder::First { "FIRST" } else { "LAST" };
        let text = format!("{} {direction} NULLS {nulls}", quoted(table.current_schema(), field.source_id));
        (field.transform == Transform::Identity).then_some(text)
    });
    texts.collect::<Option<_>>().unwrap_or_default()
}

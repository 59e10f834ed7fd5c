//! What a write tells the metastore about its rows.

use lakegate_connector::{ColumnInfo, FileSink, Written, WrittenColumn, WrittenFile};
use lakegate_formats::scalar::big_endian;
use lakegate_metastore::{ColumnSummary, Parameters};
use lakegate_types::{Type, Value};

use crate::statistics::ROWS;

/// Counts `files` in, or counts them alone if they are `all` that there is.
pub(super) fn count(parameters: &mut Parameters, files: &[&WrittenFile], all: bool) {
    let sum = |measure: fn(&WrittenFile) -> u64| files.iter().map(|file| measure(file)).sum::<u64>();
    for (name, added) in [(ROWS, sum(|file| file.rows)), ("numFiles", sum(|_| 1)), ("totalSize", sum(|file| file.size))]
    {
        let before = parameters.remove(name).and_then(|text| text.parse::<u64>().ok());
        let total = if all {
            Some(added)
        } else {
            before.filter(|before| *before > 0).map(|before| before.saturating_add(added))
        };
        parameters.extend(total.map(|total| (name.to_owned(), total.to_string())));
    }
    // Hive answers queries from statistics that are marked as accurate.
    parameters.remove("COLUMN_STATS_ACCURATE");
}

/// The positions of the columns whose distinct values are worth a sketch.
pub(super) fn summarized(columns: &[ColumnInfo]) -> Vec<usize> {
    let is_summarized = |ty: &Type| ty.is_numeric() || matches!(ty, Type::Date | Type::Varchar(_) | Type::Char(_));
    (0..columns.len()).filter(|position| is_summarized(&columns[*position].ty)).collect()
}

/// Of a new table.
pub(super) fn summaries(columns: &[ColumnInfo], sink: &FileSink, written: &Written) -> Vec<ColumnSummary> {
    let summary = |(position, (_, distinct)): (&usize, &(_, u64))| {
        let (ColumnInfo { name, ty, .. }, id) = (columns.get(*position)?, sink.fields.get(*position)?.id);
        let parts = written.files.iter().map(|file| file.columns.iter().find(|column| column.field_id == id));
        let parts: Vec<&WrittenColumn> = parts.collect::<Option<_>>()?;
        let least = parts.iter().filter_map(|part| bound(part.lower_bound.as_deref()?, ty)).min();
        let greatest = parts.iter().filter_map(|part| bound(part.upper_bound.as_deref()?, ty)).max();
        let nulls = parts.iter().map(|part| part.nulls).sum::<u64>().cast_signed();
        let distinct = Some(distinct.cast_signed());
        Some(ColumnSummary {
            name: name.clone(),
            ty: ty.clone(),
            nulls,
            distinct,
            bounds: least.zip(greatest),
            mean_lengths: Vec::new(),
        })
    };
    sink.sketches.iter().zip(&written.sketches).filter_map(summary).collect()
}

/// From Iceberg's single-value form.
fn bound(bytes: &[u8], ty: &Type) -> Option<Value> {
    match ty {
        Type::Decimal { .. } => Some(Value::Wide(big_endian(bytes))),
        Type::Real => Some(Value::Float(f32::from_le_bytes(bytes.try_into().ok()?).into())),
        Type::Double => Some(Value::Float(f64::from_le_bytes(bytes.try_into().ok()?))),
        Type::Integer | Type::Date => Some(Value::Int(i32::from_le_bytes(bytes.try_into().ok()?).into())),
        _ if ty.is_integer() => Some(Value::Int(i64::from_le_bytes(bytes.try_into().ok()?))),
        _ => None,
    }
}

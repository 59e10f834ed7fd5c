//! Estimates for the optimizer, from manifests and from the sketches' properties in the table's metadata.

use std::collections::HashMap;
use std::sync::Arc;

use futures::TryStreamExt;
use iceberg::spec::{ManifestContentType, Snapshot, TableMetadata};
use lakegate_connector::{ColumnStatistics, Statistics};
use lakegate_types::{Result, Type, Value};

use crate::entries::Entry;
use crate::manifests::has_live_files;
use crate::origin::FieldPath;
use crate::table::IcebergTable;
use crate::values::bounds;

/// Columns are judged by this many manifests and files at most, so that planning a join does not read what pruning
/// would skip in a huge table.
const MAX_MANIFESTS: usize = 64;
const MAX_FILES: usize = 20_000;

pub(crate) async fn estimate(table: &IcebergTable) -> Result<Statistics> {
    let Some(snapshot) = &table.snapshot else { return Ok(Statistics { rows: Some(0.0), columns: Vec::new() }) };
    let ids = || table.origins.iter().map(|origin| origin.field().map(|path| path.field.id));
    let fields = ids().zip(&table.columns).map(|(id, column)| (id.unwrap_or(-1), column.ty.clone())).collect();
    let key = ((snapshot.manifest_list().to_owned(), snapshot.snapshot_id()), fields);
    let sampled = table.manifests.samples.try_get_with(key, Box::pin(sample(table, snapshot))).await;
    let mut statistics = sampled.map_err(Arc::unwrap_or_clone)?;
    // An analysis changes these without making a snapshot.
    let distinct = distinct_counts(&table.metadata, snapshot);
    for (column, id) in statistics.columns.iter_mut().zip(ids()) {
        column.distinct = id.and_then(|id| distinct.get(&id)).zip(statistics.rows).map(|(count, rows)| count.min(rows));
    }
    Ok(statistics)
}

async fn sample(table: &IcebergTable, snapshot: &Snapshot) -> Result<Statistics> {
    let IcebergTable { manifests, metadata, origins, columns, .. } = table;
    let list = manifests.list(metadata, snapshot).await?;
    let files = list.entries().iter().filter(|file| file.content == ManifestContentType::Data && has_live_files(file));
    let files: Vec<_> = files.collect();
    let listed_rows: Option<f64> =
        files.iter().map(|file| Some(file.added_rows_count? as f64 + file.existing_rows_count? as f64)).sum();
    let listed_files: usize = files
        .iter()
        .flat_map(|file| [file.added_files_count, file.existing_files_count])
        .flatten()
        .map(|count| count as usize)
        .sum();

    // An even sample, since tables grow in the order of some of their columns.
    let stride = files.len().div_ceil(MAX_MANIFESTS).max(listed_files.div_ceil(MAX_FILES)).max(1);
    let ends = |(place, _): &(usize, _)| place % stride == 0 || place + 1 == files.len();
    let mut sample = manifests.read(files.iter().copied().enumerate().filter(ends).map(|(_, file)| file).collect());
    let mut tallies: Vec<_> = origins.iter().map(|_| Tally::default()).collect();
    let mut sampled_rows = 0.0;
    while let Some((_, manifest)) = sample.try_next().await? {
        for file in manifest.iter() {
            sampled_rows += file.rows as f64;
            for ((tally, origin), column) in tallies.iter_mut().zip(origins).zip(columns) {
                origin.field().into_iter().for_each(|path| tally.add(file, path, &column.ty));
            }
        }
    }

    let rows = listed_rows.unwrap_or(sampled_rows * stride as f64);
    let columns = tallies.into_iter().map(|tally| ColumnStatistics {
        distinct: None,
        null_fraction: (tally.counted_rows > 0.0).then(|| tally.nulls / tally.counted_rows),
        bounds: tally.bounds,
        row_bytes: (tally.sized_rows > 0.0).then(|| tally.bytes / tally.sized_rows),
    });
    Ok(Statistics { rows: Some(rows), columns: columns.collect() })
}

#[derive(Default)]
struct Tally {
    /// The rows of the files that count their NULLs.
    counted_rows: f64,
    nulls: f64,
    bounds: Option<(Value, Value)>,
    /// The rows of the files that give the column's size.
    sized_rows: f64,
    bytes: f64,
}

impl Tally {
    fn add(&mut self, file: &Entry, path: &FieldPath, ty: &Type) {
        let metrics = path.metrics(file);
        if let Some(nulls) = metrics.nulls {
            self.counted_rows += file.rows as f64;
            self.nulls += nulls as f64;
        }
        if let Some((stored, growth)) = metrics.size.zip(growth_when_decoded(ty)) {
            self.sized_rows += file.rows as f64;
            self.bytes += stored as f64 * growth;
        }
        let [min, max] = bounds(&metrics, &path.field, ty);
        if !min.is_null() && !max.is_null() {
            self.bounds = Some(match self.bounds.take() {
                Some((least, greatest)) => (least.min(min), greatest.max(max)),
                None => (min, max),
            });
        }
    }
}

/// Manifests have only compressed sizes. These are Trino's guesses, so that both show the same figure.
fn growth_when_decoded(ty: &Type) -> Option<f64> {
    match ty {
        Type::Varchar(_) => Some(2.7),
        Type::Varbinary => Some(1.4),
        _ => None,
    }
}

/// By field id, from the nearest snapshot in the line of `snapshot` that was analysed.
fn distinct_counts(metadata: &TableMetadata, snapshot: &Snapshot) -> HashMap<i32, f64> {
    let analysed = crate::write::nearest_statistics(metadata, Some(snapshot.snapshot_id()));
    let blobs = analysed.into_iter().flat_map(|file| &file.blob_metadata);
    blobs
        .filter_map(|blob| match blob.fields.as_slice() {
            [id] => Some((*id, blob.properties.get("ndv")?.parse::<u64>().ok()? as f64)),
            _ => None,
        })
        .collect()
}

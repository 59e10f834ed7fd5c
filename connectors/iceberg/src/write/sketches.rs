//! Statistics files: a theta sketch of each column's distinct values.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use datasketches::theta::{CompactThetaSketch, ThetaUnionBuilder};
use iceberg::TableUpdate;
use iceberg::puffin::{APACHE_DATASKETCHES_THETA_V1 as THETA, Blob};
use iceberg::spec::{BlobMetadata, Snapshot, StatisticsFile, TableMetadata};
use lakegate_connector::PropertyValues;
use lakegate_types::{Result, Value, bail, error};

use super::commit::Commit;
use super::puffin;
use super::snapshot::ancestry;
use super::summary::TOTAL_RECORDS;
use crate::metadata::Metadata;

pub(crate) const COLUMNS_PROPERTY: &str = "columns";
/// How many statistics files have their sketches listed in the table's metadata. The lists of all would soon make up
/// most of it, and it is written anew by each commit.
const LISTED_FILES: usize = 16;

/// A sketch's bytes and its estimate, by field id.
pub(super) type Sketches = BTreeMap<i32, (Vec<u8>, u64)>;

/// The statistics that hold for the snapshot `id`: its own, or else its nearest ancestor's.
pub(crate) fn nearest_statistics(metadata: &TableMetadata, id: Option<i64>) -> Option<&StatisticsFile> {
    ancestry(metadata, id).find_map(|snapshot| metadata.statistics_for_snapshot(snapshot.snapshot_id()))
}

/// Gives `to` the statistics that hold for `from`, so that they outlive the snapshot that has them.
pub(crate) fn carry_statistics(metadata: &TableMetadata, from: Option<i64>, to: i64) -> Option<TableUpdate> {
    let file = nearest_statistics(metadata, from).filter(|file| !file.blob_metadata.is_empty())?;
    Some(TableUpdate::SetStatistics { statistics: StatisticsFile { snapshot_id: to, ..file.clone() } })
}

fn is_empty(metadata: &TableMetadata) -> bool {
    let total = |snapshot: &Snapshot| snapshot.summary().additional_properties.get(TOTAL_RECORDS).cloned();
    metadata.current_snapshot().is_none_or(|snapshot| total(snapshot).is_some_and(|rows| rows == "0"))
}

/// The positions of the columns that an append sketches: those whose earlier rows, if any, have been.
pub(super) fn appended_columns(metadata: &TableMetadata) -> Vec<usize> {
    let blobs =
        nearest_statistics(metadata, metadata.current_snapshot_id()).map_or(&[][..], |file| &file.blob_metadata);
    let is_known = |id| is_empty(metadata) || blobs.iter().any(|blob| blob.r#type == THETA && blob.fields == [id]);
    let columns = metadata.current_schema().as_struct().fields().iter().enumerate();
    columns
        .filter(|(_, column)| column.field_type.is_primitive() && is_known(column.id))
        .map(|(place, _)| place)
        .collect()
}

pub(super) fn analyzed_columns(metadata: &TableMetadata, properties: &PropertyValues) -> Result<Vec<usize>> {
    let columns = metadata.current_schema().as_struct().fields().iter().enumerate();
    let scalars = columns.filter(|(_, column)| column.field_type.is_primitive());
    let Some(names) = properties.get(COLUMNS_PROPERTY).and_then(Value::as_list) else {
        return Ok(scalars.map(|(place, _)| place).collect());
    };
    if names.is_empty() {
        bail!(InvalidAnalyzeProperty, "Cannot specify empty list of columns for analysis");
    }
    let position = |name: &Value| {
        let name = name.as_str().unwrap_or("null");
        let found = scalars.clone().find(|(_, column)| column.name.to_lowercase() == name);
        let invalid = || error!(InvalidAnalyzeProperty, "Invalid columns specified for analysis: [{name}]");
        found.map(|(place, _)| place).ok_or_else(invalid)
    };
    let mut positions = names.iter().map(position).collect::<Result<Vec<_>>>()?;
    positions.sort_unstable();
    positions.dedup();
    Ok(positions)
}

/// For `snapshot`, which adds the rows of `added` to those of `latest`.
pub(super) async fn after_append(
    commit: &Commit,
    latest: &Metadata,
    snapshot: &Snapshot,
    added: &Sketches,
) -> Result<Vec<TableUpdate>> {
    if added.is_empty() || is_empty(latest) {
        return stage(commit, latest, snapshot, added, Vec::new()).await;
    }
    let earlier = read(commit, latest, latest.current_snapshot_id()).await;
    let merged = earlier.iter().filter_map(|blob| {
        let id = sketched_field(blob)?;
        Some((id, union(blob.data(), &added.get(&id)?.0)?))
    });
    stage(commit, latest, snapshot, &Sketches::from_iter(merged), earlier).await
}

/// For `snapshot`, all of whose rows are in `sketches`.
pub(super) async fn after_analysis(
    commit: &Commit,
    latest: &Metadata,
    snapshot: &Snapshot,
    sketches: &Sketches,
) -> Result<Vec<TableUpdate>> {
    stage(commit, latest, snapshot, sketches, read(commit, latest, Some(snapshot.snapshot_id())).await).await
}

fn sketched_field(blob: &Blob) -> Option<i32> {
    if let (THETA, [id]) = (blob.blob_type(), blob.fields()) { Some(*id) } else { None }
}

fn union(left: &[u8], right: &[u8]) -> Option<(Vec<u8>, u64)> {
    let mut union = ThetaUnionBuilder::default().build().ok()?;
    for bytes in [left, right] {
        union.update(CompactThetaSketch::deserialize(bytes).ok()?.as_view()).ok()?;
    }
    let both = union.to_sketch(true);
    Some((both.serialize(), both.estimate().round() as u64))
}

/// Statistics are only estimates, so a file that cannot be read fails no write.
async fn read(commit: &Commit, latest: &Metadata, snapshot: Option<i64>) -> Vec<Blob> {
    let Some(StatisticsFile { statistics_path: path, .. }) = nearest_statistics(latest, snapshot) else {
        return Vec::new();
    };
    let blobs = match commit.handle.storage().read(path).await {
        Ok(bytes) => puffin::decode(bytes).await.map_err(|cause| cause.to_string()),
        Err(cause) => Err(cause.to_string()),
    };
    blobs.inspect_err(|cause| tracing::warn!("Ignoring the statistics in {path}: {cause}")).unwrap_or_default()
}

/// The new file has `sketches`, and those of the `earlier` blobs that these do not replace.
async fn stage(
    commit: &Commit,
    latest: &Metadata,
    snapshot: &Snapshot,
    sketches: &Sketches,
    mut earlier: Vec<Blob>,
) -> Result<Vec<TableUpdate>> {
    if sketches.is_empty() {
        return Ok(Vec::new());
    }
    earlier.retain(|blob| {
        blob.fields().iter().all(|id| latest.current_schema().field_by_id(*id).is_some())
            && sketched_field(blob).is_none_or(|id| !sketches.contains_key(&id))
    });
    let blob = |(id, (bytes, estimate)): (&i32, &(Vec<u8>, u64))| {
        let blob = Blob::builder().r#type(THETA.into()).fields(vec![*id]).data(bytes.clone());
        let blob = blob.snapshot_id(snapshot.snapshot_id()).sequence_number(snapshot.sequence_number());
        blob.properties(HashMap::from([("ndv".into(), estimate.to_string())])).build()
    };
    let blobs: Vec<_> = sketches.iter().map(blob).chain(earlier).collect();
    let blob_metadata = blobs.iter().map(listing).collect();
    let footer_start = puffin::HEADER_BYTES + blobs.iter().map(|blob| blob.data().len()).sum::<usize>();
    let bytes = puffin::encode(blobs).await?;
    let statistics = StatisticsFile {
        snapshot_id: snapshot.snapshot_id(),
        file_size_in_bytes: bytes.len() as i64,
        file_footer_size_in_bytes: (bytes.len() - footer_start) as i64,
        statistics_path: commit.stage(&format!("{}/", latest.folder()), ".stats", bytes),
        key_metadata: None,
        blob_metadata,
    };
    let files = unlisted(latest, snapshot).chain([statistics]);
    Ok(files.map(|statistics| TableUpdate::SetStatistics { statistics }).collect())
}

fn listing(blob: &Blob) -> BlobMetadata {
    BlobMetadata {
        r#type: blob.blob_type().into(),
        snapshot_id: blob.snapshot_id(),
        sequence_number: blob.sequence_number(),
        fields: blob.fields().into(),
        properties: blob.properties().clone(),
    }
}

/// The older statistics, without their lists of sketches. Their files stay until their snapshots expire.
fn unlisted(latest: &Metadata, newest: &Snapshot) -> impl Iterator<Item = StatisticsFile> {
    let only_sketches = |blobs: &[BlobMetadata]| !blobs.is_empty() && blobs.iter().all(|blob| blob.r#type == THETA);
    let listed = latest.statistics_iter().filter(|file| only_sketches(&file.blob_metadata));
    let mut listed: Vec<_> = listed.filter(|file| file.snapshot_id != newest.snapshot_id()).collect();
    let order = |snapshot: &Snapshot| (snapshot.sequence_number(), snapshot.timestamp_ms());
    listed.sort_by_key(|file| Reverse(latest.snapshot_by_id(file.snapshot_id).map(|snapshot| order(snapshot))));
    listed.into_iter().skip(LISTED_FILES - 1).map(|file| StatisticsFile { blob_metadata: Vec::new(), ..file.clone() })
}

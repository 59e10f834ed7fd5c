//! Reading a table's metadata, and choosing its snapshot.

use std::error::Error as _;
use std::fmt::Display;
use std::sync::Arc;

use iceberg::spec::{SnapshotRef, TableMetadata, Type};
use lakegate_connector::TableVersion;
use lakegate_storage::Storage;
use lakegate_types::{Error, Result, error, text};
use serde_json::Value as Json;

use crate::file_io::file_io;

const MAX_FORMAT_VERSION: u64 = 3;

pub(crate) async fn read(storage: &Arc<Storage>, location: &str, table: &str) -> Result<TableMetadata> {
    match TableMetadata::read_from(&file_io(storage), location).await {
        Ok(metadata) => Ok(metadata),
        Err(cause) => Err(match cause.source().and_then(|source| source.downcast_ref::<Error>()) {
            Some(unreadable) => unreadable.clone(),
            None => refusal(&storage.read(location).await?, table, cause),
        }),
    }
}

pub(crate) fn parse(json: &[u8], table: &str) -> Result<TableMetadata> {
    serde_json::from_slice(json).map_err(|cause| refusal(json, table, cause))
}

/// The snapshot of the branch or tag `name`.
pub(crate) fn reference(json: &[u8], name: &str) -> Option<TableVersion> {
    serde_json::from_slice::<Json>(json).ok()?["refs"][name]["snapshot-id"].as_i64().map(TableVersion::Number)
}

/// The parser does not say what it did not understand, so this looks for the likely reasons.
fn refusal(json: &[u8], table: &str, cause: impl Display) -> Error {
    let json: Json = serde_json::from_slice(json).unwrap_or_default();
    if let Some(version) = json["format-version"].as_u64().filter(|version| *version > MAX_FORMAT_VERSION) {
        return error!(NotSupported, "Iceberg table {table} has format version {version}, which Lakegate cannot read");
    }
    match json["schemas"].as_array().into_iter().flatten().find_map(unknown_type) {
        Some(name) => error!(NotSupported, "Iceberg table {table} uses the type {name}, which Lakegate cannot read"),
        None => error!(IcebergInvalidMetadata, "Iceberg table {table} has invalid metadata: {cause}"),
    }
}

fn unknown_type(ty: &Json) -> Option<&str> {
    if let Some(name) = ty.as_str() {
        return serde_json::from_str::<Type>(&ty.to_string()).is_err().then_some(name);
    }
    let fields = ty["fields"].as_array().into_iter().flatten().filter_map(|field| field.get("type"));
    fields.chain(["element", "key", "value"].into_iter().filter_map(|part| ty.get(part))).find_map(unknown_type)
}

pub(crate) fn snapshot_at<'a>(
    metadata: &'a TableMetadata,
    version: &TableVersion,
    table: &str,
) -> Result<&'a SnapshotRef> {
    let by_id = |id: i64| {
        metadata.snapshot_by_id(id).ok_or_else(|| error!(InvalidArguments, "Iceberg snapshot ID does not exists: {id}"))
    };
    match version {
        TableVersion::Number(id) => by_id(*id),
        TableVersion::Name(name) => (metadata.snapshot_for_ref(name))
            .ok_or_else(|| error!(InvalidArguments, "Cannot find snapshot with reference name: {name}")),
        // The log, unlike the snapshots' own times, follows rollbacks and leaves out other branches.
        TableVersion::Instant(micros) => {
            match metadata.history().iter().rfind(|entry| entry.timestamp_ms <= micros.div_euclid(1000)) {
                Some(entry) => by_id(entry.snapshot_id),
                None => {
                    let mut time = String::new();
                    _ = text::write_timestamp(&mut time, crate::values::picos_of_micros(*micros), 3);
                    Err(error!(InvalidArguments, "No version history table {table} at or before {time} UTC"))
                }
            }
        }
    }
}

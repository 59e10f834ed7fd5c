//! The metadata tables that need only the table's metadata file.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use iceberg::spec::{SnapshotRef, SnapshotReference, SnapshotRetention};
use lakegate_connector::Table;
use lakegate_types::calendar::PICOS_PER_MILLI;
use lakegate_types::{Type, Value, Zone, Zoned};

use super::{Column, all_snapshots, list, number, optional, ready, table};
use crate::definition::sorting_texts;
use crate::table::IcebergTable;

const INSTANT: Type = Type::TimestampTz(3);

fn instant(millis: i64, zone: Zone) -> Value {
    Value::Wide(Zoned { utc_picos: i128::from(millis) * i128::from(PICOS_PER_MILLI), zone }.pack())
}

pub(super) fn snapshots(of: Arc<IcebergTable>) -> Arc<dyn Table> {
    let columns: Vec<Column<(SnapshotRef, Zone)>> = vec![
        ("committed_at", INSTANT, |(snapshot, zone)| instant(snapshot.timestamp_ms(), *zone)),
        ("snapshot_id", Type::Bigint, |(snapshot, _)| number(snapshot.snapshot_id())),
        ("parent_id", Type::Bigint, |(snapshot, _)| optional(snapshot.parent_snapshot_id())),
        ("operation", Type::VARCHAR, |(snapshot, _)| Value::text(snapshot.summary().operation.as_str())),
        ("manifest_list", Type::VARCHAR, |(snapshot, _)| Value::text(snapshot.manifest_list())),
        ("summary", Type::map(Type::VARCHAR, Type::VARCHAR), |(snapshot, _)| {
            let summary = BTreeMap::from_iter(&snapshot.summary().additional_properties);
            list(summary.into_iter().map(|(key, value)| list([Value::text(&**key), Value::text(&**value)])))
        }),
    ];
    table(columns, move |zone| ready(all_snapshots(&of).into_iter().map(|snapshot| (snapshot, zone))))
}

/// As in Trino, it has each snapshot once, at the time of its commit.
pub(super) fn history(of: Arc<IcebergTable>) -> Arc<dyn Table> {
    let columns: Vec<Column<(SnapshotRef, Zone, bool)>> = vec![
        ("made_current_at", INSTANT, |(snapshot, zone, _)| instant(snapshot.timestamp_ms(), *zone)),
        ("snapshot_id", Type::Bigint, |(snapshot, ..)| number(snapshot.snapshot_id())),
        ("parent_id", Type::Bigint, |(snapshot, ..)| optional(snapshot.parent_snapshot_id())),
        ("is_current_ancestor", Type::Boolean, |(.., is_ancestor)| Value::Boolean(*is_ancestor)),
    ];
    table(columns, move |zone| {
        let parent = |id: &i64| of.metadata.snapshot_by_id(*id)?.parent_snapshot_id();
        let line = std::iter::successors(of.metadata.current_snapshot_id(), parent);
        let ancestors: HashSet<_> = line.take(of.metadata.snapshots().len()).collect();
        ready(
            all_snapshots(&of)
                .iter()
                .map(|snapshot| (snapshot.clone(), zone, ancestors.contains(&snapshot.snapshot_id()))),
        )
    })
}

pub(super) fn metadata_log(of: Arc<IcebergTable>) -> Arc<dyn Table> {
    let columns: Vec<Column<(Value, Value, Option<SnapshotRef>)>> = vec![
        ("timestamp", INSTANT, |(time, ..)| time.clone()),
        ("file", Type::VARCHAR, |(_, file, _)| file.clone()),
        ("latest_snapshot_id", Type::Bigint, |(.., latest)| optional(latest.as_ref().map(|it| it.snapshot_id()))),
        ("latest_schema_id", Type::Integer, |(.., latest)| optional(latest.as_ref().and_then(|it| it.schema_id()))),
        ("latest_sequence_number", Type::Bigint, |(.., latest)| {
            optional(latest.as_ref().map(|it| it.sequence_number()))
        }),
    ];
    table(columns, move |zone| {
        let metadata = &of.metadata;
        let earlier = metadata.metadata_log().iter().map(|entry| (entry.timestamp_ms, Some(&entry.metadata_file)));
        ready(earlier.chain([(metadata.last_updated_ms(), metadata.file.as_ref())]).map(|(millis, file)| {
            let logged = metadata.history().iter().rfind(|entry| entry.timestamp_ms <= millis);
            let latest = logged.and_then(|entry| metadata.snapshot_by_id(entry.snapshot_id)).cloned();
            (instant(millis, zone), file.map_or(Value::Null, |file| Value::text(&**file)), latest)
        }))
    })
}

pub(super) fn refs(of: Arc<IcebergTable>) -> Arc<dyn Table> {
    use SnapshotRetention::{Branch, Tag};
    let columns: Vec<Column<(String, SnapshotReference)>> = vec![
        ("name", Type::VARCHAR, |(name, _)| Value::text(&**name)),
        ("type", Type::VARCHAR, |(_, to)| Value::text(if to.is_branch() { "BRANCH" } else { "TAG" })),
        ("snapshot_id", Type::Bigint, |(_, to)| number(to.snapshot_id)),
        ("max_reference_age_in_ms", Type::Bigint, |(_, to)| match to.retention {
            Branch { max_ref_age_ms, .. } | Tag { max_ref_age_ms } => optional(max_ref_age_ms),
        }),
        ("min_snapshots_to_keep", Type::Integer, |(_, to)| match to.retention {
            Branch { min_snapshots_to_keep, .. } => optional(min_snapshots_to_keep),
            Tag { .. } => Value::Null,
        }),
        ("max_snapshot_age_in_ms", Type::Bigint, |(_, to)| match to.retention {
            Branch { max_snapshot_age_ms, .. } => optional(max_snapshot_age_ms),
            Tag { .. } => Value::Null,
        }),
    ];
    table(columns, move |_| ready(of.metadata.refs.clone()))
}

pub(super) fn properties(of: Arc<IcebergTable>) -> Arc<dyn Table> {
    let columns: Vec<Column<(String, String)>> = vec![
        ("key", Type::VARCHAR, |(key, _)| Value::text(&**key)),
        ("value", Type::VARCHAR, |(_, value)| Value::text(&**value)),
    ];
    table(columns, move |_| {
        let metadata = &of.metadata;
        let mut properties = BTreeMap::from_iter(metadata.properties().clone());
        let format = properties.get("write.format.default").map_or("parquet", String::as_str);
        let derived = [
            ("format", format!("iceberg/{format}")),
            ("provider", "iceberg".to_owned()),
            ("current-snapshot-id", metadata.current_snapshot_id().map_or("none".to_owned(), |id| id.to_string())),
            ("location", metadata.location().to_owned()),
            ("format-version", (metadata.format_version() as u8).to_string()),
            ("sort-order", sorting_texts(metadata).join(", ")),
        ];
        properties.extend(
            derived.into_iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| (key.to_owned(), value)),
        );
        ready(properties)
    })
}

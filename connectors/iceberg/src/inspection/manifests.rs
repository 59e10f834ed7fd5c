//! `$manifests` and `$all_manifests`.

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{FieldSummary, ManifestContentType, ManifestFile, SnapshotRef};
use lakegate_connector::Table;
use lakegate_types::{Result, Type, Value};

use super::{Column, all_snapshots, list, number, optional, ready, table};
use crate::manifests::CONCURRENT_READS;
use crate::partition::PartitionColumn;
use crate::table::IcebergTable;

/// A manifest in a snapshot's list.
pub(super) struct Item {
    pub(super) file: ManifestFile,
    /// One for each field of its spec.
    pub(super) partition: Vec<Option<PartitionColumn>>,
    snapshot: i64,
}

pub(super) fn listed(of: &Arc<IcebergTable>, snapshots: Vec<SnapshotRef>) -> BoxStream<'static, Result<Item>> {
    let read = |(of, snapshot): (Arc<IcebergTable>, SnapshotRef)| async move {
        let list = of.manifests.list(&of.metadata, &snapshot).await?;
        Result::<_>::Ok(ready(list.entries().iter().map(|file| {
            let spec = of.metadata.partition_spec_by_id(file.partition_spec_id);
            let partition = spec.map(|spec| PartitionColumn::all(&of.metadata, spec)).unwrap_or_default();
            Item { file: file.clone(), partition, snapshot: snapshot.snapshot_id() }
        })))
    };
    let reads: Vec<_> = snapshots.into_iter().map(|snapshot| read((of.clone(), snapshot))).collect();
    stream::iter(reads).buffered(CONCURRENT_READS).try_flatten().boxed()
}

pub(super) fn current(of: Arc<IcebergTable>) -> Arc<dyn Table> {
    let counts: [Column<Item>; 6] = [
        ("added_data_files_count", Type::Integer, |it| optional(it.file.added_files_count)),
        ("added_rows_count", Type::Bigint, |it| optional(it.file.added_rows_count)),
        ("existing_data_files_count", Type::Integer, |it| optional(it.file.existing_files_count)),
        ("existing_rows_count", Type::Bigint, |it| optional(it.file.existing_rows_count)),
        ("deleted_data_files_count", Type::Integer, |it| optional(it.file.deleted_files_count)),
        ("deleted_rows_count", Type::Bigint, |it| optional(it.file.deleted_rows_count)),
    ];
    table(columns(counts), move |_| listed(&of, Vec::from_iter(of.snapshot.clone())))
}

pub(super) fn all(of: Arc<IcebergTable>) -> Arc<dyn Table> {
    use ManifestContentType::{Data, Deletes};
    fn count(it: &Item, content: ManifestContentType, count: Option<u32>) -> Value {
        optional(if it.file.content == content { count } else { Some(0) })
    }
    let mut columns = columns([
        ("added_data_files_count", Type::Integer, |it| count(it, Data, it.file.added_files_count)),
        ("existing_data_files_count", Type::Integer, |it| count(it, Data, it.file.existing_files_count)),
        ("deleted_data_files_count", Type::Integer, |it| count(it, Data, it.file.deleted_files_count)),
        ("added_delete_files_count", Type::Integer, |it| count(it, Deletes, it.file.added_files_count)),
        ("existing_delete_files_count", Type::Integer, |it| count(it, Deletes, it.file.existing_files_count)),
        ("deleted_delete_files_count", Type::Integer, |it| count(it, Deletes, it.file.deleted_files_count)),
    ]);
    columns.push(("reference_snapshot_id", Type::Bigint, |it| number(it.snapshot)));
    table(columns, move |_| listed(&of, all_snapshots(&of)))
}

fn columns(counts: [Column<Item>; 6]) -> Vec<Column<Item>> {
    let mut columns: Vec<Column<Item>> = vec![
        ("content", Type::Integer, |it| number(it.file.content == ManifestContentType::Deletes)),
        ("path", Type::VARCHAR, |it| Value::text(&*it.file.manifest_path)),
        ("length", Type::Bigint, |it| number(it.file.manifest_length)),
        ("partition_spec_id", Type::Integer, |it| number(it.file.partition_spec_id)),
        ("added_snapshot_id", Type::Bigint, |it| number(it.file.added_snapshot_id)),
    ];
    columns.extend(counts);
    let flags = ["contains_null", "contains_nan"].map(|name| (name, Type::Boolean));
    let bounds = ["lower_bound", "upper_bound"].map(|name| (name, Type::VARCHAR));
    columns.push(("partition_summaries", Type::array(Type::named_row([flags, bounds].concat())), |it| {
        list(
            it.file
                .partitions
                .iter()
                .flatten()
                .zip(&it.partition)
                .map(|(field, column)| summary(field, column.as_ref())),
        )
    }));
    columns
}

fn summary(field: &FieldSummary, column: Option<&PartitionColumn>) -> Value {
    let [lower, upper] = [&field.lower_bound, &field.upper_bound].map(|bound| {
        column.map_or(Value::Null, |column| Value::text(column.text(bound.as_ref().map(|bytes| &bytes[..]))))
    });
    list([Value::Boolean(field.contains_null), field.contains_nan.map_or(Value::Null, Value::Boolean), lower, upper])
}

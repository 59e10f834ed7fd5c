//! The files that tables refer to.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{ManifestFile, SnapshotRef};
use lakegate_connector::TableKind;
use lakegate_types::Result;

use crate::catalog::Identifier;
use crate::commit::TableHandle;
use crate::manifests::CONCURRENT_READS;
use crate::metadata::{self, Metadata};
use crate::warehouse::Warehouse;

/// Files by their names alone, so that no spelling of a location can make one that is needed seem unneeded.
#[derive(Default)]
pub(super) struct Needed {
    names: HashSet<String>,
    pub(super) manifests: usize,
}

impl Needed {
    pub(super) async fn add(&mut self, warehouse: &Warehouse, table: &Metadata) -> Result<()> {
        let (files, manifests) = references(warehouse, table).await?;
        self.names.extend(files.iter().map(|file| file_name(file).to_owned()));
        self.manifests += manifests;
        Ok(())
    }

    pub(super) fn contains(&self, location: &str) -> bool {
        self.names.contains(file_name(location))
    }

    pub(super) fn len(&self) -> usize {
        self.names.len()
    }
}

pub(super) fn file_name(location: &str) -> &str {
    location.rsplit('/').next().unwrap_or(location)
}

/// Every file that `table` refers to: through any snapshot, as statistics, or as a version of its metadata.
pub(crate) async fn reachable(warehouse: &Warehouse, table: &Metadata) -> Result<HashSet<String>> {
    Ok(references(warehouse, table).await?.0)
}

/// The files, and how many of them are manifests.
async fn references(warehouse: &Warehouse, table: &Metadata) -> Result<(HashSet<String>, usize)> {
    let snapshots: Vec<_> = table.snapshots().collect();
    let manifests = manifests_of(warehouse, table, &snapshots).await?;
    let mut files = files_of(warehouse, &snapshots, &manifests).await?;
    files.extend(statistics_files(table));
    files.extend(table.metadata_log().iter().map(|entry| &entry.metadata_file).chain(&table.file).cloned());
    Ok((files, manifests.len()))
}

pub(super) fn statistics_files(table: &Metadata) -> impl Iterator<Item = String> {
    let of_partitions = table.partition_statistics_iter().map(|file| &file.statistics_path);
    table.statistics_iter().map(|file| &file.statistics_path).chain(of_partitions).cloned()
}

/// Each once.
pub(super) async fn manifests_of(
    warehouse: &Warehouse,
    table: &Metadata,
    snapshots: &[&SnapshotRef],
) -> Result<Vec<ManifestFile>> {
    let reads: Vec<_> = snapshots.iter().map(|snapshot| warehouse.manifests.list(table, snapshot)).collect();
    let (mut lists, mut all) = (stream::iter(reads).buffer_unordered(CONCURRENT_READS), HashMap::new());
    while let Some(list) = lists.try_next().await? {
        for listed in list.entries() {
            if !all.contains_key(&listed.manifest_path) {
                all.insert(listed.manifest_path.clone(), listed.clone());
            }
        }
    }
    Ok(all.into_values().collect())
}

/// The snapshots' manifest lists, their `manifests`, and the live files in those.
pub(super) async fn files_of(
    warehouse: &Warehouse,
    snapshots: &[&SnapshotRef],
    manifests: &[ManifestFile],
) -> Result<HashSet<String>> {
    let mut files: HashSet<_> = snapshots.iter().map(|snapshot| snapshot.manifest_list().to_owned()).collect();
    files.extend(manifests.iter().map(|listed| listed.manifest_path.clone()));
    let reads: Vec<_> = manifests.iter().map(|listed| warehouse.manifests.entries(listed)).collect();
    let mut manifests = stream::iter(reads).buffer_unordered(CONCURRENT_READS);
    while let Some(entries) = manifests.try_next().await? {
        files.extend(entries.iter().map(|file| file.path.to_string()));
    }
    Ok(files)
}

/// The catalog's other tables that keep files within or around this one's folders, or began as a copy of it.
pub(super) async fn neighbours(handle: &TableHandle) -> Result<Vec<Arc<Metadata>>> {
    fn folders(table: &Metadata) -> Vec<&str> {
        metadata::folders(table.location(), table.properties())
    }
    let (warehouse, storage, own) = (handle.warehouse(), handle.storage(), handle.metadata());
    let mut ids = Vec::new();
    for namespace in warehouse.catalog.namespaces().await? {
        let names = warehouse.catalog.list(&namespace, TableKind::Table).await?;
        ids.extend(names.into_iter().map(|name| Identifier { namespace: namespace.clone(), name }));
    }
    let overlaps = |theirs: &&str| {
        folders(own).iter().any(|ours| storage.is_under(ours, theirs) || storage.is_under(theirs, ours))
    };
    let loads: Vec<_> = ids.iter().filter(|id| *id != handle.id()).map(|id| warehouse.metadata(id)).collect();
    let (mut tables, mut near) = (stream::iter(loads).buffer_unordered(CONCURRENT_READS), Vec::new());
    // A table that is damaged, or closed to this user, must not stop the clean-up of all others.
    while let Some(table) = tables.next().await {
        near.extend(
            table.ok().flatten().filter(|table| table.uuid() == own.uuid() || folders(table).iter().any(overlaps)),
        );
    }
    Ok(near)
}

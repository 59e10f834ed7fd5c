//! `remove_orphan_files`: removing the files under a table's location that nothing refers to.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, SystemTime};

use futures::{StreamExt, TryStreamExt, stream};
use lakegate_connector::Metrics;
use lakegate_storage::ListedFile;
use lakegate_types::Result;
use serde::Deserialize;

use super::references::{Needed, file_name, neighbours};
use crate::catalog::Stored;
use crate::commit::TableHandle;
use crate::manifests::CONCURRENT_READS;
use crate::metadata::{self, Metadata, file_version};
use crate::write::Running;

/// Hadoop's catalog finds a table's metadata by this.
const VERSION_HINT: &str = "version-hint.text";

/// Whose a metadata file is. A view's has no table.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Owner {
    table_uuid: Option<String>,
    #[serde(default)]
    last_updated_ms: i64,
}

pub(super) async fn remove(handle: &TableHandle, retention: Duration) -> Result<Metrics> {
    let (warehouse, storage, began) = (handle.warehouse(), handle.storage(), SystemTime::now());
    let root = handle.metadata().location().trim_end_matches('/');
    let location = |file: &ListedFile| format!("{root}/{}", file.path);
    // In this order, the write of each listed file is either running, or over and in the metadata if it succeeded.
    let files = storage.list(root).await?;
    let running = Running::ids();
    let (latest, neighbours) = (handle.latest().await?, neighbours(handle).await?);

    let mut needed = Needed::default();
    needed.add(warehouse, &latest).await?;
    let (manifests, active) = (needed.manifests, needed.len());
    for table in &neighbours {
        needed.add(warehouse, table).await?;
    }
    let nested: HashSet<_> = files.iter().filter_map(|file| table_folder(&file.path)).collect();
    let is_nested = |path: &str| path.match_indices('/').any(|(end, _)| nested.contains(&path[..end]));
    let unknown = files.iter().filter(|file| !needed.contains(&file.path) && !is_nested(&file.path));
    let (versions, mut orphans): (Vec<_>, Vec<_>) = unknown.partition(|file| is_metadata(&file.path));

    let mut strangers: HashMap<String, (i64, Stored)> = HashMap::new();
    for file in versions {
        // A commit that has lost its race removes its file meanwhile.
        let stored = match metadata::read_file(storage, &location(file)).await {
            Err(_) if storage.modified(&location(file)).await.is_err() => continue,
            outcome => outcome?,
        };
        match serde_json::from_slice(&stored.json) {
            Ok(Owner { table_uuid: Some(uuid), last_updated_ms }) if uuid != latest.uuid().to_string() => {
                if strangers.get(&uuid).is_none_or(|(newest, _)| *newest < last_updated_ms) {
                    strangers.insert(uuid, (last_updated_ms, stored));
                }
            }
            Ok(Owner { table_uuid: None, .. }) => {}
            _ => orphans.extend((neighbours.is_empty() && is_superseded(&file.path, &latest)).then_some(file)),
        }
    }
    for (_, stored) in strangers.values() {
        needed.add(warehouse, &Metadata::parse(stored, handle.id())?).await?;
    }
    orphans.retain(|file| {
        let name = file_name(&file.path);
        began.duration_since(file.modified).is_ok_and(|age| age >= retention)
            && !(needed.contains(name) || name == VERSION_HINT || running.iter().any(|id| name.contains(id)))
    });
    let locations: Vec<_> = orphans.iter().map(|file| location(file)).collect();
    let removals: Vec<_> = locations.iter().map(|location| storage.remove(location)).collect();
    stream::iter(removals).buffer_unordered(CONCURRENT_READS).try_collect::<()>().await?;
    Ok(vec![
        ("processed_manifests_count", manifests as u64),
        ("active_files_count", active as u64),
        ("scanned_files_count", files.len() as u64),
        ("deleted_files_count", orphans.len() as u64),
        ("deleted_bytes", orphans.iter().map(|file| file.size).sum()),
    ])
}

fn is_metadata(path: &str) -> bool {
    path.strip_suffix(".gz").unwrap_or(path).ends_with(".metadata.json")
}

/// The folder of the table or view, of whatever catalog, that has this file as its metadata.
fn table_folder(path: &str) -> Option<&str> {
    let (folder, _) = path.rsplit_once('/').filter(|_| is_metadata(path))?;
    folder.strip_suffix("/metadata")
}

/// A later version may be that of a commit in progress.
fn is_superseded(path: &str, latest: &Metadata) -> bool {
    file_version(path)
        .zip(latest.file.as_deref().and_then(file_version))
        .is_some_and(|(version, current)| version <= current)
}

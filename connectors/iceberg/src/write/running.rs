//! The writes that this process is running, in any catalog, so that clean-up leaves them what they need.

use std::collections::BTreeMap;

use iceberg::spec::TableMetadata;
use parking_lot::Mutex;
use uuid::Uuid;

/// By a write's id: its table, and the time of the snapshot that it started from.
static RUNNING: Mutex<BTreeMap<String, (Uuid, i64)>> = Mutex::new(BTreeMap::new());

/// A write counts as running until this is ended or dropped.
pub(crate) struct Running {
    /// It is part of the name of each of the write's files.
    pub(super) id: String,
}

impl Running {
    pub(super) fn start(metadata: &TableMetadata) -> Self {
        let id = Uuid::new_v4().to_string();
        let since = metadata.current_snapshot().map_or(i64::MIN, |snapshot| snapshot.timestamp_ms());
        RUNNING.lock().insert(id.clone(), (metadata.uuid(), since));
        Self { id }
    }

    pub(super) fn end(&self) {
        RUNNING.lock().remove(&self.id);
    }

    pub(crate) fn ids() -> Vec<String> {
        RUNNING.lock().keys().cloned().collect()
    }

    /// The time of the oldest snapshot that a write to `table` reads, or will check for conflicts.
    pub(crate) fn oldest_snapshot_ms(table: Uuid) -> Option<i64> {
        RUNNING.lock().values().filter(|(other, _)| *other == table).map(|(_, since)| *since).min()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.end();
    }
}

//! A snapshot's summary: what it changed, and the table's totals.

use std::collections::{HashMap, HashSet};

use iceberg::spec::{Operation, Summary};

use super::partition::Partition;
use crate::entries::{Entry, Kind};

/// The names of what was added, of what was removed, and of the total if there is one.
type Names = (&'static str, &'static str, Option<&'static str>);

const DATA_FILES: Names = ("added-data-files", "deleted-data-files", Some("total-data-files"));
const RECORDS: Names = ("added-records", "deleted-records", Some(TOTAL_RECORDS));
const SIZE: Names = ("added-files-size", "removed-files-size", Some("total-files-size"));
const DELETE_FILES: Names = ("added-delete-files", "removed-delete-files", Some("total-delete-files"));
const POSITIONS: Names = ("added-position-deletes", "removed-position-deletes", Some("total-position-deletes"));
const KEYS: Names = ("added-equality-deletes", "removed-equality-deletes", Some("total-equality-deletes"));
const POSITION_FILES: Names = ("added-position-delete-files", "removed-position-delete-files", None);
const KEY_FILES: Names = ("added-equality-delete-files", "removed-equality-delete-files", None);
const VECTORS: Names = ("added-dvs", "removed-dvs", None);
const ALL: [Names; 9] = [DATA_FILES, RECORDS, SIZE, DELETE_FILES, POSITIONS, KEYS, POSITION_FILES, KEY_FILES, VECTORS];

pub(super) const TOTAL_RECORDS: &str = "total-records";

#[derive(Default)]
pub(super) struct Tally {
    added: HashMap<Names, u64>,
    removed: HashMap<Names, u64>,
    partitions: HashSet<(i32, Partition)>,
}

impl Tally {
    pub(super) fn add(&mut self, spec: i32, file: &Entry) {
        count(&mut self.added, file);
        self.partitions.insert((spec, file.partition.clone()));
    }

    pub(super) fn remove(&mut self, spec: i32, file: &Entry) {
        count(&mut self.removed, file);
        self.partitions.insert((spec, file.partition.clone()));
    }

    pub(super) fn removed_delete_files(&self) -> u64 {
        self.removed.get(&DELETE_FILES).copied().unwrap_or(0)
    }
}

fn count(counts: &mut HashMap<Names, u64>, file: &Entry) {
    let (rows, files): (_, &[_]) = match file.kind {
        Kind::Data => (RECORDS, &[DATA_FILES]),
        Kind::PositionDeletes => (POSITIONS, &[DELETE_FILES, POSITION_FILES]),
        Kind::DeletionVector => (POSITIONS, &[DELETE_FILES, VECTORS]),
        Kind::EqualityDeletes => (KEYS, &[DELETE_FILES, KEY_FILES]),
    };
    let size = file.content_size.map_or(file.size, i64::unsigned_abs);
    for (names, amount) in files.iter().map(|names| (*names, 1)).chain([(rows, file.rows), (SIZE, size)]) {
        let count = counts.entry(names).or_default();
        *count = count.saturating_add(amount);
    }
}

/// A total that the parent lacks stays unknown.
pub(super) fn summary(operation: Operation, tally: &Tally, parent: Option<&Summary>) -> Summary {
    let mut properties = HashMap::from([
        ("changed-partition-count".to_owned(), tally.partitions.len().to_string()),
        ("engine-name".to_owned(), "lakegate".to_owned()),
        ("engine-version".to_owned(), env!("CARGO_PKG_VERSION").to_owned()),
    ]);
    for names @ (added_name, removed_name, total_name) in ALL {
        let (added, removed) = (tally.added.get(&names).copied(), tally.removed.get(&names).copied());
        let total = total_name.and_then(|name| {
            let before: u64 = parent.map_or(Some(0), |parent| parent.additional_properties.get(name)?.parse().ok())?;
            Some((name, before.checked_add(added.unwrap_or(0))?.checked_sub(removed.unwrap_or(0))?))
        });
        let counts = [added.map(|count| (added_name, count)), removed.map(|count| (removed_name, count)), total];
        properties.extend(counts.into_iter().flatten().map(|(name, count)| (name.to_owned(), count.to_string())));
    }
    Summary { operation, additional_properties: properties }
}

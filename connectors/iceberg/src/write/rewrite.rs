//! Replacing data files with others that have the same rows.

use std::collections::HashSet;
use std::sync::Arc;

use iceberg::spec::NestedField;
use lakegate_connector::{ColumnInfo, FileSink};
use lakegate_types::Result;

use super::commit::Commit;
use super::conflicts::{Read, deletes_of, descendants};
use super::sink::file_field;
use super::snapshot::{Edit, identity};
use crate::entries::Kind;
use crate::metadata::Metadata;
use crate::origin::Origin;
use crate::planning::Listed;
use crate::splits::{LAST_UPDATED_ID, ROW_ID};
use crate::table::IcebergTable;

pub(super) struct Rewrite {
    whole_table: Read,
    pub(super) paths: HashSet<String>,
    /// Whether the old files have the partition spec of the new ones.
    keeps_spec: bool,
}

impl Rewrite {
    pub(super) fn new(table: &IcebergTable, files: &[Listed]) -> Self {
        let spec = table.metadata.default_partition_spec_id();
        Self {
            whole_table: Read::new(table, &[]),
            paths: files.iter().map(|file| file.entry.path.to_string()).collect(),
            keeps_spec: files.iter().all(|file| file.manifest.partition_spec_id == spec),
        }
    }

    /// Checks that the old files still have the rows that were read, and removes them in `edit`.
    pub(super) async fn apply(&self, commit: &Commit, latest: &Arc<Metadata>, edit: &mut Edit) -> Result<()> {
        let base = commit.handle.metadata();
        if latest.format_version() != base.format_version() {
            return Err(commit.conflict("its format version changed while the statement ran"));
        }
        let before = self.whole_table.plan(latest, base.current_snapshot()).await?;
        let after = self.whole_table.plan(latest, latest.current_snapshot()).await?;
        let [read, live] = [&before, &after]
            .map(|planned| planned.data().filter(|file| self.paths.contains(&*file.entry.path)).collect::<Vec<_>>());
        if read.len() != live.len() {
            return Err(
                commit.conflict("Missing required files to delete: another writer has removed or rewritten them")
            );
        }
        // With the sequence number of what was read, the new files are subject to equality deletes that came later.
        let keeps_sequence = self.keeps_spec && descendants(base, latest).is_some();
        edit.data_sequence =
            base.current_snapshot().map(|snapshot| snapshot.sequence_number()).filter(|_| keeps_sequence);
        let carries_over = |file: &&Listed| {
            file.entry.kind == Kind::EqualityDeletes && edit.data_sequence.is_some_and(|new| new < file.sequence())
        };
        let applied: HashSet<_> = deletes_of(&read, &before).iter().map(identity).collect();
        if applied != deletes_of(&live, &after).iter().filter(|file| !carries_over(file)).map(identity).collect() {
            return Err(commit.conflict("Cannot commit, found new deletes for replaced data files"));
        }
        live.iter().for_each(|file| edit.remove(file));
        edit.remove_stranded_deletes(&after);
        Ok(())
    }
}

/// Has the new files store each row's id and last sequence number, if the table's format has them.
pub(super) fn keep_lineage(table: &IcebergTable, columns: &mut Vec<ColumnInfo>, sink: &mut FileSink) {
    for (origin, column) in table.origins.iter().zip(&table.columns) {
        let (id, name) = match origin {
            Origin::RowId => (ROW_ID, "_row_id"),
            Origin::LastUpdated => (LAST_UPDATED_ID, "_last_updated_sequence_number"),
            _ => continue,
        };
        columns.push(column.clone());
        sink.fields.push(file_field(&NestedField::optional(id, name, iceberg::spec::PrimitiveType::Long.into())));
    }
}

//! `DELETE`, `UPDATE` and `MERGE`: removing rows by their positions, and adding others.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{DataFileFormat, FormatVersion};
use lakegate_types::{Result, bail};
use roaring::RoaringTreemap;

use super::commit::Commit;
use super::conflicts::{Read, Reads, deletes_of, descendants};
use super::delete_files;
use super::settings::property;
use super::snapshot::Edit;
use crate::entries::Kind;
use crate::manifests::CONCURRENT_READS;
use crate::metadata::Metadata;
use crate::planning::Listed;
use crate::table::IcebergTable;

pub(super) struct RowDelta {
    reads: Reads,
    whole_table: Read,
    /// Whether a row that the statement leaves as it is may have decided what it does to others.
    depends_on_kept_rows: bool,
}

/// A data file's rows that are already deleted.
#[derive(Default)]
struct Earlier {
    /// By files that are for it alone, which the new one replaces.
    own: RoaringTreemap,
    /// By files that are for others too, and stay.
    shared: RoaringTreemap,
}

impl RowDelta {
    pub(super) fn new(table: &IcebergTable, depends_on_kept_rows: bool) -> Self {
        Self { reads: table.reads.clone(), whole_table: Read::new(table, &[]), depends_on_kept_rows }
    }

    /// Checks for conflicts, and adds to `edit` what removes the rows at `removed`.
    pub(super) async fn apply(
        &self,
        commit: &Commit,
        latest: &Arc<Metadata>,
        removed: &BTreeMap<String, RoaringTreemap>,
        edit: &mut Edit,
    ) -> Result<()> {
        let reads = self.reads.all();
        let only_read = if let [read] = reads.as_slice() { Some(&**read) } else { None };
        self.check_reads(commit, latest, &reads).await?;
        if removed.is_empty() {
            return Ok(());
        }
        let planned = only_read.unwrap_or(&self.whole_table).plan(latest, latest.current_snapshot()).await?;
        let data: Vec<_> = planned.data().filter(|file| removed.contains_key(&*file.entry.path)).collect();
        if data.len() < removed.len() {
            return Err(
                commit.conflict("Cannot commit, missing data files: another writer has removed or rewritten them")
            );
        }
        if data.len() > removed.len() {
            bail!(NotSupported, "Cannot change rows of a file that {} lists more than once", commit.handle.id());
        }
        let deletes = deletes_of(&data, &planned);
        let readable = readable_deletes(commit, latest, &deletes)?;
        let mut earlier = earlier_deletes(commit, &readable, removed).await?;

        let (mut partial, mut emptied) = (Vec::new(), Vec::new());
        for file in &data {
            let (path, is_v3) = (&*file.entry.path, latest.format_version() >= FormatVersion::V3);
            let (Earlier { own, shared }, rows) = (earlier.remove(path).unwrap_or_default(), &removed[path]);
            if !rows.is_disjoint(&own) || !rows.is_disjoint(&shared) {
                return Err(commit.conflict(&format!("Found conflicting deletes of the same rows in {path}")));
            }
            let own = own | rows;
            let all = shared | &own;
            if all.rank(file.entry.rows.saturating_sub(1)) >= file.entry.rows {
                emptied.push(*file);
            } else {
                partial.push((*file, if is_v3 { all } else { own }));
            }
        }
        edit.add(delete_files::stage(commit, latest, partial).await?);
        let replaced = readable.iter().filter(|file| file.entry.target().is_some());
        replaced.chain(&emptied).for_each(|file| edit.remove(file));
        if !emptied.is_empty() && has_other_deletes(&deletes, &readable) {
            edit.remove_stranded_deletes(&self.whole_table.plan(latest, latest.current_snapshot()).await?);
        }
        Ok(())
    }

    /// Rows that others removed matter only if the statement removes them too, which is checked by position, unless
    /// it has also used rows that it leaves. A rollback can bring rows back, by taking deletes away.
    async fn check_reads(&self, commit: &Commit, latest: &Arc<Metadata>, reads: &[Arc<Read>]) -> Result<()> {
        let is_linear = descendants(commit.handle.metadata(), latest).is_some();
        let isolation = property::<String>(latest, "write.delete.isolation-level")?;
        if is_linear && isolation.is_some_and(|level| level == "snapshot") {
            return Ok(());
        }
        if reads.is_empty() {
            return self.whole_table.check(commit, latest, true).await;
        }
        for read in reads {
            read.check(commit, latest, self.depends_on_kept_rows || reads.len() > 1 || !is_linear).await?;
        }
        Ok(())
    }
}

fn has_other_deletes(deletes: &[Listed], readable: &[Listed]) -> bool {
    deletes.len() > readable.len() || readable.iter().any(|file| file.entry.target().is_none())
}

/// Those that name positions, in a format that is read here. The statement must have seen each of the others.
fn readable_deletes<'a>(commit: &Commit, latest: &Metadata, deletes: &[Listed<'a>]) -> Result<Vec<Listed<'a>>> {
    let seen = commit.handle.metadata().last_sequence_number();
    let (readable, others): (Vec<Listed>, _) = deletes.iter().partition(|file| {
        file.entry.kind != Kind::EqualityDeletes
            && matches!(file.entry.format, DataFileFormat::Parquet | DataFileFormat::Puffin)
    });
    for file in others {
        let (path, format) = (&file.entry.path, file.entry.format);
        if file.sequence() > seen {
            return Err(
                commit.conflict(&format!("Found conflicting deletes that can apply to matching records: {path}"))
            );
        }
        if file.entry.kind == Kind::PositionDeletes && latest.format_version() >= FormatVersion::V3 {
            bail!(
                NotSupported,
                "Cannot merge the {format} deletes in {path} into a deletion vector. Run optimize first"
            );
        }
    }
    Ok(readable)
}

/// For the data files that `wanted` names.
async fn earlier_deletes(
    commit: &Commit,
    deletes: &[Listed<'_>],
    wanted: &BTreeMap<String, RoaringTreemap>,
) -> Result<HashMap<String, Earlier>> {
    let mut by_location: HashMap<&str, Vec<_>> = HashMap::new();
    for file in deletes {
        by_location.entry(&file.entry.path).or_default().push(file.entry);
    }
    let read =
        |(location, entries)| async move { commit.handle.storage().read(location).await.map(|file| (file, entries)) };
    let reads: Vec<_> = by_location.into_iter().map(read).collect();
    let mut files = stream::iter(reads).buffer_unordered(CONCURRENT_READS);
    let mut earlier: HashMap<_, Earlier> = HashMap::new();
    while let Some((bytes, entries)) = files.try_next().await? {
        for entry in entries {
            for (path, positions) in delete_files::decode(entry, &bytes)? {
                if wanted.contains_key(&path) {
                    let Earlier { own, shared } = earlier.entry(path).or_default();
                    *if entry.target().is_some() { own } else { shared } |= positions;
                }
            }
        }
    }
    Ok(earlier)
}

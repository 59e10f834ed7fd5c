//! Which of a snapshot's manifests are kept, rewritten or merged.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{ManifestContentType, ManifestFile, ManifestStatus};
use lakegate_types::Result;

use super::commit::Commit;
use super::manifest::{ManifestEncoder, Record};
use super::partition::{PartitionType, compare_partitions};
use super::settings::property;
use super::snapshot::Edit;
use crate::entries::{Entry, Kind};
use crate::manifests::{CONCURRENT_READS, has_live_files};
use crate::metadata::Metadata;

const TARGET_BYTES: usize = 8 << 20;
const MIN_COUNT_TO_MERGE: usize = 100;

pub(crate) fn target_manifest_bytes(metadata: &Metadata) -> Result<usize> {
    Ok(property(metadata, "commit.manifest.target-size-bytes")?.unwrap_or(TARGET_BYTES))
}

/// Files of one content and partition spec, which may share a manifest.
#[derive(Default)]
struct Group<'a> {
    added: Vec<&'a Entry>,
    /// The newest comes first.
    manifests: Vec<&'a ManifestFile>,
}

pub(super) struct Packer<'a> {
    pub(super) commit: &'a Commit,
    pub(super) metadata: &'a Metadata,
    pub(super) edit: &'a Edit,
    pub(super) snapshot: i64,
}

impl<'a> Packer<'a> {
    /// The new snapshot's manifests, given its parent's. Those of data come first.
    pub(super) async fn manifests(&self, inherited: &'a [ManifestFile]) -> Result<Vec<ManifestFile>> {
        let mut all = Vec::new();
        for content in [ManifestContentType::Data, ManifestContentType::Deletes] {
            let added = self.edit.added.iter();
            let added = added.filter(|(_, file)| (file.kind == Kind::Data) == (content == ManifestContentType::Data));
            let inherited = inherited.iter().filter(|listed| listed.content == content && has_live_files(listed));
            let (mut groups, mut newest_spec) = (BTreeMap::<i32, Group>::new(), None);
            for (spec, file) in added {
                newest_spec.get_or_insert(*spec);
                groups.entry(*spec).or_default().added.push(&**file);
            }
            for listed in inherited {
                newest_spec.get_or_insert(listed.partition_spec_id);
                groups.entry(listed.partition_spec_id).or_default().manifests.push(listed);
            }
            for (spec, group) in groups.into_iter().rev() {
                for part in self.parts(group, content, newest_spec == Some(spec))? {
                    all.extend(self.write(part, content, spec).await?);
                }
            }
        }
        Ok(all)
    }

    /// As in Iceberg's library, neighbours that fit the target size together are merged, but the newest wait until
    /// there are many. A file is then rewritten a bounded number of times, and the list stays short.
    fn parts(&self, group: Group<'a>, content: ManifestContentType, is_growing: bool) -> Result<Vec<Group<'a>>> {
        if self.clusters(content) {
            return Ok(vec![group]);
        }
        let merges = property(self.metadata, "commit.manifest-merge.enabled")?.unwrap_or(true);
        let min_count = property(self.metadata, "commit.manifest.min-count-to-merge")?.unwrap_or(MIN_COUNT_TO_MERGE);
        let target = if merges { target_manifest_bytes(self.metadata)? as i64 } else { 0 };
        let (mut bins, mut room) = (Vec::<Vec<_>>::new(), 0_i64);
        for listed in group.manifests.into_iter().rev() {
            match bins.last_mut().filter(|_| listed.manifest_length < room) {
                Some(bin) => bin.insert(0, listed),
                None => {
                    bins.push(vec![listed]);
                    room = target;
                }
            }
            room = room.saturating_sub(listed.manifest_length);
        }
        let newest = Group { added: group.added, manifests: bins.pop().unwrap_or_default() };
        let count = newest.manifests.len() + usize::from(!newest.added.is_empty());
        let of = |manifests| Group { added: Vec::new(), manifests };
        let mut parts = if room > 0 && (!is_growing || count >= min_count) {
            vec![newest]
        } else {
            let each = newest.manifests.iter().map(|listed| of(vec![*listed]));
            [Group { added: newest.added, manifests: Vec::new() }].into_iter().chain(each).collect()
        };
        parts.extend(bins.into_iter().rev().map(of));
        Ok(parts)
    }

    fn clusters(&self, content: ManifestContentType) -> bool {
        self.edit.clusters_manifests && content == ManifestContentType::Data
    }

    async fn write(&self, part: Group<'a>, content: ManifestContentType, spec: i32) -> Result<Vec<ManifestFile>> {
        let is_changed = |listed: &&ManifestFile| self.edit.removed.contains_key(&listed.manifest_path);
        if part.added.is_empty()
            && part.manifests.len() <= 1
            && !part.manifests.iter().any(is_changed)
            && !self.clusters(content)
        {
            return Ok(part.manifests.into_iter().cloned().collect());
        }
        let manifests = &self.commit.handle.warehouse().manifests;
        let reads: Vec<_> = part.manifests.iter().map(|listed| manifests.entries(listed)).collect();
        let entries: Vec<_> = stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await?;
        let carried = part.manifests.iter().zip(&entries);
        let carried = carried.flat_map(|(listed, entries)| entries.iter().map(|file| self.carried(file, listed)));

        let partition = PartitionType::of(self.metadata, spec)?;
        let records = part.added.iter().map(|file| self.added(file)).chain(carried);
        let records = records.map(|record| Ok((record, partition.literals(&record.file.partition)?)));
        let mut records: Vec<_> = records.collect::<Result<_>>()?;
        if self.clusters(content) {
            records.sort_by(|(_, left), (_, right)| compare_partitions(left, right));
        }
        let (metadata, snapshot, target_bytes) = (self.metadata, self.snapshot, target_manifest_bytes(self.metadata)?);
        let encoder = ManifestEncoder { metadata, snapshot, content, partition, target_bytes };
        let (mut records, mut written) = (records.into_iter(), Vec::new());
        while records.len() > 0 {
            let (listed, bytes) = encoder.encode(&mut records)?;
            let manifest_path = self.commit.stage(&format!("{}/", metadata.folder()), ".avro", bytes.into());
            written.push(ManifestFile { manifest_path, ..listed });
        }
        Ok(written)
    }

    fn added(&self, file: &'a Entry) -> Record<'a> {
        let (status, snapshot, sequence) = (ManifestStatus::Added, self.snapshot, self.edit.data_sequence);
        Record { file, status, snapshot, sequence, file_sequence: None, first_row_id: None }
    }

    fn carried<'b>(&self, file: &'b Entry, listed: &ManifestFile) -> Record<'b> {
        let is_removed = self.edit.removed.get(&listed.manifest_path).is_some_and(|all| all.contains(&file.ordinal));
        Record {
            file,
            status: if is_removed { ManifestStatus::Deleted } else { ManifestStatus::Existing },
            snapshot: if is_removed { self.snapshot } else { file.snapshot(listed) },
            sequence: Some(file.sequence(listed)),
            file_sequence: file.file_sequence(listed),
            first_row_id: file.first_row_id(listed),
        }
    }
}

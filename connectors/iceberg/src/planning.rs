//! Choosing the files of a snapshot that a scan's filters leave.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::{ManifestContentType, ManifestFile, ManifestList, PartitionSpec};
use lakegate_connector::{Domain, Expr, column_domains};
use lakegate_types::{Result, bail};

use crate::entries::{Entry, Kind};
use crate::manifests::{CONCURRENT_READS, Manifest, has_live_files};
use crate::partition::PartitionColumn;
use crate::pruning::{Subject, Test};
use crate::table::IcebergTable;

/// A live file, with the manifest that lists it.
#[derive(Clone, Copy)]
pub(crate) struct Listed<'a> {
    pub(crate) entry: &'a Entry,
    pub(crate) manifest: &'a ManifestFile,
    /// One for each field of the manifest's spec.
    pub(crate) partition: &'a [Option<PartitionColumn>],
}

/// The data files that may have rows that pass some filters, and the delete files that may remove such rows.
#[derive(Default)]
pub(crate) struct Planned {
    list: Option<Arc<ManifestList>>,
    data: Vec<Chosen>,
    deletes: Vec<Chosen>,
    partitions: HashMap<i32, Vec<Option<PartitionColumn>>>,
}

/// Some of one manifest's files.
struct Chosen {
    /// The manifest's place in the list.
    listed: usize,
    manifest: Manifest,
    places: Vec<usize>,
}

impl Listed<'_> {
    pub(crate) fn sequence(&self) -> i64 {
        self.entry.sequence(self.manifest)
    }
}

impl Planned {
    pub(crate) fn data(&self) -> impl Iterator<Item = Listed<'_>> {
        self.files(&self.data)
    }

    pub(crate) fn deletes(&self) -> impl Iterator<Item = Listed<'_>> {
        self.files(&self.deletes)
    }

    fn files<'a>(&'a self, chosen: &'a [Chosen]) -> impl Iterator<Item = Listed<'a>> {
        self.list.iter().flat_map(move |list| {
            chosen.iter().flat_map(move |chosen| {
                let manifest = &list.entries()[chosen.listed];
                let partition = self.partitions.get(&manifest.partition_spec_id).map_or(&[][..], Vec::as_slice);
                chosen.places.iter().map(move |place| Listed { entry: &chosen.manifest[*place], manifest, partition })
            })
        })
    }
}

impl IcebergTable {
    /// What a file of `spec` must pass to have a row whose column at `position` is in `domain`.
    pub(crate) fn column_tests(&self, position: usize, domain: &Domain, spec: &PartitionSpec) -> Vec<Test<'_>> {
        match self.origins.get(position).zip(self.columns.get(position)) {
            Some((origin, column)) => Test::all(origin, column, domain, &self.metadata, spec),
            None => Vec::new(),
        }
    }

    /// By the id of each partition spec.
    pub(crate) fn tests(&self, filters: &[Expr]) -> HashMap<i32, Vec<Test<'_>>> {
        let domains = column_domains(filters);
        let of_spec = |spec: &PartitionSpec| {
            let tests = domains.iter().flat_map(|(position, domain)| self.column_tests(*position, domain, spec));
            let mut tests: Vec<_> = tests.collect();
            tests.sort_by_key(|test| test.key().is_none());
            tests
        };
        self.metadata.partition_specs_iter().map(|spec| (spec.spec_id(), of_spec(spec))).collect()
    }

    /// With `enough_rows`, it may stop at the first files that have so many.
    pub(crate) async fn plan(&self, filters: &[Expr], enough_rows: Option<u64>) -> Result<Planned> {
        let Some(snapshot) = &self.snapshot else { return Ok(Planned::default()) };
        let list = self.manifests.list(&self.metadata, snapshot).await?;
        let tests = self.tests(filters);
        let (mut data, mut deletes) = (Vec::new(), Vec::new());
        for (place, listed) in list.entries().iter().enumerate().filter(|(_, listed)| has_live_files(listed)) {
            let Some(tests) = tests.get(&listed.partition_spec_id) else { return misfit(listed) };
            if tests.iter().all(|test| test.admits_manifest(listed)) {
                let of_its_kind = if listed.content == ManifestContentType::Data { &mut data } else { &mut deletes };
                of_its_kind.push((place, listed, tests.as_slice()));
            }
        }
        let data = self.choose_all(data, enough_rows.filter(|_| deletes.is_empty())).await?;
        let deletes = if data.is_empty() { Vec::new() } else { self.choose_all(deletes, None).await? };
        let specs = self.metadata.partition_specs_iter();
        let partitions = specs.map(|spec| (spec.spec_id(), PartitionColumn::all(&self.metadata, spec))).collect();
        Ok(Planned { list: Some(list.clone()), data, deletes, partitions })
    }

    async fn choose_all(
        &self,
        manifests: Vec<(usize, &ManifestFile, &[Test<'_>])>,
        mut enough_rows: Option<u64>,
    ) -> Result<Vec<Chosen>> {
        let choices: Vec<_> =
            manifests.into_iter().map(|(place, listed, tests)| self.choose(place, listed, tests)).collect();
        let mut choices = stream::iter(choices).buffered(CONCURRENT_READS);
        let mut all = Vec::new();
        while enough_rows != Some(0)
            && let Some(choice) = choices.try_next().await?
        {
            let Some(mut chosen) = choice else { continue };
            if let Some(wanted) = &mut enough_rows {
                chosen.places.retain(|place| {
                    let needed = *wanted > 0;
                    *wanted = wanted.saturating_sub(chosen.manifest[*place].rows);
                    needed
                });
            }
            all.push(chosen);
        }
        Ok(all)
    }

    /// The manifest itself is not needed if its indexes leave none of its files.
    async fn choose(&self, place: usize, listed: &ManifestFile, tests: &[Test<'_>]) -> Result<Option<Chosen>> {
        let of_data = listed.content == ManifestContentType::Data;
        let (indexed, others): (Vec<_>, Vec<_>) = tests.iter().partition(|test| match test.subject {
            Subject::Partition(..) => true,
            Subject::Bounds(_) => of_data,
            Subject::PartitionPath(_) | Subject::Path => false,
        });
        let mut places = None;
        for test in indexed {
            let admitted = self.manifests.index(listed, test).await?.admitted(&test.domain, places);
            if admitted.is_empty() {
                return Ok(None);
            }
            places = Some(admitted);
        }
        let manifest = self.manifests.entries(listed).await?;
        let fields = self.metadata.partition_spec_by_id(listed.partition_spec_id).map(|spec| spec.fields().len());
        if manifest.first().is_some_and(|file| Some(file.partition.len()) != fields) {
            return misfit(listed);
        }
        let mut places = places.unwrap_or_else(|| (0..manifest.len()).collect());
        let passes =
            |file: &Entry| others.iter().all(|test| !(of_data || bears_on_deletes(test, file)) || test.admits(file));
        places.retain(|place| manifest.get(*place).is_some_and(passes));
        Ok((!places.is_empty()).then_some(Chosen { listed: place, manifest, places }))
    }
}

/// Equality deletes may have other columns than their keys, but those say nothing of the rows that they remove.
fn bears_on_deletes(test: &Test<'_>, file: &Entry) -> bool {
    let keys = file.equality_ids.as_deref().filter(|_| file.kind == Kind::EqualityDeletes);
    matches!(test.subject, Subject::Bounds(path) if keys.is_some_and(|keys| keys.contains(&path.field.id)))
}

fn misfit<T>(manifest: &ManifestFile) -> Result<T> {
    bail!(IcebergInvalidMetadata, "Manifest {} fits none of the table's partition specs", manifest.manifest_path)
}

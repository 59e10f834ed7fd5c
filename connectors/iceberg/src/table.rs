//! A table at one snapshot, and the planning of its files.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;
use iceberg::spec::{
    ManifestContentType, ManifestFile, PartitionSpec, SchemaRef, SnapshotRef, TableMetadata, Transform,
};
use lakegate_connector::{
    ColumnInfo, Domain, Expr, FileScan, FileSplit, ScanRequest, Splits, Statistics, Support, Table, TableVersion,
};
use lakegate_types::{Result, Value, bail, error};

use crate::entries::{Entry, Kind};
use crate::manifests::{Manifests, has_live_files, refuse_encrypted};
use crate::pruning::{ColumnTest, PartitionTest};
use crate::values::single_value;
use crate::{metadata, schema, statistics};

pub(crate) struct IcebergTable {
    name: String,
    metadata: TableMetadata,
    /// `None` until the first write.
    snapshot: Option<SnapshotRef>,
    schema: SchemaRef,
    columns: Vec<ColumnInfo>,
    manifests: Arc<Manifests>,
}

impl IcebergTable {
    pub(crate) fn new(
        name: String,
        metadata: TableMetadata,
        version: Option<&TableVersion>,
        manifests: Arc<Manifests>,
    ) -> Result<Self> {
        let (snapshot, schema) = match version {
            None => (metadata.current_snapshot().cloned(), metadata.current_schema().clone()),
            Some(version) => {
                let snapshot = metadata::snapshot_at(&metadata, version, &name)?;
                let schema = (snapshot.schema(&metadata))
                    .map_err(|cause| error!(IcebergInvalidMetadata, "Iceberg table {name}: {}", cause.message()))?;
                (Some(snapshot.clone()), schema)
            }
        };
        Ok(Self { columns: schema::columns(&schema, &name)?, name, metadata, snapshot, schema, manifests })
    }

    async fn plan(&self, snapshot: &SnapshotRef, request: &ScanRequest) -> Result<Vec<FileSplit>> {
        let list = self.manifests.list(&self.metadata, snapshot).await?;
        let live = list.entries().iter().filter(|file| has_live_files(file));
        let (mut data, deletes): (Vec<_>, _) = live.partition(|file| file.content == ManifestContentType::Data);
        self.refuse_deletes(deletes).await?;

        let tests = ColumnTest::all(&request.filters, &self.schema, &self.columns);
        let specs = self.metadata.partition_specs_iter();
        let by_spec: HashMap<_, _> = specs.map(|spec| (spec.spec_id(), PartitionTest::all(&tests, spec))).collect();
        let partition_tests = |file: &ManifestFile| by_spec.get(&file.partition_spec_id).map_or(&[][..], Vec::as_slice);
        data.retain(|file| partition_tests(file).iter().all(|test| test.admits_manifest(file)));

        let mut wanted_rows = request.limit.filter(|_| request.filters.is_empty());
        let mut splits = Vec::new();
        let mut manifests = self.manifests.read(data);
        while let Some((listed, manifest)) = manifests.try_next().await? {
            let spec = self.metadata.partition_spec_by_id(listed.partition_spec_id);
            let Some(spec) =
                spec.filter(|spec| manifest.iter().all(|file| file.partition.len() == spec.fields().len()))
            else {
                bail!(
                    IcebergInvalidMetadata,
                    "Manifest {} fits none of the table's partition specs",
                    listed.manifest_path
                );
            };
            for file in manifest.iter() {
                if partition_tests(listed).iter().all(|test| test.admits_file(file))
                    && tests.iter().all(|test| test.admits(file))
                {
                    splits.push(self.split(file, listed, spec)?);
                    wanted_rows = wanted_rows.map(|rows| rows.saturating_sub(file.rows));
                    if wanted_rows == Some(0) {
                        return Ok(splits);
                    }
                }
            }
        }
        Ok(splits)
    }

    async fn refuse_deletes(&self, files: Vec<&ManifestFile>) -> Result<()> {
        let mut manifests = self.manifests.read(files);
        while let Some((_, manifest)) = manifests.try_next().await? {
            manifest.iter().try_for_each(|file| self.refuse_unreadable(file))?;
        }
        Ok(())
    }

    fn refuse_unreadable(&self, file: &Entry) -> Result<()> {
        let kind = match &file.kind {
            Kind::Parquet => return refuse_encrypted(file.encrypted, &file.path),
            Kind::OtherData(format) => &format!("{format} data files"),
            Kind::PositionDeletes => "position delete files",
            Kind::EqualityDeletes => "equality delete files",
            Kind::DeletionVector => "deletion vectors",
        };
        bail!(NotSupported, "Iceberg table {} has {kind}, which Lakegate cannot read: {}", self.name, file.path)
    }

    fn split(&self, file: &Entry, manifest: &ManifestFile, spec: &PartitionSpec) -> Result<FileSplit> {
        self.refuse_unreadable(file)?;
        let constants = self.constants(file, spec).ok_or_else(|| {
            error!(IcebergInvalidMetadata, "The partition of {} does not fit the table's partition spec", file.path)
        })?;
        Ok(FileSplit {
            location: file.path.to_string(),
            size: file.size,
            version: file.snapshot.unwrap_or(manifest.added_snapshot_id),
            rows: Some(file.rows),
            constants,
        })
    }

    /// The values of identity partitions, which files that came from Hive do not store.
    fn constants(&self, file: &Entry, spec: &PartitionSpec) -> Option<Vec<(i32, Value)>> {
        let mut constants = Vec::new();
        for (partition, bytes) in spec.fields().iter().zip(&file.partition) {
            if let (Transform::Identity, Some(source)) =
                (partition.transform, self.schema.field_by_id(partition.source_id))
            {
                let ty = schema::trino_type(&source.field_type).ok()?;
                let value = bytes.as_ref().map_or(Some(Value::Null), |bytes| single_value(bytes, source, &ty))?;
                constants.push((source.id, value));
            }
        }
        Some(constants)
    }
}

#[async_trait]
impl Table for IcebergTable {
    fn columns(&self) -> &[ColumnInfo] {
        &self.columns
    }

    fn comment(&self) -> Option<&str> {
        self.metadata.properties().get("comment").map(String::as_str)
    }

    async fn statistics(&self) -> Result<Statistics> {
        let Some(snapshot) = &self.snapshot else { return Ok(Statistics { rows: Some(0.0), columns: Vec::new() }) };
        statistics::estimate(&self.manifests, &self.metadata, snapshot, &self.schema, &self.columns).await
    }

    /// No filter is exact, not even on a partition: older files may be partitioned in another way.
    fn support(&self, filter: &Expr) -> Result<Support> {
        Ok(if Domain::of(filter).is_some() { Support::Superset } else { Support::None })
    }

    fn describe(&self, request: &ScanRequest) -> Vec<String> {
        let tests = ColumnTest::all(&request.filters, &self.schema, &self.columns);
        let partitions = self.metadata.partition_specs_iter().flat_map(|spec| PartitionTest::all(&tests, spec));
        let partitions = partitions.map(|test| format!("{}({})", test.transform, test.source.column.name));
        let line = |label: &str, names: BTreeSet<String>| {
            (!names.is_empty()).then(|| format!("{label}: {}", Vec::from_iter(names).join(", ")))
        };
        let snapshot = self.snapshot.as_ref().map_or("none".to_owned(), |snapshot| snapshot.snapshot_id().to_string());
        let lines = [
            Some(format!("snapshot: {snapshot}")),
            line("prunes by partition", partitions.collect()),
            line("prunes by bounds", tests.iter().map(|test| test.column.name.clone()).collect()),
        ];
        lines.into_iter().flatten().collect()
    }

    async fn splits(&self, request: &ScanRequest) -> Result<Splits> {
        let splits = match &self.snapshot {
            Some(snapshot) => self.plan(snapshot, request).await?,
            None => Vec::new(),
        };
        Ok(Splits::Files(FileScan {
            fields: schema::file_fields(&self.metadata, &self.schema, &self.columns)?,
            splits,
        }))
    }
}

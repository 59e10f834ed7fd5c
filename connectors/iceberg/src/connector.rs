//! A catalog's schemas and tables, under Trino's lower-case names.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use iceberg::spec::{FormatVersion, TableMetadata};
use lakegate_connector::{
    Connector, ConnectorContext, FileErrorCodes, FileLocation, Properties, Table, TableKind, TableListing, TableVersion,
};
use lakegate_storage::Storage;
use lakegate_types::{ErrorCode, Result, bail};

use crate::catalog::{self, Catalog, Current};
use crate::manifests::Manifests;
use crate::metadata;
use crate::table::IcebergTable;

/// They tune Trino's planner, reader or caches, or apply only to writing.
const IGNORED: &[&str] = &[
    "fs.cache.*",
    "iceberg.add-files-procedure.enabled",
    "iceberg.compression-codec",
    "iceberg.delete-schema-locations-fallback",
    "iceberg.dynamic-filtering.*",
    "iceberg.expire-snapshots.*",
    "iceberg.expire_snapshots.*",
    "iceberg.extended-statistics.*",
    "iceberg.file-format",
    "iceberg.format-version",
    "iceberg.idle-writer-min-file-size",
    "iceberg.incremental-refresh-enabled",
    "iceberg.materialized-views.*",
    "iceberg.max-partitions-per-writer",
    "iceberg.metadata-cache.enabled",
    "iceberg.metadata.parallelism",
    "iceberg.minimum-assigned-split-weight",
    "iceberg.object-store-layout.enabled",
    "iceberg.projection-pushdown-enabled",
    "iceberg.register-table-procedure.enabled",
    "iceberg.remove-orphan-files.*",
    "iceberg.remove_orphan_files.*",
    "iceberg.sorted-writing-enabled",
    "iceberg.split-manager-threads",
    "iceberg.table-statistics-enabled",
    "iceberg.target-max-file-size",
    "iceberg.unique-table-location",
    "parquet.max-*",
    "parquet.small-file-threshold",
    "parquet.use-*",
    "parquet.writer.*",
];

pub fn create(context: &ConnectorContext, properties: &mut Properties) -> Result<Arc<dyn Connector>> {
    let catalog = catalog::create(context, properties)?;
    let storage = Storage::new(context, properties, catalog.warehouse(), ErrorCode::IcebergFilesystemError)?;
    // The other kinds restrict who may read.
    properties.take_as("iceberg.security", "ALLOW_ALL or READ_ONLY", |kind| {
        ["allow_all", "read_only"].contains(&kind.to_lowercase().replace('-', "_").as_str()).then_some(())
    })?;
    properties.ignore(IGNORED);
    let storage = Arc::new(storage);
    Ok(Arc::new(Iceberg { catalog, manifests: Arc::new(Manifests::new(storage.clone())), storage }))
}

struct Iceberg {
    catalog: Box<dyn Catalog>,
    storage: Arc<Storage>,
    manifests: Arc<Manifests>,
}

impl Iceberg {
    async fn namespace(&self, schema: &str) -> Result<Option<String>> {
        spelling(schema, self.catalog.namespaces().await?)
    }

    /// Names are usually in lower case at the source too, so it lists only after that spelling has failed.
    async fn current(&self, schema: &str, table: &str) -> Result<Option<Current>> {
        if let Some(current) = self.catalog.current(schema, table).await? {
            return Ok(Some(current));
        }
        let Some(namespace) = self.namespace(schema).await? else { return Ok(None) };
        let Some(table) = spelling(table, self.catalog.tables(&namespace).await?)? else { return Ok(None) };
        self.catalog.current(&namespace, &table).await
    }

    async fn metadata(&self, current: &Current, name: &str) -> Result<TableMetadata> {
        match current {
            Current::Location(location) => metadata::read(&self.storage, location, name).await,
            Current::Json(json) => metadata::parse(json.get().as_bytes(), name),
        }
    }

    async fn reference(&self, current: &Current, name: &str) -> Result<Option<TableVersion>> {
        Ok(match current {
            Current::Location(location) => metadata::reference(&self.storage.read(location).await?, name),
            Current::Json(json) => metadata::reference(json.get().as_bytes(), name),
        })
    }
}

/// The source's own spelling of a lower-case name.
fn spelling(name: &str, names: Vec<String>) -> Result<Option<String>> {
    let mut matches: Vec<_> = names.into_iter().filter(|other| other.to_lowercase() == name).collect();
    if matches.iter().any(|other| other == name) {
        return Ok(Some(name.to_owned()));
    }
    if matches.len() > 1 {
        bail!(AmbiguousName, "The Iceberg catalog has names that differ only in case: {}", matches.join(", "));
    }
    Ok(matches.pop())
}

fn lower_case(names: Vec<String>) -> impl Iterator<Item = String> {
    names.into_iter().map(|name| name.to_lowercase()).collect::<BTreeSet<_>>().into_iter()
}

#[async_trait]
impl Connector for Iceberg {
    async fn schemas(&self) -> Result<Vec<String>> {
        Ok(lower_case(self.catalog.namespaces().await?).collect())
    }

    async fn tables(&self, schema: &str) -> Result<Vec<TableListing>> {
        let mut tables = self.catalog.tables(schema).await?;
        if tables.is_empty()
            && let Some(namespace) = self.namespace(schema).await?.filter(|namespace| namespace != schema)
        {
            tables = self.catalog.tables(&namespace).await?;
        }
        Ok(lower_case(tables).map(|name| TableListing { name, kind: TableKind::Table }).collect())
    }

    async fn table(&self, schema: &str, table: &str, version: Option<&TableVersion>) -> Result<Option<Arc<dyn Table>>> {
        let Some(current) = self.current(schema, table).await? else { return Ok(None) };
        let name = format!("{schema}.{table}");
        let metadata = self.metadata(&current, &name).await?;
        // The `iceberg` crate drops the branches and tags of tables of the first format.
        let referred = match (version, metadata.format_version()) {
            (Some(TableVersion::Name(reference)), FormatVersion::V1) => self.reference(&current, reference).await?,
            _ => None,
        };
        let version = referred.as_ref().or(version);
        Ok(Some(Arc::new(IcebergTable::new(name, metadata, version, self.manifests.clone())?)))
    }

    fn locate(&self, location: &str) -> Result<FileLocation> {
        self.storage.locate(location)
    }

    fn file_error_codes(&self) -> FileErrorCodes {
        FileErrorCodes {
            unreadable: ErrorCode::IcebergCannotOpenSplit,
            bad_data: ErrorCode::IcebergBadData,
            unwritable: ErrorCode::IcebergWriterDataError,
        }
    }
}

//! The catalog's settings for writing, and the table properties that override them.

use std::str::FromStr;
use std::time::Duration;

use iceberg::spec::TableMetadata;
use lakegate_connector::{Codec, Properties};
use lakegate_types::{Result, error};

/// Trino's names, and Iceberg's for no compression.
const CODECS: &[(&str, Codec)] = &[
    ("NONE", Codec::None),
    ("SNAPPY", Codec::Snappy),
    ("LZ4", Codec::Lz4),
    ("ZSTD", Codec::Zstd),
    ("GZIP", Codec::Gzip),
    ("UNCOMPRESSED", Codec::None),
];
const TARGET_FILE_BYTES: u64 = 1 << 30;
pub(crate) const DEFAULT_RETENTION: Duration = Duration::from_secs(7 * 86_400);

pub(crate) struct Settings {
    codec: Codec,
    target_file_bytes: u64,
    pub(super) sketch_on_write: bool,
    pub(crate) min_snapshot_retention: Duration,
    pub(crate) min_orphan_retention: Duration,
}

impl Settings {
    pub(crate) fn new(properties: &mut Properties) -> Result<Self> {
        let mut retention = |procedure: &str| -> Result<Duration> {
            let name = |procedure: &str| format!("iceberg.{procedure}.min-retention");
            let legacy = properties.take_duration(&name(procedure))?;
            let current = properties.take_duration(&name(&procedure.replace('_', "-")))?;
            Ok(current.or(legacy).unwrap_or(DEFAULT_RETENTION))
        };
        Ok(Self {
            min_snapshot_retention: retention("expire_snapshots")?,
            min_orphan_retention: retention("remove_orphan_files")?,
            codec: properties.take_choice("iceberg.compression-codec", CODECS)?.unwrap_or(Codec::Zstd),
            target_file_bytes: properties.take_bytes("iceberg.target-max-file-size")?.unwrap_or(TARGET_FILE_BYTES),
            sketch_on_write: properties.take_bool("iceberg.extended-statistics.collect-on-write")?.unwrap_or(true),
        })
    }

    pub(super) fn codec(&self, metadata: &TableMetadata) -> Result<Codec> {
        let Some(name) = property::<String>(metadata, "write.parquet.compression-codec")? else {
            return Ok(self.codec);
        };
        let known = CODECS.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name));
        known
            .map(|(_, codec)| *codec)
            .ok_or_else(|| error!(InvalidTableProperty, "Unsupported compression codec: {name}"))
    }

    pub(super) fn target_file_bytes(&self, metadata: &TableMetadata) -> Result<u64> {
        Ok(property(metadata, "write.target-file-size-bytes")?.unwrap_or(self.target_file_bytes))
    }
}

/// A table property that is a number, a switch or a word, in lower case.
pub(crate) fn property<T: FromStr>(metadata: &TableMetadata, name: &str) -> Result<Option<T>> {
    let Some(text) = metadata.properties().get(name).filter(|text| !text.is_empty()) else { return Ok(None) };
    let value = text.trim().to_lowercase().parse().map(Some);
    value.map_err(|_| error!(InvalidTableProperty, "The table's property {name} has the invalid value '{text}'"))
}

pub(super) fn data_folder(metadata: &TableMetadata) -> String {
    let names = ["write.data.path", "write.object-storage.path", "write.folder-storage.path"];
    match names.iter().find_map(|name| metadata.properties().get(*name)) {
        Some(folder) => folder.trim_end_matches('/').to_owned(),
        None => format!("{}/data", metadata.location().trim_end_matches('/')),
    }
}

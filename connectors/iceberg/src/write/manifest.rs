//! Encoding manifests.

use iceberg::spec::{
    FormatVersion, ManifestContentType, ManifestFile, ManifestStatus, TableMetadata, UNASSIGNED_SEQUENCE_NUMBER,
};
use lakegate_types::{Result, error};
use serde_json::{Value as Json, json};

use super::avro::{Container, Encoder};
use super::partition::{Literals, PartitionType};
use crate::entries::Entry;
use crate::metrics::Metrics;

const BLOCK_BYTES: usize = 64 << 10;
/// The first format requires a block size, which nothing reads.
const V1_BLOCK_SIZE: i64 = 64 << 20;

/// A file, as a new manifest is to list it. What is `None` is inherited from the snapshot.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub(super) file: &'a Entry,
    pub(super) status: ManifestStatus,
    pub(super) snapshot: i64,
    pub(super) sequence: Option<i64>,
    pub(super) file_sequence: Option<i64>,
    pub(super) first_row_id: Option<i64>,
}

/// Encodes the manifests of one snapshot, content and partition spec.
pub(super) struct ManifestEncoder<'a> {
    pub(super) metadata: &'a TableMetadata,
    pub(super) snapshot: i64,
    pub(super) content: ManifestContentType,
    pub(super) partition: PartitionType,
    pub(super) target_bytes: usize,
}

impl ManifestEncoder<'_> {
    /// Takes records until the manifest has its target size. Its listing lacks its path.
    pub(super) fn encode<'a>(
        &self,
        records: &mut impl Iterator<Item = (Record<'a>, Literals)>,
    ) -> Result<(ManifestFile, Vec<u8>)> {
        let mut file = Container::new(self.schema().to_string(), &self.properties()?);
        let (mut taken, mut partitions) = (Vec::new(), Vec::new());
        let (mut block, mut count) = (Encoder::default(), 0);
        for (record, partition) in records {
            self.encode_record(&record, &partition, &mut block);
            taken.push(record);
            partitions.push(partition);
            count += 1;
            if block.0.len() >= BLOCK_BYTES {
                file.add_block(std::mem::take(&mut count), std::mem::take(&mut block))?;
                if file.len() >= self.target_bytes {
                    break;
                }
            }
        }
        if count > 0 {
            file.add_block(count, block)?;
        }
        Ok((self.listing(&taken, &partitions, file.len()), file.finish()))
    }

    fn listing(&self, records: &[Record], partitions: &[Literals], length: usize) -> ManifestFile {
        let with = |status| records.iter().filter(move |record| record.status == status);
        let files = |status| u32::try_from(with(status).count()).ok();
        let rows = |status| Some(with(status).fold(0, |rows, record| record.file.rows.saturating_add(rows)));
        let live = records.iter().filter(|record| record.status != ManifestStatus::Deleted);
        ManifestFile {
            manifest_path: String::new(),
            manifest_length: length as i64,
            partition_spec_id: self.partition.spec.spec_id(),
            content: self.content,
            sequence_number: UNASSIGNED_SEQUENCE_NUMBER,
            min_sequence_number: live.filter_map(|record| record.sequence).min().unwrap_or(UNASSIGNED_SEQUENCE_NUMBER),
            added_snapshot_id: self.snapshot,
            added_files_count: files(ManifestStatus::Added),
            existing_files_count: files(ManifestStatus::Existing),
            deleted_files_count: files(ManifestStatus::Deleted),
            added_rows_count: rows(ManifestStatus::Added),
            existing_rows_count: rows(ManifestStatus::Existing),
            deleted_rows_count: rows(ManifestStatus::Deleted),
            partitions: self.partition.summaries(partitions),
            key_metadata: None,
            first_row_id: None,
        }
    }

    fn properties(&self) -> Result<Vec<(&'static str, String)>> {
        let (schema, spec) = (self.metadata.current_schema(), &self.partition.spec);
        let failure = |cause| error!(GenericInternalError, "Cannot encode a manifest: {cause}");
        Ok(vec![
            ("schema", serde_json::to_string(schema).map_err(failure)?),
            ("schema-id", schema.schema_id().to_string()),
            ("partition-spec", serde_json::to_string(spec.fields()).map_err(failure)?),
            ("partition-spec-id", spec.spec_id().to_string()),
            ("format-version", (self.metadata.format_version() as u8).to_string()),
            ("content", self.content.to_string()),
        ])
    }

    /// [`Self::encode_record`] has the same fields in the same order.
    fn schema(&self) -> Json {
        let version = self.metadata.format_version();
        let (v1, v3) = (version == FormatVersion::V1, version >= FormatVersion::V3);
        let file = [
            (!v1, required("content", 134, "int")),
            (true, required("file_path", 100, "string")),
            (true, required("file_format", 101, "string")),
            (true, required("partition", 102, self.partition.avro_schema())),
            (true, required("record_count", 103, "long")),
            (true, required("file_size_in_bytes", 104, "long")),
            (v1, required("block_size_in_bytes", 105, "long")),
            (true, optional("column_sizes", 108, map(117, "long"))),
            (true, optional("value_counts", 109, map(119, "long"))),
            (true, optional("null_value_counts", 110, map(121, "long"))),
            (true, optional("nan_value_counts", 137, map(138, "long"))),
            (true, optional("lower_bounds", 125, map(126, "bytes"))),
            (true, optional("upper_bounds", 128, map(129, "bytes"))),
            (true, optional("key_metadata", 131, "bytes")),
            (true, optional("split_offsets", 132, json!({"type": "array", "items": "long", "element-id": 133}))),
            (true, optional("sort_order_id", 140, "int")),
            (!v1, optional("equality_ids", 135, json!({"type": "array", "items": "int", "element-id": 136}))),
            (!v1, optional("referenced_data_file", 143, "string")),
            (v3, optional("first_row_id", 142, "long")),
            (v3, optional("content_offset", 144, "long")),
            (v3, optional("content_size_in_bytes", 145, "long")),
        ];
        let entry = [
            (true, required("status", 0, "int")),
            (v1, required("snapshot_id", 1, "long")),
            (!v1, optional("snapshot_id", 1, "long")),
            (!v1, optional("sequence_number", 3, "long")),
            (!v1, optional("file_sequence_number", 4, "long")),
            (true, required("data_file", 2, record("r2", &file))),
        ];
        record("manifest_entry", &entry)
    }

    fn encode_record(&self, record: &Record, partition: &Literals, out: &mut Encoder) {
        let (file, version) = (record.file, self.metadata.format_version());
        out.long(record.status as i64);
        if version == FormatVersion::V1 {
            out.long(record.snapshot);
        } else {
            for number in [Some(record.snapshot), record.sequence, record.file_sequence] {
                out.optional(number, Encoder::long);
            }
            out.long(file.kind.content().into());
        }
        out.bytes(&*file.path);
        out.bytes(file.format.to_string().to_uppercase());
        self.partition.encode(partition, out);
        out.count(file.rows);
        out.count(file.size);
        if version == FormatVersion::V1 {
            out.long(V1_BLOCK_SIZE);
        }
        encode_metrics(&Vec::from_iter(file.metrics.iter()), out);
        out.optional(file.key_metadata.as_deref(), Encoder::bytes);
        out.unless_empty(file.split_offsets.iter().flatten().copied(), Encoder::long);
        out.optional(file.sort_order_id, Encoder::long);
        if version >= FormatVersion::V2 {
            out.unless_empty(file.equality_ids.iter().flatten().map(|id| i64::from(*id)), Encoder::long);
            out.optional(file.referenced_data_file.as_deref(), Encoder::bytes);
        }
        if version >= FormatVersion::V3 {
            for number in [record.first_row_id, file.content_offset, file.content_size] {
                out.optional(number, Encoder::long);
            }
        }
    }
}

fn encode_metrics(columns: &[(i32, Metrics)], out: &mut Encoder) {
    fn pairs<T>(
        out: &mut Encoder,
        values: impl Iterator<Item = (i32, Option<T>)> + Clone,
        encode: fn(&mut Encoder, T),
    ) {
        out.unless_empty(values.filter_map(|(id, value)| Some((id, value?))), |out, (id, value)| {
            out.long(id.into());
            encode(out, value);
        });
    }
    for place in 0..4 {
        let counts =
            columns.iter().map(|(id, column)| (*id, [column.size, column.values, column.nulls, column.nans][place]));
        pairs(out, counts, Encoder::count);
    }
    for place in 0..2 {
        pairs(out, columns.iter().map(|(id, column)| (*id, [column.lower, column.upper][place])), Encoder::bytes);
    }
}

fn record(name: &str, fields: &[(bool, Json)]) -> Json {
    let fields: Vec<_> = fields.iter().filter(|(wanted, _)| *wanted).map(|(_, field)| field).collect();
    json!({"type": "record", "name": name, "fields": fields})
}

fn required(name: &str, id: i32, ty: impl Into<Json>) -> Json {
    json!({"name": name, "type": ty.into(), "field-id": id})
}

fn optional(name: &str, id: i32, ty: impl Into<Json>) -> Json {
    json!({"name": name, "type": ["null", ty.into()], "default": null, "field-id": id})
}

/// By field id. The value's id follows the key's.
fn map(key_id: i32, values: &str) -> Json {
    let value_id = key_id + 1;
    let fields = [(true, required("key", key_id, "int")), (true, required("value", value_id, values))];
    json!({"type": "array", "logicalType": "map", "items": record(&format!("k{key_id}_v{value_id}"), &fields)})
}

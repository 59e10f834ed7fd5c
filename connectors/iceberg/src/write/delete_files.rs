//! Position delete files and deletion vectors.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use bytes::Bytes;
use iceberg::puffin::{Blob, DELETION_VECTOR_V1};
use iceberg::spec::{DataFileFormat, FormatVersion};
use itertools::Itertools;
use lakegate_connector::{BATCH_ROWS, BITMAP_MAGIC, parse_bitmap};
use lakegate_types::{Result, bail, error};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, PARQUET_FIELD_ID_META_KEY, ProjectionMask};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use roaring::RoaringTreemap;

use super::commit::Commit;
use super::puffin;
use super::settings::data_folder;
use super::snapshot::NewFile;
use crate::entries::{Entry, Kind};
use crate::metadata::Metadata;
use crate::metrics::{ColumnMetrics, DELETED_PATH_ID, DELETED_POSITION_ID, Metrics};
use crate::planning::Listed;

/// The metadata column that a vector's values are of.
const ROW_POSITION_ID: i32 = i32::MAX - 2;

type Cause = Box<dyn Error + Send + Sync>;
/// A data file, and the positions that its new delete file or vector is to have.
type Deleted<'a> = (Listed<'a>, RoaringTreemap);

pub(super) async fn stage(commit: &Commit, latest: &Metadata, deleted: Vec<Deleted<'_>>) -> Result<Vec<NewFile>> {
    let folder = format!("{}/", data_folder(latest));
    match latest.format_version() {
        _ if deleted.is_empty() => Ok(Vec::new()),
        FormatVersion::V1 => {
            bail!(
                NotSupported,
                "Iceberg table updates require at least format version 2, unless they remove whole files"
            )
        }
        FormatVersion::V2 => deleted.iter().map(|deleted| stage_file(commit, &folder, deleted)).collect(),
        FormatVersion::V3 => stage_vectors(commit, &folder, deleted).await,
    }
}

fn entry(kind: Kind, format: DataFileFormat, location: &str, size: usize, (data, positions): &Deleted) -> Entry {
    let mut entry = Entry::new(kind, format, location, positions.len(), size as u64, data.entry.partition.clone());
    entry.referenced_data_file = Some(data.entry.path.clone());
    entry
}

fn stage_file(commit: &Commit, folder: &str, deleted @ (data, positions): &Deleted) -> Result<NewFile> {
    let bytes = encode_file(&data.entry.path, positions).map_err(unencodable)?;
    let size = bytes.len();
    let location = commit.stage(folder, "-deletes.parquet", bytes.into());
    let mut entry = entry(Kind::PositionDeletes, DataFileFormat::Parquet, &location, size, deleted);
    // Readers that do not know `referenced_data_file` match by these bounds.
    let [first, last] = [positions.min(), positions.max()].map(|position| position.unwrap_or(0).to_le_bytes());
    let path = data.entry.path.as_bytes();
    let counted = Metrics { values: Some(entry.rows), nulls: Some(0), ..Metrics::default() };
    entry.metrics = ColumnMetrics::new(&BTreeMap::from([
        (DELETED_PATH_ID, Metrics { lower: Some(path), upper: Some(path), ..counted }),
        (DELETED_POSITION_ID, Metrics { lower: Some(&first), upper: Some(&last), ..counted }),
    ]));
    Ok((data.manifest.partition_spec_id, Arc::new(entry)))
}

fn encode_file(path: &str, positions: &RoaringTreemap) -> Result<Vec<u8>, Cause> {
    let field = |name, ty, id: i32| {
        Field::new(name, ty, false).with_metadata(HashMap::from([(PARQUET_FIELD_ID_META_KEY.into(), id.to_string())]))
    };
    let fields =
        [field("file_path", DataType::Utf8, DELETED_PATH_ID), field("pos", DataType::Int64, DELETED_POSITION_ID)];
    let schema = Arc::new(Schema::new(Vec::from(fields)));
    let properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
    let properties = properties.set_column_dictionary_enabled("pos".into(), false).build();
    let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?;
    let paths: ArrayRef = Arc::new(StringArray::from_iter_values(positions.iter().take(BATCH_ROWS).map(|_| path)));
    for chunk in &positions.iter().chunks(BATCH_ROWS) {
        let chunk = Int64Array::from(Vec::from_iter(chunk.map(u64::cast_signed)));
        writer.write(&RecordBatch::try_new(schema.clone(), vec![paths.slice(0, chunk.len()), Arc::new(chunk)])?)?;
    }
    Ok(writer.into_inner()?)
}

async fn stage_vectors(commit: &Commit, folder: &str, mut deleted: Vec<Deleted<'_>>) -> Result<Vec<NewFile>> {
    let blobs = deleted.iter_mut().map(|(data, positions)| vector(&data.entry.path, positions));
    let blobs: Vec<_> = blobs.collect::<Result<_, _>>().map_err(unencodable)?;
    let lengths: Vec<_> = blobs.iter().map(|blob| blob.data().len() as i64).collect();
    let bytes = puffin::encode(blobs).await?;
    let (size, mut offset) = (bytes.len(), puffin::HEADER_BYTES as i64);
    let location = commit.stage(folder, "-deletes.puffin", bytes);
    let listed = |(deleted, length): (&Deleted, i64)| {
        let mut entry = entry(Kind::DeletionVector, DataFileFormat::Puffin, &location, size, deleted);
        (entry.content_offset, entry.content_size) = (Some(offset), Some(length));
        offset += length;
        (deleted.0.manifest.partition_spec_id, Arc::new(entry))
    };
    Ok(deleted.iter().zip(lengths).map(listed).collect())
}

fn vector(path: &str, positions: &mut RoaringTreemap) -> Result<Blob, Cause> {
    positions.optimize();
    let mut body = BITMAP_MAGIC.to_vec();
    positions.serialize_into(&mut body)?;
    let data = [&i32::try_from(body.len())?.to_be_bytes(), &body[..], &crc32fast::hash(&body).to_be_bytes()].concat();
    let properties =
        [("referenced-data-file".into(), path.into()), ("cardinality".into(), positions.len().to_string())];
    let blob = Blob::builder().r#type(DELETION_VECTOR_V1.into()).fields(vec![ROW_POSITION_ID]).data(data);
    Ok(blob.snapshot_id(-1).sequence_number(-1).properties(properties.into()).build())
}

fn unencodable(cause: Cause) -> lakegate_types::Error {
    error!(IcebergWriterDataError, "Cannot encode deleted positions: {cause}")
}

/// The positions that `entry` deletes, by data file. `file` is the whole of what is at its path.
pub(super) fn decode(entry: &Entry, file: &Bytes) -> Result<HashMap<String, RoaringTreemap>> {
    let positions = match entry.kind {
        Kind::DeletionVector => decode_vector(entry, file),
        _ => decode_file(file.clone()),
    };
    positions.map_err(|cause: Cause| error!(IcebergBadData, "Cannot read the deletes in {}: {cause}", entry.path))
}

fn decode_vector(entry: &Entry, file: &[u8]) -> Result<HashMap<String, RoaringTreemap>, Cause> {
    let blob = || file.get(entry.content_offset?.try_into().ok()?..)?.get(..entry.content_size?.try_into().ok()?);
    let (path, blob) = entry.target().zip(blob()).ok_or("a deletion vector is not where its manifest says")?;
    Ok(HashMap::from([(path.to_owned(), parse_bitmap(blob)?)]))
}

fn decode_file(file: Bytes) -> Result<HashMap<String, RoaringTreemap>, Cause> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let reader = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options)?;
    let columns = ProjectionMask::columns(reader.parquet_schema(), ["file_path", "pos"]);
    let mut all: HashMap<_, RoaringTreemap> = HashMap::new();
    for batch in reader.with_projection(columns).with_batch_size(BATCH_ROWS).build()? {
        let batch = batch?;
        let paths = batch.column_by_name("file_path").and_then(|paths| paths.as_string_opt::<i32>());
        let positions = batch.column_by_name("pos").and_then(|positions| positions.as_primitive_opt::<Int64Type>());
        let (paths, positions) = paths.zip(positions).ok_or("it lacks file_path or pos")?;
        for (path, rows) in &paths.iter().zip(positions).chunk_by(|(path, _)| *path) {
            let positions = rows.filter_map(|(_, position)| u64::try_from(position?).ok());
            all.entry(path.unwrap_or_default().to_owned()).or_default().extend(positions);
        }
    }
    Ok(all)
}

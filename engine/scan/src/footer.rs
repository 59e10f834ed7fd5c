//! Reading and caching a file's footer and page index.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit};
use lakegate_types::{Result, Type};
use moka::sync::Cache;
use parquet::DecodeResult;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::Type as Physical;
use parquet::file::metadata::{
    FileMetaData, PageIndexPolicy, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataPushDecoder,
    ParquetStatisticsPolicy,
};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::ColumnDescPtr;

use crate::source::{Cause, Identity, Source};

const CACHE_BYTES: u64 = 128 << 20;
/// Most footers fit in this much of the file's end.
const FOOTER_GUESS: u64 = 64 << 10;
/// A remote file up to this size is fetched whole along with its footer.
const SMALL_FILE: u64 = 512 << 10;
const ENCRYPTED_MAGIC: &[u8] = b"PARE";

/// The flag in the key says whether the page index was read too.
static CACHE: LazyLock<Cache<(Identity, bool), ArrowReaderMetadata>> = LazyLock::new(|| {
    let weight = |_: &_, footer: &ArrowReaderMetadata| footer.metadata().memory_size().try_into().unwrap_or(u32::MAX);
    Cache::builder().max_capacity(CACHE_BYTES).weigher(weight).build()
});

/// The footer. Afterwards `source` holds what was fetched for it.
pub(crate) async fn read(source: &mut Source) -> Result<ArrowReaderMetadata> {
    let key = (source.identity().clone(), false);
    if let Some(footer) = CACHE.get(&key) {
        return Ok(footer);
    }
    let size = source.len();
    let tail = if size <= SMALL_FILE { 0..size } else { size - FOOTER_GUESS..size };
    *source = source.fetch(vec![tail]).await?;
    let decoder = source.guard(|| {
        if source.get_bytes(size.checked_sub(4).ok_or("it is empty")?, 4)? == ENCRYPTED_MAGIC {
            return Err("it is encrypted, which Lakegate does not support".into());
        }
        // Size statistics would only fill the cache.
        let options = ParquetMetaDataOptions::new().with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let decoder = ParquetMetaDataPushDecoder::try_new(size)?.with_metadata_options(Some(Arc::new(options)));
        Ok(decoder.with_page_index_policy(PageIndexPolicy::Skip))
    })?;
    decode(source, decoder, key).await
}

/// `footer` with the file's page index.
pub(crate) async fn with_page_index(source: &Source, footer: &ArrowReaderMetadata) -> Result<ArrowReaderMetadata> {
    let key = (source.identity().clone(), true);
    if let Some(footer) = CACHE.get(&key) {
        return Ok(footer);
    }
    let metadata = ParquetMetaData::clone(footer.metadata());
    let decoder = source.guard(|| Ok(ParquetMetaDataPushDecoder::try_new_with_metadata(source.len(), metadata)?))?;
    decode(source, decoder.with_page_index_policy(PageIndexPolicy::Optional), key).await
}

async fn decode(
    source: &Source,
    mut decoder: ParquetMetaDataPushDecoder,
    key: (Identity, bool),
) -> Result<ArrowReaderMetadata> {
    loop {
        match source.guard(|| Ok(decoder.try_decode()?))? {
            DecodeResult::NeedsData(ranges) => {
                let fetched = source.fetch(ranges.clone()).await?;
                let bytes = |range: &Range<u64>| fetched.get_bytes(range.start, (range.end - range.start) as usize);
                source.guard(|| {
                    let buffers = ranges.iter().map(bytes).collect::<Result<_, _>>()?;
                    Ok(decoder.push_ranges(ranges, buffers)?)
                })?;
            }
            DecodeResult::Data(metadata) => {
                let footer = source.guard(|| with_arrow_types(repaired(metadata)?))?;
                CACHE.insert(key, footer.clone());
                return Ok(footer);
            }
            DecodeResult::Finished => return Err(source.bad_data("it has no footer")),
        }
    }
}

/// Some writers leave the file's row count at 0, or give 0 as the offset of a dictionary that they do not locate.
fn repaired(metadata: ParquetMetaData) -> Result<ParquetMetaData, Cause> {
    let file = metadata.file_metadata();
    let mut counts = metadata.row_groups().iter().map(|group| group.num_rows());
    let rows = counts.try_fold(0_i64, i64::checked_add).ok_or("its row counts are damaged")?;
    let (writer, properties) = (file.created_by().map(str::to_owned), file.key_value_metadata().cloned());
    let file = FileMetaData::new(
        file.version(),
        rows,
        writer,
        properties,
        file.schema_descr_ptr(),
        file.column_orders().cloned(),
    );
    let mut parts = metadata.into_builder();
    let mut groups = parts.take_row_groups();
    for chunk in groups.iter_mut().flat_map(|group| group.columns_mut()) {
        if chunk.dictionary_page_offset() == Some(0) {
            *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build()?;
        }
    }
    let builder = ParquetMetaData::new(file, groups).into_builder();
    Ok(builder.set_column_index(parts.take_column_index()).set_offset_index(parts.take_offset_index()).build())
}

/// An Arrow schema that the writer embedded is left aside: it holds only that writer's preferences.
fn with_arrow_types(metadata: ParquetMetaData) -> Result<ArrowReaderMetadata, Cause> {
    let descriptor = metadata.file_metadata().schema_descr();
    let mut leaves = descriptor.columns().iter();
    let plain = parquet_to_arrow_schema(descriptor, None)?;
    let fields: Vec<_> = plain.fields().iter().map(|field| decoded_as(field, &mut leaves)).collect();
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    Ok(ArrowReaderMetadata::try_new(Arc::new(metadata), options)?)
}

/// `field` with the types that are nearest to Lakegate's Arrow form, of those that the reader can produce.
fn decoded_as(field: &FieldRef, leaves: &mut std::slice::Iter<'_, ColumnDescPtr>) -> FieldRef {
    let ty = match field.data_type() {
        DataType::List(element) => DataType::List(decoded_as(element, leaves)),
        DataType::Map(entries, sorted) => DataType::Map(decoded_as(entries, leaves), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| decoded_as(field, leaves)).collect()),
        scalar => match (scalar, leaves.next().map(|leaf| (leaf.physical_type(), leaf.type_length()))) {
            (DataType::Utf8, _) => DataType::Utf8View,
            (DataType::Binary, _) => DataType::BinaryView,
            // Nanoseconds would wrap outside the years 1677 to 2262.
            (_, Some((Physical::INT96, _))) => DataType::Timestamp(TimeUnit::Microsecond, None),
            (
                DataType::Decimal128(precision @ ..=Type::MAX_SHORT_DECIMAL_PRECISION, scale),
                Some((Physical::INT32 | Physical::INT64, _) | (Physical::FIXED_LEN_BYTE_ARRAY, ..=8)),
            ) => DataType::Decimal64(*precision, *scale),
            _ => scalar.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(ty))
}

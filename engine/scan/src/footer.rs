//! Reading and caching a file's footer and page index.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, FieldRef, Schema};
use bytes::Bytes;
use lakegate_connector::METADATA_IDLE_TIME;
use lakegate_formats::parquet::{Footer, footer, footer_length};
use lakegate_types::{Result, Type};
use moka::sync::Cache;
use parquet::DecodeResult;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::Type as Physical;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataPushDecoder};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::ColumnDescPtr;

use crate::conversion::INT96_KEY;
use crate::source::{Cause, Identity, Source};

const CACHE_BYTES: u64 = 256 << 20;
/// Most footers fit in this much of the file's end.
const FOOTER_GUESS: u64 = 64 << 10;
/// A remote file up to this size is fetched whole along with its footer.
const SMALL_FILE: u64 = 512 << 10;

/// The flag in the key says whether the page index was read too.
static CACHE: LazyLock<Cache<(Identity, bool), ArrowReaderMetadata>> = LazyLock::new(|| {
    let weight = |_: &_, footer: &ArrowReaderMetadata| {
        // The reader keeps its own copy of the Arrow fields.
        let bytes = footer.metadata().memory_size() + 2 * footer.schema().fields().size();
        bytes.try_into().unwrap_or(u32::MAX)
    };
    Cache::builder().time_to_idle(METADATA_IDLE_TIME).max_capacity(CACHE_BYTES).weigher(weight).build()
});

/// As much of a file's end as `length` says, when shown some of it. Afterwards `source` holds what was fetched.
pub(crate) async fn end(source: &mut Source, guess: u64, length: fn(&[u8]) -> Result<u64, Cause>) -> Result<Bytes> {
    let size = source.len();
    let first = if size <= SMALL_FILE { 0 } else { size.saturating_sub(guess) };
    let last = |source: &Source, length: u64| Ok(source.get_bytes(size - length, length as usize)?);
    *source = source.fetch(Vec::from([first..size; 1])).await?;
    let length = source.guard(|| {
        let length = length(&last(source, size.min(256))?)?;
        if length <= size { Ok(length) } else { Err("its footer is longer than the file".into()) }
    })?;
    *source = source.fetch(Vec::from([first.min(size - length)..size; 1])).await?;
    source.guard(|| last(source, length))
}

/// The footer. Afterwards `source` holds what was fetched for it.
pub(crate) async fn read(source: &mut Source) -> Result<ArrowReaderMetadata> {
    let key = (source.identity().clone(), false);
    if let Some(footer) = CACHE.get(&key) {
        return Ok(footer);
    }
    let end = end(source, FOOTER_GUESS, footer_length).await?;
    source.guard(|| with_arrow_types(footer(&end)?)).inspect(|footer| CACHE.insert(key, footer.clone()))
}

/// `footer` with the file's page index.
pub(crate) async fn with_page_index(source: &Source, footer: &ArrowReaderMetadata) -> Result<ArrowReaderMetadata> {
    let key = (source.identity().clone(), true);
    if let Some(footer) = CACHE.get(&key) {
        return Ok(footer);
    }
    let metadata = ParquetMetaData::clone(footer.metadata());
    let decoder = source.guard(|| Ok(ParquetMetaDataPushDecoder::try_new_with_metadata(source.len(), metadata)?))?;
    let mut decoder = decoder.with_page_index_policy(PageIndexPolicy::Optional);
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
                let options = ArrowReaderOptions::new().with_schema(footer.schema().clone());
                let indexed = source.guard(|| Ok(ArrowReaderMetadata::try_new(Arc::new(metadata), options)?));
                return indexed.inspect(|footer| CACHE.insert(key, footer.clone()));
            }
            DecodeResult::Finished => return Err(source.bad_data("it has no footer")),
        }
    }
}

/// An Arrow schema that the writer embedded is left aside: it holds only that writer's preferences.
fn with_arrow_types(Footer { metadata, int96_leaves }: Footer) -> Result<ArrowReaderMetadata, Cause> {
    let descriptor = metadata.file_metadata().schema_descr();
    let mut leaves = descriptor.columns().iter().enumerate().map(|(place, leaf)| (leaf, int96_leaves.contains(&place)));
    let plain = parquet_to_arrow_schema(descriptor, None)?;
    let fields: Vec<_> = plain.fields().iter().map(|field| decoded_as(field, &mut leaves)).collect();
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    Ok(ArrowReaderMetadata::try_new(Arc::new(metadata), options)?)
}

/// `field` with the types that are nearest to Lakegate's Arrow form, of those that the reader can produce. Each of
/// `leaves` comes with whether it is an INT96.
fn decoded_as(field: &FieldRef, leaves: &mut dyn Iterator<Item = (&ColumnDescPtr, bool)>) -> FieldRef {
    let mut metadata: HashMap<_, _> = field.metadata().clone();
    let ty = match field.data_type() {
        DataType::List(element) => DataType::List(decoded_as(element, leaves)),
        DataType::Map(entries, sorted) => DataType::Map(decoded_as(entries, leaves), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| decoded_as(field, leaves)).collect()),
        scalar => {
            let leaf = leaves.next();
            metadata.extend(leaf.filter(|(_, is_int96)| *is_int96).map(|_| (INT96_KEY.to_owned(), String::new())));
            match (scalar, leaf.map(|(leaf, _)| (leaf.physical_type(), leaf.type_length()))) {
                (DataType::Utf8, _) => DataType::Utf8View,
                (DataType::Binary, _) => DataType::BinaryView,
                (
                    DataType::Decimal128(precision @ ..=Type::MAX_SHORT_DECIMAL_PRECISION, scale),
                    Some((Physical::INT32 | Physical::INT64, _) | (Physical::FIXED_LEN_BYTE_ARRAY, ..=8)),
                ) => DataType::Decimal64(*precision, *scale),
                _ => scalar.clone(),
            }
        }
    };
    Arc::new(field.as_ref().clone().with_data_type(ty).with_metadata(metadata))
}

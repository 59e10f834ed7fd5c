//! Encoding row groups, which threads do side by side.

use std::io;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use lakegate_connector::{BATCH_ROWS, Codec, ColumnInfo, FileSink};
use lakegate_types::{Error, Result, Type, error};
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, LogicalType, Type as Physical, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::{WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnPath, Type as ParquetType, TypePtr};

use crate::layout::{self, Leaf};
use crate::metrics::count_nans;

/// Zstandard's own default, which Trino uses. Numbers come out no smaller for it than at the quickest level.
const ZSTD_TEXT_LEVEL: i32 = 3;

/// What all files of a write share.
pub(crate) struct Format {
    types: Vec<Type>,
    arrow: SchemaRef,
    pub(crate) parquet: TypePtr,
    pub(crate) properties: WriterPropertiesPtr,
    pub(crate) leaves: Vec<Leaf>,
    encoders: ArrowRowGroupWriterFactory,
}

pub(crate) struct RowGroup {
    encoders: Vec<ArrowColumnWriter>,
    pub(crate) rows: usize,
    /// For each of [`Format::leaves`].
    nans: Vec<u64>,
}

pub(crate) struct EncodedGroup {
    pub(crate) chunks: Vec<ArrowColumnChunk>,
    pub(crate) nans: Vec<u64>,
}

impl Format {
    pub(crate) fn new(sink: &FileSink, columns: &[ColumnInfo]) -> Result<Self> {
        let types: Vec<_> = columns.iter().map(|column| column.ty.clone()).collect();
        let arrow = Arc::new(layout::schema(sink, columns)?);
        let converted = ArrowSchemaConverter::new().schema_root("table").convert(&arrow).map_err(failure)?;
        let parquet = corrected(&converted.root_schema_ptr(), sink).map_err(failure)?;
        let mut properties = WriterProperties::builder().set_compression(match sink.codec {
            Codec::None => Compression::UNCOMPRESSED,
            Codec::Snappy => Compression::SNAPPY,
            Codec::Lz4 => Compression::LZ4_RAW,
            Codec::Zstd => Compression::ZSTD(Default::default()),
            Codec::Gzip => Compression::GZIP(Default::default()),
        });
        for field in sink.bloom_filters.iter().filter_map(|column| arrow.fields().get(*column)) {
            properties = properties.set_column_bloom_filter_enabled(ColumnPath::from(field.name().as_str()), true);
        }
        let text_codec = Compression::ZSTD(ZstdLevel::try_new(ZSTD_TEXT_LEVEL).map_err(failure)?);
        for column in converted.columns().iter().filter(|column| column.physical_type() == Physical::BYTE_ARRAY) {
            if sink.codec == Codec::Zstd {
                properties = properties.set_column_compression(column.path().clone(), text_codec);
            }
        }
        let properties = Arc::new(properties.set_write_batch_size(BATCH_ROWS).build());
        let model = SerializedFileWriter::new(io::sink(), parquet.clone(), properties.clone()).map_err(failure)?;
        let encoders = ArrowRowGroupWriterFactory::new(&model, arrow.clone());
        Ok(Self { leaves: layout::leaves(&sink.fields, &types), types, arrow, parquet, properties, encoders })
    }

    pub(crate) fn row_group(&self) -> Result<RowGroup> {
        let encoders = self.encoders.create_column_writers(0).map_err(failure)?;
        Ok(RowGroup { encoders, rows: 0, nans: vec![0; self.leaves.len()] })
    }
}

/// Arrow's types cannot say that 16 bytes are a UUID, and its converter gives one-digit decimals 64 bits.
fn corrected(field: &TypePtr, sink: &FileSink) -> parquet::errors::Result<TypePtr> {
    let info = field.get_basic_info();
    let plain = |physical| {
        ParquetType::primitive_type_builder(info.name(), physical)
            .with_repetition(info.repetition())
            .with_id(Some(info.id()))
    };
    Ok(Arc::new(match &**field {
        ParquetType::GroupType { basic_info, fields } => ParquetType::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(|field| corrected(field, sink)).collect::<Result<_, _>>()?,
        },
        ParquetType::PrimitiveType { precision: 1, scale, .. } => (plain(Physical::INT32))
            .with_logical_type(info.logical_type_ref().cloned())
            .with_precision(1)
            .with_scale(*scale)
            .build()?,
        ParquetType::PrimitiveType { type_length: 16, .. }
            if info.logical_type_ref().is_none() && !sink.fixed_lengths.contains_key(&info.id()) =>
        {
            plain(Physical::FIXED_LEN_BYTE_ARRAY).with_length(16).with_logical_type(Some(LogicalType::Uuid)).build()?
        }
        ParquetType::PrimitiveType { .. } => return Ok(field.clone()),
    }))
}

impl RowGroup {
    pub(crate) fn add(&mut self, format: &Format, batch: &RecordBatch) -> Result<()> {
        let columns: &[ArrayRef] = batch.columns();
        let mut encoders = self.encoders.iter_mut();
        for ((values, ty), field) in columns.iter().zip(&format.types).zip(format.arrow.fields()) {
            let leaves = compute_leaves(field, &layout::encodable(values, ty, field)?).map_err(failure)?;
            leaves.iter().zip(&mut encoders).try_for_each(|(leaf, encoder)| encoder.write(leaf)).map_err(failure)?;
        }
        for (leaf, nans) in format.leaves.iter().zip(&mut self.nans) {
            *nans += count_nans(leaf, columns)?;
        }
        self.rows += batch.num_rows();
        Ok(())
    }

    pub(crate) fn memory(&self) -> usize {
        self.encoders.iter().map(ArrowColumnWriter::memory_size).sum()
    }

    pub(crate) fn encoded_bytes(&self) -> u64 {
        self.encoders.iter().map(|encoder| encoder.get_estimated_total_bytes() as u64).sum()
    }

    pub(crate) fn finish(self) -> Result<EncodedGroup> {
        let chunks = self.encoders.into_iter().map(ArrowColumnWriter::close).collect::<Result<_, _>>();
        Ok(EncodedGroup { chunks: chunks.map_err(failure)?, nans: self.nans })
    }
}

pub(crate) fn failure(cause: ParquetError) -> Error {
    error!(GenericInternalError, "Cannot encode a Parquet file: {cause}")
}

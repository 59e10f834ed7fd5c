//! ORC files: their schema, the stripes that may pass, and decoding one.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Decimal128Type, Field, FieldRef, Fields, Schema};
use bytes::Bytes;
use futures::stream::{self, StreamExt};
use lakegate_connector::{BATCH_ROWS, Summary};
use lakegate_types::{Result, Type, Value};
use orc_rust::array_decoder::NaiveStripeDecoder;
use orc_rust::compression::{Compression, Decompressor};
use orc_rust::projection::ProjectionMask;
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{self, ColumnStatistics, CompressionKind, PostScript, StripeFooter};
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use orc_rust::schema::RootDataType;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use parquet::file::reader::{ChunkReader, Length};
use prost::Message;

use crate::convert::NANOSECONDS;
use crate::decode::Decoded;
use crate::file::{Group, GroupData, Layout, Opening};
use crate::projection;
use crate::request::Passing;
use crate::source::{Cause, Reader, Source};

/// Most files' footers and statistics fit in this much of their end.
const TAIL_GUESS: u64 = 256 << 10;
const MAX_DEPTH: usize = 100;
/// The key under which a field keeps its number among the file's types.
const COLUMN_KEY: &str = "column";
/// A field has this key if its values need [`correct_late`].
pub(crate) const LATE_KEY: &str = "late";
/// The numbers by which Presto and Trino sign their files.
const TRINO_WRITERS: [u32; 2] = [2, 4];

pub(crate) struct Stripe {
    metadata: Arc<FileMetadata>,
    index: usize,
    /// The columns to decode, in two forms.
    projected: RootDataType,
    fields: Fields,
}

/// The parts of a file's end. The `orc-rust` crate's own form lacks field ids, and reads a missing bound as zero.
struct Tail {
    script: PostScript,
    footer: proto::Footer,
    statistics: proto::Metadata,
    metadata: Arc<FileMetadata>,
}

pub(crate) async fn open(opening: Opening<'_>, source: Source) -> Result<Vec<Group>> {
    let tail = Tail::read(&source).await?;
    let fields = source.guard(|| match field(&tail.footer, 0, "")?.data_type() {
        DataType::Struct(fields) => Ok(fields.clone()),
        _ => Err("its rows have no columns".into()),
    })?;
    let bindings = source.guard(|| projection::bind(&opening, &fields, &|_| true))?;

    let stripes = tail.metadata.stripe_metadatas();
    let (mut groups, mut first_row) = (Vec::new(), 0_u64);
    for (index, stripe) in stripes.iter().enumerate() {
        let rows = stripe.number_of_rows();
        let judge = |place: usize| {
            let column = &opening.request.columns[place];
            let summary = tail.summary(index, bindings[place].stored()?.scalar.as_ref()?, &column.ty, rows)?;
            Some(column.restriction.as_ref()?.judge(&summary))
        };
        let group = opening.group(&bindings, first_row, rows, |place| judge(place).unwrap_or(Passing::Undecided));
        groups.extend(group.map(|group| (index, group)));
        first_row = first_row.saturating_add(rows);
    }
    opening.file.check_rows(&source, first_row)?;

    // A stripe's footer says where its columns are.
    let footer_of =
        |index: usize| stripes[index].footer_offset()..stripes[index].footer_offset() + stripes[index].footer_length();
    let footers =
        source.fetch(source.guard(|| Ok(groups.iter().map(|(index, _)| footer_of(*index)).collect()))?).await?;
    let locate = |(index, mut group): (usize, Group)| {
        let (indexes, root) = (group.needed_indexes(opening.request), tail.metadata.root_data_type());
        let columns = indexes.iter().map(|index| root.children()[*index].data_type().column_index());
        let projected = root.project(&ProjectionMask::roots(root, columns));
        let footer: StripeFooter = message(&footers, footer_of(index), tail.metadata.compression())?;
        let (mut ranges, mut start) = (vec![footer_of(index)], stripes[index].offset());
        for stream in &footer.streams {
            let end = start.checked_add(stream.length()).ok_or("a stripe's footer is damaged")?;
            ranges.extend(
                (start < end && projected.contains_column_index(stream.column() as usize)).then_some(start..end),
            );
            start = end;
        }
        let fields = indexes.iter().map(|index| fields[*index].clone()).collect();
        let layout = Layout::Stripe(Stripe { metadata: tail.metadata.clone(), index, projected, fields });
        group.data = Some(GroupData { source: footers.clone(), ranges, layout });
        Ok(group)
    };
    source.guard(|| groups.into_iter().map(locate).collect())
}

impl Stripe {
    pub(crate) fn decode(&self, source: Source) -> Result<Decoded> {
        let mut decoder = source.guard(|| {
            let listed = &self.metadata.stripe_metadatas()[self.index];
            let stripe = orc_rust::stripe::Stripe::new(&mut source.clone(), &self.metadata, &self.projected, listed)?;
            Ok(NaiveStripeDecoder::new(stripe, Arc::new(Schema::new(self.fields.clone())), BATCH_ROWS)?)
        })?;
        let parts = |batch: RecordBatch| -> (Vec<ArrayRef>, usize) { (batch.columns().to_vec(), batch.num_rows()) };
        let next = move || source.guard(|| Ok(decoder.next().transpose()?.map(parts))).transpose();
        Ok(stream::iter(std::iter::from_fn(next)).boxed())
    }
}

impl Tail {
    async fn read(source: &Source) -> Result<Self> {
        let size = source.len();
        let guess = size.saturating_sub(TAIL_GUESS)..size;
        let source = source.fetch(vec![guess.clone()]).await?;
        let (script, edges) = source.guard(|| {
            let before = |end: u64, length: u64| end.checked_sub(length).ok_or("it is not an ORC file");
            let script_end = before(size, 1)?;
            let footer_end = before(script_end, source.get_bytes(script_end, 1)?[0].into())?;
            let script = PostScript::decode(source.get_bytes(footer_end, (script_end - footer_end) as usize)?)?;
            let footer_start = before(footer_end, script.footer_length())?;
            let edges = [before(footer_start, script.metadata_length())?, footer_start, footer_end];
            Ok((script, edges))
        })?;
        let whole = edges[0].min(guess.start)..size;
        let source = source.fetch(vec![whole]).await?;
        source.guard(|| {
            let compression = compression(&script)?;
            let footer: proto::Footer = message(&source, edges[1]..edges[2], compression)?;
            if footer.encryption.is_some() {
                return Err("it is encrypted, which Lakegate does not support".into());
            }
            check_tree(&footer.types)?;
            let metadata = Arc::new(read_metadata(&mut source.clone())?);
            Ok(Self { script, footer, statistics: message(&source, edges[0]..edges[1], compression)?, metadata })
        })
    }

    fn summary(&self, stripe: usize, field: &Field, ty: &Type, rows: u64) -> Option<Summary> {
        let column: usize = field.metadata().get(COLUMN_KEY)?.parse().ok()?;
        let statistics = self.statistics.stripe_stats.get(stripe)?.col_stats.get(column)?;
        let [min, max] = self.bounds(statistics, ty).unwrap_or([Value::Null, Value::Null]);
        Some(Summary::counted(
            &min,
            &max,
            ty,
            statistics.number_of_values.and_then(|values| rows.checked_sub(values)),
            rows,
        ))
    }

    /// Writers have disagreed on those of decimals and timestamps, and the first ones misordered text.
    fn bounds(&self, statistics: &ColumnStatistics, ty: &Type) -> Option<[Value; 2]> {
        match ty {
            _ if ty.is_integer() => {
                statistics.int_statistics.as_ref().and_then(|of| Some([of.minimum?, of.maximum?].map(Value::Int)))
            }
            Type::Real | Type::Double => {
                statistics.double_statistics.as_ref().and_then(|of| Some([of.minimum?, of.maximum?].map(Value::Float)))
            }
            Type::Date => statistics
                .date_statistics
                .as_ref()
                .and_then(|of| Some([of.minimum?, of.maximum?].map(|days| Value::Int(days.into())))),
            Type::Varchar(_) if self.script.writer_version() > 0 => {
                let of = statistics.string_statistics.as_ref()?;
                Some([of.minimum.as_deref()?, of.maximum.as_deref()?].map(Value::text))
            }
            _ => None,
        }
    }
}

/// The crate gives this only for a whole footer, so it is shown an empty file with the same codec.
fn compression(script: &PostScript) -> Result<Option<Compression>, Cause> {
    let types = vec![proto::Type { kind: Some(Kind::Struct.into()), ..Default::default() }];
    let footer = proto::Footer { types, ..Default::default() }.encode_to_vec();
    let stored_as_is = [((footer.len() as u8) << 1) | 1, 0, 0];
    let mut file =
        [if script.compression() == CompressionKind::None { &[][..] } else { &stored_as_is }, &footer].concat();
    let script = PostScript { footer_length: Some(file.len() as u64), metadata_length: Some(0), ..script.clone() }
        .encode_to_vec();
    file.extend(script.iter().chain([&u8::try_from(script.len())?]));
    Ok(read_metadata(&mut Bytes::from(file))?.compression())
}

/// The crate would overflow the stack on types that contain themselves.
fn check_tree(types: &[proto::Type]) -> Result<(), Cause> {
    let mut depths = vec![0; types.len()];
    for (parent, ty) in types.iter().enumerate() {
        let depth = depths[parent] + 1;
        for child in ty.subtypes.iter().map(|child| *child as usize) {
            let unclaimed =
                depths.get_mut(child).filter(|claimed| **claimed == 0 && child > parent && depth <= MAX_DEPTH);
            *unclaimed.ok_or("its schema is damaged, or too deep")? = depth;
        }
    }
    Ok(())
}

fn message<T: Message + Default>(
    source: &Source,
    range: Range<u64>,
    compression: Option<Compression>,
) -> Result<T, Cause> {
    let stored = source.get_bytes(range.start, (range.end - range.start) as usize)?;
    let mut bytes = Vec::new();
    Decompressor::new(stored, compression, Vec::new()).read_to_end(&mut bytes)?;
    Ok(T::decode(bytes.as_slice())?)
}

/// The file's type number `column`, as it is to be decoded. Each table format has its own `FORMAT.id` attribute.
fn field(footer: &proto::Footer, column: usize, name: &str) -> Result<FieldRef, Cause> {
    let ty = footer.types.get(column).ok_or("its schema is damaged")?;
    let name_of = |place: usize| ty.field_names.get(place).map_or_else(|| place.to_string(), String::clone);
    let children = ty.subtypes.iter().enumerate().map(|(place, child)| field(footer, *child as usize, &name_of(place)));
    let children: Vec<_> = children.collect::<Result<_, _>>()?;
    let decoded_as = match (ty.kind(), children.as_slice()) {
        (Kind::Boolean, _) => DataType::Boolean,
        (Kind::Byte, _) => DataType::Int8,
        (Kind::Short, _) => DataType::Int16,
        (Kind::Int, _) => DataType::Int32,
        (Kind::Long, _) => DataType::Int64,
        (Kind::Float, _) => DataType::Float32,
        (Kind::Double, _) => DataType::Float64,
        (Kind::String | Kind::Varchar | Kind::Char, _) => DataType::Utf8,
        (Kind::Binary, _) => DataType::Binary,
        (Kind::Date, _) => DataType::Date32,
        (Kind::Timestamp | Kind::TimestampInstant, _) => NANOSECONDS,
        (Kind::Decimal, _) => DataType::Decimal128(ty.precision().try_into()?, ty.scale().try_into()?),
        (Kind::List, [element]) => DataType::List(element.clone()),
        (Kind::Map, [key, value]) => {
            let entries = vec![Arc::new(key.as_ref().clone().with_nullable(false)), value.clone()];
            DataType::Map(Arc::new(Field::new_struct("entries", entries, false)), false)
        }
        (Kind::Struct, _) => DataType::Struct(children.into()),
        (kind, _) => return Err(format!("it has the type {}, which Lakegate cannot read", kind.as_str_name()).into()),
    };
    let id = ty.attributes.iter().find(|attribute| attribute.key().ends_with(".id"));
    let mut metadata = HashMap::from([(COLUMN_KEY.to_owned(), column.to_string())]);
    metadata.extend(id.map(|id| (PARQUET_FIELD_ID_META_KEY.to_owned(), id.value().to_owned())));
    if matches!(ty.kind(), Kind::Timestamp | Kind::TimestampInstant) && TRINO_WRITERS.contains(&footer.writer()) {
        metadata.insert(LATE_KEY.to_owned(), String::new());
    }
    Ok(Arc::new(Field::new(name, decoded_as, true).with_metadata(metadata)))
}

/// Before 1970, writers store the next second if there is a fraction. For Apache's, which the crate follows, only a
/// millisecond or more counts as one. For Trino's, any does.
pub(crate) fn correct_late(timestamps: &ArrayRef) -> ArrayRef {
    const SECOND: i128 = 1_000_000_000;
    let is_late = |nanos: i128| nanos < 0 && (1..1_000_000).contains(&nanos.rem_euclid(SECOND));
    let timestamps = timestamps.as_primitive::<Decimal128Type>();
    let corrected = timestamps.unary::<_, Decimal128Type>(|nanos| if is_late(nanos) { nanos - SECOND } else { nanos });
    Arc::new(corrected.with_data_type(NANOSECONDS))
}

impl orc_rust::reader::ChunkReader for Source {
    type T = io::BufReader<Reader>;

    fn len(&self) -> u64 {
        Length::len(self)
    }

    fn get_read(&self, offset: u64) -> io::Result<Self::T> {
        ChunkReader::get_read(self, offset).map_err(io::Error::other)
    }

    fn get_bytes(&self, offset: u64, length: u64) -> io::Result<Bytes> {
        ChunkReader::get_bytes(self, offset, length as usize).map_err(io::Error::other)
    }
}

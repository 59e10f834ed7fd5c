//! Avro files, which are read from start to end.

mod column;

use std::sync::Arc;

use apache_avro::Codec;
use arrow::datatypes::DataType;
use async_stream::try_stream;
use bytes::Bytes;
use lakegate_connector::BATCH_ROWS;
use lakegate_types::Result;
use parquet::file::reader::{ChunkReader, Length};
use serde_json::Value as Json;

use self::column::{Column, long};
use crate::decode::{BATCH_BYTES, Decoded};
use crate::file::{File, Group, GroupData, Layout, Opening};
use crate::projection;
use crate::request::Passing;
use crate::source::Source;

const MAGIC: &[u8] = b"Obj\x01";
const MARKER_BYTES: u64 = 16;
const LONGEST_NUMBER: u64 = 10;
/// How much of a remote file is fetched at a time.
const WINDOW_BYTES: u64 = 2 << 20;

/// All of a file's.
#[derive(Clone)]
pub(crate) struct Blocks {
    schema: Json,
    codec: Codec,
    /// It follows each block.
    marker: Bytes,
    start: u64,
    /// The places of the columns to yield.
    indexes: Vec<usize>,
}

pub(crate) async fn open(opening: Opening<'_>, source: Source) -> Result<Vec<Group>> {
    let mut cursor = Cursor { source, offset: 0 };
    let mut blocks = cursor.header().await?;
    let bindings = cursor.source.guard(|| match Column::new(&blocks.schema)?.field.data_type() {
        DataType::Struct(fields) => projection::bind(&opening, fields, &|_| true),
        _ => Err("its rows have no columns".into()),
    })?;
    // The number of rows only weighs the work.
    let group = opening.group(&bindings, 0, opening.file.split.rows.unwrap_or(1), |_| Passing::Undecided);
    Ok(Vec::from_iter(group.map(|group| {
        blocks.indexes = group.needed_indexes(opening.request);
        Group {
            data: Some(GroupData { source: cursor.source, ranges: Vec::new(), layout: Layout::Blocks(blocks) }),
            ..group
        }
    })))
}

impl Blocks {
    pub(crate) fn decode(&self, source: Source, file: Arc<File>) -> Decoded {
        let Self { schema, codec, marker, start, indexes } = self.clone();
        Box::pin(try_stream! {
            let mut records = source.guard(|| Column::new(&schema))?;
            let mut cursor = Cursor { source: source.clone(), offset: start };
            let mut total = 0;
            while cursor.offset < source.len() {
                let (mut rows, mut bytes) = (0, 0);
                while rows < BATCH_ROWS && bytes < BATCH_BYTES && cursor.offset < source.len() {
                    let count = cursor.count().await?;
                    let mut block = Vec::from(cursor.counted_bytes().await?);
                    let ending = cursor.bytes(MARKER_BYTES).await?;
                    source.guard(|| {
                        codec.decompress(&mut block)?;
                        if ending != marker || count > block.len() as u64 {
                            return Err("a block is damaged".into());
                        }
                        let mut input = block.as_slice();
                        (0..count).try_for_each(|_| records.read(&mut input))
                    })?;
                    (rows, bytes) = (rows + count as usize, bytes + block.len());
                }
                total += rows as u64;
                yield (source.guard(|| records.take_fields(&indexes))?, rows);
            }
            file.check_rows(&source, total)?;
        })
    }
}

struct Cursor {
    source: Source,
    offset: u64,
}

impl Cursor {
    async fn header(&mut self) -> Result<Blocks> {
        if self.bytes(MAGIC.len() as u64).await? != MAGIC {
            return Err(self.source.bad_data("it is not an Avro file"));
        }
        let (mut schema, mut codec) = (Bytes::new(), Bytes::from("null"));
        loop {
            let count = self.long().await?;
            match count {
                0 => break,
                // Its size in bytes follows.
                ..0 => _ = self.long().await?,
                _ => {}
            }
            for _ in 0..count.unsigned_abs() {
                let (key, value) = (self.counted_bytes().await?, self.counted_bytes().await?);
                match &*key {
                    b"avro.schema" => schema = value,
                    b"avro.codec" => codec = value,
                    _ => {}
                }
            }
        }
        let marker = self.bytes(MARKER_BYTES).await?;
        self.source.guard(|| {
            let name = String::from_utf8_lossy(&codec);
            let codec =
                name.parse().map_err(|_| format!("it is compressed with {name}, which Lakegate cannot read"))?;
            Ok(Blocks {
                schema: serde_json::from_slice(&schema)?,
                codec,
                marker,
                start: self.offset,
                indexes: Vec::new(),
            })
        })
    }

    async fn peek(&mut self, length: u64) -> Result<Bytes> {
        let (size, wanted) = (self.source.len(), self.offset..self.offset.saturating_add(length));
        if wanted.end > size {
            return Err(self.source.bad_data("it ends too soon"));
        }
        if !self.source.holds(std::slice::from_ref(&wanted)) {
            let window = wanted.start..size.min(wanted.end + WINDOW_BYTES);
            self.source = self.source.fetch(vec![window]).await?;
        }
        self.source.guard(|| Ok(self.source.get_bytes(self.offset, length as usize)?))
    }

    async fn bytes(&mut self, length: u64) -> Result<Bytes> {
        self.peek(length).await.inspect(|_| self.offset += length)
    }

    async fn long(&mut self) -> Result<i64> {
        let bytes = self.peek(LONGEST_NUMBER.min(self.source.len() - self.offset)).await?;
        let mut rest = &*bytes;
        let number = self.source.guard(|| long(&mut rest))?;
        self.offset += (bytes.len() - rest.len()) as u64;
        Ok(number)
    }

    async fn count(&mut self) -> Result<u64> {
        self.long().await?.try_into().map_err(|_| self.source.bad_data("a length is negative"))
    }

    async fn counted_bytes(&mut self) -> Result<Bytes> {
        let length = self.count().await?;
        self.bytes(length).await
    }
}

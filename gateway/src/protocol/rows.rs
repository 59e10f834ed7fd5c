//! Rows as JSON. Each column is written by itself, in one loop for its type, and then the cells are interleaved.

use std::fmt::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayAccessor, AsArray, ListArray, RecordBatch, StringViewArray};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::FutureExt;
use futures::future::try_join_all;
use lakegate_engine::{ResultColumn, VariantFormat, spawn, variant};
use lakegate_types::calendar::{PICOS_PER_DAY, PICOS_PER_MICRO, round_picos};
use lakegate_types::{Result, Type, Zoned, error, text};

/// Small enough to stay in the processor's cache, and to end pages near their size.
const CHUNK_BYTES: usize = 128 << 10;
/// About a page.
const MOST_CHUNKS_AT_ONCE: usize = 8;
/// Chunks of fewer rows are written one at a time: the result has only begun, or each row may be huge.
const MANY_ROWS: usize = 64;
/// A copy of a fixed size takes no call, so a cell of up to this many bytes is copied with what follows it.
const SHORT_CELL: usize = 32;
/// The precision of every time and timestamp for a client without `PARAMETRIC_DATETIME`.
const LEGACY_PRECISION: u8 = 3;

pub(super) struct RowEncoder {
    types: Arc<[Type]>,
    style: Style,
    /// How many rows the next chunk takes, judging by the last.
    chunk_rows: usize,
}

impl RowEncoder {
    pub(super) fn new(columns: Vec<ResultColumn>, time_precision: bool, variant: VariantFormat) -> Self {
        let types = columns.into_iter().map(|column| column.ty).collect();
        Self { types, style: Style { time_precision, variant, is_key: false }, chunk_rows: 4 }
    }

    /// Removes the first rows from `batch`, and gives them in chunks, which several threads may write.
    pub(super) async fn take_chunks(&mut self, batch: &mut RecordBatch) -> Result<Vec<Vec<u8>>> {
        let at_once = if self.chunk_rows < MANY_ROWS { 1 } else { MOST_CHUNKS_AT_ONCE };
        let rows = batch.num_rows().min(at_once * self.chunk_rows);
        let parts = (0..rows).step_by(self.chunk_rows).map(|start| {
            let (part, types, style) =
                (batch.slice(start, self.chunk_rows.min(rows - start)), self.types.clone(), self.style);
            let work = async move { chunk(&part, &types, style) };
            if rows <= self.chunk_rows { work.left_future() } else { spawn(work).right_future() }
        });
        let chunks = try_join_all(parts.collect::<Vec<_>>()).await?;
        *batch = batch.slice(rows, batch.num_rows() - rows);
        let bytes: usize = chunks.iter().map(Vec::len).sum();
        self.chunk_rows = (CHUNK_BYTES * rows / bytes.max(1)).clamp(1, 8 * self.chunk_rows);
        Ok(chunks)
    }
}

/// Rows as JSON arrays, separated by commas.
fn chunk(batch: &RecordBatch, types: &[Type], style: Style) -> Result<Vec<u8>> {
    let rows = batch.num_rows();
    let columns = types.iter().zip(batch.columns()).map(|(ty, array)| style.cells(ty, array));
    let columns = columns.collect::<Result<Vec<_>, fmt::Error>>();
    let columns = columns.map_err(|_| error!(GenericInternalError, "A result column does not have its type's form"))?;
    let bytes: usize = columns.iter().map(|cells| cells.text.len() + rows).sum();
    let mut chunk = Vec::with_capacity(bytes + 3 * rows + SHORT_CELL);
    for row in 0..rows {
        chunk.push(b'[');
        for cells in &columns {
            cells.append_to(&mut chunk, row);
            chunk.push(b',');
        }
        chunk.pop_if(|last| *last == b',');
        chunk.extend_from_slice(b"],");
    }
    chunk.pop();
    Ok(chunk)
}

/// The text of each value in an array.
struct Cells {
    text: String,
    /// Where each value starts, and where the last one ends.
    bounds: Vec<usize>,
}

impl Cells {
    fn new(array: &dyn Array, mut write: impl FnMut(&mut String, usize) -> fmt::Result) -> Result<Self, fmt::Error> {
        let (rows, nulls) = (array.len(), array.nulls());
        let bytes = array.as_string_view_opt().map_or(0, StringViewArray::total_buffer_bytes_used);
        let (mut text, mut bounds) = (String::with_capacity(bytes + 16 * rows), Vec::with_capacity(rows + 1));
        bounds.push(0);
        for row in 0..rows {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                text.push_str("null");
            } else {
                write(&mut text, row)?;
            }
            bounds.push(text.len());
        }
        Ok(Self { text, bounds })
    }

    /// `array` is `None` if it had another form than its type's.
    fn of_values<A: ArrayAccessor>(
        array: Option<A>,
        mut write: impl FnMut(&mut String, A::Item) -> fmt::Result,
    ) -> Result<Self, fmt::Error> {
        let array = array.ok_or(fmt::Error)?;
        Self::new(&array, |out, row| write(out, array.value(row)))
    }

    fn get(&self, row: usize) -> &str {
        &self.text[self.bounds[row]..self.bounds[row + 1]]
    }

    #[inline]
    fn append_to(&self, out: &mut Vec<u8>, row: usize) {
        let (rest, length) = (&self.text.as_bytes()[self.bounds[row]..], self.bounds[row + 1] - self.bounds[row]);
        let end = out.len() + length;
        match rest.first_chunk::<SHORT_CELL>() {
            Some(block) if length <= SHORT_CELL => out.extend_from_slice(block),
            _ => out.extend_from_slice(&rest[..length]),
        }
        out.truncate(end);
    }
}

/// How many bytes JSON would have to escape. They are counted many at a time.
fn special_bytes(text: &str) -> usize {
    let is_special = |byte: &u8| u8::from((*byte < b' ') | (*byte == b'"') | (*byte == b'\\'));
    text.as_bytes().chunks(128).map(|bytes| usize::from(bytes.iter().map(is_special).sum::<u8>())).sum()
}

#[derive(Clone, Copy)]
struct Style {
    time_precision: bool,
    variant: VariantFormat,
    /// A map's key becomes one JSON string. Within it, values are as Java prints them, without quotes.
    is_key: bool,
}

impl Style {
    fn cells(self, ty: &Type, array: &dyn Array) -> Result<Cells, fmt::Error> {
        match ty {
            Type::Unknown | Type::Boolean => {
                Cells::of_values(array.as_boolean_opt(), |out, value| write!(out, "{value}"))
            }
            Type::Real => {
                Cells::of_values(array.as_primitive_opt::<Float32Type>(), |out, value| self.float(out, value))
            }
            Type::Double => {
                Cells::of_values(array.as_primitive_opt::<Float64Type>(), |out, value| self.float(out, value))
            }
            Type::Varchar(_) | Type::Json => self.texts(array),
            Type::Char(length) => Cells::of_values(array.as_string_view_opt(), |out, text| {
                let padding = (*length as usize).saturating_sub(text.chars().count());
                self.text(out, &(text.to_owned() + &" ".repeat(padding)))
            }),
            Type::Number | Type::Uuid | Type::IpAddress => {
                Cells::of_values(array.as_binary_view_opt(), |out, bytes| {
                    self.quoted(out, |out| text::write_bytes_form(out, ty, bytes))
                })
            }
            Type::Varbinary | Type::Sketch(_) => Cells::of_values(array.as_binary_view_opt(), |out, bytes| {
                self.quoted(out, |out| {
                    BASE64_STANDARD.encode_string(bytes, out);
                    Ok(())
                })
            }),
            Type::Variant => Cells::of_values(array.as_binary_view_opt(), |out, value| self.variant(out, value)),
            Type::Array(element) => self.arrays(element, array.as_list_opt().ok_or(fmt::Error)?),
            Type::Map(key, value) => self.maps(key, value, array.as_list_opt().ok_or(fmt::Error)?),
            Type::Row(_) => self.rows(ty, array),
            _ => match array.data_type() {
                DataType::Int8 => self.integers::<Int8Type>(ty, array),
                DataType::Int16 => self.integers::<Int16Type>(ty, array),
                DataType::Int32 => self.integers::<Int32Type>(ty, array),
                DataType::Int64 => self.integers::<Int64Type>(ty, array),
                _ => self.integers::<Decimal128Type>(ty, array),
            },
        }
    }

    /// Any type that is stored as an integer.
    fn integers<T>(self, ty: &Type, array: &dyn Array) -> Result<Cells, fmt::Error>
    where
        T: ArrowPrimitiveType<Native: Into<i128> + itoa::Integer>,
    {
        let array = array.as_primitive_opt::<T>();
        if ty.is_integer() {
            return Cells::of_values(array, |out, value| out.write_str(itoa::Buffer::new().format(value)));
        }
        Cells::of_values(array, |out, stored| {
            self.quoted(out, |out| match self.time_precision {
                true => text::write_integer_form(out, ty, stored.into()),
                false => write_with_legacy_precision(out, ty, stored.into()),
            })
        })
    }

    /// Java rejects a number that has neither a point nor an exponent, which Ryu never writes.
    fn float<T: ryu::Float + Into<f64> + fmt::UpperExp + fmt::Debug>(self, out: &mut String, value: T) -> fmt::Result {
        match value.into() {
            wide if wide.is_nan() => self.text(out, "NaN"),
            f64::INFINITY => self.text(out, "Infinity"),
            f64::NEG_INFINITY => self.text(out, "-Infinity"),
            _ if !self.is_key => out.write_str(ryu::Buffer::new().format_finite(value)),
            _ => text::write_java_float(out, value),
        }
    }

    fn variant(self, out: &mut String, value: &[u8]) -> fmt::Result {
        if self.variant == VariantFormat::Binary && !self.is_key {
            let parts = variant::to_parquet(value).map_err(|_| fmt::Error)?;
            let [metadata, value] = [parts.0, parts.1].map(|bytes| BASE64_STANDARD.encode(bytes));
            return write!(out, r#"{{"metadata":"{metadata}","value":"{value}"}}"#);
        }
        let mut json = String::new();
        variant::write_json(&mut json, value).map_err(|_| fmt::Error)?;
        if self.variant == VariantFormat::Json { out.write_str(&json) } else { self.text(out, &json) }
    }

    /// For text that needs no escapes.
    #[inline]
    fn quoted(self, out: &mut String, write: impl FnOnce(&mut String) -> fmt::Result) -> fmt::Result {
        if self.is_key {
            return write(out);
        }
        out.push('"');
        write(out)?;
        out.write_char('"')
    }

    /// Most columns need no escapes, which is far faster to find out for all values at once.
    fn texts(self, array: &dyn Array) -> Result<Cells, fmt::Error> {
        let texts = array.as_string_view_opt();
        let plain = Cells::of_values(texts, |out, text| self.quoted(out, |out| out.write_str(text)))?;
        let quotes = 2 * (array.len() - array.null_count());
        if self.is_key || special_bytes(&plain.text) == quotes {
            return Ok(plain);
        }
        Cells::of_values(texts, |out, text| self.text(out, text))
    }

    fn text(self, out: &mut String, text: &str) -> fmt::Result {
        if !self.is_key && special_bytes(text) > 0 {
            return out.write_str(&serde_json::to_string(text).map_err(|_| fmt::Error)?);
        }
        self.quoted(out, |out| out.write_str(text))
    }

    fn separator(self) -> &'static str {
        if self.is_key { ", " } else { "," }
    }

    fn arrays(self, element: &Type, lists: &ListArray) -> Result<Cells, fmt::Error> {
        let (all, of_row) = elements(lists);
        let cells = self.cells(element, &all)?;
        Cells::new(lists, |out, row| {
            out.push('[');
            write_joined(out, self.separator(), of_row(row), |out, element| out.push_str(cells.get(element)));
            out.write_char(']')
        })
    }

    fn maps(self, key: &Type, value: &Type, lists: &ListArray) -> Result<Cells, fmt::Error> {
        let (entries, of_row) = elements(lists);
        let [keys, values] = entries.as_struct_opt().ok_or(fmt::Error)?.columns() else { return Err(fmt::Error) };
        let texts = Self { is_key: true, ..self }.cells(key, keys)?;
        let (keys, values) =
            (Cells::new(keys, |out, entry| self.text(out, texts.get(entry)))?, self.cells(value, values)?);
        Cells::new(lists, |out, row| {
            out.push('{');
            write_joined(out, self.separator(), of_row(row), |out, entry| {
                out.extend([keys.get(entry), if self.is_key { "=" } else { ":" }, values.get(entry)]);
            });
            out.write_char('}')
        })
    }

    fn rows(self, ty: &Type, array: &dyn Array) -> Result<Cells, fmt::Error> {
        let fields = ty.children().into_iter().zip(array.as_struct_opt().ok_or(fmt::Error)?.columns());
        let fields = fields.map(|(ty, field)| self.cells(ty, field)).collect::<Result<Vec<_>, _>>()?;
        Cells::new(array, |out, row| {
            out.push('[');
            write_joined(out, self.separator(), fields.iter(), |out, field| out.push_str(field.get(row)));
            out.write_char(']')
        })
    }
}

/// Only the elements that these lists hold, and where each list's are among them.
fn elements(lists: &ListArray) -> (arrow::array::ArrayRef, impl Fn(usize) -> Range<usize>) {
    let offset = |row: usize| lists.value_offsets()[row] as usize;
    let first = offset(0);
    (lists.values().slice(first, offset(lists.len()) - first), move |row| offset(row) - first..offset(row + 1) - first)
}

fn write_joined<T>(out: &mut String, separator: &str, items: impl Iterator<Item = T>, write: impl Fn(&mut String, T)) {
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push_str(separator);
        }
        write(out, item);
    }
}

fn write_with_legacy_precision(out: &mut String, ty: &Type, stored: i128) -> fmt::Result {
    let round = |picos| round_picos(picos, LEGACY_PRECISION);
    let round_zoned = || {
        let zoned = Zoned::unpack(stored);
        Zoned { utc_picos: round(zoned.utc_picos), ..zoned }.pack()
    };
    match ty {
        Type::Time(_) => text::write_time(out, (round(stored) % i128::from(PICOS_PER_DAY)) as i64, LEGACY_PRECISION),
        Type::Timestamp(..=Type::MAX_SHORT_TIMESTAMP_PRECISION) => {
            text::write_timestamp(out, round(stored * i128::from(PICOS_PER_MICRO)), LEGACY_PRECISION)
        }
        Type::Timestamp(_) => text::write_timestamp(out, round(stored), LEGACY_PRECISION),
        Type::TimeTz(_) => text::write_integer_form(out, &Type::TimeTz(LEGACY_PRECISION), round_zoned()),
        Type::TimestampTz(_) => text::write_integer_form(out, &Type::TimestampTz(LEGACY_PRECISION), round_zoned()),
        _ => text::write_integer_form(out, ty, stored),
    }
}

//! Collects decoded rows in their Arrow form.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewBuilder, BooleanBuilder, Decimal128Builder, Float32Builder, Float64Builder, Int8Builder,
    Int16Builder, Int32Builder, Int64Builder, NullBufferBuilder, RecordBatch, StringViewBuilder,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use lakegate_connector::BATCH_ROWS;
use lakegate_json::{Style, Writer};
use lakegate_types::calendar::PICOS_PER_MICRO;
use lakegate_types::number_form::{MAX_DIGITS, Parts};
use lakegate_types::{Error, Result, Type, Zoned, arrow_form, bail, error};

use crate::Query;

const BATCH_BYTES: usize = 4 << 20;

pub struct BatchBuilder {
    columns: Vec<(String, ColumnBuilder)>,
    kept: usize,
    signals: usize,
    rows: usize,
    bytes: usize,
}

impl BatchBuilder {
    /// For the result of `query`, which has `width` columns.
    pub fn new(query: &Query, width: usize) -> Self {
        let columns = query.columns.clone().unwrap_or_else(|| vec![("of the catalog".into(), Type::VARCHAR); width]);
        let columns: Vec<_> = columns.into_iter().map(|(name, ty)| (name, ColumnBuilder::new(ty))).collect();
        Self { kept: columns.len() - query.checked - query.signals, signals: query.signals, columns, rows: 0, bytes: 0 }
    }

    /// Adds a row of about `bytes` bytes, of which `decode` adds each cell. Gives a batch when one is full.
    pub fn push(
        &mut self,
        bytes: usize,
        mut decode: impl FnMut(usize, &mut ColumnBuilder) -> Result<()>,
    ) -> Result<Option<RecordBatch>> {
        for (position, (name, column)) in self.columns.iter_mut().enumerate() {
            decode(position, column).map_err(|cause| {
                Error::new(cause.code(), format!("Cannot read column {name} as {}: {}", column.ty, cause.message()))
            })?;
        }
        self.rows += 1;
        self.bytes += bytes;
        if self.rows < BATCH_ROWS && self.bytes < BATCH_BYTES { Ok(None) } else { self.flush() }
    }

    pub fn flush(&mut self) -> Result<Option<RecordBatch>> {
        if self.rows == 0 {
            return Ok(None);
        }
        let mut arrays = self.columns.iter_mut().map(|(_, column)| column.finish()).collect::<Result<Vec<_>>>()?;
        if arrays.iter().skip(self.kept).take(self.signals).any(|signal| signal.null_count() < signal.len()) {
            return Err(error!(
                NumericValueOutOfRange,
                "Overflow: an aggregate, or a value in it, is too large for its type"
            ));
        }
        arrays.truncate(self.kept);
        self.bytes = 0;
        arrow_form::batch(arrays, std::mem::take(&mut self.rows)).map(Some)
    }
}

pub struct ColumnBuilder {
    ty: Type,
    values: Values,
}

enum Values {
    Boolean(BooleanBuilder),
    Int8(Int8Builder),
    Int16(Int16Builder),
    Int32(Int32Builder),
    Int64(Int64Builder),
    Wide(Decimal128Builder),
    Float32(Float32Builder),
    Float64(Float64Builder),
    Text(StringViewBuilder),
    Bytes(BinaryViewBuilder),
    List { lengths: Vec<usize>, nulls: NullBufferBuilder, children: Vec<ColumnBuilder> },
}

/// The error for a value of another kind than its column had when the query was planned.
pub fn unexpected_value() -> Error {
    error!(JdbcError, "the source sent a value of another type. Run the query again if the table has just changed")
}

fn canonical_json(text: &str) -> Result<String> {
    let mut canonical = String::with_capacity(text.len());
    let written = Writer::new(Style::CANONICAL).rewrite(&mut canonical, text);
    written.map_err(|problem| error!(JdbcError, "a value {problem}"))?;
    Ok(canonical)
}

impl ColumnBuilder {
    fn new(ty: Type) -> Self {
        let values = match ty.arrow() {
            DataType::Boolean => Values::Boolean(BooleanBuilder::new()),
            DataType::Int8 => Values::Int8(Int8Builder::new()),
            DataType::Int16 => Values::Int16(Int16Builder::new()),
            DataType::Int32 => Values::Int32(Int32Builder::new()),
            DataType::Int64 => Values::Int64(Int64Builder::new()),
            DataType::Decimal128(..) => Values::Wide(Decimal128Builder::new()),
            DataType::Float32 => Values::Float32(Float32Builder::new()),
            DataType::Float64 => Values::Float64(Float64Builder::new()),
            DataType::Utf8View => Values::Text(StringViewBuilder::new()),
            DataType::BinaryView => Values::Bytes(BinaryViewBuilder::new()),
            _ => {
                let children = ty.children().into_iter().cloned().map(Self::new).collect();
                Values::List { lengths: Vec::new(), nulls: NullBufferBuilder::new(0), children }
            }
        };
        Self { ty, values }
    }

    #[inline]
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    pub fn null(&mut self) -> Result<()> {
        match &mut self.values {
            Values::Boolean(values) => values.append_null(),
            Values::Int8(values) => values.append_null(),
            Values::Int16(values) => values.append_null(),
            Values::Int32(values) => values.append_null(),
            Values::Int64(values) => values.append_null(),
            Values::Wide(values) => values.append_null(),
            Values::Float32(values) => values.append_null(),
            Values::Float64(values) => values.append_null(),
            Values::Text(values) => values.append_null(),
            Values::Bytes(values) => values.append_null(),
            Values::List { lengths, nulls, .. } => {
                lengths.push(0);
                nulls.append_null();
            }
        }
        Ok(())
    }

    /// Adds a value of any type that is stored as an integer, or a boolean.
    #[inline]
    pub fn integer(&mut self, stored: impl Into<i128>) -> Result<()> {
        let (stored, too_wide) = (stored.into(), |_| unexpected_value());
        match &mut self.values {
            Values::Boolean(values) => values.append_value(stored != 0),
            Values::Int8(values) => values.append_value(stored.try_into().map_err(too_wide)?),
            Values::Int16(values) => values.append_value(stored.try_into().map_err(too_wide)?),
            Values::Int32(values) => values.append_value(stored.try_into().map_err(too_wide)?),
            Values::Int64(values) => values.append_value(stored.try_into().map_err(too_wide)?),
            Values::Wide(values) => values.append_value(stored),
            _ => return Err(unexpected_value()),
        }
        Ok(())
    }

    /// Adds a timestamp, which is in UTC if the type has a zone.
    pub fn timestamp(&mut self, micros_since_1970: i64) -> Result<()> {
        match self.ty {
            Type::TimestampTz(_) => {
                self.integer(Zoned::utc(i128::from(micros_since_1970) * i128::from(PICOS_PER_MICRO)).pack())
            }
            _ => self.integer(micros_since_1970),
        }
    }

    #[inline]
    pub fn float(&mut self, value: f64) -> Result<()> {
        match &mut self.values {
            Values::Float32(values) => values.append_value(value as f32),
            Values::Float64(values) => values.append_value(value),
            _ => return Err(unexpected_value()),
        }
        Ok(())
    }

    /// Adds a `number`, which is never rounded.
    pub fn number(&mut self, parts: Parts) -> Result<()> {
        let exact = match &parts {
            Parts::Finite { digits, .. } => {
                digits.iter().skip_while(|digit| **digit == 0).skip(MAX_DIGITS).all(|digit| *digit == 0)
            }
            Parts::NonFinite(_) => true,
        };
        let mut stored = Vec::new();
        if !exact || parts.store(&mut stored).is_none() {
            bail!(
                NumericValueOutOfRange,
                "a value has more than {MAX_DIGITS} digits. To read it as text, name the source's type in \
                 jdbc-types-mapped-to-varchar"
            );
        }
        self.bytes(&stored)
    }

    /// Adds bytes, or text in UTF-8.
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.values {
            Values::Bytes(values) => values.append_value(bytes),
            Values::Text(values) => {
                let text = str::from_utf8(bytes).map_err(|cause| error!(JdbcError, "{cause}"))?;
                match self.ty {
                    Type::Char(_) => values.append_value(text.trim_end_matches(' ')),
                    Type::Json => values.append_value(canonical_json(text)?),
                    _ => values.append_value(text),
                }
            }
            _ => return Err(unexpected_value()),
        }
        Ok(())
    }

    /// Adds an array or a map of `length` entries. The caller then adds those to the builders that this gives: the
    /// elements', or the keys' and the values'.
    pub fn list(&mut self, length: usize) -> Result<&mut [Self]> {
        let Values::List { lengths, nulls, children } = &mut self.values else { return Err(unexpected_value()) };
        lengths.push(length);
        nulls.append_non_null();
        Ok(children)
    }

    fn finish(&mut self) -> Result<ArrayRef> {
        Ok(match &mut self.values {
            Values::Boolean(values) => Arc::new(values.finish()),
            Values::Int8(values) => Arc::new(values.finish()),
            Values::Int16(values) => Arc::new(values.finish()),
            Values::Int32(values) => Arc::new(values.finish()),
            Values::Int64(values) => Arc::new(values.finish()),
            Values::Wide(values) => arrow_form::wide_array(values.finish()),
            Values::Float32(values) => Arc::new(values.finish()),
            Values::Float64(values) => Arc::new(values.finish()),
            // A builder's blocks grow with each one that it has made, so a used one would give small batches big ones.
            Values::Text(values) => Arc::new(std::mem::take(values).finish()),
            Values::Bytes(values) => Arc::new(std::mem::take(values).finish()),
            Values::List { lengths, nulls, children } => {
                let children = children.iter_mut().map(Self::finish).collect::<Result<Vec<_>>>()?;
                let entries = match <[ArrayRef; 1]>::try_from(children) {
                    Ok([elements]) => elements,
                    Err(keys_and_values) => arrow_form::row_array(keys_and_values, None)?,
                };
                arrow_form::list_array(OffsetBuffer::from_lengths(lengths.drain(..)), entries, nulls.finish())?
            }
        })
    }
}

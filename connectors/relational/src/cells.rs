//! A column's values, one at a time, for writing them out.

use std::ops::Range;

use arrow::array::{Array, AsArray, BinaryViewArray, BooleanArray, StringViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type};
use lakegate_types::{Result, Type, bail};

pub struct Cells<'a> {
    pub ty: &'a Type,
    /// The source's name for the column's type, which is empty in a new table.
    pub remote_type: &'a str,
    nulls: Option<&'a NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Boolean(&'a BooleanArray),
    Int8(&'a [i8]),
    Int16(&'a [i16]),
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    Wide(&'a [i128]),
    Float32(&'a [f32]),
    Float64(&'a [f64]),
    Text(&'a StringViewArray),
    Bytes(&'a BinaryViewArray),
    List(&'a [i32], Vec<Cells<'a>>),
}

/// A value in its [`lakegate_types::arrow_form`].
pub enum Cell<'a> {
    Null,
    Boolean(bool),
    Integer(i128),
    Float(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    /// Rows of the elements, or of the keys and the values.
    List(Range<usize>, &'a [Cells<'a>]),
}

impl<'a> Cells<'a> {
    pub(crate) fn new(ty: &'a Type, remote_type: &'a str, array: &'a dyn Array) -> Result<Self> {
        let values = match array.data_type() {
            DataType::Boolean => Values::Boolean(array.as_boolean()),
            DataType::Int8 => Values::Int8(array.as_primitive::<Int8Type>().values()),
            DataType::Int16 => Values::Int16(array.as_primitive::<Int16Type>().values()),
            DataType::Int32 => Values::Int32(array.as_primitive::<Int32Type>().values()),
            DataType::Int64 => Values::Int64(array.as_primitive::<Int64Type>().values()),
            DataType::Decimal128(..) => Values::Wide(array.as_primitive::<Decimal128Type>().values()),
            DataType::Float32 => Values::Float32(array.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Values::Float64(array.as_primitive::<Float64Type>().values()),
            DataType::Utf8View => Values::Text(array.as_string_view()),
            DataType::BinaryView => Values::Bytes(array.as_binary_view()),
            DataType::List(_) => {
                let lists = array.as_list::<i32>();
                let entries = lists.values();
                let children = entries.as_struct_opt().map_or(std::slice::from_ref(entries), |pairs| pairs.columns());
                let children = ty.children().into_iter().zip(children).map(|(ty, child)| Self::new(ty, "", child));
                Values::List(lists.value_offsets(), children.collect::<Result<_>>()?)
            }
            _ => bail!(NotSupported, "Unsupported column type: {ty}"),
        };
        Ok(Self { ty, remote_type, nulls: array.nulls(), values })
    }

    #[inline]
    pub fn get(&self, row: usize) -> Cell<'_> {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return Cell::Null;
        }
        match &self.values {
            Values::Boolean(values) => Cell::Boolean(values.value(row)),
            Values::Int8(values) => Cell::Integer(values[row].into()),
            Values::Int16(values) => Cell::Integer(values[row].into()),
            Values::Int32(values) => Cell::Integer(values[row].into()),
            Values::Int64(values) => Cell::Integer(values[row].into()),
            Values::Wide(values) => Cell::Integer(values[row]),
            Values::Float32(values) => Cell::Float(values[row].into()),
            Values::Float64(values) => Cell::Float(values[row]),
            Values::Text(values) => Cell::Text(values.value(row)),
            Values::Bytes(values) => Cell::Bytes(values.value(row)),
            Values::List(offsets, children) => Cell::List(offsets[row] as usize..offsets[row + 1] as usize, children),
        }
    }
}

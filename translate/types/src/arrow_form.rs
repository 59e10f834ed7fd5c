//! How each Trino type is stored in Arrow.
//!
//! The plan carries the Trino type, so Arrow needs to carry only the layout. Few layouts mean few copies of each
//! kernel, and they are the ones that DataFusion's joins, aggregates and sorts have fast paths for.
//!
//! | Trino type | Arrow type | Contents |
//! |---|---|---|
//! | `boolean`, `unknown` | `Boolean` | `unknown` is always NULL |
//! | `tinyint` to `bigint`, `real`, `double` | `Int8` to `Int64`, `Float32`, `Float64` | |
//! | `decimal`, up to 18 digits | `Int64` | The unscaled number |
//! | `decimal`, longer | `Decimal128(38, 0)` | The unscaled number |
//! | `number` | `BinaryView` | Bytes that are unique to the value and sort as it does: [`crate::number_form`] |
//! | `varchar`, `json` | `Utf8View` | `json` is Trino's canonical text |
//! | `char` | `Utf8View` | Without trailing spaces |
//! | `varbinary`, sketches | `BinaryView` | |
//! | `variant` | `BinaryView` | A tree in which each part is a value by itself: `variant/form.rs` of the functions |
//! | `uuid`, `ipaddress` | `BinaryView` | 16 bytes, most significant first; IPv4 is mapped into IPv6 |
//! | `color` | `Int32` | `0xRRGGBB`, or the complement of an index into [`crate::text::SYSTEM_COLORS`] |
//! | `date` | `Int32` | Days since 1970 |
//! | `time` | `Int64` | Picoseconds since midnight |
//! | `timestamp(0)` to `(6)` | `Int64` | Microseconds since 1970 |
//! | `timestamp(7)` to `(12)` | `Decimal128(38, 0)` | Picoseconds since 1970 |
//! | `time` and `timestamp with time zone` | `Decimal128(38, 0)` | A packed [`crate::Zoned`] |
//! | `interval year to month` | `Int32` | Months |
//! | `interval day to second` | `Int64` | Milliseconds |
//! | `array` | `List` | |
//! | `map` | `List` of `Struct` | The same as `array(row(key, value))` |
//! | `row` | `Struct` | Fields are named by position |
//!
//! Every field is nullable. A value never has more digits or characters than its type allows.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, Decimal128Array, ListArray, PrimitiveArray, RecordBatch,
    RecordBatchOptions, StringViewArray, StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Field, Fields, Float32Type, Float64Type, Int8Type, Int16Type,
    Int32Type, Int64Type, Schema, SchemaRef,
};

use crate::{Result, Type, Value, bail};

/// The Arrow type of every 128-bit form.
pub const WIDE: DataType = DataType::Decimal128(38, 0);

impl Type {
    pub fn arrow(&self) -> DataType {
        match self {
            Self::Unknown | Self::Boolean => DataType::Boolean,
            Self::Tinyint => DataType::Int8,
            Self::Smallint => DataType::Int16,
            Self::Integer | Self::Date | Self::IntervalYearMonth | Self::Color => DataType::Int32,
            Self::Bigint | Self::Time(_) | Self::IntervalDaySecond => DataType::Int64,
            Self::Real => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal { precision: ..=Self::MAX_SHORT_DECIMAL_PRECISION, .. }
            | Self::Timestamp(..=Self::MAX_SHORT_TIMESTAMP_PRECISION) => DataType::Int64,
            Self::Decimal { .. } | Self::Timestamp(_) | Self::TimeTz(_) | Self::TimestampTz(_) => WIDE,
            Self::Varchar(_) | Self::Char(_) | Self::Json => DataType::Utf8View,
            Self::Number | Self::Varbinary | Self::Variant | Self::Uuid | Self::IpAddress | Self::Sketch(_) => {
                DataType::BinaryView
            }
            Self::Array(element) => DataType::new_list(element.arrow(), true),
            Self::Map(..) => DataType::new_list(DataType::Struct(positional(self.children())), true),
            Self::Row(_) => DataType::Struct(positional(self.children())),
        }
    }
}

fn positional<'a>(types: impl IntoIterator<Item = &'a Type>) -> Fields {
    fields(types.into_iter().map(Type::arrow))
}

fn fields(types: impl Iterator<Item = DataType>) -> Fields {
    types.enumerate().map(|(index, ty)| Field::new(index.to_string(), ty, true)).collect()
}

fn fields_of(arrays: &[ArrayRef]) -> Fields {
    fields(arrays.iter().map(|array| array.data_type().clone()))
}

/// The schema of batches with columns of these types. Columns are named by position.
pub fn schema<'a>(types: impl IntoIterator<Item = &'a Type>) -> SchemaRef {
    Arc::new(Schema::new(positional(types)))
}

/// A batch of `rows` rows, which may have no columns.
pub fn batch(columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let schema = Arc::new(Schema::new(fields_of(&columns)));
    Ok(RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
}

/// Labels 128-bit values as [`WIDE`], which Arrow's builders and kernels do not do by themselves.
pub fn wide_array(values: Decimal128Array) -> ArrayRef {
    Arc::new(values.with_data_type(WIDE))
}

/// Arrays of `elements`, or maps if those are a [`row_array`] of keys and values.
pub fn list_array(offsets: OffsetBuffer<i32>, elements: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let field = Arc::new(Field::new_list_field(elements.data_type().clone(), true));
    Ok(Arc::new(ListArray::try_new(field, offsets, elements, nulls)?))
}

pub fn row_array(fields: Vec<ArrayRef>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    Ok(Arc::new(StructArray::try_new(fields_of(&fields), fields, nulls)?))
}

/// Builds an array of `ty` from values in its stored form.
pub fn to_array<'a>(ty: &Type, values: impl IntoIterator<Item = &'a Value>) -> Result<ArrayRef> {
    build(&ty.arrow(), &values.into_iter().collect::<Vec<_>>())
}

fn build(form: &DataType, values: &[&Value]) -> Result<ArrayRef> {
    fn read<'a, T, A: FromIterator<Option<T>>>(values: &[&'a Value], get: fn(&'a Value) -> Option<T>) -> Result<A> {
        let one = |value: &&'a Value| match get(value) {
            None if !value.is_null() => bail!(GenericInternalError, "{value:?} does not have its type's form"),
            native => Ok(native),
        };
        values.iter().map(one).collect()
    }
    fn primitive<T: ArrowPrimitiveType>(values: &[&Value], get: fn(&Value) -> Option<T::Native>) -> Result<ArrayRef> {
        Ok(Arc::new(PrimitiveArray::<T>::from_iter(read::<_, Vec<_>>(values, get)?)))
    }
    let nulls = || Some(values.iter().map(|value| !value.is_null()).collect::<NullBuffer>());
    match form {
        DataType::Boolean => Ok(Arc::new(read::<_, BooleanArray>(values, Value::as_bool)?)),
        DataType::Int8 => primitive::<Int8Type>(values, |value| value.as_i64()?.try_into().ok()),
        DataType::Int16 => primitive::<Int16Type>(values, |value| value.as_i64()?.try_into().ok()),
        DataType::Int32 => primitive::<Int32Type>(values, |value| value.as_i64()?.try_into().ok()),
        DataType::Int64 => primitive::<Int64Type>(values, Value::as_i64),
        DataType::Float32 => primitive::<Float32Type>(values, |value| Some(value.as_f64()? as f32)),
        DataType::Float64 => primitive::<Float64Type>(values, Value::as_f64),
        DataType::Decimal128(..) => Ok(wide_array(read(values, Value::as_i128)?)),
        DataType::Utf8View => Ok(Arc::new(read::<_, StringViewArray>(values, Value::as_str)?)),
        DataType::BinaryView => Ok(Arc::new(read::<_, BinaryViewArray>(values, Value::as_bytes)?)),
        DataType::List(element) => {
            let lists: Vec<_> = read(values, Value::as_list)?;
            let elements: Vec<_> = lists.iter().flatten().copied().flatten().collect();
            let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.map_or(0, <[_]>::len)));
            list_array(offsets, build(element.data_type(), &elements)?, nulls())
        }
        DataType::Struct(fields) => {
            let rows: Vec<_> = read(values, Value::as_list)?;
            let columns = fields.iter().enumerate().map(|(index, field)| {
                let cells = rows.iter().map(|row| row.and_then(|row| row.get(index)).unwrap_or(&Value::Null));
                build(field.data_type(), &cells.collect::<Vec<_>>())
            });
            row_array(columns.collect::<Result<_>>()?, nulls())
        }
        other => bail!(GenericInternalError, "{other} is no Trino type's form"),
    }
}

/// The value in row `row`, which must exist.
pub fn value_at(array: &dyn Array, row: usize) -> Result<Value> {
    if array.is_null(row) {
        return Ok(Value::Null);
    }
    Ok(match array.data_type() {
        DataType::Boolean => Value::Boolean(array.as_boolean().value(row)),
        DataType::Int8 => Value::Int(array.as_primitive::<Int8Type>().value(row).into()),
        DataType::Int16 => Value::Int(array.as_primitive::<Int16Type>().value(row).into()),
        DataType::Int32 => Value::Int(array.as_primitive::<Int32Type>().value(row).into()),
        DataType::Int64 => Value::Int(array.as_primitive::<Int64Type>().value(row)),
        DataType::Float32 => Value::Float(array.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => Value::Float(array.as_primitive::<Float64Type>().value(row)),
        DataType::Decimal128(..) => Value::Wide(array.as_primitive::<Decimal128Type>().value(row)),
        DataType::Utf8View => Value::text(array.as_string_view().value(row)),
        DataType::BinaryView => Value::Bytes(array.as_binary_view().value(row).into()),
        DataType::List(_) => {
            let elements = array.as_list::<i32>().value(row);
            Value::List((0..elements.len()).map(|index| value_at(&elements, index)).collect::<Result<_>>()?)
        }
        DataType::Struct(_) => {
            Value::List(array.as_struct().columns().iter().map(|field| value_at(field, row)).collect::<Result<_>>()?)
        }
        other => bail!(GenericInternalError, "{other} is no Trino type's form"),
    })
}

//! The Parquet schema of a write, and its rows in the Arrow form that Parquet's encoder takes.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray, ListArray, MapArray, StructArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use lakegate_connector::{ColumnInfo, FileField, FileSink};
use lakegate_types::calendar::PICOS_PER_MICRO;
use lakegate_types::{Result, Type, bail, error};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use crate::stored::{stored, time_unit};

/// A field of a plain type that is not inside an array or a map.
pub(crate) struct Leaf {
    pub(crate) id: i32,
    pub(crate) ty: Type,
    /// A column, then the positions of fields within its rows.
    pub(crate) path: Vec<usize>,
}

pub(crate) fn schema(sink: &FileSink, columns: &[ColumnInfo]) -> Result<Schema> {
    let fields = columns.iter().zip(&sink.fields).map(|(column, field)| {
        let field = arrow_field(sink, field, &column.ty, None)?;
        Ok(if column.nullable { field } else { field.with_nullable(false) })
    });
    Ok(Schema::new(fields.collect::<Result<Fields>>()?))
}

/// `name` is for the parts of arrays and maps, which Parquet names.
fn arrow_field(sink: &FileSink, field: &FileField, ty: &Type, name: Option<&str>) -> Result<Field> {
    let children = |names: &[&str]| -> Result<Vec<Field>> {
        let parts = field.children.iter().zip(ty.children()).enumerate();
        parts.map(|(index, (field, ty))| arrow_field(sink, field, ty, names.get(index).copied())).collect()
    };
    let unit = if time_unit(ty) == Some(PICOS_PER_MICRO) { TimeUnit::Microsecond } else { TimeUnit::Nanosecond };
    let data_type = match ty {
        Type::Boolean | Type::Integer | Type::Bigint | Type::Real | Type::Double | Type::Varchar(_) => ty.arrow(),
        Type::Varbinary => sink.fixed_lengths.get(&field.id).copied().map_or(ty.arrow(), DataType::FixedSizeBinary),
        Type::Uuid => DataType::FixedSizeBinary(16),
        Type::Decimal { precision: precision @ ..=Type::MAX_SHORT_DECIMAL_PRECISION, scale } => {
            DataType::Decimal64(*precision, scale.cast_signed())
        }
        Type::Decimal { precision, scale } => DataType::Decimal128(*precision, scale.cast_signed()),
        Type::Date => DataType::Date32,
        Type::Time(..=9) => DataType::Time64(unit),
        Type::Timestamp(..=9) => DataType::Timestamp(unit, None),
        Type::TimestampTz(..=9) => DataType::Timestamp(unit, Some("+00:00".into())),
        Type::Row(_) => DataType::Struct(children(&[])?.into()),
        Type::Array(_) | Type::Map(..) => {
            let names: &[_] = if matches!(ty, Type::Array(_)) { &["element"] } else { &["key", "value"] };
            match children(names)?.as_slice() {
                [key, value] => {
                    let entry = vec![key.clone().with_nullable(false), value.clone()];
                    DataType::Map(Field::new_struct("key_value", entry, false).into(), false)
                }
                [element] => DataType::List(element.clone().into()),
                _ => bail!(GenericInternalError, "Field {} lacks its parts", field.id),
            }
        }
        _ => bail!(NotSupported, "Values of {ty} cannot be written to Parquet files"),
    };
    let name = name.or(field.names.first().map(String::as_str)).unwrap_or_default();
    let id = HashMap::from([(PARQUET_FIELD_ID_META_KEY.to_owned(), field.id.to_string())]);
    Ok(Field::new(name, data_type, !sink.required.contains(&field.id)).with_metadata(id))
}

pub(crate) fn leaves<'a>(fields: &[FileField], types: impl IntoIterator<Item = &'a Type>) -> Vec<Leaf> {
    let within = |(position, (field, ty)): (usize, (&FileField, &Type))| {
        let mut found = match ty {
            Type::Row(_) => leaves(&field.children, ty.children()),
            Type::Array(_) | Type::Map(..) => Vec::new(),
            _ => vec![Leaf { id: field.id, ty: ty.clone(), path: Vec::new() }],
        };
        found.iter_mut().for_each(|leaf| leaf.path.insert(0, position));
        found
    };
    fields.iter().zip(types).enumerate().flat_map(within).collect()
}

/// `values`, which are of `ty`, with the Arrow type of `field`.
pub(crate) fn encodable(values: &ArrayRef, ty: &Type, field: &FieldRef) -> Result<ArrayRef> {
    // Nothing else can be wrong with the parts.
    let has_null = |_| error!(ConstraintViolation, "NULL value not allowed for a NOT NULL field of: {}", field.name());
    let rows = |rows: &StructArray, fields: &Fields| {
        let parts = rows.columns().iter().zip(ty.children()).zip(fields);
        let parts = parts.map(|((values, ty), field)| encodable(values, ty, field)).collect::<Result<_>>()?;
        StructArray::try_new(fields.clone(), parts, rows.nulls().cloned()).map_err(has_null)
    };
    Ok(match (field.data_type(), ty) {
        (DataType::Struct(fields), _) => Arc::new(rows(values.as_struct(), fields)?),
        (DataType::List(element), Type::Array(ty)) => {
            let (_, offsets, elements, nulls) = values.as_list::<i32>().clone().into_parts();
            let elements = encodable(&elements, ty, element)?;
            Arc::new(ListArray::try_new(element.clone(), offsets, elements, nulls).map_err(has_null)?)
        }
        (DataType::Map(entry, _), _) => {
            let (_, offsets, entries, nulls) = values.as_list::<i32>().clone().into_parts();
            let DataType::Struct(fields) = entry.data_type() else { bail!(GenericInternalError, "A map has no rows") };
            Arc::new(MapArray::try_new(entry.clone(), offsets, rows(entries.as_struct(), fields)?, nulls, false)?)
        }
        (DataType::FixedSizeBinary(length), _) => Arc::new(
            FixedSizeBinaryArray::try_from_sparse_iter_with_size(values.as_binary_view().iter(), *length)
                .map_err(|_| error!(ConstraintViolation, "Each value of {} must have {length} bytes", field.name()))?,
        ),
        (to, _) if to.is_primitive() => {
            arrow::array::make_array(stored(values, ty)?.to_data().into_builder().data_type(to.clone()).build()?)
        }
        (to, _) => cast(values, to)?,
    })
}

//! Finding a table's columns in a file, by field id, and assembling them from what is decoded.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array, new_empty_array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, FieldRef};
use lakegate_connector::FileField;
use lakegate_types::arrow_form::{list_array, row_array, to_array};
use lakegate_types::{Result, Type, Value};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::basic::ConvertedType;
use parquet::schema::types::ColumnDescPtr;

use crate::convert::convert;
use crate::request::{Column, Request};
use crate::source::Cause;

/// Where one file has a column or a row's field.
pub(crate) enum Binding {
    Constant(Value),
    Stored(Stored),
}

pub(crate) struct Stored {
    /// Its place among the file's columns, or among the row's fields.
    pub(crate) index: usize,
    /// The Parquet columns to decode.
    pub(crate) leaves: Vec<usize>,
    shape: Shape,
}

enum Shape {
    Scalar,
    /// Text that the reader does not check, since it is marked as JSON.
    UncheckedText,
    Array(Box<Shape>),
    Map(Box<[Shape; 2]>),
    /// The fields, and the places in the file of those that are decoded.
    Row(Vec<Binding>, Vec<usize>),
}

pub(crate) fn constant_of<'a>(field: &FileField, constants: &'a [(i32, Value)]) -> Option<&'a Value> {
    constants.iter().find(|(id, _)| *id == field.id).map(|(_, value)| value)
}

pub(crate) fn bind(
    request: &Request,
    footer: &ArrowReaderMetadata,
    constants: &[(i32, Value)],
) -> Result<Vec<Binding>, Cause> {
    let fields = footer.schema().fields();
    let by_name = fields.iter().all(|field| field_id(field).is_none());
    if by_name && !request.has_names {
        return Err("it has no field ids, and the table has no name mapping".into());
    }
    let binder = Binder { by_name, constants, leaves: footer.metadata().file_metadata().schema_descr().columns() };
    let members = members(fields, 0);
    let bind = |column: &Column| {
        binder.member(&column.field, &column.ty, &members).map_err(|cause| format!("column '{}': {cause}", column.name))
    };
    Ok(request.columns.iter().map(bind).collect::<Result<_, _>>()?)
}

/// A field of the file's schema, with the Parquet columns under it.
struct Member<'a> {
    field: &'a Field,
    id: Option<i32>,
    leaves: Range<usize>,
}

fn members(fields: &[FieldRef], mut next_leaf: usize) -> Vec<Member<'_>> {
    let mut members = Vec::with_capacity(fields.len());
    for field in fields {
        let leaves = next_leaf..next_leaf + leaf_count(field.data_type());
        next_leaf = leaves.end;
        members.push(Member { field, id: field_id(field), leaves });
    }
    members
}

fn leaf_count(ty: &DataType) -> usize {
    match ty {
        DataType::List(inner) | DataType::Map(inner, _) => leaf_count(inner.data_type()),
        DataType::Struct(fields) => fields.iter().map(|field| leaf_count(field.data_type())).sum(),
        _ => 1,
    }
}

fn field_id(field: &Field) -> Option<i32> {
    field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse().ok()
}

struct Binder<'a> {
    by_name: bool,
    constants: &'a [(i32, Value)],
    leaves: &'a [ColumnDescPtr],
}

impl Binder<'_> {
    fn member(&self, field: &FileField, ty: &Type, members: &[Member]) -> Result<Binding, Cause> {
        if let Some(value) = constant_of(field, self.constants) {
            return Ok(Binding::Constant(value.clone()));
        }
        let named = |same: fn(&str, &str) -> bool| {
            members.iter().position(|member| field.names.iter().any(|name| same(name, member.field.name())))
        };
        let found = if self.by_name {
            named(|left, right| left == right).or_else(|| named(str::eq_ignore_ascii_case))
        } else {
            members.iter().position(|member| member.id == Some(field.id))
        };
        let Some(index) = found else { return Ok(Binding::Constant(field.default.clone())) };
        let mut leaves = Vec::new();
        let shape = self.shape(field, ty, &members[index], &mut leaves)?;
        Ok(Binding::Stored(Stored { index, leaves, shape }))
    }

    fn shape(&self, field: &FileField, ty: &Type, member: &Member, leaves: &mut Vec<usize>) -> Result<Shape, Cause> {
        let first_leaf = member.leaves.start;
        let mut shapes = |parts: &[FieldRef]| -> Result<Vec<Shape>, Cause> {
            let parts = field.children.iter().zip(ty.children()).zip(members(parts, first_leaf));
            parts.map(|((field, ty), part)| self.shape(field, ty, &part, leaves)).collect()
        };
        let mismatch = || format!("values stored as {} cannot be read as {ty}", member.field.data_type());
        match (member.field.data_type(), ty) {
            (DataType::List(element), Type::Array(_)) => {
                Ok(Shape::Array(Box::new(shapes(std::slice::from_ref(element))?.pop().ok_or_else(mismatch)?)))
            }
            (DataType::Map(entries, _), Type::Map(..)) => {
                let DataType::Struct(parts) = entries.data_type() else { return Err(mismatch().into()) };
                Ok(Shape::Map(shapes(parts)?.try_into().map_err(|_| mismatch())?))
            }
            (DataType::Struct(parts), Type::Row(_)) => self.row(field, ty, &members(parts, first_leaf), leaves),
            (stored, _) => {
                convert(&new_empty_array(stored), ty)?;
                leaves.extend(member.leaves.clone());
                let checked =
                    self.leaves.get(first_leaf).is_some_and(|leaf| leaf.converted_type() == ConvertedType::UTF8);
                Ok(if *stored == DataType::Utf8View && !checked { Shape::UncheckedText } else { Shape::Scalar })
            }
        }
    }

    fn row(&self, field: &FileField, ty: &Type, parts: &[Member], leaves: &mut Vec<usize>) -> Result<Shape, Cause> {
        let fields = field.children.iter().zip(ty.children()).map(|(field, ty)| self.member(field, ty, parts));
        let fields = fields.collect::<Result<Vec<_>, _>>()?;
        let mut decoded = Vec::new();
        for stored in fields.iter().filter_map(Binding::stored) {
            decoded.push(stored.index);
            leaves.extend(&stored.leaves);
        }
        // Only a stored field tells which rows are NULL.
        if let ([], [first, ..]) = (decoded.as_slice(), parts) {
            leaves.extend(first.leaves.clone());
        }
        decoded.sort_unstable();
        decoded.dedup();
        Ok(Shape::Row(fields, decoded))
    }
}

impl Binding {
    pub(crate) fn stored(&self) -> Option<&Stored> {
        if let Self::Stored(stored) = self { Some(stored) } else { None }
    }
}

impl Stored {
    /// Picks this out of `decoded`, which holds the siblings at `indexes`, and gives it the form of `ty`.
    pub(crate) fn assemble(&self, decoded: &[ArrayRef], indexes: &[usize], ty: &Type) -> Result<ArrayRef, Cause> {
        let place = indexes.partition_point(|index| *index < self.index);
        self.shape.assemble(decoded.get(place).ok_or("a column has no data")?, ty)
    }
}

impl Shape {
    fn assemble(&self, decoded: &ArrayRef, ty: &Type) -> Result<ArrayRef, Cause> {
        let nulls = || decoded.nulls().cloned();
        Ok(match (self, ty) {
            (Self::UncheckedText, _) => {
                convert(&(Arc::new(decoded.as_string_view().clone().to_binary_view()) as ArrayRef), ty)?
            }
            (Self::Array(shape), Type::Array(element)) => {
                let lists = decoded.as_list::<i32>();
                list_array(lists.offsets().clone(), shape.assemble(lists.values(), element)?, nulls())?
            }
            (Self::Map(shapes), Type::Map(key, value)) => {
                let maps = decoded.as_map();
                let entries = vec![shapes[0].assemble(maps.keys(), key)?, shapes[1].assemble(maps.values(), value)?];
                list_array(maps.offsets().clone(), row_array(entries, None)?, nulls())?
            }
            (Self::Row(fields, indexes), _) => {
                let field = |(binding, ty): (&Binding, &Type)| match binding {
                    Binding::Constant(value) => Ok(repeat(value, ty, decoded.len())?),
                    Binding::Stored(stored) => stored.assemble(decoded.as_struct().columns(), indexes, ty),
                };
                row_array(fields.iter().zip(ty.children()).map(field).collect::<Result<_, _>>()?, nulls())?
            }
            _ => convert(decoded, ty)?,
        })
    }
}

pub(crate) fn repeat(value: &Value, ty: &Type, rows: usize) -> Result<ArrayRef> {
    Ok(take(&to_array(ty, [value])?, &UInt32Array::from_value(0, rows), None)?)
}

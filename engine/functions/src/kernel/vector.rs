//! A column or a constant.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Datum, ListArray, PrimitiveArray, StructArray, UInt32Array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{nullif, take};
use arrow::datatypes::{
    ArrowNativeTypeOp, ArrowPrimitiveType, DataType, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type,
    Int32Type, Int64Type,
};
use lakegate_types::arrow_form::WIDE;
use lakegate_types::{Result, error};

use super::check_elements;

/// An argument's values: one per row, or one for all rows.
#[derive(Debug, Clone)]
pub struct Vector {
    array: ArrayRef,
    /// All ones for a column and zero for a constant, so that finding a row's value takes no branch.
    mask: usize,
    /// For arrays and maps not yet gathered: each row's index. Only a [`super::Kernel::indirect`] sees these.
    picks: Option<UInt32Array>,
}

impl Vector {
    pub fn column(array: ArrayRef) -> Self {
        Self { array, mask: usize::MAX, picks: None }
    }

    /// The one value in `array`, for every row.
    pub fn constant(array: ArrayRef) -> Self {
        Self { array, mask: 0, picks: None }
    }

    /// Another array in this one's place: a constant if this is one.
    pub fn with_array(&self, array: ArrayRef) -> Self {
        Self { array, mask: self.mask, picks: self.picks.clone() }
    }

    #[inline]
    pub fn is_constant(&self) -> bool {
        self.mask == 0
    }

    /// The stored values, of which a constant has one.
    #[inline]
    pub fn array(&self) -> &ArrayRef {
        &self.array
    }

    /// Where a row's value is in [`Self::array`].
    #[inline]
    pub fn index(&self, row: usize) -> usize {
        self.picks.as_ref().map_or(row & self.mask, |picks| picks.value(row) as usize)
    }

    /// The bits of a row that give its index, unless the values are arrays or maps.
    pub(super) fn mask(&self) -> usize {
        self.mask
    }

    /// Whether [`Self::array`] holds each row's value in that row's place.
    pub(super) fn is_aligned(&self) -> bool {
        !self.is_constant() && self.picks.is_none()
    }

    /// One value per row.
    pub fn expand(&self, rows: usize) -> Result<ArrayRef> {
        match &self.picks {
            Some(picks) => copy(&self.array, picks),
            None if self.is_constant() && rows != 1 => copy(&self.array, &UInt32Array::from(vec![0; rows])),
            None => Ok(self.array.clone()),
        }
    }

    /// The values of these rows. Arrays and maps stay in place, since a lambda sees its row's once per element.
    pub(crate) fn gather(&self, rows: &UInt32Array) -> Result<Self> {
        Ok(match self.array.data_type() {
            _ if self.is_constant() => self.clone(),
            DataType::List(_) => {
                Self { picks: Some(rows.unary(|row| self.index(row as usize) as u32)), ..self.clone() }
            }
            _ => Self::column(copy(&self.array, rows)?),
        })
    }

    /// Copies what [`Self::gather`] left in place.
    pub(crate) fn into_direct(self) -> Result<Self> {
        match &self.picks {
            Some(picks) => copy(&self.array, picks).map(Self::column),
            None => Ok(self),
        }
    }

    /// The NULL rows, if there are any.
    pub fn nulls(&self, rows: usize) -> Option<NullBuffer> {
        let nulls = self.array.nulls().filter(|nulls| nulls.null_count() > 0)?;
        Some(match self.is_aligned() {
            true => nulls.clone(),
            false if self.is_constant() => NullBuffer::new_null(rows),
            false => BooleanBuffer::collect_bool(rows, |row| nulls.is_valid(self.index(row))).into(),
        })
    }

    /// [`Self::array`] as its concrete type.
    pub fn downcast<A: 'static>(&self) -> Result<&A> {
        self.array.as_any().downcast_ref().ok_or_else(|| {
            error!(GenericInternalError, "A kernel for {} got {}", std::any::type_name::<A>(), self.array.data_type())
        })
    }

    /// The stored numbers, with garbage in the places of NULLs.
    pub fn values<T: Native>(&self) -> Result<&[T]> {
        Ok(self.downcast::<PrimitiveArray<T::Arrow>>()?.values())
    }

    /// Integers of any width, as 128-bit ones.
    pub fn widen(&self) -> Result<Self> {
        fn widen<T: Native + Into<i128>>(array: &ArrayRef) -> ArrayRef {
            let values = array.as_primitive::<T::Arrow>().values();
            primitive_array::<i128>(values.iter().map(|&value| value.into()).collect(), array.nulls().cloned())
        }
        Ok(self.with_array(match self.array.data_type() {
            DataType::Int8 => widen::<i8>(&self.array),
            DataType::Int16 => widen::<i16>(&self.array),
            DataType::Int32 => widen::<i32>(&self.array),
            DataType::Int64 => widen::<i64>(&self.array),
            _ => self.values::<i128>().map(|_| self.array.clone())?,
        }))
    }
}

/// Arrow's `take`, within the limit on elements.
pub(crate) fn copy(array: &ArrayRef, indices: &UInt32Array) -> Result<ArrayRef> {
    if holds_lists(array.data_type()) {
        let sizes = indices.values().iter().map(|&index| elements_in(array, index as usize..index as usize + 1));
        check_elements(sizes.sum())?;
    }
    Ok(take(array, indices, None)?)
}

fn holds_lists(form: &DataType) -> bool {
    match form {
        DataType::Struct(fields) => fields.iter().any(|field| holds_lists(field.data_type())),
        _ => matches!(form, DataType::List(_)),
    }
}

/// The elements of the arrays in these values, at any depth.
fn elements_in(array: &ArrayRef, values: Range<usize>) -> usize {
    if let Some(lists) = array.as_list_opt::<i32>() {
        let elements = lists.offsets()[values.start] as usize..lists.offsets()[values.end] as usize;
        return elements.len() + elements_in(lists.values(), elements);
    }
    array.as_struct_opt().map_or(0, |rows| rows.columns().iter().map(|field| elements_in(field, values.clone())).sum())
}

/// Lets Arrow's kernels take a constant as it is.
impl Datum for Vector {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.array, self.is_constant())
    }
}

pub(crate) fn any_null<'a>(vectors: impl IntoIterator<Item = &'a Vector>, rows: usize) -> Option<NullBuffer> {
    vectors.into_iter().fold(None, |nulls, vector| NullBuffer::union(nulls.as_ref(), vector.nulls(rows).as_ref()))
}

/// `array`, with these rows NULL too.
pub fn with_nulls(array: ArrayRef, nulls: Option<&NullBuffer>) -> Result<ArrayRef> {
    match nulls.filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => Ok(nullif(&array, &BooleanArray::new(!nulls.inner(), None))?),
        None => Ok(array),
    }
}

/// Copies text or bytes out of buffers that hold mostly other values, so that those can be freed.
pub fn compact(column: &ArrayRef) -> ArrayRef {
    let held = |buffers: &[arrow::buffer::Buffer]| buffers.iter().map(|buffer| buffer.capacity()).sum::<usize>();
    if let Some(lists) = column.as_list_opt::<i32>() {
        let (field, offsets, elements, nulls) = lists.clone().into_parts();
        return Arc::new(ListArray::new(field, offsets, compact(&elements), nulls));
    }
    if let Some(rows) = column.as_struct_opt() {
        let fields = rows.columns().iter().map(compact).collect();
        return Arc::new(StructArray::new(rows.fields().clone(), fields, rows.nulls().cloned()));
    }
    match (column.as_string_view_opt(), column.as_binary_view_opt()) {
        (Some(text), _) if held(text.data_buffers()) > 2 * text.total_buffer_bytes_used() => Arc::new(text.gc()),
        (_, Some(bytes)) if held(bytes.data_buffers()) > 2 * bytes.total_buffer_bytes_used() => Arc::new(bytes.gc()),
        _ => column.clone(),
    }
}

/// A number that is some type's stored form.
pub trait Native: ArrowNativeTypeOp {
    type Arrow: ArrowPrimitiveType<Native = Self>;
    const FORM: DataType = Self::Arrow::DATA_TYPE;
}

macro_rules! natives {
    ($($native:ty: $arrow:ty),*) => {$(
        impl Native for $native {
            type Arrow = $arrow;
        }
    )*};
}
natives!(i8: Int8Type, i16: Int16Type, i32: Int32Type, i64: Int64Type, f32: Float32Type, f64: Float64Type);

impl Native for i128 {
    type Arrow = Decimal128Type;
    const FORM: DataType = WIDE;
}

pub fn primitive_array<T: Native>(values: Vec<T>, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(PrimitiveArray::<T::Arrow>::new(values.into(), nulls).with_data_type(T::FORM))
}

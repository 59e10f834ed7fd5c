//! A column or a constant.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Datum, PrimitiveArray, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::{nullif, take};
use arrow::datatypes::{
    ArrowNativeTypeOp, ArrowPrimitiveType, DataType, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type,
    Int32Type, Int64Type,
};
use lakegate_types::arrow_form::WIDE;
use lakegate_types::{Result, error};

/// An argument's values: one per row, or one for all rows.
#[derive(Debug, Clone)]
pub struct Vector {
    array: ArrayRef,
    /// All ones for a column and zero for a constant, so that finding a row's value takes no branch.
    mask: usize,
}

impl Vector {
    pub fn column(array: ArrayRef) -> Self {
        Self { array, mask: usize::MAX }
    }

    /// The one value in `array`, for every row.
    pub fn constant(array: ArrayRef) -> Self {
        Self { array, mask: 0 }
    }

    /// Another array in this one's place: a constant if this is one.
    pub fn with_array(&self, array: ArrayRef) -> Self {
        Self { array, mask: self.mask }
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
        row & self.mask
    }

    pub fn expand(&self, rows: usize) -> Result<ArrayRef> {
        if self.array.len() == rows {
            return Ok(self.array.clone());
        }
        Ok(take(&self.array, &UInt32Array::from(vec![0; rows]), None)?)
    }

    /// The values of these rows.
    pub fn gather(&self, rows: &UInt32Array) -> Result<Self> {
        Ok(if self.is_constant() { self.clone() } else { Self::column(take(&self.array, rows, None)?) })
    }

    /// The NULL rows, if there are any.
    pub fn nulls(&self, rows: usize) -> Option<NullBuffer> {
        let nulls = self.array.nulls().filter(|nulls| nulls.null_count() > 0)?;
        Some(if self.is_constant() { NullBuffer::new_null(rows) } else { nulls.clone() })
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

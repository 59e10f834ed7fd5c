//! Plain Rust values that are read from and written to columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, PrimitiveArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    DataType, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, i256,
};
use lakegate_types::arrow_form::WIDE;

/// A number or boolean takes one column, and a pair or array of those takes one for each.
pub(crate) trait Cell: Copy + Default + Send + Sync + 'static {
    fn reader(columns: &[ArrayRef]) -> impl Fn(usize) -> Self;

    fn columns(cells: Vec<Self>, nulls: Option<NullBuffer>) -> Vec<ArrayRef>;
}

macro_rules! number_cells {
    ($($native:ty: $arrow:ty = $form:expr,)*) => {$(
        impl Cell for $native {
            #[inline]
            fn reader(columns: &[ArrayRef]) -> impl Fn(usize) -> Self {
                let values: &[Self] = columns[0].as_primitive::<$arrow>().values();
                move |row| values[row]
            }

            fn columns(cells: Vec<Self>, nulls: Option<NullBuffer>) -> Vec<ArrayRef> {
                vec![Arc::new(PrimitiveArray::<$arrow>::new(cells.into(), nulls).with_data_type($form))]
            }
        }
    )*};
}

number_cells! {
    i8: Int8Type = DataType::Int8,
    i16: Int16Type = DataType::Int16,
    i32: Int32Type = DataType::Int32,
    i64: Int64Type = DataType::Int64,
    i128: Decimal128Type = WIDE,
    i256: Decimal256Type = DataType::Decimal256(76, 0),
    f32: Float32Type = DataType::Float32,
    f64: Float64Type = DataType::Float64,
}

impl Cell for bool {
    #[inline]
    fn reader(columns: &[ArrayRef]) -> impl Fn(usize) -> Self {
        let values = columns[0].as_boolean().values();
        move |row| values.value(row)
    }

    fn columns(cells: Vec<Self>, nulls: Option<NullBuffer>) -> Vec<ArrayRef> {
        vec![Arc::new(BooleanArray::new(cells.into(), nulls))]
    }
}

/// The input of a function that looks at no value.
impl Cell for () {
    fn reader(_: &[ArrayRef]) -> impl Fn(usize) {
        |_| ()
    }

    fn columns(_: Vec<Self>, _: Option<NullBuffer>) -> Vec<ArrayRef> {
        Vec::new()
    }
}

impl<A: Cell, B: Cell> Cell for (A, B) {
    #[inline]
    fn reader(columns: &[ArrayRef]) -> impl Fn(usize) -> Self {
        let (first, second) = (A::reader(columns), B::reader(&columns[1..]));
        move |row| (first(row), second(row))
    }

    fn columns(cells: Vec<Self>, nulls: Option<NullBuffer>) -> Vec<ArrayRef> {
        let (first, second) = cells.into_iter().unzip();
        [A::columns(first, nulls.clone()), B::columns(second, nulls)].concat()
    }
}

impl<const N: usize> Cell for [f64; N]
where
    Self: Default,
{
    fn reader(columns: &[ArrayRef]) -> impl Fn(usize) -> Self {
        let readers: [_; N] = std::array::from_fn(|index| f64::reader(&columns[index..]));
        move |row| readers.each_ref().map(|read| read(row))
    }

    fn columns(cells: Vec<Self>, nulls: Option<NullBuffer>) -> Vec<ArrayRef> {
        (0..N).flat_map(|index| f64::columns(cells.iter().map(|cell| cell[index]).collect(), nulls.clone())).collect()
    }
}

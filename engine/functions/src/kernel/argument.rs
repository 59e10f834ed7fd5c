//! The Rust types that a row-wise kernel can take.

use std::ops::Range;

use arrow::array::{Array, BinaryViewArray, BooleanArray, ListArray, PrimitiveArray, StringViewArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use lakegate_types::arrow_form::value_at;
use lakegate_types::calendar::PICOS_PER_MICRO;
use lakegate_types::{Result, Value, Zoned};

use super::{Native, Vector, argument_at};

/// The stored integer of a decimal, or of any other type, whatever its width. As a result, it must fit its type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unscaled(pub i128);

/// A `timestamp` of any precision, in picoseconds since 1970. As a result, it must be rounded to its precision.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Picos(pub i128);

/// A kernel's parameter type.
pub trait Arg {
    /// This type, borrowing for `'a`.
    type At<'a>;
    type Reader: 'static;
    /// Whether a NULL reaches the kernel. If not, it makes the result NULL.
    const TAKES_NULL: bool = false;

    fn reader(args: &[Vector], position: usize) -> Result<Self::Reader>;
    fn read(reader: &Self::Reader, row: usize) -> Self::At<'_>;
}

/// An argument with its concrete array type.
pub struct Typed<A> {
    array: A,
    mask: usize,
}

impl<A: Clone + 'static> Typed<A> {
    fn new(vector: &Vector) -> Result<Self> {
        Ok(Self { array: vector.downcast::<A>()?.clone(), mask: vector.mask() })
    }
}

type Numbers<T> = Typed<PrimitiveArray<<T as Native>::Arrow>>;

macro_rules! plain_arguments {
    ($($rust:ty => $at:ty, $reader:ty $(, $convert:path)?;)*) => {$(
        impl Arg for $rust {
            type At<'a> = $at;
            type Reader = $reader;

            fn reader(args: &[Vector], position: usize) -> Result<Self::Reader> {
                Typed::new(argument_at(args, position)?)
            }

            #[inline]
            fn read(reader: &Self::Reader, row: usize) -> Self::At<'_> {
                let value = reader.array.value(row & reader.mask);
                $(let value = $convert(value);)?
                value
            }
        }
    )*};
}
plain_arguments! {
    bool => bool, Typed<BooleanArray>;
    i8 => i8, Numbers<i8>;
    i16 => i16, Numbers<i16>;
    i32 => i32, Numbers<i32>;
    i64 => i64, Numbers<i64>;
    i128 => i128, Numbers<i128>;
    f32 => f32, Numbers<f32>;
    f64 => f64, Numbers<f64>;
    Zoned => Zoned, Numbers<i128>, Zoned::unpack;
    &str => &'a str, Typed<StringViewArray>;
    &[u8] => &'a [u8], Typed<BinaryViewArray>;
}

impl Arg for Unscaled {
    type At<'a> = Self;
    type Reader = Numbers<i128>;

    fn reader(args: &[Vector], position: usize) -> Result<Self::Reader> {
        Typed::new(&argument_at(args, position)?.widen()?)
    }

    #[inline]
    fn read(reader: &Self::Reader, row: usize) -> Self {
        Self(i128::read(reader, row))
    }
}

impl Arg for Picos {
    type At<'a> = Self;
    /// With the picoseconds in one stored unit.
    type Reader = (Numbers<i128>, i64);

    fn reader(args: &[Vector], position: usize) -> Result<Self::Reader> {
        let is_short = *argument_at(args, position)?.array().data_type() == DataType::Int64;
        Ok((Unscaled::reader(args, position)?, if is_short { PICOS_PER_MICRO } else { 1 }))
    }

    #[inline]
    fn read((stored, unit): &Self::Reader, row: usize) -> Self {
        Self(i128::read(stored, row) * i128::from(*unit))
    }
}

/// Any type, at the price of a copy per row.
impl Arg for Value {
    type At<'a> = Self;
    type Reader = Vector;

    fn reader(args: &[Vector], position: usize) -> Result<Vector> {
        argument_at(args, position).cloned()
    }

    fn read(vector: &Vector, row: usize) -> Self {
        value_at(vector.array(), vector.index(row)).unwrap_or(Self::Null)
    }
}

impl<A: Arg> Arg for Option<A> {
    type At<'a> = Option<A::At<'a>>;
    type Reader = (A::Reader, Option<NullBuffer>, Vector);
    const TAKES_NULL: bool = true;

    fn reader(args: &[Vector], position: usize) -> Result<Self::Reader> {
        let vector = argument_at(args, position)?;
        Ok((A::reader(args, position)?, vector.array().nulls().cloned(), vector.clone()))
    }

    #[inline]
    fn read((reader, nulls, vector): &Self::Reader, row: usize) -> Self::At<'_> {
        nulls.as_ref().is_none_or(|nulls| nulls.is_valid(vector.index(row))).then(|| A::read(reader, row))
    }
}

/// A last parameter that iterates over this argument and all later ones.
pub struct Rest<'a, A: Arg> {
    readers: std::slice::Iter<'a, A::Reader>,
    row: usize,
}

impl<A: Arg> Arg for Rest<'_, A> {
    type At<'a> = Rest<'a, A>;
    type Reader = Vec<A::Reader>;
    const TAKES_NULL: bool = A::TAKES_NULL;

    fn reader(args: &[Vector], first: usize) -> Result<Self::Reader> {
        (first..args.len()).map(|position| A::reader(args, position)).collect()
    }

    #[inline]
    fn read(readers: &Self::Reader, row: usize) -> Rest<'_, A> {
        Rest { readers: readers.iter(), row }
    }
}

impl<'a, A: Arg> Iterator for Rest<'a, A> {
    type Item = A::At<'a>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        Some(A::read(self.readers.next()?, self.row))
    }
}

/// A parameter that iterates over an array's elements, each of which may be NULL.
pub struct Elements<'a, A: Arg> {
    reader: &'a <Option<A> as Arg>::Reader,
    range: Range<usize>,
}

impl<A: Arg> Arg for Elements<'_, A> {
    type At<'a> = Elements<'a, A>;
    type Reader = (<Option<A> as Arg>::Reader, OffsetBuffer<i32>, Vector);

    fn reader(args: &[Vector], position: usize) -> Result<Self::Reader> {
        let vector = argument_at(args, position)?;
        let lists = vector.downcast::<ListArray>()?;
        let elements = Option::<A>::reader(&[Vector::column(lists.values().clone())], 0)?;
        Ok((elements, lists.offsets().clone(), vector.clone()))
    }

    #[inline]
    fn read((reader, offsets, vector): &Self::Reader, row: usize) -> Elements<'_, A> {
        let index = vector.index(row);
        Elements { reader, range: offsets[index] as usize..offsets[index + 1] as usize }
    }
}

impl<'a, A: Arg> Elements<'a, A> {
    /// The element at `index`, unless it is NULL or past the end.
    #[inline]
    pub fn get(&self, index: usize) -> Option<A::At<'a>> {
        Option::<A>::read(self.reader, self.range.clone().nth(index)?)
    }
}

impl<'a, A: Arg> Iterator for Elements<'a, A> {
    type Item = Option<A::At<'a>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        Some(Option::<A>::read(self.reader, self.range.next()?))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.range.size_hint()
    }
}

impl<A: Arg> ExactSizeIterator for Elements<'_, A> {}

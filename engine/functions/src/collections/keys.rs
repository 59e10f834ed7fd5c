//! Elements of any type as keys that can be hashed and ordered.

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use arrow::row::{RowConverter, Rows, SortField};
use foldhash::HashMap;
use lakegate_types::{Result, Type};

use super::lists::is_valid;
use crate::comparison::key_with_nan;

/// Two are equal if their elements are not distinct. NULL is the greatest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Key<'a> {
    Number(i64),
    Bytes(&'a [u8]),
    Null,
}

pub(super) struct Keys {
    form: Form,
    nulls: Option<NullBuffer>,
}

enum Form {
    Numbers(ScalarBuffer<i64>),
    Bytes(BinaryViewArray),
    Encoded(Rows),
}

impl Keys {
    /// In the order of `ORDER BY`.
    pub(super) fn of(values: &ArrayRef, ty: &Type) -> Result<Self> {
        Self::ordered(values, ty, false)
    }

    /// With `unordered_first`, NaN and a NULL inside a value come before all else instead of after it.
    pub(super) fn ordered(values: &ArrayRef, ty: &Type, unordered_first: bool) -> Result<Self> {
        let values = key_with_nan(values, ty, f64::NAN.copysign(if unordered_first { -1.0 } else { 1.0 }))?;
        let form = match values.data_type() {
            DataType::Utf8View => Form::Bytes(values.as_string_view().clone().to_binary_view()),
            DataType::BinaryView => Form::Bytes(values.as_binary_view().clone()),
            DataType::Float64 => {
                Form::Numbers(values.as_primitive::<Float64Type>().values().iter().copied().map(rank).collect())
            }
            form if form.is_integer() => {
                Form::Numbers(cast(&values, &DataType::Int64)?.as_primitive::<Int64Type>().values().clone())
            }
            form => {
                let field = SortField::new_with_options(form.clone(), SortOptions::new(false, unordered_first));
                Form::Encoded(RowConverter::new(vec![field])?.convert_columns(std::slice::from_ref(&values))?)
            }
        };
        Ok(Self { form, nulls: values.nulls().filter(|nulls| nulls.null_count() > 0).cloned() })
    }

    #[inline]
    pub(super) fn get(&self, index: u32) -> Key<'_> {
        let index = index as usize;
        match &self.form {
            _ if !is_valid(self.nulls.as_ref(), index) => Key::Null,
            Form::Numbers(numbers) => Key::Number(numbers[index]),
            Form::Bytes(bytes) => Key::Bytes(bytes.value(index)),
            Form::Encoded(rows) => Key::Bytes(rows.row(index).data()),
        }
    }
}

/// An integer with the same place in IEEE 754's total order.
fn rank(value: f64) -> i64 {
    let bits = value.to_bits() as i64;
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// A set that numbers its keys as they arrive. It is meant to be cleared and used again for each row.
#[derive(Default)]
pub(super) struct KeySet<'a> {
    /// The first keys, which are quicker to scan than to hash.
    few: Vec<Key<'a>>,
    /// All keys, once they are more than [`Self::FEW`].
    many: HashMap<Key<'a>, usize>,
}

impl<'a> KeySet<'a> {
    pub(super) const FEW: usize = 16;

    #[inline]
    pub(super) fn clear(&mut self) {
        self.few.clear();
        if !self.many.is_empty() {
            // Clearing takes as long as the table is large, so one long row must not leave it large for all.
            self.many.shrink_to(self.many.len() * 4);
            self.many.clear();
        }
    }

    /// How many keys arrived before this one.
    #[inline]
    pub(super) fn position(&self, key: Key<'a>) -> Option<usize> {
        if self.many.is_empty() {
            self.few.iter().position(|known| *known == key)
        } else {
            self.many.get(&key).copied()
        }
    }

    /// Adds a key, or gives its position if it is there already.
    #[inline]
    pub(super) fn add(&mut self, key: Key<'a>) -> Option<usize> {
        let known = self.position(key);
        if known.is_none() && self.few.len() < Self::FEW {
            self.few.push(key);
        } else if known.is_none() {
            if self.many.is_empty() {
                self.many.extend(self.few.iter().copied().zip(0..));
            }
            self.many.insert(key, self.many.len());
        }
        known
    }

    /// Adds the keys of these elements, and yields the elements that were new.
    pub(super) fn add_all(&mut self, keys: &'a Keys, elements: impl Iterator<Item = u32>) -> impl Iterator<Item = u32> {
        elements.filter(move |&index| self.add(keys.get(index)).is_none())
    }

    /// Makes this the set of these elements.
    pub(super) fn reset_to(&mut self, keys: &'a Keys, elements: impl Iterator<Item = u32>) {
        self.clear();
        self.add_all(keys, elements).for_each(drop);
    }
}

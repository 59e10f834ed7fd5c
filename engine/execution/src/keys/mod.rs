//! The hash table of joins and groupings. It numbers distinct keys from 0, and a NULL is a key like any other.

mod bytes;
mod numbers;
mod packed;
mod slots;
#[cfg(test)]
mod tests;
mod words;

use std::borrow::Cow;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use lakegate_types::{Result, bail};

use self::bytes::Bytes;
use self::numbers::Numbers;
use self::packed::Packed;
pub(crate) use self::slots::mix;
use crate::BATCH_ROWS;

/// The number of a key that the table does not have.
pub(crate) const ABSENT: usize = usize::MAX;
/// Numbers are stored in 32 bits.
pub(crate) const MOST_KEYS: usize = 1 << 31;

pub(crate) struct KeyTable(Keys);

enum Keys {
    Numbers(Numbers),
    Bytes(Bytes),
    Packed(Packed),
}

impl KeyTable {
    pub(crate) fn new(forms: &[DataType]) -> Result<Self> {
        Ok(Self(match forms {
            [form] if form.primitive_width().is_some_and(|bytes| bytes <= 8) => {
                Keys::Numbers(Numbers::new(form.clone()))
            }
            [form] if !form.is_primitive() && *form != DataType::Boolean => Keys::Bytes(Bytes::new(form.clone())?),
            _ => Keys::Packed(Packed::new(forms)?),
        }))
    }

    pub(crate) fn len(&self) -> usize {
        match &self.0 {
            Keys::Numbers(keys) => keys.len(),
            Keys::Bytes(keys) => keys.len(),
            Keys::Packed(keys) => keys.len(),
        }
    }

    /// The bytes held.
    pub(crate) fn size(&self) -> usize {
        match &self.0 {
            Keys::Numbers(keys) => keys.size(),
            Keys::Bytes(keys) => keys.size(),
            Keys::Packed(keys) => keys.size(),
        }
    }

    /// The number of each row's key, which is added if it is new.
    pub(crate) fn insert(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<usize>> {
        if self.len() + rows > MOST_KEYS {
            bail!(GenericInsufficientResources, "A hash table cannot hold more than {MOST_KEYS} keys");
        }
        let mut numbers = vec![0; rows];
        match &mut self.0 {
            Keys::Numbers(keys) => keys.insert(&columns[0], &mut numbers),
            Keys::Bytes(keys) => keys.insert(&columns[0], &mut numbers)?,
            Keys::Packed(keys) => {
                for (numbers, start) in numbers.chunks_mut(BATCH_ROWS).zip((0..).step_by(BATCH_ROWS)) {
                    let columns: Vec<_> = columns.iter().map(|column| column.slice(start, numbers.len())).collect();
                    keys.insert(&columns, numbers)?;
                }
            }
        }
        Ok(numbers)
    }

    /// The number of each row's key, or [`ABSENT`].
    pub(crate) fn find(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<usize>> {
        let mut numbers = vec![0; rows];
        match &self.0 {
            Keys::Numbers(keys) => keys.find(&columns[0], &mut numbers),
            Keys::Bytes(keys) => keys.find(&columns[0], &mut numbers)?,
            Keys::Packed(keys) => keys.find(columns, &mut numbers)?,
        }
        Ok(numbers)
    }

    /// The keys' columns, by number.
    pub(crate) fn into_keys(self) -> Result<Vec<ArrayRef>> {
        match self.0 {
            Keys::Numbers(keys) => Ok(vec![keys.into_keys()?]),
            Keys::Bytes(keys) => Ok(vec![keys.into_keys()?]),
            Keys::Packed(keys) => keys.into_keys(),
        }
    }
}

/// The number of NULL, in a table of one column. It has a place among the keys, but none in the index.
#[derive(Default)]
struct NullKey(Option<usize>);

impl NullKey {
    fn number(&self) -> Option<usize> {
        self.0
    }

    fn insert(&mut self, nulls: Option<&NullBuffer>, numbers: &mut [usize], add: impl FnOnce() -> usize) {
        if nulls.is_some_and(|nulls| nulls.null_count() > 0) {
            self.0.get_or_insert_with(add);
            self.find(nulls, numbers);
        }
    }

    fn find(&self, nulls: Option<&NullBuffer>, numbers: &mut [usize]) {
        null_rows(nulls).into_iter().for_each(|row| numbers[row] = self.0.unwrap_or(ABSENT));
    }

    fn nulls(&self, keys: usize) -> Option<NullBuffer> {
        self.0.map(|null| (0..keys).map(|number| number != null).collect())
    }
}

pub(crate) fn null_rows(nulls: Option<&NullBuffer>) -> Vec<usize> {
    nulls.filter(|nulls| nulls.null_count() > 0).map_or(Vec::new(), |nulls| (!nulls.inner()).set_indices().collect())
}

/// The values, with some other row's in place of each NULL, so that no loop need test for them. If all are NULL,
/// there are none.
fn without_nulls<'a, T: Copy>(values: &'a [T], nulls: Option<&NullBuffer>) -> Cow<'a, [T]> {
    let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else { return values.into() };
    let Some(valid) = nulls.valid_indices().next() else { return Cow::Borrowed(&[]) };
    let mut filled = values.to_vec();
    null_rows(Some(nulls)).into_iter().for_each(|row| filled[row] = values[valid]);
    filled.into()
}

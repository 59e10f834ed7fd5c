//! Keys of one column of up to 64 bits.

use std::borrow::Cow;

use arrow::array::{Array, ArrayData, ArrayRef, make_array};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use itertools::Itertools;
use lakegate_types::Result;

use super::words::Words;
use super::{ABSENT, NullKey, without_nulls};

/// Keys are found by position in an array if it needs at most this many places for each.
const PLACES_PER_KEY: usize = 16;
const LEAST_PLACES: usize = 1 << 12;

pub(super) struct Numbers {
    form: DataType,
    words: Words,
    null: NullKey,
    /// In place of the hash index: for each value from `first` on, its number plus one, or 0.
    places: Option<Vec<u32>>,
    first: u64,
    /// With this many keys, the choice between the two is made again.
    next_choice: usize,
}

/// The bits of a fixed-width column's values.
pub(super) fn bits<T: ArrowNativeType>(column: &dyn Array) -> ScalarBuffer<T> {
    let data = column.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// Each value of up to 64 bits as a word. Near integers give near words.
pub(super) fn widened(column: &dyn Array) -> ScalarBuffer<u64> {
    fn widen<T: ArrowNativeType + Into<i64>>(column: &dyn Array) -> ScalarBuffer<u64> {
        bits::<T>(column).iter().map(|value| (*value).into().cast_unsigned()).collect()
    }
    match column.data_type().primitive_width() {
        Some(1) => widen::<i8>(column),
        Some(2) => widen::<i16>(column),
        Some(4) => widen::<i32>(column),
        _ => bits(column),
    }
}

/// The inverse of [`widened`]. Two words make a value of 128 bits.
pub(super) fn narrowed(words: Vec<u64>, form: &DataType, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let width = form.primitive_width().unwrap_or(8);
    let values: Buffer = match width {
        1 => words.iter().map(|word| *word as u8).collect(),
        2 => words.iter().map(|word| *word as u16).collect(),
        4 => words.iter().map(|word| *word as u32).collect(),
        8 => Buffer::from_vec(words),
        _ => words.iter().tuples().map(|(low, high)| i128::from(*high) << 64 | i128::from(*low)).collect(),
    };
    Ok(make_array(ArrayData::builder(form.clone()).len(values.len() / width).add_buffer(values).nulls(nulls).build()?))
}

impl Numbers {
    pub(super) fn new(form: DataType) -> Self {
        Self { form, words: Words::new(1), null: NullKey::default(), places: None, first: 0, next_choice: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.words.len()
    }

    pub(super) fn size(&self) -> usize {
        self.words.size() + self.places.as_ref().map_or(0, |places| size_of_val(&**places))
    }

    pub(super) fn insert(&mut self, column: &dyn Array, numbers: &mut [usize]) {
        let values = widened(column);
        let values: Cow<[u64]> = without_nulls(&values, column.nulls());
        if self.places.is_none() && self.len() >= self.next_choice {
            self.choose(&values);
        }
        let placed = self.place(&values, numbers);
        if placed < values.len() && self.places.is_some() {
            self.choose(&values[placed..]);
            self.place(&values[placed..], &mut numbers[placed..]);
        }
        if self.places.is_none() {
            self.words.insert(&values[placed..], &mut numbers[placed..]);
        }
        self.null.insert(column.nulls(), numbers, || {
            self.words.keys.push(0);
            self.words.len() - 1
        });
    }

    /// Numbers values until one has no place, and says how many it has done.
    fn place(&mut self, values: &[u64], numbers: &mut [usize]) -> usize {
        let Some(places) = &mut self.places else { return 0 };
        let (first, keys) = (self.first, &mut self.words.keys);
        for (row, (value, number)) in values.iter().zip(numbers).enumerate() {
            let Some(place) = places.get_mut(value.wrapping_sub(first) as usize) else { return row };
            if *place == 0 {
                keys.push(*value);
                *place = keys.len() as u32;
            }
            *number = *place as usize - 1;
        }
        values.len()
    }

    /// Chooses between places and hashing, for the keys so far and those that are `coming`.
    fn choose(&mut self, coming: &[u64]) {
        let null = self.null.number();
        let known = || self.words.keys.iter().enumerate().filter(move |(number, _)| Some(*number) != null);
        let all = known().map(|(_, key)| key).chain(coming).map(|key| key.cast_signed());
        let (min, max) = all.fold((i64::MAX, i64::MIN), |(min, max), key| (min.min(key), max.max(key)));
        let (span, most_keys) = (max.abs_diff(min), self.len() + coming.len());
        self.next_choice = 2 * most_keys;
        if span > LEAST_PLACES.max(PLACES_PER_KEY * most_keys) as u64 {
            if self.places.take().is_some() {
                self.words.reindex(null);
            }
            return;
        }
        // Keys that have outgrown their places tend to go on, mostly upwards.
        let slack = if self.len() == 0 { 0 } else { span };
        let first = min.cast_unsigned().wrapping_sub(slack / 4);
        let mut places = vec![0; (slack / 4 + span + slack + 1) as usize];
        known().for_each(|(number, key)| places[key.wrapping_sub(first) as usize] = number as u32 + 1);
        (self.places, self.first) = (Some(places), first);
        self.words.forget();
    }

    pub(super) fn find(&self, column: &dyn Array, numbers: &mut [usize]) {
        let values = widened(column);
        match &self.places {
            Some(places) => values.iter().zip(&mut *numbers).for_each(|(value, number)| {
                let place = places.get(value.wrapping_sub(self.first) as usize);
                *number = place.map_or(ABSENT, |place| (*place as usize).wrapping_sub(1));
            }),
            None => self.words.find(&values, numbers),
        }
        self.null.find(column.nulls(), numbers);
    }

    pub(super) fn into_keys(self) -> Result<ArrayRef> {
        let nulls = self.null.nulls(self.len());
        narrowed(self.words.keys, &self.form, nulls)
    }
}

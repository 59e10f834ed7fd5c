//! The stored bytes of a `variant`.
//!
//! A value is a tag and then its contents. A scalar's tag is its type's number in Parquet's variant encoding, and its
//! contents are as they are there, without a length. An array holds its items, where each one ends, and their count.
//! An object is the same, with each key, in the order of their bytes, as an item before its value. Unlike in Parquet
//! there is no dictionary of keys, so any part is a value by itself, and a subscript copies nothing.

use lakegate_types::calendar::PICOS_PER_MICRO;
use lakegate_types::{Error, Result, Type, Zoned, bail, error};

use crate::decimal::power_of_ten;
use crate::kernel::check_size;

const NULL: u8 = 0;
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const DOUBLE: u8 = 7;
pub(super) const DECIMAL: u8 = 10;
const REAL: u8 = 14;
pub(super) const BINARY: u8 = 15;
pub(super) const TEXT: u8 = 16;
pub(super) const UUID: u8 = 20;
const ARRAY: u8 = 64;
const OBJECT: u8 = 65;

/// The types that are kept as an integer: each one's tag, its bytes, and how many of its SQL type's stored units (or
/// picoseconds, if it has a zone) make one step.
static INTEGERS: [(u8, Type, usize, i64); 10] = [
    (3, Type::Tinyint, 1, 1),
    (4, Type::Smallint, 2, 1),
    (5, Type::Integer, 4, 1),
    (6, Type::Bigint, 8, 1),
    (11, Type::Date, 4, 1),
    (12, Type::TimestampTz(6), 8, PICOS_PER_MICRO),
    (13, Type::Timestamp(6), 8, 1),
    (17, Type::Time(6), 8, PICOS_PER_MICRO),
    (18, Type::TimestampTz(9), 8, 1_000),
    (19, Type::Timestamp(9), 8, 1_000),
];

/// The top level of a value.
pub(super) enum Node<'a> {
    Null,
    Boolean(bool),
    Real(f32),
    Double(f64),
    /// An integer, decimal, date or time, in its SQL type's stored form.
    Stored(Type, i128),
    Text(&'a str),
    Binary(&'a [u8]),
    Uuid(&'a [u8]),
    Array(Items<'a>),
    Object(Items<'a>),
}

impl<'a> Node<'a> {
    pub(super) fn read(bytes: &'a [u8]) -> Result<Self> {
        let (&tag, contents) = bytes.split_first().ok_or_else(malformed)?;
        Ok(match (tag, contents) {
            (NULL, _) => Self::Null,
            (TRUE | FALSE, _) => Self::Boolean(tag == TRUE),
            (REAL, _) => Self::Real(f32::from_bits(signed(contents) as u32)),
            (DOUBLE, _) => Self::Double(f64::from_bits(signed(contents) as u64)),
            (DECIMAL, [scale, unscaled @ ..]) => Self::decimal(signed(unscaled), *scale),
            (TEXT, _) => Self::Text(str::from_utf8(contents).map_err(|_| malformed())?),
            (BINARY, _) => Self::Binary(contents),
            (UUID, _) => Self::Uuid(contents),
            (ARRAY, _) => Self::Array(Items::read(contents).ok_or_else(malformed)?),
            (OBJECT, _) => Self::Object(Items::read(contents).ok_or_else(malformed)?),
            _ => {
                let (_, ty, _, step) = INTEGERS.iter().find(|known| known.0 == tag).ok_or_else(malformed)?;
                let value = signed(contents) * i128::from(*step);
                Self::Stored(ty.clone(), if let Type::TimestampTz(_) = ty { Zoned::utc(value).pack() } else { value })
            }
        })
    }

    pub(super) fn decimal(unscaled: i128, scale: u8) -> Self {
        Self::Stored(Type::decimal(Type::MAX_DECIMAL_PRECISION, scale), unscaled)
    }

    /// Appends a scalar. A time loses its zone, and the digits that a variant does not keep.
    pub(super) fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        let mut put = |tag: &[u8], contents: &[u8]| [tag, contents].iter().for_each(|part| out.extend(*part));
        match *self {
            Self::Null => put(&[NULL], &[]),
            Self::Boolean(value) => put(&[if value { TRUE } else { FALSE }], &[]),
            Self::Real(value) => put(&[REAL], &value.to_le_bytes()),
            Self::Double(value) => put(&[DOUBLE], &value.to_le_bytes()),
            Self::Text(text) => put(&[TEXT], text.as_bytes()),
            Self::Binary(bytes) => put(&[BINARY], bytes),
            Self::Uuid(bytes) => put(&[UUID], bytes),
            Self::Stored(Type::Decimal { scale, .. }, unscaled) => {
                let most = Type::MAX_DECIMAL_PRECISION;
                if scale > most || unscaled.unsigned_abs() >= power_of_ten(most).unsigned_abs() {
                    return Err(too_many_digits());
                }
                put(&[DECIMAL, scale], &unscaled.to_le_bytes());
            }
            Self::Stored(ref ty, stored) => {
                let kept = |precision| if precision > Type::MAX_SHORT_TIMESTAMP_PRECISION { 9 } else { 6 };
                let (ty, value) = match *ty {
                    Type::Time(_) => (Type::Time(6), stored),
                    Type::Timestamp(precision) => (Type::Timestamp(kept(precision)), stored),
                    Type::TimestampTz(precision) => {
                        (Type::TimestampTz(kept(precision)), Zoned::unpack(stored).utc_picos)
                    }
                    _ => (ty.clone(), stored),
                };
                let &(tag, _, width, step) = INTEGERS.iter().find(|known| known.1 == ty).ok_or_else(malformed)?;
                let Ok(steps) = i64::try_from(value.div_euclid(step.into())) else {
                    bail!(NumericValueOutOfRange, "Out of range for a {ty} in a variant")
                };
                put(&[tag], &steps.to_le_bytes()[..width]);
            }
            Self::Array(_) | Self::Object(_) => return Err(malformed()),
        }
        Ok(())
    }

    /// The name of its type, for messages.
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean(_) => "boolean",
            Self::Real(_) => "real",
            Self::Double(_) => "double",
            Self::Stored(ty, _) => ty.base_name(),
            Self::Text(_) => "string",
            Self::Binary(_) => "binary",
            Self::Uuid(_) => "uuid",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }
}

/// The length of a scalar's contents, if its tag fixes that.
pub(super) fn fixed_width(tag: u8) -> Option<usize> {
    match tag {
        NULL | TRUE | FALSE => Some(0),
        REAL => Some(4),
        DOUBLE => Some(8),
        UUID => Some(16),
        _ => INTEGERS.iter().find(|known| known.0 == tag).map(|known| known.2),
    }
}

/// A little-endian integer of up to 16 bytes.
pub(super) fn signed(bytes: &[u8]) -> i128 {
    let sign = -i128::from(bytes.last().is_some_and(|last| *last >= 0x80));
    bytes.iter().rev().fold(sign, |value, &byte| value << 8 | i128::from(byte))
}

pub(super) fn malformed() -> Error {
    error!(InvalidFunctionArgument, "The bytes are not a valid variant")
}

pub(super) fn too_many_digits() -> Error {
    error!(NumericValueOutOfRange, "An exact number in a variant has at most {} digits", Type::MAX_DECIMAL_PRECISION)
}

/// An array's elements, or an object's keys and values.
#[derive(Clone, Copy)]
pub(super) struct Items<'a> {
    bytes: &'a [u8],
    ends: &'a [[u8; 4]],
}

impl<'a> Items<'a> {
    fn read(contents: &'a [u8]) -> Option<Self> {
        let (rest, count) = contents.split_last_chunk()?;
        let (bytes, ends) = rest.split_at(rest.len().checked_sub(4 * u32::from_le_bytes(*count) as usize)?);
        Some(Self { bytes, ends: ends.as_chunks().0 })
    }

    pub(super) fn count(self) -> usize {
        self.ends.len()
    }

    pub(super) fn get(self, index: usize) -> Option<&'a [u8]> {
        let end = |index: usize| Some(u32::from_le_bytes(*self.ends.get(index)?) as usize);
        self.bytes.get(index.checked_sub(1).map_or(Some(0), end)?..end(index)?)
    }

    pub(super) fn elements(self) -> impl Iterator<Item = &'a [u8]> {
        (0..).map_while(move |index| self.get(index))
    }

    pub(super) fn members(self) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        (0..).map_while(move |index| Some((str::from_utf8(self.get(2 * index)?).ok()?, self.get(2 * index + 1)?)))
    }

    pub(super) fn member(self, key: &str) -> Option<&'a [u8]> {
        let (mut low, mut high) = (0, self.count() / 2);
        while low < high {
            let middle = low.midpoint(high);
            match self.get(2 * middle)?.cmp(key.as_bytes()) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Equal => return self.get(2 * middle + 1),
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        None
    }
}

/// An array or object whose items are being appended.
struct Open {
    start: usize,
    ends: Vec<u32>,
}

impl Open {
    fn new(out: &mut Vec<u8>, tag: u8) -> Self {
        out.push(tag);
        Self { start: out.len(), ends: Vec::new() }
    }

    fn end_item(&mut self, out: &[u8]) -> Result<()> {
        self.ends.push((out.len() - self.start) as u32);
        check_size(out.len())
    }

    fn close(self, out: &mut Vec<u8>) {
        out.extend(self.ends.iter().chain(&[self.ends.len() as u32]).flat_map(|number| number.to_le_bytes()));
    }
}

pub(super) fn write_array<T>(
    out: &mut Vec<u8>,
    elements: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Vec<u8>, T) -> Result<()>,
) -> Result<()> {
    let mut open = Open::new(out, ARRAY);
    for element in elements {
        lakegate_plan::with_stack(|| write(out, element))?;
        open.end_item(out)?;
    }
    open.close(out);
    Ok(())
}

pub(super) fn write_object<K: AsRef<str>, T>(
    out: &mut Vec<u8>,
    mut members: Vec<(K, T)>,
    mut write: impl FnMut(&mut Vec<u8>, T) -> Result<()>,
) -> Result<()> {
    members.sort_unstable_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
    if let Some(pair) = members.windows(2).find(|pair| pair[0].0.as_ref() == pair[1].0.as_ref()) {
        bail!(InvalidFunctionArgument, "Duplicate keys are not allowed in a variant: {}", pair[0].0.as_ref());
    }
    let mut open = Open::new(out, OBJECT);
    for (key, value) in members {
        out.extend(key.as_ref().as_bytes());
        open.end_item(out)?;
        lakegate_plan::with_stack(|| write(out, value))?;
        open.end_item(out)?;
    }
    open.close(out);
    Ok(())
}

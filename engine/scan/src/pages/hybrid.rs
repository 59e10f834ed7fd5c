//! Parquet's mix of repeated and bit-packed runs, which holds dictionary codes and tells which rows are NULL.

use arrow::buffer::BooleanBuffer;

use crate::source::Cause;

/// Values are packed this many at a time.
const GROUP: usize = 8;
/// A group is read as 64-bit words, of which the last may start in its last byte.
const GROUP_WINDOW: usize = 32 + 8;
/// A short run is written as this many values, which takes no loop, and the next run overwrites the excess.
const BLOCK: usize = 16;
/// A word holds this many flags, wherever in a byte they start.
const FLAGS_PER_WORD: usize = 56;

enum Run<'a> {
    Repeated(u32),
    /// With all that follows it, too.
    Packed(&'a [u8]),
}

/// The first eight bytes, with zeros for those that are missing.
#[inline]
fn word(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)),
    }
}

/// Calls `visit` with each run and its length, until there have been `count` values.
#[inline]
fn runs<'a>(
    mut bytes: &'a [u8],
    width: usize,
    mut count: usize,
    mut visit: impl FnMut(Run<'a>, usize),
) -> Result<(), Cause> {
    const SHORT: &str = "a page has too few values";
    let value_bytes = width.div_ceil(8);
    while count > 0 {
        let header;
        (header, bytes) = match bytes {
            [only @ ..0x80, rest @ ..] => (usize::from(*only), rest),
            _ => {
                let last = bytes.iter().take(5).position(|byte| *byte < 0x80).ok_or(SHORT)?;
                let (header, rest) = bytes.split_at(last + 1);
                (header.iter().rev().fold(0, |header, byte| header << 7 | usize::from(byte & 0x7f)), rest)
            }
        };
        let (run, length, size) = if header & 1 == 1 {
            let length = count.min((header >> 1) * GROUP);
            (Run::Packed(bytes), length, (length * width).div_ceil(8))
        } else {
            let value = word(bytes) & ((1 << (8 * value_bytes)) - 1);
            (Run::Repeated(value as u32), count.min(header >> 1), value_bytes)
        };
        bytes = bytes.get(size..).ok_or(SHORT)?;
        visit(run, length);
        count -= length;
    }
    Ok(())
}

/// `count` values of one bit.
pub(super) fn flags(bytes: &[u8], count: usize) -> Result<BooleanBuffer, Cause> {
    // `partial` has the flags of the byte that is not yet full.
    let (mut flags, mut done, mut partial) = (vec![0_u8; count / 8 + 8], 0, 0_u64);
    runs(bytes, 1, count, |run, length| {
        let mut taken = 0;
        while taken < length {
            let more = FLAGS_PER_WORD.min(length - taken);
            let bits = match run {
                Run::Repeated(value) => u64::from(value == 1).wrapping_neg(),
                Run::Packed(bytes) => word(&bytes[taken / 8..]),
            };
            partial |= (bits & ((1 << more) - 1)) << (done % 8);
            flags[done / 8..][..8].copy_from_slice(&partial.to_le_bytes());
            partial >>= (done % 8 + more) / 8 * 8;
            (taken, done) = (taken + more, done + more);
        }
    })?;
    Ok(BooleanBuffer::new(flags.into(), 0, count))
}

pub(super) trait Code: Copy + Default {
    fn of(value: u32) -> Self;
}

macro_rules! codes {
    ($($code:ty),*) => {$(
        impl Code for $code {
            #[inline]
            fn of(value: u32) -> Self {
                value as Self
            }
        }
    )*};
}
codes!(u8, u16, u32);

/// Unpacks a whole group for each that `out` has room for. With a constant width, every shift and offset is one too.
fn unpack<C: Code, const WIDTH: usize>(bytes: &[u8], out: &mut [C]) {
    let unpack_group = |window: &[u8; GROUP_WINDOW]| {
        std::array::from_fn(|index| {
            let bit = index * WIDTH;
            C::of((word(&window[bit / 8..]) >> (bit % 8) & ((1 << WIDTH) - 1)) as u32)
        })
    };
    for (index, group) in out.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
        let rest = bytes.get(index * WIDTH..).unwrap_or_default();
        *group = match rest.first_chunk() {
            Some(window) => unpack_group(window),
            None => unpack_group(&std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))),
        };
    }
}

pub(super) type Unpack<C> = fn(&[u8], &mut [C]);

macro_rules! unpackers {
    ($($name:ident: $code:ty = $($width:literal)*;)*) => {$(
        pub(super) fn $name(width: usize) -> Option<Unpack<$code>> {
            match width {
                $($width => Some(unpack::<$code, $width>),)*
                _ => None,
            }
        }
    )*};
}

unpackers! {
    narrow: u8 = 0 1 2 3 4 5 6 7 8;
    medium: u16 = 9 10 11 12 13 14 15 16;
    wide: u32 = 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32;
}

/// `count` values of `width` bits, which `unpack` is for.
pub(super) fn codes<C: Code>(bytes: &[u8], width: usize, count: usize, unpack: Unpack<C>) -> Result<Vec<C>, Cause> {
    let (mut codes, mut done) = (vec![C::default(); count + BLOCK], 0);
    runs(bytes, width, count, |run, length| {
        match run {
            Run::Repeated(value) if length <= BLOCK => codes[done..][..BLOCK].fill(C::of(value)),
            Run::Repeated(value) => codes[done..][..length].fill(C::of(value)),
            Run::Packed(bytes) => unpack(bytes, &mut codes[done..][..length.next_multiple_of(GROUP)]),
        }
        done += length;
    })?;
    codes.truncate(count);
    Ok(codes)
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// Runs of both kinds and of many lengths, and their values.
    fn encoded(random: &mut StdRng, width: usize) -> (Vec<u8>, Vec<u32>) {
        let (mut bytes, mut values) = (Vec::new(), Vec::new());
        for _ in 0..random.random_range(1..30) {
            let (is_packed, most) = (random.random_bool(0.5), [3, 20, 300][random.random_range(0..3)]);
            let length: usize = random.random_range(1..most);
            match length << 1 | usize::from(is_packed) {
                header @ ..0x80 => bytes.push(header as u8),
                header => bytes.extend([header as u8 | 0x80, (header >> 7) as u8]),
            }
            let mut value = || (random.random::<u64>() & ((1 << width) - 1)) as u32;
            if is_packed {
                let run: Vec<_> = (0..length * GROUP).map(|_| value()).collect();
                let bits =
                    BooleanBuffer::collect_bool(run.len() * width, |bit| run[bit / width] >> (bit % width) & 1 == 1);
                bytes.extend(&bits.values()[..length * width]);
                values.extend(run);
            } else {
                let value = value();
                bytes.extend(&value.to_le_bytes()[..width.div_ceil(8)]);
                values.extend(std::iter::repeat_n(value, length));
            }
        }
        values.truncate(values.len() - random.random_range(0..GROUP.min(values.len())));
        (bytes, values)
    }

    #[test]
    fn runs_of_any_length_give_their_values() {
        let mut random = StdRng::seed_from_u64(3);
        for _ in 0..300 {
            let (bytes, values) = encoded(&mut random, 1);
            assert!(flags(&bytes, values.len()).unwrap().iter().map(u32::from).eq(values.iter().copied()));
            assert!(flags(&bytes, values.len() + GROUP).is_err());
            let width = random.random_range(17..=32);
            let (bytes, values) = encoded(&mut random, width);
            assert_eq!(codes(&bytes, width, values.len(), wide(width).unwrap()).unwrap(), values);
        }
    }
}

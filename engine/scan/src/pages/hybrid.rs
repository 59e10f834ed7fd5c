//! Parquet's mix of repeated and bit-packed runs, which holds dictionary codes and tells which rows are NULL.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

use crate::source::Cause;

/// Values are packed this many at a time.
const GROUP: usize = 8;
/// A group is read as 64-bit words, of which the last may start in its last byte.
const GROUP_WINDOW: usize = 32 + 8;

enum Run<'a> {
    Repeated(u32),
    /// With all that follows it, too.
    Packed(&'a [u8]),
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
    while count > 0 {
        let last = bytes.iter().take(5).position(|byte| *byte < 0x80).ok_or(SHORT)?;
        let header = bytes[..=last].iter().rev().fold(0, |header, byte| header << 7 | usize::from(byte & 0x7f));
        bytes = &bytes[last + 1..];
        let (run, length, size) = if header & 1 == 1 {
            let length = count.min((header >> 1) * GROUP);
            (Run::Packed(bytes), length, (length * width).div_ceil(8))
        } else {
            let value = bytes.iter().take(width.div_ceil(8)).rev().fold(0, |value, byte| value << 8 | u32::from(*byte));
            (Run::Repeated(value), count.min(header >> 1), width.div_ceil(8))
        };
        bytes = bytes.get(size..).ok_or(SHORT)?;
        visit(run, length);
        count -= length;
    }
    Ok(())
}

/// `count` values of one bit.
pub(super) fn flags(bytes: &[u8], count: usize) -> Result<BooleanBuffer, Cause> {
    let mut flags = BooleanBufferBuilder::new(count);
    runs(bytes, 1, count, |run, length| match run {
        Run::Repeated(value) => flags.append_n(length, value == 1),
        Run::Packed(bytes) => flags.append_packed_range(0..length, bytes),
    })?;
    Ok(flags.finish())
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
            let word = window[bit / 8..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
            C::of((word >> (bit % 8) & ((1 << WIDTH) - 1)) as u32)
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
    let (mut codes, mut done) = (vec![C::default(); count + GROUP], 0);
    runs(bytes, width, count, |run, length| {
        match run {
            Run::Repeated(value) => codes[done..][..length].fill(C::of(value)),
            Run::Packed(bytes) => unpack(bytes, &mut codes[done..][..length.next_multiple_of(GROUP)]),
        }
        done += length;
    })?;
    codes.truncate(count);
    Ok(codes)
}

//! Summaries of many values that are values themselves. People store them in tables, so their bytes are in Trino's
//! formats, all little-endian. The aggregates that build them are in `lakegate-aggregates`.

mod functions;
mod hyperloglog;
mod qdigest;
mod set_digest;
pub mod tdigest;
#[cfg(test)]
mod tests;

use lakegate_types::{Result, error};

pub(crate) use functions::{find_cast, register};
pub use hyperloglog::HyperLogLog;
pub use qdigest::{QDigest, Ranked};
pub use set_digest::SetDigest;
pub use tdigest::TDigest;

pub trait Sketch: Sized + Send + Sync + 'static {
    /// The name of its SQL type.
    const NAME: &str;

    /// `None` if the bytes are not a sketch of this kind.
    fn parse(bytes: &[u8]) -> Option<Self>;

    /// Appends its bytes.
    fn write(self, out: &mut Vec<u8>);

    fn merge(&mut self, other: Self) -> Result<()>;

    /// The bytes that it has allocated.
    fn size(&self) -> usize;

    /// The error is Trino's, which `TRY` does not catch.
    fn read(bytes: &[u8]) -> Result<Self> {
        Self::parse(bytes).ok_or_else(|| error!(GenericInternalError, "The bytes are not a valid {}", Self::NAME))
    }
}

/// The hash by which `approx_set` and `make_set_digest` know a value.
#[inline]
pub fn hash(mut bytes: &[u8]) -> u64 {
    // Reading from a slice cannot fail.
    murmur3::murmur3_x64_128(&mut bytes, 0).unwrap_or(0) as u64
}

/// The bytes of a sketch that are not read yet.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn next<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.several(1)?.first().copied()
    }

    fn several<const N: usize>(&mut self, count: usize) -> Option<&'a [[u8; N]]> {
        Some(self.0.split_off(..count.checked_mul(N)?)?.as_chunks().0)
    }

    fn byte(&mut self) -> Option<u8> {
        self.next().map(u8::from_le_bytes)
    }

    fn short_count(&mut self) -> Option<usize> {
        self.next().map(u16::from_le_bytes).map(usize::from)
    }

    fn count(&mut self) -> Option<usize> {
        self.next().map(i32::from_le_bytes)?.try_into().ok()
    }

    fn long(&mut self) -> Option<i64> {
        self.next().map(i64::from_le_bytes)
    }

    fn double(&mut self) -> Option<f64> {
        self.next().map(f64::from_le_bytes)
    }
}

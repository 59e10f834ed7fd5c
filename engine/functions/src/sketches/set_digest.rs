//! A set's least hashes (MinHash) with how often each came, beside a HyperLogLog of them all.
//!
//! The bytes are a format, the HyperLogLog's length and bytes, the limit on hashes, their number, the hashes, and
//! their counts.

use std::collections::BTreeMap;

use itertools::Itertools;
use lakegate_types::Result;

use super::{Fields, HyperLogLog, Sketch};

const FORMAT: u8 = 1;

pub struct SetDigest {
    pub(super) all: HyperLogLog,
    pub(super) least: BTreeMap<i64, i16>,
    limit: usize,
    /// No greater hash can be among the least.
    cutoff: i64,
}

impl Default for SetDigest {
    fn default() -> Self {
        Self { all: HyperLogLog::new(11), least: BTreeMap::new(), limit: 8192, cutoff: i64::MAX }
    }
}

impl SetDigest {
    #[inline]
    pub fn add(&mut self, hash: u64) {
        self.all.add(hash);
        self.count(hash as i64, 1);
    }

    #[inline]
    fn count(&mut self, hash: i64, times: i16) {
        if hash > self.cutoff {
            return;
        }
        let count = self.least.entry(hash).or_default();
        *count = count.saturating_add(times);
        if self.least.len() > self.limit {
            self.cutoff = self.least.pop_last().map_or(self.cutoff, |(dropped, _)| dropped);
        }
    }

    fn is_exact(&self) -> bool {
        self.least.len() < self.limit
    }

    pub(super) fn cardinality(&self) -> i64 {
        if self.is_exact() { self.least.len() as i64 } else { self.all.cardinality() }
    }

    /// For each hash of either digest, in order, whether both have it.
    fn shared<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = bool> + 'a {
        self.least.keys().merge_join_by(other.least.keys(), Ord::cmp).map(|hash| hash.is_both())
    }

    /// As in Trino, it looks at only as many hashes as the smaller digest has, even where both are exact.
    pub(super) fn jaccard_index(&self, other: &Self) -> f64 {
        let sample = self.least.len().min(other.least.len());
        self.shared(other).take(sample).filter(|shared| *shared).count() as f64 / sample as f64
    }

    pub(super) fn intersection_cardinality(mut self, other: Self) -> Result<i64> {
        if self.is_exact() && other.is_exact() {
            return Ok(self.shared(&other).filter(|shared| *shared).count() as i64);
        }
        let (share, smaller) = (self.jaccard_index(&other), self.cardinality().min(other.cardinality()));
        self.merge(other)?;
        Ok(smaller.min((share * self.cardinality() as f64).round() as i64))
    }
}

impl Sketch for SetDigest {
    const NAME: &str = "SetDigest";

    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes.strip_prefix(&[FORMAT])?);
        let length = fields.count()?;
        let all = HyperLogLog::parse(fields.several::<1>(length)?.as_flattened())?;
        let (limit, count) = (fields.count()?, fields.count()?);
        let hashes = fields.several(count)?.iter().copied().map(i64::from_le_bytes);
        let least = hashes.zip(fields.several(count)?.iter().copied().map(i16::from_le_bytes)).collect();
        (count <= limit && fields.0.is_empty()).then_some(Self { all, least, limit, cutoff: i64::MAX })
    }

    fn write(self, out: &mut Vec<u8>) {
        let mut all = Vec::new();
        self.all.write(&mut all);
        out.push(FORMAT);
        out.extend((all.len() as u32).to_le_bytes());
        out.extend(all);
        out.extend([self.limit, self.least.len()].into_iter().flat_map(|count| (count as u32).to_le_bytes()));
        out.extend(self.least.keys().flat_map(|hash| hash.to_le_bytes()));
        out.extend(self.least.values().flat_map(|count| count.to_le_bytes()));
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        other.least.into_iter().for_each(|(hash, times)| self.count(hash, times));
        self.all.merge(other.all)
    }

    #[inline]
    fn size(&self) -> usize {
        // A node of the tree takes about 128 bytes, and is at least half full with 6 entries.
        self.all.size() + self.least.len().div_ceil(6) * 128
    }
}

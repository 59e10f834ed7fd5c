//! Dunning's t-digest (arXiv:1902.04023), as points in order.
//!
//! The bytes are a format, the least and the greatest value, the compression, the total weight, the number of
//! points, their values, and their weights.

use lakegate_types::{Result, bail};

use super::{Fields, Sketch};

/// A value and its weight.
pub type Point = (f64, f64);

const FORMAT: u8 = 0;
/// That of a stored digest. One that is being built has twice as much.
const COMPRESSION: f64 = 100.0;
/// With this many points, a digest that is being built joins them.
const MOST_POINTS: usize = 1_260;

#[derive(Default)]
pub struct TDigest {
    /// In order once read.
    pub(super) points: Vec<Point>,
}

impl TDigest {
    #[inline]
    pub fn add(&mut self, value: f64, weight: f64) -> Result<()> {
        check_weight(weight)?;
        if !value.is_finite() {
            bail!(InvalidFunctionArgument, "value must be finite; was {value}");
        }
        self.points.push((value, weight));
        self.make_room();
        Ok(())
    }

    #[inline]
    fn make_room(&mut self) {
        if self.points.len() >= MOST_POINTS {
            self.compress(2.0 * COMPRESSION);
        }
    }

    fn compress(&mut self, compression: f64) {
        self.points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        join(&mut self.points, compression);
    }
}

impl Sketch for TDigest {
    const NAME: &str = "tdigest";

    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes.strip_prefix(&[FORMAT])?);
        // The extremes are also the first and the last point, and the total is that of the points.
        fields.several::<8>(4)?;
        let count = fields.count()?;
        let mut doubles = || Some(fields.several(count)?.iter().copied().map(f64::from_le_bytes));
        let mut points: Vec<Point> = doubles()?.zip(doubles()?).collect();
        // Rounding can leave the values of Trino's neighbouring points out of order.
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let are_valid = points.iter().all(|&(value, weight)| value.is_finite() && weight > 0.0);
        (are_valid && total_weight(&points).is_finite() && fields.0.is_empty()).then_some(Self { points })
    }

    fn write(mut self, out: &mut Vec<u8>) {
        self.compress(COMPRESSION);
        let points = self.points;
        let least = points.first().map_or(f64::INFINITY, |point| point.0);
        let greatest = points.last().map_or(f64::NEG_INFINITY, |point| point.0);
        out.push(FORMAT);
        out.extend([least, greatest, COMPRESSION, total_weight(&points)].into_iter().flat_map(f64::to_le_bytes));
        out.extend((points.len() as u32).to_le_bytes());
        out.extend(points.iter().flat_map(|point| point.0.to_le_bytes()));
        out.extend(points.iter().flat_map(|point| point.1.to_le_bytes()));
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        self.points.extend(other.points);
        self.make_room();
        Ok(())
    }

    #[inline]
    fn size(&self) -> usize {
        self.points.capacity() * size_of::<Point>()
    }
}

#[inline]
pub fn check_weight(weight: f64) -> Result<()> {
    if !(1.0..f64::INFINITY).contains(&weight) {
        bail!(InvalidFunctionArgument, "weight must be finite and >= 1, was {weight:?}");
    }
    Ok(())
}

fn total_weight(points: &[Point]) -> f64 {
    points.iter().map(|point| point.1).sum()
}

/// Joins neighbours, the more the nearer they are to the median, until about half of `compression` are left. The
/// first and the last are never joined.
pub fn join(points: &mut Vec<Point>, compression: f64) {
    let total = total_weight(points);
    let scale = (4.0 * (total / compression).ln() + 24.0) / compression;
    let limit_at = |rank: f64| scale * (rank / total) * (total - rank);
    let mut before = 0.0;
    points.dedup_by(|next, current| {
        let weight = current.1 + next.1;
        let joins = weight <= limit_at(before).min(limit_at(before + weight));
        if joins {
            if current.0 < next.0 {
                let mean = current.0 * (current.1 / weight) + next.0 * (next.1 / weight);
                current.0 = mean.clamp(current.0, next.0);
            }
            current.1 = weight;
        } else {
            before += current.1;
        }
        joins
    });
}

/// Reads the value as Trino does. A point of weight 1 is one value, and owns its rank, as the extremes own the first
/// and the last. A heavier one sits in the middle of its ranks, and values between points are interpolated.
pub fn value_at(points: &[Point], fraction: f64) -> f64 {
    let (Some(first), Some(last)) = (points.first(), points.last()) else { return f64::NAN };
    let total = total_weight(points);
    let rank = fraction * total;
    if rank < 1.0 || rank >= total - 1.0 {
        return if rank < 1.0 { first.0 } else { last.0 };
    }
    let own_ranks = |before: f64, weight: f64| {
        if weight == 1.0 { before..before + 1.0 } else { before + weight / 2.0..before + weight / 2.0 }
    };
    let mut before = 0.0;
    let mut previous = None;
    for &(value, weight) in points {
        let own = own_ranks(before, weight);
        if rank < own.end {
            let Some((low, from)) = previous.filter(|_| rank < own.start) else { return value };
            return low + (value - low) * ((rank - from) / (own.start - from));
        }
        previous = Some((value, own.end));
        before += weight;
    }
    if rank.is_nan() { rank } else { last.0 }
}

//! Dunning's t-digest (arXiv:1902.04023), as points in order.

use lakegate_types::{Result, bail};

use super::Point;

/// Up to this many points, none are joined, and percentiles are exact.
const EXACT_POINTS: usize = 1_000;
/// Roughly twice the number of points that are left after joining.
const COMPRESSION: f64 = 1_000.0;

/// Joins neighbours, the more the nearer they are to the median. The first and the last are never joined.
pub(super) fn compress(points: &mut Vec<Point>) -> Result<()> {
    for &(value, weight) in points.iter() {
        if !value.is_finite() {
            bail!(InvalidFunctionArgument, "value must be finite; was {value}");
        }
        if !(1.0..f64::INFINITY).contains(&weight) {
            bail!(InvalidFunctionArgument, "weight must be finite and >= 1, was {weight:?}");
        }
    }
    if points.len() <= EXACT_POINTS {
        return Ok(());
    }
    let total: f64 = points.iter().map(|point| point.1).sum();
    let scale = (4.0 * (total / COMPRESSION).ln() + 24.0) / COMPRESSION / total;
    let limit_at = |rank: f64| scale * rank * (total - rank);
    let mut before = 0.0;
    points.dedup_by(|next, current| {
        let weight = current.1 + next.1;
        let joins = weight <= limit_at(before).min(limit_at(before + weight));
        if joins {
            if current.0 < next.0 {
                current.0 = (current.0 * (current.1 / weight) + next.0 * (next.1 / weight)).clamp(current.0, next.0);
            }
            current.1 = weight;
        } else {
            before += current.1;
        }
        joins
    });
    Ok(())
}

/// Reads the value as Trino does. A point of weight 1 is one value, and owns its rank. A heavier one sits in the
/// middle of its ranks, and values between points are interpolated.
pub(super) fn value_at(points: &[Point], fraction: f64) -> f64 {
    let rank = fraction * points.iter().map(|point| point.1).sum::<f64>();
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
    previous.map_or(f64::NAN, |(value, _)| value)
}

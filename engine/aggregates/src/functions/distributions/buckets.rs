//! The histogram of Ben-Haim and Tom-Tov, which joins the neighbours whose joining adds the least error.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Point;

/// How many more points than buckets are kept until the end.
pub(super) const SPARE: usize = 100;

/// Leaves at most `count` of the points, which are in order and stay so.
pub(super) fn reduce(points: &mut Vec<Point>, count: usize) {
    points.dedup_by(|next, current| {
        let same = next.0 == current.0 || (next.0.is_nan() && current.0.is_nan());
        if same {
            current.1 += next.1;
        }
        same
    });
    let length = points.len();
    if length <= count {
        return;
    }
    // The bits of numbers without a sign are in the numbers' order.
    let cost = |a: Point, b: Point| ((a.0 - b.0).powi(2) * a.1 * b.1 / (a.1 + b.1)).abs().to_bits();
    let pair = |points: &[Point], left: usize, right: usize| Reverse((cost(points[left], points[right]), left, right));
    let mut pairs: BinaryHeap<_> = (1..length).map(|right| pair(points, right - 1, right)).collect();
    let mut previous: Vec<_> = (0..length).map(|index| index.checked_sub(1)).collect();
    let mut next: Vec<_> = (1..=length).collect();
    let mut kept = vec![true; length];
    let mut remaining = length;
    while remaining > count
        && let Some(best @ Reverse((_, left, right))) = pairs.pop()
    {
        let is_current = kept[left] && next[left] == right && best == pair(points, left, right);
        if !is_current {
            continue;
        }
        let (a, b) = (points[left], points[right]);
        points[left] = ((a.0 * a.1 + b.0 * b.1) / (a.1 + b.1), a.1 + b.1);
        (kept[right], next[left]) = (false, next[right]);
        remaining -= 1;
        if next[left] < length {
            previous[next[left]] = Some(left);
            pairs.push(pair(points, left, next[left]));
        }
        pairs.extend(previous[left].map(|before| pair(points, before, left)));
    }
    let mut kept = kept.into_iter();
    points.retain(|_| kept.next() == Some(true));
}

//! Finds each row's frame.

use std::ops::Range;

use arrow::array::{Array, AsArray, make_comparator};
use arrow::buffer::ScalarBuffer;
use arrow::compute::SortOptions;
use arrow::datatypes::Int64Type;
use lakegate_functions::comparison::sort_key;
use lakegate_plan::{Expr, Frame, FrameBound, FrameUnits};
use lakegate_types::{Result, bail};

use super::{Partitions, Prepared};

pub(super) struct PreparedFrame {
    units: FrameUnits,
    start: Bound,
    end: Bound,
}

enum Bound {
    Unbounded,
    CurrentRow,
    /// The sign is -1 for `PRECEDING` and 1 for `FOLLOWING`.
    Offset {
        sign: i64,
        offset: Box<Prepared>,
    },
    Reaching {
        key: Box<Prepared>,
        edge: Box<Prepared>,
        order: SortOptions,
    },
}

impl PreparedFrame {
    /// `order` is that of the window's first sort key.
    pub(super) fn new(frame: &Frame, order: SortOptions, prepare: &dyn Fn(&Expr) -> Result<Prepared>) -> Result<Self> {
        let prepare = |expr| prepare(expr).map(Box::new);
        let [start, end] = [&frame.start, &frame.end].map(|bound| -> Result<Bound> {
            Ok(match bound {
                FrameBound::Unbounded => Bound::Unbounded,
                FrameBound::CurrentRow => Bound::CurrentRow,
                FrameBound::Preceding(offset) => Bound::Offset { sign: -1, offset: prepare(offset)? },
                FrameBound::Following(offset) => Bound::Offset { sign: 1, offset: prepare(offset)? },
                FrameBound::Reaching { key, edge } => {
                    Bound::Reaching { key: prepare(key)?, edge: prepare(edge)?, order }
                }
            })
        });
        Ok(Self { units: frame.units, start: start?, end: end? })
    }

    pub(super) fn of_each_row(&self, partitions: &Partitions<'_>) -> Result<Vec<Range<usize>>> {
        let (starts, ends) = (self.edges(&self.start, false, partitions)?, self.edges(&self.end, true, partitions)?);
        Ok(starts.into_iter().zip(ends).map(|(start, end)| start..end.max(start)).collect())
    }

    /// For each row, the first row in its frame, or the first one after it.
    fn edges(&self, bound: &Bound, is_end: bool, partitions: &Partitions<'_>) -> Result<Vec<usize>> {
        let side = |range: &Range<usize>| if is_end { range.end } else { range.start };
        // The edge of the unit at a distance from `unit`, which may lie outside the partition.
        let moved = |unit: usize, distance: i64| (unit + usize::from(is_end)).saturating_add_signed(distance as isize);
        Ok(match (bound, self.units) {
            (Bound::Unbounded, _) => partitions.map(|_, partition| side(partition)),
            (Bound::CurrentRow, FrameUnits::Rows) => partitions.map(|row, _| moved(row, 0)),
            (Bound::CurrentRow, _) => {
                let peers = partitions.peers()?;
                partitions.map(|row, _| side(&peers.of(row)))
            }
            (Bound::Offset { sign, offset }, FrameUnits::Rows) => {
                let offsets = offsets(offset, partitions)?;
                partitions.map(|row, partition| moved(row, sign * offsets[row]).clamp(partition.start, partition.end))
            }
            (Bound::Offset { sign, offset }, _) => {
                let (offsets, peers) = (offsets(offset, partitions)?, partitions.peers()?);
                partitions.map(|row, partition| {
                    let start = peers.starts.get(moved(peers.group_of_row[row], sign * offsets[row]));
                    start.map_or(partition.end, |start| (*start).clamp(partition.start, partition.end))
                })
            }
            (Bound::Reaching { key, edge, order }, _) => {
                // A NULL or NaN key has the same edge, so its frame's edge is that of its peers.
                let sorted = |expr: &Prepared| sort_key(&partitions.values(expr)?, &expr.ty, order.nulls_first);
                let compare = make_comparator(&sorted(key)?, &sorted(edge)?, *order)?;
                let mut last = 0;
                partitions.map(|row, partition| {
                    let is_before =
                        |other| if is_end { compare(other, row).is_le() } else { compare(other, row).is_lt() };
                    last = search_from(last, partition, is_before);
                    last
                })
            }
        })
    }
}

fn offsets(offset: &Prepared, partitions: &Partitions<'_>) -> Result<ScalarBuffer<i64>> {
    let offsets = partitions.values(offset)?;
    let offsets = offsets.as_primitive::<Int64Type>();
    if offsets.null_count() > 0 || offsets.values().iter().any(|offset| *offset < 0) {
        bail!(InvalidWindowFrame, "Window frame offset value must not be negative or null");
    }
    Ok(offsets.values().clone())
}

/// The first row of the partition that is not before the edge. It is quick to find at or soon after `hint`.
fn search_from(hint: usize, partition: &Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    let mut low = if hint > partition.start && is_before(hint - 1) { hint } else { partition.start };
    let (mut high, mut step) = (low, 1);
    while high < partition.end && is_before(high) {
        (low, high, step) = (high + 1, (high + step).min(partition.end), step * 2);
    }
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if is_before(middle) { (middle + 1, high) } else { (low, middle) };
    }
    low
}

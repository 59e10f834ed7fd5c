//! `width_bucket`.

use lakegate_types::{Result, error};

use super::require;
use crate::Registry;
use crate::kernel::{Elements, rows};

pub(super) fn register(registry: &mut Registry) {
    registry.add("width_bucket(double, double, double, bigint) -> bigint", rows(even_bucket));
    registry.add("width_bucket(double, array(double)) -> bigint", rows(listed_bucket));
}

fn even_bucket(operand: f64, first: f64, second: f64, count: i64) -> Result<i64> {
    require(count > 0, "bucketCount must be greater than 0")?;
    require(!operand.is_nan(), "operand must not be NaN")?;
    require(first.is_finite(), "first bound must be finite")?;
    require(second.is_finite(), "second bound must be finite")?;
    require(first != second, "bounds cannot equal each other")?;
    let (lower, upper, count) = (first.min(second), first.max(second), i128::from(count));
    let ascending = match operand {
        _ if operand < lower => 0,
        _ if operand >= upper => count + 1,
        _ => i128::from((count as f64 * (operand - lower) / (upper - lower) + 1.0) as i64),
    };
    i64::try_from(if first < second { ascending } else { count + 1 - ascending })
        .map_err(|_| error!(NumericValueOutOfRange, "Bucket for value {operand:?} is out of range"))
}

/// Like Trino, checks only the bins that the search meets.
fn listed_bucket(operand: f64, bins: Elements<f64>) -> Result<i64> {
    require(bins.len() > 0, "Bins cannot be an empty array")?;
    require(!operand.is_nan(), "Operand cannot be NaN")?;
    let bin = |index| bins.get(index).unwrap_or(0.0);
    let (mut lower, mut upper) = (0, bins.len());
    while lower < upper {
        let is_descending = bin(lower) > bin(upper - 1);
        require(!is_descending, "Bin values are not sorted in ascending order")?;
        let middle = lower.midpoint(upper);
        require(bin(middle).is_finite(), "Bin value must be finite")?;
        (lower, upper) = if operand < bin(middle) { (lower, middle) } else { (middle + 1, upper) };
    }
    Ok(lower as i64)
}

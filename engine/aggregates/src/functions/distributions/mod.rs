//! `approx_percentile` and `numeric_histogram`, which both sum up numbers as weighted points.

mod buckets;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::Float64Type;
use lakegate_functions::sketches::tdigest::{self, Point};
use lakegate_types::arrow_form::list_array;
use lakegate_types::{Result, Type, bail};

use super::statistics::to_doubles;
use crate::mechanism::{Cell, Collect, Lists, Shared, convert_inputs};
use crate::registry::{Call, Declarations};

const POINT: [Type; 2] = [Type::Double, Type::Double];
/// Up to this many points, none are joined, and percentiles are exact.
const EXACT_POINTS: usize = 1_000;
/// Ten times that of a `tdigest` value, since this digest is never stored.
const COMPRESSION: f64 = 1_000.0;

pub(super) fn declare(all: &mut Declarations) {
    for ty in ["bigint", "real", "double"] {
        for weight in ["", "double, "] {
            all.aggregate(format!("approx_percentile({ty}, {weight}double) -> {ty}"), percentile);
            all.aggregate(format!("approx_percentile({ty}, {weight}array(double)) -> array({ty})"), percentile);
        }
        // The last argument is an accuracy, which tunes an older kind of digest.
        all.aggregate(format!("approx_percentile({ty}, double, double, double) -> {ty}"), percentile);
    }
    for ty in ["real", "double"] {
        for weight in ["", ", double"] {
            all.aggregate(format!("numeric_histogram(bigint, {ty}{weight}) -> map({ty}, {ty})"), histogram);
        }
    }
}

/// Gives `collect` the inputs at these positions, and weights of 1 if the call has none.
fn of_points(collect: Collect, value: usize, weight: Option<usize>, parameter: usize) -> Shared {
    convert_inputs(collect.skipping_nulls_from(0).shared(), move |inputs| {
        let ones = || Arc::new(Float64Array::from_value(1.0, inputs[value].len())) as ArrayRef;
        let weights = weight.map_or_else(ones, |weight| inputs[weight].clone());
        Ok(vec![to_doubles(&inputs[value])?, weights, inputs[parameter].clone()])
    })
}

/// Lets `change` replace the points of each group that has any, which it gets in order.
fn change_points(lists: &Lists, mut change: impl FnMut(usize, &mut Vec<Point>) -> Result<()>) -> Result<Lists> {
    let point_of = Point::reader(&lists.columns);
    let (mut ends, mut all, mut points) = (Vec::new(), Vec::new(), Vec::new());
    for (group, rows) in lists.ranges().enumerate() {
        if !rows.is_empty() {
            points.extend(rows.map(&point_of));
            points.sort_unstable_by(|a: &Point, b| a.0.total_cmp(&b.0));
            change(group, &mut points)?;
            all.append(&mut points);
        }
        ends.push(all.len());
    }
    Ok(Lists { ends, columns: Point::columns(all, None) })
}

fn percentile(call: &Call<'_>) -> Result<Shared> {
    let (weight, parameter) = if call.inputs.len() > 2 { (Some(1), 2) } else { (None, 1) };
    let ty = call.inputs[0].clone();
    let collect = Collect::new(&POINT, move |lists, parameters| values_at(&lists, &parameters[0], &ty))
        .with_parameters(&call.inputs[parameter..=parameter])
        .shrinking(|lists, _| change_points(&lists, |_, points| compress(points)));
    Ok(of_points(collect, 0, weight, parameter))
}

fn compress(points: &mut Vec<Point>) -> Result<()> {
    for &(value, weight) in points.iter() {
        if !value.is_finite() {
            bail!(InvalidFunctionArgument, "value must be finite; was {value}");
        }
        tdigest::check_weight(weight)?;
    }
    if points.len() > EXACT_POINTS {
        tdigest::join(points, COMPRESSION);
    }
    Ok(())
}

fn values_at(lists: &Lists, percentiles: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    let point_of = Point::reader(&lists.columns);
    let several = percentiles.as_list_opt::<i32>();
    let fractions = several.map_or(percentiles, |several| several.values()).as_primitive::<Float64Type>();
    let (mut lengths, mut values, mut points) = (Vec::new(), Vec::new(), Vec::new());
    for (group, rows) in lists.ranges().enumerate() {
        points.clear();
        points.extend(rows.map(&point_of));
        let offsets = several.map(|several| &several.value_offsets()[group..]);
        let positions = offsets.map_or(group..group + 1, |offsets| offsets[0] as usize..offsets[1] as usize);
        lengths.push(positions.len());
        for position in positions {
            let fraction = (!points.is_empty()).then(|| fraction(fractions, position)).transpose()?;
            values.push(fraction.map(|fraction| tdigest::value_at(&points, fraction)));
        }
    }
    let values = match ty {
        Type::Bigint => Arc::new(values.iter().map(|value| value.map(round_half_up)).collect::<Int64Array>()),
        _ => cast(&Float64Array::from(values), &ty.arrow())?,
    };
    if several.is_none() {
        return Ok(values);
    }
    list_array(OffsetBuffer::from_lengths(lengths), values, percentiles.nulls().cloned())
}

fn fraction(fractions: &Float64Array, position: usize) -> Result<f64> {
    if fractions.is_null(position) {
        bail!(InvalidFunctionArgument, "Percentile cannot be null");
    }
    if !(0.0..=1.0).contains(&fractions.value(position)) {
        bail!(InvalidFunctionArgument, "Percentile must be between 0 and 1");
    }
    Ok(fractions.value(position))
}

fn round_half_up(value: f64) -> i64 {
    (if value - value.floor() < 0.5 { value.floor() } else { value.ceil() }) as i64
}

fn histogram(call: &Call<'_>) -> Result<Shared> {
    let form = call.inputs[1].arrow();
    let finish = move |lists: Lists, parameters: &[ArrayRef]| {
        let mut buckets = to_buckets(&lists, parameters, 0)?;
        buckets.columns = buckets.columns.iter().map(|column| cast(column, &form)).collect::<Result<_, _>>()?;
        buckets.into_state()
    };
    let collect = Collect::new(&POINT, finish)
        .with_parameters(&[Type::Bigint])
        .shrinking(|lists, parameters| to_buckets(&lists, parameters, buckets::SPARE));
    Ok(of_points(collect, 1, (call.inputs.len() > 2).then_some(2), 0))
}

fn to_buckets(lists: &Lists, parameters: &[ArrayRef], spare: usize) -> Result<Lists> {
    let count_of = i64::reader(parameters);
    change_points(lists, |group, points| {
        if count_of(group) < 2 {
            bail!(InvalidFunctionArgument, "numeric_histogram bucket count must be greater than one");
        }
        buckets::reduce(points, count_of(group) as usize + spare);
        Ok(())
    })
}

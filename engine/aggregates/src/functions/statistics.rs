//! Variances, higher moments, covariances and regressions.
//!
//! States hold sums of powers of the distances from the mean, which stay accurate for large means. They combine by
//! the pairwise formulas of Chan, Golub and LeVeque, and of Pébay.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use lakegate_types::Result;

use super::totals::mean;
use crate::mechanism::{Fold, Shared, convert_inputs, convert_result, fold};
use crate::registry::{Build, Call, Declarations};

pub(super) fn declare(all: &mut Declarations) {
    for ty in ["bigint", "double"] {
        let mut one = |name, build: Build| all.aggregate(format!("{name}({ty}) -> double"), build);
        for name in ["variance", "var_samp"] {
            one(name, |call| of::<Variance>(call, |[n, _, m2]| (n > 1.0).then(|| m2 / (n - 1.0))));
        }
        for name in ["stddev", "stddev_samp"] {
            one(name, |call| of::<Variance>(call, |[n, _, m2]| (n > 1.0).then(|| (m2 / (n - 1.0)).sqrt())));
        }
        one("var_pop", |call| of::<Variance>(call, |[n, _, m2]| (n > 0.0).then(|| m2 / n)));
        one("stddev_pop", |call| of::<Variance>(call, |[n, _, m2]| (n > 0.0).then(|| (m2 / n).sqrt())));
        one("skewness", |call| {
            of::<Moments>(call, |[n, _, m2, m3, _]| (n > 2.0).then(|| n.sqrt() * m3 / m2.powf(1.5)))
        });
        one("kurtosis", |call| of::<Moments>(call, kurtosis));
        one("geometric_mean", geometric_mean);
    }
    all.aggregate("geometric_mean(real) -> real", geometric_mean);
    for ty in ["real", "double"] {
        let mut one = |name, build: Build| all.aggregate(format!("{name}({ty}, {ty}) -> {ty}"), build);
        one("covar_pop", |call| of::<Covariance>(call, |[n, .., xy]| (n > 0.0).then(|| xy / n)));
        one("covar_samp", |call| of::<Covariance>(call, |[n, .., xy]| (n > 1.0).then(|| xy / (n - 1.0))));
        one("corr", |call| of::<Covariance>(call, |[.., yy, xx, xy]| finite(xy / yy.sqrt() / xx.sqrt())));
        one("regr_slope", |call| of::<Covariance>(call, |[.., xx, xy]| finite(xy / xx)));
        one("regr_intercept", |call| of::<Covariance>(call, |[_, y, x, _, xx, xy]| finite(y - xy / xx * x)));
    }
}

fn of<F: Fold>(call: &Call<'_>, result: fn(F::State) -> Option<f64>) -> Result<Shared> {
    Ok(in_doubles(call, fold::<F, f64>(move |state| Ok(result(state)))))
}

fn in_doubles(call: &Call<'_>, inner: Shared) -> Shared {
    let inner = convert_inputs(inner, |inputs| inputs.iter().map(to_doubles).collect());
    let form = call.result.arrow();
    convert_result(inner, move |result| Ok(cast(&result, &form)?))
}

pub(super) fn to_doubles(numbers: &ArrayRef) -> Result<ArrayRef> {
    Ok(cast(numbers, &DataType::Float64)?)
}

fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

fn kurtosis([n, _, m2, _, m4]: [f64; 5]) -> Option<f64> {
    (n > 3.0).then(|| (n - 1.0) / ((n - 2.0) * (n - 3.0)) * ((n + 1.0) * n * m4 / (m2 * m2) - 3.0 * (n - 1.0)))
}

fn geometric_mean(call: &Call<'_>) -> Result<Shared> {
    let of_logarithms = mean::<f64, f64, _>(|sum, count| Some((sum / count as f64).exp()));
    let inner = convert_inputs(of_logarithms, |inputs| {
        Ok(vec![Arc::new(inputs[0].as_primitive::<Float64Type>().unary::<_, Float64Type>(f64::ln))])
    });
    Ok(in_doubles(call, inner))
}

/// The distance of a lone value from its mean, which is NaN for an infinity.
fn own_distance(value: f64) -> f64 {
    if value.is_finite() { 0.0 } else { f64::NAN }
}

/// `[count, mean, m2]`
struct Variance;

impl Fold for Variance {
    type Input = f64;
    type State = [f64; 3];
    const COUNTS: bool = true;

    #[inline]
    fn of_row(x: f64) -> [f64; 3] {
        [1.0, x, own_distance(x)]
    }

    #[inline]
    fn combine(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
        if a[0] == 0.0 || b[0] == 0.0 {
            return if a[0] == 0.0 { b } else { a };
        }
        let (n, distance) = (a[0] + b[0], b[1] - a[1]);
        let shift = distance * b[0] / n;
        [n, a[1] + shift, a[2] + b[2] + distance * (distance - shift) * b[0]]
    }
}

/// `[count, mean, m2, m3, m4]`
struct Moments;

impl Fold for Moments {
    type Input = f64;
    type State = [f64; 5];
    const COUNTS: bool = true;

    fn of_row(x: f64) -> [f64; 5] {
        [1.0, x, own_distance(x), 0.0, 0.0]
    }

    #[inline]
    fn combine(a: [f64; 5], b: [f64; 5]) -> [f64; 5] {
        let ([na, mean_a, a2, a3, a4], [nb, mean_b, b2, b3, b4]) = (a, b);
        if na == 0.0 || nb == 0.0 {
            return if na == 0.0 { b } else { a };
        }
        let (n, distance) = (na + nb, mean_b - mean_a);
        let step = distance / n;
        let between = distance * step * na * nb;
        let m3 = a3 + b3 + between * step * (na - nb) + 3.0 * step * (na * b2 - nb * a2);
        let m4 = (a4 + b4)
            + between * step * step * (na * na - na * nb + nb * nb)
            + 6.0 * step * step * (na * na * b2 + nb * nb * a2)
            + 4.0 * step * (na * b3 - nb * a3);
        [n, mean_a + step * nb, a2 + b2 + between, m3, m4]
    }
}

/// `[count, mean of y, mean of x, yy, xx, xy]`, for the arguments `(y, x)`.
struct Covariance;

impl Fold for Covariance {
    type Input = (f64, f64);
    type State = [f64; 6];
    const COUNTS: bool = true;

    fn of_row((y, x): (f64, f64)) -> [f64; 6] {
        [1.0, y, x, own_distance(y), own_distance(x), own_distance(x) * own_distance(y)]
    }

    #[inline]
    fn combine(a: [f64; 6], b: [f64; 6]) -> [f64; 6] {
        if a[0] == 0.0 || b[0] == 0.0 {
            return if a[0] == 0.0 { b } else { a };
        }
        let (n, dy, dx) = (a[0] + b[0], b[1] - a[1], b[2] - a[2]);
        let (shift_y, shift_x) = (dy * b[0] / n, dx * b[0] / n);
        let (rest_y, rest_x) = ((dy - shift_y) * b[0], (dx - shift_x) * b[0]);
        let (yy, xx, xy) = (a[3] + b[3] + dy * rest_y, a[4] + b[4] + dx * rest_x, a[5] + b[5] + dx * rest_y);
        [n, a[1] + shift_y, a[2] + shift_x, yy, xx, xy]
    }
}

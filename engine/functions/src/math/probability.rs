//! Distributions and confidence intervals.

use std::f64::consts::{PI, SQRT_2, TAU};

use lakegate_types::Result;
use libm::{erf, erfc, lgamma};

use super::require;
use crate::Registry;
use crate::kernel::rows;

pub(super) fn register(registry: &mut Registry) {
    registry.add("normal_cdf(double, double, double) -> double", rows(normal_cdf));
    registry.add("inverse_normal_cdf(double, double, double) -> double", rows(inverse_normal_cdf));
    registry.add("beta_cdf(double, double, double) -> double", rows(beta_cdf));
    registry.add("inverse_beta_cdf(double, double, double) -> double", rows(inverse_beta_cdf));
    registry.add("t_cdf(double, double) -> double", rows(t_cdf));
    registry.add("t_pdf(double, double) -> double", rows(t_pdf));
    for (side, sign) in [("lower", -1.0), ("upper", 1.0)] {
        let bound = move |successes: i64, trials: i64, z: f64| wilson_bound(successes, trials, z, sign);
        registry.add(format!("wilson_interval_{side}(bigint, bigint, double) -> double"), rows(bound));
    }
}

fn normal_cdf(mean: f64, deviation: f64, value: f64) -> Result<f64> {
    require(deviation > 0.0, "standardDeviation must be > 0")?;
    Ok(0.5 * (1.0 + erf((value - mean) / (deviation * SQRT_2))))
}

fn inverse_normal_cdf(mean: f64, deviation: f64, p: f64) -> Result<f64> {
    require(p > 0.0 && p < 1.0, "p must be 0 > p > 1")?;
    require(deviation > 0.0, "sd must be > 0")?;
    // Trino inverts the error function at `2p - 1`, which rounds a tiny `p`.
    let centered = 2.0 * p - 1.0;
    Ok(mean + deviation * upper_quantile((1.0 - centered.abs()) / 2.0).copysign(centered))
}

/// The point of the standard normal distribution with this mass above it, which is at most a half.
fn upper_quantile(tail: f64) -> f64 {
    if tail == 0.0 || tail == 0.5 {
        return if tail == 0.0 { f64::INFINITY } else { 0.0 };
    }
    // Abramowitz and Stegun's 26.2.23 is good to three digits, and each of Halley's steps triples them.
    let t = (-2.0 * tail.ln()).sqrt();
    let guess = t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
    (0..2).fold(guess, |x, _| {
        let excess = if tail > 0.25 { tail - 0.5 + erf(x / SQRT_2) / 2.0 } else { tail - erfc(x / SQRT_2) / 2.0 };
        let step = excess * TAU.sqrt() * (x * x / 2.0).exp();
        x - step / (1.0 + x * step / 2.0)
    })
}

fn beta_cdf(a: f64, b: f64, value: f64) -> Result<f64> {
    require((0.0..=1.0).contains(&value), "value must be in the interval [0, 1]")?;
    require(a > 0.0 && b > 0.0, "a, b must be > 0")?;
    Ok(regularized_beta(a, b, value))
}

fn inverse_beta_cdf(a: f64, b: f64, p: f64) -> Result<f64> {
    require((0.0..=1.0).contains(&p), "p must be 0 >= p >= 1")?;
    require(a > 0.0 && b > 0.0, "a, b must be > 0")?;
    if p == 0.0 || p == 1.0 {
        return Ok(p);
    }
    // Positive floats sort as their bits do, so this bisection ends within 62 steps.
    let (mut below, mut above) = (0_u64, 1_f64.to_bits());
    while below + 1 < above {
        let middle = below.midpoint(above);
        *(if regularized_beta(a, b, f64::from_bits(middle)) < p { &mut below } else { &mut above }) = middle;
    }
    Ok(f64::from_bits(above))
}

/// The regularized incomplete beta function, by its continued fraction (DLMF 8.17.22) and Lentz's method.
fn regularized_beta(a: f64, b: f64, x: f64) -> f64 {
    /// The fraction needs about the square root of the larger parameter.
    const MOST_TERMS: u32 = 100_000;
    let is_mirrored = x > (a + 1.0) / (a + b + 2.0);
    let (a, b, x) = if is_mirrored { (b, a, 1.0 - x) } else { (a, b, x) };
    let nonzero = |value: f64| if value == 0.0 { f64::MIN_POSITIVE } else { value };
    let (mut fraction, mut numerators, mut denominators) = (1.0, 1.0, 0.0);
    for n in 1..MOST_TERMS {
        let (m, last) = (f64::from(n / 2), a + f64::from(n));
        let term = if n % 2 == 0 { m * (b - m) } else { -(a + m) * (a + b + m) } * x / (last * (last - 1.0));
        denominators = nonzero(1.0 + term * denominators).recip();
        numerators = nonzero(1.0 + term / numerators);
        fraction *= numerators * denominators;
        if fraction.is_nan() || (numerators * denominators - 1.0).abs() < 1e-15 {
            break;
        }
    }
    let front = (a * x.ln() + b * (-x).ln_1p() + lgamma(a + b) - lgamma(a) - lgamma(b)).exp();
    let mass = front / (a * fraction);
    if is_mirrored { 1.0 - mass } else { mass }
}

fn require_freedom(degrees: f64) -> Result<()> {
    require(degrees >= 1.0 || degrees.is_nan(), "degrees of freedom must be greater than or equal to 1")
}

fn t_cdf(x: f64, degrees: f64) -> Result<f64> {
    require_freedom(degrees)?;
    let tail = regularized_beta(degrees / 2.0, 0.5, degrees / (degrees + x * x)) / 2.0;
    Ok(if x < 0.0 { tail } else { 1.0 - tail })
}

fn t_pdf(x: f64, degrees: f64) -> Result<f64> {
    require_freedom(degrees)?;
    let power = (degrees + 1.0) / 2.0;
    // Large logarithms would cancel, so their series takes over.
    let peak = match degrees {
        1e4.. => -TAU.ln() / 2.0 - 0.25 / degrees,
        _ => lgamma(power) - lgamma(degrees / 2.0) - (PI * degrees).ln() / 2.0,
    };
    Ok((peak - power * (x * x / degrees).ln_1p()).exp())
}

fn wilson_bound(successes: i64, trials: i64, z: f64, sign: f64) -> Result<f64> {
    require(successes >= 0, "number of successes must not be negative")?;
    require(trials > 0, "number of trials must be positive")?;
    require(successes <= trials, "number of successes must not be larger than number of trials")?;
    require(z >= 0.0, "z-score must not be negative")?;
    let n = trials as f64;
    let p = successes as f64 / n;
    let spread = z * (p * (1.0 - p) / n + z * z / (4.0 * n * n)).sqrt();
    Ok((p + z * z / (2.0 * n) + sign * spread) / (1.0 + z * z / n))
}

//! Distances between vectors, which are arrays or, when sparse, maps.

use foldhash::HashMap;
use lakegate_types::{Result, Value};

use super::require;
use crate::Registry;
use crate::kernel::{Elements, rows};

pub(super) fn register(registry: &mut Registry) {
    let dense = |name| format!("{name}(array(double), array(double)) -> double");
    let sparse = |name| format!("{name}(map(varchar, double), map(varchar, double)) -> double");
    let distance = |similarity: Option<f64>| similarity.map(|similarity| 1.0 - similarity);
    registry.add(dense("dot_product"), rows(|a: Elements<f64>, b: Elements<f64>| sum_pairs(a, b, |a, b| a * b)));
    registry.add(
        dense("euclidean_distance"),
        rows(|a: Elements<f64>, b: Elements<f64>| sum_pairs(a, b, |a, b| (a - b) * (a - b)).map(f64::sqrt)),
    );
    registry.add(dense("cosine_similarity"), rows(dense_cosine));
    registry.add(
        dense("cosine_distance"),
        rows(move |a: Elements<f64>, b: Elements<f64>| dense_cosine(a, b).map(distance)),
    );
    registry.add(sparse("cosine_similarity"), rows(sparse_cosine));
    registry.add(sparse("cosine_distance"), rows(move |a: Value, b: Value| distance(sparse_cosine(a, b))));
}

fn require_same_length(left: &Elements<f64>, right: &Elements<f64>) -> Result<()> {
    require(left.len() == right.len(), "The arguments must have the same length")
}

/// As in Trino, a NULL element counts as zero.
fn sum_pairs(left: Elements<f64>, right: Elements<f64>, term: impl Fn(f64, f64) -> f64) -> Result<f64> {
    require_same_length(&left, &right)?;
    Ok(left.zip(right).fold(0.0, |sum, (a, b)| sum + term(a.unwrap_or(0.0), b.unwrap_or(0.0))))
}

fn dense_cosine(left: Elements<f64>, right: Elements<f64>) -> Result<Option<f64>> {
    require_same_length(&left, &right)?;
    let (mut dot, mut left_squares, mut right_squares) = (0.0, 0.0, 0.0);
    for pair in left.zip(right) {
        let (Some(a), Some(b)) = pair else { return Ok(None) };
        dot += a * b;
        left_squares += a * a;
        right_squares += b * b;
    }
    require(left_squares != 0.0 && right_squares != 0.0, "Vector magnitude cannot be zero")?;
    Ok(Some(dot / (left_squares * right_squares).sqrt()))
}

fn sparse_cosine(left: Value, right: Value) -> Option<f64> {
    fn entries(map: &Value) -> Option<Vec<(&Value, f64)>> {
        let entries = map.as_list()?.iter().map(Value::as_list);
        entries.map(|entry| Some((entry?.first()?, entry?.last()?.as_f64()?))).collect()
    }
    let norm = |entries: &[(&Value, f64)]| entries.iter().map(|(_, value)| value * value).sum::<f64>().sqrt();
    let (left, right) = (entries(&left)?, entries(&right)?);
    let by_key: HashMap<_, _> = right.iter().copied().collect();
    let dot = left.iter().filter_map(|(key, value)| Some(value * by_key.get(key)?)).fold(0.0, |sum, term| sum + term);
    Some(dot / (norm(&left) * norm(&right)))
}

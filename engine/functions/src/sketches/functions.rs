//! The scalar functions and casts of sketches.

use lakegate_types::{Result, Sketch as Kind, Type, Value, bail};

use super::{HyperLogLog, QDigest, Ranked, SetDigest, Sketch, TDigest, tdigest};
use crate::Registry;
use crate::cast::Cast;
use crate::kernel::{Elements, rows, writing};

pub(crate) fn register(registry: &mut Registry) {
    register_sets(registry);
    register_quantiles(registry);
}

fn register_sets(registry: &mut Registry) {
    let empty = |out: &mut Vec<u8>| HyperLogLog::new(HyperLogLog::SET_BITS).write(out);
    registry.add("empty_approx_set() -> HyperLogLog", writing(empty));
    registry.add(
        "cardinality(HyperLogLog) -> bigint",
        rows(|set: &[u8]| -> Result<i64> { Ok(HyperLogLog::read(set)?.cardinality()) }),
    );
    registry.add(
        "cardinality(SetDigest) -> bigint",
        rows(|set: &[u8]| -> Result<i64> { Ok(SetDigest::read(set)?.cardinality()) }),
    );
    registry.add(
        "intersection_cardinality(SetDigest, SetDigest) -> bigint",
        rows(|a: &[u8], b: &[u8]| SetDigest::read(a)?.intersection_cardinality(SetDigest::read(b)?)),
    );
    registry.add(
        "jaccard_index(SetDigest, SetDigest) -> double",
        rows(|a: &[u8], b: &[u8]| -> Result<f64> { Ok(SetDigest::read(a)?.jaccard_index(&SetDigest::read(b)?)) }),
    );
    registry.add("hash_counts(SetDigest) -> map(bigint, smallint)", rows(hash_counts));
}

fn hash_counts(set: &[u8]) -> Result<Value> {
    let entry = |(hash, count): (i64, i16)| Value::List([Value::Int(hash), Value::Int(count.into())].into());
    Ok(Value::List(SetDigest::read(set)?.least.into_iter().map(entry).collect()))
}

fn register_quantiles(registry: &mut Registry) {
    macro_rules! qdigests {
        ($($ty:literal: $rust:ty),*) => {$(
            registry.add(format!("value_at_quantile(qdigest({0}), double) -> {0}", $ty), rows(value_at::<$rust>));
            registry.add(
                format!("values_at_quantiles(qdigest({0}), array(double)) -> array({0})", $ty),
                rows(values_at::<$rust>),
            );
            registry.add(format!("quantile_at_value(qdigest({0}), {0}) -> double", $ty), rows(quantile_at::<$rust>));
        )*};
    }
    qdigests!("bigint": i64, "real": f32, "double": f64);
    registry.add(
        "value_at_quantile(tdigest, double) -> double",
        rows(|digest: &[u8], quantile: f64| -> Result<f64> { interpolated(&TDigest::read(digest)?, quantile) }),
    );
    registry.add("values_at_quantiles(tdigest, array(double)) -> array(double)", rows(interpolated_values));
}

fn value_at<T: Ranked>(digest: &[u8], quantile: f64) -> Result<T> {
    Ok(T::from_rank(QDigest::read(digest)?.value_at(in_range(quantile)?)))
}

fn values_at<T: Ranked>(digest: &[u8], quantiles: Elements<f64>) -> Result<Vec<T>> {
    let digest = QDigest::read(digest)?;
    quantiles.map(|quantile| Ok(T::from_rank(digest.value_at(in_range(not_null(quantile)?)?)))).collect()
}

fn quantile_at<T: Ranked>(digest: &[u8], value: T) -> Result<Option<f64>> {
    Ok(QDigest::read(digest)?.quantile_at(value.to_rank()))
}

fn interpolated(digest: &TDigest, quantile: f64) -> Result<f64> {
    Ok(tdigest::value_at(&digest.points, if quantile.is_nan() { quantile } else { in_range(quantile)? }))
}

fn interpolated_values(digest: &[u8], quantiles: Elements<f64>) -> Result<Vec<f64>> {
    let (digest, quantiles) = (TDigest::read(digest)?, quantiles.map(not_null).collect::<Result<Vec<_>>>()?);
    if !quantiles.is_sorted_by(|a, b| a <= b || b.is_nan()) {
        bail!(InvalidFunctionArgument, "percentiles must be sorted in increasing order");
    }
    quantiles.into_iter().map(|quantile| interpolated(&digest, quantile)).collect()
}

fn not_null(quantile: Option<f64>) -> Result<f64> {
    let Some(quantile) = quantile else { bail!(InvalidFunctionArgument, "A quantile cannot be null") };
    Ok(quantile)
}

fn in_range(quantile: f64) -> Result<f64> {
    if !(0.0..=1.0).contains(&quantile) {
        bail!(InvalidFunctionArgument, "A quantile must be between 0 and 1, was {quantile}");
    }
    Ok(quantile)
}

/// As in Trino, only a `tdigest`'s bytes are checked by the cast. The others' are checked when they are used.
pub(crate) fn find_cast(from: &Type, to: &Type) -> Option<Cast> {
    use Type::{Sketch, Varbinary};
    let is_stored = |kind: &Kind| match kind {
        Kind::P4HyperLogLog => false,
        Kind::QDigest(element) => matches!(**element, Type::Bigint | Type::Real | Type::Double),
        _ => true,
    };
    Some(Cast::Kernel(match (from, to) {
        (Varbinary, Sketch(Kind::TDigest)) => rows(valid_tdigest),
        (Varbinary, Sketch(kind)) | (Sketch(kind), Varbinary) if is_stored(kind) => return Some(Cast::Relabel),
        (Sketch(Kind::P4HyperLogLog), Sketch(Kind::HyperLogLog)) => return Some(Cast::Relabel),
        (Sketch(Kind::HyperLogLog), Sketch(Kind::P4HyperLogLog)) => writing(dense),
        (Sketch(Kind::SetDigest), Sketch(Kind::HyperLogLog)) => {
            writing(|set: &[u8], out: &mut Vec<u8>| SetDigest::read(set).map(|set| set.all.write(out)))
        }
        _ => return None,
    }))
}

fn valid_tdigest(bytes: &[u8]) -> Result<&[u8]> {
    TDigest::read(bytes).map(|_| bytes)
}

fn dense(set: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let mut set = HyperLogLog::read(set)?;
    set.make_dense();
    set.write(out);
    Ok(())
}

//! The aggregates that build and merge sketches as values.

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float32Type, Float64Type, Int64Type};
use lakegate_functions::sketches::{HyperLogLog, QDigest, Ranked, SetDigest, Sketch, TDigest, hash};
use lakegate_types::{Result, Type, bail};

use crate::mechanism::{Cell, Rows, Shared, Sketches, sketching, stored};
use crate::registry::{Call, Declarations};

const DEFAULT_ACCURACY: f64 = 0.01;

pub(super) fn declare(all: &mut Declarations) {
    for ty in ["bigint", "double", "varchar(x)"] {
        all.aggregate(format!("approx_set({ty}) -> HyperLogLog"), |_| Ok(sketching(approx_set, stored)));
    }
    all.aggregate("make_set_digest(T) -> SetDigest", set_digest);
    for more in ["", ", bigint", ", bigint, double"] {
        all.aggregate(format!("qdigest_agg(bigint{more}) -> qdigest(bigint)"), |_| {
            Ok(sketching(qdigest::<i64>, stored))
        });
        all.aggregate(format!("qdigest_agg(real{more}) -> qdigest(real)"), |_| Ok(sketching(qdigest::<f32>, stored)));
        all.aggregate(format!("qdigest_agg(double{more}) -> qdigest(double)"), |_| {
            Ok(sketching(qdigest::<f64>, stored))
        });
    }
    for more in ["", ", double"] {
        all.aggregate(format!("tdigest_agg(double{more}) -> tdigest"), |_| Ok(sketching(tdigest, stored)));
    }
    all.aggregate("merge(HyperLogLog) -> HyperLogLog", merge::<HyperLogLog>);
    all.aggregate("merge(qdigest(V)) -> qdigest(V)", merge::<QDigest>);
    all.aggregate("merge(tdigest) -> tdigest", merge::<TDigest>);
    all.aggregate("merge_set_digest(SetDigest) -> SetDigest", merge::<SetDigest>);
}

fn merge<S: Sketch>(_: &Call<'_>) -> Result<Shared> {
    Ok(sketching(Sketches::<S>::merge_stored, stored))
}

/// Hashes the word or the bytes in which Trino holds each value.
fn hashes(column: &ArrayRef) -> Result<Vec<u64>> {
    let of_word = |word: i64| hash(&word.to_le_bytes());
    Ok(match column.data_type() {
        DataType::Utf8View => column.as_string_view().bytes_iter().map(hash).collect(),
        DataType::BinaryView => column.as_binary_view().bytes_iter().map(hash).collect(),
        DataType::Float64 => {
            let bits = |value: &f64| if value.is_nan() { f64::NAN } else { *value }.to_bits() as i64;
            column.as_primitive::<Float64Type>().values().iter().map(bits).map(of_word).collect()
        }
        DataType::Float32 => {
            let bits = |value: &f32| i64::from(if value.is_nan() { f32::NAN } else { *value }.to_bits() as i32);
            column.as_primitive::<Float32Type>().values().iter().map(bits).map(of_word).collect()
        }
        _ => {
            cast(column, &DataType::Int64)?.as_primitive::<Int64Type>().values().iter().copied().map(of_word).collect()
        }
    })
}

fn approx_set(sets: &mut Sketches<HyperLogLog>, inputs: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
    let hashes = hashes(&inputs[0])?;
    sets.change(rows, |row, set| {
        set.get_or_insert_with(|| HyperLogLog::new(HyperLogLog::SET_BITS)).add(hashes[row]);
        Ok(())
    })
}

fn set_digest(call: &Call<'_>) -> Result<Shared> {
    let ty = &call.inputs[0];
    let is_word = ty.arrow().is_integer() || *ty == Type::Real;
    let is_bytes =
        matches!(ty, Type::Varchar(_) | Type::Char(_) | Type::Json | Type::Varbinary | Type::Uuid | Type::IpAddress);
    if !is_word && !is_bytes {
        bail!(NotSupported, "make_set_digest does not take {ty}. Cast it to bigint or varchar");
    }
    let update = |sets: &mut Sketches<SetDigest>, inputs: &[ArrayRef], rows: &Rows<'_>| {
        let hashes = hashes(&inputs[0])?;
        sets.change(rows, |row, set| {
            set.get_or_insert_default().add(hashes[row]);
            Ok(())
        })
    };
    Ok(sketching(update, stored))
}

fn qdigest<T: Cell + Ranked>(digests: &mut Sketches<QDigest>, inputs: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
    let value_of = T::reader(inputs);
    let weights = (inputs.len() > 1).then(|| i64::reader(&inputs[1..]));
    let accuracies = (inputs.len() > 2).then(|| f64::reader(&inputs[2..]));
    digests.change(rows, |row, digest| {
        let accuracy = accuracies.as_ref().map_or(DEFAULT_ACCURACY, |accuracy_of| accuracy_of(row));
        if !(accuracy > 0.0 && accuracy < 1.0) {
            bail!(InvalidFunctionArgument, "Percentile accuracy must be exclusively between 0 and 1, was {accuracy:?}");
        }
        let weight = weights.as_ref().map_or(1, |weight_of| weight_of(row));
        if weight <= 0 {
            bail!(InvalidFunctionArgument, "Percentile weight must be > 0, was {weight}");
        }
        digest.get_or_insert_with(|| QDigest::new(accuracy)).add(value_of(row).to_rank(), weight as f64);
        Ok(())
    })
}

fn tdigest(digests: &mut Sketches<TDigest>, inputs: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
    let value_of = f64::reader(inputs);
    let weights = (inputs.len() > 1).then(|| f64::reader(&inputs[1..]));
    digests.change(rows, |row, digest| {
        digest.get_or_insert_default().add(value_of(row), weights.as_ref().map_or(1.0, |weight_of| weight_of(row)))
    })
}

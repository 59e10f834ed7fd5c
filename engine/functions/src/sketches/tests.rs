//! Recorded cases check the formats against Trino. These check damaged bytes, and accuracy on large inputs.

use rand::prelude::*;

use super::*;

fn bytes_of(sketch: impl Sketch) -> Vec<u8> {
    let mut bytes = Vec::new();
    sketch.write(&mut bytes);
    bytes
}

/// Every shortened form is refused. A changed one is refused, or can be used, merged, written and read again.
fn damage<S: Sketch>(sketch: S, query: impl Fn(&S)) {
    let random = &mut StdRng::seed_from_u64(1);
    let whole = bytes_of(sketch);
    assert!((0..whole.len()).all(|length| S::parse(&whole[..length]).is_none()), "{}", S::NAME);
    for _ in 0..3_000 {
        let mut bytes = whole.clone();
        for _ in 0..random.random_range(1..4) {
            bytes[random.random_range(0..whole.len())] = *[0, 255, 127, random.random()].choose(random).unwrap();
        }
        let Some(mut changed) = S::parse(&bytes) else { continue };
        query(&changed);
        if changed.merge(S::read(&whole).unwrap()).is_ok() {
            query(&S::read(&bytes_of(changed)).unwrap());
        }
    }
}

#[test]
fn damaged_bytes_never_panic() {
    let hashes = |count: u64| (0..count).map(|value| hash(&value.to_le_bytes()));
    for (bits, count) in [(12, 9), (4, 500)] {
        let mut set = HyperLogLog::new(bits);
        hashes(count).chain([1]).for_each(|hash| set.add(hash));
        damage(set, |set| assert!(set.cardinality() >= 0));
    }
    let (mut set, mut ranges, mut points) = (SetDigest::default(), QDigest::new(0.9), TDigest::default());
    for hash in hashes(9) {
        set.add(hash);
        ranges.add(hash as i64 >> 58, 9.0);
        points.add(hash as f64, 2.0).unwrap();
    }
    damage(set, |set| assert!(set.cardinality() >= 0));
    damage(ranges, |digest| assert!(digest.quantile_at(digest.value_at(0.5)).is_none_or(|share| share <= 1.0)));
    damage(points, |digest| assert!(tdigest::value_at(&digest.points, 0.0) <= tdigest::value_at(&digest.points, 1.0)));
}

#[test]
fn merged_digests_stay_small_and_accurate() {
    const COUNT: i64 = 200_000;
    let (mut ranges, mut points) = (QDigest::new(0.01), TDigest::default());
    for part in 0..20 {
        let (mut some_ranges, mut some_points) = (QDigest::new(0.01), TDigest::default());
        for row in (part..COUNT).step_by(20) {
            let value = (row * 7_919 % COUNT - COUNT / 2) as f64;
            some_ranges.add(value.to_rank(), 1.0);
            some_points.add(value, 1.0).unwrap();
        }
        ranges.merge(QDigest::read(&bytes_of(some_ranges)).unwrap()).unwrap();
        points.merge(TDigest::read(&bytes_of(some_points)).unwrap()).unwrap();
    }
    let (ranges, points) = (bytes_of(ranges), bytes_of(points));
    assert!(ranges.len() < 400_000 && points.len() < 2_000, "{} and {} bytes", ranges.len(), points.len());
    let (ranges, points) = (QDigest::read(&ranges).unwrap(), TDigest::read(&points).unwrap());
    for fraction in [0.0, 0.001, 0.2, 0.5, 0.77, 0.999, 1.0] {
        for value in [f64::from_rank(ranges.value_at(fraction)), tdigest::value_at(&points.points, fraction)] {
            assert!((value / COUNT as f64 + 0.5 - fraction).abs() < 0.01, "{value} at {fraction}");
        }
    }
}

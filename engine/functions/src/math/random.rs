//! `random`.

use lakegate_types::Result;
use rand::{random, random_range};

use super::{INTEGERS, require};
use crate::Registry;
use crate::kernel::{Unscaled, rows};

pub(super) fn register(registry: &mut Registry) {
    registry.add("random|rand() -> double", rows(random::<f64>)).nondeterministic();
    let below = rows(|Unscaled(bound)| between(0, bound, "bound must be positive"));
    let within =
        rows(|Unscaled(start), Unscaled(stop)| between(start, stop, "start value must be less than stop value"));
    for ty in INTEGERS {
        registry.add(format!("random|rand({ty}) -> {ty}"), below.clone()).nondeterministic();
        registry.add(format!("random|rand({ty}, {ty}) -> {ty}"), within.clone()).nondeterministic();
    }
}

fn between(start: i128, stop: i128, if_empty: &str) -> Result<Unscaled> {
    require(start < stop, if_empty)?;
    Ok(Unscaled(random_range(start as i64..stop as i64).into()))
}

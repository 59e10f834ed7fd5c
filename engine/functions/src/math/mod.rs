//! Mathematical, bitwise and probability functions.

mod bitwise;
mod buckets;
mod elementary;
mod probability;
mod radix;
mod random;
mod rounding;
mod vectors;

use lakegate_types::{Result, bail};

use crate::Registry;

const INTEGERS: [&str; 4] = ["tinyint", "smallint", "integer", "bigint"];

pub(crate) fn register(registry: &mut Registry) {
    bitwise::register(registry);
    buckets::register(registry);
    elementary::register(registry);
    probability::register(registry);
    radix::register(registry);
    random::register(registry);
    rounding::register(registry);
    vectors::register(registry);
}

/// Refuses an argument unless `condition` holds.
#[inline]
fn require(condition: bool, message: &str) -> Result<()> {
    if !condition {
        bail!(InvalidFunctionArgument, "{message}");
    }
    Ok(())
}

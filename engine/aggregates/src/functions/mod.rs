//! The aggregate functions: each one's signature beside its implementation.

mod approx_distinct;
mod approx_most_frequent;
mod checksum;
mod collections;
mod distributions;
mod extremes;
mod hash;
mod listagg;
mod reduce;
mod statistics;
mod totals;

use crate::registry::Declarations;

pub(crate) fn declare(declarations: &mut Declarations) {
    approx_distinct::declare(declarations);
    approx_most_frequent::declare(declarations);
    checksum::declare(declarations);
    collections::declare(declarations);
    distributions::declare(declarations);
    extremes::declare(declarations);
    listagg::declare(declarations);
    reduce::declare(declarations);
    statistics::declare(declarations);
    totals::declare(declarations);
}

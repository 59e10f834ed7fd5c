//! String functions. Positions and lengths count code points.

mod basic;
mod search;
mod split;
mod stem;
mod trim;
mod unicode;
mod words;

pub(crate) use basic::{Padding, check_concatenation, first_chars, length_of, pad_char, padding};
pub(crate) use split::join;
pub(crate) use trim::padded_length;

use crate::Registry;
use crate::kernel::rows;

pub(crate) fn register(registry: &mut Registry) {
    registry.add("version() -> varchar", rows(|| lakegate_types::TRINO_VERSION.to_owned()));
    basic::register(registry);
    search::register(registry);
    split::register(registry);
    stem::register(registry);
    trim::register(registry);
    unicode::register(registry);
    words::register(registry);
}

//! String functions. Positions and lengths count code points.

mod basic;

pub(crate) use basic::{first_chars, pad_char};

use crate::Registry;

pub(crate) fn register(registry: &mut Registry) {
    basic::register(registry);
}

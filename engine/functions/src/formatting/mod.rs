//! Text for people to read: format strings, units and colors.

mod binary;
mod color;
mod format;
mod numbers;
mod sizes;
mod specifier;
mod times;

use crate::Registry;

pub(crate) fn register(registry: &mut Registry) {
    color::register(registry);
    format::register(registry);
    sizes::register(registry);
}

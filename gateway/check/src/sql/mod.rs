//! What a statement's text says about how to check it.

mod effect;
mod ordering;
mod secrets;
mod split;
mod tokens;
pub(crate) mod variation;

pub(crate) use effect::{Effect, Parsed, defined_names};
pub(crate) use ordering::{Candidates, Ordering};
pub(crate) use secrets::secrets;
pub(crate) use split::split;

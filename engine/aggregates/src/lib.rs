//! Trino's aggregate and window functions.
//!
//! `mechanism` has the few ways in which an aggregate can keep its state, `functions` declares each aggregate as
//! one of them, `udf` hands them to DataFusion, and `window` runs them over frames.

mod functions;
mod mechanism;
mod registry;
#[cfg(test)]
mod tests;
mod udf;
mod window;

pub use mechanism::spread;
pub use registry::{Overload, all, overloads};
pub use udf::{aggregate_udf, to_datafusion};
pub use window::{FrameAggregate, GrowingFrame, WindowEvaluator};

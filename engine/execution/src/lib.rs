//! Lowers the typed plan to DataFusion operators and runs it.

mod errors;
mod executor;
mod lower;
mod memory;
mod operators;
mod spill;

pub use executor::{Executor, Progress, Settings, Source};

/// The rows in a batch, where an operator chooses.
const BATCH_ROWS: usize = 8192;

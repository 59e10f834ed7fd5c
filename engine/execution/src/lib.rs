//! Lowers the typed plan to DataFusion operators and runs it.

mod buckets;
mod errors;
mod executor;
mod keys;
mod lower;
mod memory;
mod operators;
mod spill;

use lakegate_connector::BATCH_ROWS;

pub use executor::{Executor, Progress, Settings, Source, Target};

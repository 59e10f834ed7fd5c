//! Lowers the typed plan to DataFusion operators and runs it.

mod buckets;
mod budget;
mod cgroup;
mod cluster;
mod errors;
mod executor;
mod keys;
mod lanes;
mod lower;
mod memory;
mod nameless;
mod operators;
mod spill;
mod statistics;
mod writing;

use lakegate_connector::BATCH_ROWS;

pub use cgroup::cgroup_memory_limit;
pub use cluster::{
    Broadcasts, Channel, Cluster, ClusterSettings, Compression, DEFAULT_POOL, Member, Membership, Recipe, Spread,
    Transport,
};
pub use errors::from_panic;
pub use executor::{Executor, Grant, Settings, Source};
pub use lakegate_scan::{CacheCounts, DiskCache};
pub use lanes::spawn;
pub use statistics::{Counts, Figures, OperatorStatistics, PlanStatistics, Progress, TaskState, TaskStatistics};
pub use writing::Target;

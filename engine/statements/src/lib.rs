//! Runs statements: catalogs, sessions and the system tables.

mod access;
mod admission;
mod builtin;
mod catalogs;
mod cluster;
mod directory;
mod engine;
mod functions;
mod materialized;
mod metadata;
mod metrics;
mod node_state;
#[cfg(test)]
mod panic_tests;
mod properties;
mod queries;
mod query;
mod response;
mod session;
mod sql_text;
mod statements;
mod store;
mod transactions;

pub use access::Authority;
pub use catalogs::{CatalogDefinition, CatalogSettings, Catalogs, Connect, Connection, LAKE, Management, Origin};
pub use engine::{Delivery, Engine, Node, Runtimes, Settings, TRINO_VERSION};
pub use lakegate_access::{Action, Permissions, RoleSelection};
pub use lakegate_execution::{Channel, Cluster, ClusterSettings, Compression, DEFAULT_POOL, Membership, Transport};
pub use lakegate_execution::{DiskCache, TaskStatistics, cgroup_memory_limit, spawn};
pub use lakegate_execution::{Figures, OperatorStatistics, PlanStatistics};
pub use lakegate_functions::variant;
pub use lakegate_groups::{Config as GroupConfig, GroupMetrics};
pub use metrics::{Histogram, Metrics};
pub use node_state::NodeState;
pub use queries::{Auditor, Queries};
pub use query::{Query, Splits, State, Status, Timing, Usage};
pub use response::{Response, ResultColumn};
pub use session::{Capabilities, Session, SessionChange, VariantFormat};
pub use sql_text::{type_as_sql, type_from_sql};

//! What the engine asks of a connector.

mod connector;
mod files;
mod properties;

pub use connector::{
    BatchStream, Connector, ConnectorContext, ConnectorFactory, RemoteSplit, ScanRequest, Splits, Table, TableKind,
    TableListing,
};
pub use files::{FileScan, FileSplit};
pub use lakegate_plan::{
    ColumnId, ColumnInfo, ColumnStatistics, Comparison, Domain, Expr, Op, Range, Statistics, Support, TableVersion,
    names,
};
pub use properties::Properties;

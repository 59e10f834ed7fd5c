//! What the engine asks of a connector.

mod connector;
mod files;
mod properties;
mod summary;

pub use connector::{
    BATCH_ROWS, BatchStream, Connector, ConnectorContext, ConnectorFactory, RemoteSplit, ScanRequest, Splits, Table,
    TableFunction, TableKind, TableListing,
};
pub use files::{
    FileErrorCodes, FileField, FileLocation, FileScan, FileSplit, RemoteFile, store_failure, with_root_cause,
};
pub use lakegate_plan::{
    ColumnId, ColumnInfo, ColumnStatistics, Comparison, Domain, Expr, Op, Range, Statistics, Support, TableParameter,
    TableVersion, names,
};
pub use properties::Properties;
pub use summary::{Summary, column_domains};

//! What analysis and rewriting ask about tables.

use std::fmt;
use std::sync::Arc;

use lakegate_types::{Result, Type, Value};
use serde::{Deserialize, Serialize};

use crate::{Derivation, Expr, Pushdown};

/// All parts are in lower case.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub catalog: String,
    pub schema: String,
    pub table: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.catalog, self.schema, self.table)
    }
}

/// `FOR VERSION AS OF` or `FOR TIMESTAMP AS OF`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum TableVersion {
    Number(i64),
    Name(String),
    /// Microseconds since 1970.
    Instant(i64),
}

/// Identifies a table, at one version, within one statement.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TableId(pub usize);

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TableInfo {
    pub id: TableId,
    pub name: TableName,
    pub columns: Vec<ColumnInfo>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ColumnInfo {
    /// In lower case.
    pub name: String,
    pub ty: Type,
    pub nullable: bool,
    /// Left out of `*` and of listings.
    pub hidden: bool,
    pub comment: Option<String>,
}

impl ColumnInfo {
    /// The hidden column by which `DELETE`, `UPDATE` and `MERGE` locate a row in its file.
    pub const ROW_POSITION: &str = "$row_position";

    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, nullable: true, hidden: false, comment: None }
    }
}

/// A view that is stored as Trino SQL.
#[derive(Debug, Clone)]
pub struct View {
    pub sql: String,
    /// Where the names in `sql` are looked up.
    pub catalog: Option<String>,
    pub schema: Option<String>,
    /// Unlike a table's, these names keep their case, which shows in the result of `SELECT *`.
    pub columns: Vec<ColumnInfo>,
    pub comment: Option<String>,
    /// The user as whom it reads, or `None` for `SECURITY INVOKER`.
    pub owner: Option<String>,
}

/// What a name in a `FROM` clause means.
#[derive(Debug, Clone)]
pub enum Named {
    Table(Arc<TableInfo>),
    View(Arc<View>),
    /// Some columns of a source's table, each with its position there, under the types that a user declared.
    External(Arc<TableInfo>, Arc<[(usize, ColumnInfo)]>),
    /// A materialized view's columns, each in terms of its storage table's, which are named by [`crate::ColumnId::at`].
    Stored(Arc<TableInfo>, Arc<[(ColumnInfo, Expr)]>),
}

/// A table function's parameter, which takes a constant.
#[derive(Debug, Clone)]
pub struct TableParameter {
    /// In upper case.
    pub name: &'static str,
    pub ty: Type,
    pub default: Option<Value>,
}

/// How much of a filter a source applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Support {
    Exact,
    /// It drops only rows that fail, but maybe not all of them, so the engine checks again.
    Superset,
    None,
}

/// Estimates, for choosing between plans. No answer may depend on them.
#[derive(Debug, Clone, Default)]
pub struct Statistics {
    pub rows: Option<f64>,
    /// By position in the table; may be shorter than the table is wide.
    pub columns: Vec<ColumnStatistics>,
}

#[derive(Debug, Clone, Default)]
pub struct ColumnStatistics {
    pub distinct: Option<f64>,
    pub null_fraction: Option<f64>,
    /// The least and the greatest value.
    pub bounds: Option<(Value, Value)>,
    /// For text and bytes: their length in an average row, with a NULL's as 0.
    pub row_bytes: Option<f64>,
}

/// The table that stands for a [`Derivation`].
#[derive(Debug, Clone)]
pub struct Derived {
    pub table: Arc<TableInfo>,
    /// Whether an aggregate's group may come in several rows, which the engine must combine.
    pub partial: bool,
    /// The results of an aggregate that are not simply their columns, each by its position.
    pub completions: Vec<(usize, Expr)>,
}

/// The catalogs, as one statement sees them. Calls may block.
pub trait Metadata {
    /// Fails with `CATALOG_NOT_FOUND`, `SCHEMA_NOT_FOUND` or `TABLE_NOT_FOUND`. Asking twice gives the same table.
    fn relation(&self, name: &TableName, version: Option<&TableVersion>) -> Result<Named>;

    /// Says that the current versions of these will be asked for next, in this order, so that they load side by side.
    fn foresee(&self, names: &[TableName]) -> Result<()>;

    /// The parameters of the table function of this name, if its catalog has one.
    fn table_function(&self, name: &TableName) -> Result<Option<Vec<TableParameter>>>;

    /// The table that the function yields for one argument of each parameter's type.
    fn call_table_function(&self, name: &TableName, arguments: &[Value]) -> Result<Arc<TableInfo>>;

    /// `filter` names columns by [`crate::ColumnId::at`]. An error means that the filter is invalid for the source.
    fn support(&self, table: TableId, filter: &Expr) -> Result<Support>;

    fn statistics(&self, table: TableId) -> Result<Arc<Statistics>>;

    /// The table with a further column for each path: a column's position, and then those of fields within it.
    fn with_fields(&self, table: &TableInfo, paths: &[Vec<usize>]) -> Result<Option<Arc<TableInfo>>>;

    /// What the table's catalog may be asked to derive.
    fn pushdown(&self, table: &TableInfo) -> Result<Pushdown>;

    /// `None` if the source declines. It is asked only once for the same thing.
    fn derive(&self, table: &TableInfo, derivation: Derivation<TableId>) -> Result<Option<Derived>>;
}

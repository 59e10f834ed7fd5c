//! What differs between databases: their SQL, their types and their drivers.

use std::str::FromStr;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use lakegate_types::{Result, Type};

use crate::{Literal, Query, WideDecimals};

pub trait Dialect: Send + Sync {
    fn quote(&self, name: &str) -> String;

    /// The mark for a statement's parameter, counted from 1.
    fn placeholder(&self, number: usize) -> String;

    /// Whether the source can take `literal` as a parameter and means the same by it.
    fn can_bind(&self, literal: &Literal) -> bool;

    fn catalog_queries(&self) -> &'static CatalogQueries;

    /// How to read the column whose quoted name is `column`, from its row of [`CatalogQueries::columns`].
    fn map(&self, column: &str, description: &Record, decimals: WideDecimals) -> Option<Mapping>;

    /// SQL for the source's own text of a column of any type.
    fn as_text(&self, column: &str, description: &Record) -> String;
}

/// Statements whose parameters and result columns are all text.
pub struct CatalogQueries {
    /// Gives names.
    pub schemas: &'static str,
    /// Takes a schema. Gives names and comments.
    pub tables: &'static str,
    /// Narrows `tables` to the names whose lower case is a further parameter, which is ASCII.
    pub and_table_named: &'static str,
    /// Takes a schema and a table. Gives each column's name, `YES` if it is nullable, its comment, its type's name,
    /// and then what [`Dialect::map`] needs.
    pub columns: &'static str,
    /// Takes a schema and a table. Gives the table's rows, then a column's name, distinct values and share of NULLs.
    /// A negative count of distinct values is a share of the rows.
    pub statistics: &'static str,
}

/// A row of one of the [`CatalogQueries`].
pub struct Record(pub(crate) Vec<String>);

impl Record {
    /// Empty for NULL.
    pub fn text(&self, field: usize) -> &str {
        self.0.get(field).map_or("", String::as_str)
    }

    pub fn number<T: FromStr>(&self, field: usize) -> Option<T> {
        self.text(field).parse().ok()
    }
}

/// A column's Trino type, and the SQL that reads and tests it. A test that has no SQL here stays local.
#[derive(Clone)]
pub struct Mapping {
    pub ty: Type,
    pub select: String,
    /// NULL exactly where the value is, apart from [`Self::reads_as_null`].
    pub nullness: Option<String>,
    /// For `=`, `<>` and `IN` with Trino's meaning.
    pub equality: Option<Operands>,
    /// For `<` and its kin with Trino's meaning.
    pub order: Option<Operands>,
    pub like: Option<Operands>,
    /// An equality that may hold for more rows than `equality` does, but can use an index.
    pub indexed_equality: Option<Operands>,
    /// The source's NaN, which it takes to be above every number.
    pub nan: Option<&'static str>,
    /// A condition for further values that are read as NULL.
    pub reads_as_null: Option<String>,
    /// The source can hold values that the type cannot, and reading one is an error.
    pub fallible: bool,
    /// Only ASCII text compares as it does in Unicode.
    pub ascii_only: bool,
}

/// The two sides of a test: the column's SQL, and what goes before and after each parameter.
#[derive(Clone)]
pub struct Operands {
    pub column: String,
    pub before: String,
    pub after: String,
}

impl Operands {
    pub fn plain(column: impl Into<String>) -> Self {
        Self::wrapping(column, "", "")
    }

    pub fn wrapping(column: impl Into<String>, before: impl Into<String>, after: impl Into<String>) -> Self {
        Self { column: column.into(), before: before.into(), after: after.into() }
    }
}

impl Mapping {
    /// A column that the source is asked only to read.
    pub fn untested(ty: Type, select: impl Into<String>) -> Self {
        Self {
            ty,
            select: select.into(),
            nullness: None,
            equality: None,
            order: None,
            like: None,
            indexed_equality: None,
            nan: None,
            reads_as_null: None,
            fallible: false,
            ascii_only: false,
        }
    }

    /// A column that the source may test only for NULL.
    pub fn opaque(ty: Type, column: &str) -> Self {
        Self { nullness: Some(column.into()), ..Self::untested(ty, column) }
    }

    /// A column that the source compares as Trino does.
    pub fn ordered(ty: Type, column: &str) -> Self {
        Self::opaque(ty, column).compared_as(Operands::plain(column))
    }

    pub fn compared_as(self, operands: Operands) -> Self {
        Self { equality: Some(operands.clone()), order: Some(operands), ..self }
    }

    pub fn selecting(self, select: String) -> Self {
        Self { select, ..self }
    }

    pub fn fallible(self) -> Self {
        Self { fallible: true, ..self }
    }
}

/// Opens connections. All its futures, and its sessions', run on the I/O runtime.
#[async_trait]
pub trait Driver: Send + Sync {
    /// The session is in UTC.
    async fn connect(&self) -> Result<Box<dyn Session>>;
}

/// One connection. Dropping it closes its socket, without reading the rest of a result.
#[async_trait]
pub trait Session: Send {
    async fn ping(&mut self) -> Result<()>;

    /// The stream ends without an error only if the source said that the result is complete.
    fn fetch<'a>(&'a mut self, query: &'a Query) -> BoxStream<'a, Result<RecordBatch>>;

    /// Asks the source, over another connection, to stop this one's statement.
    fn cancel(&self) -> BoxFuture<'static, Result<()>>;
}

//! What differs between databases in a query: their SQL and their types.

use lakegate_types::Type;

use crate::sql::{Sql, sql};
use crate::{Literal, Query, Record, WideDecimals};

/// Stands for the value in a template of SQL. No name in either database can hold this character.
pub const VALUE: &str = "\0";

pub trait Dialect: Send + Sync {
    fn quote(&self, name: &str) -> String;

    /// The mark for a statement's parameter, counted from 1.
    fn placeholder(&self, number: usize) -> String;

    /// Whether the source can take `literal` as a parameter and means the same by it.
    fn can_bind(&self, literal: &Literal) -> bool;

    /// Gives, as text, the table's rows, then a column's name, distinct values and share of NULLs, each where known. A
    /// negative count of distinct values is a share of the rows.
    fn statistics_query(&self, schema: &str, table: &str) -> Query;

    /// How to read a column, from its row of [`crate::Listings::columns`]. `column` is [`VALUE`].
    fn map(&self, column: &str, description: &Record, decimals: WideDecimals) -> Option<Mapping>;

    /// SQL for the source's own text of a column of any type.
    fn as_text(&self, column: &str, description: &Record) -> String;

    /// The mapping of a value that the source computes. Its `select` converts the value to the source's type for `ty`.
    fn computed(&self, ty: &Type) -> Option<Mapping>;

    fn syntax(&self) -> &'static Syntax;

    /// A template for `date_trunc`, whose result is then converted to the value's type.
    fn truncation(&self, unit: &str) -> Option<String>;
}

pub struct Syntax {
    /// The function that joins texts, if any, and what goes between them.
    pub concatenation: (&'static str, &'static str),
    /// An operator that rounds towards zero.
    pub integer_division: &'static str,
    /// `IS NOT DISTINCT FROM`, between spaces.
    pub identical: &'static str,
    /// What goes before the rows in `(a, b) IN (…)`, so that the source does not test them one by one.
    pub before_rows: &'static str,
    /// A template for the year, counted with a year 0.
    pub year: &'static str,
    /// The functions for the least and the greatest value of a type.
    pub extremes: fn(&Type) -> Option<[&'static str; 2]>,
    /// Whether NULL sorts above all values, and `NULLS FIRST` exists. Otherwise it sorts below them.
    pub null_is_greatest: bool,
    /// What follows `SELECT` in a statement that may sort rows with documents in them.
    pub wide_sort_hint: &'static str,
    pub has_full_join: bool,
}

/// A value's Trino type, and the templates that read and test it. A test that has no SQL here stays local.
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
    /// Whether `indexed_equality` orders ASCII's letters and digits as ASCII does, whatever is beside them.
    pub alphabetical: bool,
    /// Texts with the same collation can be joined through an index.
    pub collation: Option<String>,
    /// What to group by, if `equality` will not do. The value is then the least in its group.
    pub group_by: Option<String>,
    /// False if the source may sort by only the start of a value.
    pub sortable: bool,
    /// The source's NaN, which it takes to be above every number.
    pub nan: Option<&'static str>,
    /// A condition for further values that are read as NULL.
    pub reads_as_null: Option<String>,
    /// A condition for the values that the type cannot hold, and that are an error to read. It may hold for NULL.
    pub invalid: Option<String>,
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

    pub(crate) fn argument(&self, literal: Literal) -> Sql {
        sql!(&*self.before, literal, &*self.after)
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
            alphabetical: false,
            collation: None,
            group_by: None,
            sortable: true,
            nan: None,
            reads_as_null: None,
            invalid: None,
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

    pub fn fallible(self, invalid: String) -> Self {
        Self { invalid: Some(invalid), ..self }
    }
}

//! Operators that a source may run itself.

use lakegate_types::Type;

use crate::{AggregateCall, Expr, JoinKind, ScanFilter, SortKey, Support};

/// One operator over the rows of a table that pass some filters. `T` is how the other table of a join is known.
///
/// Expressions are deterministic and name the table's columns by [`crate::ColumnId::at`].
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Derivation<T> {
    /// All of the scan's filters, each with what the table said of it. None is checked again, so a table that cannot
    /// apply all of them exactly must decline.
    pub filters: Vec<ScanFilter>,
    pub operation: Operation<T>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Operation<T> {
    /// Yields the keys, then the calls, with the types given. Without keys, it yields one row even for no input.
    ///
    /// No call has sort keys. A table that declines `avg` is asked again, for a `sum` and a `count`, whose argument may
    /// be cast to a wider type. Calls that are all `DISTINCT` over one argument come as a grouping by it, and then the
    /// derived table is asked for the rest.
    Aggregate { keys: Vec<Expr>, calls: Vec<(AggregateCall, Type)> },
    /// Yields the table's columns, for at least the first `count` rows. The engine sorts and cuts them again, so they
    /// may come in any order, and further rows that pass the filters may be among them.
    TopN { keys: Vec<SortKey>, count: u64 },
    /// Yields the table's columns and then, unless it is a semi-join or an anti-join, those of `right`, which is in
    /// the same catalog. The condition counts `right`'s columns on from the table's. It is never a mark join.
    Join { kind: JoinKind, right: T, right_filters: Vec<ScanFilter>, condition: Expr },
}

impl<T> Derivation<T> {
    /// The filters, if the table takes each of them exactly.
    pub fn exact_filters(&self) -> Option<Vec<Expr>> {
        self.filters.iter().map(|filter| (filter.support == Support::Exact).then(|| filter.predicate.clone())).collect()
    }
}

/// Which operators a catalog is asked to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pushdown {
    pub aggregates: bool,
    pub top_n: bool,
    pub joins: bool,
    /// Whether joins go down whatever the statistics say.
    pub eager_joins: bool,
}

impl Default for Pushdown {
    fn default() -> Self {
        Self { aggregates: true, top_n: true, joins: false, eager_joins: false }
    }
}

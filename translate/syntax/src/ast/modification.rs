//! Statements that change a table's rows.

use lakegate_types::Location;

use super::{Expr, Ident, QualifiedName, Relation, RootQuery};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Modification {
    pub table: QualifiedName,
    /// `table @ branch`.
    pub branch: Option<Ident>,
    pub kind: ModificationKind,
    pub location: Location,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ModificationKind {
    /// `columns` is empty when no list was given.
    Insert {
        columns: Vec<Ident>,
        query: Box<RootQuery>,
    },
    Delete {
        filter: Option<Expr>,
    },
    Update {
        assignments: Vec<Assignment>,
        filter: Option<Expr>,
    },
    Merge(Box<Merge>),
}

/// `column = value`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Assignment {
    pub column: Ident,
    pub value: Expr,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Merge {
    /// The target's.
    pub alias: Option<Ident>,
    pub source: Relation,
    pub condition: Expr,
    pub clauses: Vec<MergeClause>,
}

/// `WHEN [NOT] MATCHED [AND condition] THEN action`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct MergeClause {
    pub condition: Option<Expr>,
    pub action: MergeAction,
    pub location: Location,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum MergeAction {
    Update(Vec<Assignment>),
    Delete,
    /// The only action of `NOT MATCHED`. `columns` is empty when no list was given.
    Insert {
        columns: Vec<Ident>,
        values: Vec<Expr>,
    },
}

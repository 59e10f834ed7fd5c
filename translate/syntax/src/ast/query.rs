//! Queries.

use lakegate_types::Location;

use super::{AliasedExpr, Expr, FunctionDefinition, Ident, QualifiedName, Relation, WindowDefinition};

/// A query with the clauses that only a whole statement may have.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RootQuery {
    /// `WITH SESSION name = value, …`.
    pub session: Vec<SessionProperty>,
    /// `WITH FUNCTION …`.
    pub functions: Vec<FunctionDefinition>,
    pub query: Query,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SessionProperty {
    pub name: QualifiedName,
    pub value: Expr,
}

/// When `body` is a bare `Select`, `order_by` also sees that select's FROM columns.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Query {
    pub with: Option<With>,
    pub body: QueryBody,
    pub order_by: Vec<SortItem>,
    /// An integer literal or a parameter.
    pub offset: Option<Box<Expr>>,
    pub limit: Option<Box<Limit>>,
    pub location: Location,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct With {
    pub recursive: bool,
    pub queries: Vec<NamedQuery>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct NamedQuery {
    pub name: Ident,
    /// Empty when no column list was given.
    pub columns: Vec<Ident>,
    pub query: Query,
}

/// A count is an integer literal or a parameter.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Limit {
    All,
    Rows(Expr),
    /// `FETCH FIRST`; no count means one row.
    Fetch {
        count: Option<Expr>,
        with_ties: bool,
    },
}

node! {
    /// A query without its WITH, ORDER BY, OFFSET and LIMIT.
    QueryBody, QueryBodyKind
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum QueryBodyKind {
    Select(Box<Select>),
    /// `TABLE name`.
    Table(QualifiedName),
    /// One expression per row; `(1, 2)` is a `Row`.
    Values(Vec<Expr>),
    /// A query in parentheses.
    Nested(Box<Query>),
    SetOperation(SetOperation),
}

/// Two or more operands, combined from left to right. One with `corresponding` has exactly two.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SetOperation {
    pub operator: SetOperator,
    /// False for `ALL`.
    pub distinct: bool,
    /// `CORRESPONDING`, with the columns of its `BY`, if any.
    pub corresponding: Option<Vec<Ident>>,
    pub operands: Vec<QueryBody>,
}

keywords!(SetOperator { Union = "UNION", Intersect = "INTERSECT", Except = "EXCEPT" });

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Select {
    pub distinct: bool,
    pub items: Vec<SelectItem>,
    /// The comma-separated relations; empty without FROM.
    pub from: Vec<Relation>,
    /// WHERE.
    pub filter: Option<Expr>,
    pub group_by: Option<GroupBy>,
    pub having: Option<Expr>,
    pub windows: Vec<WindowDefinition>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum SelectItem {
    Expr(AliasedExpr),
    /// `*`, or `target.* AS (aliases)`, where the target names a relation or is a row.
    Wildcard {
        target: Option<Expr>,
        aliases: Vec<Ident>,
        location: Location,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GroupBy {
    pub distinct: bool,
    pub elements: Vec<GroupingElement>,
    pub location: Location,
}

/// Each inner list is one expression, or a parenthesized list of any length.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum GroupingElement {
    Simple(Vec<Expr>),
    Auto,
    Rollup(Vec<Vec<Expr>>),
    Cube(Vec<Vec<Expr>>),
    Sets(Vec<Vec<Expr>>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SortItem {
    pub expr: Expr,
    pub descending: bool,
    /// Without it, NULLs come last in either direction.
    pub nulls: Option<NullOrder>,
}

keywords!(NullOrder { First = "NULLS FIRST", Last = "NULLS LAST" });

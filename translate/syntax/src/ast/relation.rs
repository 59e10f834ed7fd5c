//! What a FROM clause holds.

use super::{
    Alias, AliasedExpr, DataType, Expr, GroupBy, Ident, JsonTable, MatchRecognize, QualifiedName, Query, SortItem,
};

node! {
    /// A relation, located at its first token.
    Relation, RelationKind
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum RelationKind {
    /// A table, view or WITH query. The name may have any number of parts.
    Table {
        name: QualifiedName,
        period: Option<Box<QueryPeriod>>,
    },
    Subquery(Box<Query>),
    Lateral(Box<Query>),
    Unnest {
        expressions: Vec<Expr>,
        with_ordinality: bool,
    },
    Aliased {
        relation: Box<Relation>,
        alias: Alias,
    },
    Join(Box<Join>),
    Sampled {
        relation: Box<Relation>,
        method: SampleMethod,
        percentage: Box<Expr>,
    },
    MatchRecognize(Box<MatchRecognize>),
    Pivot(Box<Pivot>),
    Nearest(Box<Nearest>),
    TableFunction(Box<TableFunctionCall>),
    JsonTable(Box<JsonTable>),
}

/// `FOR VERSION AS OF value` or `FOR TIMESTAMP AS OF value`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct QueryPeriod {
    pub kind: PeriodKind,
    pub value: Expr,
}

keywords!(PeriodKind { Version = "VERSION", Timestamp = "TIMESTAMP" });
keywords!(SampleMethod { Bernoulli = "BERNOULLI", System = "SYSTEM" });

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Join {
    pub kind: JoinKind,
    pub left: Relation,
    pub right: Relation,
    /// `None` exactly for a cross join.
    pub criteria: Option<JoinCriteria>,
}

keywords!(JoinKind { Inner = "INNER", Left = "LEFT", Right = "RIGHT", Full = "FULL", Cross = "CROSS" });

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum JoinCriteria {
    On(Expr),
    Using(Vec<Ident>),
    Natural,
}

/// `input PIVOT (aggregations FOR columns IN (values) GROUP BY …)`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Pivot {
    pub input: Relation,
    pub aggregations: Vec<AliasedExpr>,
    /// Each is an identifier or a chain of dereferences.
    pub columns: Vec<Expr>,
    pub values: Vec<PivotValue>,
    pub group_by: Option<GroupBy>,
}

/// One value for each pivot column.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PivotValue {
    pub values: Vec<Expr>,
    pub alias: Option<Ident>,
}

/// `NEAREST (FROM relation WHERE filter MATCH condition)`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Nearest {
    pub relation: Relation,
    pub filter: Option<Expr>,
    pub condition: Expr,
}

/// `TABLE(name(arguments COPARTITION (a, b), …))`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TableFunctionCall {
    pub name: QualifiedName,
    pub arguments: Vec<TableFunctionArgument>,
    pub copartition: Vec<Vec<QualifiedName>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TableFunctionArgument {
    pub name: Option<Ident>,
    pub value: TableFunctionValue,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum TableFunctionValue {
    Expr(Expr),
    Table(Box<TableArgument>),
    /// `DESCRIPTOR(fields)`, or `None` for `CAST(NULL AS DESCRIPTOR)`.
    Descriptor(Option<Vec<DescriptorField>>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TableArgument {
    /// A `Table` or a `Subquery`.
    pub relation: Relation,
    pub alias: Option<Alias>,
    pub partition_by: Option<Vec<Expr>>,
    pub when_empty: Option<EmptyTableTreatment>,
    pub order_by: Vec<SortItem>,
}

keywords!(EmptyTableTreatment { Prune = "PRUNE WHEN EMPTY", Keep = "KEEP WHEN EMPTY" });

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct DescriptorField {
    pub name: Ident,
    pub data_type: Option<DataType>,
}

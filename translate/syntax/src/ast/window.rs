//! Windows and row pattern recognition.

use lakegate_types::Location;

use super::{Expr, Ident, Relation, SortItem};

/// What follows OVER.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Window {
    Named(Ident),
    Specification(Box<WindowSpecification>),
}

/// One entry of a WINDOW clause.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct WindowDefinition {
    pub name: Ident,
    pub specification: WindowSpecification,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct WindowSpecification {
    /// The named window that this one refines.
    pub base: Option<Ident>,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortItem>,
    pub frame: Option<WindowFrame>,
    pub location: Location,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct WindowFrame {
    pub units: FrameUnits,
    pub start: FrameBound,
    /// `None` without BETWEEN, which means the current row.
    pub end: Option<FrameBound>,
    /// Present if any row pattern clause is.
    pub recognition: Option<Box<PatternRecognition>>,
    pub location: Location,
}

keywords!(FrameUnits { Rows = "ROWS", Range = "RANGE", Groups = "GROUPS" });

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum FrameBound {
    UnboundedPreceding,
    Preceding(Expr),
    CurrentRow,
    Following(Expr),
    UnboundedFollowing,
}

/// `input MATCH_RECOGNIZE (…)`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct MatchRecognize {
    pub input: Relation,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortItem>,
    pub rows_per_match: RowsPerMatch,
    /// Always has a pattern and at least one definition.
    pub recognition: PatternRecognition,
}

keywords!(RowsPerMatch {
    One = "ONE ROW PER MATCH",
    AllShowEmpty = "ALL ROWS PER MATCH SHOW EMPTY MATCHES",
    AllOmitEmpty = "ALL ROWS PER MATCH OMIT EMPTY MATCHES",
    AllWithUnmatched = "ALL ROWS PER MATCH WITH UNMATCHED ROWS",
});

/// The clauses that MATCH_RECOGNIZE and window frames share.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct PatternRecognition {
    pub measures: Vec<NamedExpr>,
    pub skip: Option<SkipTo>,
    pub search: Option<PatternSearch>,
    pub pattern: Option<RowPattern>,
    pub subsets: Vec<PatternSubset>,
    pub definitions: Vec<NamedExpr>,
}

/// A measure, or the definition of a pattern variable.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct NamedExpr {
    pub name: Ident,
    pub expr: Expr,
}

/// `AFTER MATCH SKIP …`. `SKIP TO label` is `Last`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum SkipTo {
    PastLastRow,
    NextRow,
    First(Ident),
    Last(Ident),
}

keywords!(PatternSearch { Initial = "INITIAL", Seek = "SEEK" });

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PatternSubset {
    pub name: Ident,
    pub variables: Vec<Ident>,
}

node! {
    /// A regular expression over rows.
    RowPattern, RowPatternKind
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum RowPatternKind {
    Variable(Ident),
    /// `()`.
    Empty,
    /// `^`.
    Start,
    /// `$`.
    End,
    Concatenation(Vec<RowPattern>),
    Alternation(Vec<RowPattern>),
    Permutation(Vec<RowPattern>),
    /// `{- pattern -}`.
    Excluded(Box<RowPattern>),
    /// `*` is `{0,}`, `+` is `{1,}` and `?` is `{0,1}`. Analysis checks the bounds.
    Quantified {
        pattern: Box<RowPattern>,
        min: u64,
        max: Option<u64>,
        greedy: bool,
    },
}

//! Expressions.

use lakegate_types::Location;

use super::{
    DataType, Ident, IntervalQualifier, JsonArray, JsonExists, JsonObject, JsonQuery, JsonValue, QualifiedName, Query,
    SortItem, Window,
};

node! {
    /// An expression. An infix operator is located at the operator, anything else at its first token.
    Expr, ExprKind
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ExprKind {
    Literal(Literal),
    /// `?`, numbered from 0 in the order of the text.
    Parameter(usize),
    Identifier(Ident),
    /// `base.field`: a qualified column or a row's field. `base.'field'` gives a quoted `field`.
    Dereference {
        base: Box<Expr>,
        field: Ident,
    },
    /// `base[index]`.
    Subscript {
        base: Box<Expr>,
        index: Box<Expr>,
    },
    /// `base[*]`, on JSON.
    WildcardSubscript(Box<Expr>),
    /// A minus directly before a number is part of the literal instead.
    Unary {
        operator: UnaryOperator,
        operand: Box<Expr>,
    },
    Binary {
        operator: BinaryOperator,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    /// Two or more terms.
    And(Vec<Expr>),
    /// Two or more terms.
    Or(Vec<Expr>),
    Not(Box<Expr>),
    /// `value = 1`, `value IS NULL`, `value IN (…)` and the like.
    Predicate {
        value: Box<Expr>,
        predicate: Box<Predicate>,
    },
    Exists(Box<Query>),
    /// `UNIQUE (query)`.
    Unique(Box<Query>),
    /// A scalar or row subquery.
    Subquery(Box<Query>),
    /// `CASE operand WHEN …`. `WHEN x` is given as the predicate `= x`.
    SimpleCase {
        operand: Box<Expr>,
        branches: Vec<When<Predicate>>,
        otherwise: Option<Box<Expr>>,
    },
    SearchedCase {
        branches: Vec<When<Expr>>,
        otherwise: Option<Box<Expr>>,
    },
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    NullIf(Box<Expr>, Box<Expr>),
    /// Two or more operands.
    Coalesce(Vec<Expr>),
    Try(Box<Expr>),
    /// `format(pattern, value, …)`, with two or more arguments.
    Format(Vec<Expr>),
    /// `CAST`, or `TRY_CAST` when `safe`.
    Cast {
        value: Box<Expr>,
        data_type: Box<DataType>,
        safe: bool,
    },
    /// `ARRAY[…]` or `[…]`.
    Array(Vec<Expr>),
    /// `ROW(a, b AS name)` or `(a, b)`.
    Row(Vec<AliasedExpr>),
    /// A call. `SUBSTRING(a FROM b FOR c)` is `substr(a, b, c)`, `OVERLAY(a PLACING b FROM c FOR d)` is
    /// `overlay(a, b, c, d)`, `NORMALIZE(a, NFC)` is `normalize(a, 'NFC')` and `TRIM(a, b)` is `trim(a, b)`.
    /// `x.length()` is a call of the two-part name `x.length`, since only analysis can tell a column from a schema.
    Function(Box<FunctionCall>),
    /// `receiver.method(…)`, where the receiver is not a plain name or the method is a reserved word (`x.trim()`).
    MethodCall {
        receiver: Box<Expr>,
        method: Ident,
        arguments: Vec<Argument>,
    },
    /// `type::method(…)`.
    StaticMethodCall {
        type_name: QualifiedName,
        method: Ident,
        arguments: Vec<Argument>,
    },
    Listagg(Box<Listagg>),
    /// `measure OVER window`: a row pattern measure of a window.
    WindowMeasure {
        name: Ident,
        window: Box<Window>,
    },
    Lambda {
        parameters: Vec<Ident>,
        body: Box<Expr>,
    },
    /// The zone is a string or interval literal.
    AtTimeZone {
        value: Box<Expr>,
        zone: Box<Expr>,
    },
    AtLocal(Box<Expr>),
    /// `CURRENT_DATE`, `LOCALTIME(3)`, `CURRENT_USER` and the like. Only times and timestamps have a precision.
    Current {
        value: CurrentValue,
        precision: Option<u32>,
    },
    Extract {
        field: ExtractField,
        value: Box<Expr>,
    },
    /// `POSITION(substring IN string)`.
    Position {
        substring: Box<Expr>,
        string: Box<Expr>,
    },
    /// `TRIM(side characters FROM source)`.
    Trim {
        side: TrimSide,
        characters: Option<Box<Expr>>,
        source: Box<Expr>,
    },
    /// `GROUPING(…)`; each argument is an identifier or a chain of dereferences.
    Grouping(Vec<Expr>),
    JsonExists(Box<JsonExists>),
    JsonValue(Box<JsonValue>),
    JsonQuery(Box<JsonQuery>),
    JsonObject(Box<JsonObject>),
    JsonArray(Box<JsonArray>),
}

impl Expr {
    /// The name that this expression spells, if it is an identifier or identifiers joined by dots.
    pub fn as_qualified_name(&self) -> Option<QualifiedName> {
        let mut parts = Vec::new();
        let mut current = self;
        while let ExprKind::Dereference { base, field } = &current.kind {
            parts.push(field);
            current = base;
        }
        let ExprKind::Identifier(first) = &current.kind else { return None };
        parts.push(first);
        Some(QualifiedName { parts: parts.into_iter().rev().cloned().collect(), location: first.location })
    }
}

/// Numbers keep their sign and spelling, less any `_` separators.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Literal {
    Null,
    Boolean(bool),
    /// `text` may be hexadecimal, octal or binary.
    Integer {
        value: i64,
        text: String,
    },
    /// `1.50`, `.5`, `-1.`.
    Decimal(String),
    /// `1e3`, `-1.5E-3`.
    Double(String),
    /// With quotes and Unicode escapes resolved.
    String(String),
    Binary(Vec<u8>),
    /// `DATE '…'`, `DECIMAL '…'` and the like. `DOUBLE PRECISION '…'` has the name `double`.
    Typed {
        type_name: Ident,
        value: String,
    },
    Interval {
        negative: bool,
        value: String,
        qualifier: IntervalQualifier,
    },
}

/// What follows the tested value.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Predicate {
    Comparison {
        operator: ComparisonOperator,
        right: Expr,
    },
    Quantified {
        operator: ComparisonOperator,
        quantifier: Quantifier,
        query: Box<Query>,
    },
    Between {
        negated: bool,
        symmetric: bool,
        low: Expr,
        high: Expr,
    },
    InList {
        negated: bool,
        list: Vec<Expr>,
    },
    InSubquery {
        negated: bool,
        query: Box<Query>,
    },
    Like {
        negated: bool,
        pattern: Expr,
        escape: Option<Expr>,
    },
    /// `IS [NOT] NULL`, `TRUE`, `FALSE` or `UNKNOWN`.
    Is {
        negated: bool,
        test: IsTest,
    },
    DistinctFrom {
        negated: bool,
        right: Expr,
    },
    Match {
        unique: bool,
        kind: MatchKind,
        query: Box<Query>,
    },
    Overlaps(Expr),
}

/// `WHEN condition THEN result`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct When<C> {
    pub condition: C,
    pub result: Expr,
    pub location: Location,
}

/// `expr AS alias`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct AliasedExpr {
    pub expr: Expr,
    pub alias: Option<Ident>,
}

/// `value` or `name => value`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Argument {
    pub name: Option<Ident>,
    pub value: Expr,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct FunctionCall {
    pub name: QualifiedName,
    /// Empty for `count(*)`.
    pub arguments: Vec<Argument>,
    /// The argument was `*` or `label.*`.
    pub star: bool,
    /// The pattern variable of `count(label.*)`.
    pub star_label: Option<Ident>,
    pub distinct: bool,
    pub order_by: Vec<SortItem>,
    pub filter: Option<Expr>,
    pub null_treatment: Option<NullTreatment>,
    pub window: Option<Window>,
    pub processing_mode: Option<ProcessingMode>,
}

impl FunctionCall {
    /// A call with positional arguments and no clauses.
    pub fn new(name: QualifiedName, arguments: Vec<Expr>) -> Self {
        Self {
            name,
            arguments: arguments.into_iter().map(|value| Argument { name: None, value }).collect(),
            star: false,
            star_label: None,
            distinct: false,
            order_by: Vec::new(),
            filter: None,
            null_treatment: None,
            window: None,
            processing_mode: None,
        }
    }
}

/// `LISTAGG(value, separator ON OVERFLOW …) WITHIN GROUP (ORDER BY …)`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Listagg {
    pub distinct: bool,
    pub value: Expr,
    /// Empty by default.
    pub separator: String,
    pub overflow: ListaggOverflow,
    pub order_by: Vec<SortItem>,
    pub filter: Option<Expr>,
    pub window: Option<Window>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ListaggOverflow {
    Error,
    /// The filler is `...` by default.
    Truncate {
        filler: String,
        with_count: bool,
    },
}

keywords!(UnaryOperator { Plus = "+", Minus = "-" });
keywords!(BinaryOperator { Add = "+", Subtract = "-", Multiply = "*", Divide = "/", Modulo = "%", Concat = "||" });
keywords!(ComparisonOperator {
    Equal = "=",
    NotEqual = "<>",
    Less = "<",
    LessOrEqual = "<=",
    Greater = ">",
    GreaterOrEqual = ">=",
});
keywords!(Quantifier { All = "ALL", Any = "ANY", Some = "SOME" });
keywords!(IsTest { Null = "NULL", True = "TRUE", False = "FALSE", Unknown = "UNKNOWN" });
keywords!(MatchKind { Simple = "SIMPLE", Partial = "PARTIAL", Full = "FULL" });
keywords!(NullTreatment { Ignore = "IGNORE NULLS", Respect = "RESPECT NULLS" });
keywords!(ProcessingMode { Running = "RUNNING", Final = "FINAL" });
keywords!(TrimSide { Both = "BOTH", Leading = "LEADING", Trailing = "TRAILING" });
keywords!(CurrentValue {
    Date = "CURRENT_DATE",
    Time = "CURRENT_TIME",
    Timestamp = "CURRENT_TIMESTAMP",
    LocalTime = "LOCALTIME",
    LocalTimestamp = "LOCALTIMESTAMP",
    User = "CURRENT_USER",
    Catalog = "CURRENT_CATALOG",
    Schema = "CURRENT_SCHEMA",
    Path = "CURRENT_PATH",
});
keywords!(
    /// Each spelling, in lower case, is also the name of the function that extracts the field.
    ExtractField {
        Year = "YEAR",
        Quarter = "QUARTER",
        Month = "MONTH",
        Week = "WEEK",
        Day = "DAY",
        DayOfMonth = "DAY_OF_MONTH",
        DayOfWeek = "DAY_OF_WEEK",
        Dow = "DOW",
        DayOfYear = "DAY_OF_YEAR",
        Doy = "DOY",
        YearOfWeek = "YEAR_OF_WEEK",
        Yow = "YOW",
        Hour = "HOUR",
        Minute = "MINUTE",
        Second = "SECOND",
        TimezoneMinute = "TIMEZONE_MINUTE",
        TimezoneHour = "TIMEZONE_HOUR",
    }
);

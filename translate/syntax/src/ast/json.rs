//! SQL/JSON functions and JSON_TABLE.

use lakegate_types::Location;

use super::{DataType, Expr, Ident};

keywords!(JsonFormat {
    Utf8 = "FORMAT JSON ENCODING UTF8",
    Utf16 = "FORMAT JSON ENCODING UTF16",
    Utf32 = "FORMAT JSON ENCODING UTF32",
    Json = "FORMAT JSON",
});

/// `expr FORMAT JSON`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct JsonInput {
    pub expr: Expr,
    pub format: Option<JsonFormat>,
}

/// `input, 'path' AS name PASSING value AS name, …`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct JsonPathInvocation {
    pub input: JsonInput,
    pub path: String,
    pub path_location: Location,
    pub path_name: Option<Ident>,
    pub passing: Vec<(JsonInput, Ident)>,
}

/// `RETURNING type FORMAT JSON`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct JsonReturning {
    pub data_type: DataType,
    pub format: Option<JsonFormat>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct JsonExists {
    pub invocation: JsonPathInvocation,
    /// `False` by default.
    pub on_error: JsonExistsBehavior,
}

keywords!(JsonExistsBehavior { True = "TRUE", False = "FALSE", Unknown = "UNKNOWN", Error = "ERROR" });

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct JsonValue {
    pub invocation: JsonPathInvocation,
    pub returning: Option<DataType>,
    pub options: JsonValueOptions,
}

/// A missing behavior means NULL; in JSON_TABLE, a missing `on_error` follows the table's.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct JsonValueOptions {
    pub on_empty: Option<JsonValueBehavior>,
    pub on_error: Option<JsonValueBehavior>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum JsonValueBehavior {
    Null,
    Error,
    Default(Box<Expr>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct JsonQuery {
    pub invocation: JsonPathInvocation,
    pub returning: Option<JsonReturning>,
    pub options: JsonQueryOptions,
}

/// A missing behavior means NULL; in JSON_TABLE, a missing `on_error` follows the table's.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct JsonQueryOptions {
    pub wrapper: JsonWrapper,
    pub quotes: Option<JsonQuotes>,
    pub on_empty: Option<JsonQueryBehavior>,
    pub on_error: Option<JsonQueryBehavior>,
}

keywords!(JsonWrapper { Without = "WITHOUT", Conditional = "WITH CONDITIONAL", Unconditional = "WITH UNCONDITIONAL" });
keywords!(JsonQuotes { Keep = "KEEP QUOTES", Omit = "OMIT QUOTES" });
keywords!(JsonQueryBehavior {
    Null = "NULL",
    Error = "ERROR",
    EmptyArray = "EMPTY ARRAY",
    EmptyObject = "EMPTY OBJECT",
});

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct JsonObject {
    /// Keys and values.
    pub members: Vec<(Expr, JsonInput)>,
    /// True by default; false for `ABSENT ON NULL`.
    pub null_on_null: bool,
    pub unique_keys: bool,
    pub returning: Option<JsonReturning>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct JsonArray {
    pub elements: Vec<JsonInput>,
    /// False by default; true for `NULL ON NULL`.
    pub null_on_null: bool,
    pub returning: Option<JsonReturning>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct JsonTable {
    pub invocation: JsonPathInvocation,
    pub columns: Vec<JsonTableColumn>,
    pub plan: Option<JsonTablePlan>,
    /// `ERROR ON ERROR`; the default is `EMPTY ON ERROR`.
    pub error_on_error: bool,
}

node! {
    /// One entry of a COLUMNS clause.
    JsonTableColumn, JsonTableColumnKind
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum JsonTableColumnKind {
    Ordinality(Ident),
    Value { name: Ident, data_type: DataType, path: Option<String>, options: JsonValueOptions },
    Query { name: Ident, data_type: DataType, format: JsonFormat, path: Option<String>, options: JsonQueryOptions },
    Nested { path: String, path_name: Option<Ident>, columns: Vec<JsonTableColumn> },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum JsonTablePlan {
    /// `PLAN DEFAULT (…)`; what it leaves out is OUTER and UNION.
    Default {
        parent_child: JsonParentChild,
        siblings: JsonSiblings,
    },
    Specific(JsonPlan),
}

node! {
    /// How the paths of a JSON_TABLE are joined.
    JsonPlan, JsonPlanKind
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum JsonPlanKind {
    Path(Ident),
    ParentChild { parent: Ident, join: JsonParentChild, child: Box<JsonPlan> },
    Siblings { join: JsonSiblings, plans: Vec<JsonPlan> },
}

keywords!(JsonParentChild { Outer = "OUTER", Inner = "INNER" });
keywords!(JsonSiblings { Union = "UNION", Cross = "CROSS" });

//! Changes to what a catalog holds, other than rows.

use std::collections::BTreeMap;

use lakegate_plan::TableName;
use lakegate_types::{Error, Type, Value, error};

use crate::{ColumnInfo, View};

/// A table or a view within its catalog. Both parts are in lower case.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RelationName {
    pub schema: String,
    pub name: String,
}

impl From<&TableName> for RelationName {
    fn from(name: &TableName) -> Self {
        Self { schema: name.schema.clone(), name: name.table.clone() }
    }
}

impl std::fmt::Display for RelationName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

/// Something that takes `WITH (name = value)`, or named arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PropertyOwner<'a> {
    Schema,
    Table,
    Analyze,
    /// `ALTER TABLE … EXECUTE name(…)`.
    TableProcedure(&'a str),
    /// `CALL catalog.system.name(…)`, whose arguments may also be given in the order of their declarations.
    Procedure(&'a str),
}

#[derive(Debug, Clone)]
pub struct PropertyDeclaration {
    /// In lower case.
    pub name: &'static str,
    pub ty: Type,
    pub description: &'static str,
}

/// The declared properties that were given, each with its declared type. `DEFAULT` is NULL.
pub type PropertyValues = BTreeMap<String, Value>;

#[derive(Debug, Clone)]
pub struct TableDefinition {
    /// With the types that the user asked for, which a source may widen.
    pub columns: Vec<ColumnInfo>,
    pub comment: Option<String>,
    pub properties: PropertyValues,
}

/// The engine checks names, `IF EXISTS` and the like first. The source still refuses what has changed since.
#[derive(Debug, Clone)]
pub enum Change {
    CreateSchema {
        schema: String,
        properties: PropertyValues,
    },
    /// Fails with `SCHEMA_NOT_EMPTY` unless it is empty. For `CASCADE`, the engine then drops the contents and asks again.
    DropSchema {
        schema: String,
    },
    RenameSchema {
        schema: String,
        to: String,
    },
    DropTable(RelationName),
    RenameTable {
        table: RelationName,
        to: RelationName,
    },
    AlterTable {
        table: RelationName,
        alteration: Alteration,
    },
    /// Also how a view's comments change.
    CreateView {
        name: RelationName,
        view: View,
        replace: bool,
    },
    DropView(RelationName),
    RenameView {
        view: RelationName,
        to: RelationName,
    },
    /// One of [`PropertyOwner::Procedure`].
    Call {
        procedure: String,
        arguments: PropertyValues,
    },
}

impl Change {
    /// The error of a connector that makes no such change.
    pub fn refusal(&self) -> Error {
        let doing = match self {
            Self::CreateSchema { .. } => "creating schemas",
            Self::DropSchema { .. } => "dropping schemas",
            Self::RenameSchema { .. } => "renaming schemas",
            Self::DropTable(_) => "dropping tables",
            Self::RenameTable { .. } => "renaming tables",
            Self::CreateView { .. } => "creating views",
            Self::DropView(_) => "dropping views",
            Self::RenameView { .. } => "renaming views",
            Self::Call { .. } => "procedures",
            Self::AlterTable { alteration, .. } => match alteration {
                Alteration::AddColumn { .. } => "adding columns",
                Alteration::DropColumn { .. } => "dropping columns",
                Alteration::RenameColumn { .. } => "renaming columns",
                Alteration::SetType { .. } => "setting column types",
                Alteration::DropNotNull { .. } => "dropping a not null constraint",
                Alteration::SetColumnComment { .. } => "setting column comments",
                Alteration::SetComment(_) => "setting table comments",
                Alteration::SetProperties(_) => "setting table properties",
                Alteration::Truncate => "truncating tables",
            },
        };
        error!(NotSupported, "This connector does not support {doing}")
    }
}

/// A `path` is a column's name, then those of fields within it. It passes through arrays, maps and rows as in Trino.
#[derive(Debug, Clone)]
pub enum Alteration {
    /// `parent` is empty for a column of the table itself.
    AddColumn {
        parent: Vec<String>,
        column: ColumnInfo,
        position: ColumnPosition,
    },
    DropColumn {
        path: Vec<String>,
    },
    RenameColumn {
        path: Vec<String>,
        to: String,
    },
    SetType {
        path: Vec<String>,
        ty: Type,
    },
    DropNotNull {
        column: String,
    },
    SetColumnComment {
        column: String,
        comment: Option<String>,
    },
    SetComment(Option<String>),
    SetProperties(PropertyValues),
    Truncate,
}

#[derive(Debug, Clone)]
pub enum ColumnPosition {
    First,
    After(String),
    Last,
}

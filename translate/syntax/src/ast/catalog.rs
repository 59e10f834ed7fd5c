//! Statements that connect Lakegate to sources, in Trino's spelling and in StarRocks'.

use lakegate_types::Location;

use super::{DataType, Ident, Principal, Property, QualifiedName};

/// Its values may be secrets, so it is never shown before [`crate::without_secrets`] has seen its text.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum CatalogStatement {
    Create {
        if_not_exists: bool,
        name: Ident,
        connector: Ident,
        comment: Option<String>,
        owner: Option<Principal>,
        properties: Vec<Property>,
    },
    CreateExternal {
        if_not_exists: bool,
        name: Ident,
        comment: Option<String>,
        properties: Vec<TextProperty>,
    },
    Drop {
        if_exists: bool,
        name: Ident,
        cascade: bool,
    },
    Set(Ident),
    CreateResource {
        name: Ident,
        properties: Vec<TextProperty>,
    },
    DropResource(Ident),
    CreateTable(ExternalTable),
    RefreshTable {
        name: QualifiedName,
        partitions: Vec<String>,
    },
}

/// `"name" = "value"`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TextProperty {
    pub name: String,
    pub value: String,
    pub location: Location,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ExternalTable {
    pub if_not_exists: bool,
    pub name: QualifiedName,
    pub columns: Vec<ExternalColumn>,
    pub engine: Ident,
    pub comment: Option<String>,
    pub properties: Vec<TextProperty>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ExternalColumn {
    pub name: Ident,
    /// It may have StarRocks' names, such as `DATETIME`.
    pub data_type: DataType,
    pub not_null: bool,
    pub comment: Option<String>,
}

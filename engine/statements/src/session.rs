//! A client's session. The client keeps it, sends it with each statement, and applies the changes that come back.

use std::collections::BTreeMap;

#[derive(Debug, Clone, Default)]
pub struct Session {
    pub user: String,
    /// The client program's name.
    pub source: Option<String>,
    /// In lower case, as is the schema.
    pub catalog: Option<String>,
    pub schema: Option<String>,
    pub path: String,
    pub time_zone: Option<String>,
    pub language: Option<String>,
    pub properties: BTreeMap<String, String>,
    /// Each prepared statement's text, by its name.
    pub prepared: BTreeMap<String, String>,
    pub transaction: Option<String>,
    pub capabilities: Capabilities,
}

/// The changes that a client is able to apply, beyond those that all are.
#[derive(Debug, Clone, Copy, Default)]
pub struct Capabilities {
    pub path: bool,
    pub authorization: bool,
    pub transactions: bool,
}

#[derive(Debug, Clone)]
pub enum SessionChange {
    Catalog(String),
    Schema(String),
    Path(String),
    SetProperty {
        name: String,
        value: String,
    },
    ResetProperty(String),
    Prepare {
        name: String,
        sql: String,
    },
    Deallocate(String),
    /// The system role, `ALL` or `NONE`.
    Role(&'static str),
    SetAuthorization(String),
    ResetAuthorization,
    StartTransaction(String),
    EndTransaction,
}

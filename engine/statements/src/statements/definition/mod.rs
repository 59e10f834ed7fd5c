//! Statements that define schemas, tables and views.

mod properties;
mod table;

//! Trino's grammar: the syntax tree, its parser and its printer.
//!
//! Arriving: `parse_statement(&str) -> Result<Statement>`, `parse_expression`, `parse_type`,
//! `parse_statement_with_parameters(&str) -> Result<(Statement, usize)>`, and `Display` for the tree.

pub mod ast;

/// Runs one level of a recursion over the tree, on a new stack segment if the current one is nearly full.
pub fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 * 1024, 4 * 1024 * 1024, level)
}

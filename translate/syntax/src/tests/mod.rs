mod corpus;
mod limits;
mod trees;

use crate::ast::Statement;
use crate::parse_statement;

/// Checks that `statement` prints as text that parses back to it.
fn assert_round_trip(statement: &Statement, sql: &str) {
    let printed = statement.to_string();
    let again = parse_statement(&printed).unwrap_or_else(|error| panic!("{sql}\nprinted as {printed}\n{error}"));
    assert!(again == *statement, "{sql}\nprinted as {printed}\nwhich reads as {again}");
}

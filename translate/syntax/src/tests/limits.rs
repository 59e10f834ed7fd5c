//! Long and deep statements, on a test thread's 2 MiB stack.

use std::hash::{BuildHasher, RandomState};

use super::assert_round_trip;
use crate::ast::{ExprKind, QueryBodyKind, Statement};
use crate::{MAX_DEPTH, parse_expression, parse_statement};

/// A statement is `before`, `opening` many times, `core`, `closing` as many times, and `after`.
const SHAPES: [[&str; 5]; 24] = [
    ["SELECT ", "(", "1", ")", ""],
    ["SELECT ", "", "1", " + 1", ""],
    ["SELECT ", "(", "1", " + 1 + 1 + 1 + 1)", ""],
    ["SELECT ", "NOT ", "a", "", ""],
    ["SELECT ", "+", "a", "", ""],
    ["SELECT ", "", "a", ".b[1]", ""],
    ["SELECT ", "", "a", " AT LOCAL", ""],
    ["SELECT ", "x -> ", "x", "", ""],
    ["SELECT ", "f(", "1", ")", ""],
    ["SELECT ", "trim(", "a", ")", ""],
    ["SELECT ", "(a OR b AND 1 = ", "1", ")", ""],
    ["SELECT ", "f() OVER (ROWS ", "1", " PRECEDING)", ""],
    ["SELECT ", "CASE a WHEN > ", "1", " THEN 1 END", ""],
    ["SELECT ", "(SELECT ", "1", ")", ""],
    ["SELECT CAST(a AS ", "ROW(a ", "int", ")", ")"],
    ["SELECT CAST(a AS ", "", "int", " ARRAY", ")"],
    ["SELECT * FROM ", "(SELECT * FROM ", "t", ") t", ""],
    ["SELECT * FROM ", "", "t", " JOIN t ON true", ""],
    ["SELECT * FROM ", "", "t", ", t", ""],
    ["SELECT * FROM t MATCH_RECOGNIZE (PATTERN (", "(a | b ", "c", ")+", ") DEFINE a AS true)"],
    ["", "WITH t AS (", "TABLE t", ") TABLE t", ""],
    ["", "", "TABLE t", " UNION TABLE t EXCEPT TABLE t", ""],
    ["WITH FUNCTION f() RETURNS int ", "BEGIN ", "RETURN 1", "; END", " SELECT 1"],
    ["", "EXPLAIN ", "SELECT 1", "", ""],
];

#[test]
fn the_deepest_trees_are_safe_to_use_and_deeper_ones_are_refused() {
    for [before, opening, core, closing, after] in SHAPES {
        let text = |times: usize| format!("{before}{}{core}{}{after}", opening.repeat(times), closing.repeat(times));
        let error = parse_statement(&text(10 * MAX_DEPTH)).err().unwrap_or_else(|| panic!("{}", text(1)));
        assert!(error.message().starts_with("statement is too large"), "{}: {error}", text(1));

        let deepest = Vec::from_iter(1..=MAX_DEPTH).partition_point(|&times| parse_statement(&text(times)).is_ok());
        assert!(deepest >= if opening == "EXPLAIN " { 40 } else { MAX_DEPTH / 6 }, "{}: {deepest}", text(1));
        let statement = parse_statement(&text(deepest)).unwrap();
        let (copy, hasher) = (statement.clone(), RandomState::new());
        assert!(copy == statement && hasher.hash_one(&copy) == hasher.hash_one(&statement));
        assert_eq!(copy.to_string(), statement.to_string());
        assert_round_trip(&parse_statement(&text(deepest / 3)).unwrap(), &text(1));
    }
}

#[test]
fn long_lists_and_chains_are_flat() {
    let list = parse_expression(&format!("a IN (0{})", ", 1".repeat(100_000))).unwrap();
    assert_eq!(list.children().len(), 100_002);

    let chain = parse_expression(&format!("a{}", " OR a + 1 = 2".repeat(20_000))).unwrap();
    assert!(matches!(chain.kind, ExprKind::Or(terms) if terms.len() == 20_001));

    let union = parse_statement(&format!("SELECT 1{}", " UNION ALL SELECT 1 FROM a, b".repeat(5000))).unwrap();
    let Statement::Query(root) = union else { panic!("not a query") };
    assert!(matches!(root.query.body.kind, QueryBodyKind::SetOperation(union) if union.operands.len() == 5001));
}

//! `LIKE` on a keyword.

use lakegate_connector::Expr;
use serde_json::json;

use super::Clause;
use super::values::{Doubts, MAX_PATTERN_BYTES, Target};

/// Each one multiplies the states of the server's automaton.
const MAX_WILDCARDS: usize = 8;

pub(super) fn translate(target: &Target<'_>, pattern: &Expr, escape: Option<&Expr>, outcome: bool) -> Option<Clause> {
    let pattern = pattern.as_literal()?.as_str()?;
    let escape = match escape {
        Some(escape) => Some(escape.as_literal()?.as_str()?.parse().ok()?),
        None => None,
    };
    let (pieces, exact) = pieces(pattern, escape)?;
    let is_small = pattern.len() <= MAX_PATTERN_BYTES && pieces.len() <= MAX_WILDCARDS + 1;
    if !is_small || target.is_id() || target.indexing.normalized || !(exact || outcome) {
        return None;
    }
    let matching = match pieces.as_slice() {
        [whole] => target.leaf("term", whole.as_str().into()),
        [start, end] if start.is_empty() && end.is_empty() => target.exists(),
        [start, end] if end.is_empty() => target.leaf("prefix", start.as_str().into()),
        pieces => {
            let quoted = pieces.iter().map(|piece| piece.replace('\\', r"\\").replace('*', r"\*").replace('?', r"\?"));
            target.leaf("wildcard", quoted.collect::<Vec<_>>().join("*").into())
        }
    };
    let clause = match (outcome, exact) {
        (true, true) => matching,
        (true, false) => matching.inexact(),
        // The first holds even if a server has no complement, which Lucene 10 deprecates.
        (false, _) => Clause::any(vec![Clause::all(vec![target.exists(), matching.not()]), unlike(target, &pieces)]),
    };
    Some(target.allowing_for(Doubts { unindexed: true, null_value: true }, clause))
}

/// The documents with a value that does not match. One that also has a matching value must be read, and so fail.
fn unlike(target: &Target<'_>, pieces: &[String]) -> Clause {
    let literal = |c: char| c.is_ascii_punctuation().then_some('\\').into_iter().chain([c]);
    let quoted: Vec<String> = pieces.iter().map(|piece| piece.chars().flat_map(literal).collect()).collect();
    target.leaf("regexp", json!({"value": format!("~({})", quoted.join(".*")), "flags": "COMPLEMENT"}))
}

/// The literal text around the wildcards, and whether those are all `%`. `None` if the pattern is invalid.
fn pieces(pattern: &str, escape: Option<char>) -> Option<(Vec<String>, bool)> {
    let (mut pieces, mut exact) = (vec![String::new()], true);
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            _ if Some(character) == escape => {
                let escaped = characters.next().filter(|next| matches!(next, '%' | '_') || *next == character)?;
                pieces.last_mut()?.push(escaped);
            }
            '%' | '_' => {
                exact &= character == '%';
                if pieces.len() == 1 || !pieces.last()?.is_empty() {
                    pieces.push(String::new());
                }
            }
            _ => pieces.last_mut()?.push(character),
        }
    }
    Some((pieces, exact))
}

//! Keeps the secrets of statements that connect to sources out of what is shown of them.
//!
//! A misspelt name or a stray quote can put a password anywhere, so this does not look for it. All but the leading
//! words of such a statement are hidden.

use lakegate_types::{Error, Location};

use crate::lexer::{Kind, Token, tokenize_leniently};
use crate::parse_statement;

/// What is shown in place of a secret.
pub const HIDDEN: &str = "***";

const OBJECTS: [&str; 3] = ["CATALOG", "RESOURCE", "EXTERNAL"];
const ROW_STATEMENTS: [&str; 9] = ["SELECT", "WITH", "VALUES", "TABLE", "(", "INSERT", "UPDATE", "DELETE", "MERGE"];
/// Text without any of these is spared a second pass through the lexer.
const HINTS: [&str; 9] =
    ["catalog", "resource", "external", "execute", "passw", "secret", "credential", "token", "://"];

/// The text to show for `sql`, if it may hold a secret. `prepared` gives the text of a prepared statement.
pub fn without_secrets<'a>(sql: &str, prepared: &dyn Fn(&str) -> Option<&'a str>) -> Option<String> {
    let lower = sql.to_ascii_lowercase();
    if !HINTS.iter().any(|hint| lower.contains(hint)) {
        return None;
    }
    let tokens = tokenize_leniently(sql);
    let executes_secrets = tokens.windows(2).any(|pair| match pair {
        [execute, name] if is(execute, "EXECUTE") => {
            prepared(&unquoted(name)).is_some_and(|text| holds_secrets(text, &tokenize_leniently(text)))
        }
        _ => false,
    });
    if let Some((before, inner)) = immediate_text(&tokens) {
        let inner_tokens = tokenize_leniently(&inner);
        // Text within that text is not unwrapped, as that could go on for long.
        if holds_secrets(&inner, &inner_tokens) || immediate_text(&inner_tokens).is_some() {
            return Some(format!("{} '{}'", spelt(before), abridged(&inner_tokens)));
        }
    }
    (executes_secrets || holds_secrets(sql, &tokens)).then(|| abridged(&tokens))
}

/// A syntax error in `sql` that quotes no secret.
pub(crate) fn error_without_secrets(sql: &str, error: Error) -> Error {
    let tokens = tokenize_leniently(sql);
    // Its arguments may be those of a statement that connects.
    let executes = leading_words(&tokens).iter().take_while(|word| !is(word, "TABLE")).any(|word| is(word, "EXECUTE"));
    let Some(location) = error
        .location()
        .filter(|_| executes || immediate_text(&tokens).is_some() || connects(&tokens) || sets_properties(&tokens))
    else {
        return error;
    };
    // Locations are all equal to `==`.
    let is_here = |Location { line, column }| (line, column) == (location.line, location.column);
    let mut hidden = tokens.iter().skip(leading_words(&tokens).len());
    if hidden.find(|token| is_here(token.location)).is_none_or(|token| is_any(token, &["(", ")", ",", ";", "="])) {
        return error;
    }
    let message = match error.message().rsplit_once(". Expecting: ") {
        Some((_, expected)) => format!("mismatched input '{HIDDEN}'. Expecting: {expected}"),
        None => error.message().split(": ").next().unwrap_or_default().into(),
    };
    Error::new(error.code(), message).at(location)
}

fn holds_secrets(sql: &str, tokens: &[Token]) -> bool {
    connects(tokens) || (sets_properties(tokens) && parse_statement(sql).is_err())
}

/// Anywhere in the text, which may be a whole script.
fn connects(tokens: &[Token]) -> bool {
    let mut pairs = tokens.array_windows();
    pairs.any(|[verb, object]| is_any(verb, &["CREATE", "ALTER", "REPLACE"]) && is_any(object, &OBJECTS))
}

/// How a statement that connects still looks when its leading words are misspelt.
fn sets_properties(tokens: &[Token]) -> bool {
    let is_property = |[name, sign]: &[Token; 2]| matches!(name.kind, Kind::Quoted | Kind::String) && is(sign, "=");
    !tokens.first().is_some_and(|first| is_any(first, &ROW_STATEMENTS)) && tokens.array_windows().any(is_property)
}

/// The words before the text of an `EXECUTE IMMEDIATE`, and that text.
fn immediate_text<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<(&'t [Token<'a>], String)> {
    let is_start = |pair: &[Token]| matches!(pair, [first, second] if is(first, "EXECUTE") && is(second, "IMMEDIATE"));
    let (before, after) = tokens.split_at_checked(tokens.windows(2).position(is_start)? + 2)?;
    Some((leading_words(before), unquoted(after.first()?)))
}

/// The keywords and names that start a statement.
fn leading_words<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let is_shown = |position: usize, token: &Token| {
        let follows = |back: usize, words: &[&str]| {
            position.checked_sub(back).and_then(|at| tokens.get(at)).is_some_and(|earlier| is_any(earlier, words))
        };
        match token.kind {
            _ if follows(1, &["WITH", "PROPERTIES", "COMMENT"]) || follows(2, &["USING"]) => false,
            _ if follows(1, &["USING"]) && !follows(3, &["CATALOG", "EXISTS"]) => false,
            Kind::Word | Kind::Reserved => true,
            Kind::Quoted | Kind::Backquoted | Kind::String => {
                follows(1, &["CATALOG", "RESOURCE", "TABLE", "EXISTS", "."])
            }
            _ => is(token, "."),
        }
    };
    let count = tokens.iter().enumerate().take_while(|(position, token)| is_shown(*position, token)).count();
    tokens.get(..count).unwrap_or_default()
}

fn abridged(tokens: &[Token]) -> String {
    let shown = leading_words(tokens);
    if shown.len() == tokens.len() { spelt(shown) } else { format!("{} {HIDDEN}", spelt(shown)) }
}

fn spelt(tokens: &[Token]) -> String {
    tokens.iter().map(|token| token.text).collect::<Vec<_>>().join(" ").replace(" . ", ".")
}

/// Good enough to find words in: escapes stay as they are.
fn unquoted(token: &Token) -> String {
    let Some(start) = token.text.find(['\'', '"', '$']) else { return token.text.into() };
    let (quote, rest) = token.text.split_at(start).1.split_at(1);
    rest.strip_suffix(quote).unwrap_or(rest).replace(&quote.repeat(2), quote)
}

fn is(token: &Token, word: &str) -> bool {
    token.text.eq_ignore_ascii_case(word)
}

fn is_any(token: &Token, words: &[&str]) -> bool {
    words.iter().any(|word| is(token, word))
}

//! Which parts of a property's value are secret.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;
use lakegate_syntax::HIDDEN;
use lakegate_types::Error;

use super::PropertyTexts;

/// A property, or a URL's parameter, is secret if its name has one of these.
const SECRET_WORDS: [&str; 8] = ["pass", "pwd", "secret", "token", "credential", "key", "header", "sig"];
/// Hiding a shorter secret wherever it occurs would garble a message, and so give the secret away.
const SHORTEST_SCRUBBED: usize = 5;

pub(crate) fn shown_value(name: &str, value: &str) -> String {
    let mut shown = value.to_owned();
    for part in secret_parts(name, value).into_iter().rev() {
        shown.replace_range(part, HIDDEN);
    }
    shown
}

/// The error without the secrets of `properties`, in case a source or a library has quoted one.
pub(crate) fn scrubbed(error: &Error, properties: &PropertyTexts) -> Error {
    let secrets = properties
        .iter()
        .flat_map(|(name, value)| secret_parts(name, value).into_iter().filter_map(|part| value.get(part)))
        .filter(|secret| secret.len() >= SHORTEST_SCRUBBED)
        .sorted_by_key(|secret| Reverse(secret.len()));
    Error::new(
        error.code(),
        secrets.fold(error.message().to_owned(), |message, secret| message.replace(secret, HIDDEN)),
    )
}

fn is_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_switch = name.ends_with("enabled") || name == "allowpublickeyretrieval" || name == "enable_keyword_sniff";
    !is_switch && SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// In order, and apart.
fn secret_parts(name: &str, value: &str) -> Vec<Range<usize>> {
    if is_secret(name) {
        return std::iter::once(0..value.len()).collect();
    }
    let Some(start) = value.find("://").map(|at| at + 3).or(value.starts_with("jdbc:").then_some(5)) else {
        return Vec::new();
    };
    let (address, parameters) = value.split_at(value.find(['?', ';']).unwrap_or(value.len()));
    let mut parts = Vec::from_iter(address.rfind('@').filter(|end| start < *end).map(|end| start..end));
    let mut offset = address.len() + 1;
    for parameter in parameters.get(1..).into_iter().flat_map(|parameters| parameters.split('&')) {
        let end = offset + parameter.len();
        match parameter.split_once('=') {
            Some((name, _)) if is_secret(name) || parameter.contains(';') => parts.push(offset + name.len() + 1..end),
            Some(_) => {}
            // The rest of a password whose `&` was not escaped.
            None => parts.push(offset..end),
        }
        offset = end + 1;
    }
    parts
}

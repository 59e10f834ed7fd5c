//! Finds the secrets that a statement spells out.

use super::tokens::{Token, tokens};

/// Parts of the names, less their punctuation, of properties that hold secrets.
const SECRET_NAMES: [&str; 10] = [
    "password",
    "passwd",
    "secret",
    "token",
    "credential",
    "accesskey",
    "apikey",
    "privatekey",
    "jsonkey",
    "sharedkey",
];

/// The quoted texts, with their quotes, that are a catalog's property, a secret's value, or a URL with a password.
pub(crate) fn secrets(sql: &str) -> Vec<String> {
    let defines_catalog = tokens(sql).take(8).any(|token| token.is_any(&["CREATE", "ALTER"]))
        && tokens(sql).take(8).any(|token| token.is_any(&["CATALOG", "RESOURCE"]));
    let (mut found, mut name, mut assigns) = (Vec::new(), Token { text: "", offset: 0 }, false);
    for token in tokens(sql) {
        if token.is("=") || (assigns && token.is(">")) {
            assigns = true;
            continue;
        }
        if token.text.starts_with(['\'', '"']) {
            if (assigns && (defines_catalog || is_secret_name(name.text))) || holds_password(token.text) {
                found.push(token.text.to_owned());
            }
            // The text of an `EXECUTE IMMEDIATE`.
            if let Some(inner) = token.text.strip_prefix('\'').filter(|_| name.is("IMMEDIATE")) {
                found.extend(secrets(&inner.replace("''", "'")).iter().map(|secret| secret.replace('\'', "''")));
            }
        }
        (name, assigns) = (token, false);
    }
    found
}

fn is_secret_name(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    SECRET_NAMES.iter().any(|part| letters.contains(part))
}

fn holds_password(text: &str) -> bool {
    let Some((_, rest)) = text.split_once("://") else { return false };
    let user = rest.split('/').next().and_then(|authority| authority.rsplit_once('@'));
    user.is_some_and(|(user, _)| user.contains(':'))
        || rest
            .split(['?', '&', ';'])
            .skip(1)
            .filter_map(|pair| pair.split_once('='))
            .any(|(name, _)| is_secret_name(name))
}

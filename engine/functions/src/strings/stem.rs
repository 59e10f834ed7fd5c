//! `word_stem`. Trino's Snowball rules are newer than those of `rust_stemmers` and older than those of `frostem`, which
//! serves the languages that have not changed since. For the others, Trino's changes are made up for here, and the
//! words for which that is not possible are refused.

use std::borrow::Cow;

use lakegate_types::{Result, bail};
use rust_stemmers::{Algorithm, Stemmer};

use crate::Registry;
use crate::kernel::{Rest, writing};

pub(super) fn register(registry: &mut Registry) {
    for language in ["", ", varchar(2)"] {
        registry.add(format!("word_stem(varchar(x){language}) -> varchar(x)"), writing(stem));
    }
}

fn unchanged_algorithm(language: &str) -> Option<frostem::Algorithm> {
    use frostem::Algorithm::*;
    Some(match language {
        "ca" => Catalan,
        "da" => Danish,
        "eu" => Basque,
        "hy" => Armenian,
        "ir" => Irish,
        "lt" => Lithuanian,
        "ro" => Romanian,
        _ => return None,
    })
}

fn algorithm(language: &str) -> Result<Algorithm> {
    Ok(match language {
        "de" => Algorithm::German,
        "en" => Algorithm::English,
        "es" => Algorithm::Spanish,
        "fi" => Algorithm::Finnish,
        "fr" => Algorithm::French,
        "hu" => Algorithm::Hungarian,
        "it" => Algorithm::Italian,
        "nl" => Algorithm::Dutch,
        "no" => Algorithm::Norwegian,
        "pt" => Algorithm::Portuguese,
        "ru" => Algorithm::Russian,
        "sv" => Algorithm::Swedish,
        "tr" => {
            bail!(NotSupported, "word_stem does not support '{language}'")
        }
        _ => bail!(InvalidFunctionArgument, "Unknown stemmer language: {language}"),
    })
}

fn needs_newer_rules(word: &str, algorithm: Algorithm) -> bool {
    match algorithm {
        Algorithm::Finnish => !word.chars().all(|letter| matches!(letter, 'a'..='z' | 'ä' | 'ö')),
        Algorithm::French => word.contains(['ë', 'ï', 'H']),
        Algorithm::German => ["ae", "oe", "ue", "system"].iter().any(|part| word.contains(part)),
        Algorithm::Swedish => word.contains("öst"),
        _ => false,
    }
}

fn stem(word: &str, mut language: Rest<&str>, out: &mut String) -> Result<()> {
    let language = language.next().unwrap_or("en");
    if let Some(algorithm) = unchanged_algorithm(language) {
        out.push_str(&frostem::Stemmer::new(algorithm).stem(word));
        return Ok(());
    }
    let algorithm = algorithm(language)?;
    if needs_newer_rules(word, algorithm) {
        bail!(NotSupported, "word_stem does not support the spelling of '{word}' in '{language}'");
    }
    let word = if algorithm == Algorithm::Russian { word.replace('ё', "е").into() } else { Cow::from(word) };
    out.push_str(&Stemmer::create(algorithm).stem(&word));
    // `added` is from `add`, though `hopped` is from `hop`.
    if let (Algorithm::English, [b'a' | b'e' | b'o', second, third, ..], 2) = (algorithm, word.as_bytes(), out.len())
        && second == third
        && b"bdfgmnprt".contains(third)
    {
        out.push((*third).into());
    }
    Ok(())
}

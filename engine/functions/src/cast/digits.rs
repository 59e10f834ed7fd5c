//! The digits of other scripts, which Java reads in integers and decimals, but not in doubles.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicodeRange, HirKind};

/// Runs of decimal digits, each from zero up. Java reads UTF-16 units, so it knows none past U+FFFF.
static DIGITS: LazyLock<Vec<ClassUnicodeRange>> =
    LazyLock::new(|| match regex_syntax::parse(r"[\d&&[\x00-\uFFFF]]").map(|digits| digits.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => class.ranges().to_vec(),
        _ => Vec::new(),
    });

/// The text with its decimal digits in ASCII.
#[inline]
pub fn ascii_digits(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.chars().map(|one| ascii_digit(one).unwrap_or(one)).collect() }
}

fn ascii_digit(character: char) -> Option<char> {
    let run = DIGITS.iter().find(|run| (run.start()..=run.end()).contains(&character))?;
    char::from_digit((u32::from(character) - u32::from(run.start())) % 10, 10)
}

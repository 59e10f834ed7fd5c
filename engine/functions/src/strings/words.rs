//! How texts compare as words: distances, sounds and check digits.

use itertools::{EitherOrBoth, Itertools};
use lakegate_types::{Result, bail};

use crate::Registry;
use crate::kernel::{rows, writing};

/// Trino's limit on the table of a Levenshtein distance.
const MAX_DISTANCE_CELLS: usize = 1_000_000;

pub(super) fn register(registry: &mut Registry) {
    let (mut letters, mut distances) = (Vec::new(), Vec::new());
    registry.add(
        "levenshtein_distance(varchar(x), varchar(y)) -> bigint",
        rows(move |left: &str, right: &str| levenshtein(left, right, &mut letters, &mut distances)),
    );
    registry.add("hamming_distance(varchar(x), varchar(y)) -> bigint", rows(hamming));
    registry.add("soundex(varchar) -> varchar(4)", writing(soundex));
    registry.add("luhn_check(varchar) -> boolean", rows(luhn_check));
}

fn levenshtein(left: &str, right: &str, letters: &mut Vec<char>, distances: &mut Vec<u32>) -> Result<i64> {
    let mut both = [left, right].map(|text| (text.chars().count(), text));
    both.sort_by_key(|(length, _)| *length);
    let [(short_length, short), (long_length, long)] = both;
    if long_length * short_length.saturating_sub(1) > MAX_DISTANCE_CELLS {
        bail!(InvalidFunctionArgument, "The combined inputs for Levenshtein distance are too large");
    }
    letters.clear();
    letters.extend(short.chars());
    distances.clear();
    distances.extend(1..=short_length as u32);
    let mut last = 0;
    for (letter, done) in long.chars().zip(0..) {
        let mut diagonal = done;
        last = done + 1;
        for (above, &other) in distances.iter_mut().zip(letters.iter()) {
            last = (diagonal + u32::from(letter != other)).min(*above + 1).min(last + 1);
            diagonal = std::mem::replace(above, last);
        }
    }
    Ok(last.into())
}

fn hamming(left: &str, right: &str) -> Result<i64> {
    left.chars().zip_longest(right.chars()).try_fold(0, |distance, pair| match pair {
        EitherOrBoth::Both(left, right) => Ok(distance + i64::from(left != right)),
        _ => bail!(InvalidFunctionArgument, "The input strings to hamming_distance function must have the same length"),
    })
}

fn soundex(text: &str, out: &mut String) -> Result<()> {
    let mut last_code = None;
    for letter in text.chars().filter(|letter| letter.is_alphabetic()).flat_map(char::to_uppercase) {
        let code = match letter {
            _ if out.len() == 4 => break,
            'H' | 'W' if !out.is_empty() => continue,
            'B' | 'F' | 'P' | 'V' => Some('1'),
            'C' | 'G' | 'J' | 'K' | 'Q' | 'S' | 'X' | 'Z' => Some('2'),
            'D' | 'T' => Some('3'),
            'L' => Some('4'),
            'M' | 'N' => Some('5'),
            'R' => Some('6'),
            'A'..='Z' => None,
            _ => bail!(InvalidFunctionArgument, "The character is not mapped: {letter}"),
        };
        out.extend(if out.is_empty() { Some(letter) } else { code.filter(|_| code != last_code) });
        last_code = code;
    }
    if !out.is_empty() {
        out.push_str(&"0000"[out.len()..]);
    }
    Ok(())
}

fn luhn_check(digits: &str) -> Result<bool> {
    let mut sum = 0;
    for (letter, factor) in digits.chars().rev().zip([1, 2].into_iter().cycle()) {
        let Some(digit) = letter.to_digit(10) else {
            bail!(InvalidFunctionArgument, "Input contains non-digit character")
        };
        sum = (sum + digit * factor % 10 + digit * factor / 10) % 10;
    }
    Ok(sum == 0 && !digits.is_empty())
}

//! JSON strings.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt::Write;

/// What stands between the quotes of a valid string.
#[derive(Debug, Clone, Copy)]
pub struct Quoted<'a> {
    pub(crate) raw: &'a str,
    pub(crate) has_escapes: bool,
}

impl<'a> Quoted<'a> {
    /// A string without quotes, backslashes or control characters.
    pub fn plain(raw: &'a str) -> Self {
        Self { raw, has_escapes: false }
    }

    #[inline]
    pub fn text(self) -> Cow<'a, str> {
        if !self.has_escapes {
            return Cow::Borrowed(self.raw);
        }
        // Java encodes half a surrogate pair as a question mark.
        Cow::Owned(char::decode_utf16(self.units()).map(|letter| letter.unwrap_or('?')).collect())
    }

    #[inline]
    pub fn is(self, text: &str) -> bool {
        if self.has_escapes { self.units().eq(text.encode_utf16()) } else { self.raw == text }
    }

    /// Java's order, which is that of UTF-16.
    pub fn order(self, other: Self) -> Ordering {
        if !self.has_escapes && !other.has_escapes && self.raw.is_ascii() {
            return self.raw.cmp(other.raw);
        }
        self.units().cmp(other.units())
    }

    fn units(self) -> impl Iterator<Item = u16> + 'a {
        let mut units = self.raw.encode_utf16();
        std::iter::from_fn(move || {
            let unit = units.next()?;
            if unit != u16::from(b'\\') {
                return Some(unit);
            }
            Some(match units.next()? as u8 {
                b'b' => 0x08,
                b't' => 0x09,
                b'n' => 0x0A,
                b'f' => 0x0C,
                b'r' => 0x0D,
                b'u' => {
                    let digits = units.by_ref().take(4).filter_map(|digit| char::from(digit as u8).to_digit(16));
                    digits.fold(0, |unit, digit| unit << 4 | digit as u16)
                }
                itself => itself.into(),
            })
        })
    }

    pub(crate) fn write(self, out: &mut String, escapes_pairs: bool) {
        out.push('"');
        if self.has_escapes || (escapes_pairs && self.raw.bytes().fold(false, |any, byte| any | (byte >= 0xF0))) {
            for letter in char::decode_utf16(self.units()) {
                match letter {
                    Ok(letter) => write_letter(out, letter, escapes_pairs),
                    Err(half) => write_unit(out, half.unpaired_surrogate()),
                }
            }
        } else {
            out.push_str(self.raw);
        }
        out.push('"');
    }
}

/// Writes `text` in quotes.
pub fn write_string(out: &mut String, text: &str) {
    write_quoted(out, text, true);
}

/// With `escapes_pairs`, a character that takes two units of UTF-16 is written as two escapes.
pub fn write_quoted(out: &mut String, text: &str, escapes_pairs: bool) {
    let is_special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\') | (byte >= 0xF0);
    out.push('"');
    if text.bytes().fold(false, |any, byte| any | is_special(byte)) {
        text.chars().for_each(|letter| write_letter(out, letter, escapes_pairs));
    } else {
        out.push_str(text);
    }
    out.push('"');
}

fn write_letter(out: &mut String, letter: char, escapes_pairs: bool) {
    match letter {
        '"' | '\\' => out.extend(['\\', letter]),
        '\x08' => out.push_str("\\b"),
        '\t' => out.push_str("\\t"),
        '\n' => out.push_str("\\n"),
        '\x0C' => out.push_str("\\f"),
        '\r' => out.push_str("\\r"),
        _ if letter < ' ' || (escapes_pairs && letter.len_utf16() == 2) => {
            letter.encode_utf16(&mut [0; 2]).iter().for_each(|&unit| write_unit(out, unit));
        }
        _ => out.push(letter),
    }
}

fn write_unit(out: &mut String, unit: u16) {
    _ = write!(out, "\\u{unit:04X}");
}

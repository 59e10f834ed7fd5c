//! Reading a pattern's characters and the escapes that stand for one.

use lakegate_types::{Error, Result, error};

pub(super) fn invalid(problem: &str) -> Error {
    error!(InvalidFunctionArgument, "Invalid regular expression: {problem}")
}

/// What is left of a pattern.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    pub(super) fn peek(&self) -> Option<char> {
        self.0.chars().next()
    }

    pub(super) fn next(&mut self) -> Option<char> {
        let letter = self.peek()?;
        self.0 = &self.0[letter.len_utf8()..];
        Some(letter)
    }

    pub(super) fn eat(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    /// Moves past the next `end`, and answers with what stood before it.
    pub(super) fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.0.split_once(end)?;
        self.0 = after;
        Some(before)
    }

    /// Reads up to `most` digits, if there is at least one.
    pub(super) fn number(&mut self, radix: u32, most: usize) -> Option<u32> {
        let length = self.0.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        let (digits, rest) = self.0.split_at(length);
        self.0 = rest;
        (length > 0).then(|| u32::from_str_radix(digits, radix).unwrap_or(u32::MAX))
    }

    /// The code point that the text after a backslash stands for. A letter with no meaning stands for itself.
    pub(super) fn escaped_code(&mut self) -> Result<u32> {
        let mut braced = *self;
        if braced.eat("x{")
            && let Some(code) = braced.number(16, 8)
            && braced.eat("}")
        {
            *self = braced;
            return Ok(code);
        }
        if let Some(byte) = self.byte() {
            return self.rest_of_utf8(byte);
        }
        Ok(match self.next().ok_or_else(|| invalid("it ends with a backslash"))? {
            'u' if !self.0.is_empty() => self.number(16, 4).unwrap_or(0),
            'c' => match self.next().ok_or_else(|| invalid("it ends with \\c"))? {
                '?' => 0x7f,
                letter => letter as u32 & 0x9f,
            },
            'a' => 0x07,
            'b' => 0x08,
            't' => 0x09,
            'n' => 0x0a,
            'v' => 0x0b,
            'f' => 0x0c,
            'r' => 0x0d,
            'e' => 0x1b,
            letter => letter as u32,
        })
    }

    /// Hexadecimal and octal escapes name bytes, not code points.
    fn byte(&mut self) -> Option<u8> {
        let byte = if self.0.len() > 1 && self.eat("x") { self.number(16, 2).unwrap_or(0) } else { self.number(8, 3)? };
        Some(byte as u8)
    }

    fn rest_of_utf8(&mut self, first: u8) -> Result<u32> {
        if first.is_ascii() {
            return Ok(first.into());
        }
        let mut bytes = vec![first];
        bytes.extend((1..first.leading_ones()).map_while(|_| self.eat("\\").then(|| self.byte())?));
        match str::from_utf8(&bytes).ok().and_then(|text| text.chars().next()) {
            Some(letter) => Ok(letter.into()),
            None => Err(error!(
                NotSupported,
                "In a regular expression, \\x{first:02X} is a byte of UTF-8; write \\x{{{first:02X}}} for the character"
            )),
        }
    }
}

//! Reading a pattern's characters and the escapes that stand for one.

use lakegate_types::{Error, Result, error};

pub(super) fn invalid(problem: &str) -> Error {
    error!(InvalidFunctionArgument, "Invalid regular expression: {problem}")
}

#[derive(Clone, Copy)]
pub(super) enum Code {
    Point(u32),
    /// A byte beyond ASCII that is no whole character.
    Byte(u8),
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

    /// What the text after a backslash stands for. A letter with no meaning stands for itself.
    pub(super) fn escaped_code(&mut self) -> Result<Code> {
        let mut braced = *self;
        if braced.eat("x{")
            && let Some(code) = braced.number(16, 8)
            && braced.eat("}")
        {
            *self = braced;
            return Ok(Code::Point(code));
        }
        if let Some(byte) = self.byte() {
            return Ok(self.rest_of_utf8(byte));
        }
        Ok(Code::Point(match self.next().ok_or_else(|| invalid("it ends with a backslash"))? {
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
        }))
    }

    /// Hexadecimal and octal escapes name bytes, not code points.
    fn byte(&mut self) -> Option<u8> {
        let byte = if self.0.len() > 1 && self.eat("x") { self.number(16, 2).unwrap_or(0) } else { self.number(8, 3)? };
        Some(byte as u8)
    }

    /// The character that this byte and the next escapes spell in UTF-8, or else the byte alone.
    fn rest_of_utf8(&mut self, first: u8) -> Code {
        let (mut rest, mut bytes) = (*self, vec![first]);
        bytes.extend((1..first.leading_ones()).map_while(|_| rest.eat("\\").then(|| rest.byte())?));
        let Some(letter) = str::from_utf8(&bytes).ok().and_then(|text| text.chars().next()) else {
            return Code::Byte(first);
        };
        *self = rest;
        Code::Point(letter.into())
    }
}

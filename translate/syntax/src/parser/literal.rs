//! Strings, numbers and other literals.

use lakegate_types::{Result, bail, error};

use super::{Parser, strip};
use crate::ast::{Ident, IntervalField, Literal};
use crate::lexer::{Kind, radix_of_prefix};

impl Parser<'_> {
    pub(super) fn eat_literal(&mut self) -> Result<Option<Literal>> {
        let location = self.location();
        let literal = match self.kind(0) {
            _ if self.starts_number() => self.number()?,
            Kind::String | Kind::UnicodeString => Literal::String(self.string()?),
            Kind::Binary => Literal::Binary(decode_hex(strip(self.advance().text, 2, 1)).map_err(|e| e.at(location))?),
            Kind::Reserved if self.is_any(0, &["NULL", "TRUE", "FALSE"]) => {
                self.advance().text.to_ascii_lowercase().parse().map_or(Literal::Null, Literal::Boolean)
            }
            Kind::Word if self.starts_interval() => self.interval()?,
            Kind::Word if self.is(0, "DOUBLE") && self.is(1, "PRECISION") && self.is_string(2) => {
                self.position += 2;
                let type_name = Ident { value: "double".into(), quoted: false, location };
                Literal::Typed { type_name, value: self.string()? }
            }
            Kind::Word if self.is(0, "X") && self.is_string(1) => {
                let message = "Spaces are not allowed between 'X' and the starting quote of a binary literal";
                return Err(error!(SyntaxError, "{message}").at(location));
            }
            _ if self.is_identifier(0) && self.is_string(1) => {
                Literal::Typed { type_name: self.identifier()?, value: self.string()? }
            }
            _ => return Ok(None),
        };
        Ok(Some(literal))
    }

    pub(super) fn starts_number(&self) -> bool {
        self.is_number(usize::from(self.is(0, "-")))
    }

    pub(super) fn number(&mut self) -> Result<Literal> {
        let location = self.location();
        let sign = if self.is(0, "-") { self.advance().text } else { "" };
        let token = self.advance();
        let digits = token.text.replace('_', "");
        let text = format!("{sign}{digits}");
        match token.kind {
            Kind::Decimal => Ok(Literal::Decimal(text)),
            Kind::Double => Ok(Literal::Double(text)),
            _ => {
                let value = magnitude(&digits).map(|magnitude| if sign.is_empty() { magnitude } else { -magnitude });
                match value.and_then(|value| i64::try_from(value).ok()) {
                    Some(value) => Ok(Literal::Integer { value, text }),
                    None => Err(error!(SyntaxError, "Invalid numeric literal: {text}").at(location)),
                }
            }
        }
    }

    /// An unsigned integer, such as a precision.
    pub(super) fn unsigned<T: TryFrom<i128>>(&mut self) -> Result<T> {
        if self.kind(0) != Kind::Integer {
            return Err(self.expecting("<integer>"));
        }
        let token = self.advance();
        magnitude(&token.text.replace('_', ""))
            .and_then(|value| T::try_from(value).ok())
            .ok_or_else(|| error!(SyntaxError, "Invalid numeric literal: {}", token.text).at(token.location))
    }

    pub(super) fn string(&mut self) -> Result<String> {
        if !self.is_string(0) {
            return Err(self.expecting("<string>"));
        }
        let token = self.advance();
        if token.kind == Kind::String {
            return Ok(unquote(token.text, 1));
        }
        let escape = if !self.eat("UESCAPE") {
            "\\".to_owned()
        } else if self.kind(0) == Kind::String {
            unquote(self.advance().text, 1)
        } else {
            return Err(self.expecting("<string>"));
        };
        decode_unicode(&unquote(token.text, 3), &escape).map_err(|error| error.at(token.location))
    }

    /// Without a field after its string, `INTERVAL` is a type's or a column's name.
    fn starts_interval(&self) -> bool {
        let string = 1 + usize::from(self.is_any(1, &["+", "-"]));
        let field = string + if self.is(string + 1, "UESCAPE") { 3 } else { 1 };
        self.is(0, "INTERVAL") && self.is_string(string) && self.is_keyword::<IntervalField>(field)
    }

    pub(super) fn interval(&mut self) -> Result<Literal> {
        self.expect("INTERVAL")?;
        let negative = !self.eat("+") && self.eat("-");
        Ok(Literal::Interval { negative, value: self.string()?, qualifier: self.interval_qualifier()? })
    }
}

fn magnitude(digits: &str) -> Option<i128> {
    match digits.as_bytes().get(..2).and_then(radix_of_prefix) {
        Some(radix) => i128::from_str_radix(digits.get(2..)?, radix).ok(),
        None => digits.parse().ok(),
    }
}

fn unquote(text: &str, opening: usize) -> String {
    strip(text, opening, 1).replace("''", "'")
}

fn decode_hex(text: &str) -> Result<Vec<u8>> {
    hex::decode(text.split_whitespace().collect::<String>()).map_err(|_| {
        if text.chars().all(|digit| digit.is_ascii_hexdigit() || digit.is_whitespace()) {
            error!(SyntaxError, "Binary literal must contain an even number of digits")
        } else {
            error!(SyntaxError, "Binary literal can only contain hexadecimal digits")
        }
    })
}

/// Resolves `\0041`, `\+01F600` and `\\`, where the backslash stands for `escape`.
fn decode_unicode(text: &str, escape: &str) -> Result<String> {
    let escape = match *escape.as_bytes() {
        [] => bail!(SyntaxError, "Empty Unicode escape character"),
        [byte] if byte.is_ascii_graphic() && !byte.is_ascii_hexdigit() && !b"\"+'".contains(&byte) => char::from(byte),
        _ => bail!(SyntaxError, "Invalid Unicode escape character: {escape}"),
    };
    let mut decoded = String::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        if character != escape || characters.next_if_eq(&escape).is_some() {
            decoded.push(character);
            continue;
        }
        let length = match characters.peek() {
            Some('+') => characters.next().map_or(0, |_| 6),
            Some(other) if !other.is_ascii_hexdigit() => bail!(SyntaxError, "Invalid hexadecimal digit: {other}"),
            _ => 4,
        };
        let digits: String = characters.by_ref().take(length).take_while(char::is_ascii_hexdigit).collect();
        if digits.len() < length {
            bail!(SyntaxError, "Incomplete escape sequence: {digits}");
        }
        let code = u32::from_str_radix(&digits, 16).unwrap_or(u32::MAX);
        match char::from_u32(code) {
            Some(character) => decoded.push(character),
            None if code <= 0xFFFF => bail!(
                SyntaxError,
                "Invalid escaped character: {digits}. Escaped character is a surrogate. Use '\\+123456' instead."
            ),
            None => bail!(SyntaxError, "Invalid escaped character: {digits}"),
        }
    }
    Ok(decoded)
}

//! Writes tokens as text without spaces.

use std::fmt::{self, Write};
use std::ops::Range;

use lakegate_types::text::write_java_float;

use crate::{Invalid, Quoted, Reader, Token};

/// Trino's functions write the same value in several ways.
#[derive(Debug, Clone, Copy)]
pub struct Style {
    keys: Keys,
    fractions: Fractions,
    /// Whether a character beyond U+FFFF becomes two `\u` escapes.
    escapes_pairs: bool,
}

/// Where keys are made unique, the last value wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Keys {
    AsWritten,
    Unique,
    Sorted,
}

#[derive(Debug, Clone, Copy)]
enum Fractions {
    AsWritten,
    Exact,
    Double,
}

impl Style {
    /// For text that is only read again.
    pub const VERBATIM: Self = Self { keys: Keys::AsWritten, fractions: Fractions::AsWritten, escapes_pairs: false };
    /// Of `json_parse`, literals and sources' columns.
    pub const CANONICAL: Self = Self { keys: Keys::Sorted, fractions: Fractions::Exact, escapes_pairs: true };
    /// Of `json_extract`.
    pub const EXTRACTED: Self = Self { keys: Keys::AsWritten, fractions: Fractions::Double, escapes_pairs: true };
    /// Of `json_array_get`, and of the `json` parts of a cast's result.
    pub const ELEMENT: Self = Self { keys: Keys::Unique, fractions: Fractions::Double, escapes_pairs: false };
    /// Of the SQL/JSON functions.
    pub const STANDARD: Self = Self { keys: Keys::Unique, fractions: Fractions::Double, escapes_pairs: true };
}

/// Keep one from value to value, for its buffers.
#[derive(Debug, Clone)]
pub struct Writer {
    style: Style,
    /// For each open object, where its members start in `members`; `None` for an array.
    open: Vec<Option<usize>>,
    members: Vec<Member>,
    scratch: String,
}

/// Places in the output.
#[derive(Debug, Clone)]
struct Member {
    key: Range<usize>,
    has_escapes: bool,
    /// From the key's opening quote to the end of the value.
    whole: Range<usize>,
}

impl Writer {
    pub fn new(style: Style) -> Self {
        Self { style, open: Vec::new(), members: Vec::new(), scratch: String::new() }
    }

    /// Rewrites a text that holds exactly one value.
    pub fn rewrite(&mut self, out: &mut String, text: &str) -> Result<(), Invalid> {
        let mut reader = Reader::new(text);
        let first = reader.token()?;
        self.copy(out, first, &mut reader)?;
        reader.finish()
    }

    /// Writes the value that `first`, the reader's last token, began.
    pub fn copy(&mut self, out: &mut String, first: Token, reader: &mut Reader) -> Result<(), Invalid> {
        self.open.clear();
        self.members.clear();
        self.push(out, first)?;
        while !self.open.is_empty() {
            self.push(out, reader.token()?)?;
        }
        Ok(())
    }

    /// Writes the next token of a valid value.
    pub fn push(&mut self, out: &mut String, token: Token) -> Result<(), Invalid> {
        if !self.open.is_empty() && !matches!(token, Token::End) && !out.ends_with(['[', '{', ':']) {
            out.push(',');
        }
        match token {
            Token::Null => out.push_str("null"),
            Token::Boolean(value) => out.push_str(if value { "true" } else { "false" }),
            Token::Integer(text) => out.push_str(if text == "-0" { "0" } else { text }),
            Token::Float(text) => match self.style.fractions {
                Fractions::AsWritten => out.push_str(text),
                Fractions::Exact => write_exact(out, text)?,
                Fractions::Double => write_float(out, text.parse::<f64>().map_err(|_| Invalid::Malformed)?),
            },
            Token::Text(text) => text.write(out, self.style.escapes_pairs),
            Token::Key(key) => {
                let start = out.len();
                key.write(out, self.style.escapes_pairs);
                if self.style.keys != Keys::AsWritten {
                    let has_escapes = key.has_escapes || out.len() - start != key.raw.len() + 2;
                    self.members.push(Member { key: start + 1..out.len() - 1, has_escapes, whole: start..start });
                }
                out.push(':');
            }
            Token::Array => {
                self.open.push(None);
                out.push('[');
            }
            Token::Object => {
                self.open.push(Some(self.members.len()));
                out.push('{');
            }
            Token::End => match self.open.pop().flatten() {
                Some(first) => {
                    self.arrange(out, first);
                    self.members.truncate(first);
                    out.push('}');
                }
                None => out.push(']'),
            },
        }
        Ok(())
    }

    /// Reorders the members from `first` on, which are the end of `out`.
    fn arrange(&mut self, out: &mut String, first: usize) {
        let key = |member: &Member| Quoted { raw: &out[member.key.clone()], has_escapes: member.has_escapes };
        let members = &mut self.members[first..];
        if members.is_sorted_by(|a, b| key(a).order(key(b)).is_lt()) {
            return;
        }
        let start = members[0].whole.start;
        members.iter_mut().rev().fold(out.len(), |end, member| {
            member.whole.end = end;
            member.whole.start - 1
        });
        members.sort_unstable_by(|a, b| key(a).order(key(b)).then(a.key.start.cmp(&b.key.start)));
        let mut last = 0;
        for index in 1..members.len() {
            if key(&members[last]).order(key(&members[index])).is_ne() {
                last += 1;
                members.swap(last, index);
            } else {
                members[last].whole = members[index].whole.clone();
            }
        }
        if self.style.keys == Keys::Unique {
            if last + 1 == members.len() {
                return;
            }
            members[..=last].sort_unstable_by_key(|member| member.key.start);
        }
        self.scratch.clear();
        self.scratch.extend(members[..=last].iter().flat_map(|member| [",", &out[member.whole.clone()]]));
        out.truncate(start);
        out.push_str(&self.scratch[1..]);
    }
}

/// Writes a `real` or a `double`. JSON has no NaN or infinity, so those are strings.
pub fn write_float<T: Copy + Into<f64> + fmt::UpperExp + fmt::Debug>(out: &mut String, value: T) {
    let quote = if value.into().is_finite() { "" } else { "\"" };
    out.push_str(quote);
    _ = write_java_float(out, value);
    out.push_str(quote);
}

/// Respells a valid number as Java's `BigDecimal` prints it: `1.50`, `1E+2`, `1E-7`.
pub fn write_exact(out: &mut String, number: &str) -> Result<(), Invalid> {
    let unsigned = number.trim_start_matches('-');
    if !unsigned.starts_with("0.0") && !unsigned.contains(['e', 'E']) {
        out.push_str(number);
        return Ok(());
    }
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let scale = fraction.len() as i64 - i64::from(exponent.parse::<i32>().map_err(|_| Invalid::Malformed)?);
    let digits = || whole.chars().chain(fraction.chars()).skip_while(|&digit| digit == '0');
    let count = digits().count() as i64;
    if count > 0 && number.starts_with('-') {
        out.push('-');
    }
    let (count, mut digits) = (count.max(1), digits().chain((count == 0).then_some('0')));
    let exponent = count - 1 - scale;
    let is_plain = scale >= 0 && exponent >= -6;
    let before_point = if is_plain { exponent + 1 } else { 1 };
    if before_point > 0 {
        out.extend(digits.by_ref().take(before_point as usize));
        out.push_str(if before_point < count { "." } else { "" });
    } else {
        out.push_str("0.");
        out.extend((before_point..0).map(|_| '0'));
    }
    out.extend(digits);
    if !is_plain {
        _ = write!(out, "E{exponent:+}");
    }
    Ok(())
}

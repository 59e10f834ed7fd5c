//! Cuts text into Trino's tokens.
//!
//! `sqlparser`'s tokenizer finds the words, quoted text, comments and white space. Its numbers, operators and
//! string prefixes are other dialects' (it reads `||/*` as a cube root, and fails on `x[1]._y`), so it is shown a
//! copy of the text with those masked, and they are read here by Trino's rules.

use lakegate_types::{Location, Result, error};
use sqlparser::dialect::Dialect;
use sqlparser::tokenizer::{self, Tokenizer};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// An unquoted identifier or a non-reserved word.
    Word,
    Reserved,
    Quoted,
    Backquoted,
    /// A word that starts with a digit, such as `1st`.
    DigitWord,
    String,
    UnicodeString,
    DollarString,
    Binary,
    Integer,
    Decimal,
    Double,
    /// An operator, or any character that starts no other token.
    Symbol,
    End,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Token<'a> {
    pub(crate) kind: Kind,
    /// As written, with any quotes.
    pub(crate) text: &'a str,
    pub(crate) offset: usize,
    pub(crate) location: Location,
}

/// Sorted, for binary search.
#[rustfmt::skip]
const RESERVED: [&str; 83] = [
    "ALTER", "AND", "AS", "AUTO", "BETWEEN", "BY", "CASE", "CAST", "CONSTRAINT", "CREATE", "CROSS", "CUBE",
    "CURRENT_CATALOG", "CURRENT_DATE", "CURRENT_PATH", "CURRENT_ROLE", "CURRENT_SCHEMA", "CURRENT_TIME",
    "CURRENT_TIMESTAMP", "CURRENT_USER", "DEALLOCATE", "DELETE", "DESCRIBE", "DISTINCT", "DROP", "ELSE", "END",
    "ESCAPE", "EXCEPT", "EXISTS", "EXTRACT", "FALSE", "FOR", "FROM", "FULL", "GROUP", "GROUPING", "HAVING", "IN",
    "INNER", "INSERT", "INTERSECT", "INTO", "IS", "JOIN", "JSON_ARRAY", "JSON_EXISTS", "JSON_OBJECT", "JSON_QUERY",
    "JSON_TABLE", "JSON_VALUE", "LEFT", "LIKE", "LISTAGG", "LOCALTIME", "LOCALTIMESTAMP", "NATURAL", "NORMALIZE",
    "NOT", "NULL", "ON", "OR", "ORDER", "OUTER", "OVERLAPS", "PREPARE", "RECURSIVE", "RIGHT", "ROLLUP", "SELECT",
    "SKIP", "TABLE", "THEN", "TRIM", "TRUE", "UESCAPE", "UNION", "UNNEST", "USING", "VALUES", "WHEN", "WHERE", "WITH",
];

const TWO_CHARACTER_SYMBOLS: [&str; 10] = ["<>", "!=", "<=", ">=", "||", "=>", "->", "::", "{-", "-}"];

/// Whether `word` must be quoted to serve as an identifier.
pub fn is_reserved(word: &str) -> bool {
    RESERVED.binary_search_by(|reserved| reserved.bytes().cmp(word.bytes().map(|b| b.to_ascii_uppercase()))).is_ok()
}

/// The tokens of `sql`, without the end marker, and the location just past the text.
pub(crate) fn tokenize(sql: &str) -> Result<(Vec<Token<'_>>, Location)> {
    let lexer = read(sql);
    let what = match lexer.rest().as_bytes().first() {
        None => return Ok((lexer.tokens, lexer.location)),
        Some(b'/') => "comment",
        Some(b'"' | b'`') => "quoted identifier",
        Some(_) => "string",
    };
    Err(error!(SyntaxError, "Unterminated {what}").at(lexer.location))
}

/// The tokens of any text. What is left unterminated is one last string.
pub(crate) fn tokenize_leniently(sql: &str) -> Vec<Token<'_>> {
    let mut lexer = read(sql);
    if !lexer.rest().is_empty() {
        lexer.push(Kind::String, lexer.rest().len());
    }
    lexer.tokens
}

/// Reads as far as it can. In StarRocks' `CREATE EXTERNAL` statements alone, a backslash escapes a quote.
fn read(sql: &str) -> Lexer<'_> {
    let lexer = read_masked(sql, &mask(sql));
    let is_external = |pair: &[Token]| {
        pair.iter().zip(["CREATE", "EXTERNAL"]).all(|(token, word)| token.text.eq_ignore_ascii_case(word))
    };
    if !sql.contains('\\') || !lexer.tokens.windows(2).any(is_external) {
        return lexer;
    }
    read_masked(sql, &mask(&sql.replace(r"\\", ",,").replace(r"\'", ",,").replace("\\\"", ",,")))
}

fn read_masked<'a>(sql: &'a str, masked: &str) -> Lexer<'a> {
    let mut pieces = Vec::new();
    // It fails where something is unterminated, and that is left unread.
    _ = Tokenizer::new(&Masked, masked).tokenize_with_location_into_buf(&mut pieces);
    let line_starts: Vec<usize> = std::iter::once(0).chain(masked.match_indices('\n').map(|(at, _)| at + 1)).collect();

    let mut lexer = Lexer { sql, offset: 0, location: Location { line: 1, column: 1 }, tokens: Vec::new() };
    for piece in pieces {
        let tokenizer::Location { line, column } = piece.span.end;
        let end = line_starts.get(line as usize - 1).map_or(sql.len(), |start| start + column as usize - 1);
        while lexer.offset < end {
            let length = end - lexer.offset;
            match &piece.token {
                tokenizer::Token::Whitespace(_) => lexer.skip(length),
                tokenizer::Token::SingleQuotedString(_) => lexer.string(length),
                tokenizer::Token::DollarQuotedString(_) => lexer.push(Kind::DollarString, length),
                tokenizer::Token::Word(word) if word.quote_style == Some('"') => lexer.push(Kind::Quoted, length),
                tokenizer::Token::Word(word) if word.quote_style.is_some() => lexer.push(Kind::Backquoted, length),
                _ => lexer.unquoted(length),
            }
        }
    }
    lexer
}

/// A copy of `sql`, byte for byte, in which a word is all `a`s and any symbol that cannot open or close quoted text
/// or a comment is a comma.
fn mask(sql: &str) -> String {
    let bytes = sql.as_bytes();
    let dollar_at = |at: usize| bytes.get(at) == Some(&b'$');
    let masked = bytes.iter().enumerate().map(|(at, &byte)| match byte {
        b'\'' | b'"' | b'`' | b'-' | b'/' | b'*' | b' ' | b'\t' | b'\n' => char::from(byte),
        b'\r' => '\n',
        b'$' if dollar_at(at + 1) || dollar_at(at.wrapping_sub(1)) => '$',
        _ if is_word_byte(&byte) => 'a',
        _ => ',',
    });
    masked.collect()
}

fn is_word_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

#[derive(Debug)]
struct Masked;

impl Dialect for Masked {
    fn is_identifier_start(&self, character: char) -> bool {
        character == 'a'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character == 'a'
    }
}

struct Lexer<'a> {
    sql: &'a str,
    offset: usize,
    location: Location,
    tokens: Vec<Token<'a>>,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        self.sql.get(self.offset..).unwrap_or_default()
    }

    fn skip(&mut self, length: usize) {
        for character in self.rest().get(..length).unwrap_or_default().chars() {
            let Location { line, column } = self.location;
            self.location = match character {
                '\n' => Location { line: line.saturating_add(1), column: 1 },
                _ => Location { line, column: column.saturating_add(1) },
            };
        }
        self.offset += length;
    }

    fn push(&mut self, kind: Kind, length: usize) {
        let text = self.rest().get(..length).unwrap_or_default();
        self.tokens.push(Token { kind, text, offset: self.offset, location: self.location });
        self.skip(length);
    }

    /// Reads a string, joining it to an `X` or `U&` that stands directly before it.
    fn string(&mut self, length: usize) {
        let prefix = match self.tokens.as_slice() {
            [.., x] if x.text.eq_ignore_ascii_case("X") && x.offset + 1 == self.offset => Some((*x, Kind::Binary)),
            [.., u, and] if u.text.eq_ignore_ascii_case("U") && and.text == "&" && u.offset + 2 == self.offset => {
                Some((*u, Kind::UnicodeString))
            }
            _ => None,
        };
        let Some((first, kind)) = prefix else { return self.push(Kind::String, length) };
        let prefix_length = self.offset - first.offset;
        self.tokens.truncate(self.tokens.len() - prefix_length);
        (self.offset, self.location) = (first.offset, first.location);
        self.push(kind, prefix_length + length);
    }

    /// Reads a word of `length` bytes, or the number or symbol that starts here, which may be longer or shorter.
    fn unquoted(&mut self, length: usize) {
        let rest = self.rest();
        let (kind, length) = match rest.as_bytes() {
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(rest.as_bytes()),
            [first, ..] if is_word_byte(first) => {
                (if rest.get(..length).is_some_and(is_reserved) { Kind::Reserved } else { Kind::Word }, length)
            }
            // In `{--`, the dashes open a comment.
            [b'{', b'-', b'-', ..] => (Kind::Symbol, 1),
            _ if rest.get(..2).is_some_and(|pair| TWO_CHARACTER_SYMBOLS.contains(&pair)) => (Kind::Symbol, 2),
            _ => (Kind::Symbol, rest.chars().next().map_or(1, char::len_utf8)),
        };
        self.push(kind, length);
    }
}

/// The longest number at the start of `text`, unless a word that starts with a digit is longer still.
fn number(text: &[u8]) -> (Kind, usize) {
    let is_digit = |at: usize, radix: u32| text.get(at).is_some_and(|&byte| char::from(byte).is_digit(radix));
    let plain_digits = |from: usize| (from..).find(|&at| !is_digit(at, 10)).unwrap_or(from);
    let separated_digits = |mut at: usize, radix: u32| {
        while is_digit(at, radix) || (text.get(at) == Some(&b'_') && is_digit(at + 1, radix)) {
            at += 1;
        }
        at
    };

    let whole = separated_digits(0, 10);
    let mut longest = (Kind::Integer, whole);
    let mut consider = |kind: Kind, length: usize| {
        if length > longest.1 {
            longest = (kind, length);
        }
    };

    let radix = text.get(..2).and_then(radix_of_prefix);
    if let Some(end) = radix.map(|radix| separated_digits(2, radix)).filter(|&end| end > 2) {
        consider(Kind::Integer, end);
    }
    if text.get(whole) == Some(&b'.') {
        consider(Kind::Decimal, if is_digit(whole + 1, 10) { separated_digits(whole + 1, 10) } else { whole + 1 });
    }
    let mut mantissa = plain_digits(0);
    if text.get(mantissa) == Some(&b'.') {
        mantissa = plain_digits(mantissa + 1);
    }
    if matches!(text.get(mantissa), Some(b'e' | b'E')) {
        let exponent = mantissa + 1 + usize::from(matches!(text.get(mantissa + 1), Some(b'+' | b'-')));
        if is_digit(exponent, 10) {
            consider(Kind::Double, plain_digits(exponent));
        }
    }
    consider(Kind::DigitWord, text.iter().take_while(|byte| is_word_byte(byte)).count());
    longest
}

pub(crate) fn radix_of_prefix(prefix: &[u8]) -> Option<u32> {
    match prefix {
        b"0x" | b"0X" => Some(16),
        b"0o" | b"0O" => Some(8),
        b"0b" | b"0B" => Some(2),
        _ => None,
    }
}

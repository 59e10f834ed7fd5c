//! Words, quoted text and symbols. Unlike the parser's lexer, this takes any text, broken or not, a piece at a time.

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    /// As written, with any quotes.
    pub(super) text: &'a str,
    pub(super) offset: usize,
}

impl Token<'_> {
    pub(super) fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    pub(super) fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    pub(super) fn end(&self) -> usize {
        self.offset + self.text.len()
    }

    /// The name that an identifier stands for, in lower case.
    pub(super) fn name(&self) -> String {
        self.text.trim_matches('"').to_lowercase()
    }
}

/// The tokens of `sql`, less comments. Quoted text or a comment that is never closed is one token, up to the end.
pub(super) fn tokens(sql: &str) -> impl Iterator<Item = Token<'_>> {
    let (mut rest, mut after_create, mut escapes) = (sql, false, false);
    std::iter::from_fn(move || {
        loop {
            // Files that were joined together keep their byte order marks, and DOS's end marks.
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{1a}'));
            let (length, is_comment) = piece(rest, escapes)?;
            let offset = sql.len() - rest.len();
            let (text, after) = rest.split_at_checked(length)?;
            rest = after;
            if !is_comment {
                let token = Token { text, offset };
                // In StarRocks' `CREATE EXTERNAL` statements alone, a backslash escapes a quote.
                escapes = (escapes && !token.is(";")) || (after_create && token.is("EXTERNAL"));
                after_create = token.is("CREATE");
                return Some(token);
            }
        }
    })
}

/// The length of what starts `text`, and whether that is a comment.
fn piece(text: &str, escapes: bool) -> Option<(usize, bool)> {
    let past = |from: usize, end: &str| Some(from + text.get(from..)?.find(end)? + end.len());
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let first = text.chars().next()?;
    let (length, is_comment) = match text.as_bytes() {
        [b'-', b'-', ..] => (text.find(['\n', '\r']), true),
        [b'/', b'*', ..] => past(2, "*/").map_or((None, false), |length| (Some(length), true)),
        [b'$', b'$', ..] => (past(2, "$$"), false),
        [quote @ (b'\'' | b'"' | b'`'), ..] => (quoted_length(text, *quote, escapes && *quote != b'`'), false),
        _ if is_word(first) => (text.find(|c| !is_word(c)), false),
        _ => (Some(first.len_utf8()), false),
    };
    Some((length.unwrap_or(text.len()), is_comment))
}

/// The length of the quoted text that starts `text`, if it is closed.
fn quoted_length(text: &str, quote: u8, escapes: bool) -> Option<usize> {
    let mut bytes = text.bytes().zip(1..).skip(1).peekable();
    loop {
        let (byte, length) = bytes.next()?;
        if escapes && byte == b'\\' {
            bytes.next();
        } else if byte == quote && bytes.next_if(|(next, _)| *next == quote).is_none() {
            return Some(length);
        }
    }
}

/// `sql` with each token replaced for which `replacement`, given the texts before and after it, has one.
pub(super) fn replace(sql: &str, mut replacement: impl FnMut(&str, Token<'_>, &str) -> Option<String>) -> String {
    let (mut replaced, mut copied, mut previous) = (String::new(), 0, "");
    let mut tokens = tokens(sql).peekable();
    while let Some(token) = tokens.next() {
        if let Some(text) = replacement(previous, token, tokens.peek().map_or("", |next| next.text)) {
            replaced.extend([sql.get(copied..token.offset).unwrap_or_default(), " ", &text, " "]);
            copied = token.end();
        }
        previous = token.text;
    }
    replaced + sql.get(copied..).unwrap_or_default()
}

//! Cuts a file into statements.

use super::tokens::{Token, tokens};

/// Each statement with the line that it starts on, without its semicolon and the comments around it.
pub(crate) fn split(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut tokens = tokens(text).peekable();
    let (mut line, mut counted) = (1, 0);
    std::iter::from_fn(move || {
        let first = tokens.find(|token| !token.is(";"))?;
        let (mut last, mut routine) = (first, Routine::default());
        while let Some(token) = tokens.next_if(|token| routine.open_blocks > 0 || !token.is(";")) {
            routine.read(last, token, tokens.peek());
            last = token;
        }
        line += text.get(counted..first.offset)?.matches('\n').count();
        counted = first.offset;
        Some((line, text.get(first.offset..last.end())?))
    })
}

/// Follows the bodies of SQL routines, whose semicolons end no statement.
#[derive(Default)]
struct Routine {
    /// Between `RETURNS` and the body. Elsewhere, `begin` may be a column's name.
    awaits_body: bool,
    /// Each `BEGIN` and `CASE` that has not had its `END`.
    open_blocks: usize,
}

impl Routine {
    fn read(&mut self, previous: Token<'_>, token: Token<'_>, next: Option<&Token<'_>>) {
        let next_is = |words| next.is_some_and(|next| next.is_any(words));
        if self.open_blocks > 0 {
            let starts_control = previous.is_any(&[";", "BEGIN", "THEN", "ELSE", "DO", "LOOP", "REPEAT"]);
            if (token.is("BEGIN") && starts_control) || (token.is("CASE") && !previous.is("END")) {
                self.open_blocks += 1;
            } else if token.is("END") && !next_is(&["IF", "LOOP", "WHILE", "REPEAT"]) {
                self.open_blocks -= 1;
            }
        } else if token.is("RETURNS") && previous.is(")") {
            self.awaits_body = !next_is(&[",", "FROM"]);
        } else if self.awaits_body && token.is_any(&["BEGIN", "RETURN", "AS"]) && !previous.is_any(&["(", ","]) {
            (self.awaits_body, self.open_blocks) = (false, usize::from(token.is("BEGIN")));
        }
    }
}

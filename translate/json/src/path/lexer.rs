//! The tokens of a path.

const SYMBOLS: [&str; 25] = [
    "==", "<>", "!=", "<=", ">=", "&&", "||", "..", "<", ">", "!", ".", "$", "@", "?", "(", ")", "[", "]", ",", "+",
    "-", "*", "/", "%",
];

/// Splits off the first token: a word, `$word`, a number, a quoted string, a symbol, or else one character.
pub(super) fn split(text: &str) -> (&str, &str) {
    let text = text.trim_start_matches([' ', '\t', '\r', '\n']);
    let bytes = text.as_bytes();
    let run = |from: usize, test: fn(&u8) -> bool| from + bytes[from..].iter().take_while(|byte| test(byte)).count();
    let word = |from| run(from, |byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let digits = |from| run(from, u8::is_ascii_digit);
    let length = match bytes {
        [b'$', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] | [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => word(1),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let whole = digits(0);
            let end = if bytes.get(whole) == Some(&b'.') { digits(whole + 1) } else { whole };
            match bytes[end..] {
                [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(end + 2),
                _ => end,
            }
        }
        [b'"', ..] => quoted_length(text).unwrap_or(1),
        _ => match SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)) {
            Some(symbol) => symbol.len(),
            None => text.ceil_char_boundary(1),
        },
    };
    text.split_at(length)
}

/// The length of the string that `text` starts with. Within it, a quote is doubled.
pub(super) fn quoted_length(text: &str) -> Option<usize> {
    let mut length = 0;
    while let Some(inside) = text[length..].strip_prefix('"') {
        length += inside.find('"')? + 2;
    }
    (length > 0).then_some(length)
}

pub(super) fn unquote(token: &str) -> Option<String> {
    Some(token.strip_prefix('"')?.strip_suffix('"')?.replace("\"\"", "\""))
}

pub(super) fn is_word(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
}

pub(super) fn is_number(token: &str) -> bool {
    token.trim_start_matches('.').starts_with(|first: char| first.is_ascii_digit())
}

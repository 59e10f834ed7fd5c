//! The patterns of `like_regex`, which are XQuery's: those of `regexp_like` without its extensions.

use lakegate_types::{Result, bail};

pub(super) fn with_flags(pattern: &str, flags: &str) -> Result<String> {
    if !flags.char_indices().all(|(at, flag)| "imsx".contains(flag) && !flags[..at].contains(flag)) {
        bail!(InvalidPath, "The flags of like_regex may be i, m, s and x, each once, but are \"{flags}\"");
    }
    let mut rest = pattern.as_bytes();
    while !rest.is_empty() {
        let (length, is_allowed) = match rest {
            [b'\\', b'x', b'{', ..] => (3, true),
            [b'\\', b'x' | b'u', ..] | [b'*' | b'+' | b'?' | b'}', b'+', ..] => (2, false),
            [b'\\', _, ..] => (2, true),
            [b'[', b'[', b':', ..] => (3, false),
            [b'(', b'?', kind, ..] if b"<>(P=!-imsx".contains(kind) => (3, false),
            _ => (1, true),
        };
        if !is_allowed {
            let extension = String::from_utf8_lossy(&rest[..length]);
            bail!(InvalidPath, "like_regex takes XQuery's regular expressions, which have no {extension}");
        }
        rest = &rest[length..];
    }
    Ok(if flags.is_empty() { pattern.to_owned() } else { format!("(?{flags}){pattern}") })
}

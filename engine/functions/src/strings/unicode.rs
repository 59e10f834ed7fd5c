//! Code points, UTF-8 and normal forms.

use std::fmt::Write;

use lakegate_types::{Result, Type, bail, error};
use unicode_normalization::UnicodeNormalization;

use crate::kernel::{Kernel, rows, writing};
use crate::{Registry, cast};

pub(super) fn register(registry: &mut Registry) {
    registry.add(
        "chr(bigint) -> varchar(1)",
        writing(|code: i64, out: &mut String| letter(code).map(|letter| out.push(letter))),
    );
    registry.add(
        "codepoint(varchar(1)) -> integer",
        rows(|text: &str| match text.parse::<char>() {
            Ok(letter) => Ok(letter as i32),
            Err(_) => bail!(InvalidFunctionArgument, "Input string must be a single character string"),
        }),
    );
    registry.add(
        "char2hexint(varchar) -> varchar",
        writing(|text: &str, out: &mut String| text.encode_utf16().try_for_each(|unit| write!(out, "{unit:04X}"))),
    );
    registry.add("normalize(varchar(x), varchar(y)) -> varchar", writing(normalize));
    for ty in ["varchar(x)", "char(x)"] {
        registry.prepare(format!("to_utf8({ty}) -> varbinary"), |call| -> Result<Kernel> {
            cast::kernel(call.ty(0), &Type::Varbinary, call.environment)?
                .ok_or_else(|| error!(GenericInternalError, "Text and bytes have different forms"))
        });
    }
    registry.add(
        "from_utf8(varbinary) -> varchar",
        writing(|bytes: &[u8], out: &mut String| decode(bytes, Some(char::REPLACEMENT_CHARACTER), out)),
    );
    registry.add(
        "from_utf8(varbinary, bigint) -> varchar",
        writing(|bytes: &[u8], code: i64, out: &mut String| letter(code).map(|with| decode(bytes, Some(with), out))),
    );
    registry.add(
        "from_utf8(varbinary, varchar(x)) -> varchar",
        writing(|bytes: &[u8], with: &str, out: &mut String| {
            if with.chars().nth(1).is_some() {
                bail!(InvalidFunctionArgument, "Replacement character string must be empty or a single character");
            }
            decode(bytes, with.chars().next(), out);
            Ok(())
        }),
    );
}

fn letter(code: i64) -> Result<char> {
    let letter = u32::try_from(code).ok().and_then(char::from_u32);
    letter.ok_or_else(|| error!(InvalidFunctionArgument, "Not a valid Unicode code point: {code}"))
}

fn normalize(text: &str, form: &str, out: &mut String) -> Result<()> {
    match form {
        "NFC" | "NFD" | "NFKC" | "NFKD" if text.is_ascii() => out.push_str(text),
        "NFC" => out.extend(text.nfc()),
        "NFD" => out.extend(text.nfd()),
        "NFKC" => out.extend(text.nfkc()),
        "NFKD" => out.extend(text.nfkd()),
        _ => bail!(InvalidFunctionArgument, "Normalization form must be one of [NFD, NFC, NFKD, NFKC]"),
    }
    Ok(())
}

/// Unlike Rust, Trino replaces a bad first byte and all the continuation bytes that it announces as one.
fn decode(mut bytes: &[u8], replacement: Option<char>, out: &mut String) {
    if let Ok(text) = str::from_utf8(bytes) {
        return out.push_str(text);
    }
    while let Some(chunk) = bytes.utf8_chunks().next() {
        out.push_str(chunk.valid());
        let Some((first, rest)) = bytes[chunk.valid().len()..].split_first() else { break };
        let announced = if let length @ 2..=6 = first.leading_ones() { length as usize - 1 } else { 0 };
        bytes = &rest[rest.iter().take(announced).take_while(|byte| byte.leading_ones() == 1).count()..];
        out.extend(replacement);
    }
}

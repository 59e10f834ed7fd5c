//! Bytes as text: hexadecimal, base 32 and base 64.

use std::fmt::Display;

use data_encoding::{
    BASE32, BASE32_NOPAD, BASE64, BASE64_NOPAD, BASE64URL, BASE64URL_NOPAD, Encoding, HEXUPPER_PERMISSIVE,
};
use lakegate_types::{Error, Result, error};

use crate::Registry;
use crate::kernel::{check_size, writing};

/// Takes off the padding that Java's decoder accepts. Any that stays is an error.
type Unpad = fn(&[u8]) -> &[u8];

pub(super) fn register(registry: &mut Registry) {
    let encodings: [(_, _, _, Unpad); 4] = [
        ("hex", HEXUPPER_PERMISSIVE, HEXUPPER_PERMISSIVE, |text| text),
        ("base32", BASE32, BASE32_NOPAD, without_any_padding),
        ("base64", BASE64, BASE64_NOPAD, without_full_padding),
        ("base64url", BASE64URL, BASE64URL_NOPAD, without_full_padding),
    ];
    for (name, writer, reader, unpad) in encodings {
        let encode = move |bytes: &[u8], out: &mut String| {
            check_size(writer.encode_len(bytes.len())).map(|()| writer.encode_append(bytes, out))
        };
        registry.add(format!("to_{name}(varbinary) -> varchar"), writing(encode));

        let mut rules = reader.specification();
        rules.check_trailing_bits = false;
        let reader = rules.encoding().unwrap_or(reader);
        let from_bytes = move |text: &[u8], out: &mut Vec<u8>| decode(name, &reader, unpad(text), out);
        registry.add(format!("from_{name}(varbinary) -> varbinary"), writing(from_bytes.clone()));
        let from_text = move |text: &str, out: &mut Vec<u8>| from_bytes(text.as_bytes(), out);
        registry.add(format!("from_{name}(varchar(x)) -> varbinary"), writing(from_text));
    }
}

fn without_any_padding(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|byte| *byte != b'=').map_or(0, |last| last + 1)]
}

fn without_full_padding(text: &[u8]) -> &[u8] {
    let bare = without_any_padding(text);
    if bare.len().next_multiple_of(4) == text.len() { bare } else { text }
}

fn decode(name: &str, encoding: &Encoding, text: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let invalid =
        |problem: &dyn Display| -> Error { error!(InvalidFunctionArgument, "Invalid {name} input: {problem}") };
    out.resize(encoding.decode_len(text.len()).map_err(|problem| invalid(&problem))?, 0);
    encoding.decode_mut(text, out).map(|length| out.truncate(length)).map_err(|partial| invalid(&partial.error))
}

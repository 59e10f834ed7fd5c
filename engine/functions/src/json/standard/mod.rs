//! The SQL standard's JSON functions, as the internal calls that analysis makes of them.

mod construct;
mod document;
mod evaluate;
mod operators;
mod query;

use lakegate_json::Invalid;
use lakegate_plan::names;
use lakegate_types::{Error, error};

use crate::Registry;
use crate::kernel::writing;

pub(super) fn register(registry: &mut Registry) {
    construct::register(registry);
    query::register(registry);
    registry.add(format!("{}(varbinary, bigint) -> varchar", names::JSON_DECODE), writing(decode));
    registry.add(format!("{}(varchar, bigint) -> varbinary", names::JSON_ENCODE), writing(encode));
}

fn unreadable(problem: Invalid) -> Error {
    match problem {
        Invalid::Malformed => error!(JsonInputConversionError, "The input {problem}"),
        Invalid::TooDeep => super::too_deep(),
    }
}

fn decode(bytes: &[u8], bits: i64, out: &mut String) {
    match bits {
        16 => out.extend(
            char::decode_utf16(bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes))
                .map(|letter| letter.unwrap_or(char::REPLACEMENT_CHARACTER)),
        ),
        32 => out.extend(
            (bytes.as_chunks().0.iter().map(|&unit| char::from_u32(u32::from_le_bytes(unit))))
                .map(|letter| letter.unwrap_or(char::REPLACEMENT_CHARACTER)),
        ),
        _ => out.push_str(&String::from_utf8_lossy(bytes)),
    }
}

fn encode(text: &str, bits: i64, out: &mut Vec<u8>) {
    match bits {
        16 => out.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
        32 => out.extend(text.chars().flat_map(|letter| u32::from(letter).to_le_bytes())),
        _ => out.extend(text.as_bytes()),
    }
}

//! A source's JSON in the form that the `json` type stores: no spaces, and keys in order.

use std::collections::BTreeMap;

use lakegate_types::{Result, bail, error};
use serde_json::value::RawValue;

const MAX_DEPTH: usize = 200;

pub(crate) fn canonical(text: &str) -> Result<String> {
    let mut out = String::with_capacity(text.len());
    write(&mut out, text.trim(), 0)?;
    Ok(out)
}

fn write(out: &mut String, json: &str, depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        bail!(JdbcError, "a value is nested more than {MAX_DEPTH} levels deep");
    }
    let invalid = |cause| error!(JdbcError, "a value is not valid JSON: {cause}");
    match json.as_bytes().first() {
        Some(b'{') => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).map_err(invalid)?;
            out.push('{');
            for (index, (key, value)) in members.into_iter().enumerate() {
                out.push_str(if index > 0 { "," } else { "" });
                out.push_str(&serde_json::to_string(&key).map_err(invalid)?);
                out.push(':');
                write(out, value.get(), depth + 1)?;
            }
            out.push('}');
        }
        Some(b'[') => {
            out.push('[');
            for (index, item) in serde_json::from_str::<Vec<&RawValue>>(json).map_err(invalid)?.into_iter().enumerate()
            {
                out.push_str(if index > 0 { "," } else { "" });
                write(out, item.get(), depth + 1)?;
            }
            out.push(']');
        }
        Some(b'"') => {
            let text: String = serde_json::from_str(json).map_err(invalid)?;
            out.push_str(&serde_json::to_string(&text).map_err(invalid)?);
        }
        _ => out.push_str(json),
    }
    Ok(())
}

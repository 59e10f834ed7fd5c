//! `JSON_ARRAY` and `JSON_OBJECT`.

use lakegate_json::{Reader, Style, Writer};
use lakegate_plan::names;
use lakegate_types::{Result, bail, error};

use super::unreadable;
use crate::Registry;
use crate::json::to_json::{self, write_key};
use crate::json::write_list;
use crate::kernel::{Elements, writing};

pub(super) fn register(registry: &mut Registry) {
    registry.prepare(format!("{}(any) -> json", names::JSON_SCALAR), |call| Ok(to_json::kernel(call.ty(0).clone())));
    let mut writer = Writer::new(Style::STANDARD);
    let read = writing(move |text: &str, out: &mut String| -> Result<()> {
        let mut reader = Reader::new(if text.trim_ascii_start().is_empty() { "null" } else { text });
        reader.token().and_then(|first| writer.copy(out, first, &mut reader)).map_err(unreadable)
    });
    registry.add(format!("{}(varchar) -> json", names::JSON_READ), read);
    registry.add(format!("{}(array(json), boolean) -> varchar", names::JSON_ARRAY), writing(array));

    let mut members = Vec::new();
    let object = writing(
        move |keys: Elements<&str>, values: Elements<&str>, keeps_nulls: bool, is_unique: bool, out: &mut String| {
            members.clear();
            for index in 0..keys.len() {
                let key =
                    keys.get(index).ok_or_else(|| error!(InvalidFunctionArgument, "A JSON_OBJECT key is NULL"))?;
                if keeps_nulls || values.get(index).is_some() {
                    members.push((java_hash(key), index));
                }
            }
            let key = |index| keys.get(index).unwrap_or_default();
            arrange(&mut members, &key, is_unique)?;
            write_list(out, ['{', '}'], &members, |out, &(_, index)| {
                write_key(out, key(index));
                out.push_str(values.get(index).unwrap_or("null"));
                Ok(())
            })
        },
    );
    registry.add(format!("{}(array(varchar), array(json), boolean, boolean) -> varchar", names::JSON_OBJECT), object);
}

fn array(elements: Elements<&str>, keeps_nulls: bool, out: &mut String) -> Result<()> {
    write_list(out, ['[', ']'], elements.filter(|element| keeps_nulls || element.is_some()), |out, element| {
        out.push_str(element.unwrap_or("null"));
        Ok(())
    })
}

/// Puts the members, each a key's hash and position, in Trino's order, which is that of a Java hash map.
fn arrange<'a>(members: &mut [(u32, usize)], key: &dyn Fn(usize) -> &'a str, is_unique: bool) -> Result<()> {
    members.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| key(a.1).cmp(key(b.1))));
    if let Some(pair) = members.windows(2).find(|pair| key(pair[0].1) == key(pair[1].1)) {
        let repeated = key(pair[0].1);
        if is_unique {
            bail!(InvalidFunctionArgument, "JSON_OBJECT has the key '{repeated}' twice");
        }
        bail!(NotSupported, "Cannot construct a JSON object that has the key '{repeated}' twice");
    }
    let buckets = (members.len() * 4).div_ceil(3).next_power_of_two().max(16);
    members.sort_unstable_by_key(|&(hash, position)| ((hash ^ hash >> 16) as usize % buckets, position));
    Ok(())
}

fn java_hash(text: &str) -> u32 {
    text.encode_utf16().fold(0_u32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

//! Walking JSON text one level at a time, without building a tree. Values stay as they are written.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// A string that is copied only if it has escapes.
#[derive(Clone, Default, Deserialize)]
pub(crate) struct Text<'a>(#[serde(borrow)] pub(crate) Cow<'a, str>);

/// Calls `visit` with each key and value of `object`, until it fails.
pub(crate) fn entries<E: From<serde_json::Error>>(
    object: &str,
    visit: &mut dyn FnMut(&str, &str) -> Result<(), E>,
) -> Result<(), E> {
    let mut failure = None;
    let outcome = serde_json::Deserializer::from_str(object).deserialize_map(Entries { visit, failure: &mut failure });
    failure.map_or_else(|| Ok(outcome?), Err)
}

struct Entries<'a, E> {
    visit: &'a mut dyn FnMut(&str, &str) -> Result<(), E>,
    failure: &'a mut Option<E>,
}

impl<'de, E> Visitor<'de> for Entries<'_, E> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some((Text(key), value)) = map.next_entry::<Text<'_>, &RawValue>()? {
            if let Err(failure) = (self.visit)(&key, value.get()) {
                *self.failure = Some(failure);
                return Err(A::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}

/// Calls `visit` with each value at the dotted `path` within `value`, however the keys on the way are spelled.
pub(crate) fn values_at<E: From<serde_json::Error>>(
    value: &str,
    path: &str,
    visit: &mut dyn FnMut(&str) -> Result<(), E>,
) -> Result<(), E> {
    let mut unseen = vec![value];
    while let Some(value) = unseen.pop() {
        if value.starts_with('[') {
            unseen.extend(items(value)?.into_iter().rev().map(RawValue::get));
        } else if value.starts_with('{') {
            entries(value, &mut |key, inner| match path.strip_prefix(key) {
                Some("") if inner != "null" => visit(inner),
                rest => rest.and_then(|it| it.strip_prefix('.')).map_or(Ok(()), |rest| values_at(inner, rest, visit)),
            })?;
        }
    }
    Ok(())
}

pub(crate) fn items(array: &str) -> serde_json::Result<Vec<&RawValue>> {
    serde_json::from_str(array)
}

/// A string's contents, or a number or a boolean as it is written.
pub(crate) fn scalar_text(value: &str) -> serde_json::Result<Cow<'_, str>> {
    match value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(escaped) if escaped.contains('\\') => serde_json::from_str(value).map(Cow::Owned),
        plain => Ok(Cow::Borrowed(plain.unwrap_or(value))),
    }
}

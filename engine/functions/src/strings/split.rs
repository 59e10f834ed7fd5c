//! Splitting text at a delimiter, and joining it.

use arrow::array::{Array, ArrayRef, AsArray, ListArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use foldhash::HashMap;
use lakegate_types::arrow_form::{list_array, row_array};
use lakegate_types::{Result, Type, bail};
use twox_hash::XxHash64;

use super::first_chars;
use super::search::find;
use crate::Registry;
use crate::kernel::{Elements, Kernel, Output, Rest, arrays, check_size, rows, writing};

pub(super) fn register(registry: &mut Registry) {
    for limit in ["", ", bigint"] {
        registry.add(format!("split(varchar(x), varchar(y){limit}) -> array(varchar(x))"), rows(split));
    }
    registry.add("split_part(varchar(x), varchar(y), bigint) -> varchar(x)", rows(split_part));
    registry.add("split_to_map(varchar, varchar, varchar) -> map(varchar, varchar)", to_map(false));
    registry.add("split_to_multimap(varchar, varchar, varchar) -> map(varchar, array(varchar))", to_map(true));
    registry.add(
        "concat_ws(varchar, varchar...) -> varchar",
        writing(|separator: &str, parts: Rest<Option<&str>>, out: &mut String| join(separator, parts, out)),
    );
    registry.add(
        "concat_ws(varchar, array(varchar)) -> varchar",
        writing(|separator: &str, parts: Elements<&str>, out: &mut String| join(separator, parts, out)),
    );
}

/// The texts between delimiters. The last of `limit` pieces is all that remains.
struct Pieces<'a> {
    rest: Option<&'a str>,
    delimiter: &'a str,
    limit: usize,
}

impl<'a> Pieces<'a> {
    fn all(text: &'a str, delimiter: &'a str) -> Self {
        Self { rest: Some(text), delimiter, limit: usize::MAX }
    }
}

impl<'a> Iterator for Pieces<'a> {
    type Item = &'a str;

    #[inline]
    fn next(&mut self) -> Option<&'a str> {
        let rest = self.rest.take()?;
        self.limit -= 1;
        let Some(end) = (self.limit > 0).then(|| find(rest, self.delimiter)).flatten() else { return Some(rest) };
        self.rest = Some(&rest[end + self.delimiter.len()..]);
        Some(&rest[..end])
    }
}

impl Output for Pieces<'_> {
    type At<'a> = Pieces<'a>;
    type Builder = <Vec<&'static str> as Output>::Builder;
    const CAN_FAIL: bool = true;

    fn push(lists: &mut Self::Builder, pieces: Pieces<'_>) -> Result<()> {
        lists.push_each::<&str>(pieces)
    }
}

fn split<'a>(text: &'a str, delimiter: &'a str, mut limit: Rest<'a, i64>) -> Result<Pieces<'a>> {
    let Ok(limit @ 1..) = limit.next().map_or(Ok(i32::MAX), i32::try_from) else {
        bail!(InvalidFunctionArgument, "Limit must be from 1 to {}", i32::MAX)
    };
    if delimiter.is_empty() {
        bail!(InvalidFunctionArgument, "The delimiter may not be the empty string");
    }
    Ok(Pieces { limit: limit as usize, ..Pieces::all(text, delimiter) })
}

fn split_part<'a>(text: &'a str, delimiter: &'a str, index: i64) -> Result<Option<&'a str>> {
    if index < 1 {
        bail!(InvalidFunctionArgument, "Index must be greater than zero");
    }
    let skipped = index as usize - 1;
    if delimiter.is_empty() {
        let rest = &text[first_chars(text, skipped).len()..];
        return Ok((!rest.is_empty()).then(|| first_chars(rest, 1)));
    }
    Ok(Pieces::all(text, delimiter).nth(skipped))
}

/// Each key of the text followed by its values.
fn groups<'a>(text: &'a str, between_entries: &'a str, after_key: &'a str) -> Result<Vec<Vec<&'a str>>> {
    if between_entries.is_empty() || after_key.is_empty() || between_entries == after_key {
        bail!(InvalidFunctionArgument, "The entry delimiter and the key-value delimiter must differ and not be empty");
    }
    let (mut groups, mut places) = (Vec::<Vec<&str>>::new(), HashMap::default());
    let mut entries = Pieces::all(text, between_entries).peekable();
    while let Some(entry) = entries.next() {
        if entry.is_empty() && entries.peek().is_none() {
            break;
        }
        let mut parts = Pieces::all(entry, after_key);
        let (Some(key), Some(value), None) = (parts.next(), parts.next(), parts.next()) else {
            bail!(InvalidFunctionArgument, "Key-value delimiter must appear exactly once in each entry: '{entry}'")
        };
        let place = *places.entry(key).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.push(value),
            None => groups.push(vec![key, value]),
        }
    }
    // `map_keys` and `UNNEST` show the order, which in Trino is that of the buckets of a Java `HashMap`.
    let buckets = (groups.len() * 4).div_ceil(3).next_power_of_two().max(16);
    groups.sort_by_key(|group| {
        let hash = XxHash64::oneshot(0, group[0].as_bytes()) as u32;
        (hash ^ hash >> 16) as usize % buckets
    });
    Ok(groups)
}

fn pairs<'a>(text: &'a str, between_entries: &'a str, after_key: &'a str) -> Result<Vec<Vec<&'a str>>> {
    let groups = groups(text, between_entries, after_key)?;
    match groups.iter().find(|group| group.len() > 2) {
        Some(group) => bail!(InvalidFunctionArgument, "Duplicate keys ({}) are not allowed", group[0]),
        None => Ok(groups),
    }
}

fn to_map(is_multimap: bool) -> Kernel {
    let (grouping, ty) =
        (if is_multimap { rows(groups) } else { rows(pairs) }, Type::array(Type::array(Type::VARCHAR)));
    let kernel = arrays(move |input| {
        let maps = grouping.call(input.args, input.rows, &ty, input.failures)?;
        let maps: &ListArray = maps.as_list();
        let groups: &ListArray = maps.values().as_list();
        let ranges = || groups.offsets().windows(2).map(|bounds| bounds[0] as u32..bounds[1] as u32);
        let keys = take(groups.values(), &UInt32Array::from_iter_values(ranges().map(|range| range.start)), None)?;
        let values = UInt32Array::from_iter_values(ranges().flat_map(|range| range.skip(1)));
        let mut values: ArrayRef = take(groups.values(), &values, None)?;
        if is_multimap {
            values = list_array(OffsetBuffer::from_lengths(ranges().map(|range| range.len() - 1)), values, None)?;
        }
        list_array(maps.offsets().clone(), row_array(vec![keys, values], None)?, maps.nulls().cloned())
    });
    kernel.strict()
}

pub(crate) fn join<'a>(separator: &str, parts: impl Iterator<Item = Option<&'a str>>, out: &mut String) -> Result<()> {
    for (index, part) in parts.flatten().enumerate() {
        check_size(out.len() + part.len())?;
        out.push_str(if index > 0 { separator } else { "" });
        out.push_str(part);
    }
    Ok(())
}

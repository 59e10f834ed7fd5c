//! The functions of JSON arrays. Any other value gives NULL.

use lakegate_json::{Invalid, Reader, Style, Token, Writer};
use lakegate_types::Result;

use super::extract::{count_parts, element_at, scalar_text};
use super::{INPUTS, unless_malformed};
use crate::Registry;
use crate::kernel::{rows, writing};

pub(super) fn register(registry: &mut Registry) {
    let mut writer = Writer::new(Style::ELEMENT);
    let get = writing(move |text: &str, index: i64, out: &mut String| {
        unless_malformed(write_element(out, text, index, &mut writer))
    });
    let searches = [
        ("boolean", rows(contains_boolean)),
        ("bigint", rows(contains_integer)),
        ("double", rows(contains_float)),
        ("varchar(y)", rows(contains_text)),
    ];
    for input in INPUTS {
        registry
            .add(format!("json_array_length({input}) -> bigint"), rows(|text: &str| unless_malformed(length(text))));
        registry.add(format!("json_array_get({input}, bigint) -> json"), get.clone());
        for (wanted, search) in &searches {
            registry.add(format!("json_array_contains({input}, {wanted}) -> boolean"), search.clone());
        }
    }
}

fn length(text: &str) -> Result<Option<i64>, Invalid> {
    let mut reader = Reader::new(text);
    let Token::Array = reader.token()? else { return Ok(None) };
    count_parts(&mut reader).map(Some)
}

/// As in Trino, a string loses its quotes, though the result's type is `json`.
fn write_element(out: &mut String, text: &str, index: i64, writer: &mut Writer) -> Result<Option<()>, Invalid> {
    let index = if index < 0 { length(text)?.map(|length| length + index) } else { Some(index) };
    let mut reader = Reader::new(text);
    let (Token::Array, Some(Ok(index))) = (reader.token()?, index.map(u64::try_from)) else { return Ok(None) };
    match element_at(&mut reader, index)? {
        Some(first) if first.opens() => writer.copy(out, first, &mut reader).map(Some),
        scalar => Ok(scalar.and_then(scalar_text).map(|text| out.push_str(&text))),
    }
}

fn contains(text: &str, is_wanted: &dyn Fn(Token) -> bool) -> Result<Option<bool>> {
    let mut reader = Reader::new(text);
    let mut search = || {
        let Token::Array = reader.token()? else { return Ok(None) };
        while let Some(token) = reader.element()? {
            if is_wanted(token) {
                return Ok(Some(true));
            }
            reader.skip(token)?;
        }
        Ok(Some(false))
    };
    unless_malformed(search())
}

fn contains_boolean(text: &str, wanted: bool) -> Result<Option<bool>> {
    contains(text, &|token| matches!(token, Token::Boolean(value) if value == wanted))
}

fn contains_integer(text: &str, wanted: i64) -> Result<Option<bool>> {
    contains(text, &|token| matches!(token, Token::Integer(number) if number.parse() == Ok(wanted)))
}

fn contains_float(text: &str, wanted: f64) -> Result<Option<bool>> {
    if !wanted.is_finite() {
        return Ok(Some(false));
    }
    contains(text, &|token| matches!(token, Token::Float(number) if number.parse() == Ok(wanted)))
}

fn contains_text(text: &str, wanted: &str) -> Result<Option<bool>> {
    contains(text, &|token| matches!(token, Token::Text(text) if text.is(wanted)))
}

//! URLs and networks.

mod network;
mod parse;

use std::borrow::Cow;

use lakegate_types::{Result, Type, bail};
use percent_encoding::percent_decode_str;

use crate::Registry;
use crate::kernel::{Kernel, rows, writing};
use crate::strings::length_of;
use parse::Url;

pub(crate) fn register(registry: &mut Registry) {
    let mut add = |part, kernel| {
        registry.add(format!("url_extract_{part}(varchar(x)) -> varchar(x)"), kernel);
    };
    add("protocol", extracting(|url| url.scheme.into()));
    add("host", extracting(|url| url.host.into()));
    add("path", extracting(|url| unescape(url.path)));
    add("query", extracting(|url| unescape(url.query.unwrap_or(""))));
    add("fragment", extracting(|url| unescape(url.fragment)));
    registry.add("url_extract_port(varchar(x)) -> bigint", rows(|text: &str| Url::parse(text)?.port.map(i64::from)));
    registry.add("url_extract_parameter(varchar(x), varchar(y)) -> varchar(x)", rows(parameter));
    registry.add("url_decode(varchar(x)) -> varchar(x)", rows(decode));
    let encode = writing(|text: &str, out: &mut String| out.extend(form_urlencoded::byte_serialize(text.as_bytes())));
    registry
        .add("url_encode(varchar(x)) -> varchar", encode)
        .returning(|types, _| Ok(Type::varchar(length_of(types, 0) * 12)));
    network::register(registry);
}

fn extracting(part: for<'a> fn(Url<'a>) -> Cow<'a, str>) -> Kernel {
    // The bound lets the closure return a borrow.
    fn slicing<F: Fn(&str) -> Option<Cow<str>>>(function: F) -> F {
        function
    }
    rows(slicing(move |text| Url::parse(text).map(part)))
}

/// The value of the first parameter whose name, still encoded, is `name`.
fn parameter<'a>(text: &'a str, name: &'a str) -> Option<Cow<'a, str>> {
    let mut parameters = Url::parse(text)?.query?.split('&').map(|both| both.split_once('=').unwrap_or((both, "")));
    parameters.find(|(found, _)| *found == name).map(|(_, value)| unescape_form(value))
}

fn decode(text: &str) -> Result<Cow<'_, str>> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_escape) {
        bail!(InvalidFunctionArgument, "In a URL, % must be followed by two hexadecimal digits");
    }
    Ok(unescape_form(text))
}

fn unescape_form(text: &str) -> Cow<'_, str> {
    if text.contains('+') { unescape(&text.replace('+', " ")).into_owned().into() } else { unescape(text) }
}

fn unescape(text: &str) -> Cow<'_, str> {
    if text.contains('%') { percent_decode_str(text).decode_utf8_lossy() } else { text.into() }
}

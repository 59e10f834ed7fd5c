//! JSON: Trino's own functions, the casts, and the SQL standard's functions.

mod arrays;
mod extract;
mod from_json;
mod mixed;
mod standard;
mod to_json;

use lakegate_json::{Invalid, Reader, Style, Writer};
use lakegate_types::{Error, Result, Type, bail, error};

pub(crate) use from_json::offsets;
pub(crate) use mixed::Mixed;
pub(crate) use to_json::write_scalar;

use crate::Registry;
use crate::cast::Cast;
use crate::kernel::{self, rows, writing};
use crate::strings::first_chars;

/// The types that the functions read JSON from.
const INPUTS: [&str; 2] = ["json", "varchar(x)"];

pub(crate) fn register(registry: &mut Registry) {
    arrays::register(registry);
    extract::register(registry);
    standard::register(registry);

    let mut writer = Writer::new(Style::CANONICAL);
    registry.add(
        "json_parse(varchar(x)) -> json",
        writing(move |text: &str, out: &mut String| {
            writer.rewrite(out, text).map_err(|problem| refusal(problem, "Cannot convert value to JSON", text))
        }),
    );
    registry.add("json_format(json) -> varchar", kernel::arrays(|input| input.array(0)).cheap().infallible().strict());
    for input in INPUTS {
        registry.add(format!("is_json_scalar({input}) -> boolean"), rows(is_scalar));
    }
    registry.add("fail(json) -> unknown", rows(fail));
}

pub(crate) fn find_cast(from: &Type, to: &Type) -> Option<Cast> {
    match (from, to) {
        (Type::Json, _) => from_json::find(to),
        (_, Type::Json) => to_json::find(from),
        _ => None,
    }
}

fn is_scalar(text: &str) -> Result<bool> {
    let mut reader = Reader::new(text);
    let is_scalar = reader.token().and_then(|first| {
        reader.skip(first)?;
        reader.finish().map(|()| !first.opens())
    });
    is_scalar.map_err(|problem| refusal(problem, "Invalid JSON value", text))
}

/// Raises the error that `failure` describes.
fn fail(failure: &str) -> Result<bool> {
    let message = unless_malformed(extract::scalar(failure, &extract::parse_path("$.message")?))?;
    bail!(GenericUserError, "{}", message.unwrap_or(failure.into()))
}

/// The start of a text, for a message.
fn excerpt(text: &str) -> String {
    let start = first_chars(text, 1000);
    format!("'{start}{}'", if start.len() < text.len() { "...(truncated)" } else { "" })
}

fn too_deep() -> Error {
    error!(InvalidFunctionArgument, "A JSON value {}", Invalid::TooDeep)
}

fn refusal(problem: Invalid, what: &str, text: &str) -> Error {
    match problem {
        Invalid::Malformed => error!(InvalidFunctionArgument, "{what}: {}", excerpt(text)),
        Invalid::TooDeep => too_deep(),
    }
}

/// Malformed text gives NULL. Text past the limit may be valid, so it gives an error.
#[inline]
fn unless_malformed<T>(result: Result<Option<T>, Invalid>) -> Result<Option<T>> {
    match result {
        Ok(found) => Ok(found),
        Err(Invalid::Malformed) => Ok(None),
        Err(Invalid::TooDeep) => Err(too_deep()),
    }
}

/// Writes the parts between brackets, with commas.
pub(crate) fn write_list<T>(
    out: &mut String,
    [open, close]: [char; 2],
    parts: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut String, T) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (index, part) in parts.into_iter().enumerate() {
        out.push_str(if index > 0 { "," } else { "" });
        write(out, part)?;
        kernel::check_size(out.len())?;
    }
    out.push(close);
    Ok(())
}

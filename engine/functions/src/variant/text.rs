//! A variant as JSON and as `varchar`.

use data_encoding::BASE64;
use lakegate_json::{write_float, write_quoted};
use lakegate_plan::with_stack;
use lakegate_types::text::{write_bytes_form, write_integer_form};
use lakegate_types::{Result, Type, Value, bail};

use super::form::Node;
use crate::cast::write_double;
use crate::json::{write_list, write_scalar};

pub fn write_json(out: &mut String, value: &[u8]) -> Result<()> {
    match Node::read(value)? {
        Node::Real(value) => write_float(out, value),
        Node::Double(value) => write_float(out, value),
        Node::Text(text) => write_quoted(out, text, false),
        Node::Binary(bytes) => write_quoted(out, &BASE64.encode(bytes), false),
        Node::Array(items) => {
            write_list(out, ['[', ']'], items.elements(), |out, element| with_stack(|| write_json(out, element)))?;
        }
        Node::Object(items) => write_list(out, ['{', '}'], items.members(), |out, (key, value)| {
            write_quoted(out, key, false);
            out.push(':');
            with_stack(|| write_json(out, value))
        })?,
        node => {
            let is_quoted = matches!(node, Node::Uuid(_)) || matches!(&node, Node::Stored(ty, _) if !ty.is_numeric());
            let quote = if is_quoted { "\"" } else { "" };
            out.push_str(quote);
            write_text(out, value)?;
            out.push_str(quote);
        }
    }
    Ok(())
}

/// Only scalars other than bytes have a text.
pub(crate) fn write_text(out: &mut String, value: &[u8]) -> Result<()> {
    match Node::read(value)? {
        Node::Null => out.push_str("null"),
        Node::Boolean(value) => out.push_str(if value { "true" } else { "false" }),
        Node::Real(value) => _ = write_double(out, value.into()),
        Node::Double(value) => _ = write_double(out, value),
        Node::Stored(ty @ Type::Decimal { .. }, unscaled) => write_scalar(out, &ty, &Value::Wide(unscaled)),
        Node::Stored(ty, stored) => {
            let start = out.len();
            _ = write_integer_form(out, &ty, stored);
            // As in a cast, a date's year has no plus sign after 9999.
            if ty == Type::Date && out[start..].starts_with('+') {
                out.remove(start);
            }
        }
        Node::Text(text) => out.push_str(text),
        Node::Uuid(bytes) => _ = write_bytes_form(out, &Type::Uuid, bytes),
        node => bail!(InvalidCastArgument, "Cannot cast a variant {} to varchar", node.kind()),
    }
    Ok(())
}

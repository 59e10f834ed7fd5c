//! Casts to `variant`.

use arrow::array::{Array, AsArray};
use lakegate_json::{Invalid, Reader, Token};
use lakegate_types::arrow_form::value_at;
use lakegate_types::{Error, Result, Type, Value, error};

use super::form::{Node, too_many_digits, write_array, write_object};
use crate::kernel::{Kernel, element_range, serializing};

pub(super) fn kernel(from: Type) -> Kernel {
    serializing(move |out, values, row| write(out, values, row, &from))
}

fn write(out: &mut Vec<u8>, values: &dyn Array, index: usize, ty: &Type) -> Result<()> {
    match ty {
        _ if values.is_null(index) => Node::Null.write(out),
        Type::Variant => {
            out.extend(values.as_binary_view().value(index));
            Ok(())
        }
        Type::Json => write_json(out, values.as_string_view().value(index)),
        Type::Varchar(_) => Node::Text(values.as_string_view().value(index)).write(out),
        Type::Varbinary => Node::Binary(values.as_binary_view().value(index)).write(out),
        Type::Uuid => Node::Uuid(values.as_binary_view().value(index)).write(out),
        Type::Array(element) => {
            let lists = values.as_list();
            write_array(out, element_range(lists, index), |out, at| write(out, lists.values(), at, element))
        }
        Type::Map(_, value) => {
            let (maps, entries) = (values.as_list(), values.as_list::<i32>().values().as_struct());
            let members = element_range(maps, index).map(|at| (entries.column(0).as_string_view().value(at), at));
            write_object(out, members.collect(), |out, at| write(out, entries.column(1), at, value))
        }
        Type::Row(fields) => {
            let members = fields.iter().zip(values.as_struct().columns());
            let members = members.map(|(field, values)| Some((field.name.as_deref()?, (values, &field.ty))));
            let anonymous = || error!(InvalidCastArgument, "Cannot cast a row with anonymous fields to variant");
            write_object(out, members.collect::<Option<_>>().ok_or_else(anonymous)?, |out, (values, ty)| {
                write(out, values, index, ty)
            })
        }
        _ => match value_at(values, index)? {
            Value::Boolean(value) => Node::Boolean(value).write(out),
            Value::Float(value) if *ty == Type::Real => Node::Real(value as f32).write(out),
            Value::Float(value) => Node::Double(value).write(out),
            stored => Node::Stored(ty.clone(), stored.as_i128().unwrap_or_default()).write(out),
        },
    }
}

fn invalid(problem: Invalid) -> Error {
    error!(InvalidCastArgument, "Cannot cast to variant a JSON value that {problem}")
}

/// A number with a fraction or an exponent becomes a `double`, and any other the narrowest type from `integer` on.
fn write_json(out: &mut Vec<u8>, text: &str) -> Result<()> {
    let mut reader = Reader::new(text);
    match reader.token().map_err(invalid)? {
        Token::Null => Node::Null.write(out),
        Token::Boolean(value) => Node::Boolean(value).write(out),
        Token::Text(text) => Node::Text(&text.text()).write(out),
        Token::Float(number) => Node::Double(number.parse().map_err(|_| invalid(Invalid::Malformed))?).write(out),
        Token::Integer(number) => match number.parse::<i128>().map_err(|_| too_many_digits())? {
            value if i32::try_from(value).is_ok() => Node::Stored(Type::Integer, value).write(out),
            value if i64::try_from(value).is_ok() => Node::Stored(Type::Bigint, value).write(out),
            value => Node::decimal(value, 0).write(out),
        },
        Token::Array => {
            let mut elements = Vec::new();
            while let Some(token) = reader.element().map_err(invalid)? {
                elements.push(reader.raw(token).map_err(invalid)?);
            }
            write_array(out, elements, write_json)
        }
        Token::Object => {
            let mut members = Vec::new();
            while let Some((key, token)) = reader.member().map_err(invalid)? {
                members.push((key.text(), reader.raw(token).map_err(invalid)?));
            }
            write_object(out, members, write_json)
        }
        Token::Key(_) | Token::End => Err(invalid(Invalid::Malformed)),
    }?;
    reader.finish().map_err(invalid)
}

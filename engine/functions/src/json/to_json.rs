//! Casts to `json`.

use arrow::array::{Array, AsArray};
use lakegate_json::{write_exact, write_float, write_string};
use lakegate_types::arrow_form::value_at;
use lakegate_types::number_form::{self, Parts};
use lakegate_types::text::{write_decimal, write_integer_form, write_java_float};
use lakegate_types::{Result, Type, Value};

use super::write_list;
use crate::cast::Cast;
use crate::kernel::{Kernel, element_range, serializing};
use crate::strings::pad_char;

pub(super) fn find(from: &Type) -> Option<Cast> {
    is_source(from).then(|| Cast::Kernel(kernel(from.clone())))
}

/// Whether a map's keys of this type can be an object's.
pub(super) fn is_key(ty: &Type) -> bool {
    ty.is_numeric() || matches!(ty, Type::Boolean | Type::Varchar(_))
}

fn is_source(ty: &Type) -> bool {
    match ty {
        Type::Map(key, value) => (is_key(key) || **key == Type::Unknown) && is_source(value),
        Type::Array(_) | Type::Row(_) => ty.children().into_iter().all(is_source),
        _ => is_key(ty) || matches!(ty, Type::Unknown | Type::Number | Type::Json | Type::Date | Type::Timestamp(_)),
    }
}

pub(super) fn kernel(from: Type) -> Kernel {
    serializing(move |out, values, row| write(out, values, row, &from))
}

fn write(out: &mut String, values: &dyn Array, index: usize, ty: &Type) -> Result<()> {
    match ty {
        _ if values.is_null(index) => out.push_str("null"),
        Type::Json => out.push_str(values.as_string_view().value(index)),
        Type::Varchar(_) => write_string(out, values.as_string_view().value(index)),
        Type::Array(element) => {
            let lists = values.as_list();
            write_list(out, ['[', ']'], element_range(lists, index), |out, at| {
                write(out, lists.values(), at, element)
            })?;
        }
        Type::Map(key, value) => write_map(out, values, index, key, value)?,
        Type::Row(fields) => {
            write_list(out, ['{', '}'], fields.iter().zip(values.as_struct().columns()), |out, (field, values)| {
                write_key(out, field.name.as_deref().unwrap_or_default());
                write(out, values, index, &field.ty)
            })?;
        }
        _ => write_scalar(out, ty, &value_at(values, index)?),
    }
    Ok(())
}

pub(super) fn write_key(out: &mut String, key: &str) {
    write_string(out, key);
    out.push(':');
}

/// The keys are in the order of their texts.
fn write_map(out: &mut String, maps: &dyn Array, index: usize, key: &Type, value: &Type) -> Result<()> {
    let (entries, range) = (maps.as_list::<i32>().values().as_struct(), element_range(maps.as_list(), index));
    let (mut names, mut order) = (String::new(), Vec::with_capacity(range.len()));
    for entry in range {
        let start = names.len();
        match key {
            Type::Varchar(_) => names.push_str(entries.column(0).as_string_view().value(entry)),
            _ => match value_at(entries.column(0), entry)? {
                Value::Float(number) if *key == Type::Real => _ = write_java_float(&mut names, number as f32),
                Value::Float(number) => _ = write_java_float(&mut names, number),
                Value::Boolean(value) => names.push_str(if value { "true" } else { "false" }),
                exact => _ = write_integer_form(&mut names, key, exact.as_i128().unwrap_or_default()),
            },
        }
        order.push((start..names.len(), entry));
    }
    order.sort_unstable_by(|(a, _), (b, _)| names[a.clone()].encode_utf16().cmp(names[b.clone()].encode_utf16()));
    write_list(out, ['{', '}'], order, |out, (name, entry)| {
        write_key(out, &names[name]);
        write(out, entries.column(1), entry, value)
    })
}

pub(crate) fn write_scalar(out: &mut String, ty: &Type, value: &Value) {
    let stored = value.as_i128().unwrap_or_default();
    match (value, ty) {
        (Value::Boolean(value), _) => out.push_str(if *value { "true" } else { "false" }),
        (Value::Float(value), Type::Real) => write_float(out, *value as f32),
        (Value::Float(value), _) => write_float(out, *value),
        (Value::Text(text), &Type::Char(length)) => {
            let mut padded = String::new();
            pad_char(text, length, &mut padded);
            write_string(out, &padded);
        }
        (Value::Bytes(bytes), Type::Number) => {
            let quote = if matches!(Parts::read(bytes), Parts::NonFinite(_)) { "\"" } else { "" };
            out.push_str(quote);
            _ = number_form::write_text(out, bytes);
            out.push_str(quote);
        }
        // Only these can be small enough for an exponent.
        (_, &Type::Decimal { scale: scale @ 7.., .. }) => {
            let start = out.len();
            _ = write_decimal(out, stored, scale);
            if out[start..].contains("0.000000") {
                let plain = out.split_off(start);
                _ = write_exact(out, &plain);
            }
        }
        _ => {
            let quote = if ty.is_numeric() { "" } else { "\"" };
            out.push_str(quote);
            _ = write_integer_form(out, ty, stored);
            out.push_str(quote);
        }
    }
}

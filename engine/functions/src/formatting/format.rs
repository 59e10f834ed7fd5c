//! `format`, which follows Java's `Formatter`.

use std::fmt::{self, Write};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray};
use lakegate_types::arrow_form::value_at;
use lakegate_types::text::{write_bytes_form, write_decimal, write_integer_form, write_java_float};
use lakegate_types::{Result, Type, Value, bail, error};

use super::binary::{hash_code, hexadecimal_float, polynomial};
use super::numbers::{Digits, Symbols, fill_with_zeros, in_radix, insert_repeated, signed};
use super::specifier::{self, Specifier};
use super::times::Time;
use crate::kernel::{Arg, Call, Kernel, Vector, check_size, writing};
use crate::strings::pad_char;
use crate::{Registry, can_cast};

pub(super) fn register(registry: &mut Registry) {
    registry.prepare("format(varchar, row) -> varchar", prepare).returning(|types, _| {
        let mut arguments = types.iter().skip(1).flat_map(Type::children);
        match arguments.find(|ty| !can_cast(ty, &Type::VARCHAR)) {
            Some(ty) => bail!(NotSupported, "Type not supported for formatting: {ty}"),
            None => Ok(Type::VARCHAR),
        }
    });
}

/// One row of the values to format.
struct Arguments<'a> {
    columns: &'a [ArrayRef],
    row: usize,
}

impl Arg for Arguments<'_> {
    type At<'a> = Arguments<'a>;
    type Reader = (Vec<ArrayRef>, Vector);

    fn reader(args: &[Vector], position: usize) -> Result<Self::Reader> {
        let vector = Value::reader(args, position)?;
        Ok((vector.downcast::<StructArray>()?.columns().to_vec(), vector))
    }

    fn read((columns, vector): &Self::Reader, row: usize) -> Arguments<'_> {
        Arguments { columns, row: vector.index(row) }
    }
}

fn prepare(call: &Call) -> Result<Kernel> {
    let mut templates = call.compiled(0, specifier::parse);
    let language = call.environment.language.as_str();
    let mut formatter = Formatter {
        types: call.ty(1).children().into_iter().cloned().collect(),
        symbols: Symbols::of(language),
        is_english: matches!(language.split(['-', '_']).next(), Some("" | "en" | "und")),
        has_dotted_capital_i: matches!(language.split(['-', '_']).next(), Some("tr" | "az")),
        digits: Digits::default(),
    };
    Ok(writing(move |template: &str, arguments: Arguments, out: &mut String| -> Result<()> {
        for (text, specifier) in templates.get(template)? {
            out.push_str(text);
            specifier.iter().try_for_each(|specifier| formatter.write(specifier, &arguments, out))?;
            check_size(out.len())?;
        }
        Ok(())
    }))
}

#[derive(Clone)]
struct Formatter {
    types: Arc<[Type]>,
    symbols: Result<Symbols>,
    is_english: bool,
    has_dotted_capital_i: bool,
    digits: Digits,
}

impl Formatter {
    fn write(&mut self, specifier: &Specifier, arguments: &Arguments, out: &mut String) -> Result<()> {
        let start = out.len();
        match specifier.conversion {
            '%' => out.push('%'),
            'n' => out.push('\n'),
            _ => self.convert(specifier, arguments, out)?,
        }
        if specifier.upper_case && out[start..].is_ascii() && !self.has_dotted_capital_i {
            out[start..].make_ascii_uppercase();
        } else if specifier.upper_case {
            let text = out.split_off(start);
            let text = if self.has_dotted_capital_i { text.replace('i', "İ") } else { text };
            out.push_str(&text.to_uppercase());
        }
        if let Some(width) = specifier.width {
            let missing = width.saturating_sub(out[start..].encode_utf16().count());
            insert_repeated(out, if specifier.has('-') { out.len() } else { start }, "                ", missing);
        }
        Ok(())
    }

    fn convert(&mut self, specifier: &Specifier, arguments: &Arguments, out: &mut String) -> Result<()> {
        let (Some(column), Some(ty)) = (arguments.columns.get(specifier.argument), self.types.get(specifier.argument))
        else {
            return Err(specifier.invalid("has no argument"));
        };
        let (start, row) = (out.len(), arguments.row);
        let mismatch = || specifier.invalid(&format!("cannot format a value of type {ty}"));
        match specifier.conversion {
            'b' => out.push_str(
                if column.is_valid(row) && column.as_boolean_opt().is_none_or(|values| values.value(row)) {
                    "true"
                } else {
                    "false"
                },
            ),
            _ if column.is_null(row) => out.push_str("null"),
            's' => match (ty, column.as_string_view_opt()) {
                (&Type::Char(length), Some(texts)) => pad_char(texts.value(row), length, out),
                (_, Some(texts)) => out.push_str(texts.value(row)),
                _ => write_text(ty, &value_at(column, row)?, out).map_err(|_| mismatch())?,
            },
            'h' => {
                let hash = match (ty, column.as_string_view_opt()) {
                    (Type::Varchar(_) | Type::Json, Some(texts)) => {
                        Some(polynomial(texts.value(row).encode_utf16().map(u32::from)))
                    }
                    _ => hash_code(ty, &value_at(column, row)?),
                };
                let hash = hash.ok_or_else(|| error!(NotSupported, "format does not support %h for {ty}"))?;
                _ = write!(out, "{hash:x}");
            }
            conversion => {
                match (conversion, ty, value_at(column, row)?) {
                    ('t', _, value) => {
                        let stored = value.as_i128().ok_or_else(mismatch)?;
                        let time =
                            if ty.is_integer() { Some(Time::of_millis(stored as i64)) } else { Time::of(ty, stored) };
                        self.write_time(time.ok_or_else(mismatch)?, specifier, out)?;
                    }
                    ('o' | 'x', _, Value::Int(value)) if ty.is_integer() => in_radix(value, specifier, out)?,
                    ('d', _, Value::Int(value)) if ty.is_integer() => {
                        let symbols = if specifier.has(',') { self.symbols.clone()? } else { Symbols::ENGLISH };
                        self.digits.set_decimal(value.into(), 0);
                        self.digits.convert(value < 0, specifier, symbols, out);
                    }
                    ('a' | 'e' | 'f' | 'g', _, Value::Float(value)) if value.is_nan() => out.push_str("NaN"),
                    ('a' | 'e' | 'f' | 'g', _, Value::Float(value)) if value.is_infinite() => {
                        signed(value < 0.0, specifier, false, out, |out| out.push_str("Infinity"));
                    }
                    ('a', _, Value::Float(value)) => {
                        check_size(specifier.precision.unwrap_or(0))?;
                        let digits = hexadecimal_float(value, specifier.precision);
                        signed(value.is_sign_negative(), specifier, false, out, |out| _ = write!(out, "0x{digits}"));
                        fill_with_zeros(start, out.len() - start - digits.len(), specifier, out);
                    }
                    ('e' | 'f' | 'g', _, Value::Float(value)) => {
                        self.digits.set_float(value);
                        self.digits.convert(value.is_sign_negative(), specifier, self.symbols.clone()?, out);
                    }
                    ('e' | 'f' | 'g', &Type::Decimal { scale, .. }, value) => {
                        let unscaled = value.as_i128().ok_or_else(mismatch)?;
                        self.digits.set_decimal(unscaled, scale);
                        self.digits.convert(unscaled < 0, specifier, self.symbols.clone()?, out);
                    }
                    _ => return Err(mismatch()),
                }
                return Ok(());
            }
        }
        specifier.precision.into_iter().for_each(|precision| shorten(out, start, precision));
        Ok(())
    }

    fn write_time(&self, time: Time, specifier: &Specifier, out: &mut String) -> Result<()> {
        if !self.is_english && "BbhAaprZc".contains(specifier.field) {
            bail!(NotSupported, "Dates in words are supported only when the session's language is English");
        }
        time.write_field(specifier.field, out).ok_or_else(|| match time.has_zone() {
            true => error!(NotSupported, "format does not know the abbreviation of this time zone"),
            false => specifier.invalid("needs a part that its argument's type does not have"),
        })
    }
}

/// Keeps `units` of UTF-16 from `start` on. Half a character becomes a question mark.
fn shorten(out: &mut String, start: usize, mut units: usize) {
    let cut = out[start..]
        .char_indices()
        .find(|(_, letter)| units.checked_sub(letter.len_utf16()).map(|left| units = left).is_none());
    if let Some((end, _)) = cut {
        out.truncate(start + end);
        out.push_str(if units > 0 { "?" } else { "" });
    }
}

/// Writes what `%s` makes of a value that is not text.
fn write_text(ty: &Type, value: &Value, out: &mut String) -> fmt::Result {
    match (ty, value) {
        (_, Value::Boolean(value)) => write!(out, "{value}"),
        (Type::Real, &Value::Float(value)) => write_java_float(out, value as f32),
        (_, &Value::Float(value)) => write_java_float(out, value),
        (Type::Variant, Value::Bytes(bytes)) => crate::variant::write_text(out, bytes).map_err(|_| fmt::Error),
        (_, Value::Bytes(bytes)) => write_bytes_form(out, ty, bytes),
        (&Type::Decimal { scale, .. }, _) => write_big_decimal(value.as_i128().ok_or(fmt::Error)?, scale, out),
        _ => {
            let stored = value.as_i128().ok_or(fmt::Error)?;
            match Time::of(ty, stored) {
                Some(time) => time.write(out),
                None => write_integer_form(out, ty, stored),
            }
        }
    }
}

/// Java gives a decimal below a millionth an exponent.
fn write_big_decimal(unscaled: i128, scale: u8, out: &mut String) -> fmt::Result {
    let later_digits = unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) as u8;
    match scale.saturating_sub(later_digits) {
        ..=6 => write_decimal(out, unscaled, scale),
        exponent => write_decimal(out, unscaled, later_digits).and_then(|()| write!(out, "E-{exponent}")),
    }
}

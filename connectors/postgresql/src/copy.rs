//! Values in `COPY`'s text format, which the server reads into a column of any type: an enum or a domain too.

use std::fmt::{self, Write};
use std::ops::Range;

use lakegate_relational::{Cell, Cells, MAX_TIME_PRECISION};
use lakegate_types::calendar::{CivilDate, PICOS_PER_MICRO, split_days};
use lakegate_types::{Type, Zoned, text};

pub(crate) fn write_cell(out: &mut String, cells: &Cells<'_>, row: usize) -> fmt::Result {
    match cells.get(row) {
        Cell::Null => out.write_str("\\N"),
        Cell::Text(text) => write_escaped(out, text),
        Cell::Bytes(_) | Cell::List(..) => {
            let mut text = String::new();
            write_value(&mut text, cells, row)?;
            write_escaped(out, &text)
        }
        _ => write_value(out, cells, row),
    }
}

fn write_escaped(out: &mut String, text: &str) -> fmt::Result {
    let mut written = 0;
    for (at, byte) in text.bytes().enumerate() {
        let escape = match byte {
            b'\\' => "\\\\",
            b'\t' => "\\t",
            b'\n' => "\\n",
            b'\r' => "\\r",
            0 => return Err(fmt::Error),
            _ => continue,
        };
        out.extend([&text[written..at], escape]);
        written = at + 1;
    }
    out.write_str(&text[written..])
}

fn write_value(out: &mut String, cells: &Cells<'_>, row: usize) -> fmt::Result {
    match (cells.get(row), cells.ty) {
        (Cell::Null, _) => out.write_str("NULL"),
        // A `bit` takes these too.
        (Cell::Boolean(value), _) => out.write_char(if value { '1' } else { '0' }),
        (Cell::Integer(days), Type::Date) => write_moment(out, days as i64, None),
        (Cell::Integer(micros), Type::Timestamp(_)) => write_instant(out, micros * i128::from(PICOS_PER_MICRO)),
        (Cell::Integer(packed), Type::TimestampTz(_)) => write_instant(out, Zoned::unpack(packed).utc_picos),
        (Cell::Integer(stored), ty) => text::write_integer_form(out, ty, stored),
        (Cell::Float(value), Type::Real) => text::write_java_float(out, value as f32),
        (Cell::Float(value), _) => text::write_java_float(out, value),
        (Cell::Text(text), _) => out.write_str(text),
        (Cell::Bytes(bytes), Type::Varbinary) => write!(out, "\\x{}", hex::encode(bytes)),
        (Cell::Bytes(bytes), ty) => text::write_bytes_form(out, ty, bytes),
        (Cell::List(rows, [keys, values]), _) => write_list(out, ["", ""], rows, |out, row| {
            write_element(out, keys, row)?;
            out.push_str("=>");
            write_element(out, values, row)
        }),
        (Cell::List(rows, [elements]), _) if cells.remote_type == "vector" => {
            write_list(out, ["[", "]"], rows, |out, row| write_value(out, elements, row))
        }
        (Cell::List(rows, [elements]), _) => {
            write_list(out, ["{", "}"], rows, |out, row| write_element(out, elements, row))
        }
        (Cell::List(..), _) => Err(fmt::Error),
    }
}

fn write_list(
    out: &mut String,
    [open, close]: [&str; 2],
    rows: Range<usize>,
    write: impl Fn(&mut String, usize) -> fmt::Result,
) -> fmt::Result {
    out.push_str(open);
    for row in rows.clone() {
        out.push_str(if row == rows.start { "" } else { "," });
        write(out, row)?;
    }
    out.write_str(close)
}

/// PostgreSQL's arrays are boxes, so an array inside one can be neither NULL nor empty.
fn write_element(out: &mut String, cells: &Cells<'_>, row: usize) -> fmt::Result {
    match cells.get(row) {
        Cell::List(rows, _) if !rows.is_empty() => write_value(out, cells, row),
        _ if cells.ty.is_nested() => Err(fmt::Error),
        Cell::Null | Cell::Boolean(_) | Cell::Float(_) => write_value(out, cells, row),
        _ => {
            let mut text = String::new();
            write_value(&mut text, cells, row)?;
            write!(out, "\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
        }
    }
}

fn write_instant(out: &mut String, picos_since_1970: i128) -> fmt::Result {
    let (days, picos) = split_days(picos_since_1970);
    write_moment(out, days, Some(picos))
}

/// A column without a zone ignores the offset.
fn write_moment(out: &mut String, days: i64, picos: Option<i64>) -> fmt::Result {
    let CivilDate { year, month, day } = CivilDate::from_days(days);
    match year {
        1..=9999 => text::write_date(out, days)?,
        _ => write!(out, "{:04}-{month:02}-{day:02}", if year > 0 { year } else { 1 - year })?,
    }
    if let Some(picos) = picos {
        out.push(' ');
        text::write_time(out, picos, MAX_TIME_PRECISION)?;
        out.push_str("+00");
    }
    out.write_str(if year > 0 { "" } else { " BC" })
}

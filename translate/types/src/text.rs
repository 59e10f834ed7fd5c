//! The text of values, as Trino prints them in results and in casts to `varchar`.

use std::fmt::{self, Write};
use std::net::Ipv6Addr;

use crate::calendar::{CivilDate, PICOS_PER_MICRO, PICOS_PER_SECOND, picos_per_step, split_days};
use crate::{Type, Value, Zoned};

/// The colors that have names, in the order of a terminal's palette.
pub const SYSTEM_COLORS: [&str; 8] = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];

/// Writes a value of a type that is stored as an integer of any width. Other types print as plain numbers.
pub fn write_integer_form(out: &mut impl Write, ty: &Type, stored: i128) -> fmt::Result {
    match *ty {
        Type::Decimal { scale, .. } => write_decimal(out, stored, scale),
        Type::Color => match usize::try_from(!stored).ok().and_then(|index| SYSTEM_COLORS.get(index)) {
            Some(name) => out.write_str(name),
            None => write!(out, "#{stored:06x}"),
        },
        Type::Date => write_date(out, stored as i64),
        Type::Time(precision) => write_time(out, stored as i64, precision),
        Type::TimeTz(precision) => {
            let time = Zoned::unpack(stored);
            write_time(out, split_days(time.local_picos()).1, precision)?;
            write_offset(out, time.offset() / 60)
        }
        Type::Timestamp(precision @ ..=Type::MAX_SHORT_TIMESTAMP_PRECISION) => {
            write_timestamp(out, stored * i128::from(PICOS_PER_MICRO), precision)
        }
        Type::Timestamp(precision) => write_timestamp(out, stored, precision),
        Type::TimestampTz(precision) => {
            let instant = Zoned::unpack(stored);
            write_timestamp(out, instant.local_picos(), precision)?;
            write!(out, " {}", instant.zone)
        }
        Type::IntervalYearMonth => write!(out, "{}{}-{}", sign(stored), stored.abs() / 12, stored.abs() % 12),
        Type::IntervalDaySecond => {
            let (days, picos) = split_days(stored.abs() * 1_000_000_000);
            write!(out, "{}{days} ", sign(stored))?;
            write_time(out, picos, 3)
        }
        _ => out.write_str(itoa::Buffer::new().format(stored)),
    }
}

fn sign(number: i128) -> &'static str {
    if number < 0 { "-" } else { "" }
}

fn write_padded(out: &mut impl Write, digits: &str, width: usize) -> fmt::Result {
    (digits.len()..width).try_for_each(|_| out.write_char('0'))?;
    out.write_str(digits)
}

#[inline(always)]
fn write_field(out: &mut impl Write, before: &str, number: i64, width: usize) -> fmt::Result {
    before.chars().try_for_each(|letter| out.write_char(letter))?;
    // Inlined, a short field is a few stores, which is much faster than formatting and copying it.
    if width <= 4 && (0..10_i64.pow(width as u32)).contains(&number) {
        let digit = |place: usize| char::from(b'0' + (number as u32 / 10_u32.pow(place as u32) % 10) as u8);
        return (0..width).rev().try_for_each(|place| out.write_char(digit(place)));
    }
    write_padded(out, itoa::Buffer::new().format(number), width)
}

pub fn write_decimal(out: &mut impl Write, unscaled: i128, scale: u8) -> fmt::Result {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(unscaled.unsigned_abs()) {
        Ok(short) => buffer.format(short),
        Err(_) => buffer.format(unscaled.unsigned_abs()),
    };
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale.into()));
    if unscaled < 0 {
        out.write_char('-')?;
    }
    write_padded(out, whole, 1)?;
    if scale > 0 {
        out.write_char('.')?;
        write_padded(out, fraction, scale.into())?;
    }
    Ok(())
}

/// Writes a `real` or a `double` as Java's `toString` does: `1.5`, but `1.0E7`.
pub fn write_java_float<T: Copy + Into<f64>>(out: &mut impl Write, value: T) -> fmt::Result {
    let wide: f64 = value.into();
    if wide.is_infinite() {
        return out.write_str(if wide < 0.0 { "-Infinity" } else { "Infinity" });
    }
    // Of two equally near last digits, ryu and Java take the even one, and Rust's own formatting the higher.
    let mut buffer = ryu::Buffer::new();
    let shortest = if size_of::<T>() == size_of::<f32>() { buffer.format(wide as f32) } else { buffer.format(wide) };
    if wide == 0.0 || wide.is_nan() || (1e-3..1e7).contains(&wide.abs()) {
        return out.write_str(shortest);
    }
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((shortest, "0"));
    let (whole, fraction) = mantissa.trim_start_matches('-').split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let from_first = digits.trim_start_matches(['-', '0']);
    match from_first.trim_end_matches('0').split_at_checked(1) {
        Some((first, rest)) if !rest.is_empty() => {
            let exponent = exponent.parse().unwrap_or(0) + from_first.len() as i32 - fraction.len() as i32 - 1;
            write!(out, "{}{first}.{rest}E{exponent}", if wide < 0.0 { "-" } else { "" })
        }
        // Java writes at least two digits, and the nearest two.
        _ => write!(out, "{wide:.1E}"),
    }
}

pub fn write_date(out: &mut impl Write, days_since_1970: i64) -> fmt::Result {
    let CivilDate { year, month, day } = CivilDate::from_days(days_since_1970);
    write_field(out, if year > 9999 { "+" } else { sign(year.into()) }, i64::from(year).abs(), 4)?;
    write_field(out, "-", month.into(), 2)?;
    write_field(out, "-", day.into(), 2)
}

/// Writes exactly `precision` fractional digits, cutting any more.
pub fn write_time(out: &mut impl Write, picos_since_midnight: i64, precision: u8) -> fmt::Result {
    let seconds = picos_since_midnight / PICOS_PER_SECOND;
    write_field(out, "", seconds / 3600, 2)?;
    write_field(out, ":", seconds / 60 % 60, 2)?;
    write_field(out, ":", seconds % 60, 2)?;
    if precision > 0 {
        write_field(out, ".", picos_since_midnight % PICOS_PER_SECOND / picos_per_step(precision), precision.into())?;
    }
    Ok(())
}

pub fn write_timestamp(out: &mut impl Write, picos_since_1970: i128, precision: u8) -> fmt::Result {
    let (days, picos) = split_days(picos_since_1970);
    write_date(out, days)?;
    out.write_char(' ')?;
    write_time(out, picos, precision)
}

pub fn write_offset(out: &mut impl Write, minutes: i32) -> fmt::Result {
    let magnitude = i64::from(minutes).abs();
    write_field(out, if minutes < 0 { "-" } else { "+" }, magnitude / 60, 2)?;
    write_field(out, ":", magnitude % 60, 2)
}

/// Writes a `number`, a `uuid` or an `ipaddress` in its usual form, and other bytes in hexadecimal.
pub fn write_bytes_form(out: &mut impl Write, ty: &Type, bytes: &[u8]) -> fmt::Result {
    if *ty == Type::Number {
        return crate::number_form::write_text(out, bytes);
    }
    if let (Type::IpAddress, Ok(octets)) = (ty, <[u8; 16]>::try_from(bytes)) {
        return write!(out, "{}", Ipv6Addr::from(octets).to_canonical());
    }
    bytes.iter().enumerate().try_for_each(|(index, byte)| {
        let separator = if *ty == Type::Uuid && matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" };
        write!(out, "{separator}{byte:02x}")
    })
}

/// Writes a value as SQL, for plans and messages. It is for people to read: send values to sources as parameters.
pub fn write_literal(out: &mut impl Write, ty: &Type, value: &Value) -> fmt::Result {
    let keyword = match ty {
        Type::TimeTz(_) => "TIME".into(),
        Type::TimestampTz(_) => "TIMESTAMP".into(),
        Type::Varbinary => "X".into(),
        _ => ty.base_name().to_uppercase(),
    };
    match value {
        Value::Null => out.write_str("NULL"),
        Value::Boolean(value) => write!(out, "{value}"),
        Value::Float(value) if *ty == Type::Real => write!(out, "{:?}", *value as f32),
        Value::Float(value) => write!(out, "{value:?}"),
        Value::Text(text) => write!(out, "'{}'", text.replace('\'', "''")),
        Value::Int(_) | Value::Wide(_) if ty.is_numeric() => write_integer_form(out, ty, value.as_i128().unwrap_or(0)),
        Value::Int(_) | Value::Wide(_) => {
            write!(out, "{keyword} '")?;
            write_integer_form(out, ty, value.as_i128().unwrap_or(0))?;
            out.write_char('\'')
        }
        Value::Bytes(bytes) => {
            write!(out, "{keyword}{}'", if *ty == Type::Varbinary { "" } else { " " })?;
            write_bytes_form(out, ty, bytes)?;
            out.write_char('\'')
        }
        Value::List(items) => {
            let entry = Type::anonymous_row(ty.children().into_iter().cloned());
            let item_types = if matches!(ty, Type::Map(..)) { vec![&entry] } else { ty.children() };
            write!(out, "{keyword}[")?;
            for (index, (item, ty)) in items.iter().zip(item_types.into_iter().cycle()).enumerate() {
                out.write_str(if index > 0 { ", " } else { "" })?;
                write_literal(out, ty, item)?;
            }
            out.write_char(']')
        }
    }
}

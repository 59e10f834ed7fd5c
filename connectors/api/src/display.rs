//! Values as Iceberg's Java library shows them: in folders' names, hidden columns and metadata tables.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lakegate_types::calendar::{PICOS_PER_MICRO, PICOS_PER_MILLI, PICOS_PER_SECOND, split_days};
use lakegate_types::{Type, Value, Zoned, text};

use crate::Transform;

/// `value` is the transform's result, and `ty` its type.
pub fn partition(transform: Transform, value: &Value, ty: &Type) -> String {
    match (transform, value.as_i64()) {
        (Transform::Year, Some(years)) => format!("{:04}", 1970 + years),
        (Transform::Month, Some(months)) => {
            format!("{:04}-{:02}", 1970 + months.div_euclid(12), months.rem_euclid(12) + 1)
        }
        (Transform::Day, Some(days)) => date(days),
        (Transform::Hour, Some(hours)) => format!("{}-{:02}", date(hours.div_euclid(24)), hours.rem_euclid(24)),
        _ => human(value, ty),
    }
}

pub fn human(value: &Value, ty: &Type) -> String {
    match (value, ty) {
        (Value::Bytes(bytes), Type::Varbinary) => STANDARD.encode(bytes),
        (Value::Int(picos), Type::Time(_)) if picos % (60 * PICOS_PER_SECOND) == 0 => {
            time(*picos).chars().take("00:00".len()).collect()
        }
        (Value::Int(picos), Type::Time(_)) if picos % PICOS_PER_SECOND != 0 => {
            written(|out| text::write_time(out, *picos, if picos % PICOS_PER_MILLI == 0 { 3 } else { 6 }))
        }
        _ => iso(value, ty),
    }
}

/// Iceberg's JSON form for single values.
pub fn json(value: &Value, ty: &Type) -> String {
    match value {
        Value::Null | Value::Boolean(_) => iso(value, ty),
        Value::Int(number) if ty.is_integer() => number.to_string(),
        Value::Float(number) if number.is_finite() => iso(value, ty),
        Value::Bytes(bytes) if *ty == Type::Varbinary => format!("\"{}\"", hex::encode_upper(bytes)),
        _ => serde_json::Value::from(iso(value, ty)).to_string(),
    }
}

fn iso(value: &Value, ty: &Type) -> String {
    let timestamp = |picos| {
        let (days, picos) = split_days(picos);
        format!("{}T{}", date(days), time(picos))
    };
    match (value, ty) {
        (Value::Null | Value::List(_), _) => "null".to_owned(),
        (Value::Boolean(flag), _) => flag.to_string(),
        (Value::Text(text), _) => text.to_string(),
        (Value::Bytes(bytes), _) => written(|out| text::write_bytes_form(out, ty, bytes)),
        (Value::Float(number), Type::Real) => written(|out| text::write_java_float(out, *number as f32)),
        (Value::Float(number), _) => written(|out| text::write_java_float(out, *number)),
        (Value::Int(picos), Type::Time(_)) => time(*picos),
        (Value::Int(micros), Type::Timestamp(_)) => timestamp(i128::from(*micros) * i128::from(PICOS_PER_MICRO)),
        (Value::Wide(picos), Type::Timestamp(_)) => timestamp(*picos),
        (Value::Wide(packed), Type::TimestampTz(_)) => format!("{}+00:00", timestamp(Zoned::unpack(*packed).utc_picos)),
        (Value::Int(number), _) => written(|out| text::write_integer_form(out, ty, (*number).into())),
        (Value::Wide(number), _) => written(|out| text::write_integer_form(out, ty, *number)),
    }
}

fn date(days: i64) -> String {
    written(|out| text::write_date(out, days))
}

/// With as few digits of a second as it takes.
fn time(picos: i64) -> String {
    written(|out| text::write_time(out, picos, 9)).trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn written(write: impl FnOnce(&mut String) -> std::fmt::Result) -> String {
    let mut out = String::new();
    _ = write(&mut out);
    out
}

//! Trino's values as PostgreSQL's parameters.

use bytes::BytesMut;
use lakegate_relational::Literal;
use lakegate_types::calendar::PICOS_PER_MICRO;
use lakegate_types::number_form::{self, Parts};
use lakegate_types::{Result, Type, Value, Zoned, error};
use tokio_postgres::types::{Format, IsNull, ToSql, Type as Wire, to_sql_checked};

use crate::{EPOCH_DAYS, EPOCH_MICROS, MICROS_PER_DAY};

/// PostgreSQL's first day, in 4714 BC, and the days after its last date and its last timestamp, all from 2000.
const FIRST_DAY: i64 = -2_451_545;
const END_OF_DATES: i64 = 2_145_031_949;
const END_OF_TIMESTAMPS: i64 = 106_751_983;

#[derive(Debug)]
pub(crate) struct Parameter(Vec<u8>);

impl Parameter {
    /// Fails for a value that PostgreSQL cannot hold.
    pub(crate) fn new(literal: &Literal) -> Result<(Self, Wire)> {
        let (bytes, wire) = encode(literal).ok_or_else(|| error!(JdbcError, "PostgreSQL has no value {literal}"))?;
        Ok((Self(bytes), wire))
    }
}

fn encode(literal: &Literal) -> Option<(Vec<u8>, Wire)> {
    let timestamp = |micros_since_1970: i64| {
        let micros = micros_since_1970.checked_sub(EPOCH_MICROS)?;
        (FIRST_DAY..END_OF_TIMESTAMPS).contains(&micros.div_euclid(MICROS_PER_DAY)).then(|| micros.to_be_bytes().into())
    };
    Some(match (&literal.ty, &literal.value) {
        (Type::Decimal { .. }, _) => (literal.to_string().into(), Wire::NUMERIC),
        (Type::Number, Value::Bytes(bytes)) => {
            let mut text = String::new();
            matches!(Parts::read(bytes), Parts::Finite { .. })
                .then(|| number_form::write_text(&mut text, bytes))?
                .ok()?;
            (text.into(), Wire::NUMERIC)
        }
        (Type::Date, Value::Int(days)) => {
            let days = Some(days - EPOCH_DAYS).filter(|days| (FIRST_DAY..END_OF_DATES).contains(days))?;
            ((days as i32).to_be_bytes().into(), Wire::DATE)
        }
        (Type::Time(_), Value::Int(picos)) => ((picos / PICOS_PER_MICRO).to_be_bytes().into(), Wire::TIME),
        (Type::Timestamp(_), Value::Int(micros)) => (timestamp(*micros)?, Wire::TIMESTAMP),
        (Type::TimestampTz(_), Value::Wide(packed)) => {
            let micros = Zoned::unpack(*packed).utc_picos / i128::from(PICOS_PER_MICRO);
            (timestamp(micros.try_into().ok()?)?, Wire::TIMESTAMPTZ)
        }
        (_, Value::Boolean(value)) => (vec![(*value).into()], Wire::BOOL),
        (_, Value::Int(value)) => (value.to_be_bytes().into(), Wire::INT8),
        (_, Value::Float(value)) => (value.to_be_bytes().into(), Wire::FLOAT8),
        (_, Value::Text(text)) if text.contains('\0') => return None,
        (Type::Char(_), Value::Text(text)) => (text.as_bytes().into(), Wire::BPCHAR),
        (_, Value::Text(text)) => (text.as_bytes().into(), Wire::TEXT),
        (Type::Uuid, Value::Bytes(bytes)) => (bytes.to_vec(), Wire::UUID),
        (_, Value::Bytes(bytes)) => (bytes.to_vec(), Wire::BYTEA),
        _ => return None,
    })
}

impl ToSql for Parameter {
    fn to_sql(&self, _: &Wire, out: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend_from_slice(&self.0);
        Ok(IsNull::No)
    }

    fn accepts(_: &Wire) -> bool {
        true
    }

    fn encode_format(&self, wire: &Wire) -> Format {
        if *wire == Wire::NUMERIC { Format::Text } else { Format::Binary }
    }

    to_sql_checked!();
}

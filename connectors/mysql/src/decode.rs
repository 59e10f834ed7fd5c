//! The binary protocol's values, as Trino's.

use lakegate_relational::{ColumnBuilder, DecimalDigits, Rounding, unexpected_value};
use lakegate_types::calendar::{CivilDate, PICOS_PER_MICRO, SECONDS_PER_DAY};
use lakegate_types::number_form::Parts;
use lakegate_types::{Result, Type, bail, error};
use mysql_async::Value as Cell;

const MICROS_PER_SECOND: i64 = 1_000_000;
/// As many decimal digits as always fit in 64 bits.
const GROUP_DIGITS: usize = 19;

#[derive(Clone, Copy)]
pub(crate) struct Decoder {
    pub zero_dates_are_null: bool,
    pub rounding: Rounding,
}

impl Decoder {
    pub(crate) fn decode(self, cell: &Cell, column: &mut ColumnBuilder) -> Result<()> {
        use Type::{Bigint, Boolean, Integer, Smallint, Tinyint};
        match (cell, column.ty()) {
            (Cell::NULL, _) => column.null(),
            (&Cell::Int(number), Boolean | Tinyint | Smallint | Integer | Bigint | Type::Decimal { scale: 0, .. }) => {
                column.integer(number)
            }
            (&Cell::UInt(number), Type::Decimal { scale: 0, .. }) => column.integer(number),
            (&Cell::Float(number), Type::Real | Type::Double) => column.float(number.into()),
            (&Cell::Double(number), Type::Real | Type::Double) => column.float(number),
            (Cell::Bytes(text), &Type::Decimal { precision, scale }) => {
                column.integer(self.decimal(text, DecimalDigits::new(precision, scale))?)
            }
            (Cell::Bytes(text), Type::Number) => column.number(number(text)?),
            (Cell::Bytes(bytes), _) => column.bytes(bytes),
            (&Cell::Int(0), Type::Date) | (&Cell::Date(0, 0, 0, 0, 0, 0, 0), _) => self.zero_date(column),
            (&Cell::Int(year @ 1..=9999), Type::Date) => column.integer(days(year as u16, 1, 1)?),
            (&Cell::Date(year, month, day, 0, 0, 0, 0), Type::Date) => column.integer(days(year, month, day)?),
            (
                &Cell::Date(year, month, day, hour, minute, second, micros),
                Type::Timestamp(_) | Type::TimestampTz(_),
            ) => {
                let midnight = days(year, month, day)? * SECONDS_PER_DAY * MICROS_PER_SECOND;
                column.timestamp(midnight + micros_of_day(hour, minute, second, micros))
            }
            (&Cell::Time(false, 0, hour @ 0..24, minute, second, micros), Type::Time(_)) => {
                column.integer(micros_of_day(hour, minute, second, micros) * PICOS_PER_MICRO)
            }
            (&Cell::Time(negative, days, hour, minute, second, _), Type::Time(_)) => {
                let (sign, hours) = (if negative { "-" } else { "" }, u64::from(days) * 24 + u64::from(hour));
                bail!(
                    JdbcError,
                    "{sign}{hours:02}:{minute:02}:{second:02} is no time of day. To read it as text, set \
                     jdbc-types-mapped-to-varchar=time"
                )
            }
            _ => Err(unexpected_value()),
        }
    }

    fn zero_date(self, column: &mut ColumnBuilder) -> Result<()> {
        if !self.zero_dates_are_null {
            bail!(
                JdbcError,
                "0000-00-00 is no date. To read zero dates as NULL, add zeroDateTimeBehavior=CONVERT_TO_NULL to \
                 connection-url"
            );
        }
        column.null()
    }

    fn decimal(self, text: &[u8], mut digits: DecimalDigits) -> Result<i128> {
        let (negative, whole, fraction) = split_decimal(text)?;
        let mut exponent = whole.len() as i32;
        for group in whole.chunks(GROUP_DIGITS).chain(fraction.chunks(GROUP_DIGITS)) {
            exponent -= group.len() as i32;
            digits.add(group.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0')), exponent);
        }
        digits.finish(negative, self.rounding)
    }
}

/// Whether it is negative, and the digits before and after its point.
fn split_decimal(text: &[u8]) -> Result<(bool, &[u8], &[u8])> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let mut parts = unsigned.splitn(2, |byte| *byte == b'.');
    let (whole, fraction) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    if !whole.iter().chain(fraction).all(u8::is_ascii_digit) {
        return Err(unexpected_value());
    }
    Ok((unsigned.len() < text.len(), whole, fraction))
}

fn number(text: &[u8]) -> Result<Parts> {
    let (negative, whole, fraction) = split_decimal(text)?;
    let digits = whole.iter().chain(fraction).map(|digit| digit - b'0').collect();
    Ok(Parts::Finite { negative, digits, scale: fraction.len() as i64 })
}

fn days(year: u16, month: u8, day: u8) -> Result<i64> {
    let date = CivilDate::new(year.into(), month, day);
    Ok(date.ok_or_else(|| error!(JdbcError, "{year:04}-{month:02}-{day:02} is no date"))?.to_days())
}

fn micros_of_day(hour: u8, minute: u8, second: u8, micros: u32) -> i64 {
    ((i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second)) * MICROS_PER_SECOND + i64::from(micros)
}

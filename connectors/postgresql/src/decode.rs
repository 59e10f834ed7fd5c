//! PostgreSQL's binary forms, as Trino's values.

use lakegate_relational::{ColumnBuilder, DecimalDigits, Rounding, unexpected_value};
use lakegate_types::calendar::{PICOS_PER_DAY, PICOS_PER_MICRO, picos_per_step};
use lakegate_types::number_form::Parts;
use lakegate_types::{Error, Result, Type, Zone, Zoned, bail, error};
use tokio_postgres::types::{FromSql, Kind, Type as Wire};

use crate::{EPOCH_DAYS, EPOCH_MICROS};

const NUMERIC_NEGATIVE: u16 = 0x4000;
const NUMERIC_NAN: u16 = 0xC000;
const NUMERIC_INFINITY: u16 = 0xD000;

/// What is left to read of a value.
pub(crate) struct Cell<'a>(pub &'a [u8]);

impl<'a> FromSql<'a> for Cell<'a> {
    fn from_sql(_: &Wire, bytes: &'a [u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Wire) -> bool {
        true
    }
}

impl<'a> Cell<'a> {
    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk().ok_or_else(unexpected_value)?;
        self.0 = rest;
        Ok(*first)
    }

    fn int32(&mut self) -> Result<i32> {
        self.take().map(i32::from_be_bytes)
    }

    fn int64(&mut self) -> Result<i64> {
        self.take().map(i64::from_be_bytes)
    }

    fn element(&mut self) -> Result<Option<&'a [u8]>> {
        let Ok(length) = usize::try_from(self.int32()?) else { return Ok(None) };
        self.0.split_off(..length).ok_or_else(unexpected_value).map(Some)
    }
}

pub(crate) fn decode(wire: &Wire, bytes: Option<&[u8]>, rounding: Rounding, column: &mut ColumnBuilder) -> Result<()> {
    let Some(bytes) = bytes else { return column.null() };
    let mut cell = Cell(bytes);
    match (column.ty(), wire) {
        (Type::Boolean, &Wire::BOOL) => column.integer(u8::from_be_bytes(cell.take()?)),
        (Type::Smallint, &Wire::INT2) => column.integer(i16::from_be_bytes(cell.take()?)),
        (Type::Integer, &Wire::INT4) => column.integer(cell.int32()?),
        (Type::Bigint, &Wire::INT8) => column.integer(cell.int64()?),
        (Type::Real, &Wire::FLOAT4) => column.float(f32::from_be_bytes(cell.take()?).into()),
        (Type::Double, &Wire::FLOAT8) => column.float(f64::from_be_bytes(cell.take()?)),
        (&Type::Decimal { precision, scale }, &Wire::NUMERIC) => {
            column.integer(Numeric::read(cell)?.unscaled(DecimalDigits::new(precision, scale), rounding)?)
        }
        (Type::Number, &Wire::NUMERIC) => column.number(Numeric::read(cell)?.parts()),
        (Type::Varchar(_) | Type::Char(_), &Wire::TEXT | &Wire::VARCHAR | &Wire::BPCHAR | &Wire::NAME)
        | (Type::Varbinary, &Wire::BYTEA)
        | (Type::Uuid, &Wire::UUID)
        | (Type::Json, &Wire::JSON) => column.bytes(bytes),
        (Type::Json, &Wire::JSONB) => column.bytes(bytes.strip_prefix(&[1]).ok_or_else(unexpected_value)?),
        (Type::Date, &Wire::DATE) => match cell.int32()? {
            i32::MIN | i32::MAX => Err(unrepresentable("infinity")),
            days => column.integer(i64::from(days) + EPOCH_DAYS),
        },
        (Type::Timestamp(_), &Wire::TIMESTAMP) | (Type::TimestampTz(_), &Wire::TIMESTAMPTZ) => match cell.int64()? {
            i64::MIN | i64::MAX => Err(unrepresentable("infinity")),
            micros => {
                column.timestamp(micros.checked_add(EPOCH_MICROS).ok_or_else(|| unrepresentable("year so late"))?)
            }
        },
        (&Type::Time(precision), &Wire::TIME) => column.integer(time_of_day(cell.int64()?, precision)),
        (&Type::TimeTz(precision), &Wire::TIMETZ) => {
            let (picos, seconds_west) = (time_of_day(cell.int64()?, precision), cell.int32()?);
            let zone = Zone::from_offset_minutes(seconds_west / -60).filter(|_| seconds_west % 60 == 0);
            let time = Zoned::from_local(picos.into(), zone.ok_or_else(|| unrepresentable("such offset"))?);
            column.integer(Zoned { utc_picos: time.utc_picos.rem_euclid(PICOS_PER_DAY.into()), ..time }.pack())
        }
        (Type::Array(_) | Type::Map(..), _) => array(wire, cell, rounding, column),
        _ => Err(unexpected_value()),
    }
}

fn unrepresentable(what: &str) -> Error {
    error!(
        JdbcError,
        "the type has no {what}. To read it as text, name the source's type in jdbc-types-mapped-to-varchar"
    )
}

/// Like Trino, this reads 24:00:00 as the last instant of the day.
fn time_of_day(micros: i64, precision: u8) -> i64 {
    micros.saturating_mul(PICOS_PER_MICRO).min(PICOS_PER_DAY - picos_per_step(precision))
}

struct Numeric<'a> {
    /// In base 10,000.
    digits: &'a [[u8; 2]],
    /// The first digit's exponent.
    weight: i32,
    sign: u16,
}

impl<'a> Numeric<'a> {
    /// A count of digits, the weight, the sign, a display scale, and then the digits.
    fn read(mut cell: Cell<'a>) -> Result<Self> {
        cell.take::<2>()?;
        let (weight, sign) = (i16::from_be_bytes(cell.take()?).into(), u16::from_be_bytes(cell.take()?));
        cell.take::<2>()?;
        Ok(Self { digits: cell.0.as_chunks().0, weight, sign })
    }

    fn unscaled(self, mut sum: DecimalDigits, rounding: Rounding) -> Result<i128> {
        if self.sign > NUMERIC_NEGATIVE {
            return Err(unrepresentable(if self.sign == NUMERIC_NAN { "NaN" } else { "infinity" }));
        }
        for (index, digit) in (0..).zip(self.digits) {
            sum.add(u16::from_be_bytes(*digit).into(), 4 * (self.weight - index));
        }
        sum.finish(self.sign == NUMERIC_NEGATIVE, rounding)
    }

    fn parts(self) -> Parts {
        let decimal = |digit: &[u8; 2]| [1000, 100, 10, 1].map(|unit| (u16::from_be_bytes(*digit) / unit % 10) as u8);
        match self.sign {
            ..=NUMERIC_NEGATIVE => Parts::Finite {
                negative: self.sign == NUMERIC_NEGATIVE,
                digits: self.digits.iter().flat_map(decimal).collect(),
                scale: 4 * (self.digits.len() as i64 - 1 - i64::from(self.weight)),
            },
            NUMERIC_NAN => Parts::NonFinite(f64::NAN),
            NUMERIC_INFINITY => Parts::NonFinite(f64::INFINITY),
            _ => Parts::NonFinite(f64::NEG_INFINITY),
        }
    }
}

/// A count of dimensions, flags, the elements' type, each dimension's length and first index, and then the elements.
fn array(wire: &Wire, mut cell: Cell, rounding: Rounding, column: &mut ColumnBuilder) -> Result<()> {
    let Kind::Array(element) = wire.kind() else { return Err(unexpected_value()) };
    let dimensions = cell.int32()?;
    cell.take::<8>()?;
    let mut lengths = Vec::new();
    for _ in 0..dimensions {
        lengths.push(cell.int32()?.unsigned_abs() as usize);
        cell.int32()?;
    }
    if lengths.is_empty() {
        return column.list(0).map(drop);
    }
    if std::iter::successors(Some(column.ty()), |ty| ty.children().pop()).count() != lengths.len() + 1 {
        bail!(
            JdbcError,
            "a value has {dimensions} dimensions. To read any array, set postgresql.array-mapping=AS_JSON"
        );
    }
    fill(&lengths, column, &mut |column| decode(element, cell.element()?, rounding, column))
}

/// A map comes as an array of its keys and values in turn.
fn fill(
    lengths: &[usize],
    column: &mut ColumnBuilder,
    next: &mut dyn FnMut(&mut ColumnBuilder) -> Result<()>,
) -> Result<()> {
    let Some((length, inner)) = lengths.split_first() else { return next(column) };
    let entries = if matches!(column.ty(), Type::Map(..)) { length / 2 } else { *length };
    let children = column.list(entries)?;
    (0..entries).try_for_each(|_| children.iter_mut().try_for_each(|child| fill(inner, child, next)))
}

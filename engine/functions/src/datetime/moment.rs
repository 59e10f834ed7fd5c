//! One working form for the values of all date and time types.

use lakegate_plan::Environment;
use lakegate_types::calendar::{PICOS_PER_MICRO, PICOS_PER_MILLI, picos_per_step};
use lakegate_types::{Error, ErrorCode, Result, Type, Zone, Zoned, error};

use crate::kernel::{Call, Unscaled};

pub(super) const SECOND: i64 = 1000;
pub(super) const MINUTE: i64 = 60 * SECOND;
pub(super) const HOUR: i64 = 60 * MINUTE;
pub(super) const DAY: i64 = 24 * HOUR;
pub(super) const MICROS_PER_MILLI: i64 = 1000;
pub(super) const MICROS_PER_DAY: i64 = DAY * MICROS_PER_MILLI;

/// Trino keeps a zoned timestamp's milliseconds in 52 bits.
const ZONED_MILLIS_LIMIT: i64 = 1 << 51;

/// A point in time, split where Trino's date arithmetic stops: at the millisecond.
///
/// A value without a zone counts as UTC, a date as its midnight, and a time as lying on the first day of 1970.
#[derive(Debug, Clone, Copy)]
pub(super) struct Moment {
    /// Since 1970 in UTC.
    pub millis: i64,
    /// Within the millisecond.
    pub picos: i64,
    pub zone: Zone,
}

impl Moment {
    #[inline]
    pub(super) fn from_millis(millis: i64, zone: Zone) -> Self {
        Self { millis, picos: 0, zone }
    }

    #[inline]
    fn from_micros(micros: i64, zone: Zone) -> Self {
        let picos = micros.rem_euclid(MICROS_PER_MILLI) * PICOS_PER_MICRO;
        Self { millis: micros.div_euclid(MICROS_PER_MILLI), picos, zone }
    }

    #[inline]
    pub(super) fn from_picos(picos: i128, zone: Zone) -> Self {
        // Shifting out the divisor's factors of two spares the years 1821 to 2119 a 128-bit division.
        const TWOS: u32 = PICOS_PER_MILLI.trailing_zeros();
        let millis = match i64::try_from(picos >> TWOS) {
            Ok(shifted) => shifted.div_euclid(PICOS_PER_MILLI >> TWOS),
            Err(_) => picos.div_euclid(PICOS_PER_MILLI.into()) as i64,
        };
        Self { millis, picos: (picos as i64).wrapping_sub(millis.wrapping_mul(PICOS_PER_MILLI)), zone }
    }

    /// When the query began, in the session's zone.
    pub(super) fn now(environment: &Environment) -> Self {
        Self::from_micros(environment.start_micros, environment.zone)
    }

    /// Milliseconds east of UTC.
    #[inline]
    pub(super) fn offset(self) -> i64 {
        offset_at(self.zone, self.millis)
    }

    /// What clocks in the zone read, in milliseconds since 1970.
    #[inline]
    pub(super) fn local(self) -> i64 {
        self.millis.saturating_add(self.offset())
    }

    #[inline]
    pub(super) fn local_day(self) -> i64 {
        self.local().div_euclid(DAY)
    }

    #[inline]
    pub(super) fn at(self, millis: i64) -> Self {
        Self { millis, ..self }
    }

    /// Rounds to `precision` fractional digits, halves towards the future.
    #[inline]
    pub(super) fn round(self, precision: u8) -> Self {
        let rounded = |millis: i64, step: i64| millis.saturating_add(step / 2).div_euclid(step).saturating_mul(step);
        match precision {
            0 => Self::from_millis(rounded(self.millis, 1000), self.zone),
            1 => Self::from_millis(rounded(self.millis, 100), self.zone),
            2 => Self::from_millis(rounded(self.millis, 10), self.zone),
            _ if self.picos == 0 => self,
            _ => match rounded(self.picos, picos_per_step(precision)) {
                PICOS_PER_MILLI => Self::from_millis(self.millis.saturating_add(1), self.zone),
                picos => Self { picos, ..self },
            },
        }
    }

    #[inline]
    pub(super) fn total_picos(self) -> i128 {
        i128::from(self.millis) * i128::from(PICOS_PER_MILLI) + i128::from(self.picos)
    }

    #[inline]
    pub(super) fn total_micros(self) -> i128 {
        i128::from(self.millis) * i128::from(MICROS_PER_MILLI) + i128::from(self.picos / PICOS_PER_MICRO)
    }

    /// Picoseconds since midnight in UTC.
    #[inline]
    pub(super) fn picos_of_day(self) -> i64 {
        self.millis.rem_euclid(DAY) * PICOS_PER_MILLI + self.picos
    }
}

/// Milliseconds east of UTC at an instant.
#[inline]
pub(super) fn offset_at(zone: Zone, utc_millis: i64) -> i64 {
    match zone.fixed_offset_minutes() {
        Some(minutes) => i64::from(minutes) * MINUTE,
        None => i64::from(zone.offset_at(utc_millis.div_euclid(SECOND))) * SECOND,
    }
}

/// How a date or time type is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    Date,
    Time,
    TimeTz,
    ShortTimestamp,
    LongTimestamp,
    TimestampTz,
}

/// Converts between a type's stored values and moments.
#[derive(Debug, Clone, Copy)]
pub(super) struct Form {
    pub layout: Layout,
    pub precision: u8,
}

impl Form {
    pub(super) const DATE: Self = Self { layout: Layout::Date, precision: 0 };
    /// `timestamp(3) with time zone`
    pub(super) const ZONED_MILLIS: Self = Self { layout: Layout::TimestampTz, precision: 3 };

    pub(super) fn find(ty: &Type) -> Option<Self> {
        let (layout, precision) = match *ty {
            Type::Date => (Layout::Date, 0),
            Type::Time(precision) => (Layout::Time, precision),
            Type::TimeTz(precision) => (Layout::TimeTz, precision),
            Type::Timestamp(precision @ ..=Type::MAX_SHORT_TIMESTAMP_PRECISION) => (Layout::ShortTimestamp, precision),
            Type::Timestamp(precision) => (Layout::LongTimestamp, precision),
            Type::TimestampTz(precision) => (Layout::TimestampTz, precision),
            _ => return None,
        };
        Some(Self { layout, precision })
    }

    pub(super) fn of(ty: &Type) -> Result<Self> {
        Self::find(ty).ok_or_else(|| error!(GenericInternalError, "{ty} is neither a date nor a time"))
    }

    pub(super) fn of_argument(call: &Call, position: usize) -> Result<Self> {
        Self::of(call.ty(position))
    }

    pub(super) fn is_time_of_day(self) -> bool {
        matches!(self.layout, Layout::Time | Layout::TimeTz)
    }

    #[inline]
    pub(super) fn read(self, Unscaled(stored): Unscaled) -> Moment {
        match self.layout {
            Layout::Date => Moment::from_millis(i64::from(stored as i32) * DAY, Zone::UTC),
            Layout::ShortTimestamp => Moment::from_micros(stored as i64, Zone::UTC),
            Layout::Time | Layout::LongTimestamp => Moment::from_picos(stored, Zone::UTC),
            Layout::TimeTz | Layout::TimestampTz => {
                let Zoned { utc_picos, zone } = Zoned::unpack(stored);
                Moment::from_picos(utc_picos, zone)
            }
        }
    }

    /// Stores a moment that has no more digits than this form, unless it is out of range. A time wraps around.
    #[inline]
    pub(super) fn store(self, moment: Moment) -> Option<Unscaled> {
        let zoned = |utc_picos| Zoned { utc_picos, zone: moment.zone }.pack();
        Some(Unscaled(match self.layout {
            Layout::Date => i32::try_from(moment.millis.div_euclid(DAY)).ok()?.into(),
            Layout::Time => moment.picos_of_day().into(),
            Layout::TimeTz => zoned(moment.picos_of_day().into()),
            Layout::ShortTimestamp => i64::try_from(moment.total_micros()).ok()?.into(),
            Layout::LongTimestamp => i64::try_from(moment.total_micros()).ok().map(|_| moment.total_picos())?,
            Layout::TimestampTz => (-ZONED_MILLIS_LIMIT..ZONED_MILLIS_LIMIT)
                .contains(&moment.millis)
                .then(|| zoned(moment.total_picos()))?,
        }))
    }

    /// Like [`Self::store`], for a computation that gave `None` if it overflowed.
    #[inline]
    pub(super) fn write(self, moment: Option<Moment>, overflow: ErrorCode) -> Result<Unscaled> {
        moment.and_then(|moment| self.store(moment)).ok_or_else(|| self.layout.out_of_range(overflow))
    }
}

impl Layout {
    #[cold]
    pub(super) fn out_of_range(self, code: ErrorCode) -> Error {
        let name = match self {
            Self::Date => "date",
            Self::Time | Self::TimeTz => "time",
            Self::ShortTimestamp | Self::LongTimestamp => "timestamp",
            Self::TimestampTz => "timestamp with time zone",
        };
        Error::new(code, format!("The value is out of range for {name}"))
    }
}

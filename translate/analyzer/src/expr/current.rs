//! `CURRENT_DATE`, `CURRENT_USER` and the like, which are fixed for a statement.

use lakegate_plan::{Environment, Expr};
use lakegate_syntax::ast::{CurrentValue, DateTimeKind};
use lakegate_types::calendar::{PICOS_PER_DAY, PICOS_PER_MICRO, round_picos, split_days};
use lakegate_types::{Result, Type, Zone, Zoned};

use super::literal::{stored_integer, varchar};
use crate::data_type::{DEFAULT_TIME_PRECISION, time_type};

pub(super) fn literal(value: CurrentValue, precision: Option<u32>, environment: &Environment) -> Result<Expr> {
    let text = |text: Option<&str>| Ok(text.map_or(Expr::null(Type::VARCHAR), varchar));
    let precision = precision.map_or(DEFAULT_TIME_PRECISION.into(), u64::from);
    let ty = match value {
        CurrentValue::User => return text(Some(&environment.user)),
        CurrentValue::Catalog => return text(environment.catalog.as_deref()),
        CurrentValue::Schema => return text(environment.schema.as_deref()),
        CurrentValue::Path => return text(Some(&environment.path)),
        CurrentValue::Date => Type::Date,
        CurrentValue::Time => time_type(DateTimeKind::Time, precision, true)?,
        CurrentValue::LocalTime => time_type(DateTimeKind::Time, precision, false)?,
        CurrentValue::Timestamp => time_type(DateTimeKind::Timestamp, precision, true)?,
        CurrentValue::LocalTimestamp => time_type(DateTimeKind::Timestamp, precision, false)?,
    };
    Ok(stored_integer(start_time(&ty, environment), ty))
}

/// When the statement began, in the stored form of `ty`.
fn start_time(ty: &Type, environment: &Environment) -> i128 {
    let (day, micro) = (i128::from(PICOS_PER_DAY), i128::from(PICOS_PER_MICRO));
    let exact = Zoned { utc_picos: i128::from(environment.start_micros) * micro, zone: environment.zone };
    let rounded = |precision| Zoned { utc_picos: round_picos(exact.utc_picos, precision), ..exact };
    match *ty {
        Type::Time(precision) => rounded(precision).local_picos().rem_euclid(day),
        Type::TimeTz(precision) => {
            let zone = Zone::from_offset_minutes(exact.offset() / 60).unwrap_or(Zone::UTC);
            Zoned { utc_picos: rounded(precision).utc_picos.rem_euclid(day), zone }.pack()
        }
        Type::Timestamp(precision) if precision > Type::MAX_SHORT_TIMESTAMP_PRECISION => exact.local_picos(),
        Type::Timestamp(precision) => rounded(precision).local_picos() / micro,
        Type::TimestampTz(precision) => rounded(precision).pack(),
        _ => split_days(exact.local_picos()).0.into(),
    }
}

//! Formatting and parsing by pattern. The MySQL, Joda and Teradata notations compile to the same steps.

mod field;
mod names;
mod notations;
mod parse;
mod print;
mod reading;

use lakegate_types::ErrorCode::InvalidFunctionArgument;
use lakegate_types::calendar::CivilDate;
use lakegate_types::{Result, Type, Zone, bail};

pub(super) use field::Field;
pub(crate) use names::zone_abbreviation;
pub(super) use parse::read_offset;
pub(super) use reading::Reading;

use super::moment::{Form, Layout, Moment};
use super::{TIMESTAMP, TIMESTAMP_TZ};
use crate::Registry;
use crate::kernel::{Call, Compiled, Kernel, Unscaled, rows, writing};

enum Step {
    Literal(String),
    /// Printed with at least `width` digits, and read with up to `most`.
    Number {
        field: Field,
        width: usize,
        most: usize,
    },
    /// A year's last two digits, which stand for the hundred years from `first`. If `lenient`, other counts of digits
    /// are read as a whole year.
    TwoDigitYear {
        field: Field,
        first: i64,
        lenient: bool,
    },
    /// A month, weekday, half of the day or era in words.
    Name {
        field: Field,
        long: bool,
    },
    /// Of a second: printed with `width` digits, and read with up to `most`.
    Fraction {
        width: usize,
        most: usize,
    },
    Offset {
        colon: bool,
    },
    ZoneId,
    ZoneName {
        long: bool,
    },
}

/// Compiles a pattern, given the current year.
type Notation = fn(&str, i64) -> Result<Vec<Step>>;

pub(super) fn register(registry: &mut Registry) {
    for ty in [TIMESTAMP, TIMESTAMP_TZ] {
        registry
            .prepare(format!("date_format({ty}, varchar(x)) -> varchar"), |call| printer(call, notations::mysql, 3));
        registry
            .prepare(format!("format_datetime({ty}, varchar(x)) -> varchar"), |call| printer(call, notations::joda, 3));
    }
    // This one cuts fractions off, where the others round them to milliseconds.
    registry.prepare(format!("to_char({TIMESTAMP_TZ}, varchar) -> varchar"), |call| {
        printer(call, notations::teradata, Type::MAX_TIME_PRECISION)
    });

    let parsers: [(_, Notation); 4] = [
        ("date_parse(varchar(x), varchar(y)) -> timestamp(3)", notations::mysql),
        ("parse_datetime(varchar(x), varchar(y)) -> timestamp(3) with time zone", notations::joda),
        ("to_date(varchar, varchar) -> date", notations::teradata),
        ("to_timestamp(varchar, varchar) -> timestamp(3)", notations::teradata),
    ];
    for (signature, notation) in parsers {
        registry.prepare(signature, move |call| parser(call, notation));
    }
}

/// The second argument, as a pattern for values of `form`.
fn patterns(call: &Call, notation: Notation, form: Form) -> Compiled<Vec<Step>> {
    let this_year = CivilDate::from_days(Moment::now(call.environment).local_day()).year;
    let language = call.environment.language.clone();
    call.compiled(1, move |pattern| {
        let steps = notation(pattern, this_year.into())?;
        let has = |test: fn(&Step) -> bool| steps.iter().any(test);
        if steps.is_empty() {
            bail!(InvalidFunctionArgument, "Invalid pattern specification: the pattern is empty");
        }
        if form.layout != Layout::TimestampTz
            && has(|step| matches!(step, Step::Offset { .. } | Step::ZoneId | Step::ZoneName { .. }))
        {
            bail!(
                InvalidFunctionArgument,
                "format_datetime for TIMESTAMP type, cannot use 'Z' nor 'z' in format, as this type does not contain \
                 TZ information"
            );
        }
        let is_english = matches!(language.split(['-', '_']).next(), Some("" | "en" | "und"));
        if !is_english && has(|step| matches!(step, Step::Name { .. } | Step::ZoneName { .. })) {
            bail!(
                NotSupported,
                "Dates in words are supported only in English, and the session's language is {language}"
            );
        }
        Ok(steps)
    })
}

fn printer(call: &Call, notation: Notation, precision: u8) -> Result<Kernel> {
    let form = Form::of_argument(call, 0)?;
    let mut patterns = patterns(call, notation, form);
    Ok(writing(move |value: Unscaled, pattern: &str, out: &mut String| {
        print::print(out, patterns.get(pattern)?, form.read(value).round(precision))
    }))
}

fn parser(call: &Call, notation: Notation) -> Result<Kernel> {
    let form = Form::of(call.result)?;
    let zone = if form.layout == Layout::TimestampTz { call.environment.zone } else { Zone::UTC };
    let (mut patterns, mut parser) = (patterns(call, notation, form), parse::Parser::default());
    Ok(rows(move |text: &str, pattern: &str| {
        form.write(Some(parser.parse(text, patterns.get(pattern)?, zone)?), InvalidFunctionArgument)
    }))
}

//! Arithmetic on intervals, their fields, and durations as text.

use std::fmt::{self, Write};

use lakegate_plan::names::{ADD, DIVIDE, MULTIPLY, NEGATE, SUBTRACT};
use lakegate_types::{Result, bail, error};

use super::arithmetic::swapped;
use super::moment::{DAY, HOUR, MINUTE, SECOND};
use super::{DAY_TO_SECOND, YEAR_TO_MONTH};
use crate::Registry;
use crate::kernel::{Unscaled, infallible_unary, rows, writing};

pub(super) fn register(registry: &mut Registry) {
    operators(registry, DAY_TO_SECOND, i64::MAX);
    operators(registry, YEAR_TO_MONTH, i32::MAX.into());

    let fields = [
        ("year", YEAR_TO_MONTH, 12, i64::MAX),
        ("month", YEAR_TO_MONTH, 1, 12),
        ("day|day_of_month", DAY_TO_SECOND, DAY, i64::MAX),
        ("hour", DAY_TO_SECOND, HOUR, 24),
        ("minute", DAY_TO_SECOND, MINUTE, 60),
        ("second", DAY_TO_SECOND, SECOND, 60),
        ("millisecond", DAY_TO_SECOND, 1, SECOND),
    ];
    for (name, ty, length, count) in fields {
        registry.add(format!("{name}({ty}) -> bigint"), rows(move |Unscaled(amount)| amount as i64 / length % count));
    }
    registry.add(format!("to_milliseconds({DAY_TO_SECOND}) -> bigint"), infallible_unary(|millis: i64| millis));
    registry.add(
        format!("parse_duration(varchar(x)) -> {DAY_TO_SECOND}"),
        rows(|text: &str| {
            parse_duration(text).ok_or_else(|| error!(InvalidFunctionArgument, "Invalid duration: {text}"))
        }),
    );
    registry.add("human_readable_seconds(double) -> varchar", writing(human_readable_seconds));
}

fn operators(registry: &mut Registry, ty: &'static str, largest: i64) {
    let checked = move |amount: i128, noun: &str| match amount {
        _ if (i128::from(-largest - 1)..=largest.into()).contains(&amount) => Ok(Unscaled(amount)),
        _ => Err(error!(NumericValueOutOfRange, "{ty} {noun} overflow")),
    };
    let exact = |operation: fn(i128, i128) -> i128, noun: &'static str| {
        rows(move |Unscaled(left), Unscaled(right)| checked(operation(left, right), noun))
    };
    registry.add(format!("{ADD}({ty}, {ty}) -> {ty}"), exact(|left, right| left + right, "addition"));
    registry.add(format!("{SUBTRACT}({ty}, {ty}) -> {ty}"), exact(|left, right| left - right, "subtraction"));
    let product = exact(|left, right| left * right, "multiplication");
    registry.add(format!("{MULTIPLY}({ty}, bigint) -> {ty}"), product.clone());
    registry.add(format!("{MULTIPLY}(bigint, {ty}) -> {ty}"), product);

    let scaled = rows(move |Unscaled(amount), factor: f64| {
        if factor.is_nan() {
            bail!(InvalidFunctionArgument, "Cannot multiply by double NaN");
        }
        checked((amount as i64 as f64 * factor) as i128, "multiplication")
    });
    registry.add(format!("{MULTIPLY}({ty}, double) -> {ty}"), scaled.clone());
    registry.add(format!("{MULTIPLY}(double, {ty}) -> {ty}"), swapped(scaled));
    registry.add(
        format!("{DIVIDE}({ty}, double) -> {ty}"),
        rows(move |Unscaled(amount), divisor: f64| {
            if divisor.is_nan() || divisor == 0.0 {
                bail!(InvalidFunctionArgument, "Cannot divide by double {divisor:?}");
            }
            checked((amount as i64 as f64 / divisor) as i128, "division")
        }),
    );
    registry.add(format!("{NEGATE}({ty}) -> {ty}"), rows(move |Unscaled(amount)| checked(-amount, "negation")));
}

/// Reads a number and a unit, such as `1.5h`, as milliseconds.
fn parse_duration(text: &str) -> Option<i64> {
    let text = text.trim_ascii();
    let (number, unit) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit() && letter != '.')?);
    if number.starts_with('.') || number.ends_with('.') {
        return None;
    }
    let millis_per_unit = match unit.trim_ascii_start() {
        "ns" => 1e-6,
        "us" => 1e-3,
        "ms" => 1.0,
        "s" => SECOND as f64,
        "m" => MINUTE as f64,
        "h" => HOUR as f64,
        "d" => DAY as f64,
        _ => return None,
    };
    let millis = (number.parse::<f64>().ok()? * millis_per_unit + 0.5).floor();
    (millis <= i64::MAX as f64).then_some(millis as i64)
}

fn human_readable_seconds(seconds: f64, out: &mut String) -> Result<fmt::Result> {
    if !seconds.is_finite() {
        bail!(InvalidFunctionArgument, "Invalid argument found: {seconds}");
    }
    let mut rest = seconds.abs().round() as i64;
    let units = [("week", 7 * DAY), ("day", DAY), ("hour", HOUR), ("minute", MINUTE), ("second", SECOND)];
    Ok(units.into_iter().try_for_each(|(name, millis)| {
        let count = rest / (millis / SECOND);
        rest %= millis / SECOND;
        if count == 0 && !(millis == SECOND && out.is_empty()) {
            return Ok(());
        }
        let separator = if out.is_empty() { "" } else { ", " };
        write!(out, "{separator}{count} {name}{}", if count == 1 { "" } else { "s" })
    }))
}

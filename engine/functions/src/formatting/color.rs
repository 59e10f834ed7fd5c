//! Colors, and text and bars colored for a terminal.

use std::fmt::{self, Display, Write};

use lakegate_types::text::{SYSTEM_COLORS, write_java_float};
use lakegate_types::{Result, Type, bail, error};

use crate::Registry;
use crate::kernel::{Rest, check_size, rows, writing};
use crate::strings::length_of;

const RESET: &str = "\x1b[0m";
/// The most bytes in a block of a bar, with its color.
const BLOCK_BYTES: usize = 14;

pub(super) fn register(registry: &mut Registry) {
    registry.add("color(varchar(x)) -> color", rows(parse));
    registry.add("color(double, color, color) -> color", rows(between));
    registry.add(
        "color(double, double, double, color, color) -> color",
        rows(|value: f64, low: f64, high: f64, from: i32, to: i32| between((value - low) / (high - low), from, to)),
    );
    registry.add(
        "rgb(bigint, bigint, bigint) -> color",
        rows(|red: i64, green: i64, blue: i64| match [red, green, blue].map(u8::try_from) {
            [Ok(red), Ok(green), Ok(blue)] => Ok(i32::from_be_bytes([0, red, green, blue])),
            _ => bail!(InvalidFunctionArgument, "red, green and blue must be between 0 and 255"),
        }),
    );
    registry
        .add(
            "render(varchar(x), color) -> varchar",
            writing(|text: &str, color: i32, out: &mut String| render(text, color, out)),
        )
        .returning(|types, _| Ok(Type::varchar(length_of(types, 0) + 15)));
    registry.add("render(bigint, color) -> varchar(35)", writing(render::<i64>));
    registry.add(
        "render(double, color) -> varchar(41)",
        writing(|value: f64, color: i32, out: &mut String| {
            render(fmt::from_fn(|f| write_java_float(f, value)), color, out)
        }),
    );
    registry.add(
        "render(boolean) -> varchar(16)",
        writing(|value: bool, out: &mut String| -> Result<fmt::Result> {
            Ok(if value { render('✓', parse("green")?, out) } else { render('✗', parse("red")?, out) })
        }),
    );
    for colors in ["", ", color, color"] {
        registry.add(format!("bar(double, bigint{colors}) -> varchar"), writing(bar));
    }
}

/// Reads `#rgb` or a name.
fn parse(text: &str) -> Result<i32> {
    let digits = text.strip_prefix('#').filter(|digits| digits.len() == 3);
    let rgb = digits.and_then(|digits| {
        digits.chars().try_fold(0, |rgb, digit| Some(rgb * 0x100 + digit.to_digit(16)? as i32 * 0x11))
    });
    let named = || SYSTEM_COLORS.iter().position(|name| name.eq_ignore_ascii_case(text)).map(|index| !(index as i32));
    rgb.or_else(named).ok_or_else(|| error!(InvalidFunctionArgument, "Invalid color: '{text}'"))
}

/// The escape sequence that selects the nearest of a terminal's 256 colors.
fn select(color: i32, out: &mut String) -> fmt::Result {
    let [_, red, green, blue] = color.to_be_bytes().map(|part| i32::from(part) * 6 / 256);
    write!(out, "\x1b[38;5;{}m", if color < 0 { !color } else { 16 + 36 * red + 6 * green + blue })
}

fn render<T: Display>(value: T, color: i32, out: &mut String) -> fmt::Result {
    select(color, out)?;
    write!(out, "{value}{RESET}")
}

fn bar(fraction: f64, width: i64, mut colors: Rest<i32>, out: &mut String) -> Result<()> {
    let (from, to) = (colors.next().unwrap_or(0xff_00_00), colors.next().unwrap_or(0x00_ff_00));
    let width = width.max(0) as usize;
    check_size(width.saturating_mul(BLOCK_BYTES))?;
    let filled = ((fraction * width as f64) as usize).min(width);
    for index in 0..filled {
        _ = select(between(index as f64 / (width - 1) as f64, from, to)?, out);
        out.push('█');
    }
    out.push_str(RESET);
    out.extend(std::iter::repeat_n(' ', width - filled));
    Ok(())
}

/// Interpolates hue, saturation and brightness.
fn between(fraction: f64, from: i32, to: i32) -> Result<i32> {
    if from < 0 || to < 0 {
        bail!(InvalidFunctionArgument, "Only RGB colors can be mixed, not named ones");
    }
    let (fraction, from, to) = (fraction.clamp(0.0, 1.0) as f32, to_hsb(from), to_hsb(to));
    Ok(from_hsb(std::array::from_fn(|part| fraction * (to[part] - from[part]) + from[part])))
}

fn to_hsb(color: i32) -> [f32; 3] {
    let [_, red, green, blue] = color.to_be_bytes().map(f32::from);
    let most = red.max(green).max(blue);
    let spread = most - red.min(green).min(blue);
    if spread == 0.0 {
        return [0.0, 0.0, most / 255.0];
    }
    let lack = |part: f32| (most - part) / spread;
    let (sextant, rising, falling) = match most {
        _ if most == red => (0.0, blue, green),
        _ if most == green => (2.0, red, blue),
        _ => (4.0, green, red),
    };
    let hue = (sextant + lack(rising) - lack(falling)) / 6.0;
    [if hue < 0.0 { hue + 1.0 } else { hue }, spread / most, most / 255.0]
}

fn from_hsb([hue, saturation, brightness]: [f32; 3]) -> i32 {
    let sextant = (hue - hue.floor()) * 6.0;
    let [full, low, falling, rising] = [0.0, 1.0, sextant.fract(), 1.0 - sextant.fract()]
        .map(|share| (brightness * (1.0 - saturation * share) * 255.0 + 0.5) as u8);
    i32::from_be_bytes(match sextant as u8 {
        0 => [0, full, rising, low],
        1 => [0, falling, full, low],
        2 => [0, low, full, rising],
        3 => [0, low, falling, full],
        4 => [0, rising, low, full],
        _ => [0, full, low, falling],
    })
}

//! The conversions of `format` that write numbers.

use std::fmt::Write;

use lakegate_types::{Result, bail};

use super::specifier::Specifier;

/// A language's separator of thousands and its decimal point.
#[derive(Clone, Copy)]
pub(super) struct Symbols(char, char);

impl Symbols {
    pub(super) const ENGLISH: Self = Self(',', '.');

    pub(super) fn of(tag: &str) -> Result<Self> {
        let (language, region) = tag.split_once(['-', '_']).unwrap_or((tag, ""));
        Ok(match (language, region) {
            ("" | "und" | "zh" | "ja" | "ko", _)
            | ("en", "" | "US" | "GB" | "CA" | "AU" | "NZ" | "IE" | "IN" | "SG") => Self::ENGLISH,
            ("de", "" | "DE") | ("es", "" | "ES") | ("it", "" | "IT") | ("nl" | "tr", _) | ("pt", "" | "BR") => {
                Self('.', ',')
            }
            ("fr", "" | "FR") => Self('\u{202f}', ','),
            ("ru" | "pl" | "uk" | "cs" | "sv", _) => Self('\u{a0}', ','),
            _ => bail!(NotSupported, "format does not know how numbers are written in the session's language, {tag}"),
        })
    }
}

/// A number's magnitude: `0.digits` times ten to the power of `point`. Zero has no digits.
#[derive(Clone, Default)]
pub(super) struct Digits {
    digits: Vec<u8>,
    point: i64,
}

impl Digits {
    /// Java rounds a double's shortest text, not its exact value.
    pub(super) fn set_float(&mut self, value: f64) {
        let mut buffer = ryu::Buffer::new();
        let text = buffer.format_finite(value.abs());
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        self.set(mantissa, exponent.parse().unwrap_or(0));
    }

    pub(super) fn set_decimal(&mut self, unscaled: i128, scale: u8) {
        self.set(itoa::Buffer::new().format(unscaled.unsigned_abs()), -i64::from(scale));
        if unscaled == 0 {
            // Java keeps the exponent of a zero: `0.0e-09`.
            self.point -= i64::from(scale);
        }
    }

    fn set(&mut self, mantissa: &str, exponent: i64) {
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        self.digits.clear();
        self.digits.extend(whole.bytes().chain(fraction.bytes()).skip_while(|digit| *digit == b'0'));
        self.point =
            if self.digits.is_empty() { 1 } else { self.digits.len() as i64 - fraction.len() as i64 + exponent };
    }

    fn at(&self, index: i64) -> char {
        usize::try_from(index).ok().and_then(|index| self.digits.get(index)).map_or('0', |digit| (*digit).into())
    }

    /// Keeps `count` digits, rounding halves up.
    fn round(&mut self, count: i64) {
        let goes_up = self.at(count) >= '5';
        self.digits.truncate(count.max(0) as usize);
        if goes_up {
            while self.digits.pop_if(|digit| *digit == b'9').is_some() {}
            match self.digits.last_mut() {
                Some(digit) => *digit += 1,
                None => {
                    self.digits.push(b'1');
                    self.point += 1;
                }
            }
        }
    }

    /// Writes the digits with the point at `point`.
    fn write(&self, point: i64, decimals: i64, specifier: &Specifier, symbols: Symbols, out: &mut String) {
        let is_grouped = specifier.has(',');
        for index in (point - 1).min(0)..point {
            out.push(self.at(index));
            if is_grouped && index + 1 < point && (point - index - 1) % 3 == 0 {
                out.push(symbols.0);
            }
        }
        if decimals > 0 || specifier.has('#') {
            out.push(symbols.1);
        }
        out.extend((point..point + decimals).map(|index| self.at(index)));
    }

    /// Writes the conversions `d`, `e`, `f` and `g`.
    pub(super) fn convert(&mut self, is_negative: bool, specifier: &Specifier, symbols: Symbols, out: &mut String) {
        let precision = specifier.precision.unwrap_or(6) as i64;
        let (is_scientific, decimals) = match specifier.conversion {
            'd' => (false, 0),
            'g' => {
                let count = precision.max(1);
                self.round(count);
                if (-3..=count).contains(&self.point) { (false, count - self.point) } else { (true, count - 1) }
            }
            conversion => (conversion == 'e', precision),
        };
        self.round(if is_scientific { 1 } else { self.point } + decimals);
        signed(is_negative, specifier, true, out, |out| {
            self.write(if is_scientific { 1 } else { self.point }, decimals, specifier, symbols, out);
            if is_scientific {
                _ = write!(out, "e{:+03}", self.point - 1);
            }
        });
    }
}

/// Puts the sign, and any zeros that fill the width, around what `magnitude` writes.
pub(super) fn signed(
    is_negative: bool,
    specifier: &Specifier,
    takes_zeros: bool,
    out: &mut String,
    magnitude: impl FnOnce(&mut String),
) {
    let (before, after) = match is_negative {
        true if specifier.has('(') => ("(", ")"),
        true => ("-", ""),
        false if specifier.has('+') => ("+", ""),
        false => (if specifier.has(' ') { " " } else { "" }, ""),
    };
    let start = out.len();
    out.push_str(before);
    magnitude(out);
    out.push_str(after);
    if takes_zeros {
        fill_with_zeros(start, before.len(), specifier, out);
    }
}

pub(super) fn fill_with_zeros(start: usize, prefix: usize, specifier: &Specifier, out: &mut String) {
    if let Some(width) = specifier.width.filter(|_| specifier.has('0')) {
        let missing = width.saturating_sub(out[start..].chars().count());
        insert_repeated(out, start + prefix, "0000000000000000", missing);
    }
}

/// Inserts `count` of the one ASCII character that `run` repeats.
pub(super) fn insert_repeated(out: &mut String, at: usize, run: &str, count: usize) {
    match run.get(..count) {
        Some(filling) => out.insert_str(at, filling),
        None => out.insert_str(at, &run[..1].repeat(count)),
    }
}

/// Writes the conversions `o` and `x`, which show a negative number's two's complement.
pub(super) fn in_radix(value: i64, specifier: &Specifier, out: &mut String) -> Result<()> {
    if specifier.has_any("+ (") {
        return Err(specifier.invalid("cannot show a sign"));
    }
    let (start, is_octal) = (out.len(), specifier.conversion == 'o');
    let prefix = match specifier.has('#') {
        true if is_octal => "0",
        true => "0x",
        false => "",
    };
    _ = if is_octal { write!(out, "{prefix}{value:o}") } else { write!(out, "{prefix}{value:x}") };
    fill_with_zeros(start, prefix.len(), specifier, out);
    Ok(())
}

//! Integers as text in other bases.

use lakegate_types::{Result, error};

use super::require;
use crate::Registry;
use crate::cast::ascii_digits;
use crate::kernel::{rows, writing};

pub(super) fn register(registry: &mut Registry) {
    registry.add("to_base(bigint, bigint) -> varchar(64)", writing(to_base));
    registry.add("from_base(varchar(x), bigint) -> bigint", rows(from_base));
}

fn checked_radix(radix: i64) -> Result<u32> {
    require((2..=36).contains(&radix), "Radix must be between 2 and 36").map(|()| radix as u32)
}

fn to_base(value: i64, radix: i64, out: &mut String) -> Result<()> {
    let radix = checked_radix(radix)?;
    let (magnitude, base) = (value.unsigned_abs(), u64::from(radix));
    let places = (0..=magnitude.max(1).ilog(base)).rev();
    out.push_str(if value < 0 { "-" } else { "" });
    out.extend(places.filter_map(|place| char::from_digit((magnitude / base.pow(place) % base) as u32, radix)));
    Ok(())
}

fn from_base(text: &str, radix: i64) -> Result<i64> {
    let mut digits = ascii_digits(text);
    if !digits.is_ascii() {
        // Java also reads full-width letters, whose low byte is 0x20 below ASCII's.
        let narrow =
            |one| if matches!(one, 'Ａ'..='Ｚ' | 'ａ'..='ｚ') { char::from(one as u8 + 0x20) } else { one };
        digits = digits.chars().map(narrow).collect();
    }
    i64::from_str_radix(&digits, checked_radix(radix)?)
        .map_err(|_| error!(InvalidFunctionArgument, "Not a valid base-{radix} number: {text}"))
}

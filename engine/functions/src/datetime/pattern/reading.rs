//! Puts parsed fields together.

use lakegate_types::{Result, Zone, bail, error};

use super::field::{Field, Local};
use crate::datetime::moment::{MINUTE, Moment};
use crate::datetime::zones::resolve_earlier;

/// The year of a text that has a month or a day, but no year.
const DEFAULT_YEAR: i64 = 2000;

/// What a text said.
#[derive(Clone, Default)]
pub(in crate::datetime) struct Reading {
    fields: Vec<(Field, i64)>,
    /// Milliseconds east of UTC.
    pub offset: Option<i64>,
    pub zone: Option<Zone>,
}

impl Reading {
    pub(in crate::datetime) fn clear(&mut self) {
        self.fields.clear();
        (self.offset, self.zone) = (None, None);
    }

    #[inline]
    pub(in crate::datetime) fn set(&mut self, field: Field, value: i64) {
        self.fields.push((field, value));
    }

    /// The instant, in `default_zone` if `text` named none.
    pub(in crate::datetime) fn moment(&mut self, default_zone: Zone, text: &str) -> Result<Moment> {
        let local = self.local(text)?.millis();
        if let Some(offset) = self.offset {
            let zone = Zone::from_offset_minutes((offset / MINUTE) as i32).filter(|_| offset % MINUTE == 0);
            let zone = zone.ok_or_else(|| error!(NotSupported, "Time zone not supported: the offset in \"{text}\""))?;
            return Ok(Moment::from_millis(local.saturating_sub(offset), zone));
        }
        let zone = self.zone.unwrap_or(default_zone);
        let (millis, is_skipped) = resolve_earlier(zone, local);
        if is_skipped {
            bail!(
                InvalidFunctionArgument,
                "Cannot parse \"{text}\": Illegal instant due to time zone offset transition ({zone})"
            );
        }
        Ok(Moment::from_millis(millis, zone))
    }

    /// As in Joda, fields that disagree are no error: each is applied in turn, and then all once more, since a week
    /// or a weekday may have moved a coarser one.
    fn local(&mut self, text: &str) -> Result<Local> {
        if self
            .fields
            .iter()
            .map(|(field, _)| *field)
            .min()
            .is_some_and(|first| (Field::Month..Field::HalfDay).contains(&first))
        {
            self.set(Field::Year, DEFAULT_YEAR);
        }
        self.fields.sort_by_key(|(field, _)| field.rank());
        let replace = |local: Local, &(field, value): &(Field, i64)| match local.range(field) {
            range if range.contains(&value) => Ok(local.with(field, value)),
            range => Err(error!(
                InvalidFunctionArgument,
                "Cannot parse \"{text}\": Value {value} for {field:?} must be in the range [{},{}]",
                range.start(),
                range.end()
            )),
        };
        let mut local = Local::EPOCH;
        for entry in &self.fields {
            local = replace(local, entry)?.floor(entry.0);
        }
        let may_move = |field| matches!(field, Field::WeekYear | Field::Week | Field::DayOfWeek | Field::Century);
        if let Some(&(last, _)) = self.fields.last().filter(|_| self.fields.iter().any(|(field, _)| may_move(*field))) {
            local = self.fields.iter().try_fold(local, replace)?.floor(last);
        }
        Ok(local)
    }
}

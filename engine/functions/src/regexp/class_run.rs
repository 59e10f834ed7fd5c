//! Patterns that are one character class, such as `\s+` or `[^0-9]`. They match often within a short text, where
//! starting an automaton for each match costs more than the search.

use std::ops::Range;

use regex_syntax::hir::{Class, ClassUnicode, HirKind};

pub(super) struct ClassRun {
    class: ClassUnicode,
    /// One bit for each ASCII character.
    ascii: u128,
    repeats: bool,
}

impl ClassRun {
    pub(super) fn new(pattern: &str) -> Option<Self> {
        let (part, repeats) = match regex_syntax::parse(pattern).ok()?.into_kind() {
            HirKind::Repetition(run) if (run.min, run.max, run.greedy) == (1, None, true) => {
                (run.sub.into_kind(), true)
            }
            part => (part, false),
        };
        let HirKind::Class(Class::Unicode(class)) = part else { return None };
        let letters = class.iter().flat_map(|range| u32::from(range.start())..=u32::from(range.end()).min(127));
        Some(Self { ascii: letters.fold(0, |bits, letter| bits | 1 << letter), class, repeats })
    }

    pub(super) fn size(&self) -> usize {
        size_of_val(self.class.ranges())
    }

    #[inline]
    fn holds(&self, letter: char) -> bool {
        if letter.is_ascii() {
            return self.ascii >> u32::from(letter) & 1 == 1;
        }
        let ranges = self.class.ranges();
        ranges.get(ranges.partition_point(|range| range.end() < letter)).is_some_and(|range| range.start() <= letter)
    }

    /// The first match that starts at `from` or later.
    #[inline]
    pub(super) fn find(&self, text: &str, from: usize) -> Option<Range<usize>> {
        let mut letters = text.get(from..)?.char_indices();
        let (start, _) = letters.find(|(_, letter)| self.holds(*letter))?;
        let after = letters.find(|(_, letter)| !(self.repeats && self.holds(*letter)));
        Some(from + start..after.map_or(text.len(), |(end, _)| from + end))
    }
}

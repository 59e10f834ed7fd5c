//! How many characters a part of a pattern matches, on which Trino's loops and lookbehinds have rules.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Width {
    Fixed(usize),
    /// A choice between fixed widths.
    Choice {
        least: usize,
    },
    Varying {
        least: usize,
    },
}

impl Width {
    fn least(self) -> usize {
        let (Self::Fixed(least) | Self::Choice { least } | Self::Varying { least }) = self;
        least
    }

    pub(super) fn may_be_empty(self) -> bool {
        self.least() == 0
    }

    pub(super) fn then(self, next: Self) -> Self {
        let least = self.least().saturating_add(next.least());
        if let (Self::Fixed(_), Self::Fixed(_)) = (self, next) { Self::Fixed(least) } else { Self::Varying { least } }
    }

    pub(super) fn or(self, other: Self) -> Self {
        let least = self.least().min(other.least());
        match (self, other) {
            _ if self == other => self,
            (Self::Varying { .. }, _) | (_, Self::Varying { .. }) => Self::Varying { least },
            _ => Self::Choice { least },
        }
    }

    /// This width `times` over, or more often unless `is_exact`.
    pub(super) fn repeated(self, times: u32, is_exact: bool) -> Self {
        let least = self.least().saturating_mul(times as usize);
        if is_exact && matches!(self, Self::Fixed(_)) { Self::Fixed(least) } else { Self::Varying { least } }
    }
}

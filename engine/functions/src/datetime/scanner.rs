//! Reads numbers and signs off the front of a text.

/// The text that is still unread.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a>(pub &'a str);

impl Scanner<'_> {
    /// A 64-bit number holds any with this many digits.
    pub(super) const MOST_DIGITS: usize = 18;

    #[inline]
    pub(super) fn eat(&mut self, expected: char) -> bool {
        self.0.strip_prefix(expected).map(|rest| self.0 = rest).is_some()
    }

    /// Skips `expected` in any letter case.
    #[inline]
    pub(super) fn eat_text(&mut self, expected: &str) -> bool {
        let mut letters = self.0.chars();
        let is_next = expected.chars().all(|wanted| {
            letters.next().is_some_and(|letter| letter == wanted || letter.to_lowercase().eq(wanted.to_lowercase()))
        });
        if is_next {
            self.0 = letters.as_str();
        }
        is_next
    }

    #[inline]
    pub(super) fn expect(&mut self, expected: char) -> Option<()> {
        self.eat(expected).then_some(())
    }

    #[inline]
    pub(super) fn end(&self) -> Option<()> {
        self.0.is_empty().then_some(())
    }

    /// 1 or -1, if a sign comes next.
    #[inline]
    pub(super) fn sign(&mut self) -> Option<i64> {
        if self.eat('-') { Some(-1) } else { self.eat('+').then_some(1) }
    }

    /// As many digits as there are, from `fewest` to `most`, which is at most [`Self::MOST_DIGITS`].
    #[inline]
    pub(super) fn digits(&mut self, fewest: usize, most: usize) -> Option<i64> {
        let (mut number, mut count) = (0, 0);
        for digit in self.0.bytes().take(most).take_while(u8::is_ascii_digit) {
            number = number * 10 + i64::from(digit - b'0');
            count += 1;
        }
        self.0 = self.0.get(count..).filter(|_| count >= fewest)?;
        Some(number)
    }

    #[inline]
    pub(super) fn signed(&mut self, fewest: usize, most: usize) -> Option<i64> {
        Some(self.sign().unwrap_or(1) * self.digits(fewest, most)?)
    }

    /// Up to `most` digits after a decimal point, in units of the 18th.
    #[inline]
    pub(super) fn fraction(&mut self, most: usize) -> Option<i64> {
        let before = self.0.len();
        Some(self.digits(1, most)? * 10_i64.pow(18 - (before - self.0.len()) as u32))
    }

    /// Runs `read`, and leaves the text unread if that fails.
    #[inline]
    pub(super) fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }
}

/// The units of [`Scanner::fraction`] in one picosecond.
pub(super) const FRACTION_PER_PICO: i64 = 1_000_000;

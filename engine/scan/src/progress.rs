//! Counting a scan's work in splits, for progress bars.

use crate::file::File;

/// A file counts as one split for each of these bytes, so that a bar moves within a large file too.
const SPLIT_BYTES: u64 = 1 << 20;

/// Is told of the splits that have been read, or ruled out.
pub trait Tally: Send + Sync {
    fn complete(&self, splits: u64);
}

/// Completes a piece's splits in step with its rows, since pieces that run side by side also end together.
pub(crate) struct PieceProgress<'a> {
    tally: Option<&'a dyn Tally>,
    /// How many the piece has before any filter, if that is known.
    pub(crate) rows: Option<usize>,
    splits_left: u64,
    rows_per_split: u64,
    uncounted_rows: u64,
}

impl<'a> PieceProgress<'a> {
    /// Without a number of `rows`, it counts only at its end.
    pub(crate) fn new(tally: Option<&'a dyn Tally>, splits: u64, rows: Option<usize>) -> Self {
        let rows_per_split = rows.map_or(u64::MAX, |rows| (rows as u64).div_ceil(splits.max(1)).max(1));
        Self { tally, rows, splits_left: splits, rows_per_split, uncounted_rows: 0 }
    }

    pub(crate) fn advance(&mut self, rows: usize) {
        self.uncounted_rows += rows as u64;
        let splits = (self.uncounted_rows / self.rows_per_split).min(self.splits_left);
        self.uncounted_rows %= self.rows_per_split;
        self.complete(splits);
    }

    pub(crate) fn finish(mut self) {
        self.complete(self.splits_left);
    }

    fn complete(&mut self, splits: u64) {
        self.splits_left -= splits;
        self.tally.iter().for_each(|tally| tally.complete(splits));
    }
}

pub(crate) fn splits_of(file: &File) -> u64 {
    let (own, parts) = file.share.as_ref().map_or((1, 1), |share| (share.own.len() as u64, share.parts as u64));
    (file.split.size / parts.max(1) * own).div_ceil(SPLIT_BYTES).max(1)
}

/// `splits` in `parts` nearly equal shares.
pub(crate) fn shares(mut splits: u64, parts: usize) -> impl Iterator<Item = u64> {
    (1..=parts as u64).rev().map(move |left| {
        let share = splits / left;
        splits -= share;
        share
    })
}

//! Which rows of a piece have passed the filters so far, and the cheapest way to decode just those.

use std::ops::Range;

use arrow::array::{BooleanBufferBuilder, Int64Array};
use arrow::buffer::{BooleanBuffer, Buffer};
use parquet::arrow::arrow_reader::{RowSelection, RowSelector};
use roaring::RoaringTreemap;

const WORD: usize = u64::BITS as usize;
/// Stopping and restarting a decoder costs about as much as decoding this many words' worth of values. Shorter gaps
/// are decoded and filtered out.
const MIN_GAP_WORDS: usize = 2;

pub(crate) struct Survivors {
    /// The piece's rows within its row group.
    candidates: RowSelection,
    /// One bit for each candidate; `None` while all survive.
    alive: Option<BooleanBuffer>,
    count: usize,
}

impl Survivors {
    pub(crate) fn new(candidates: RowSelection) -> Self {
        Self { count: candidates.row_count(), candidates, alive: None }
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    /// The candidates' positions in their file, where `first_row` rows come before their group.
    fn ranges(&self, mut first_row: u64) -> impl Iterator<Item = Range<u64>> {
        self.candidates.iter().filter_map(move |run| {
            let start = first_row;
            first_row += run.row_count as u64;
            (!run.skip).then_some(start..first_row)
        })
    }

    /// The survivors' positions in their file.
    pub(crate) fn positions(&self, first_row: u64) -> Int64Array {
        let all: Vec<_> = self.ranges(first_row).flatten().map(u64::cast_signed).collect();
        match &self.alive {
            Some(alive) => Int64Array::from_iter_values(alive.set_indices().map(|index| all[index])),
            None => all.into(),
        }
    }

    /// One bit for each candidate, which is set unless its position is in one of `deleted`.
    pub(crate) fn outside(&self, deleted: &[&RoaringTreemap], first_row: u64) -> BooleanBuffer {
        let mut bits = BooleanBufferBuilder::new(self.count);
        for range in self.ranges(first_row) {
            let offset = bits.len();
            bits.append_n((range.end - range.start) as usize, true);
            for (high, bitmap) in deleted.iter().flat_map(|positions| positions.bitmaps()) {
                let base = u64::from(high) << u32::BITS;
                let Ok(start) = u32::try_from(range.start.saturating_sub(base)) else { continue };
                let positions = bitmap.range(start..).map(|low| base + u64::from(low));
                for position in positions.take_while(|position| *position < range.end) {
                    bits.set_bit(offset + (position - range.start) as usize, false);
                }
            }
        }
        bits.finish()
    }

    /// `passed` has one bit for each survivor.
    pub(crate) fn retain(&mut self, passed: BooleanBuffer) {
        self.count = passed.count_set_bits();
        if self.count == passed.len() {
            return;
        }
        let Some(alive) = &self.alive else { return self.alive = Some(passed) };
        let mut words = vec![0_u64; alive.len().div_ceil(WORD)];
        for (row, passed) in alive.set_indices().zip(&passed) {
            words[row / WORD] |= u64::from(passed) << (row % WORD);
        }
        self.alive = Some(bits(words, alive.len()));
    }

    /// The rows to decode, and which of the decoded rows are survivors if not all are.
    pub(crate) fn decoding(&self) -> (RowSelection, Option<BooleanBuffer>) {
        let Some(alive) = &self.alive else { return (self.candidates.clone(), None) };
        let words: Vec<_> = alive.bit_chunks().iter_padded().take(alive.len().div_ceil(WORD)).collect();
        let (mut selectors, mut kept) = (Vec::new(), Vec::with_capacity(words.len()));
        let (mut left, mut decoded) = (alive.len(), 0);
        for run in words.chunk_by(|first, second| (*first == 0) == (*second == 0)) {
            let row_count = left.min(run.len() * WORD);
            left -= row_count;
            let skip = run[0] == 0 && (run.len() >= MIN_GAP_WORDS || left == 0);
            if !skip {
                kept.extend_from_slice(run);
                decoded += row_count;
            }
            selectors.push(RowSelector { row_count, skip });
        }
        (self.candidates.and_then(&selectors.into()), Some(bits(kept, decoded)))
    }
}

fn bits(words: Vec<u64>, length: usize) -> BooleanBuffer {
    BooleanBuffer::new(Buffer::from_iter(words.into_iter().map(u64::to_le)), 0, length)
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    fn selected(selection: &RowSelection) -> Vec<usize> {
        let flags = selection.iter().flat_map(|run| std::iter::repeat_n(!run.skip, run.row_count));
        flags.enumerate().filter_map(|(row, selected)| selected.then_some(row)).collect()
    }

    #[test]
    fn decoding_yields_exactly_the_rows_that_passed_every_filter() {
        let mut random = StdRng::seed_from_u64(7);
        for _ in 0..300 {
            let runs = (0..random.random_range(1..8))
                .map(|run| RowSelector { row_count: random.random_range(1..700), skip: run % 2 == 1 });
            let candidates: RowSelection = runs.collect::<Vec<_>>().into();
            let mut expected = selected(&candidates);
            let mut survivors = Survivors::new(candidates);
            for _ in 0..3 {
                let share = [0.002, 0.05, 0.9, 1.0][random.random_range(0..4)];
                let passed: BooleanBuffer = expected.iter().map(|_| random.random_bool(share)).collect();
                expected = passed.set_indices().map(|index| expected[index]).collect();
                survivors.retain(passed);

                let (rows, mask) = survivors.decoding();
                let decoded = selected(&rows);
                let mask = mask.unwrap_or_else(|| BooleanBuffer::new_set(decoded.len()));
                assert_eq!(mask.len(), decoded.len());
                assert_eq!(mask.set_indices().map(|index| decoded[index]).collect::<Vec<_>>(), expected);
                assert_eq!(survivors.count(), expected.len());
            }
        }
    }
}

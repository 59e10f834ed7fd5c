//! The `comment` columns.
//!
//! tpchgen wants the whole text pool in memory, so it generates rows over a small stand-in. Its comments then have the
//! right length, and a supplier's has its customer's verdict in the right place, but the text comes from here.

use std::sync::LazyLock;

use tpchgen::distribution::Distributions;
use tpchgen::generators::SupplierGenerator;
use tpchgen::random::RowRandomInt;

use crate::text_pool::{self, TextPool};

pub(crate) static STAND_IN: LazyLock<tpchgen::text::TextPool> =
    LazyLock::new(|| tpchgen::text::TextPool::new(1024, Distributions::static_default()));

/// How the reference generator draws one table's comments.
#[derive(Clone, Copy)]
pub(crate) struct Draw {
    pub seed: i64,
    pub average_length: u8,
    /// The most rows that share a `row_number`.
    pub rows_per_number: i32,
    /// Whether some comments hold "Customer … Complaints" or "Customer … Recommends".
    pub verdicts: bool,
}

pub(crate) struct Comments {
    pool: &'static TextPool,
    draw: Draw,
    random: RowRandomInt,
    row_number: i64,
    scratch: String,
}

impl Comments {
    /// `first` is the `row_number` of the table's first row.
    pub(crate) fn new(pool: &'static TextPool, draw: Draw, first: i64) -> Self {
        let random = RowRandomInt::new(draw.seed, 2 * draw.rows_per_number);
        Self { pool, draw, random, row_number: first, scratch: String::new() }
    }

    /// Gives `write` the comment of the next row.
    pub(crate) fn next(&mut self, row_number: i64, stand_in: &str, write: impl FnOnce(&str)) {
        if row_number != self.row_number {
            self.random.row_finished();
            self.random.advance_rows(row_number - self.row_number - 1);
            self.row_number = row_number;
        }
        let longest = (f64::from(self.draw.average_length) * 1.6) as i32;
        let offset = self.random.next_int(0, text_pool::SIZE - longest);
        // This draw is the length.
        self.random.next_rand();
        let text = self.pool.text(offset as usize, stand_in.len(), &mut self.scratch);
        if !self.draw.verdicts {
            return write(text);
        }
        let mut text = text.to_owned();
        for word in [
            SupplierGenerator::BBB_BASE_TEXT,
            SupplierGenerator::BBB_COMPLAINT_TEXT,
            SupplierGenerator::BBB_RECOMMEND_TEXT,
        ] {
            if let Some(start) = stand_in.find(word) {
                text.replace_range(start..start + word.len(), word);
            }
        }
        write(&text);
    }
}

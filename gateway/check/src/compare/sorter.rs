//! Sorts any number of rows in bounded memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use itertools::Itertools;

use super::row::Row;

const RUN_BYTES: usize = 8 << 20;
/// This many runs of one generation are merged into one of the next, which bounds the open files.
const FAN_IN: usize = 32;

pub(super) type Sorted = Box<dyn Iterator<Item = io::Result<Row>>>;

#[derive(Default)]
pub(super) struct Sorter {
    rows: Vec<Row>,
    bytes: usize,
    generations: Vec<Vec<Sorted>>,
}

impl Sorter {
    pub(super) fn push(&mut self, row: Row) -> io::Result<()> {
        self.bytes += row.size();
        self.rows.push(row);
        if self.bytes < RUN_BYTES {
            return Ok(());
        }
        let mut run = spill(self.take_rows())?;
        for generation in &mut self.generations {
            generation.push(run);
            if generation.len() < FAN_IN {
                return Ok(());
            }
            run = spill(merge(std::mem::take(generation)))?;
        }
        self.generations.push(vec![run]);
        Ok(())
    }

    pub(super) fn finish(mut self) -> Sorted {
        let last = self.take_rows();
        merge(self.generations.into_iter().flatten().chain([last]).collect())
    }

    fn take_rows(&mut self) -> Sorted {
        self.bytes = 0;
        self.rows.sort_unstable_by(Row::order);
        Box::new(std::mem::take(&mut self.rows).into_iter().map(Ok))
    }
}

fn merge(runs: Vec<Sorted>) -> Sorted {
    Box::new(runs.into_iter().kmerge_by(|a, b| match (a, b) {
        (Ok(a), Ok(b)) => a.order(b).is_lt(),
        _ => a.is_err(),
    }))
}

fn spill(rows: Sorted) -> io::Result<Sorted> {
    let mut writer = BufWriter::new(tempfile::tempfile()?);
    for row in rows {
        serde_json::to_writer(&mut writer, &row?)?;
        writer.write_all(b"\n")?;
    }
    let mut file: File = writer.into_inner()?;
    file.rewind()?;
    Ok(Box::new(BufReader::new(file).lines().map(|line| Ok(serde_json::from_str(&line?)?))))
}

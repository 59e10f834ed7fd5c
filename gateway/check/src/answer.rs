//! What a server said to a statement.

use std::fmt;
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use tempfile::SpooledTempFile;

/// Rows past this many bytes go to a temporary file.
const IN_MEMORY_BYTES: usize = 4 << 20;

pub(crate) struct Answer {
    pub(crate) result: Result<Rows, Failure>,
    /// `None` for a recorded answer.
    pub(crate) time: Option<Duration>,
}

pub(crate) enum Failure {
    Error(QueryError),
    TimedOut,
}

pub(crate) struct QueryError {
    pub(crate) name: String,
    pub(crate) message: String,
    /// Within the statement, from 1.
    pub(crate) line: Option<usize>,
}

impl fmt::Display for QueryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.message)
    }
}

#[derive(Clone, PartialEq, Deserialize)]
pub(crate) struct Column {
    pub(crate) name: String,
    #[serde(rename = "type")]
    pub(crate) ty: String,
}

/// A result of any size, as one line of JSON for each row.
pub(crate) struct Rows {
    pub(crate) columns: Vec<Column>,
    pub(crate) count: u64,
    lines: SpooledTempFile,
}

impl Rows {
    pub(crate) fn new(columns: Vec<Column>) -> Self {
        Self { columns, count: 0, lines: SpooledTempFile::new(IN_MEMORY_BYTES) }
    }

    pub(crate) fn append(&mut self, rows: &[Box<RawValue>]) -> io::Result<()> {
        let mut text = String::new();
        for row in rows {
            // In JSON, a raw line break is only ever white space.
            text.extend(row.get().split('\n'));
            text.push('\n');
        }
        self.count += rows.len() as u64;
        self.lines.write_all(text.as_bytes())
    }

    pub(crate) fn lines(&mut self) -> io::Result<impl Iterator<Item = io::Result<String>>> {
        self.lines.rewind()?;
        Ok(BufReader::with_capacity(1 << 16, &mut self.lines).lines())
    }
}

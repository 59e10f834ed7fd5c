//! Files in memory, for the `iceberg` crate's readers and writers.

use iceberg::io::{FileIO, OutputFile};

pub(super) fn file() -> iceberg::Result<OutputFile> {
    FileIO::new_with_memory().new_output("memory://file")
}

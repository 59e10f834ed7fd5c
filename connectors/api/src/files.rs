//! What a lake format hands to the shared scan.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;

use lakegate_types::{ErrorCode, Value};
use object_store::ObjectStore;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

/// Parquet files, and how their columns make up a table's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileScan {
    /// One for each of the table's columns.
    pub fields: Vec<FileField>,
    pub splits: Vec<FileSplit>,
}

/// How to find a column, or a part of one, in a file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileField {
    pub id: i32,
    /// What the field may be called in a file that has no field ids.
    pub names: Vec<String>,
    /// Its value in a file that lacks it.
    pub default: Value,
    /// One for each of its type's [`lakegate_types::Type::children`].
    pub children: Vec<FileField>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileSplit {
    pub location: String,
    pub size: u64,
    /// Differs between any two files that were ever at this location, so that caches can tell them apart.
    pub version: i64,
    /// The exact number of rows, if the format records it.
    pub rows: Option<u64>,
    /// The fields, by id, that have one value throughout the file. They are not read from it.
    pub constants: Vec<(i32, Value)>,
}

#[derive(Debug, Clone)]
pub enum FileLocation {
    /// Read in place, by the thread that needs the bytes.
    Local(PathBuf),
    Remote(RemoteFile),
}

#[derive(Debug, Clone)]
pub struct RemoteFile {
    pub store: Arc<dyn ObjectStore>,
    /// Stands for the store and its credentials in the keys of caches.
    pub store_id: u64,
    pub path: Path,
}

/// The codes under which a connector reports the scan's failures.
#[derive(Debug, Clone, Copy)]
pub struct FileErrorCodes {
    pub unreadable: ErrorCode,
    pub bad_data: ErrorCode,
    pub unwritable: ErrorCode,
}

/// An error's text, followed by its root cause if that adds something, such as "Connection refused".
pub fn with_root_cause(error: &(dyn Error + 'static)) -> String {
    let text = error.to_string();
    match std::iter::successors(error.source(), |&cause| cause.source()).last().map(ToString::to_string) {
        Some(root) if !text.contains(&root) => format!("{text}: {root}"),
        _ => text,
    }
}

/// Why a store failed. Of S3's answer it keeps the code and the message: the rest may echo the request's credentials.
pub fn store_failure(error: &object_store::Error) -> String {
    let text = with_root_cause(error);
    let element = |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    match (element("Code"), element("Message")) {
        (Some(code), Some(message)) => format!("{code}: {message}"),
        (Some(code), None) => code.to_owned(),
        _ => text,
    }
}

//! What a lake format hands to the shared scan.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileScan {
    pub splits: Vec<FileSplit>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileSplit {
    pub location: String,
}

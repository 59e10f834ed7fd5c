//! Keeps definitions in one file, which only its owner can read. No name is ever part of a path.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use lakegate_connector::{create_folder, sync_parent};
use lakegate_types::{Error, Result, error};
use serde::{Deserialize, Serialize};

use super::Definitions;

const VERSION: u32 = 1;
const FILE: &str = "definitions.json";
const NEXT_FILE: &str = "definitions.json.new";
const LOCK_FILE: &str = "lock";

pub(super) enum Store {
    Memory(Definitions),
    Folder(PathBuf),
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    contents: T,
}

impl Store {
    pub(super) fn new(folder: Option<PathBuf>) -> Self {
        folder.map_or_else(|| Self::Memory(Definitions::default()), Self::Folder)
    }

    pub(super) fn read(&self) -> Result<Definitions> {
        match self {
            Self::Memory(definitions) => Ok(definitions.clone()),
            Self::Folder(folder) => read(folder).map_err(|cause| failure("read", folder, &cause)),
        }
    }

    /// Starts from what is stored now, so that processes that share the folder undo none of each other's changes.
    pub(super) fn update(&mut self, edit: &dyn Fn(&mut Definitions) -> Result<()>) -> Result<Definitions> {
        let _lock = match self {
            Self::Memory(_) => None,
            Self::Folder(folder) => Some(lock(folder).map_err(|cause| failure("lock", folder, &cause))?),
        };
        let mut definitions = self.read()?;
        edit(&mut definitions)?;
        match self {
            Self::Memory(kept) => kept.clone_from(&definitions),
            Self::Folder(folder) => write(folder, &definitions).map_err(|cause| failure("write", folder, &cause))?,
        }
        Ok(definitions)
    }
}

fn failure(verb: &str, folder: &Path, cause: &io::Error) -> Error {
    error!(CatalogStoreError, "Cannot {verb} {}: {cause}", folder.join(FILE).display())
}

fn read(folder: &Path) -> io::Result<Definitions> {
    let bytes = match fs::read(folder.join(FILE)) {
        Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(Definitions::default());
        }
        outcome => outcome?,
    };
    // The parser's own message may quote a secret.
    let damaged = |cause: serde_json::Error| io::Error::other(format!("it is damaged at line {}", cause.line()));
    let Versioned { version, contents: () } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if version != VERSION {
        return Err(io::Error::other(format!("its format is version {version}, and this release knows {VERSION}")));
    }
    serde_json::from_slice(&bytes).map_err(damaged)
}

fn write(folder: &Path, contents: &Definitions) -> io::Result<()> {
    let (next, path) = (folder.join(NEXT_FILE), folder.join(FILE));
    let mut file = create_private(&next)?;
    file.write_all(&serde_json::to_vec_pretty(&Versioned { version: VERSION, contents })?)?;
    file.sync_all()?;
    fs::rename(next, &path)?;
    sync_parent(&path)
}

/// Creates the folder too. The lock goes with the file.
fn lock(folder: &Path) -> io::Result<File> {
    folder.parent().map_or(Ok(()), create_folder)?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    sync_parent(folder)?;
    let file = create_private(&folder.join(LOCK_FILE))?;
    file.lock()?;
    Ok(file)
}

fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path)
}

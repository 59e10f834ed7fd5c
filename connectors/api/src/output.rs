//! Creating and removing files, on a local disk or in an object store.

use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use object_store::ObjectStoreExt;
use object_store::buffered::BufWriter;
use tokio::io::AsyncWriteExt;
use tokio::runtime::Handle;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::{FileLocation, store_failure};

/// An upload's parts. S3 takes 10,000 of them, of at least 5 MiB.
const PART_BYTES: usize = 8 << 20;
const PARTS_AT_ONCE: usize = 2;

/// A file that is being written, under a name that no other has had. Unless it is finished, it goes when dropped.
pub struct OutputFile(Option<Output>);

enum Output {
    /// With the last sync that was started early, so that the disk works while more is encoded.
    Local(File, Arc<Path>, Option<JoinHandle<io::Result<()>>>),
    Remote(Box<BufWriter>),
}

impl FileLocation {
    pub fn create(&self) -> io::Result<OutputFile> {
        Ok(OutputFile(Some(match self {
            Self::Local(path) => {
                path.parent().map_or(Ok(()), create_folder)?;
                Output::Local(File::create_new(path)?, path.as_path().into(), None)
            }
            Self::Remote(file) => {
                let upload = BufWriter::with_capacity(file.store.clone(), file.path.clone(), PART_BYTES);
                Output::Remote(Box::new(upload.with_max_concurrency(PARTS_AT_ONCE)))
            }
        })))
    }

    /// Succeeds if there is no such file.
    pub async fn remove(&self) -> io::Result<()> {
        let outcome = match self {
            Self::Local(path) => fs::remove_file(path),
            Self::Remote(file) => file.store.delete(&file.path).await.map_err(io::Error::from),
        };
        outcome.or_else(|cause| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(redacted(cause)) })
    }
}

impl OutputFile {
    pub async fn append(&mut self, bytes: Bytes) -> io::Result<()> {
        match &mut self.0 {
            Some(Output::Local(file, _, syncing)) => {
                file.write_all(&bytes)?;
                if bytes.len() >= PART_BYTES && syncing.as_ref().is_none_or(JoinHandle::is_finished) {
                    synced(syncing).await?;
                    let file = file.try_clone()?;
                    *syncing = Some(spawn_blocking(move || file.sync_data()));
                }
                Ok(())
            }
            Some(Output::Remote(upload)) => upload.put(bytes).await.map_err(|cause| redacted(cause.into())),
            None => Ok(()),
        }
    }

    /// After this, the file and its name survive a loss of power.
    pub async fn finish(mut self) -> io::Result<()> {
        match &mut self.0 {
            Some(Output::Local(file, path, syncing)) => {
                synced(syncing).await?;
                let (file, path) = (file.try_clone()?, path.clone());
                spawn_blocking(move || file.sync_all().and_then(|()| sync_parent(&path))).await??;
                self.0 = None;
                Ok(())
            }
            // An upload that is shutting down cannot be aborted.
            _ => match self.0.take() {
                Some(Output::Remote(mut upload)) => upload.shutdown().await.map_err(redacted),
                _ => Ok(()),
            },
        }
    }
}

/// The system reports a failed write only once, so no sync's outcome may be dropped.
async fn synced(syncing: &mut Option<JoinHandle<io::Result<()>>>) -> io::Result<()> {
    match syncing.take() {
        Some(sync) => sync.await?,
        None => Ok(()),
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        match (self.0.take(), Handle::try_current()) {
            (Some(Output::Local(_, path, _)), _) => _ = fs::remove_file(path),
            (Some(Output::Remote(mut upload)), Ok(runtime)) => _ = runtime.spawn(async move { upload.abort().await }),
            _ => {}
        }
    }
}

/// Creates a folder and those above it, durably.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    if folder.as_os_str().is_empty() || folder.is_dir() {
        return Ok(());
    }
    folder.parent().map_or(Ok(()), create_folder)?;
    fs::create_dir_all(folder)?;
    sync_parent(folder)
}

/// Makes a new name durable. Only Unix needs this, or can open a folder.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => File::open(Path::new(".").join(folder))?.sync_all(),
        _ => Ok(()),
    }
}

fn redacted(cause: io::Error) -> io::Error {
    cause.downcast().map_or_else(|cause| cause, |cause| io::Error::other(store_failure(&cause)))
}

//! One write's commit, and the files that stand or fall with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use iceberg::TableUpdate;
use lakegate_types::{Error, Result, bail, error};
use parking_lot::Mutex;

use super::running::Running;
use crate::commit::{CommitError, TableHandle};
use crate::metadata::Metadata;

const WRITES_AT_ONCE: usize = 16;

type Prepare<'a> = dyn Fn(Arc<Metadata>) -> BoxFuture<'a, Result<Vec<TableUpdate>>> + Sync + 'a;

pub(crate) struct Commit {
    pub(crate) handle: TableHandle,
    running: Running,
    names: AtomicUsize,
    /// The files of the attempt that is being prepared, which are written together at its end.
    staged: Mutex<Vec<(String, Bytes)>>,
    /// Those of the latest attempt that reached its end.
    written: Mutex<Vec<String>>,
}

impl Commit {
    pub(crate) fn begin(handle: &TableHandle) -> Result<Self> {
        check_writable(handle)?;
        Ok(Self {
            handle: handle.clone(),
            running: Running::start(handle.metadata()),
            names: AtomicUsize::new(0),
            staged: Mutex::default(),
            written: Mutex::default(),
        })
    }

    /// Clean-up spares the files that have this in their names.
    pub(super) fn id(&self) -> &str {
        &self.running.id
    }

    /// Adds a file to this attempt, and returns its location: `start`, a part that is its alone, and `end`.
    pub(super) fn stage(&self, start: &str, end: &str, bytes: Bytes) -> String {
        let location = format!("{start}{}-m{}{end}", self.id(), self.names.fetch_add(1, Ordering::Relaxed));
        self.staged.lock().push((location.clone(), bytes));
        location
    }

    /// Commits what `prepare` makes of the latest metadata. If that certainly failed, it removes `data_files` too.
    pub(crate) async fn run(&self, data_files: Vec<String>, prepare: &Prepare<'_>) -> Result<()> {
        let attempt = |latest| async move {
            self.discard_attempt().await;
            let updates = prepare(latest).await?;
            self.write_staged().await.map(|()| updates)
        };
        let outcome = self.handle.commit(attempt).await;
        if let Err(CommitError::NotCommitted(_)) = outcome {
            self.discard_attempt().await;
            self.handle.storage().discard(data_files).await;
        }
        self.running.end();
        outcome.map(drop).map_err(Error::from)
    }

    /// Every write ends before this does, so that none lands after the files have been removed.
    async fn write_staged(&self) -> Result<()> {
        let files = std::mem::take(&mut *self.staged.lock());
        self.written.lock().extend(files.iter().map(|(location, _)| location.clone()));
        let write =
            |(location, bytes): (String, Bytes)| async move { self.handle.storage().write(&location, bytes).await };
        let outcomes: Vec<_> = stream::iter(files).map(write).buffer_unordered(WRITES_AT_ONCE).collect().await;
        outcomes.into_iter().collect()
    }

    async fn discard_attempt(&self) {
        let files = std::mem::take(&mut *self.written.lock());
        self.handle.storage().discard(files).await;
    }

    pub(crate) fn conflict(&self, reason: &str) -> Error {
        error!(IcebergCommitError, "Failed to commit to {}: {reason}. Run the statement again", self.handle.id())
    }
}

pub(crate) fn check_writable(handle: &TableHandle) -> Result<()> {
    for name in ["write.location-provider.impl", "encryption.key-id"] {
        if handle.metadata().properties().contains_key(name) {
            bail!(NotSupported, "Lakegate cannot write to {}, which has the property {name}", handle.id());
        }
    }
    handle.settings().check_writable()
}

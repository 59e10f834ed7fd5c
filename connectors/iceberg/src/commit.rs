//! The one way in which a table changes, whatever its catalog.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use iceberg::TableUpdate;
use iceberg::spec::{SnapshotRef, TableMetadata, TableMetadataBuildResult};
use lakegate_connector::TableKind;
use lakegate_storage::Storage;
use lakegate_types::{Error, Result, bail, error};
use tokio::time::sleep;

use crate::catalog::{Failure, Identifier, Keeper};
use crate::metadata::{self, Metadata};
use crate::settings::Settings;
use crate::staging::{self, Stage};
use crate::warehouse::Warehouse;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const RETRY_TIME: Duration = Duration::from_secs(300);
/// Before each look at the catalog, after a commit's answer was lost.
const DOUBT_PAUSES_MS: [u64; 4] = [20, 200, 500, 1500];
const DOUBT_TIME: Duration = Duration::from_secs(30);

/// One table, as a statement found it or is to create it.
#[derive(Clone)]
pub(crate) struct TableHandle {
    warehouse: Arc<Warehouse>,
    id: Identifier,
    metadata: Arc<Metadata>,
    stage: Stage,
}

pub(crate) enum CommitError {
    /// The table does not have the change and never will, so the change's files may be removed.
    NotCommitted(Error),
    /// The table may have the change, now or later. Its files must stay.
    Unknown(Error),
}

impl From<CommitError> for Error {
    fn from((CommitError::NotCommitted(error) | CommitError::Unknown(error)): CommitError) -> Self {
        error
    }
}

impl From<Error> for CommitError {
    fn from(error: Error) -> Self {
        Self::NotCommitted(error)
    }
}

type Prepare<'a> = dyn FnMut(Arc<Metadata>) -> BoxFuture<'a, Result<Vec<TableUpdate>>> + Send + 'a;

/// One attempt: from `base`, which a new table lacks, to `next`.
struct Proposal {
    base: Option<Arc<Metadata>>,
    updates: Vec<TableUpdate>,
    next: Metadata,
    /// The metadata files that have left the log.
    expired: Vec<String>,
}

impl TableHandle {
    pub(crate) fn new(warehouse: Arc<Warehouse>, id: Identifier, metadata: Arc<Metadata>, stage: Stage) -> Self {
        Self { warehouse, id, metadata, stage }
    }

    /// Prints as `schema.table`.
    pub(crate) fn id(&self) -> &Identifier {
        &self.id
    }

    /// As the statement found it. A table that is being created or replaced has its new definition and no rows.
    pub(crate) fn metadata(&self) -> &Arc<Metadata> {
        &self.metadata
    }

    pub(crate) fn storage(&self) -> &Arc<Storage> {
        self.warehouse.storage()
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.warehouse.settings
    }

    pub(crate) fn warehouse(&self) -> &Arc<Warehouse> {
        &self.warehouse
    }

    /// Whether the commit creates or replaces the table.
    pub(crate) fn is_staged(&self) -> bool {
        !matches!(self.stage, Stage::Existing)
    }

    /// Fails if the table has been dropped or renamed, even if another has its name now.
    pub(crate) async fn latest(&self) -> Result<Arc<Metadata>> {
        match self.warehouse.metadata(&self.id).await? {
            Some(latest) if latest.uuid() == self.metadata.uuid() => Ok(latest),
            _ => bail!(IcebergCommitError, "Table {} was dropped or renamed while the statement ran", self.id),
        }
    }

    /// Commits the updates that `prepare` makes for the latest metadata, and returns the metadata that results.
    ///
    /// If another writer gets in between, `prepare` is called again; the earlier attempt is then certainly not
    /// committed. It must check for itself that its change still makes sense. With no updates, an existing table is
    /// left as it is.
    pub(crate) async fn commit<'a, F>(
        &self,
        mut prepare: impl FnMut(Arc<Metadata>) -> F + Send + 'a,
    ) -> Result<Arc<Metadata>, CommitError>
    where
        F: Future<Output = Result<Vec<TableUpdate>>> + Send + 'a,
    {
        self.commit_with_retries(&mut move |latest| prepare(latest).boxed()).await
    }

    async fn commit_with_retries(&self, prepare: &mut Prepare<'_>) -> Result<Arc<Metadata>, CommitError> {
        self.settings().check_writable()?;
        let queue = self.warehouse.queue(&self.id);
        let _turn = queue.lock().await;
        let mut retries = Retries::new(&self.metadata);
        loop {
            let (base, mut updates, start) = self.starting_point().await?;
            updates.extend(prepare(start.clone()).await?);
            if updates.is_empty() && base.is_some() {
                return Ok(start);
            }
            match self.submit(self.propose(base, updates)?).await {
                Ok(next) => return Ok(next),
                Err(Failure::Conflict(reason)) => retries.pause(&self.id, &reason).await?,
                Err(Failure::Refused(cause)) => return Err(CommitError::NotCommitted(cause)),
                Err(Failure::Unknown(cause)) => {
                    return Err(CommitError::Unknown(error!(
                        IcebergCommitError,
                        "Cannot determine whether the commit to {} succeeded, so its files were kept. Check the table \
                         before you run the statement again: {cause}",
                        self.id
                    )));
                }
            }
        }
    }

    /// What the catalog has, the updates that give it the staged definition, and their result.
    async fn starting_point(&self) -> Result<(Option<Arc<Metadata>>, Vec<TableUpdate>, Arc<Metadata>)> {
        match &self.stage {
            Stage::Existing => {
                let latest = self.latest().await?;
                Ok((Some(latest.clone()), Vec::new(), latest))
            }
            Stage::Create => {
                self.warehouse.check_free(&self.id).await?;
                Ok((None, Vec::new(), self.metadata.clone()))
            }
            Stage::Replace(base) => {
                let latest = self.latest().await?;
                let (updates, replaced) = staging::replacement(&self.id, base, &latest, &self.metadata)?;
                Ok((Some(latest), updates, Arc::new(replaced)))
            }
        }
    }

    fn propose(&self, base: Option<Arc<Metadata>>, updates: Vec<TableUpdate>) -> Result<Proposal> {
        let from = base.as_ref().unwrap_or(&self.metadata);
        let TableMetadataBuildResult { metadata, changes, expired_metadata_logs } = (from.apply(updates))
            .map_err(|cause| error!(IcebergCommitError, "Cannot commit to {}: {}", self.id, cause.message()))?;
        let creation = if base.is_none() { staging::creation(from) } else { Vec::new() };
        Ok(Proposal {
            updates: creation.into_iter().chain(changes).collect(),
            next: from.successor(metadata),
            expired: expired_metadata_logs.into_iter().map(|entry| entry.metadata_file).collect(),
            base,
        })
    }

    async fn submit(&self, mut proposal: Proposal) -> Result<Arc<Metadata>, Failure> {
        if let Keeper::Service(_) = self.warehouse.catalog.keeper() {
            return self.settle(&proposal).await.map(|()| Arc::new(proposal.next));
        }
        let previous = proposal.base.as_ref().and_then(|base| base.file.as_deref());
        let json = proposal.next.to_json()?;
        let (folder, properties) = (proposal.next.folder(), proposal.next.properties());
        let file = metadata::write_file(self.storage(), &folder, properties, previous, &json).await?;
        proposal.next.file = Some(file.clone());
        let outcome = self.settle(&proposal).await;
        let unneeded = match &outcome {
            Ok(()) if proposal.next.removes_old_files() => proposal.expired,
            Ok(()) | Err(Failure::Unknown(_)) => Vec::new(),
            Err(Failure::Conflict(_) | Failure::Refused(_)) => vec![file],
        };
        self.storage().discard(unneeded).await;
        outcome.map(|()| self.warehouse.remember(&self.id, json, proposal.next))
    }

    /// Sends the proposal, and finds out what became of it if the catalog's answer does not say.
    async fn settle(&self, proposal: &Proposal) -> Result<(), Failure> {
        let doubt = match self.send(proposal).await {
            Err(Failure::Unknown(cause)) => cause,
            // Behind a proxy that repeats requests, a commit can conflict with itself.
            Err(Failure::Conflict(reason)) if proposal.next.file.is_none() => {
                return match self.warehouse.metadata(&self.id).await.map_err(Failure::Unknown)? {
                    Some(latest) if proposal.is_in(&latest) => Ok(()),
                    _ => Err(Failure::Conflict(reason)),
                };
            }
            outcome => return outcome,
        };
        let began = Instant::now();
        for pause in DOUBT_PAUSES_MS.into_iter().take_while(|_| began.elapsed() < DOUBT_TIME) {
            sleep(Duration::from_millis(pause)).await;
            match self.warehouse.metadata(&self.id).await {
                Ok(Some(latest)) if proposal.is_in(&latest) => return Ok(()),
                Ok(Some(latest)) if proposal.is_overtaken_in(&latest) => return Err(Failure::Conflict(doubt)),
                // The first request may still be on its way, but both name one base, so only one can apply.
                Ok(latest) if proposal.starts_from(latest.as_deref()) && self.send(proposal).await.is_ok() => {
                    return Ok(());
                }
                _ => {}
            }
        }
        Err(Failure::Unknown(doubt))
    }

    async fn send(&self, Proposal { base, updates, next, .. }: &Proposal) -> Result<(), Failure> {
        match self.warehouse.catalog.keeper() {
            Keeper::Service(service) => service.commit_table(&self.id, base.as_deref(), next, updates).await,
            Keeper::Pointers(pointers) => {
                let from = base.as_ref().and_then(|base| base.file.as_deref());
                pointers.swap(&self.id, TableKind::Table, from, next.file.as_deref().unwrap_or_default()).await
            }
        }
    }
}

impl Proposal {
    fn added_snapshot(&self) -> Option<i64> {
        self.updates.iter().find_map(|update| match update {
            TableUpdate::AddSnapshot { snapshot } => Some(snapshot.snapshot_id()),
            _ => None,
        })
    }

    fn starts_from(&self, latest: Option<&Metadata>) -> bool {
        self.base.as_deref().map(|base| &base.table) == latest.map(|latest| &latest.table)
    }

    /// Whether `latest` shows that the proposal was committed.
    fn is_in(&self, latest: &Metadata) -> bool {
        let next = &self.next;
        if let Some(id) = self.added_snapshot() {
            return latest.snapshot_by_id(id).is_some();
        }
        if let Some(file) = &next.file {
            let log = latest.metadata_log().iter().map(|entry| &entry.metadata_file);
            return log.chain(&latest.file).any(|other| other == file);
        }
        let outline = |table: &TableMetadata| {
            let definition = (table.current_schema_id(), table.default_partition_spec_id());
            let snapshots: HashSet<_> = table.snapshots().map(|snapshot| snapshot.snapshot_id()).collect();
            (table.uuid(), table.format_version(), definition, table.default_sort_order_id(), snapshots)
        };
        outline(next) == outline(latest)
            && next.refs == latest.refs
            && next.current_schema().as_struct() == latest.current_schema().as_struct()
            && next.default_partition_spec() == latest.default_partition_spec()
            && next.default_sort_order() == latest.default_sort_order()
            && next.properties() == latest.properties()
            && next.statistics_iter().len() == latest.statistics_iter().len()
            && next.statistics_iter().all(|file| latest.statistics_for_snapshot(file.snapshot_id) == Some(file))
    }

    /// Whether another writer's snapshot stands in the table's history where this one's was to go.
    fn is_overtaken_in(&self, latest: &Metadata) -> bool {
        let Some(base) = self.base.as_ref().filter(|_| self.added_snapshot().is_some()) else { return false };
        let parent = |snapshot: &&SnapshotRef| latest.snapshot_by_id(snapshot.parent_snapshot_id()?);
        let mut history = std::iter::successors(latest.current_snapshot(), parent).take(latest.snapshots().len());
        history.any(|other| {
            other.parent_snapshot_id() == base.current_snapshot_id()
                && base.snapshot_by_id(other.snapshot_id()).is_none()
        })
    }
}

/// Unless the table's properties limit the attempts, only time does, so that every busy writer gets its turn.
pub(crate) struct Retries {
    left: u64,
    began: Instant,
    total: Duration,
    pause: Duration,
    longest_pause: Duration,
}

impl Default for Retries {
    fn default() -> Self {
        let (total, pause, longest_pause) = (RETRY_TIME, FIRST_PAUSE, LONGEST_PAUSE);
        Self { left: u64::MAX, began: Instant::now(), total, pause, longest_pause }
    }
}

impl Retries {
    fn new(table: &TableMetadata) -> Self {
        let number = |name: &str| table.properties().get(&format!("commit.retry.{name}"))?.trim().parse().ok();
        let time = |name, default| number(name).map_or(default, Duration::from_millis);
        Self {
            left: number("num-retries").unwrap_or(u64::MAX),
            began: Instant::now(),
            total: time("total-timeout-ms", RETRY_TIME),
            pause: time("min-wait-ms", FIRST_PAUSE),
            longest_pause: time("max-wait-ms", LONGEST_PAUSE),
        }
    }

    pub(crate) async fn pause(&mut self, id: &Identifier, reason: &Error) -> Result<()> {
        if self.left == 0 || self.began.elapsed() > self.total {
            bail!(IcebergCommitError, "Failed to commit to {id}, which other writers keep changing: {reason}");
        }
        self.left -= 1;
        sleep(self.pause.min(self.total).mul_f64(rand::random_range(0.25..1.0))).await;
        self.pause = self.pause.saturating_mul(2).min(self.longest_pause);
        Ok(())
    }
}

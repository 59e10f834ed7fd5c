//! The life of each query, and the list of current and recent ones.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use lakegate_execution::Progress;
use lakegate_syntax::without_secrets;
use lakegate_types::{Error, ErrorKind, Result, bail};
use parking_lot::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::transactions::Transaction;
use crate::{Session, SessionChange};

/// The history holds at most this much SQL, however many queries it may list.
const MAX_HISTORY_BYTES: usize = 32 << 20;

const MAX_WARNINGS: usize = 20;
/// A join reads its larger side last, so a scan that has yet to start counts as this many times those that have.
const WAITING_SCAN_FACTOR: u64 = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Queued,
    Planning,
    Running,
    Finished,
    Failed,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "QUEUED",
            Self::Planning => "PLANNING",
            Self::Running => "RUNNING",
            Self::Finished => "FINISHED",
            Self::Failed => "FAILED",
        }
    }
}

/// Where a query stands. Times count from its creation.
#[derive(Debug, Clone, Default)]
pub struct Status {
    pub state: State,
    pub error: Option<Error>,
    pub started: Option<Duration>,
    pub planned: Option<Duration>,
    pub ended: Option<Duration>,
    /// When the client last showed interest.
    pub heartbeat: Duration,
    /// It has begun a change that it must finish, so only its own outcome ends it.
    pub is_irrevocable: bool,
}

/// A query's work, as progress bars count it.
#[derive(Debug, Clone, Copy)]
pub struct Splits {
    /// An estimate, for the scans that have not started.
    pub queued: u64,
    pub running: u64,
    pub completed: u64,
    pub total: u64,
    pub percentage: f64,
}

pub struct Query {
    pub id: String,
    /// As it may be shown.
    pub sql: String,
    pub user: String,
    pub source: Option<String>,
    pub catalog: Option<String>,
    pub schema: Option<String>,
    pub created: Timestamp,
    pub progress: Arc<Progress>,
    /// The submitted text, if it may hold secrets, until the query starts or ends.
    secret_sql: Mutex<Option<String>>,
    clock: Instant,
    status: Mutex<Status>,
    changes: Mutex<Vec<SessionChange>>,
    warnings: Mutex<Vec<String>>,
    transaction: Mutex<Option<Arc<Transaction>>>,
    ended: CancellationToken,
    list: Weak<Mutex<List>>,
}

impl Query {
    pub fn status(&self) -> Status {
        self.status.lock().clone()
    }

    pub(crate) fn take_secret_sql(&self) -> Option<String> {
        self.secret_sql.lock().take()
    }

    pub fn age(&self) -> Duration {
        self.clock.elapsed()
    }

    /// The splits, for a client that is told of `state`.
    pub fn splits(&self, state: State) -> Splits {
        let Progress { waiting_scans, total_splits, completed_splits, .. } = &*self.progress;
        let [waiting, completed, listed] =
            [waiting_scans, completed_splits, total_splits].map(|counter| counter.load(Ordering::Relaxed));
        let completed = if state == State::Finished { listed } else { completed.min(listed) };
        let (queued, running) = match state {
            State::Finished | State::Failed => (0, 0),
            _ => (listed.saturating_mul(WAITING_SCAN_FACTOR * waiting.min(1)).max(waiting), listed - completed),
        };
        let total = listed.saturating_add(queued);
        let percentage = if state == State::Finished { 100.0 } else { 100.0 * completed as f64 / total.max(1) as f64 };
        Splits { queued, running, completed, total, percentage }
    }

    /// What was left out of the answer, and why.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.lock().clone()
    }

    pub(crate) fn warn(&self, message: String) {
        tracing::warn!("{message}");
        let mut warnings = self.warnings.lock();
        if warnings.len() < MAX_WARNINGS && !warnings.contains(&message) {
            warnings.push(message);
        }
    }

    pub(crate) fn use_catalog(&self, catalog: &str) {
        if let Some(transaction) = &*self.transaction.lock() {
            transaction.catalogs.lock().insert(catalog.to_owned());
        }
    }

    pub fn record_heartbeat(&self) {
        self.status.lock().heartbeat = self.age();
    }

    /// Ends the query and stops its work. Returns false, and changes nothing, if it had already ended, or if
    /// this is a failure and the query is irrevocable.
    pub fn end(&self, outcome: Result<()>) -> bool {
        let status = self.status.lock();
        (outcome.is_ok() || !status.is_irrevocable) && self.end_locked(status, outcome)
    }

    /// Ends the query with the outcome of its own work.
    pub(crate) fn conclude(&self, outcome: Result<()>) {
        self.end_locked(self.status.lock(), outcome);
    }

    /// Fails if the query has ended.
    pub(crate) fn become_irrevocable(&self) -> Result<()> {
        self.begin_running();
        let mut status = self.status.lock();
        if status.ended.is_some() {
            bail!(UserCanceled, "Query was canceled");
        }
        status.is_irrevocable = true;
        Ok(())
    }

    fn end_locked(&self, mut status: MutexGuard<'_, Status>, outcome: Result<()>) -> bool {
        if status.ended.is_some() {
            return false;
        }
        status.ended = Some(self.age());
        status.state = if outcome.is_ok() { State::Finished } else { State::Failed };
        status.error = outcome.as_ref().err().cloned();
        if let Some(transaction) = self.transaction.lock().take().filter(|_| outcome.is_err()) {
            transaction.abort();
        }
        drop(status);
        self.take_secret_sql();
        self.ended.cancel();
        if let Some(list) = self.list.upgrade() {
            list.lock().retire(self);
        }
        match outcome {
            // The message may quote the user's data, so it goes only to the client.
            Err(error) if error.code().kind() != ErrorKind::User => {
                tracing::warn!("Query {} failed with {}", self.id, error.code().name());
            }
            _ => tracing::debug!("Query {} ended after {:?}", self.id, self.age()),
        }
        true
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }

    /// Waits for ever if the query succeeds.
    pub async fn failed(&self) {
        self.ended().await;
        if self.status().error.is_none() {
            std::future::pending::<()>().await;
        }
    }

    /// What the client must change in its session, once the query has ended in either way.
    pub fn take_session_changes(&self) -> Vec<SessionChange> {
        std::mem::take(&mut self.changes.lock())
    }

    pub(crate) fn change_session(&self, change: SessionChange) {
        self.changes.lock().push(change);
    }

    /// Makes this query's failure abort `transaction`.
    pub(crate) fn join(&self, transaction: Arc<Transaction>) {
        *self.transaction.lock() = Some(transaction);
    }

    pub(crate) fn begin_planning(&self) {
        let mut status = self.status.lock();
        if status.state == State::Queued {
            (status.state, status.started) = (State::Planning, Some(self.age()));
        }
    }

    pub(crate) fn begin_running(&self) {
        let mut status = self.status.lock();
        if status.state == State::Planning {
            (status.state, status.planned) = (State::Running, Some(self.age()));
        }
    }
}

pub struct Queries {
    list: Arc<Mutex<List>>,
    created: AtomicU64,
    /// Tells this run of the server's ids from another's.
    suffix: String,
}

#[derive(Default)]
struct List {
    by_id: BTreeMap<String, Arc<Query>>,
    /// The ids of ended queries, oldest first.
    history: VecDeque<String>,
    history_bytes: usize,
    max_history: usize,
}

impl List {
    fn retire(&mut self, query: &Query) {
        self.history.push_back(query.id.clone());
        self.history_bytes += query.sql.len();
        while (self.history.len() > self.max_history || self.history_bytes > MAX_HISTORY_BYTES)
            && let Some(oldest) = self.history.pop_front()
        {
            self.history_bytes -= self.by_id.remove(&oldest).map_or(0, |query| query.sql.len());
        }
    }
}

impl Queries {
    pub(crate) fn new(max_history: usize) -> Self {
        let suffix = Uuid::new_v4().to_string().chars().take(5).collect();
        Self { list: Arc::new(Mutex::new(List { max_history, ..List::default() })), created: AtomicU64::new(0), suffix }
    }

    /// Lists a new query, which stays queued until it is started or ended.
    pub fn create(&self, sql: String, session: &Session) -> Arc<Query> {
        let (created, number) = (Timestamp::now(), self.created.fetch_add(1, Ordering::Relaxed));
        let (sql, secret_sql) = match without_secrets(&sql, &|name| session.prepared.get(name).map(String::as_str)) {
            Some(shown) => (shown, Some(sql)),
            None => (sql, None),
        };
        let query = Arc::new(Query {
            id: format!("{}_{:05}_{}", created.strftime("%Y%m%d_%H%M%S"), number % 100_000, self.suffix),
            sql,
            user: session.user.clone(),
            source: session.source.clone(),
            catalog: session.catalog.clone(),
            schema: session.schema.clone(),
            created,
            progress: Arc::default(),
            secret_sql: Mutex::new(secret_sql),
            clock: Instant::now(),
            status: Mutex::default(),
            changes: Mutex::default(),
            warnings: Mutex::default(),
            transaction: Mutex::default(),
            ended: CancellationToken::new(),
            list: Arc::downgrade(&self.list),
        });
        self.list.lock().by_id.insert(query.id.clone(), query.clone());
        query
    }

    /// Those of [`Self::all`] that the session's user may see.
    pub fn visible_to(&self, session: &Session) -> Vec<Arc<Query>> {
        self.all().into_iter().filter(|query| session.may_act_for(&query.user)).collect()
    }

    pub fn get(&self, id: &str) -> Option<Arc<Query>> {
        self.list.lock().by_id.get(id).cloned()
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<Arc<Query>> {
        self.list.lock().by_id.values().cloned().collect()
    }
}

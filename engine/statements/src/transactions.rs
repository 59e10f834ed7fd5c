//! Transactions that clients have open.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use lakegate_syntax::ast::TransactionMode;
use lakegate_types::{Result, error};
use parking_lot::Mutex;
use uuid::Uuid;

use crate::Session;

const IDLE_TIMEOUT: Duration = Duration::from_secs(5 * 60);

pub(crate) struct Transaction {
    pub(crate) level: TransactionMode,
    pub(crate) read_only: bool,
    pub(crate) created: Timestamp,
    /// Those that it has read.
    pub(crate) catalogs: Mutex<BTreeSet<String>>,
    owner: String,
    aborted: AtomicBool,
}

impl Transaction {
    /// The isolation level, if it promises that a table reads the same in every statement.
    pub(crate) fn repeatable(&self) -> Option<TransactionMode> {
        matches!(self.level, TransactionMode::RepeatableRead | TransactionMode::Serializable).then_some(self.level)
    }

    pub(crate) fn abort(&self) {
        self.aborted.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_aborted(&self) -> bool {
        self.aborted.load(Ordering::Relaxed)
    }
}

/// Each open transaction by its id, with when it was last seen in use.
#[derive(Default)]
pub(crate) struct Transactions(Mutex<HashMap<String, (Arc<Transaction>, Instant)>>);

impl Transactions {
    pub(crate) fn start(&self, owner: &str, level: TransactionMode, read_only: bool) -> String {
        let (id, now) = (Uuid::new_v4().to_string(), Instant::now());
        let mut open = self.0.lock();
        open.retain(|_, (transaction, used)| {
            // A query that is still running holds a reference.
            if Arc::strong_count(transaction) > 1 {
                *used = now;
            }
            now.duration_since(*used) < IDLE_TIMEOUT
        });
        let (created, catalogs, aborted) = (Timestamp::now(), Mutex::default(), AtomicBool::new(false));
        let transaction = Transaction { level, read_only, created, catalogs, owner: owner.into(), aborted };
        open.insert(id.clone(), (Arc::new(transaction), now));
        id
    }

    /// Another user's is unknown.
    pub(crate) fn get(&self, id: &str, session: &Session) -> Result<Arc<Transaction>> {
        let mut open = self.0.lock();
        let own = open.get_mut(id).filter(|(transaction, _)| session.may_act_for(&transaction.owner));
        let (transaction, used) = own.ok_or_else(|| {
            error!(UnknownTransaction, "Unknown transaction ID: {id}. It may have expired; end it with ROLLBACK")
        })?;
        *used = Instant::now();
        Ok(transaction.clone())
    }

    /// Each with its id, and for how long no query has used it.
    pub(crate) fn visible_to(&self, session: &Session) -> Vec<(String, Arc<Transaction>, Duration)> {
        let entry = |(id, (transaction, used)): (&String, &(Arc<Transaction>, Instant))| {
            let idle = if Arc::strong_count(transaction) > 1 { Duration::ZERO } else { used.elapsed() };
            (id.clone(), transaction.clone(), idle)
        };
        self.0
            .lock()
            .iter()
            .filter(|(_, (transaction, _))| session.may_act_for(&transaction.owner))
            .map(entry)
            .collect()
    }

    pub(crate) fn remove(&self, id: &str) {
        self.0.lock().remove(id);
    }
}

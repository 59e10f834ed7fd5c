//! Transactions that clients have open.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use lakegate_syntax::ast::TransactionMode;
use lakegate_types::{Result, error};
use parking_lot::Mutex;
use uuid::Uuid;

const IDLE_TIMEOUT: Duration = Duration::from_secs(5 * 60);

pub(crate) struct Transaction {
    /// The isolation level, if it promises that a table reads the same in every statement.
    pub(crate) repeatable: Option<TransactionMode>,
    pub(crate) read_only: bool,
    aborted: AtomicBool,
}

impl Transaction {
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
    pub(crate) fn start(&self, repeatable: Option<TransactionMode>, read_only: bool) -> String {
        let (id, now) = (Uuid::new_v4().to_string(), Instant::now());
        let mut open = self.0.lock();
        open.retain(|_, (transaction, used)| {
            // A query that is still running holds a reference.
            if Arc::strong_count(transaction) > 1 {
                *used = now;
            }
            now.duration_since(*used) < IDLE_TIMEOUT
        });
        open.insert(
            id.clone(),
            (Arc::new(Transaction { repeatable, read_only, aborted: AtomicBool::new(false) }), now),
        );
        id
    }

    pub(crate) fn get(&self, id: &str) -> Result<Arc<Transaction>> {
        let mut open = self.0.lock();
        let (transaction, used) = open.get_mut(id).ok_or_else(|| {
            error!(UnknownTransaction, "Unknown transaction ID: {id}. It may have expired; end it with ROLLBACK")
        })?;
        *used = Instant::now();
        Ok(transaction.clone())
    }

    pub(crate) fn remove(&self, id: &str) {
        self.0.lock().remove(id);
    }
}

//! The results that clients can still ask for.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use lakegate_types::error;
use parking_lot::Mutex;

use super::Refusal;
use super::cursor::Cursor;

const SWEEP_INTERVAL: Duration = Duration::from_millis(500);
/// How long the last page can be asked for again.
const KEEP_FINISHED: Duration = Duration::from_secs(60);
/// How long a client that has been away can still learn why its query failed.
const KEEP_FAILED: Duration = Duration::from_secs(15 * 60);
/// What all ended queries may hold; the oldest go first.
const MAX_RETIRED_BYTES: usize = 32 << 20;
/// Roughly, what a cursor takes beside its text.
const CURSOR_BYTES: usize = 2048;

#[derive(Default)]
pub(super) struct Cursors(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    /// By query id, as is the next.
    running: HashMap<String, Arc<Cursor>>,
    ended: HashMap<String, Arc<Cursor>>,
    /// One for each in `ended`, oldest first.
    retired: VecDeque<Retired>,
    retired_bytes: usize,
}

struct Retired {
    id: String,
    until: Instant,
    bytes: usize,
}

impl Cursors {
    pub(super) fn open(&self, cursor: Arc<Cursor>) {
        self.0.lock().running.insert(cursor.query.id.clone(), cursor);
    }

    pub(super) fn find(&self, id: &str, slug: &str) -> Result<Arc<Cursor>, Refusal> {
        let inner = self.0.lock();
        let cursor = inner.running.get(id).or_else(|| inner.ended.get(id)).filter(|cursor| cursor.slug == slug);
        cursor.cloned().ok_or_else(|| Refusal(StatusCode::NOT_FOUND, "Query not found".into()))
    }

    pub(super) fn retire_if_ended(&self, cursor: &Cursor) {
        let status = cursor.query.status();
        if status.ended.is_none() {
            return;
        }
        let until = Instant::now() + if status.error.is_some() { KEEP_FAILED } else { KEEP_FINISHED };
        let bytes = cursor.shrink() + CURSOR_BYTES;
        let mut inner = self.0.lock();
        let Some((id, cursor)) = inner.running.remove_entry(&cursor.query.id) else { return };
        while inner.retired_bytes + bytes > MAX_RETIRED_BYTES
            && let Some(oldest) = inner.retired.pop_front()
        {
            inner.ended.remove(&oldest.id);
            inner.retired_bytes -= oldest.bytes;
        }
        inner.ended.insert(id.clone(), cursor);
        inner.retired.push_back(Retired { id, until, bytes });
        inner.retired_bytes += bytes;
    }

    /// For as long as the server runs, fails queries whose clients have gone, and forgets old results.
    pub(super) async fn sweep(&self, client_timeout: Duration) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            let running: Vec<_> = self.0.lock().running.values().cloned().collect();
            for cursor in running {
                let query = &cursor.query;
                if query.age().saturating_sub(query.status().heartbeat) > client_timeout {
                    let (id, seconds) = (&query.id, client_timeout.as_secs());
                    query.end(Err(error!(
                        AbandonedQuery,
                        "Query {id} was abandoned by its client, which was silent for {seconds}s (query.client.timeout)"
                    )));
                }
                self.retire_if_ended(&cursor);
            }
            self.forget_expired();
        }
    }

    fn forget_expired(&self) {
        let (now, mut inner) = (Instant::now(), self.0.lock());
        let Inner { ended, retired, retired_bytes, .. } = &mut *inner;
        retired.retain(|entry| {
            if entry.until <= now {
                ended.remove(&entry.id);
                *retired_bytes -= entry.bytes;
            }
            entry.until > now
        });
    }
}

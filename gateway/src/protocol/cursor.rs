//! One query's result on its way to the client. The query works two pages ahead of the client, and then waits.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use axum::http::{HeaderMap, StatusCode};
use futures::{FutureExt, TryStreamExt};
use lakegate_engine::{Capabilities, Engine, Query, Response, Session};
use lakegate_types::Result;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::page::{Contents, Heading, Page};
use super::rows::RowEncoder;
use super::{Refusal, headers};

const PAGE_BYTES: usize = 1 << 20;
/// How long a request waits for a page to fill.
const MAX_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Cursor {
    pub(super) query: Arc<Query>,
    /// The secret in `nextUri`, which alone authorises reading the result.
    pub(super) slug: String,
    /// Whether the client takes times and timestamps of any precision.
    time_precision: bool,
    capabilities: Capabilities,
    /// Until the query starts.
    session: Mutex<Option<Session>>,
    unsent: watch::Sender<Unsent>,
    sent: Mutex<Sent>,
}

#[derive(Default)]
struct Unsent {
    heading: Option<Arc<Heading>>,
    /// Each holds rows as JSON arrays, separated by commas.
    chunks: Vec<Vec<u8>>,
    bytes: usize,
    is_complete: bool,
}

/// The latest page, which the client asks for again if it was lost.
#[derive(Default)]
struct Sent {
    /// 0 is the reply to the POST.
    token: u64,
    page: Option<Page>,
    is_last: bool,
}

impl Sent {
    /// The page for `token`, or `None` if that is the next one.
    fn repeat(&self, token: u64) -> Result<Option<Page>, Refusal> {
        match &self.page {
            Some(page) if token == self.token => Ok(Some(page.clone())),
            _ if token <= self.token => Err(Refusal(StatusCode::GONE, "This page is gone".into())),
            _ if token - 1 == self.token && !self.is_last => Ok(None),
            _ => Err(Refusal(StatusCode::NOT_FOUND, "There is no such page".into())),
        }
    }
}

impl Cursor {
    pub(super) fn new(query: Arc<Query>, session: Session, time_precision: bool) -> Self {
        let capabilities = session.capabilities;
        let (slug, session) = (format!("{:032x}", rand::random::<u128>()), Mutex::new(Some(session)));
        Self {
            query,
            slug,
            time_precision,
            capabilities,
            session,
            unsent: watch::Sender::default(),
            sent: Mutex::default(),
        }
    }

    fn uri(&self, base: &str, token: u64) -> String {
        format!("{base}/v1/statement/executing/{}/{}/{token}", self.query.id, self.slug)
    }

    pub(super) fn first_page(&self, base: &str) -> Page {
        Page::new(&self.query, base, Contents { next_uri: Some(self.uri(base, 1)), ..Contents::default() })
    }

    /// Takes nothing out of the result until it has stopped waiting, so a request that is dropped loses no rows.
    pub(super) async fn page(
        self: &Arc<Self>,
        engine: &Arc<Engine>,
        token: u64,
        base: &str,
        client_timeout: Duration,
    ) -> Result<Page, Refusal> {
        self.query.record_heartbeat();
        if let Some(page) = self.sent.lock().repeat(token)? {
            return Ok(page);
        }
        if let Some(session) = self.session.lock().take() {
            let cursor = self.clone();
            engine.start(self.query.clone(), session, Box::new(|response| cursor.fill(response).boxed()));
        }
        let mut unsent = self.unsent.subscribe();
        tokio::select! {
            _ = unsent.wait_for(|unsent| unsent.is_complete || unsent.bytes >= PAGE_BYTES) => {}
            () = self.query.failed() => {}
            () = tokio::time::sleep(MAX_WAIT.min(client_timeout / 2)) => {}
        }
        self.query.record_heartbeat();
        let mut sent = self.sent.lock();
        if let Some(page) = sent.repeat(token)? {
            return Ok(page);
        }
        let contents = self.take_contents(base, token);
        let is_last = contents.next_uri.is_none();
        let page = Page::new(&self.query, base, contents);
        *sent = Sent { token, page: Some(page.clone()), is_last };
        Ok(page)
    }

    fn take_contents(&self, base: &str, token: u64) -> Contents {
        let Unsent { heading, chunks, is_complete, .. } = self.take_rows();
        if is_complete {
            self.query.end(Ok(()));
        }
        let error = self.query.status().error;
        if error.is_none() && !is_complete {
            return Contents { heading, chunks, next_uri: Some(self.uri(base, token + 1)), ..Contents::default() };
        }
        let (headers, error) = match headers::of_changes(self.query.take_session_changes()) {
            Ok(headers) => (headers, error),
            Err(unfit) => (HeaderMap::new(), Some(unfit)),
        };
        match error {
            None => Contents { heading, chunks, headers, ..Contents::default() },
            error => Contents { error, headers, ..Contents::default() },
        }
    }

    fn take_rows(&self) -> Unsent {
        let mut taken = Unsent::default();
        self.unsent.send_modify(|unsent| {
            let left = Unsent { heading: unsent.heading.clone(), is_complete: unsent.is_complete, ..Unsent::default() };
            taken = std::mem::replace(unsent, left);
        });
        taken
    }

    /// Encodes the response, on the query runtime. The query ends when its client takes the last page.
    async fn fill(self: Arc<Self>, response: Response) -> Result<()> {
        let Response { update_type, columns, mut batches } = response;
        let mut shown = columns.clone();
        shown.iter_mut().for_each(|column| column.ty = self.capabilities.shown_type(&column.ty));
        let heading = Arc::new(Heading::new(update_type, &shown, self.time_precision)?);
        self.unsent.send_modify(|unsent| unsent.heading = Some(heading));
        let mut encoder = RowEncoder::new(columns, self.time_precision, self.capabilities.variant);
        let mut room = self.unsent.subscribe();
        while let Some(mut batch) = batches.try_next().await? {
            let count = update_type.and_then(|_| lone_bigint(&batch));
            while batch.num_rows() > 0 {
                for chunk in encoder.take_chunks(&mut batch).await? {
                    _ = room.wait_for(|unsent| unsent.bytes < PAGE_BYTES).await;
                    self.unsent.send_if_modified(|unsent| {
                        if let Some(heading) = unsent.heading.as_mut().filter(|_| count.is_some()) {
                            Arc::make_mut(heading).update_count = count;
                        }
                        unsent.bytes += chunk.len();
                        unsent.chunks.push(chunk);
                        unsent.bytes >= PAGE_BYTES
                    });
                }
            }
        }
        drop(batches);
        self.unsent.send_modify(|unsent| unsent.is_complete = true);
        self.query.ended().await;
        Ok(())
    }

    /// Frees what an ended query's client can no longer ask for, and gives the bytes that stay.
    pub(super) fn shrink(&self) -> usize {
        if self.query.status().error.is_some() {
            self.take_rows();
        }
        self.session.lock().take();
        let page = self.sent.lock().page.as_ref().map_or(0, Page::len);
        let heading = self.unsent.borrow().heading.as_ref().map_or(0, |heading| heading.len());
        self.query.bytes() + page + heading
    }
}

/// An update's count is its result, if that is one `bigint`.
fn lone_bigint(batch: &RecordBatch) -> Option<i64> {
    let [column] = batch.columns() else { return None };
    column.as_primitive_opt::<Int64Type>()?.iter().next().flatten()
}

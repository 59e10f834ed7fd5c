//! Reads all of a search's hits from one snapshot, page by page.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use elasticsearch::http::Method;
use futures::StreamExt;
use lakegate_connector::BatchStream;
use lakegate_types::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::{Answer, Client, Fault, Pending, Request, path_of};
use crate::page::{Page, SEARCH};
use crate::search::Search;

const SCROLL: &str = "/_search/scroll";
/// How long a cancelled scroll's first request may still run. Only its answer tells which scroll to release.
const FIRST_PAGE_GRACE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub(crate) struct Scroll {
    pub(crate) search: Search,
    pub(crate) size: u64,
    pub(crate) limit: Option<u64>,
    /// Its number, and the number of slices.
    pub(crate) slice: Option<(usize, usize)>,
}

impl Scroll {
    pub(crate) fn read(self, client: Arc<Client>) -> BatchStream {
        let batches = async_stream::try_stream! {
            let mut cursor = Cursor::open(client, self);
            while let Some(batch) = cursor.next().await? {
                yield batch;
            }
        };
        batches.boxed()
    }
}

/// A scroll that is at most one page ahead of its reader. Dropping it releases the scroll.
struct Cursor {
    client: Arc<Client>,
    scroll: Scroll,
    pending: Option<Pending>,
    id: Option<String>,
    /// The number of hits that the first page promised.
    total: Option<u64>,
    received: u64,
}

/// Servers write the id first, so the next page can be asked for before this one is parsed.
fn scroll_id(answer: &Answer) -> Option<String> {
    #[derive(Deserialize)]
    struct Envelope {
        _scroll_id: String,
    }
    match answer.body.strip_prefix(br#"{"_scroll_id":"#) {
        Some(rest) => String::deserialize(&mut serde_json::Deserializer::from_slice(rest)).ok(),
        None => serde_json::from_slice(&answer.body).ok().map(|envelope: Envelope| envelope._scroll_id),
    }
}

impl Cursor {
    fn open(client: Arc<Client>, scroll: Scroll) -> Self {
        let mut body = scroll.search.body(scroll.size);
        if let Some((id, max)) = scroll.slice {
            body["slice"] = json!({"id": id, "max": max});
        }
        let path = format!("{}&scroll={}", path_of(&scroll.search.target, SEARCH), client.config.keep_alive());
        let pending = Some(client.start(Request::new(Method::Post, path).with_body(body)));
        Self { client, scroll, pending, id: None, total: None, received: 0 }
    }

    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let Some(pending) = &mut self.pending else { return Ok(None) };
        let answer = self.client.finish(pending).await;
        self.pending = None;
        let answer = answer?;
        self.id = scroll_id(&answer).or(self.id.take());
        if answer.status.is_success() && self.wants_more_than(self.received + self.scroll.size) {
            self.ask_for_more();
        }
        let page = Page::parse(&self.client, self.client.text(&answer)?)?;
        let total = match self.total {
            Some(total) => total,
            None => *self.total.insert(page.total(&self.client)?),
        };
        self.received += page.hits().len() as u64;
        if self.wants_more_than(self.received) {
            if page.hits().is_empty() || self.id.is_none() {
                let cause = format!("the scroll ended after {} of {total} documents", self.received);
                return Err(self.client.error(Fault::Response, cause));
            }
            self.ask_for_more();
        }
        self.scroll.search.batch(&self.client, page.hits()).await.map(Some)
    }

    fn wants_more_than(&self, hits: u64) -> bool {
        self.total.is_some_and(|total| hits < total.min(self.scroll.limit.unwrap_or(u64::MAX)))
    }

    fn ask_for_more(&mut self) {
        self.pending.get_or_insert_with(|| {
            let body = json!({"scroll": self.client.config.keep_alive(), "scroll_id": self.id});
            self.client.start(Request::new(Method::Post, SCROLL).with_body(body).at_most_once())
        });
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        let (client, mut id, pending) = (self.client.clone(), self.id.take(), self.pending.take());
        self.client.io.spawn(async move {
            if let Some(mut first) = pending.filter(|_| id.is_none()) {
                let answer = tokio::time::timeout(FIRST_PAGE_GRACE, client.finish(&mut first)).await;
                id = answer.ok().and_then(Result::ok).as_ref().and_then(scroll_id);
            }
            if let Some(id) = id {
                client.release(SCROLL, json!({"scroll_id": [id]}));
            }
        });
    }
}

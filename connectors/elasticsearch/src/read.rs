//! Runs a split's search, page by page.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, Float32Array, RecordBatch, StringViewArray};
use elasticsearch::http::Method;
use futures::StreamExt;
use lakegate_connector::BatchStream;
use lakegate_types::{Result, arrow_form, error};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use crate::client::{Answer, Client, Fault, Pending, path_of, reason};
use crate::decode::{ObjectBuilder, Unreadable};
use crate::json::Text;
use crate::mapping::Field;

const SEARCH: &str = "/_search?allow_partial_search_results=false";
const SCROLL: &str = "/_search/scroll";
const COUNTED_ROWS_PER_BATCH: u64 = 8192;
/// How long a cancelled scroll's first request may still run. Only its answer tells which scroll to release.
const FIRST_PAGE_GRACE: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub(crate) struct Split {
    pub(crate) target: String,
    pub(crate) body: String,
    pub(crate) paging: Paging,
    pub(crate) limit: Option<u64>,
    /// The fields to decode, of which some may only be checked.
    pub(crate) fields: Vec<Field>,
    pub(crate) outputs: Vec<Output>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Paging {
    /// The rows have no columns, so their number is enough.
    Count,
    OnePage,
    Scroll,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Output {
    /// A position in [`Split::fields`].
    Field(usize),
    Id,
    Source,
    Score,
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(rename = "_scroll_id")]
    scroll_id: Option<String>,
    timed_out: bool,
    #[serde(rename = "_shards")]
    shards: Shards,
    #[serde(borrow)]
    hits: Hits<'a>,
}

#[derive(Deserialize)]
struct Shards {
    total: u64,
    /// It includes the skipped ones.
    successful: u64,
    failed: u64,
    #[serde(default)]
    failures: Json,
}

#[derive(Deserialize)]
struct Hits<'a> {
    total: Option<Total>,
    #[serde(borrow)]
    hits: Vec<Hit<'a>>,
}

#[derive(Deserialize)]
struct Total {
    value: u64,
}

#[derive(Deserialize)]
struct Hit<'a> {
    #[serde(rename = "_index", borrow)]
    index: Text<'a>,
    #[serde(rename = "_id", borrow)]
    id: Text<'a>,
    #[serde(rename = "_score")]
    score: Option<f32>,
    #[serde(rename = "_source", borrow)]
    source: Option<&'a RawValue>,
}

impl Page<'_> {
    /// The server answers 200 even when it left rows out.
    fn check_complete(&self, client: &Client) -> Result<()> {
        let Shards { total, successful, failed, failures } = &self.shards;
        if *failed > 0 || successful < total {
            let (missing, reason) = (total.saturating_sub(*successful).max(*failed), reason(&failures[0]["reason"]));
            return Err(client.error(Fault::Connection, format!("{missing} of {total} shards failed{reason}")));
        }
        if self.timed_out {
            return Err(client.error(Fault::Connection, "the search timed out on the server"));
        }
        Ok(())
    }

    fn total(&self, client: &Client) -> Result<u64> {
        let total = self.hits.total.as_ref().map(|total| total.value);
        total.ok_or_else(|| client.error(Fault::Response, "the server's answer has no total"))
    }
}

/// The body of a search that only counts, without its query.
pub(crate) fn count_body() -> Json {
    json!({"size": 0, "track_total_hits": true})
}

pub(crate) async fn count(client: &Arc<Client>, target: &str, body: String) -> Result<u64> {
    let answer = client.ask(Method::Post, path_of(target, SEARCH), Some(body)).await?;
    let page: Page<'_> = client.parse(&answer)?;
    page.check_complete(client)?;
    page.total(client)
}

pub(crate) fn read(client: Arc<Client>, split: Split) -> BatchStream {
    let batches = async_stream::try_stream! {
        if split.paging == Paging::Count {
            let rows = count(&client, &split.target, split.body).await?;
            for start in (0..rows).step_by(COUNTED_ROWS_PER_BATCH as usize) {
                yield arrow_form::batch(Vec::new(), (rows - start).min(COUNTED_ROWS_PER_BATCH) as usize)?;
            }
        } else {
            let mut cursor = Cursor::open(client, split);
            while let Some(batch) = cursor.next().await? {
                yield batch;
            }
        }
    };
    batches.boxed()
}

/// A search that is at most one page ahead of its reader. Dropping it releases the scroll.
struct Cursor {
    client: Arc<Client>,
    split: Split,
    pending: Option<Pending>,
    scroll_id: Option<String>,
    /// The number of hits that the first page promised.
    total: Option<u64>,
    received: u64,
}

fn keep_alive(client: &Client) -> String {
    format!("{}ms", client.config.scroll_timeout.as_millis())
}

impl Cursor {
    fn open(client: Arc<Client>, mut split: Split) -> Self {
        let mut path = path_of(&split.target, SEARCH);
        if split.paging == Paging::Scroll {
            path = format!("{path}&scroll={}", keep_alive(&client));
        }
        let pending = Some(client.start(Method::Post, path, Some(std::mem::take(&mut split.body))));
        Self { client, split, pending, scroll_id: None, total: None, received: 0 }
    }

    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let Some(pending) = &mut self.pending else { return Ok(None) };
        let answer = self.client.finish(pending).await;
        self.pending = None;
        let answer = answer?;
        let mut page: Page<'_> = self.client.parse(&answer)?;
        self.scroll_id = page.scroll_id.take().or(self.scroll_id.take());
        page.check_complete(&self.client)?;
        if self.split.paging == Paging::Scroll {
            self.ask_for_more(&page)?;
        }
        self.decode(&page.hits.hits).map(Some)
    }

    fn ask_for_more(&mut self, page: &Page<'_>) -> Result<()> {
        let total = *self.total.get_or_insert(page.total(&self.client)?);
        self.received += page.hits.hits.len() as u64;
        if self.received >= total.min(self.split.limit.unwrap_or(u64::MAX)) {
            return Ok(());
        }
        let Some(id) = self.scroll_id.as_ref().filter(|_| !page.hits.hits.is_empty()) else {
            let cause = format!("the scroll ended after {} of {total} documents", self.received);
            return Err(self.client.error(Fault::Response, cause));
        };
        let body = json!({"scroll": keep_alive(&self.client), "scroll_id": id});
        self.pending = Some(self.client.start(Method::Post, SCROLL.into(), Some(body.to_string())));
        Ok(())
    }

    fn decode(&self, hits: &[Hit<'_>]) -> Result<RecordBatch> {
        let mut builder = ObjectBuilder::new(&self.split.fields);
        for (row, hit) in hits.iter().enumerate().filter(|_| !self.split.fields.is_empty()) {
            builder.put(row, hit.source.map_or("{}", RawValue::get)).map_err(|Unreadable(code, cause)| {
                let cause = format!("in document '{}' of index '{}', {cause}", hit.id.0, hit.index.0);
                self.client.error_with_code(code, cause)
            })?;
        }
        let fields = builder.finish(hits.len())?;
        let column = |output: &Output| -> Option<ArrayRef> {
            Some(match output {
                Output::Field(position) => fields.get(*position)?.clone(),
                Output::Id => Arc::new(StringViewArray::from_iter_values(hits.iter().map(|hit| &hit.id.0))),
                Output::Source => {
                    Arc::new(hits.iter().map(|hit| hit.source.map(RawValue::get)).collect::<StringViewArray>())
                }
                Output::Score => Arc::new(hits.iter().map(|hit| hit.score).collect::<Float32Array>()),
            })
        };
        let columns = self.split.outputs.iter().map(column).collect::<Option<_>>();
        arrow_form::batch(columns.ok_or_else(|| error!(GenericInternalError, "Bad split: no such field"))?, hits.len())
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        if self.split.paging == Paging::Scroll {
            self.client.io.spawn(release(self.client.clone(), self.scroll_id.take(), self.pending.take()));
        }
    }
}

async fn release(client: Arc<Client>, mut scroll_id: Option<String>, pending: Option<Pending>) {
    if let Some(mut first) = pending.filter(|_| scroll_id.is_none()) {
        let answer = tokio::time::timeout(FIRST_PAGE_GRACE, client.finish(&mut first)).await;
        let id_of = |answer: Answer| client.parse::<Page<'_>>(&answer).ok()?.scroll_id;
        scroll_id = answer.ok().and_then(Result::ok).and_then(id_of);
    }
    if let Some(id) = scroll_id
        && let Err(cause) =
            client.ask(Method::Delete, SCROLL.into(), Some(json!({"scroll_id": [id]}).to_string())).await
    {
        tracing::debug!("A scroll is left to expire: {cause}");
    }
}

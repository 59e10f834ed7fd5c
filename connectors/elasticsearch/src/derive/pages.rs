//! Reads groups that need several pages from one point in time.

use std::sync::Arc;

use elasticsearch::http::Method;
use futures::StreamExt;
use lakegate_connector::BatchStream;
use lakegate_types::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::grouping::Grouping;
use crate::client::{Client, Fault, Request, path_of};
use crate::page::{Page, SEARCH};
use crate::scroll::Scroll;

#[derive(Serialize, Deserialize)]
pub(crate) struct PagedGroups {
    pub(super) grouping: Grouping,
    pub(super) size: u64,
    /// What to read instead if there is no point in time to be had, or its documents are doubtful.
    pub(super) documents: Scroll,
}

impl PagedGroups {
    pub(crate) fn read(self: Box<Self>, client: Arc<Client>) -> BatchStream {
        let Self { grouping, size, documents } = *self;
        let batches = async_stream::try_stream! {
            let query = &documents.search.query;
            if let Some(mut snapshot) = Snapshot::open(&client, &documents.search.target).await {
                let (mut answers, total) = snapshot.search(grouping.first_body(query, size)).await?;
                if grouping.is_exact(&answers) {
                    let (total, mut seen) = (total?, 0_u64);
                    loop {
                        let groups = grouping.groups(&answers, total).ok_or_else(|| client.invalid("a bad bucket"))?;
                        seen = seen.saturating_add(groups.documents);
                        yield groups.batch()?;
                        if seen == total {
                            return;
                        }
                        let next = grouping.next_body(query, size, &answers).filter(|_| groups.documents > 0 && seen < total);
                        let wrong = || client.error(Fault::Response, format!("the groups hold {seen} of {total} documents"));
                        answers = snapshot.search(next.ok_or_else(wrong)?).await?.0;
                    }
                }
            }
            for await batch in documents.read(client) {
                yield batch?;
            }
        };
        batches.boxed()
    }
}

/// A point in time, which is released when dropped.
struct Snapshot {
    client: Arc<Client>,
    id: String,
    is_opensearch: bool,
}

impl Snapshot {
    /// `None` if the server has none, or the user may not open one. It is not cancelled: only its answer tells what
    /// to release.
    async fn open(client: &Arc<Client>, target: &str) -> Option<Self> {
        let opened = client.io.spawn(Self::try_open(client.clone(), target.into())).await.ok()?;
        opened.inspect_err(|cause| tracing::debug!("No point in time: {cause}")).ok()?
    }

    async fn try_open(client: Arc<Client>, target: String) -> Result<Option<Self>> {
        let ask = async |request| client.parse::<Json>(client.text(&client.ask(request).await?)?);
        // A server that lacks the endpoint may take its path for that of a new document.
        let server = ask(Request::new(Method::Get, "/")).await?;
        let version = &server["version"];
        let mut parts = version["number"].as_str().unwrap_or_default().split('.').map(|it| it.parse().unwrap_or(0));
        let is_opensearch = version["distribution"] == "opensearch";
        let (since, endpoint, key) = match is_opensearch {
            true => ([2, 4], "/_search/point_in_time?allow_partial_pit_creation=false&", "pit_id"),
            false => ([7, 11], "/_pit?", "id"),
        };
        if [parts.next(), parts.next()] < since.map(Some) {
            return Ok(None);
        }
        let path = format!("{}keep_alive={}", path_of(&target, endpoint), client.config.keep_alive());
        let id = ask(Request::new(Method::Post, path)).await?[key].as_str().map(String::from);
        Ok(id.map(|id| Self { client, id, is_opensearch }))
    }

    /// The aggregations' answers, and the number of documents if it was asked for.
    async fn search(&mut self, mut body: Json) -> Result<(Json, Result<u64>)> {
        body["pit"] = json!({"id": self.id, "keep_alive": self.client.config.keep_alive()});
        let answer = self.client.ask(Request::new(Method::Post, SEARCH).with_body(body)).await?;
        let mut page = Page::parse(&self.client, self.client.text(&answer)?)?;
        if let Some(id) = page.pit_id.take() {
            self.id = id;
        }
        Ok((page.aggregations.take(), page.total(&self.client)))
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        match self.is_opensearch {
            true => self.client.release("/_search/point_in_time", json!({"pit_id": [self.id]})),
            false => self.client.release("/_pit", json!({"id": self.id})),
        }
    }
}

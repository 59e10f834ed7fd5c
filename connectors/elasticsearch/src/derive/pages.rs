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
use crate::mapping::Version;
use crate::page::{Page, SEARCH};
use crate::scroll::Scroll;

/// Whose endpoints a server has for points in time.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Dialect {
    Elasticsearch,
    OpenSearch,
}

impl Dialect {
    /// Trying would not do: a server that lacks the endpoint may take its path for that of a new document.
    pub(super) fn of(version: Version) -> Option<Self> {
        match version {
            Version::Elasticsearch(major, minor) => ((major, minor) >= (7, 11)).then_some(Self::Elasticsearch),
            Version::OpenSearch(major, minor) => ((major, minor) >= (2, 4)).then_some(Self::OpenSearch),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PagedGroups {
    pub(super) dialect: Dialect,
    pub(super) grouping: Grouping,
    pub(super) size: u64,
    /// What to read instead if there is no point in time to be had, or its documents are doubtful.
    pub(super) documents: Scroll,
}

impl PagedGroups {
    pub(crate) fn read(self: Box<Self>, client: Arc<Client>) -> BatchStream {
        let Self { dialect, grouping, size, documents } = *self;
        let batches = async_stream::try_stream! {
            let query = &documents.search.query;
            if let Some(mut snapshot) = Snapshot::open(&client, dialect, &documents.search.target).await {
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
                        let next = grouping.next_body(query, size, &answers);
                        let next = next.filter(|_| groups.documents > 0 && seen < total).ok_or_else(|| {
                            client.error(Fault::Response, format!("the groups hold {seen} of {total} documents"))
                        })?;
                        answers = snapshot.search(next).await?.0;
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
    dialect: Dialect,
}

impl Snapshot {
    /// `None` if the server refuses. It is not cancelled, because only its answer tells what to release.
    async fn open(client: &Arc<Client>, dialect: Dialect, target: &str) -> Option<Self> {
        let opened = client.io.spawn(Self::try_open(client.clone(), dialect, target.into())).await.ok()?;
        opened.inspect_err(|cause| tracing::debug!("No point in time: {cause}")).ok()
    }

    async fn try_open(client: Arc<Client>, dialect: Dialect, target: String) -> Result<Self> {
        #[derive(Deserialize)]
        struct Opened {
            #[serde(alias = "pit_id")]
            id: String,
        }
        let endpoint = match dialect {
            Dialect::Elasticsearch => "/_pit?",
            Dialect::OpenSearch => "/_search/point_in_time?allow_partial_pit_creation=false&",
        };
        let path = format!("{}keep_alive={}", path_of(&target, endpoint), client.config.keep_alive());
        let answer = client.ask(Request::new(Method::Post, path)).await?;
        let Opened { id } = client.parse(client.text(&answer)?)?;
        Ok(Self { client, id, dialect })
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
        match self.dialect {
            Dialect::Elasticsearch => self.client.release("/_pit", json!({"id": self.id})),
            Dialect::OpenSearch => self.client.release("/_search/point_in_time", json!({"pit_id": [self.id]})),
        }
    }
}

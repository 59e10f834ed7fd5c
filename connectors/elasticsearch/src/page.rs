//! A search's answer.

use std::sync::Arc;

use elasticsearch::http::Method;
use lakegate_types::Result;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use crate::client::{Client, Fault, Request, path_of, reason};
use crate::json::Text;

pub(crate) const SEARCH: &str = "/_search?allow_partial_search_results=false";

/// `filter_path` would shorten it, but makes the server parse each `_source` instead of copying its bytes.
#[derive(Deserialize)]
pub(crate) struct Page<'a> {
    #[serde(rename = "_shards")]
    shards: Shards,
    timed_out: bool,
    pub(crate) pit_id: Option<String>,
    #[serde(borrow)]
    hits: Hits<'a>,
    #[serde(default)]
    pub(crate) aggregations: Json,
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

#[derive(Clone, Deserialize)]
pub(crate) struct Hit<'a> {
    #[serde(rename = "_index", borrow)]
    pub(crate) index: Text<'a>,
    /// A raw query may ask for hits without it.
    #[serde(rename = "_id", borrow, default)]
    pub(crate) id: Text<'a>,
    #[serde(rename = "_routing", borrow, default)]
    pub(crate) routing: Text<'a>,
    #[serde(rename = "_score")]
    pub(crate) score: Option<f32>,
    #[serde(rename = "_source", borrow)]
    pub(crate) source: Option<&'a RawValue>,
}

pub(crate) fn request(target: &str, body: impl ToString) -> Request {
    Request::new(Method::Post, path_of(target, SEARCH)).with_body(body)
}

/// The text of a search's answer, which is still to be [parsed](Page::parse).
pub(crate) async fn fetch(client: &Arc<Client>, target: &str, body: impl ToString) -> Result<String> {
    let answer = client.ask(request(target, body)).await?;
    client.text(&answer).map(String::from)
}

pub(crate) fn count_body(query: &Json) -> Json {
    json!({"size": 0, "track_total_hits": true, "query": query})
}

pub(crate) async fn count(client: &Arc<Client>, target: &str, query: &Json) -> Result<u64> {
    Page::parse(client, &fetch(client, target, count_body(query)).await?)?.total(client)
}

impl Hit<'_> {
    /// What tells a document from all others.
    pub(crate) fn key(&self) -> [&str; 3] {
        [&self.index.0, &self.id.0, &self.routing.0]
    }
}

impl<'a> Page<'a> {
    /// The server answers 200 even when it left rows out, which is an error here.
    pub(crate) fn parse(client: &Client, text: &'a str) -> Result<Self> {
        let page: Self = client.parse(text)?;
        let Shards { total, successful, failed, failures } = &page.shards;
        if *failed > 0 || successful < total {
            let (missing, reason) = (total.saturating_sub(*successful).max(*failed), reason(&failures[0]["reason"]));
            return Err(client.error(Fault::Connection, format!("{missing} of {total} shards failed{reason}")));
        }
        if page.timed_out {
            return Err(client.error(Fault::Connection, "the search timed out on the server"));
        }
        Ok(page)
    }

    pub(crate) fn hits(&self) -> &[Hit<'a>] {
        &self.hits.hits
    }

    pub(crate) fn total(&self, client: &Client) -> Result<u64> {
        self.hits.total.as_ref().map(|total| total.value).ok_or_else(|| client.invalid("it has no total"))
    }
}

//! How to get the documents that match a query, for the least work on the server.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::RecordBatch;
use foldhash::HashMap;
use lakegate_types::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::client::Client;
use crate::mapping::Mapping;
use crate::page::{self, Hit, Page};
use crate::rows::{Decoder, Output};
use crate::scroll::Scroll;
use crate::split::Split;
use crate::table::SearchTable;

/// A result of fewer rows takes one request.
const FIRST_PAGE_ROWS: u64 = 1000;
const PAGE_BYTES: usize = 4 << 20;
const MOST_PAGE_ROWS: usize = 10_000;
const SAMPLED_DOCUMENTS: u64 = 32;
/// The default of `index.max_inner_result_window`.
const MOST_TOP_HITS: u64 = 100;
/// To filter `_source` the server parses and rewrites it, which costs more than sending this much of a document.
const BYTES_WORTH_FILTERING: usize = 1024;
/// Each slice holds a scroll context open, and a node allows 500 by default.
const MAX_SLICES: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Search {
    pub(crate) target: String,
    pub(crate) query: Json,
    decoder: Decoder,
    /// The paths to keep in `_source`, unless it comes whole.
    includes: Option<Vec<String>>,
}

impl Search {
    pub(crate) fn new(target: String, query: Json, decoder: Decoder, mapping: &Mapping) -> Self {
        let is_whole = decoder.outputs.contains(&Output::Source) || decoder.fields.len() == mapping.fields.len();
        // The server reads a star in a name as a wildcard, which at worst fetches more.
        let includes = (!is_whole && decoder.reads_source()).then(|| {
            let aliased = decoder.aliases().into_values().flatten().map(|(_, target)| target);
            let paths: BTreeSet<_> = decoder.fields.iter().map(|field| field.name.as_str()).chain(aliased).collect();
            paths.into_iter().map(String::from).collect()
        });
        Self { target, query, decoder, includes }
    }

    fn first_hits(&self, size: u64) -> Json {
        let source = self.includes.as_ref().map_or(self.decoder.reads_source().into(), |paths| json!(paths));
        json!({"size": size, "_source": source, "sort": ["_doc"]})
    }

    /// An aggregation for the first documents, if any field is read. Unlike hits, it leaves a request cacheable.
    pub(crate) fn sample(&self) -> Option<Json> {
        self.decoder.reads_source().then(|| json!({"top_hits": self.first_hits(MOST_TOP_HITS)}))
    }

    /// Whether the documents in the `answer` to [`Self::sample`] can be read.
    pub(crate) fn can_read_sample(&self, client: &Client, answer: &Json) -> bool {
        let decodes = |hits: Vec<Hit<'_>>| self.decoder.decode(client, &hits).is_ok();
        !self.decoder.reads_source() || serde_json::from_str(&answer["hits"]["hits"].to_string()).is_ok_and(decodes)
    }

    pub(crate) fn body(&self, size: u64) -> Json {
        let mut body = self.first_hits(size);
        if self.decoder.outputs.contains(&Output::Score) {
            body["track_scores"] = true.into();
        }
        body["query"] = self.query.clone();
        body
    }

    /// The body of a search that is not continued.
    pub(crate) fn one_page(&self, size: u64) -> Json {
        let mut body = self.body(size);
        body["track_total_hits"] = false.into();
        body
    }

    fn only_counts(&self, limit: Option<u64>) -> bool {
        limit.is_none() && self.decoder.outputs.is_empty() && self.decoder.fields.is_empty()
    }

    fn first_size(table: &SearchTable, limit: Option<u64>) -> u64 {
        let page = table.client.config.scroll_size.unwrap_or(FIRST_PAGE_ROWS);
        page.min(table.mapping.max_page).min(limit.unwrap_or(u64::MAX))
    }

    pub(crate) fn first_body(&self, table: &SearchTable, limit: Option<u64>) -> Json {
        match self.only_counts(limit) {
            true => page::count_body(&self.query),
            false => self.one_page(Self::first_size(table, limit)),
        }
    }

    /// Asks for a first page. If that is not all, it only tells how to scroll, since it is of another snapshot.
    pub(crate) async fn splits(self, table: &SearchTable, limit: Option<u64>, threads: usize) -> Result<Vec<Split>> {
        let client = &table.client;
        let text = page::fetch(client, &self.target, self.first_body(table, limit)).await?;
        let first = Page::parse(client, &text)?;
        if self.only_counts(limit) {
            return Ok(vec![Split::Count(first.total(client)?)]);
        }
        let rows = first.hits().len() as u64;
        if rows < Self::first_size(table, limit) || Some(rows) == limit {
            return Ok(vec![Split::Hits(self, text)]);
        }
        let (search, hit_bytes) = self.unfiltered_if_cheaper(client, text.len(), rows).await?;
        let fitting = (PAGE_BYTES / hit_bytes.max(1)).clamp(1, MOST_PAGE_ROWS) as u64;
        let size = client.config.scroll_size.unwrap_or(fitting).min(table.mapping.max_page);
        let size = size.min(limit.unwrap_or(u64::MAX));
        // A slice of less than a shard has scattered documents, and the server decompresses a block for each of them.
        let slices = if limit.is_some() { 1 } else { threads.clamp(1, MAX_SLICES).min(table.mapping.shards) };
        let scroll = |id| Scroll { search: search.clone(), size, limit, slice: (slices > 1).then_some((id, slices)) };
        Ok((0..slices).map(scroll).map(Split::Scroll).collect())
    }

    /// A scroll that is planned without a look at the documents.
    pub(crate) fn plain_scroll(self, table: &SearchTable) -> Scroll {
        Scroll { search: self, size: Self::first_size(table, None), limit: None, slice: None }
    }

    /// The search to scroll and the size of one of its hits, given the size of the first page.
    async fn unfiltered_if_cheaper(self, client: &Arc<Client>, bytes: usize, rows: u64) -> Result<(Self, usize)> {
        let hit_bytes = bytes / rows.max(1) as usize;
        if self.includes.is_none() {
            return Ok((self, hit_bytes));
        }
        let whole = Self { includes: None, ..self.clone() };
        let sample = page::fetch(client, &self.target, whole.one_page(SAMPLED_DOCUMENTS.min(rows))).await?;
        let whole_bytes = sample.len() / Page::parse(client, &sample)?.hits().len().max(1);
        Ok(if whole_bytes < hit_bytes + BYTES_WORTH_FILTERING { (whole, whole_bytes) } else { (self, hit_bytes) })
    }

    pub(crate) async fn batch(&self, client: &Arc<Client>, hits: &[Hit<'_>]) -> Result<RecordBatch> {
        let decoded = self.decoder.decode(client, hits)?;
        if self.includes.is_none() || !decoded.met_fraction {
            return self.decoder.batch(&decoded, hits);
        }
        // In a filtered `_source`, a keyword's `1.50` has become `1.5`, and a date has lost its nanoseconds.
        let texts = self.fetch_whole(client, hits).await?;
        let pages = texts.iter().map(|text| Page::parse(client, text)).collect::<Result<Vec<_>>>()?;
        let whole: HashMap<_, _> = pages.iter().flat_map(Page::hits).map(|hit| (hit.key(), hit.source)).collect();
        let hits = hits.iter().map(|hit| Hit { source: *whole.get(&hit.key()).unwrap_or(&hit.source), ..hit.clone() });
        let hits: Vec<_> = hits.collect();
        self.decoder.batch(&self.decoder.decode(client, &hits)?, &hits)
    }

    /// The pages with those of `hits` that still match the query.
    async fn fetch_whole(&self, client: &Arc<Client>, hits: &[Hit<'_>]) -> Result<Vec<String>> {
        let mut ids: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        hits.iter().for_each(|hit| ids.entry(&hit.index.0).or_default().push(&hit.id.0));
        let mut texts = Vec::new();
        for (index, ids) in ids {
            let filter = json!([self.query, {"term": {"_index": index}}, {"ids": {"values": ids}}]);
            let body = json!({"size": ids.len(), "sort": ["_doc"], "query": {"bool": {"filter": filter}}});
            texts.push(page::fetch(client, &self.target, body).await?);
        }
        Ok(texts)
    }
}

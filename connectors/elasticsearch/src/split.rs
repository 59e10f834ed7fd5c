//! The connector's units of work.

use std::fmt::Display;
use std::sync::Arc;

use futures::{StreamExt, stream};
use lakegate_connector::{BATCH_ROWS, BatchStream, RemoteSplit, Splits};
use lakegate_types::{Result, arrow_form};
use serde::{Deserialize, Serialize};

use crate::client::Client;
use crate::derive::{Groups, PagedGroups};
use crate::page::Page;
use crate::raw_query::RawSearch;
use crate::scroll::Scroll;
use crate::search::Search;

const MAX_DESCRIBED_CHARACTERS: usize = 4000;

/// The first three hold an answer, because the request that planned them had room for all of it.
#[derive(Serialize, Deserialize)]
pub(crate) enum Split {
    /// So many rows without columns.
    Count(u64),
    Hits(Search, String),
    Groups(Groups),
    Scroll(Scroll),
    PagedGroups(Box<PagedGroups>),
    Raw(RawSearch),
}

impl Split {
    pub(crate) fn read(self, client: Arc<Client>) -> BatchStream {
        match self {
            Self::Count(rows) => {
                let batch = move |start| arrow_form::batch(Vec::new(), BATCH_ROWS.min((rows - start) as usize));
                stream::iter((0..rows).step_by(BATCH_ROWS).map(batch)).boxed()
            }
            Self::Hits(search, text) => {
                stream::once(async move { search.batch(&client, Page::parse(&client, &text)?.hits()).await }).boxed()
            }
            Self::Groups(groups) => stream::iter([groups.batch()]).boxed(),
            Self::Scroll(scroll) => scroll.read(client),
            Self::PagedGroups(pages) => pages.read(client),
            Self::Raw(search) => stream::once(search.batch(client)).boxed(),
        }
    }
}

pub(crate) fn remote(splits: Vec<Split>) -> Result<Splits> {
    Ok(Splits::Remote(splits.iter().map(RemoteSplit::new).collect::<Result<_>>()?))
}

/// What `EXPLAIN` shows of a search.
pub(crate) fn described(target: &str, body: Result<impl Display>) -> Vec<String> {
    let mut line = body.map_or_else(|cause| cause.to_string(), |body| format!("search {target}: {body}"));
    if let Some((cut, _)) = line.char_indices().nth(MAX_DESCRIBED_CHARACTERS) {
        line.replace_range(cut.., "…");
    }
    vec![line]
}

//! What is remembered of a source's catalog.

use std::time::Duration;

use lakegate_types::{Result, Value};
use moka::sync::Cache;

use crate::{Query, Record};

#[derive(Clone, Copy)]
pub(crate) struct CacheLimits {
    pub entries: u64,
    /// How stale the user allows metadata to be.
    pub lifetime: Option<Duration>,
}

type Statement = (String, Vec<Value>);
type Names = (String, String);

pub(crate) struct MetadataCache {
    /// Results by statement. Only these can be stale.
    recent: Option<Cache<Statement, Vec<Record>>>,
    /// How the source last spelled a schema and a table. It is a guess that each query checks.
    pub spellings: Cache<Names, Names>,
    /// A table's columns, by its version.
    pub columns: Cache<String, Vec<Record>>,
}

impl MetadataCache {
    pub(crate) fn new(CacheLimits { entries, lifetime }: CacheLimits) -> Self {
        Self {
            recent: lifetime.map(|lifetime| Cache::builder().max_capacity(entries).time_to_live(lifetime).build()),
            spellings: Cache::new(entries),
            columns: Cache::new(entries),
        }
    }

    pub(crate) fn may_be_stale(&self) -> bool {
        self.recent.is_some()
    }

    pub(crate) async fn recent<F: Future<Output = Result<Vec<Record>>>>(
        &self,
        query: Query,
        ask: impl FnOnce(Query) -> F,
    ) -> Result<Vec<Record>> {
        let Some(cache) = &self.recent else { return ask(query).await };
        let key = (query.sql.clone(), query.parameters.iter().map(|parameter| parameter.value.clone()).collect());
        if let Some(records) = cache.get(&key) {
            return Ok(records);
        }
        ask(query).await.inspect(|records| cache.insert(key, records.clone()))
    }

    pub(crate) fn forget(&self) {
        self.recent.iter().for_each(Cache::invalidate_all);
    }
}

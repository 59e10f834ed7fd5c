//! Aggregates and top-N on the server.
//!
//! Both read doc values, which may differ from `_source` in ways that only the data shows. So the same request also
//! looks for such documents, and if it finds one, the documents are read instead. The engine combines an aggregate's
//! rows and sorts a top-N's again, so it cannot tell the two ways apart.

mod aggregate;
mod grouping;
mod guard;
mod measure;
mod pages;
mod top;

use std::sync::Arc;

use lakegate_connector::{Derivation, Operation, Support, Table};
use lakegate_types::Result;
use serde_json::Value as Json;

use self::aggregate::Aggregate;
pub(crate) use self::grouping::Groups;
pub(crate) use self::measure::Measure;
pub(crate) use self::pages::PagedGroups;
use self::top::Top;
use crate::page;
use crate::rows::Check;
use crate::table::{SearchTable, Selection};

pub(crate) fn table(table: &SearchTable, derivation: &Derivation) -> Option<Arc<dyn Table>> {
    let mut selection = Selection::default();
    for filter in &derivation.filters {
        if filter.support == Support::Exact {
            selection.filters.push(filter.predicate.clone());
        } else {
            let (route, domain) = table.translator().nearly_exact(&filter.predicate)?;
            selection.checks.push(Check::new(route, domain));
        }
    }
    match &derivation.operation {
        Operation::Aggregate { keys, calls } => Some(Arc::new(Aggregate::new(table, selection, keys, calls)?)),
        Operation::TopN { keys, count } => Some(Arc::new(Top::new(table, selection, keys, *count)?)),
        Operation::Join { .. } => None,
    }
}

/// `None` if the server refuses, as it does for want of memory. Reading the documents then works, or says why not.
async fn attempt(table: &SearchTable, body: &Json) -> Result<Option<String>> {
    let answer = table.client.ask(page::request(&table.target, body)).await?;
    let text = table.client.text(&answer).inspect_err(|cause| tracing::debug!("Reading documents instead: {cause}"));
    Ok(text.ok().map(String::from))
}

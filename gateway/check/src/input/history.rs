//! The queries that a Trino still remembers.

use std::collections::{BTreeMap, HashSet};

use lakegate_syntax::ast::Statement;
use lakegate_syntax::parse_statement;
use serde::Deserialize;

use super::{Case, Script};
use crate::client::Server;
use crate::session::{SOURCE, Session};
use crate::{Result, Stop};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Query {
    query_id: String,
    state: String,
    query: String,
    #[serde(default)]
    session: QuerySession,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct QuerySession {
    source: Option<String>,
    catalog: Option<String>,
    schema: Option<String>,
    time_zone: Option<String>,
    system_properties: BTreeMap<String, String>,
    catalog_properties: BTreeMap<String, BTreeMap<String, String>>,
    prepared_statements: BTreeMap<String, String>,
}

impl QuerySession {
    /// The session that the query had, for the user who runs the check.
    fn restore(self, given: &Session) -> Session {
        let mut session = Session { properties: self.system_properties, ..given.clone() };
        (session.catalog, session.schema, session.prepared) = (self.catalog, self.schema, self.prepared_statements);
        session.time_zone = self.time_zone.unwrap_or(session.time_zone);
        for (catalog, properties) in self.catalog_properties {
            session.properties.extend(properties.into_iter().map(|(name, value)| (format!("{catalog}.{name}"), value)));
        }
        session.properties.extend(given.properties.clone());
        session
    }
}

/// Each distinct statement that succeeded, the oldest first.
pub(super) fn read(reference: &Server, given: &Session) -> Result<Vec<Script>> {
    let mut queries: Vec<Query> = reference.get("/v1/query", given)?;
    queries.retain(|query| {
        let ends_transaction = || matches!(parse_statement(&query.query), Ok(Statement::Commit | Statement::Rollback));
        query.state == "FINISHED" && query.session.source.as_deref() != Some(SOURCE) && !ends_transaction()
    });
    if queries.is_empty() {
        return Err(Stop::Fault(format!("{} shows {} no finished query", reference.name(), given.user)));
    }
    queries.sort_by(|a, b| a.query_id.cmp(&b.query_id));
    let mut seen = HashSet::new();
    let scripts = queries.into_iter().filter_map(|Query { query_id, query: sql, session, .. }| {
        let session = session.restore(given);
        let is_new = seen.insert((sql.clone(), session.clone()));
        is_new.then(|| Script { file: query_id, session, cases: vec![Case { line: 1, sql, record: None }] })
    });
    Ok(scripts.collect())
}

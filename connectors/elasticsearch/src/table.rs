//! An index, alias, data stream or pattern as a table, and the searches that scan it.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use lakegate_connector::{ColumnInfo, Expr, RemoteSplit, ScanRequest, Splits, Statistics, Support, Table, names};
use lakegate_types::{Result, Type, bail};
use serde_json::{Value as Json, json};

use crate::client::{Client, Fault};
use crate::mapping::{Field, Mapping};
use crate::query::{Clause, Translator, has_esquery};
use crate::read::{self, Output, Paging, Split};

const HIDDEN: [(&str, Type, Output); 3] = [
    ("_id", Type::VARCHAR, Output::Id),
    ("_source", Type::VARCHAR, Output::Source),
    ("_score", Type::Real, Output::Score),
];
const LEAST_ROWS_PER_SLICE: u64 = 10_000;
/// Each slice holds a scroll context open, and a node allows 500 by default.
const MAX_SLICES: usize = 8;
const MAX_DESCRIBED_CHARACTERS: usize = 4000;

pub(crate) struct SearchTable {
    client: Arc<Client>,
    /// The name that searches use. It is never resolved to indexes, which would lose an alias's filter.
    target: String,
    /// The query of a table that is named `index: query`.
    query_string: Option<Clause>,
    mapping: Mapping,
    /// The mapping's fields, then the hidden columns.
    columns: Vec<ColumnInfo>,
    hidden: Vec<Output>,
}

impl SearchTable {
    pub(crate) fn new(client: Arc<Client>, target: String, query_string: Option<&str>, mapping: Mapping) -> Self {
        let column = |field: &Field| ColumnInfo {
            comment: field.problem.as_ref().map(|problem| format!("Unreadable: {problem}")),
            ..ColumnInfo::new(field.name.to_lowercase(), field.ty())
        };
        let mut columns: Vec<_> = mapping.fields.iter().map(column).collect();
        let mut hidden = Vec::new();
        for (name, ty, output) in HIDDEN {
            if columns.iter().all(|column| column.name != name) {
                columns.push(ColumnInfo { hidden: true, ..ColumnInfo::new(name, ty) });
                hidden.push(output);
            }
        }
        let query_string = query_string.map(|text| Clause::from_user(json!({"query_string": {"query": text}})));
        Self { client, target, query_string, mapping, columns, hidden }
    }

    fn translator(&self) -> Translator<'_> {
        let id = self.hidden.iter().position(|output| *output == Output::Id);
        Translator::new(&self.mapping, id.map(|position| self.mapping.fields.len() + position))
    }

    fn query(&self, filters: &[Expr]) -> Result<Json> {
        let mut clauses = self.translator().filters(filters)?;
        clauses.extend(self.query_string.clone());
        Ok(Clause::root(clauses).json)
    }

    /// The one split that would answer `request`, and the body of its search.
    fn plan(&self, request: &ScanRequest) -> Result<(Split, Json)> {
        let all_fields = &self.mapping.fields;
        // Fields that only the server tests are read too: a match on one of several values must fail, not count.
        let mut positions: BTreeSet<_> = request.columns.iter().copied().collect();
        request.filters.iter().for_each(|filter| add_tested_columns(filter, &mut positions));
        let (positions, fields): (Vec<_>, Vec<_>) =
            positions.into_iter().filter_map(|position| Some((position, all_fields.get(position)?.clone()))).unzip();
        if let Some(problem) = fields.iter().find_map(|field| field.problem.as_ref()) {
            return Err(self.client.error(Fault::Metadata, format!("in '{}', {problem}", self.target)));
        }
        let output = |position: &usize| match position.checked_sub(all_fields.len()) {
            Some(hidden) => self.hidden.get(hidden).copied(),
            None => positions.binary_search(position).ok().map(Output::Field),
        };
        let outputs: Vec<_> = request.columns.iter().filter_map(output).collect();

        // The server reads a star in a name as a wildcard, which at worst fetches more.
        let source: Json = match (outputs.contains(&Output::Source), fields.is_empty()) {
            (true, _) => true.into(),
            (false, true) => false.into(),
            (false, false) => fields.iter().map(|field| field.name.as_str()).collect(),
        };
        if let Some(index) = self.mapping.without_source.as_ref().filter(|_| source != false) {
            let cause = format!("the index '{index}' has _source disabled, so its fields cannot be read");
            return Err(self.client.error(Fault::Metadata, cause));
        }

        let query = self.query(&request.filters)?;
        let page = self.client.config.scroll_size.min(self.mapping.max_page);
        let (paging, mut body) = match request.limit {
            Some(limit) if limit <= page => (Paging::OnePage, json!({"size": limit, "track_total_hits": false})),
            _ if outputs.is_empty() && fields.is_empty() => (Paging::Count, read::count_body()),
            _ => (Paging::Scroll, json!({"size": page})),
        };
        if paging != Paging::Count {
            body["_source"] = source;
            body["sort"] = json!(["_doc"]);
        }
        if outputs.contains(&Output::Score) {
            body["track_scores"] = true.into();
        }
        body["query"] = query;
        let split =
            Split { target: self.target.clone(), body: String::new(), paging, limit: request.limit, fields, outputs };
        Ok((split, body))
    }

    async fn count(&self, query: Json) -> Result<u64> {
        let mut body = read::count_body();
        body["query"] = query;
        read::count(&self.client, &self.target, body.to_string()).await
    }

    /// The columns that keep `filter`, which holds an `esquery`, from being exact.
    fn inexact_columns(&self, filter: &Expr) -> Vec<&str> {
        let (mut positions, mut unseen) = (BTreeSet::new(), vec![filter]);
        while let Some(expr) = unseen.pop() {
            if has_esquery(expr) {
                unseen.extend(expr.args.iter().filter(|_| !expr.is_call(names::ESQUERY)));
            } else if ![expr.clone(), expr.clone().negate()]
                .iter()
                .all(|test| matches!(self.translator().filter(test), Ok(Some(Clause { exact: true, .. }))))
            {
                add_tested_columns(expr, &mut positions);
            }
        }
        positions.into_iter().filter_map(|position| Some(self.columns.get(position)?.name.as_str())).collect()
    }
}

/// Adds the columns whose values `filter` depends on. The column of an `esquery` only picks the table.
fn add_tested_columns(filter: &Expr, positions: &mut BTreeSet<usize>) {
    let mut unseen = vec![filter];
    while let Some(expr) = unseen.pop() {
        positions.extend(expr.as_column().map(|column| column.position()));
        unseen.extend(expr.args.iter().filter(|_| !expr.is_call(names::ESQUERY)));
    }
}

#[async_trait]
impl Table for SearchTable {
    fn columns(&self) -> &[ColumnInfo] {
        &self.columns
    }

    async fn statistics(&self) -> Result<Statistics> {
        Ok(Statistics { rows: Some(self.count(self.query(&[])?).await? as f64), columns: Vec::new() })
    }

    fn support(&self, filter: &Expr) -> Result<Support> {
        let support = match self.translator().filter(filter)? {
            Some(Clause { exact: true, .. }) => return Ok(Support::Exact),
            Some(_) => Support::Superset,
            None => Support::None,
        };
        if has_esquery(filter) {
            let cause = match self.inexact_columns(filter).as_slice() {
                [] => "it is inside an expression other than AND, OR and NOT, or nested too deeply".into(),
                columns => format!(
                    "it is combined with a condition on '{}' that the server cannot evaluate exactly. Write that \
                     condition as an esquery too, or join the two with AND at the top of WHERE",
                    columns.join("', '")
                ),
            };
            bail!(NotSupported, "esquery cannot be pushed down to '{}': {cause}", self.target);
        }
        Ok(support)
    }

    fn describe(&self, request: &ScanRequest) -> Vec<String> {
        let mut line = match self.plan(request) {
            Ok((_, body)) => format!("search {}: {body}", self.target),
            Err(cause) => cause.to_string(),
        };
        if let Some((cut, _)) = line.char_indices().nth(MAX_DESCRIBED_CHARACTERS) {
            line.replace_range(cut.., "…");
        }
        vec![line]
    }

    async fn splits(&self, request: &ScanRequest) -> Result<Splits> {
        let (mut split, mut body) = self.plan(request)?;
        let mut slices = 1;
        if split.paging == Paging::Scroll && request.limit.is_none() && request.parallelism > 1 {
            let rows = self.count(body["query"].clone()).await?;
            slices = (rows / LEAST_ROWS_PER_SLICE).clamp(1, request.parallelism.min(MAX_SLICES) as u64);
        }
        let splits = (0..slices).map(|id| {
            if slices > 1 {
                body["slice"] = json!({"id": id, "max": slices});
            }
            split.body = body.to_string();
            RemoteSplit::new(&split)
        });
        Ok(Splits::Remote(splits.collect::<Result<_>>()?))
    }
}

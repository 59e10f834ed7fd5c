//! `ORDER BY … LIMIT`.
//!
//! A field with several values sorts by the one that comes first. So its document is either read, which fails, or
//! would be left out by any of its values.

use async_trait::async_trait;
use lakegate_connector::{ColumnInfo, ScanRequest, SortKey, Splits, Statistics, Table};
use lakegate_types::Result;
use serde_json::{Value as Json, json};

use super::attempt;
use super::guard::Guard;
use super::measure::unwidened;
use crate::mapping::Scalar;
use crate::page::Page;
use crate::query::{Clause, Target, route_of};
use crate::rows::Output;
use crate::search::Search;
use crate::split::{Split, described, remote};
use crate::table::{SearchTable, Selection};

pub(super) struct Top {
    table: SearchTable,
    selection: Selection,
    sort: Vec<Json>,
    count: u64,
    guard: Guard,
}

/// The type to assume in an index that lacks the field, if the server can sort by it.
fn sort_type(scalar: &Scalar) -> Option<&'static str> {
    Some(match scalar {
        Scalar::Boolean => "boolean",
        Scalar::Byte => "byte",
        Scalar::Short => "short",
        Scalar::Integer => "integer",
        Scalar::Long => "long",
        Scalar::Float => "float",
        Scalar::Double => "double",
        Scalar::Text => "keyword",
        Scalar::Ip => "ip",
        Scalar::Date { nanos: false, .. } => "date",
        Scalar::Date { nanos: true, .. } => "date_nanos",
        Scalar::UnsignedLong | Scalar::Binary | Scalar::RawJson => return None,
    })
}

/// The documents that the server would misplace: it sorts a missing number as an extreme one, and tells the zeros apart.
fn misplaced(column: &Target<'_>, is_last_key: bool) -> Option<Clause> {
    let (query, argument) = match column.scalar {
        Scalar::Integer => ("terms", json!([i32::MIN, i32::MAX])),
        Scalar::Long => ("terms", json!([i64::MIN, i64::MAX])),
        Scalar::Date { nanos: true, .. } => ("range", json!({"lt": "0.000001", "format": "epoch_millis"})),
        Scalar::Float | Scalar::Double if !is_last_key => ("term", json!(-0.0)),
        _ => return None,
    };
    Some(column.leaf(query, argument))
}

impl Top {
    pub(super) fn new(table: &SearchTable, selection: Selection, keys: &[SortKey], count: u64) -> Option<Self> {
        let translator = table.translator();
        let (mut sort, mut doubtful) = (Vec::new(), Vec::new());
        for (key, number) in keys.iter().zip(1..) {
            let order = if key.descending { "desc" } else { "asc" };
            let route = route_of(unwidened(&key.expr))?;
            if table.output(*route.first()?) == Some(Output::Score) {
                sort.push(json!({"_score": order}));
                continue;
            }
            let column = translator.column(&route)?;
            let missing: Json = match column.scalar {
                // OpenSearch 3.5 never answers if the stand-in is negative, which it cannot print.
                Scalar::Date { nanos: true, .. } if key.nulls_first != key.descending => 0.into(),
                _ if key.nulls_first => "_first".into(),
                _ => "_last".into(),
            };
            let options = json!({"order": order, "missing": missing, "unmapped_type": sort_type(column.scalar)?});
            sort.push(Json::from_iter([(&column.indexing.path, options)]));
            doubtful.extend(column.doubtful());
            match misplaced(&column, number == keys.len()) {
                Some(_) if !column.indexing.has_terms => return None,
                clause => doubtful.extend(clause),
            }
        }
        for check in &selection.checks {
            doubtful.extend(translator.column(&check.route)?.doubtful());
        }
        let guard = Guard::against(doubtful);
        (count <= table.mapping.max_page).then(|| Self { table: table.clone(), selection, sort, count, guard })
    }

    fn body(&self, search: &Search) -> Json {
        let mut body = search.one_page(self.count);
        body["sort"] = self.sort.clone().into();
        if !self.guard.aggregations.is_empty() {
            body["aggs"] = self.guard.aggregations.clone().into();
        }
        body
    }
}

#[async_trait]
impl Table for Top {
    fn columns(&self) -> &[ColumnInfo] {
        self.table.columns()
    }

    async fn statistics(&self) -> Result<Statistics> {
        Ok(Statistics { rows: Some(self.count as f64), columns: Vec::new() })
    }

    fn describe(&self, request: &ScanRequest) -> Vec<String> {
        let search = self.table.search_columns(&self.selection, &request.columns);
        described(&self.table.target, search.map(|search| self.body(&search)))
    }

    async fn splits(&self, request: &ScanRequest) -> Result<Splits> {
        let search = self.table.search_columns(&self.selection, &request.columns)?;
        if let Some(text) = attempt(&self.table, &self.body(&search)).await?
            && self.guard.holds(&Page::parse(&self.table.client, &text)?.aggregations)
        {
            return remote(vec![Split::Hits(search, text)]);
        }
        remote(search.splits(&self.table, None, request.parallelism).await?)
    }
}

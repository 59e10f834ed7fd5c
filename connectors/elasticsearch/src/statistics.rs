//! Estimates for ordering joins. The server keeps no distinct counts, so they come from its first documents.

use futures::future::join;
use lakegate_connector::{ColumnStatistics, Statistics};
use lakegate_types::Result;
use serde_json::{Map, Value as Json, json};

use crate::mapping::Scalar;
use crate::page::{self, Page};
use crate::rows::Output;
use crate::table::{SearchTable, Selection};

const SAMPLED_PER_SHARD: u64 = 2000;
const MOST_SAMPLED_COLUMNS: usize = 32;
/// A column with more distinct values per sampled value is taken to keep gaining them with the table.
const GROWING_SHARE: f64 = 0.5;

pub(crate) async fn estimate(table: &SearchTable) -> Result<Statistics> {
    let query = table.query(&Selection::default())?;
    let (rows, sample) = join(page::count(&table.client, &table.target, &query), sample(table, &query)).await;
    // Whatever keeps the sample from being taken is reported by the scan, if it matters there.
    let (rows, sample) = (rows? as f64, sample.unwrap_or_default());
    let column = |position: usize| {
        if table.output(position) == Some(Output::Id) {
            return Some(ColumnStatistics { distinct: Some(rows), null_fraction: Some(0.0), ..Default::default() });
        }
        let documents = sample["doc_count"].as_f64().filter(|documents| *documents > 0.0)?;
        let distinct = sample[format!("distinct{position}")]["value"].as_f64()?;
        let values = sample[format!("values{position}")]["value"].as_f64()?.min(documents);
        let growth = if distinct > GROWING_SHARE * values { (rows / documents).max(1.0) } else { 1.0 };
        let null_fraction = Some(1.0 - values / documents);
        (values > 0.0).then(|| ColumnStatistics {
            distinct: Some(rows.min(distinct * growth)),
            null_fraction,
            ..Default::default()
        })
    };
    let positions = (0..).take_while(|position| table.output(*position).is_some());
    Ok(Statistics { rows: Some(rows), columns: positions.map(|it| column(it).unwrap_or_default()).collect() })
}

async fn sample(table: &SearchTable, query: &Json) -> Result<Json> {
    let (translator, mut aggregations) = (table.translator(), Map::new());
    let columns = (0..table.mapping.fields.len()).filter_map(|at| Some((at, translator.column(&[at])?)));
    let keys = columns.filter(|(_, column)| !matches!(column.scalar, Scalar::Float | Scalar::Double));
    for (position, column) in keys.take(MOST_SAMPLED_COLUMNS) {
        let field = json!({"field": column.indexing.path});
        aggregations.insert(format!("distinct{position}"), json!({"cardinality": field}));
        aggregations.insert(format!("values{position}"), json!({"value_count": field}));
    }
    let sample = json!({"sample": {"filter": {"match_all": {}}, "aggs": aggregations}});
    let body = json!({"size": 0, "terminate_after": SAMPLED_PER_SHARD, "query": query, "aggs": sample});
    let text = page::fetch(&table.client, &table.target, body).await?;
    Ok(Page::parse(&table.client, &text)?.aggregations["sample"].clone())
}

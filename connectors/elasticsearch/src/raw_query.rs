//! `system.raw_query`: a user's own search, whose answer is one row.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use async_trait::async_trait;
use lakegate_connector::{ColumnInfo, ScanRequest, Splits, Statistics, Table, TableFunction, TableParameter};
use lakegate_types::{Result, Type, Value, arrow_form, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::client::{Client, is_target};
use crate::page::{self, Page};
use crate::split::{Split, described, remote};

pub(crate) struct RawQuery;

struct RawTable {
    index: String,
    body: String,
    columns: [ColumnInfo; 1],
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RawSearch {
    index: String,
    body: String,
    is_read: bool,
}

#[async_trait]
impl TableFunction for RawQuery {
    fn parameters(&self) -> Vec<TableParameter> {
        ["SCHEMA", "INDEX", "QUERY"].map(|name| TableParameter { name, ty: Type::VARCHAR, default: None }).into()
    }

    /// As in Trino, the schema may be any text.
    async fn call(&self, arguments: &[Value]) -> Result<Arc<dyn Table>> {
        let [Value::Text(_), Value::Text(index), Value::Text(query)] = arguments else {
            bail!(InvalidFunctionArgument, "The arguments of raw_query must not be NULL");
        };
        // The index is all of the request's path that a user chooses, so this keeps the request a search.
        if !is_target(index) {
            bail!(InvalidFunctionArgument, "The index of raw_query must name indexes, aliases or patterns: '{index}'");
        }
        let body = if query.trim().is_empty() { "{}" } else { query };
        if let Err(cause) = serde_json::from_str::<Map<String, Json>>(body) {
            bail!(InvalidFunctionArgument, "The query of raw_query is not a valid JSON object: {cause}");
        }
        let columns = [ColumnInfo::new("result", Type::VARCHAR)];
        Ok(Arc::new(RawTable { index: index.to_string(), body: body.into(), columns }))
    }
}

#[async_trait]
impl Table for RawTable {
    fn columns(&self) -> &[ColumnInfo] {
        &self.columns
    }

    async fn statistics(&self) -> Result<Statistics> {
        Ok(Statistics { rows: Some(1.0), columns: Vec::new() })
    }

    fn describe(&self, _: &ScanRequest) -> Vec<String> {
        described(&self.index, Ok(self.body.replace(['\r', '\n'], " ")))
    }

    async fn splits(&self, request: &ScanRequest) -> Result<Splits> {
        let (index, body, is_read) = (self.index.clone(), self.body.clone(), !request.columns.is_empty());
        remote(vec![Split::Raw(RawSearch { index, body, is_read })])
    }
}

impl RawSearch {
    pub(crate) async fn batch(self, client: Arc<Client>) -> Result<RecordBatch> {
        let text = page::fetch(&client, &self.index, self.body).await?;
        Page::parse(&client, &text)?;
        let result = self.is_read.then(|| Arc::new(StringViewArray::from_iter_values([text])) as ArrayRef);
        arrow_form::batch(Vec::from_iter(result), 1)
    }
}

//! A table whose rows come from metadata, on the node that plans the query.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use lakegate_connector::{ColumnInfo, ScanRequest, Splits, Table};
use lakegate_types::arrow_form::{batch, to_array};
use lakegate_types::{Result, Value};

/// A row of a metadata table can take kilobytes.
const BATCH_ROWS: usize = 1024;

pub(crate) type Row = Vec<Value>;
pub(crate) type Rows = BoxStream<'static, Result<Row>>;

pub(crate) struct KnownRows {
    pub(crate) columns: Vec<ColumnInfo>,
    /// Gives rows with the columns at these positions.
    pub(crate) rows: Box<dyn Fn(Vec<usize>) -> Rows + Send + Sync>,
    /// For `EXPLAIN`.
    pub(crate) origin: String,
}

impl KnownRows {
    pub(crate) fn fixed(columns: Vec<ColumnInfo>, rows: Vec<Row>, origin: String) -> Arc<dyn Table> {
        let rows = move |positions: Vec<usize>| {
            let pick = |row: &Row| Ok(positions.iter().filter_map(|position| row.get(*position).cloned()).collect());
            stream::iter(rows.iter().map(pick).collect::<Vec<_>>()).boxed()
        };
        Arc::new(Self { columns, rows: Box::new(rows), origin })
    }
}

#[async_trait]
impl Table for KnownRows {
    fn columns(&self) -> &[ColumnInfo] {
        &self.columns
    }

    fn describe(&self, _: &ScanRequest) -> Vec<String> {
        vec![self.origin.clone()]
    }

    async fn splits(&self, request: &ScanRequest) -> Result<Splits> {
        let columns = request.columns.iter().filter_map(|position| self.columns.get(*position));
        let types: Vec<_> = columns.map(|column| column.ty.clone()).collect();
        let chunks = (self.rows)(request.columns.clone()).try_chunks(BATCH_ROWS).map_err(|failure| failure.1);
        let batches = chunks.map(move |rows| {
            let rows = rows?;
            let column = |(place, ty)| to_array(ty, rows.iter().filter_map(|row| row.get::<usize>(place)));
            batch(types.iter().enumerate().map(column).collect::<Result<_>>()?, rows.len())
        });
        Ok(Splits::Local(batches.boxed()))
    }
}

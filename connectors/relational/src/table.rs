//! A table that the source stores.

use std::sync::Arc;

use async_trait::async_trait;
use lakegate_connector::{
    ColumnInfo, ColumnStatistics, Derivation, Expr, RemoteSplit, ScanRequest, Splits, Statistics, Support, Table,
    Write, WriteKind,
};
use lakegate_types::Result;

use crate::derived::derive;
use crate::filter::MAX_LIST;
use crate::query::describe;
use crate::relation::Relation;
use crate::stored::Stored;

pub(crate) struct RemoteTable {
    pub stored: Stored,
    pub comment: Option<String>,
    pub relation: Arc<Relation>,
}

#[async_trait]
impl Table for RemoteTable {
    fn columns(&self) -> &[ColumnInfo] {
        &self.relation.infos
    }

    fn comment(&self) -> Option<&str> {
        self.comment.as_deref()
    }

    async fn statistics(&self) -> Result<Statistics> {
        let Stored { catalog, described } = &self.stored;
        let query = self.relation.dialect.statistics_query(&described.schema, &described.name);
        let records = catalog.pool.records(query).await.unwrap_or_else(|error| {
            tracing::warn!("Planning without the statistics of table '{}': {error}", described.name);
            Vec::new()
        });
        let rows = records.iter().find_map(|record| record.number::<f64>(0));
        let columns = described.columns.iter().map(|column| {
            let own = || records.iter().filter(|record| record.text(1) == column.text(0));
            let distinct = own().find_map(|record| record.number::<f64>(2));
            ColumnStatistics {
                distinct: distinct.and_then(|count| if count < 0.0 { Some(-count * rows?) } else { Some(count) }),
                null_fraction: own().find_map(|record| record.number(3)),
                ..Default::default()
            }
        });
        Ok(Statistics { rows, columns: columns.collect() })
    }

    fn support(&self, filter: &Expr) -> Result<Support> {
        Ok(self.relation.support(filter))
    }

    async fn derive(&self, derivation: Derivation) -> Result<Option<Arc<dyn Table>>> {
        Ok(derive(&self.relation, derivation))
    }

    fn most_join_keys(&self) -> Option<usize> {
        Some(MAX_LIST)
    }

    fn describe(&self, request: &ScanRequest) -> Vec<String> {
        describe(self.relation.query(request, None))
    }

    async fn splits(&self, request: &ScanRequest) -> Result<Splits> {
        Ok(Splits::Remote(vec![RemoteSplit::new(&self.stored.read(self.relation.query(request, None)?, request))?]))
    }

    async fn begin_write(&self, kind: WriteKind) -> Result<Arc<dyn Write>> {
        self.stored.begin_write(&self.relation.infos, kind)
    }
}

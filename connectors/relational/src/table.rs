//! A remote table, and the statement that scans it.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use lakegate_connector::{
    ColumnInfo, ColumnStatistics, Expr, RemoteSplit, ScanRequest, Splits, Statistics, Support, Table,
};
use lakegate_types::{Result, bail};

use crate::filter::{Condition, Translator};
use crate::pool::Pool;
use crate::query::Sql;
use crate::{Dialect, Mapping, Query, Record};

/// Both protocols count a statement's parameters in 16 bits.
const MAX_PARAMETERS: usize = 65_535;
/// A filter with more is never promised, so that it can be left out of a statement that has no room for it.
const MAX_EXACT_PARAMETERS: usize = 2048;
const DESCRIBED_PARAMETERS: usize = 20;
const DESCRIBED_CHARACTERS: usize = 4000;

pub(crate) struct RemoteTable {
    pub dialect: Arc<dyn Dialect>,
    pub pool: Arc<Pool>,
    /// As the source spells it, like `name`.
    pub schema: String,
    pub name: String,
    pub comment: Option<String>,
    pub columns: Vec<ColumnInfo>,
    pub mappings: Vec<Mapping>,
}

impl RemoteTable {
    fn condition(&self, filter: &Expr) -> Option<Condition> {
        let Condition { sql, exact } =
            Translator { dialect: &*self.dialect, columns: &self.mappings }.translate(filter)?;
        Some(Condition { exact: exact && sql.parameter_count() <= MAX_EXACT_PARAMETERS, sql })
    }

    fn conditions(&self, filters: &[Expr]) -> Result<Vec<Sql>> {
        let mut conditions: Vec<_> = filters.iter().filter_map(|filter| self.condition(filter)).collect();
        conditions.sort_by_key(|condition| !condition.exact);
        let (mut sent, mut room) = (Vec::new(), MAX_PARAMETERS);
        for Condition { sql, exact } in conditions {
            if let Some(left) = room.checked_sub(sql.parameter_count()) {
                room = left;
                sent.push(sql);
            } else if exact {
                bail!(NotSupported, "The filters on table '{}' hold more than {MAX_PARAMETERS} values", self.name);
            }
        }
        Ok(sent)
    }

    fn query(&self, request: &ScanRequest) -> Result<Query> {
        // The source finds a zero date or a NaN to be less or greater than others. Such a match must fail the query.
        let tested: BTreeSet<_> = request.filters.iter().flat_map(Expr::columns).map(|id| id.position()).collect();
        let checked =
            tested.iter().filter(|position| self.mappings[**position].fallible && !request.columns.contains(position));
        let positions: Vec<usize> = request.columns.iter().chain(checked).copied().collect();

        let selected: Vec<_> = positions.iter().map(|position| self.mappings[*position].select.as_str()).collect();
        let selected = if selected.is_empty() { "1".into() } else { selected.join(", ") };
        let (schema, table) = (self.dialect.quote(&self.schema), self.dialect.quote(&self.name));
        let mut sql = Sql::new(format!("SELECT {selected} FROM {schema}.{table}"));
        let conditions = self.conditions(&request.filters)?;
        if !conditions.is_empty() {
            sql = sql.text(" WHERE ").append(Sql::join(conditions, " AND "));
        }
        if let Some(limit) = request.limit.and_then(|limit| i64::try_from(limit).ok()) {
            sql = sql.text(&format!(" LIMIT {limit}"));
        }

        let (sql, parameters) = sql.finish(&*self.dialect);
        let columns = positions.iter().map(|position| &self.columns[*position]);
        let columns = columns.map(|column| (format!("{}.{}", self.name, column.name), column.ty.clone()));
        Ok(Query {
            sql,
            parameters,
            columns: Some(columns.collect()),
            checked: positions.len() - request.columns.len(),
        })
    }
}

#[async_trait]
impl Table for RemoteTable {
    fn columns(&self) -> &[ColumnInfo] {
        &self.columns
    }

    fn comment(&self) -> Option<&str> {
        self.comment.as_deref()
    }

    async fn statistics(&self) -> Result<Statistics> {
        let query = Query::of_text(self.dialect.catalog_queries().statistics, &[&self.schema, &self.name]);
        let records = self.pool.records(query).await.unwrap_or_else(|error| {
            tracing::warn!("Planning without the statistics of table '{}': {error}", self.name);
            Vec::new()
        });
        let rows = records.first().and_then(|record| record.number::<f64>(0));
        let of = |record: &Record| ColumnStatistics {
            distinct: record
                .number::<f64>(2)
                .and_then(|count| if count < 0.0 { Some(-count * rows?) } else { Some(count) }),
            null_fraction: record.number(3),
            bounds: None,
        };
        let columns = self.columns.iter().map(|column| {
            records.iter().find(|record| record.text(1).to_lowercase() == column.name).map(of).unwrap_or_default()
        });
        Ok(Statistics { rows, columns: columns.collect() })
    }

    fn support(&self, filter: &Expr) -> Result<Support> {
        Ok(match self.condition(filter) {
            Some(Condition { exact: true, .. }) => Support::Exact,
            Some(_) => Support::Superset,
            None => Support::None,
        })
    }

    fn describe(&self, request: &ScanRequest) -> Vec<String> {
        let Query { mut sql, parameters, .. } = match self.query(request) {
            Ok(query) => query,
            Err(error) => return vec![error.to_string()],
        };
        if let Some((end, _)) = sql.char_indices().nth(DESCRIBED_CHARACTERS) {
            sql.replace_range(end.., " ...");
        }
        let mut lines = vec![format!("remote query: {sql}")];
        if !parameters.is_empty() {
            let shown: Vec<_> = parameters.iter().take(DESCRIBED_PARAMETERS).map(ToString::to_string).collect();
            let more = if parameters.len() > shown.len() { ", ..." } else { "" };
            lines.push(format!("parameters: {}{more}", shown.join(", ")));
        }
        lines
    }

    async fn splits(&self, request: &ScanRequest) -> Result<Splits> {
        Ok(Splits::Remote(vec![RemoteSplit::new(&self.query(request)?)?]))
    }
}

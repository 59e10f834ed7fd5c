//! A database's schemas, tables and columns, under lower-case names.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use lakegate_connector::{
    BatchStream, ColumnInfo, Connector, RemoteSplit, Table, TableKind, TableListing, TableVersion,
};
use lakegate_types::{Error, Result, Type, bail, error};

use crate::pool::Pool;
use crate::settings::Settings;
use crate::table::RemoteTable;
use crate::{Dialect, Mapping, Query, Record};

pub(crate) struct Catalog {
    pub dialect: Arc<dyn Dialect>,
    pub pool: Arc<Pool>,
    pub settings: Settings,
}

impl Catalog {
    async fn remote_schemas(&self) -> Result<Vec<Record>> {
        self.pool.records(Query::of_text(self.dialect.catalog_queries().schemas, &[])).await
    }

    /// They include all that `name` may stand for.
    async fn remote_tables(&self, schema: &str, name: Option<&str>) -> Result<Vec<Record>> {
        let queries = self.dialect.catalog_queries();
        // Databases disagree about the lower case of other letters.
        let query = match name.filter(|name| name.is_ascii() && !name.contains('\0')) {
            Some(name) => Query::of_text(format!("{}{}", queries.tables, queries.and_table_named), &[schema, name]),
            None => Query::of_text(queries.tables, &[schema]),
        };
        self.pool.records(query).await
    }

    fn matches(&self, record: &Record, name: &str) -> bool {
        if self.settings.match_any_case { record.text(0).to_lowercase() == name } else { record.text(0) == name }
    }

    fn only(&self, kind: &str, records: Vec<Record>, name: &str) -> Result<Option<Record>> {
        let mut matching = records.into_iter().filter(|record| self.matches(record, name));
        match (matching.next(), matching.next()) {
            (Some(first), Some(second)) => Err(clash(kind, first.text(0), second.text(0))),
            (only, _) => Ok(only),
        }
    }

    fn mapping(&self, description: &Record) -> Option<Mapping> {
        let column = self.dialect.quote(description.text(0));
        let as_text = || Mapping::untested(Type::VARCHAR, self.dialect.as_text(&column, description));
        if self.settings.types_as_varchar.iter().any(|name| name.eq_ignore_ascii_case(description.text(3))) {
            return Some(as_text());
        }
        let mapping = self.dialect.map(&column, description, self.settings.decimals);
        mapping.or_else(|| self.settings.unsupported_as_varchar.then(as_text))
    }
}

fn clash(kind: &str, first: &str, second: &str) -> Error {
    error!(AmbiguousName, "The source has {kind} '{first}' and '{second}', whose names differ only in case. Rename one")
}

fn comment(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.into())
}

fn lower_case_names(records: &[Record]) -> BTreeSet<String> {
    records.iter().map(|record| record.text(0).to_lowercase()).collect()
}

#[async_trait]
impl Connector for Catalog {
    async fn schemas(&self) -> Result<Vec<String>> {
        Ok(lower_case_names(&self.remote_schemas().await?).into_iter().collect())
    }

    /// A clash is no error here, where it would hide every other table from a client that lists the catalog.
    async fn tables(&self, schema: &str) -> Result<Vec<TableListing>> {
        let mut tables = Vec::new();
        for remote in self.remote_schemas().await?.into_iter().filter(|record| self.matches(record, schema)) {
            tables.extend(self.remote_tables(remote.text(0), None).await?);
        }
        Ok(lower_case_names(&tables).into_iter().map(|name| TableListing { name, kind: TableKind::Table }).collect())
    }

    async fn table(&self, schema: &str, table: &str, version: Option<&TableVersion>) -> Result<Option<Arc<dyn Table>>> {
        if version.is_some() {
            bail!(NotSupported, "This connector does not support versioned tables");
        }
        let Some(schema) = self.only("schemas", self.remote_schemas().await?, schema)? else { return Ok(None) };
        let schema = schema.text(0);
        let Some(table) = self.only("tables", self.remote_tables(schema, Some(table)).await?, table)? else {
            return Ok(None);
        };
        let query = Query::of_text(self.dialect.catalog_queries().columns, &[schema, table.text(0)]);
        let descriptions = self.pool.records(query).await?;

        let (mut columns, mut mappings, mut spellings) = (Vec::new(), Vec::new(), HashMap::new());
        for description in &descriptions {
            let Some(mapping) = self.mapping(description) else { continue };
            let name = description.text(0).to_lowercase();
            if let Some(other) = spellings.insert(name.clone(), description.text(0)) {
                return Err(clash(&format!("a table '{}' with columns", table.text(0)), other, description.text(0)));
            }
            columns.push(ColumnInfo {
                nullable: description.text(1) == "YES" || mapping.reads_as_null.is_some(),
                comment: comment(description.text(2)),
                ..ColumnInfo::new(name, mapping.ty.clone())
            });
            mappings.push(mapping);
        }
        Ok(Some(Arc::new(RemoteTable {
            dialect: self.dialect.clone(),
            pool: self.pool.clone(),
            schema: schema.into(),
            name: table.text(0).into(),
            comment: comment(table.text(1)),
            columns,
            mappings,
        })))
    }

    fn read(&self, split: &RemoteSplit) -> Result<BatchStream> {
        Ok(self.pool.stream(split.request()?))
    }
}

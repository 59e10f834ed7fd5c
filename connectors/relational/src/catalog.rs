//! A database's schemas, tables and columns, under lower-case names.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use lakegate_connector::{
    BatchStream, Change, ColumnInfo, Connector, PropertyDeclaration, PropertyOwner, Pushdown, RelationName,
    RemoteSplit, Table, TableDefinition, TableFunction, TableKind, TableListing, TableVersion, Write,
};
use lakegate_types::{Result, Type, bail};

use crate::change::FLUSH_PROCEDURE;
use crate::definitions::table_fields::COMMENT;
use crate::names::{Described, clash};
use crate::passthrough::QueryFunction;
use crate::pool::Pool;
use crate::read::Read;
use crate::relation::Relation;
use crate::settings::Settings;
use crate::stored::Stored;
use crate::table::RemoteTable;
use crate::{Definitions, Dialect, Listings, Mapping, Record, VALUE};

#[derive(Clone)]
pub(crate) struct Catalog {
    pub dialect: Arc<dyn Dialect>,
    pub listings: &'static dyn Listings,
    pub definitions: &'static dyn Definitions,
    pub pool: Arc<Pool>,
    pub settings: Arc<Settings>,
}

impl Catalog {
    /// How to read a column as its own type, unless the settings or its type forbid that.
    pub(crate) fn own_mapping(&self, description: &Record) -> Option<Mapping> {
        self.dialect.map(VALUE, description, self.settings.decimals).filter(|_| !self.is_forced_to_text(description))
    }

    fn is_forced_to_text(&self, description: &Record) -> bool {
        self.settings.types_as_varchar.iter().any(|name| name.eq_ignore_ascii_case(description.text(3)))
    }

    pub(crate) fn mapping(&self, description: &Record) -> Option<Mapping> {
        self.own_mapping(description).or_else(|| {
            let text = self.dialect.as_text(VALUE, description);
            let as_text = self.settings.unsupported_as_varchar || self.is_forced_to_text(description);
            as_text.then(|| Mapping::untested(Type::VARCHAR, text))
        })
    }

    /// A table's quoted name, with its schema.
    pub(crate) fn full_name(&self, table: &Described) -> String {
        format!("{}.{}", self.dialect.quote(&table.schema), self.dialect.quote(&table.name))
    }

    fn open(&self, mut described: Described) -> Result<Arc<dyn Table>> {
        let mut columns = Vec::new();
        described.columns.retain(|description| {
            let Some(mapping) = self.mapping(description) else { return false };
            let info = ColumnInfo {
                nullable: description.text(1) == "YES" || mapping.reads_as_null.is_some(),
                comment: comment(description.text(2)),
                ..ColumnInfo::new(description.text(0).to_lowercase(), mapping.ty.clone())
            };
            columns.push((info, description.text(0).into(), mapping));
            true
        });
        refuse_clash(&format!("a table '{}'", described.name), described.columns.iter())?;
        Ok(Arc::new(RemoteTable {
            comment: comment(described.table.text(COMMENT)),
            relation: Arc::new(Relation::stored(
                self.dialect.clone(),
                self.full_name(&described),
                &described.name,
                columns,
            )),
            stored: Stored { catalog: self.clone(), described },
        }))
    }
}

pub(crate) fn refuse_clash<'a>(owner: &str, descriptions: impl Iterator<Item = &'a Record>) -> Result<()> {
    let mut spellings = HashMap::new();
    for name in descriptions.map(|description| description.text(0)) {
        if let Some(other) = spellings.insert(name.to_lowercase(), name) {
            return Err(clash(&format!("{owner} with columns"), other, name));
        }
    }
    Ok(())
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
        Ok(lower_case_names(&self.pool.records(self.listings.schemas()).await?).into_iter().collect())
    }

    /// A clash is no error here, where it would hide every other table from a client that lists the catalog.
    async fn tables(&self, schema: &str) -> Result<Vec<TableListing>> {
        let mut tables = Vec::new();
        for remote in self.pool.records(self.listings.schemas()).await? {
            if self.matches(remote.text(0), schema) {
                tables.extend(self.pool.records(self.listings.tables(remote.text(0))).await?);
            }
        }
        Ok(lower_case_names(&tables).into_iter().map(|name| TableListing { name, kind: TableKind::Table }).collect())
    }

    async fn table(&self, schema: &str, table: &str, version: Option<&TableVersion>) -> Result<Option<Arc<dyn Table>>> {
        if version.is_some() {
            bail!(NotSupported, "This connector does not support versioned tables");
        }
        self.describe(schema, table).await?.map(|described| self.open(described)).transpose()
    }

    async fn all_tables(&self, schema: Option<&str>) -> Result<Option<Vec<(RelationName, Arc<dyn Table>)>>> {
        let open = |table: Described| {
            let name = RelationName { schema: table.schema.to_lowercase(), name: table.name.to_lowercase() };
            Some((name, self.open(table).ok()?))
        };
        Ok(Some(self.describe_all(schema).await?.into_iter().filter_map(open).collect()))
    }

    fn properties(&self, owner: PropertyOwner<'_>) -> Option<Vec<PropertyDeclaration>> {
        matches!(owner, PropertyOwner::Schema | PropertyOwner::Table | PropertyOwner::Procedure(FLUSH_PROCEDURE))
            .then(Vec::new)
    }

    async fn change(&self, change: Change) -> Result<()> {
        self.make_change(change).await
    }

    async fn create_table(&self, name: &RelationName, table: TableDefinition, replace: bool) -> Result<Arc<dyn Write>> {
        if replace {
            bail!(NotSupported, "This connector does not support replacing tables");
        }
        self.begin_table(name, table).await
    }

    fn table_function(&self, schema: &str, name: &str) -> Option<Arc<dyn TableFunction>> {
        ((schema, name) == ("system", "query")).then(|| Arc::new(QueryFunction(self.clone())) as _)
    }

    fn pushdown(&self) -> Pushdown {
        self.settings.pushdown
    }

    fn read(&self, split: &RemoteSplit) -> Result<BatchStream> {
        Ok(split.request::<Read>()?.stream(self.pool.clone()))
    }
}

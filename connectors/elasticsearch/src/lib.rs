//! The `elasticsearch` and `opensearch` connectors. They differ only in the names of their properties and errors.

mod client;
mod config;
mod dates;
mod decode;
mod derive;
mod json;
mod mapping;
mod page;
mod query;
mod raw_query;
mod rows;
mod scroll;
mod search;
mod split;
mod statistics;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use elasticsearch::http::{Method, StatusCode};
use lakegate_connector::{
    BatchStream, Connector, ConnectorContext, Properties, Pushdown, RemoteSplit, Table, TableFunction, TableKind,
    TableListing, TableVersion,
};
use lakegate_types::{Result, bail};
use serde::Deserialize;

use crate::client::{Client, Fault, Request, is_target, path_of};
use crate::config::Config;
use crate::mapping::{Index, Mapping};
use crate::raw_query::RawQuery;
use crate::split::Split;
use crate::table::SearchTable;

pub fn create(context: &ConnectorContext, properties: &mut Properties) -> Result<Arc<dyn Connector>> {
    let config = Config::take(&context.connector_name, properties)?;
    Ok(Arc::new(Cluster { client: Arc::new(Client::new(context, config)?) }))
}

struct Cluster {
    client: Arc<Client>,
}

#[derive(Deserialize)]
struct Resolved {
    indices: Vec<Named>,
    aliases: Vec<Named>,
    data_streams: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    #[serde(default)]
    attributes: Vec<String>,
}

impl Cluster {
    /// The open indexes, aliases and data streams that are not hidden.
    async fn names(&self) -> Result<Vec<String>> {
        let answer = self.client.ask(Request::new(Method::Get, "/_resolve/index/*")).await?;
        let Resolved { indices, aliases, data_streams } = self.client.parse(self.client.text(&answer)?)?;
        let all = indices.into_iter().chain(aliases).chain(data_streams);
        Ok(all
            .filter(|named| !named.attributes.iter().any(|state| state == "closed"))
            .map(|named| named.name)
            .collect())
    }

    async fn mapping(&self, target: &str) -> Result<Option<Mapping>> {
        let answer = self.client.ask(Request::new(Method::Get, path_of(target, "?flat_settings=true"))).await?;
        if answer.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let indexes: BTreeMap<String, Index> = self.client.parse(self.client.text(&answer)?)?;
        Ok((!indexes.is_empty()).then(|| Mapping::merge(target, &indexes)))
    }

    /// The server's name for a table, and its mapping. Unlike an index, an alias may have capitals.
    async fn find(&self, name: &str) -> Result<Option<(String, Mapping)>> {
        if let Some(mapping) = self.mapping(name).await? {
            return Ok(Some((name.into(), mapping)));
        }
        let mut spellings = self.names().await?.into_iter().filter(|other| other.to_lowercase() == name);
        match (spellings.next(), spellings.next()) {
            (Some(first), Some(second)) => {
                let clash = format!("the aliases '{first}' and '{second}' differ only in case. Rename one");
                Err(self.client.error(Fault::Metadata, clash))
            }
            (Some(alias), None) => Ok(self.mapping(&alias).await?.map(|mapping| (alias, mapping))),
            (None, _) => Ok(None),
        }
    }
}

#[async_trait]
impl Connector for Cluster {
    async fn schemas(&self) -> Result<Vec<String>> {
        Ok(vec![self.client.config.schema.clone()])
    }

    async fn tables(&self, schema: &str) -> Result<Vec<TableListing>> {
        if schema != self.client.config.schema {
            return Ok(Vec::new());
        }
        let names: BTreeSet<_> = self.names().await?.iter().map(|name| name.to_lowercase()).collect();
        Ok(names.into_iter().map(|name| TableListing { name, kind: TableKind::Table }).collect())
    }

    async fn table(&self, schema: &str, table: &str, version: Option<&TableVersion>) -> Result<Option<Arc<dyn Table>>> {
        if version.is_some() {
            bail!(NotSupported, "This connector does not support versioned tables");
        }
        let (name, query_string) = table.split_once(':').map_or((table, None), |(name, text)| (name, Some(text)));
        if schema != self.client.config.schema || !is_target(name) {
            return Ok(None);
        }
        let Some((target, mapping)) = self.find(name).await? else { return Ok(None) };
        Ok(Some(Arc::new(SearchTable::new(self.client.clone(), target, query_string, mapping))))
    }

    fn table_function(&self, schema: &str, name: &str) -> Option<Arc<dyn TableFunction>> {
        ((schema, name) == ("system", "raw_query")).then(|| Arc::new(RawQuery) as _)
    }

    fn pushdown(&self) -> Pushdown {
        self.client.config.pushdown
    }

    fn read(&self, split: &RemoteSplit) -> Result<BatchStream> {
        Ok(split.request::<Split>()?.read(self.client.clone()))
    }
}

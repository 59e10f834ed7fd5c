//! Iceberg's REST catalog.

use std::collections::HashMap;

use async_trait::async_trait;
use bytes::Bytes;
use lakegate_connector::{ConnectorContext, Properties};
use lakegate_types::{Result, bail, error};
use percent_encoding::percent_decode_str;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::sync::OnceCell;
use url::Url;

use super::http::{Http, http_url};
use super::oauth::Security;
use super::{Catalog, Current};

const SERVER: &str = "The Iceberg REST catalog";
const DEFAULT_SEPARATOR: &str = "\u{1f}";

pub(super) struct Rest {
    http: Http,
    security: Security,
    uri: Url,
    warehouse: Option<String>,
    prefix: Option<String>,
    nested_namespaces: bool,
    routes: OnceCell<Routes>,
}

/// What the server's configuration says about its URLs.
struct Routes {
    namespaces: Url,
    /// Between a namespace's levels.
    separator: String,
}

#[derive(Deserialize)]
struct Configuration {
    #[serde(default)]
    defaults: HashMap<String, String>,
    #[serde(default)]
    overrides: HashMap<String, String>,
}

/// One page of either listing.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Page {
    #[serde(default)]
    namespaces: Vec<Vec<String>>,
    #[serde(default)]
    identifiers: Vec<Identifier>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct Identifier {
    name: String,
}

#[derive(Deserialize)]
struct LoadedTable {
    metadata: Box<RawValue>,
}

impl Rest {
    pub(super) fn new(context: &ConnectorContext, properties: &mut Properties) -> Result<Self> {
        let uri = http_url(properties.require("iceberg.rest-catalog.uri")?.trim()).ok_or_else(|| {
            error!(ConfigurationInvalid, "Property 'iceberg.rest-catalog.uri' must be an http or https URL")
        })?;
        // Their other values change whose rights apply.
        properties
            .take_as("iceberg.rest-catalog.session", "NONE", |kind| kind.eq_ignore_ascii_case("none").then_some(()))?;
        if properties.take_bool("iceberg.rest-catalog.vended-credentials-enabled")? == Some(true) {
            bail!(
                ConfigurationInvalid,
                "Lakegate does not support iceberg.rest-catalog.vended-credentials-enabled=true"
            );
        }
        properties.ignore(&[
            "iceberg.rest-catalog.case-insensitive-name-matching*",
            "iceberg.rest-catalog.session-timeout",
            "iceberg.rest-catalog.view-endpoints-enabled",
        ]);
        Ok(Self {
            http: Http::new(context.io.clone()),
            security: Security::new(properties, under(&uri, ["v1", "oauth", "tokens"]))?,
            uri,
            warehouse: properties.take("iceberg.rest-catalog.warehouse"),
            prefix: properties.take("iceberg.rest-catalog.prefix"),
            nested_namespaces: properties.take_bool("iceberg.rest-catalog.nested-namespace-enabled")?.unwrap_or(false),
            routes: OnceCell::new(),
        })
    }

    async fn routes(&self) -> Result<&Routes> {
        let load = async || {
            let mut url = under(&self.uri, ["v1", "config"]);
            if let Some(warehouse) = &self.warehouse {
                url.query_pairs_mut().append_pair("warehouse", warehouse);
            }
            let Configuration { defaults, overrides } = self.get(&url).await?.ok_or_else(|| {
                error!(
                    IcebergCatalogError,
                    "{SERVER} answered 404 Not Found for {}: check its URI and warehouse",
                    url.path()
                )
            })?;
            let setting =
                |name: &str, own: Option<&String>| overrides.get(name).or(own).or(defaults.get(name)).cloned();
            let uri = overrides.get("uri").and_then(|uri| http_url(uri)).unwrap_or_else(|| self.uri.clone());
            // Both of these are already escaped.
            let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
            let prefix = setting("prefix", self.prefix.as_ref()).unwrap_or_default();
            let prefix: Vec<_> = prefix.split('/').filter(|part| !part.is_empty()).map(decode).collect();
            let separator = decode(setting("namespace-separator", None).as_deref().unwrap_or(DEFAULT_SEPARATOR));
            let path = ["v1"].into_iter().chain(prefix.iter().map(String::as_str)).chain(["namespaces"]);
            Ok(Routes { namespaces: under(&uri, path), separator })
        };
        self.routes.get_or_try_init(load).await
    }

    /// The URL of a namespace's tables, or of one. `None` for names that no URL can carry.
    async fn tables_url(&self, namespace: &str, table: Option<&str>) -> Result<Option<Url>> {
        let routes = self.routes().await?;
        let namespace = if self.nested_namespaces { &namespace.replace('.', &routes.separator) } else { namespace };
        let path = [namespace, "tables"].into_iter().chain(table);
        let fits = path.clone().all(|part| !matches!(part, "" | "." | "..") && !part.contains(['\t', '\n', '\r']));
        Ok(fits.then(|| under(&routes.namespaces, path)))
    }

    /// `None` if the server says that there is no such thing.
    async fn get<T: DeserializeOwned>(&self, url: &Url) -> Result<Option<T>> {
        let Some(body) = self.get_body(url).await? else { return Ok(None) };
        serde_json::from_slice(&body).map_err(|cause| {
            let (line, column) = (cause.line(), cause.column());
            error!(
                IcebergCatalogError,
                "{SERVER}'s answer for {} is not the expected JSON, at {line}:{column}",
                url.path()
            )
        })
    }

    async fn get_body(&self, url: &Url) -> Result<Option<Bytes>> {
        let send = async |token: &Option<String>| {
            let build = |client: &Client, url| token.iter().fold(client.get(url), RequestBuilder::bearer_auth);
            self.http.send(url, build).await
        };
        let mut token = self.security.token(&self.http, None).await?;
        let mut answer = send(&token).await?;
        // 419 is the specification's status for a token that has expired.
        if matches!(answer.status.as_u16(), 401 | 419) && matches!(self.security, Security::Credential(_)) {
            token = self.security.token(&self.http, token.as_deref()).await?;
            answer = send(&token).await?;
        }
        match answer.status {
            StatusCode::OK => Ok(Some(answer.body)),
            StatusCode::NOT_FOUND => Ok(None),
            _ => Err(answer.refusal(SERVER, token.as_deref())),
        }
    }

    /// All the pages of a listing, or `None` if the server has no such listing.
    async fn pages(&self, url: &Url) -> Result<Option<Vec<Page>>> {
        let mut pages = Vec::new();
        let mut page_url = url.clone();
        loop {
            let Some(mut page) = self.get::<Page>(&page_url).await? else { return Ok(None) };
            let token = page.next_page_token.take().filter(|token| !token.is_empty());
            pages.push(page);
            let Some(token) = token else { return Ok(Some(pages)) };
            let mut next = url.clone();
            next.query_pairs_mut().append_pair("pageToken", &token);
            if next == page_url {
                bail!(IcebergCatalogError, "{SERVER} repeats a page of {}", url.path());
            }
            page_url = next;
        }
    }
}

#[async_trait]
impl Catalog for Rest {
    fn warehouse(&self) -> Option<&str> {
        self.warehouse.as_deref()
    }

    async fn namespaces(&self) -> Result<Vec<String>> {
        let routes = self.routes().await?;
        let top = self.pages(&routes.namespaces).await?.ok_or_else(|| {
            error!(
                IcebergCatalogError,
                "{SERVER} answered 404 Not Found for {}: check its prefix",
                routes.namespaces.path()
            )
        })?;
        let mut unvisited: Vec<_> = top.into_iter().flat_map(|page| page.namespaces).collect();
        let mut names = Vec::new();
        while let Some(levels) = unvisited.pop() {
            if self.nested_namespaces {
                let mut url = routes.namespaces.clone();
                url.query_pairs_mut().append_pair("parent", &levels.join(&routes.separator));
                let children = self.pages(&url).await?.into_iter().flatten().flat_map(|page| page.namespaces);
                unvisited.extend(children.filter(|child| child.len() > levels.len()));
            }
            names.push(levels.join("."));
        }
        Ok(names)
    }

    async fn tables(&self, namespace: &str) -> Result<Vec<String>> {
        let Some(url) = self.tables_url(namespace, None).await? else { return Ok(Vec::new()) };
        let tables = self.pages(&url).await?.into_iter().flatten().flat_map(|page| page.identifiers);
        Ok(tables.map(|table| table.name).collect())
    }

    async fn current(&self, namespace: &str, table: &str) -> Result<Option<Current>> {
        let Some(url) = self.tables_url(namespace, Some(table)).await? else { return Ok(None) };
        Ok(self.get::<LoadedTable>(&url).await?.map(|table| Current::Json(table.metadata)))
    }
}

fn under<'a>(base: &Url, path: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path);
    }
    url
}

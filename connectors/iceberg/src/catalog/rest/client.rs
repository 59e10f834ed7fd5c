//! A REST catalog's URLs, and requests to them.

use std::collections::HashMap;

use lakegate_connector::{ConnectorContext, Properties, TableKind};
use lakegate_types::{Result, bail, error};
use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use tokio::sync::OnceCell;
use url::Url;

use super::http::{Answer, Http, http_url};
use super::oauth::Security;
use crate::catalog::{Failure, Identifier};

const SERVER: &str = "The Iceberg REST catalog";
const DEFAULT_SEPARATOR: &str = "\u{1f}";

pub(super) struct Client {
    http: Http,
    security: Security,
    uri: Url,
    pub(super) warehouse: Option<String>,
    prefix: Option<String>,
    nested_namespaces: bool,
    views: bool,
    headers: HeaderMap,
    pub(super) vended_credentials: bool,
    routes: OnceCell<Routes>,
}

/// What the server's configuration says about its URLs.
struct Routes {
    base: Url,
    /// Between a namespace's levels.
    separator: String,
    views: bool,
}

#[derive(Deserialize)]
struct Configuration {
    #[serde(default)]
    defaults: HashMap<String, String>,
    #[serde(default)]
    overrides: HashMap<String, String>,
    endpoints: Option<Vec<String>>,
}

/// One page of any listing.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Page {
    #[serde(default)]
    namespaces: Vec<Vec<String>>,
    #[serde(default)]
    identifiers: Vec<Named>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl Client {
    pub(super) fn new(context: &ConnectorContext, properties: &mut Properties) -> Result<Self> {
        let uri = http_url(properties.require("iceberg.rest-catalog.uri")?.trim()).ok_or_else(|| {
            error!(ConfigurationInvalid, "Property 'iceberg.rest-catalog.uri' must be an http or https URL")
        })?;
        // Their other values change whose rights apply.
        properties
            .take_as("iceberg.rest-catalog.session", "NONE", |kind| kind.eq_ignore_ascii_case("none").then_some(()))?;
        properties
            .ignore(&["iceberg.rest-catalog.case-insensitive-name-matching*", "iceberg.rest-catalog.session-timeout"]);
        let mut flag = |name: &str| properties.take_bool(&format!("iceberg.rest-catalog.{name}-enabled"));
        Ok(Self {
            nested_namespaces: flag("nested-namespace")?.unwrap_or(false),
            views: flag("view-endpoints")?.unwrap_or(true),
            vended_credentials: flag("vended-credentials")?.unwrap_or(false),
            http: Http::new(context.io.clone(), properties)?,
            security: Security::new(properties, under(&uri, ["v1", "oauth", "tokens"]))?,
            headers: headers(properties)?,
            uri,
            warehouse: properties.take("iceberg.rest-catalog.warehouse"),
            prefix: properties.take("iceberg.rest-catalog.prefix"),
            routes: OnceCell::new(),
        })
    }

    async fn routes(&self) -> Result<&Routes> {
        let load = async || {
            let mut url = under(&self.uri, ["v1", "config"]);
            if let Some(warehouse) = &self.warehouse {
                url.query_pairs_mut().append_pair("warehouse", warehouse);
            }
            let Configuration { defaults, overrides, endpoints } = self.get(&url).await?.ok_or_else(|| {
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
            let path = ["v1"].into_iter().chain(prefix.iter().map(String::as_str));
            let lists_views = endpoints.is_none_or(|endpoints| endpoints.iter().any(|path| path.contains("/views")));
            Ok(Routes { base: under(&uri, path), separator, views: self.views && lists_views })
        };
        self.routes.get_or_try_init(load).await
    }

    pub(super) fn levels<'a>(&self, namespace: &'a str) -> Vec<&'a str> {
        if self.nested_namespaces { namespace.split('.').collect() } else { vec![namespace] }
    }

    /// `None` for names that no URL can carry.
    pub(super) async fn url(&self, path: &[&str]) -> Result<Option<Url>> {
        let fits = path.iter().all(|part| !matches!(*part, "" | "." | "..") && !part.contains(['\t', '\n', '\r']));
        let base = &self.routes().await?.base;
        Ok(fits.then(|| under(base, path.iter().copied())))
    }

    pub(super) async fn namespace_url(&self, namespace: &str, below: &[&str]) -> Result<Option<Url>> {
        let namespace = self.levels(namespace).join(&self.routes().await?.separator);
        self.url(&[&["namespaces", &namespace], below].concat()).await
    }

    /// `None` if the server has no views.
    pub(super) async fn collection(&self, kind: TableKind) -> Result<Option<&'static str>> {
        Ok(if kind == TableKind::Table { Some("tables") } else { self.routes().await?.views.then_some("views") })
    }

    pub(super) async fn relation_url(&self, id: &Identifier, kind: TableKind) -> Result<Option<Url>> {
        let Some(collection) = self.collection(kind).await? else { return Ok(None) };
        self.namespace_url(&id.namespace, &[collection, &id.name]).await
    }

    /// Where to ask for a new table or view, if it can have a URL of its own.
    pub(super) async fn creation_url(&self, id: &Identifier, kind: TableKind) -> Result<Option<Url>> {
        let mut url = self.relation_url(id, kind).await?;
        if let Some(Ok(mut path)) = url.as_mut().map(Url::path_segments_mut) {
            path.pop();
        }
        Ok(url)
    }

    /// `None` if the server says that there is no such thing.
    pub(super) async fn get<T: DeserializeOwned>(&self, url: &Url) -> Result<Option<T>> {
        let answer = self.send(Method::GET, url, None).await.map_err(Failure::into_cause)?;
        match answer.status {
            StatusCode::OK => parse(&answer),
            StatusCode::NOT_FOUND => Ok(None),
            _ => Err(answer.refusal(SERVER)),
        }
    }

    /// Asks for a change.
    pub(super) async fn change(&self, method: Method, url: Option<Url>, body: Option<Json>) -> Result<Answer, Failure> {
        let url = url.ok_or_else(|| error!(NotSupported, "{SERVER} cannot take that name or kind of object"))?;
        let answer = self.send(method, &url, body.as_ref()).await?;
        match answer.status.as_u16() {
            200..300 => Ok(answer),
            409 => Err(Failure::Conflict(answer.refusal(SERVER))),
            300..=407 | 410..=498 => Err(Failure::Refused(answer.refusal(SERVER))),
            // The specification says that even after 503 the request may have been processed in part.
            _ => Err(Failure::Unknown(answer.refusal(SERVER))),
        }
    }

    async fn send(&self, method: Method, url: &Url, body: Option<&Json>) -> Result<Answer, Failure> {
        let token = self.security.token(&self.http, None).await?;
        let answer = self.send_with(token.as_deref(), method.clone(), url, body).await?;
        // 419 is the specification's status for a token that has expired.
        if matches!(answer.status.as_u16(), 401 | 419) && matches!(self.security, Security::Credential(_)) {
            let token = self.security.token(&self.http, token.as_deref()).await?;
            return self.send_with(token.as_deref(), method, url, body).await;
        }
        Ok(answer)
    }

    async fn send_with(
        &self,
        token: Option<&str>,
        method: Method,
        url: &Url,
        body: Option<&Json>,
    ) -> Result<Answer, Failure> {
        let build = |client: &reqwest::Client, url| {
            let request = token
                .iter()
                .fold(client.request(method, url).headers(self.headers.clone()), RequestBuilder::bearer_auth);
            let request = body.into_iter().fold(request, RequestBuilder::json);
            match self.vended_credentials {
                true => request.header("X-Iceberg-Access-Delegation", "vended-credentials"),
                false => request,
            }
        };
        self.http.send(url, token, build).await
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

    pub(super) async fn namespaces(&self) -> Result<Vec<String>> {
        let routes = self.routes().await?;
        let all = under(&routes.base, ["namespaces"]);
        let top = self.pages(&all).await?.ok_or_else(|| {
            error!(IcebergCatalogError, "{SERVER} answered 404 Not Found for {}: check its prefix", all.path())
        })?;
        let mut unvisited: Vec<_> = top.into_iter().flat_map(|page| page.namespaces).collect();
        let mut names = Vec::new();
        while let Some(levels) = unvisited.pop() {
            if self.nested_namespaces {
                let mut url = all.clone();
                url.query_pairs_mut().append_pair("parent", &levels.join(&routes.separator));
                let children = self.pages(&url).await?.into_iter().flatten().flat_map(|page| page.namespaces);
                unvisited.extend(children.filter(|child| child.len() > levels.len()));
            }
            names.push(levels.join("."));
        }
        Ok(names)
    }

    pub(super) async fn list(&self, namespace: &str, kind: TableKind) -> Result<Vec<String>> {
        let Some(collection) = self.collection(kind).await? else { return Ok(Vec::new()) };
        let Some(url) = self.namespace_url(namespace, &[collection]).await? else { return Ok(Vec::new()) };
        let listed = self.pages(&url).await?.into_iter().flatten().flat_map(|page| page.identifiers);
        Ok(listed.map(|relation| relation.name).collect())
    }
}

/// From `Name: value, Other: value`, in which a backslash escapes a comma or a colon. Values may be secrets.
fn headers(properties: &mut Properties) -> Result<HeaderMap> {
    const NAME: &str = "iceberg.rest-catalog.http-headers";
    // No header can hold a line break, so one can stand for an escaped comma.
    let text = properties.take(NAME).unwrap_or_default().replace("\\,", "\n");
    let headers = text.split(',').filter(|header| !header.trim().is_empty()).map(|header| {
        let (name, value) = header.split_once(':')?;
        let value = HeaderValue::from_str(&value.trim().replace('\n', ",").replace("\\:", ":")).ok()?;
        Some((name.trim().parse::<HeaderName>().ok()?, value))
    });
    let invalid = || error!(ConfigurationInvalid, "Property '{NAME}' must be a list such as Name: value, Other: value");
    headers.collect::<Option<_>>().ok_or_else(invalid)
}

/// The parser's own message might quote a credential.
pub(super) fn parse<T: DeserializeOwned>(answer: &Answer) -> Result<T> {
    serde_json::from_slice(&answer.body).map_err(|cause| {
        let (line, column) = (cause.line(), cause.column());
        error!(
            IcebergCatalogError,
            "{SERVER}'s answer for {} is not the expected JSON, at {line}:{column}", answer.path
        )
    })
}

fn under<'a>(base: &Url, path: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path);
    }
    // Iceberg's Java server reads a plus as a space.
    let (own, added) = url.path().split_at(base.path().trim_end_matches('/').len());
    url.set_path(&format!("{own}{}", added.replace('+', "%2B")));
    url
}

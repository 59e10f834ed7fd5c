//! Requests to the cluster, and their errors.

use std::error::Error as _;
use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use elasticsearch::cert::{Certificate, CertificateValidation};
use elasticsearch::http::headers::{ACCEPT_ENCODING, HeaderMap, HeaderValue};
use elasticsearch::http::transport::{SingleNodeConnectionPool, Transport, TransportBuilder};
use elasticsearch::http::{Method, StatusCode};
use lakegate_connector::{ConnectorContext, with_root_cause};
use lakegate_types::{Error, ErrorCode, Result, error};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value as Json;
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::config::Config;

/// How long after a host's last answer it is used without checking that it still accepts connections.
const HOST_TRUSTED_FOR: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(crate) enum Fault {
    Connection,
    Response,
    Query,
    Metadata,
}

/// It sends plain `application/json`, not the versioned media types that only Elasticsearch accepts.
pub(crate) struct Client {
    pub(crate) config: Config,
    pub(crate) io: Handle,
    /// The connector's name, which starts its properties and error names.
    pub(crate) prefix: String,
    catalog: String,
    hosts: Vec<Host>,
    last_answer: Mutex<Option<(Host, Instant)>>,
}

#[derive(Clone)]
struct Host {
    address: String,
    transport: Transport,
}

pub(crate) struct Answer {
    pub(crate) status: StatusCode,
    pub(crate) body: Bytes,
}

/// A request under way. Dropping it closes its connection, on which the server cancels a search.
pub(crate) type Pending = AbortOnDropHandle<Result<Answer>>;

/// The path of an endpoint of `target`, which may be any text.
pub(crate) fn path_of(target: &str, endpoint: &str) -> String {
    format!("/{}{endpoint}", utf8_percent_encode(target, NON_ALPHANUMERIC))
}

impl Host {
    fn new(url: &Url, config: &Config) -> Result<Self, elasticsearch::Error> {
        let mut builder = TransportBuilder::new(SingleNodeConnectionPool::new(url.clone()))
            .disable_proxy()
            .enable_meta_header(false)
            // Compressing pages would cost the server more time than sending them.
            .header(ACCEPT_ENCODING, HeaderValue::from_static("identity"))
            .timeout(config.request_timeout);
        if let Some(credentials) = &config.credentials {
            builder = builder.auth(credentials.clone());
        }
        if let Some(pem) = &config.authorities {
            builder = builder.cert_validation(CertificateValidation::Full(Certificate::from_pem(pem)?));
        }
        let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        Ok(Self { address: format!("{host}:{port}"), transport: builder.build()? })
    }

    async fn send(&self, method: Method, path: &str, body: Option<&str>) -> Result<Answer, elasticsearch::Error> {
        let response = self.transport.send(method, path, HeaderMap::new(), None::<&()>, body, None).await?;
        Ok(Answer { status: response.status_code(), body: response.bytes().await? })
    }
}

impl Client {
    pub(crate) fn new(context: &ConnectorContext, config: Config) -> Result<Self> {
        let hosts = config.hosts.iter().map(|url| Host::new(url, &config)).collect::<Result<_, _>>();
        Ok(Self {
            hosts: hosts
                .map_err(|cause| error!(ConfigurationInvalid, "Cannot set up TLS: {}", with_root_cause(&cause)))?,
            config,
            io: context.io.clone(),
            prefix: context.connector_name.clone(),
            catalog: context.catalog.clone(),
            last_answer: Mutex::new(None),
        })
    }

    pub(crate) fn error(&self, fault: Fault, cause: impl Display) -> Error {
        use ErrorCode::*;
        let (elasticsearch, opensearch) = match fault {
            Fault::Connection => (ElasticsearchConnectionError, OpensearchConnectionError),
            Fault::Response => (ElasticsearchInvalidResponse, OpensearchInvalidResponse),
            Fault::Query => (ElasticsearchQueryFailure, OpensearchQueryFailure),
            Fault::Metadata => (ElasticsearchInvalidMetadata, OpensearchInvalidMetadata),
        };
        self.error_with_code(if self.prefix == "opensearch" { opensearch } else { elasticsearch }, cause)
    }

    pub(crate) fn error_with_code(&self, code: ErrorCode, cause: impl Display) -> Error {
        Error::new(code, format!("Catalog '{}': {cause}", self.catalog))
    }

    pub(crate) fn start(self: &Arc<Self>, method: Method, path: String, body: Option<String>) -> Pending {
        let client = self.clone();
        AbortOnDropHandle::new(self.io.spawn(async move { client.send(method, &path, body.as_deref()).await }))
    }

    pub(crate) async fn finish(&self, pending: &mut Pending) -> Result<Answer> {
        pending.await.map_err(|cause| self.error(Fault::Connection, cause))?
    }

    pub(crate) async fn ask(self: &Arc<Self>, method: Method, path: String, body: Option<String>) -> Result<Answer> {
        self.finish(&mut self.start(method, path, body)).await
    }

    /// The body of a successful answer, or the server's reason as an error.
    pub(crate) fn parse<'a, T: Deserialize<'a>>(&self, answer: &'a Answer) -> Result<T> {
        let status = answer.status;
        if status.is_success() {
            let invalid = |cause| self.error(Fault::Response, format!("the server's answer is invalid: {cause}"));
            return serde_json::from_slice(&answer.body).map_err(invalid);
        }
        // A body that is not the server's JSON may be a proxy's page, which can echo credentials.
        let body: Json = serde_json::from_slice(&answer.body).unwrap_or_default();
        let reason = reason(&body["error"]);
        let (fault, hint) = match status {
            StatusCode::UNAUTHORIZED => (Fault::Connection, ". Authentication failed: check the user and the password"),
            _ if reason.contains("No search context found") => {
                (Fault::Connection, ". The scroll was lost, or it expired: if so, raise the catalog's scroll-timeout")
            }
            StatusCode::BAD_REQUEST => (Fault::Query, ""),
            _ => (Fault::Connection, ""),
        };
        Err(self.error(fault, format!("the server answered {status}{reason}{hint}")))
    }

    async fn send(&self, method: Method, path: &str, body: Option<&str>) -> Result<Answer> {
        let recent = self.last_answer.lock().clone().filter(|(_, time)| time.elapsed() < HOST_TRUSTED_FOR);
        let candidates = recent.iter().map(|(host, _)| (host, true)).chain(self.hosts.iter().map(|host| (host, false)));
        let mut failures = Vec::new();
        for (host, answered_lately) in candidates.collect::<Vec<_>>() {
            let address = &host.address;
            if !answered_lately && let Err(cause) = self.probe(host).await {
                failures.push(format!("{address} ({cause})"));
                continue;
            }
            match host.send(method, path, body).await {
                Ok(answer) => {
                    *self.last_answer.lock() = Some((host.clone(), Instant::now()));
                    return Ok(answer);
                }
                // Only a request that never left may go to another host: asking a scroll twice would skip a page.
                Err(cause) if never_connected(&cause) => {
                    failures.extend((!answered_lately).then(|| format!("{address} ({})", root_cause(&cause))));
                }
                Err(cause) => {
                    *self.last_answer.lock() = None;
                    let cause = if cause.is_timeout() {
                        format!("timed out after {:?} ({}.request-timeout)", self.config.request_timeout, self.prefix)
                    } else {
                        format!("failed: {}", root_cause(&cause))
                    };
                    return Err(self.error(Fault::Connection, format!("the request to {address} {cause}")));
                }
            }
        }
        Err(self.error(Fault::Connection, format!("cannot connect to {}", failures.join(" or "))))
    }

    /// The transport has no time limit for connecting alone, so a connection of our own applies it.
    async fn probe(&self, host: &Host) -> Result<(), String> {
        let limit = self.config.connect_timeout;
        match tokio::time::timeout(limit, TcpStream::connect(&host.address)).await {
            Ok(outcome) => outcome.map(drop).map_err(|cause| cause.to_string()),
            Err(_) => Err(format!("timed out after {limit:?}; see {}.connect-timeout", self.prefix)),
        }
    }
}

fn never_connected(error: &elasticsearch::Error) -> bool {
    error.source().and_then(|cause| cause.downcast_ref()).is_some_and(reqwest::Error::is_connect)
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |&cause| cause.source()).last().unwrap_or(error).to_string()
}

/// The distinct reasons in one of the server's error objects, from the outermost in, each after a colon.
pub(crate) fn reason(error: &Json) -> String {
    let chain = |first| std::iter::successors(Some(first), |error: &&Json| error.get("caused_by"));
    let mut text = String::new();
    for cause in chain(error).chain(chain(&error["failed_shards"][0]["reason"])).chain([&error["root_cause"][0]]) {
        if let Some(reason) = cause["reason"].as_str().or(cause.as_str()).filter(|reason| !text.contains(reason)) {
            text = format!("{text}: {reason}");
        }
    }
    text
}

//! Requests to a REST catalog and its OAuth2 server. Errors quote no URL's password and no whole response.

use bytes::Bytes;
use lakegate_connector::with_root_cause;
use lakegate_types::{Error, Result, error};
use reqwest::{Client, RequestBuilder, StatusCode};
use tokio::runtime::Handle;
use tokio::sync::OnceCell;
use url::Url;

use super::{CONNECT_TIMEOUT, REQUEST_TIMEOUT, on_io};

pub(super) struct Http {
    io: Handle,
    /// Made on first use, since loading the system's certificates would slow start-up.
    client: OnceCell<Client>,
}

pub(super) struct Answer {
    pub(super) status: StatusCode,
    pub(super) body: Bytes,
}

impl Http {
    pub(super) fn new(io: Handle) -> Self {
        Self { io, client: OnceCell::new() }
    }

    pub(super) async fn send(&self, url: &Url, build: impl FnOnce(&Client, Url) -> RequestBuilder) -> Result<Answer> {
        let unreachable = |cause: reqwest::Error| {
            let (origin, cause) = (url.origin().ascii_serialization(), with_root_cause(&cause.without_url()));
            error!(IcebergCatalogError, "Cannot reach the Iceberg REST catalog at {origin}: {cause}")
        };
        let new_client = async || Client::builder().connect_timeout(CONNECT_TIMEOUT).timeout(REQUEST_TIMEOUT).build();
        let request = build(self.client.get_or_try_init(new_client).await.map_err(unreachable)?, url.clone());
        let exchange = async move {
            let response = request.send().await?;
            Ok(Answer { status: response.status(), body: response.bytes().await? })
        };
        on_io(&self.io, exchange).await?.map_err(unreachable)
    }
}

impl Answer {
    /// The error for an answer that is no success. Servers may quote the `secret` that they reject.
    pub(super) fn refusal(&self, server: &str, secret: Option<&str>) -> Error {
        let body: serde_json::Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let places = ["/error/message", "/error", "/error_description", "/message"];
        let reasons = places.iter().filter_map(|place| body.pointer(place)?.as_str());
        let reason: String = reasons.map(|reason| format!(": {reason}")).collect();
        let reason = match secret.filter(|secret| !secret.is_empty()) {
            Some(secret) => reason.replace(secret, "***"),
            None => reason,
        };
        error!(IcebergCatalogError, "{server} answered {}{reason}", self.status)
    }
}

pub(super) fn http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

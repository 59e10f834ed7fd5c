//! Requests to a REST catalog and its OAuth2 server. Errors quote no URL's password and no whole response.

use std::time::Duration;

use bytes::Bytes;
use lakegate_connector::{Properties, with_root_cause};
use lakegate_types::{Error, Result, error};
use reqwest::{Client, RequestBuilder, StatusCode};
use tokio::runtime::Handle;
use tokio::sync::OnceCell;
use url::Url;

use crate::catalog::{CONNECT_TIMEOUT, Failure, REQUEST_TIMEOUT, on_io};

pub(super) struct Http {
    io: Handle,
    connect_timeout: Duration,
    request_timeout: Duration,
    /// Made on first use, since loading the system's certificates would slow start-up.
    client: OnceCell<Client>,
}

pub(super) struct Answer {
    pub(super) status: StatusCode,
    pub(super) body: Bytes,
    pub(super) path: String,
    /// What the request was authorized with, which servers may quote when they reject it.
    secret: Option<String>,
}

impl Http {
    pub(super) fn new(io: Handle, properties: &mut Properties) -> Result<Self> {
        let mut take = |name: &str| properties.take_duration(&format!("iceberg.rest-catalog.{name}-timeout"));
        Ok(Self {
            io,
            connect_timeout: take("connection")?.unwrap_or(CONNECT_TIMEOUT),
            request_timeout: take("socket")?.unwrap_or(REQUEST_TIMEOUT),
            client: OnceCell::new(),
        })
    }

    pub(super) async fn send(
        &self,
        url: &Url,
        secret: Option<&str>,
        build: impl FnOnce(&Client, Url) -> RequestBuilder,
    ) -> Result<Answer, Failure> {
        let unreachable = |cause: reqwest::Error| {
            let unsent = cause.is_connect() || cause.is_builder();
            let (origin, cause) = (url.origin().ascii_serialization(), with_root_cause(&cause.without_url()));
            let error = error!(IcebergCatalogError, "Cannot reach the Iceberg REST catalog at {origin}: {cause}");
            if unsent { Failure::Refused(error) } else { Failure::Unknown(error) }
        };
        let new_client =
            async || Client::builder().connect_timeout(self.connect_timeout).timeout(self.request_timeout).build();
        let request = build(self.client.get_or_try_init(new_client).await.map_err(unreachable)?, url.clone());
        let (path, secret) = (url.path().to_owned(), secret.map(str::to_owned));
        let exchange = async move {
            let response = request.send().await?;
            Ok(Answer { status: response.status(), body: response.bytes().await?, path, secret })
        };
        on_io(&self.io, exchange).await.map_err(Failure::Unknown)?.map_err(unreachable)
    }
}

impl Answer {
    /// The error for an answer that is no success.
    pub(super) fn refusal(&self, server: &str) -> Error {
        let body: serde_json::Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let places = ["/error/message", "/error", "/error_description", "/message"];
        let reasons = places.iter().filter_map(|place| body.pointer(place)?.as_str());
        let reason: String = reasons.map(|reason| format!(": {reason}")).collect();
        let reason = match self.secret.as_deref().filter(|secret| !secret.is_empty()) {
            Some(secret) => reason.replace(secret, "***"),
            None => reason,
        };
        error!(IcebergCatalogError, "{server} answered {}{reason}", self.status)
    }
}

pub(super) fn http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

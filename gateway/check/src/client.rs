//! A client of Trino's protocol that keeps values as they were sent.

use std::error::Error;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use itertools::Itertools;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url, redirect};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::answer::{Answer, Column, Failure, QueryError, Rows};
use crate::session::Session;
use crate::{Result, Stop};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);
const RETRIES: u32 = 6;

pub(crate) struct Server {
    url: Url,
    pub(crate) password: Option<String>,
    password_variable: &'static str,
    timeout: Duration,
    http: Client,
    runtime: Handle,
    stopping: CancellationToken,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    /// Required, so that some other service's JSON is not taken for an empty result.
    #[serde(rename = "id")]
    _id: String,
    next_uri: Option<String>,
    columns: Option<Vec<Column>>,
    data: Option<Vec<Box<RawValue>>>,
    error: Option<PageError>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageError {
    error_name: String,
    message: Option<String>,
    error_location: Option<PageLocation>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageLocation {
    line_number: usize,
}

impl From<PageError> for QueryError {
    fn from(error: PageError) -> Self {
        let message = error.message.unwrap_or_default();
        let unlocated = message.strip_prefix("line ").and_then(|rest| Some(rest.split_once(": ")?.1));
        let line = error.error_location.map(|location| location.line_number);
        Self { name: error.error_name, message: unlocated.unwrap_or(&message).to_owned(), line }
    }
}

impl Server {
    pub(crate) fn new(
        address: &str,
        password_variable: &'static str,
        timeout: Duration,
        runtime: Handle,
        stopping: CancellationToken,
    ) -> Result<Self> {
        // No message quotes the address, which may hold a password.
        let url = Url::parse(&if address.contains("://") { address.into() } else { format!("http://{address}") });
        let url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Stop::Fault("a server's URL looks like http://localhost:8080".into()))?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(Stop::Fault(format!("a URL takes no user or options: use --user and {password_variable}")));
        }
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        let password = std::env::var(password_variable).ok().filter(|password| !password.is_empty());
        if password.is_some() && url.scheme() == "http" && !is_local {
            return Err(Stop::Fault(format!("{password_variable} would travel in clear text to {host}: use https")));
        }
        let builder = Client::builder().connect_timeout(CONNECT_TIMEOUT).redirect(redirect::Policy::none());
        let builder = builder.tls_built_in_root_certs(url.scheme() == "https");
        let http = if is_local { builder.no_proxy() } else { builder }.build();
        let http = http.map_err(|error| Stop::Fault(causes(&error)))?;
        Ok(Self { url, password, password_variable, timeout, http, runtime, stopping })
    }

    pub(crate) fn name(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Runs a statement to its end. One that is left early, for any reason, is cancelled.
    pub(crate) fn run(&self, sql: &str, session: &mut Session) -> Result<Answer> {
        let (start, mut next) = (Instant::now(), None);
        let result = self.wait(self.pages(sql, session, &mut next));
        let time = Some(start.elapsed());
        if let Some(next) = next {
            let cancel = self.request(Method::DELETE, next, session).timeout(CANCEL_TIMEOUT);
            // If this fails too, the server abandons the query when its client stays silent.
            drop(self.runtime.block_on(async { cancel.send().await }));
        }
        Ok(Answer { result: result?.unwrap_or(Err(Failure::TimedOut)), time })
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, path: &str, session: &Session) -> Result<T> {
        let request = self.request(Method::GET, self.locate(path)?, session);
        self.wait(async { self.read(self.send(request, true).await?).await })?
            .ok_or_else(|| self.fault("did not answer in time"))
    }

    /// `None` after the time-out.
    fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = self.stopping.cancelled() => Err(Stop::Interrupted),
                () = tokio::time::sleep(self.timeout) => Ok(None),
                done = work => done.map(Some),
            }
        })
    }

    async fn pages(
        &self,
        sql: &str,
        session: &mut Session,
        next: &mut Option<Url>,
    ) -> Result<std::result::Result<Rows, Failure>> {
        let submit = self.request(Method::POST, self.locate("/v1/statement")?, session).body(sql.to_owned());
        let mut response = self.send(submit, false).await?;
        if let status @ (400 | 413 | 431) = response.status().as_u16() {
            let message = response.text().await.unwrap_or_default();
            return Ok(Err(Failure::Error(QueryError { name: format!("HTTP {status}"), message, line: None })));
        }
        let mut rows = Rows::new(Vec::new());
        loop {
            session.update(response.headers());
            let page: Page = self.read(response).await?;
            *next = page.next_uri.map(|uri| self.locate(&uri)).transpose()?;
            if let Some(error) = page.error {
                return Ok(Err(Failure::Error(error.into())));
            }
            rows.columns = page.columns.unwrap_or(rows.columns);
            rows.append(&page.data.unwrap_or_default())?;
            let Some(url) = next.clone() else { return Ok(Ok(rows)) };
            response = self.send(self.request(Method::GET, url, session), true).await?;
        }
    }

    /// The path and query of `uri` on this server: a password goes to no other host, whatever a reply names.
    fn locate(&self, uri: &str) -> Result<Url> {
        let named = self.url.join(uri).map_err(|error| self.fault(&format!("sent a bad nextUri: {error}")))?;
        let mut url = self.url.clone();
        url.set_path(named.path());
        url.set_query(named.query());
        Ok(url)
    }

    fn request(&self, method: Method, url: Url, session: &Session) -> RequestBuilder {
        let request = session
            .headers()
            .fold(self.http.request(method, url), |request, (name, value)| request.header(name, value));
        match &self.password {
            Some(password) => request.basic_auth(&session.user, Some(password)),
            None => request,
        }
    }

    /// After a 502 or 504 the server may have the request, so only a `repeatable` one is sent again.
    async fn send(&self, mut request: RequestBuilder, repeatable: bool) -> Result<Response> {
        let mut attempt = 0;
        loop {
            let again = request.try_clone().filter(|_| attempt < RETRIES);
            let response = request.send().await.map_err(|error| self.unreachable(error))?;
            match (response.status().as_u16(), repeatable, again) {
                (429 | 503, _, Some(again)) | (502 | 504, true, Some(again)) => request = again,
                _ => return Ok(response),
            }
            tokio::time::sleep(Duration::from_millis(100 << attempt)).await;
            attempt += 1;
        }
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        match response.status() {
            StatusCode::OK => {}
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                return Err(self.fault(&format!("answered {status}: check --user and {}", self.password_variable)));
            }
            status => return Err(self.fault(&format!("answered {status}"))),
        }
        let body = response.bytes().await.map_err(|error| self.unreachable(error))?;
        serde_json::from_slice(&body).map_err(|error| self.fault(&format!("does not speak Trino's protocol: {error}")))
    }

    fn unreachable(&self, error: reqwest::Error) -> Stop {
        Stop::Fault(format!("cannot reach {}: {}", self.name(), causes(&error.without_url())))
    }

    fn fault(&self, what: &str) -> Stop {
        Stop::Fault(format!("{} {what}", self.name()))
    }
}

fn causes(error: &dyn Error) -> String {
    std::iter::successors(Some(error), |&error| error.source()).join(": ")
}

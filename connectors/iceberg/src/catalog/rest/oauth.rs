//! How requests to a REST catalog prove who sends them.

use std::time::{Duration, Instant};

use lakegate_connector::Properties;
use lakegate_types::{Result, bail, error};
use serde::Deserialize;
use tokio::sync::Mutex;
use url::Url;

use super::http::{Http, http_url};
use crate::catalog::Failure;

pub(super) enum Security {
    None,
    Token(String),
    Credential(Box<Credential>),
}

/// OAuth2's client credentials flow.
pub(super) struct Credential {
    server: Url,
    form: Vec<(&'static str, String)>,
    secret: String,
    /// The token, and when to stop using it.
    token: Mutex<Option<(String, Option<Instant>)>>,
}

#[derive(Deserialize)]
struct Grant {
    access_token: String,
    expires_in: Option<u32>,
}

impl Security {
    pub(super) fn new(properties: &mut Properties, default_server: Url) -> Result<Self> {
        let oauth = properties.take_as("iceberg.rest-catalog.security", "NONE or OAUTH2", |kind| {
            ["NONE", "OAUTH2"].iter().position(|known| kind.eq_ignore_ascii_case(known)).map(|place| place == 1)
        })?;
        let token = properties.take("iceberg.rest-catalog.oauth2.token");
        let credential = properties.take("iceberg.rest-catalog.oauth2.credential");
        let scope = properties.take("iceberg.rest-catalog.oauth2.scope").unwrap_or_else(|| "catalog".to_owned());
        let server = properties.take_as("iceberg.rest-catalog.oauth2.server-uri", "an http or https URL", http_url)?;
        properties.ignore(&[
            "iceberg.rest-catalog.oauth2.token-exchange-enabled",
            "iceberg.rest-catalog.oauth2.token-refresh-enabled",
        ]);
        Ok(match (oauth == Some(true), token, credential) {
            (false, None, None) => Self::None,
            (false, ..) => {
                bail!(ConfigurationInvalid, "A token or credential needs iceberg.rest-catalog.security=OAUTH2")
            }
            (true, _, Some(credential)) => {
                let mut form = vec![("grant_type", "client_credentials".to_owned()), ("scope", scope)];
                let (id, secret) =
                    credential.split_once(':').map_or((None, &*credential), |(id, rest)| (Some(id), rest));
                form.extend(id.map(|id| ("client_id", id.to_owned())));
                form.push(("client_secret", secret.to_owned()));
                let server = server.unwrap_or(default_server);
                Self::Credential(Box::new(Credential {
                    server,
                    form,
                    secret: secret.to_owned(),
                    token: Mutex::default(),
                }))
            }
            (true, Some(token), None) => Self::Token(token),
            (true, None, None) => {
                bail!(ConfigurationInvalid, "OAUTH2 needs iceberg.rest-catalog.oauth2.token or .credential")
            }
        })
    }

    /// The bearer token to send. A `rejected` one is replaced if that is possible.
    pub(super) async fn token(&self, http: &Http, rejected: Option<&str>) -> Result<Option<String>> {
        match self {
            Self::None => Ok(None),
            Self::Token(token) => Ok(Some(token.clone())),
            Self::Credential(credential) => credential.token(http, rejected).await.map(Some),
        }
    }
}

impl Credential {
    async fn token(&self, http: &Http, rejected: Option<&str>) -> Result<String> {
        let mut held = self.token.lock().await;
        if let Some((token, until)) = &*held
            && rejected != Some(token)
            && until.is_none_or(|until| Instant::now() < until)
        {
            return Ok(token.clone());
        }
        let asked = Instant::now();
        let answer = http.send(&self.server, Some(&self.secret), |client, url| client.post(url).form(&self.form));
        let answer = answer.await.map_err(Failure::into_cause)?;
        if !answer.status.is_success() {
            return Err(answer.refusal("The OAuth2 server"));
        }
        // The parser's own message might quote the token.
        let grant: Grant = serde_json::from_slice(&answer.body)
            .map_err(|_| error!(IcebergCatalogError, "The OAuth2 server's answer holds no access token"))?;
        let until = grant.expires_in.map(|seconds| asked + Duration::from_secs(seconds.into()).mul_f64(0.9));
        *held = Some((grant.access_token.clone(), until));
        Ok(grant.access_token)
    }
}

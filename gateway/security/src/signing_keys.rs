//! The keys that tokens are checked against: in files, or in a JSON web key set at a URL.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey};
use lakegate_connector::Properties;
use lakegate_types::{Result, bail, error};
use moka::future::Cache;
use parking_lot::Mutex;
use reqwest::{Client, Url};
use serde::Deserialize;
use serde_json::Value;

use crate::files::{blocking, in_file, read_text};
use crate::{Etc, Failure, trust};

const KEY_FILE: &str = "http-server.authentication.jwt.key-file";
const KEY_ID: &str = "${KID}";
/// The id of the key for tokens that name none.
const DEFAULT_KEY: &str = "default-key";
const MIN_SECRET_BYTES: usize = 32;

const FILE_REFRESH: Duration = Duration::from_secs(5);
const SET_REFRESH: Duration = Duration::from_secs(15 * 60);
/// Anyone can send a token with an unknown key id, so those cause no more fetches than this allows.
const FETCH_PAUSE: Duration = Duration::from_secs(2);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct SigningKey {
    pub(crate) key: DecodingKey,
    pub(crate) algorithms: Vec<Algorithm>,
}

impl SigningKey {
    fn new(key: DecodingKey, only: Option<Algorithm>) -> Arc<Self> {
        let family = key.family();
        let algorithms = family.algorithms().iter().filter(|known| only.is_none_or(|only| only == **known));
        Arc::new(Self { algorithms: algorithms.copied().collect(), key })
    }
}

pub(crate) enum SigningKeys {
    /// The path may hold [`KEY_ID`].
    Files {
        path: String,
        loaded: Cache<PathBuf, Arc<SigningKey>>,
    },
    Set(KeySet),
}

impl SigningKeys {
    pub(crate) fn take(properties: &mut Properties, etc: &dyn Etc) -> Result<Self> {
        let source = properties.require(KEY_FILE)?;
        if source.starts_with("https://") || source.starts_with("http://") {
            return KeySet::take(&source, properties, etc).map(Self::Set);
        }
        let path = etc.resolve(&source);
        if !source.contains(KEY_ID) {
            read_key(&path)?;
        }
        let loaded = Cache::builder().time_to_live(FILE_REFRESH).build();
        Ok(Self::Files { path: path.to_string_lossy().into(), loaded })
    }

    pub(crate) async fn find(&self, id: Option<&str>) -> Result<Arc<SigningKey>, Failure> {
        let id = id.unwrap_or(DEFAULT_KEY);
        match self {
            Self::Set(set) => set.find(id).await,
            Self::Files { path, loaded } => {
                let name = id.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_");
                let file = PathBuf::from(path.replace(KEY_ID, &name));
                let load = async {
                    if path.contains(KEY_ID) && !tokio::fs::metadata(&file).await.is_ok_and(|found| found.is_file()) {
                        return Err(unknown_key());
                    }
                    let file = file.clone();
                    Ok(blocking(move || read_key(&file)).await?)
                };
                loaded.try_get_with_by_ref(&file, load).await.map_err(Arc::unwrap_or_clone)
            }
        }
    }
}

fn unknown_key() -> Failure {
    Failure::denied("Unknown signing key ID")
}

/// A public key or a certificate in PEM, or else an HMAC secret in base64.
fn read_key(path: &Path) -> Result<Arc<SigningKey>> {
    let text = read_text(path)?;
    let key = if text.contains("-----BEGIN ") {
        let readers = [DecodingKey::from_rsa_pem, DecodingKey::from_ec_pem, DecodingKey::from_ed_pem];
        let key = readers.iter().find_map(|read| read(text.as_bytes()).ok()).filter(|_| !text.contains("PRIVATE KEY"));
        key.ok_or_else(|| in_file(path, "a PEM file must hold an RSA, EC or Ed25519 public key, and no private key"))?
    } else {
        let encoded: String = text.split_whitespace().collect();
        let secret = BASE64_STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).unwrap_or_default();
        if is_der_structure(&secret) {
            return Err(in_file(path, "this is a public key without its -----BEGIN and -----END lines. Add them"));
        }
        let key = DecodingKey::from_secret(&secret).ok().filter(|_| secret.len() >= MIN_SECRET_BYTES);
        let expected = format!("expected a PEM public key, or a secret of {MIN_SECRET_BYTES} or more bytes in base64");
        key.ok_or_else(|| in_file(path, expected))?
    };
    Ok(SigningKey::new(key, None))
}

/// Identity providers show public keys as bare base64. Taken for a secret, one would let anyone sign.
fn is_der_structure(bytes: &[u8]) -> bool {
    match bytes {
        [0x30, 0x82, high, low, rest @ ..] => usize::from(u16::from_be_bytes([*high, *low])) == rest.len(),
        [0x30, 0x81, length, rest @ ..] | [0x30, length, rest @ ..] => usize::from(*length) == rest.len(),
        _ => false,
    }
}

pub(crate) struct KeySet {
    url: Url,
    client: Client,
    /// By id, with when they were fetched.
    keys: Mutex<HashMap<String, (Arc<SigningKey>, Instant)>>,
    /// When the last fetch ended, and how. Whoever holds this lock is the one that fetches.
    last_fetch: tokio::sync::Mutex<Option<(Instant, Result<()>)>>,
}

impl KeySet {
    fn take(url: &str, properties: &mut Properties, etc: &dyn Etc) -> Result<Self> {
        let Ok(url) = Url::parse(url) else { bail!(ConfigurationInvalid, "Property '{KEY_FILE}' is no valid URL") };
        let trust_store = properties.take("jwk.http-client.trust-store-path").map(|path| etc.resolve(&path));
        let mut client = Client::builder().timeout(FETCH_TIMEOUT);
        if url.scheme() == "https" {
            client = client.https_only(true).use_preconfigured_tls(trust::client_config(trust_store, None)?);
        }
        let client = client.build().map_err(|cause| error!(ConfigurationInvalid, "Property '{KEY_FILE}': {cause}"))?;
        Ok(Self { url, client, keys: Mutex::default(), last_fetch: tokio::sync::Mutex::default() })
    }

    async fn find(&self, id: &str) -> Result<Arc<SigningKey>, Failure> {
        let known = || self.keys.lock().get(id).cloned();
        let mut last_fetch = match (known(), self.last_fetch.try_lock()) {
            (Some((key, fetched)), _) if fetched.elapsed() < SET_REFRESH => return Ok(key),
            (Some((key, _)), Err(_)) => return Ok(key),
            (_, Ok(guard)) => guard,
            (None, Err(_)) => self.last_fetch.lock().await,
        };
        if last_fetch.as_ref().is_none_or(|(ended, _)| ended.elapsed() >= FETCH_PAUSE) {
            let outcome = self.fetch().await;
            *last_fetch = Some((Instant::now(), outcome));
        }
        // Known keys stay good while the provider is down.
        match (known(), &*last_fetch) {
            (Some((key, _)), _) => Ok(key),
            (None, Some((_, Err(cause)))) => Err(cause.clone().into()),
            (None, _) => Err(unknown_key()),
        }
    }

    async fn fetch(&self) -> Result<()> {
        #[derive(Deserialize)]
        struct Document {
            keys: Vec<Value>,
        }
        let fetch = async { self.client.get(self.url.clone()).send().await?.error_for_status()?.json().await };
        let document: Document = fetch.await.map_err(|cause: reqwest::Error| {
            // The URL may hold a secret.
            error!(GenericInternalError, "Cannot fetch the keys of '{KEY_FILE}': {:?}", cause.without_url())
        })?;
        let keys = document.keys.iter().filter_map(published_key).map(|(id, key)| (id, (key, Instant::now())));
        *self.keys.lock() = keys.collect();
        Ok(())
    }
}

/// `None` for an entry that is not a public key for signatures.
fn published_key(entry: &Value) -> Option<(String, Arc<SigningKey>)> {
    let field = |name| entry.get(name).and_then(Value::as_str);
    let key = DecodingKey::from_jwk(&Jwk::deserialize(entry).ok()?).ok()?;
    let algorithm = field("alg").map(str::parse).transpose().ok()?;
    let signs = key.family() != AlgorithmFamily::Hmac && field("use").is_none_or(|purpose| purpose == "sig");
    signs.then(|| (field("kid").unwrap_or(DEFAULT_KEY).into(), SigningKey::new(key, algorithm)))
}

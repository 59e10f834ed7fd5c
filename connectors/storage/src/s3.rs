//! Amazon S3, and stores that speak its protocol.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use lakegate_connector::{ConnectorContext, Properties, RemoteFile, store_failure};
use lakegate_types::{Result, bail, error};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::SpawnedReqwestConnector;
use object_store::path::Path;
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use parking_lot::Mutex;
use url::Url;

use crate::take_switch;

/// With the client's back-off, a store that is down fails a query within a few seconds.
const DEFAULT_RETRIES: usize = 5;
const RETRY_TIMEOUT: Duration = Duration::from_secs(15);
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// They tune Trino's client, or apply only to writing.
const IGNORED: &[&str] = &[
    "s3.application-id",
    "s3.canned-acl",
    "s3.connection-max-idle-time",
    "s3.connection-ttl",
    "s3.exclusive-create",
    "s3.max-connections",
    "s3.retry-mode",
    "s3.socket-read-timeout",
    "s3.socket-timeout",
    "s3.sse.kms-key-id",
    "s3.storage-class",
    "s3.streaming.part-size",
    "s3.tcp-keep-alive",
];

pub(crate) struct S3 {
    id: u64,
    builder: AmazonS3Builder,
    endpoint: Option<Url>,
    path_style: bool,
    /// False if the only place left to ask for credentials is the instance's metadata service, and that is forbidden.
    has_credentials: bool,
    buckets: Mutex<HashMap<String, Arc<dyn ObjectStore>>>,
}

impl S3 {
    pub(crate) fn new(context: &ConnectorContext, properties: &mut Properties) -> Result<Option<Self>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let switch = take_switch(properties, &["fs.s3.enabled", "fs.native-s3.enabled"])?;
        let endpoint = properties.take_as("s3.endpoint", "an http or https URL", |text| {
            Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
        })?;
        let region = properties.take("s3.region");
        let keys = match (properties.take("s3.aws-access-key"), properties.take("s3.aws-secret-key")) {
            (Some(access), Some(secret)) => Some((access, secret)),
            (None, None) => None,
            _ => bail!(ConfigurationInvalid, "Set both s3.aws-access-key and s3.aws-secret-key, or neither"),
        };
        let enabled = switch.unwrap_or(endpoint.is_some() || region.is_some() || keys.is_some());

        let environment = AmazonS3Builder::from_env();
        let region = region.or_else(|| environment.get_config_value(&AmazonS3ConfigKey::Region));
        let mut builder = match keys {
            // The environment's session token belongs to other keys.
            Some((access, secret)) => AmazonS3Builder::new().with_access_key_id(access).with_secret_access_key(secret),
            None => environment,
        };
        if let Some(region) = region {
            builder = builder.with_region(region);
        }
        let s3 = Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            has_credentials: has_credentials(&builder),
            builder: with_client(builder, endpoint.as_ref(), properties)?
                .with_http_connector(SpawnedReqwestConnector::new(context.io.clone())),
            endpoint,
            path_style: properties.take_bool("s3.path-style-access")?.unwrap_or(false),
            buckets: Mutex::default(),
        };
        properties.ignore(IGNORED);
        Ok(enabled.then_some(s3))
    }

    /// `location` is `bucket/key`.
    pub(crate) fn locate(&self, location: &str) -> Result<RemoteFile> {
        let invalid = || error!(NotSupported, "Cannot read s3://{location}: it is not a bucket and a plain path");
        let plain = |letter: char| letter.is_ascii_alphanumeric() || "-._".contains(letter);
        let (bucket, key) =
            location.split_once('/').filter(|(bucket, _)| bucket.chars().all(plain)).ok_or_else(invalid)?;
        let path = Path::parse(key).map_err(|_| invalid())?;
        let mut buckets = self.buckets.lock();
        let store = match buckets.get(bucket) {
            Some(store) => store.clone(),
            None => buckets.entry(bucket.to_owned()).or_insert(self.connect(bucket)?).clone(),
        };
        Ok(RemoteFile { store, store_id: self.id, path })
    }

    fn connect(&self, bucket: &str) -> Result<Arc<dyn ObjectStore>> {
        if !self.has_credentials {
            bail!(ConfigurationInvalid, "No S3 credentials were found. Set s3.aws-access-key and s3.aws-secret-key");
        }
        // As in Amazon's SDKs, a bucket goes in the host's name only where the result is a name that TLS can check.
        let by_host = !self.path_style && !bucket.contains(['.', '_']);
        let builder = self.builder.clone().with_bucket_name(bucket);
        let builder = match &self.endpoint {
            Some(endpoint) => {
                let mut url = endpoint.clone();
                let host = endpoint.domain().filter(|_| by_host).map(|domain| format!("{bucket}.{domain}"));
                let by_host = host.is_some_and(|host| url.set_host(Some(&host)).is_ok());
                let endpoint = url.as_str().trim_end_matches('/');
                builder.with_config(AmazonS3ConfigKey::S3Endpoint, endpoint).with_virtual_hosted_style_request(by_host)
            }
            None => {
                let keys = [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::S3Endpoint];
                let amazon = keys.iter().all(|key| builder.get_config_value(key).is_none());
                builder.with_virtual_hosted_style_request(by_host && amazon)
            }
        };
        let store = builder.build().map_err(|cause| error!(ConfigurationInvalid, "S3: {}", store_failure(&cause)))?;
        Ok(Arc::new(store))
    }
}

fn has_credentials(builder: &AmazonS3Builder) -> bool {
    use AmazonS3ConfigKey as Key;
    let has = |key| builder.get_config_value(&key).is_some();
    has(Key::AccessKeyId)
        || (has(Key::WebIdentityTokenFile) && has(Key::RoleArn))
        || has(Key::ContainerCredentialsRelativeUri)
        || (has(Key::ContainerCredentialsFullUri) && has(Key::ContainerAuthorizationTokenFile))
        || !std::env::var("AWS_EC2_METADATA_DISABLED").is_ok_and(|disabled| disabled.eq_ignore_ascii_case("true"))
}

fn with_client(
    builder: AmazonS3Builder,
    endpoint: Option<&Url>,
    properties: &mut Properties,
) -> Result<AmazonS3Builder> {
    // S3 decrypts these kinds for any reader with the right to.
    properties.take_as("s3.sse.type", "NONE, S3 or KMS", |kind| {
        ["NONE", "S3", "KMS"].contains(&kind.to_uppercase().as_str()).then_some(())
    })?;
    let options = ClientOptions::new()
        .with_allow_http(endpoint.is_some_and(|url| url.scheme() == "http"))
        .with_connect_timeout(properties.take_duration("s3.socket-connect-timeout")?.unwrap_or(DEFAULT_CONNECT_TIMEOUT))
        .with_timeout(DEFAULT_REQUEST_TIMEOUT);
    let max_retries = properties.take_number("s3.max-error-retries")?.unwrap_or(DEFAULT_RETRIES);
    Ok(builder
        .with_client_options(options)
        .with_retry(RetryConfig { max_retries, retry_timeout: RETRY_TIMEOUT, ..RetryConfig::default() })
        .with_request_payer(properties.take_bool("s3.requester-pays")?.unwrap_or(false)))
}

//! Amazon S3, and stores that speak its protocol.

use std::sync::Arc;

use lakegate_connector::Properties;
use lakegate_types::{Result, bail};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsCredential};
use object_store::{ClientOptions, HeaderMap, HeaderValue, ObjectStore};
use url::Url;

use super::s3_headers::ObjectHeaders;
use super::{
    CONNECT_TIMEOUT, Cloud, Connections, Grant, Lease, client_options, http_url, misconfigured, retries, take_url,
};
use crate::take_switch;

const SWITCH: &str = "fs.s3.enabled";

/// They tune Trino's client.
const IGNORED: &[&str] = &[
    "s3.application-id",
    "s3.connection-max-idle-time",
    "s3.connection-ttl",
    "s3.exclusive-create",
    "s3.max-connections",
    "s3.retry-mode",
    "s3.socket-read-timeout",
    "s3.socket-timeout",
    "s3.streaming.part-size",
    "s3.tcp-keep-alive",
];

const ACLS: [&str; 7] = [
    "none",
    "private",
    "public-read",
    "public-read-write",
    "authenticated-read",
    "bucket-owner-read",
    "bucket-owner-full-control",
];

/// Those whose objects can be read without being restored first.
const STORAGE_CLASSES: [&str; 9] = [
    "STANDARD",
    "STANDARD_IA",
    "INTELLIGENT_TIERING",
    "REDUCED_REDUNDANCY",
    "ONEZONE_IA",
    "OUTPOSTS",
    "GLACIER_IR",
    "SNOW",
    "EXPRESS_ONEZONE",
];

pub(super) struct S3 {
    enabled: bool,
    builder: AmazonS3Builder,
    options: ClientOptions,
    /// These three may also come with vended credentials.
    endpoint: Option<Url>,
    region: Option<String>,
    path_style: Option<bool>,
    anonymous: bool,
    object_headers: HeaderMap,
    connections: Connections,
}

impl S3 {
    pub(super) fn new(connections: Connections, properties: &mut Properties) -> Result<Self> {
        let switch = take_switch(properties, &[SWITCH, "fs.native-s3.enabled"])?;
        let (endpoint, region) = (take_url(properties, "s3.endpoint")?, properties.take("s3.region"));
        let keys = (properties.take("s3.aws-access-key"), properties.take("s3.aws-secret-key"));
        let enabled = switch.unwrap_or(endpoint.is_some() || region.is_some() || keys.0.is_some());
        let environment = AmazonS3Builder::from_env();
        let usual_region = environment.get_config_value(&AmazonS3ConfigKey::Region);
        let builder = match keys {
            // The environment's session token belongs to other keys.
            (Some(access), Some(secret)) => {
                AmazonS3Builder::new().with_access_key_id(access).with_secret_access_key(secret)
            }
            (None, None) => environment,
            _ => bail!(ConfigurationInvalid, "Set both s3.aws-access-key and s3.aws-secret-key, or neither"),
        };
        let kinds = [("DEFAULT", false), ("WEB_IDENTITY", false), ("ANONYMOUS", true)];
        let builder = with_encryption(builder, properties)?
            .with_region(usual_region.unwrap_or_else(|| "us-east-1".to_owned()))
            .with_retry(retries(properties.take_number("s3.max-error-retries")?))
            .with_request_payer(properties.take_bool("s3.requester-pays")?.unwrap_or(false));
        let connect_timeout = properties.take_duration("s3.socket-connect-timeout")?.unwrap_or(CONNECT_TIMEOUT);
        properties.ignore(IGNORED);
        Ok(Self {
            enabled,
            builder,
            options: client_options(endpoint.as_ref()).with_connect_timeout(connect_timeout),
            endpoint,
            region,
            path_style: properties.take_bool("s3.path-style-access")?,
            anonymous: properties.take_choice("s3.auth-type", &kinds)? == Some(true),
            object_headers: object_headers(properties)?,
            connections,
        })
    }

    /// The builder, told where `bucket` is.
    fn addressing(&self, bucket: &str, lease: Option<&Arc<Lease>>) -> AmazonS3Builder {
        let vended = |name| lease.and_then(|lease| lease.setting(name));
        let endpoint = self.endpoint.clone().or_else(|| http_url(&vended("s3.endpoint")?));
        let region = self.region.clone().or_else(|| vended("client.region")).or_else(|| vended("s3.region"));
        let path_style =
            self.path_style.unwrap_or_else(|| vended("s3.path-style-access").is_some_and(|on| on == "true"));
        // As in Amazon's SDKs, a bucket goes in the host's name only where the result is a name that TLS can check.
        let by_host = !path_style && !bucket.contains(['.', '_']);
        let builder =
            region.into_iter().fold(self.builder.clone().with_bucket_name(bucket), AmazonS3Builder::with_region);
        match endpoint {
            Some(mut url) => {
                let host = url.domain().filter(|_| by_host).map(|domain| format!("{bucket}.{domain}"));
                let by_host = host.is_some_and(|host| url.set_host(Some(&host)).is_ok());
                let endpoint = url.as_str().trim_end_matches('/');
                builder.with_config(AmazonS3ConfigKey::S3Endpoint, endpoint).with_virtual_hosted_style_request(by_host)
            }
            None => {
                let keys = [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::S3Endpoint];
                let amazon = keys.iter().all(|key| builder.get_config_value(key).is_none());
                builder.with_virtual_hosted_style_request(by_host && amazon)
            }
        }
    }
}

impl Cloud for S3 {
    fn schemes(&self) -> &'static [&'static str] {
        &["s3", "s3a", "s3n"]
    }

    fn switch(&self) -> &'static str {
        SWITCH
    }

    fn is_enabled(&self) -> bool {
        self.enabled
    }

    fn accepts(&self, _: &str, grant: &Grant) -> bool {
        credential(grant).is_some()
    }

    fn connect(&self, bucket: &str, lease: Option<&Arc<Lease>>) -> Result<Arc<dyn ObjectStore>> {
        let (builder, options) = (self.addressing(bucket, lease), self.options.clone());
        let builder = match lease {
            Some(lease) => {
                builder.with_client_options(options.with_allow_http(true)).with_credentials(lease.provider(credential))
            }
            None if self.anonymous || has_credentials(&builder) => {
                builder.with_client_options(options).with_skip_signature(self.anonymous)
            }
            None => {
                bail!(ConfigurationInvalid, "No S3 credentials were found. Set s3.aws-access-key and s3.aws-secret-key")
            }
        };
        let build = |builder: AmazonS3Builder| builder.build().map_err(|cause| misconfigured("S3", &cause));
        let connections = self.connections.with(lease);
        let store = build(builder.clone().with_http_connector(connections.clone()))?;
        if self.object_headers.is_empty() {
            return Ok(Arc::new(store));
        }
        let headers = ObjectHeaders {
            headers: self.object_headers.clone(),
            region: builder.get_config_value(&AmazonS3ConfigKey::Region).unwrap_or_default(),
            credentials: (lease.is_some() || !self.anonymous).then(|| store.credentials().clone()),
            connections,
        };
        Ok(Arc::new(build(builder.with_credentials(store.credentials().clone()).with_http_connector(headers))?))
    }
}

fn credential(grant: &Grant) -> Option<AwsCredential> {
    Some(AwsCredential {
        key_id: grant.get("s3.access-key-id")?.clone(),
        secret_key: grant.get("s3.secret-access-key")?.clone(),
        token: grant.get("s3.session-token").cloned(),
    })
}

/// False if the only place left to ask is the instance's metadata service, and that is forbidden.
fn has_credentials(builder: &AmazonS3Builder) -> bool {
    use AmazonS3ConfigKey as Key;
    let has = |key| builder.get_config_value(&key).is_some();
    has(Key::AccessKeyId)
        || (has(Key::WebIdentityTokenFile) && has(Key::RoleArn))
        || has(Key::ContainerCredentialsRelativeUri)
        || (has(Key::ContainerCredentialsFullUri) && has(Key::ContainerAuthorizationTokenFile))
        || !std::env::var("AWS_EC2_METADATA_DISABLED").is_ok_and(|disabled| disabled.eq_ignore_ascii_case("true"))
}

fn with_encryption(builder: AmazonS3Builder, properties: &mut Properties) -> Result<AmazonS3Builder> {
    let kind = properties.take_choice("s3.sse.type", &["NONE", "S3", "KMS", "CUSTOMER"].map(|kind| (kind, kind)))?;
    let builder = match kind {
        // The crate keeps the type of this key to itself.
        Some("S3") => builder
            .with_config("server_side_encryption".parse().map_err(|cause| misconfigured("S3", &cause))?, "AES256"),
        Some("KMS") => builder.with_sse_kms_encryption(properties.require("s3.sse.kms-key-id")?),
        Some("CUSTOMER") => builder.with_ssec_encryption(properties.require("s3.sse.customer-key")?),
        _ => builder,
    };
    properties.ignore(&["s3.sse.kms-key-id"]);
    Ok(builder)
}

fn object_headers(properties: &mut Properties) -> Result<HeaderMap> {
    let acl = properties.take_choice("s3.canned-acl", &ACLS.map(|acl| (acl, acl)))?;
    let class = properties.take_choice("s3.storage-class", &STORAGE_CLASSES.map(|class| (class, class)))?;
    let mut headers = HeaderMap::new();
    for (name, value) in [("x-amz-acl", acl), ("x-amz-storage-class", class)] {
        if let Some(value) = value.filter(|value| !["none", "STANDARD"].contains(value)) {
            headers.insert(name, HeaderValue::from_static(value));
        }
    }
    Ok(headers)
}

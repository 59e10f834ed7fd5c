//! A catalog's properties.

use std::num::{NonZeroU16, NonZeroU32};
use std::time::Duration;

use elasticsearch::auth::Credentials;
use elasticsearch::cert::Certificate;
use lakegate_connector::{Properties, Pushdown, take_pushdown};
use lakegate_types::{Result, bail, error};
use url::Url;

/// Only the configured hosts are ever contacted, from the server's own threads.
const TUNING: [&str; 3] = ["node-refresh-interval", "ignore-publish-address", "http-thread-count"];
const DEFAULT_CONNECTIONS: u16 = 32;

pub(crate) struct Config {
    pub(crate) hosts: Vec<Url>,
    pub(crate) schema: String,
    /// Without it, pages are sized to suit their contents.
    pub(crate) scroll_size: Option<u64>,
    pub(crate) scroll_timeout: Duration,
    pub(crate) request_timeout: Duration,
    pub(crate) connect_timeout: Duration,
    pub(crate) first_backoff: Duration,
    pub(crate) longest_backoff: Duration,
    pub(crate) max_retry_time: Duration,
    pub(crate) max_connections: u16,
    pub(crate) pushdown: Pushdown,
    pub(crate) credentials: Option<Credentials>,
    /// PEM text that holds at least one certificate.
    pub(crate) authorities: Option<Vec<u8>>,
}

impl Config {
    pub(crate) fn take(prefix: &str, properties: &mut Properties) -> Result<Self> {
        let name = |suffix: &str| format!("{prefix}.{suffix}");
        for suffix in TUNING {
            properties.ignore(&[&name(suffix)]);
        }
        let tls = properties.take_bool(&name("tls.enabled"))?.unwrap_or(false);
        if properties.take_bool(&name("tls.verify-hostnames"))? == Some(false) {
            bail!(ConfigurationInvalid, "'{prefix}.tls.verify-hostnames' must be true: Lakegate always verifies them");
        }
        let truststore = properties.take(&name("tls.truststore-path"));
        if truststore.is_some() && !tls {
            bail!(ConfigurationInvalid, "'{prefix}.tls.truststore-path' needs '{prefix}.tls.enabled=true'");
        }
        let port = properties.take_number(&name("port"))?.unwrap_or(9200);
        let hosts = properties.require(&name("host"))?;
        // The value is not shown, because a URL that was put there may hold a password.
        let hosts =
            hosts.split(',').map(|host| address(host.trim(), port, tls)).collect::<Option<_>>().ok_or_else(|| {
                error!(
                    ConfigurationInvalid,
                    "'{prefix}.host' must list host names or addresses, each with or without a port, and with no scheme"
                )
            })?;
        let mut duration = |suffix: &str, default_millis: u64| -> Result<Duration> {
            let parse = |text: &str| Properties::parse_duration(text).filter(|duration| duration.as_millis() > 0);
            let given = properties.take_as(&name(suffix), "a duration of 1ms or more, such as 10s", parse)?;
            Ok(given.unwrap_or(Duration::from_millis(default_millis)))
        };
        Ok(Self {
            hosts,
            scroll_timeout: duration("scroll-timeout", 60_000)?,
            request_timeout: duration("request-timeout", 10_000)?,
            connect_timeout: duration("connect-timeout", 1000)?,
            first_backoff: duration("backoff-init-delay", 500)?,
            longest_backoff: duration("backoff-max-delay", 20_000)?,
            max_retry_time: duration("max-retry-time", 30_000)?,
            schema: properties.take(&name("default-schema-name")).map_or("default".into(), |name| name.to_lowercase()),
            scroll_size: properties
                .take_as(&name("scroll-size"), "a positive number", |text| text.parse::<NonZeroU32>().ok())?
                .map(|size| size.get().into()),
            max_connections: properties
                .take_as(&name("max-http-connections"), "a number from 1 to 65535", |text| text.parse().ok())?
                .map_or(DEFAULT_CONNECTIONS, NonZeroU16::get),
            pushdown: take_pushdown(properties, false)?,
            credentials: take_credentials(prefix, properties)?,
            authorities: truststore.map(|path| read_authorities(prefix, &path)).transpose()?,
        })
    }

    pub(crate) fn keep_alive(&self) -> String {
        format!("{}ms", self.scroll_timeout.as_millis())
    }
}

fn address(host: &str, port: u16, tls: bool) -> Option<Url> {
    let own_port = host.rsplit_once(':').filter(|(name, _)| !name.contains(':') || name.ends_with(']'));
    let (host, port) = own_port.map_or(Some((host, port)), |(name, port)| Some((name, port.parse().ok()?)))?;
    let host = match host.parse() {
        Ok(address) => url::Host::Ipv6(address),
        Err(_) => url::Host::parse(host).ok()?,
    };
    Url::parse(&format!("{}://{host}:{port}", if tls { "https" } else { "http" })).ok()
}

#[derive(Clone, Copy)]
enum Security {
    Password,
    ApiKey,
}

fn take_credentials(prefix: &str, properties: &mut Properties) -> Result<Option<Credentials>> {
    let [user, password, key] = ["user", "password", "api-key"].map(|name| format!("{prefix}.auth.{name}"));
    let choices = [("PASSWORD", Security::Password), ("API_KEY", Security::ApiKey)];
    let credentials = match properties.take_choice(&format!("{prefix}.security"), &choices)? {
        Some(Security::Password) => {
            Some(Credentials::Basic(properties.require(&user)?, properties.require(&password)?))
        }
        Some(Security::ApiKey) => Some(api_key(properties.require(&key)?.trim()).ok_or_else(|| {
            error!(ConfigurationInvalid, "'{key}' must be the key's encoded form, or its id, a colon and its secret")
        })?),
        None => None,
    };
    for (name, security) in [(user, "PASSWORD"), (password, "PASSWORD"), (key, "API_KEY")] {
        if properties.take(&name).is_some() {
            bail!(ConfigurationInvalid, "'{name}' needs '{prefix}.security={security}'");
        }
    }
    Ok(credentials)
}

fn api_key(text: &str) -> Option<Credentials> {
    // The client library panics on a key that is no valid header.
    (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())).then(|| match text.split_once(':') {
        Some((id, secret)) => Credentials::ApiKey(id.into(), secret.into()),
        None => Credentials::EncodedApiKey(text.into()),
    })
}

fn read_authorities(prefix: &str, path: &str) -> Result<Vec<u8>> {
    let invalid = |cause: String| {
        error!(
            ConfigurationInvalid,
            "'{prefix}.tls.truststore-path' must name a PEM file of certificates. {path}: {cause}"
        )
    };
    let pem = std::fs::read(path).map_err(|cause| invalid(cause.to_string()))?;
    Certificate::from_pem(&pem).map_err(|cause| invalid(cause.to_string()))?;
    Ok(pem)
}

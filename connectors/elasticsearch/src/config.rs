//! A catalog's properties.

use std::num::NonZeroU32;
use std::time::Duration;

use elasticsearch::auth::Credentials;
use elasticsearch::cert::Certificate;
use lakegate_connector::Properties;
use lakegate_types::{Result, bail, error};
use url::Url;

const TUNING: [&str; 7] = [
    "backoff-init-delay",
    "backoff-max-delay",
    "max-retry-time",
    "node-refresh-interval",
    "max-http-connections",
    "http-thread-count",
    // Only the configured hosts are ever contacted.
    "ignore-publish-address",
];

pub(crate) struct Config {
    pub(crate) hosts: Vec<Url>,
    pub(crate) schema: String,
    pub(crate) scroll_size: u64,
    pub(crate) scroll_timeout: Duration,
    pub(crate) request_timeout: Duration,
    pub(crate) connect_timeout: Duration,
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
                    "'{prefix}.host' must list host names or addresses, without scheme or port"
                )
            })?;
        let mut duration = |suffix: &str, default_seconds: u64| -> Result<Duration> {
            let parse = |text: &str| Properties::parse_duration(text).filter(|duration| duration.as_millis() > 0);
            let given = properties.take_as(&name(suffix), "a duration of 1ms or more, such as 10s", parse)?;
            Ok(given.unwrap_or(Duration::from_secs(default_seconds)))
        };
        Ok(Self {
            hosts,
            scroll_timeout: duration("scroll-timeout", 60)?,
            request_timeout: duration("request-timeout", 10)?,
            connect_timeout: duration("connect-timeout", 1)?,
            schema: properties.take(&name("default-schema-name")).map_or("default".into(), |name| name.to_lowercase()),
            scroll_size: properties
                .take_as(&name("scroll-size"), "a positive number", |text| text.parse::<NonZeroU32>().ok())?
                .map_or(1000, |size| size.get().into()),
            credentials: take_credentials(prefix, properties)?,
            authorities: truststore.map(|path| read_authorities(prefix, &path)).transpose()?,
        })
    }
}

fn address(host: &str, port: u16, tls: bool) -> Option<Url> {
    let host = match host.parse() {
        Ok(address) => url::Host::Ipv6(address),
        Err(_) => url::Host::parse(host).ok()?,
    };
    Url::parse(&format!("{}://{host}:{port}", if tls { "https" } else { "http" })).ok()
}

fn take_credentials(prefix: &str, properties: &mut Properties) -> Result<Option<Credentials>> {
    let (user, password) = (format!("{prefix}.auth.user"), format!("{prefix}.auth.password"));
    if properties.take_choice(&format!("{prefix}.security"), &[("PASSWORD", ())])?.is_some() {
        return Ok(Some(Credentials::Basic(properties.require(&user)?, properties.require(&password)?)));
    }
    if properties.take(&user).or(properties.take(&password)).is_some() {
        bail!(ConfigurationInvalid, "'{user}' and '{password}' need '{prefix}.security=PASSWORD'");
    }
    Ok(None)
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

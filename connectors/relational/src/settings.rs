//! The catalog properties that both connectors read.

use std::num::NonZeroU16;
use std::time::Duration;

use lakegate_connector::{Properties, Pushdown, take_pushdown};
use lakegate_types::{Result, bail, error};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::WideDecimals;
use crate::cache::CacheLimits;
use crate::pool::Limits;

/// These only choose how much is cached or pushed down, or tune writes.
const IGNORED: &[&str] = &[
    "metadata.cache-missing",
    "case-insensitive-name-matching.cache-ttl",
    "domain-compaction-threshold",
    "join-pushdown.automatic.*",
    "complex-expression-pushdown.enabled",
    "complex-join-pushdown.enabled",
    "dynamic-filtering.*",
    "statistics.enabled",
    "write.*",
    "merge.non-transactional-merge.enabled",
    "query.reuse-connection",
    "query.comment-format",
];

/// The cache refuses one of a thousand years.
const LONGEST_CACHE_LIFETIME: Duration = Duration::from_hours(100 * 365 * 24);

pub struct Settings {
    pub decimals: WideDecimals,
    pub(crate) pushdown: Pushdown,
    pub(crate) match_any_case: bool,
    pub(crate) unsupported_as_varchar: bool,
    pub(crate) types_as_varchar: Vec<String>,
    /// Whether to insert into tables that cannot undo it.
    pub(crate) partial_inserts: bool,
    cache: CacheLimits,
    connections: usize,
    wait: Duration,
}

impl Settings {
    pub fn take(properties: &mut Properties) -> Result<Self> {
        properties.ignore(IGNORED);
        properties.take_choice("credential-provider.type", &[("INLINE", ())])?;
        let handlings = [("IGNORE", false), ("CONVERT_TO_VARCHAR", true)];
        let forced = properties.take("jdbc-types-mapped-to-varchar").unwrap_or_default();
        let connections = properties
            .take_as("connection-pool.max-size", "a number from 1 to 65535", |text| text.parse::<NonZeroU16>().ok())?;
        Ok(Self {
            decimals: WideDecimals::take(properties)?,
            pushdown: take_pushdown(properties, true)?,
            match_any_case: properties.take_bool("case-insensitive-name-matching")?.unwrap_or(true),
            unsupported_as_varchar: properties.take_choice("unsupported-type-handling", &handlings)?.unwrap_or(false),
            types_as_varchar: forced.split(',').map(|name| name.trim().into()).collect(),
            partial_inserts: properties.take_bool("insert.non-transactional-insert.enabled")?.unwrap_or(false),
            cache: cache_limits(properties)?,
            connections: connections.map_or(20, |count| count.get().into()),
            wait: properties.take_duration("connection-pool.wait-timeout")?.unwrap_or(Duration::from_secs(600)),
        })
    }

    pub(crate) fn limits(&self, endpoint: &Endpoint) -> Limits {
        let given = |timeout: Option<Duration>| timeout.filter(|timeout| !timeout.is_zero());
        Limits {
            connections: self.connections,
            wait: self.wait,
            connect: given(endpoint.connect_timeout).unwrap_or(Duration::from_secs(10)),
            read: given(endpoint.read_timeout).unwrap_or(Duration::MAX),
            cache: self.cache,
        }
    }
}

/// There is one lifetime, so the properties for parts of the metadata can only shorten it.
fn cache_limits(properties: &mut Properties) -> Result<CacheLimits> {
    let mut lifetime = properties.take_duration("metadata.cache-ttl")?.unwrap_or_default();
    for part in ["schemas", "tables", "statistics"] {
        lifetime = lifetime.min(properties.take_duration(&format!("metadata.{part}.cache-ttl"))?.unwrap_or(lifetime));
    }
    Ok(CacheLimits {
        entries: properties.take_number("metadata.cache-maximum-size")?.unwrap_or(10_000),
        lifetime: (!lifetime.is_zero()).then(|| lifetime.min(LONGEST_CACHE_LIFETIME)),
    })
}

/// Where and as whom to connect. It holds a secret, so it has no `Debug`.
pub struct Endpoint {
    pub scheme: String,
    pub host: String,
    pub port: u16,
    pub database: Option<String>,
    pub user: String,
    pub password: Option<String>,
    pub connect_timeout: Option<Duration>,
    pub read_timeout: Option<Duration>,
}

impl Endpoint {
    /// Reads `connection-url` and the credentials. Also gives the URL's other parameters, for the driver to take.
    /// `time_unit` is that of the JDBC driver's `connectTimeout` and `socketTimeout`.
    pub fn take(
        properties: &mut Properties,
        schemes: &[&str],
        default_port: u16,
        time_unit: Duration,
    ) -> Result<(Self, Properties)> {
        // The URL may hold a password, so no error shows it.
        let malformed = || {
            let forms: Vec<_> = schemes.iter().map(|scheme| format!("jdbc:{scheme}://HOST:PORT")).collect();
            error!(
                ConfigurationInvalid,
                "Property 'connection-url' must start as {} does, with one host",
                forms.join(" or ")
            )
        };
        let text = properties.require("connection-url")?;
        let url = text.trim().strip_prefix("jdbc:").and_then(|url| Url::parse(url).ok()).ok_or_else(malformed)?;
        let host = url.host_str().filter(|host| !host.contains([',', '('])).ok_or_else(malformed)?;
        if !schemes.contains(&url.scheme()) || !url.username().is_empty() || url.password().is_some() {
            return Err(malformed());
        }
        if url.fragment().is_some() || url.path().contains([';', '&', '=']) {
            bail!(ConfigurationInvalid, "In 'connection-url', start the parameters with '?', and write '#' as %23");
        }
        let database = percent_decode_str(url.path().trim_start_matches('/')).decode_utf8().map_err(|_| malformed())?;
        let mut parameters = Properties::new(url.query_pairs().into_owned());
        let user = properties.take("connection-user").or(parameters.take("user"));
        let mut timeout =
            |name| Ok::<_, lakegate_types::Error>(parameters.take_number::<u32>(name)?.map(|count| time_unit * count));
        let (connect_timeout, read_timeout) = (timeout("connectTimeout")?, timeout("socketTimeout")?);
        let endpoint = Self {
            scheme: url.scheme().into(),
            host: host.trim_matches(['[', ']']).into(),
            port: url.port().unwrap_or(default_port),
            database: (!database.is_empty()).then(|| database.into()),
            user: user.ok_or_else(|| error!(ConfigurationInvalid, "Property 'connection-user' is required"))?,
            password: properties.take("connection-password").or(parameters.take("password")),
            connect_timeout,
            read_timeout,
        };
        Ok((endpoint, parameters))
    }
}

/// How much a connection must protect, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TlsMode {
    Disabled,
    /// Encrypted if the server offers it.
    Preferred,
    /// Encrypted, whoever the server is.
    Required,
    VerifyAuthority,
    VerifyIdentity,
}

//! The parameters of Connector/J's and MariaDB Connector/J's URLs.

use std::path::PathBuf;
use std::time::Duration;

use lakegate_connector::Properties;
use lakegate_relational::{Endpoint, TlsMode};
use lakegate_types::{Result, bail};
use mysql_async::{Opts, OptsBuilder, SslOpts};

/// These tune the Java driver, or choose an encoding or a zone that it converts from again.
const IGNORED: &[&str] = &[
    "allowMultiQueries",
    "autoReconnect*",
    "cachePrepStmts",
    "cacheResultSetMetadata",
    "cacheServerConfiguration",
    "characterEncoding",
    "characterSetResults",
    "connectionTimeZone",
    "defaultFetchSize",
    "failOverReadOnly",
    "forceConnectionTimeZoneToSession",
    "maxReconnects",
    "nullCatalogMeansCurrent",
    "nullDatabaseMeansCurrent",
    "prepStmtCache*",
    "rewriteBatchedStatements",
    "serverTimezone",
    "tcpKeepAlive",
    "tcpNoDelay",
    "useCompression",
    "useCursorFetch",
    "useInformationSchema",
    "useJDBCCompliantTimezoneShift",
    "useLegacyDatetimeCode",
    "useLocalSessionState",
    "useServerPrepStmts",
    "useUnicode",
];

/// Settings of the server that would change answers: a default row limit, `IS NULL` that finds the last inserted row,
/// padded `char`s, an open snapshot, a stored value other than the one that was sent. The write time-out would drop
/// a slow reader after a minute. The rest keep long lists of keys on their index, row counts fresh, and MariaDB's joins
/// without an index linear. MariaDB's cache of subqueries would confuse texts that their collation finds equal.
const PIN_SESSION: &str = "SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, sql_notes = 1, \
    sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', completion_type = 'NO_CHAIN', \
    sql_select_limit = 18446744073709551615, sql_auto_is_null = 0, net_write_timeout = 86400, \
    max_sort_length = 4100 /*!80003 , range_optimizer_max_mem_size = 67108864, information_schema_stats_expiry = 0 */ \
    /*M! , join_cache_level = 4, optimizer_switch = 'subquery_cache=off' */";
const LARGEST_PACKET: usize = 1 << 30;

pub(crate) struct Options {
    pub first_choice: Opts,
    /// For a server that offers no TLS.
    pub fallback: Option<Opts>,
    pub zero_dates_are_null: bool,
}

impl Options {
    pub(crate) fn take(endpoint: &Endpoint, parameters: &mut Properties) -> Result<Self> {
        parameters.ignore(IGNORED);
        parameters.take_choice("tinyInt1isBit", &[("false", ())])?;
        let behaviours = [("EXCEPTION", false), ("CONVERT_TO_NULL", true), ("convertToNull", true)];
        let zero_dates_are_null = parameters.take_choice("zeroDateTimeBehavior", &behaviours)?.unwrap_or(false);

        let mode = tls_mode(endpoint, parameters)?;
        if parameters.take_bool("allowPublicKeyRetrieval")? == Some(false) && mode < TlsMode::Required {
            bail!(ConfigurationInvalid, "allowPublicKeyRetrieval=false needs sslMode=REQUIRED or stricter");
        }
        let authority = parameters.take("serverSslCert").map(PathBuf::from);
        if authority.is_some() != (mode >= TlsMode::VerifyAuthority) && mode != TlsMode::VerifyIdentity {
            bail!(
                ConfigurationInvalid,
                "serverSslCert needs sslMode=VERIFY_CA or VERIFY_IDENTITY, and VERIFY_CA needs it"
            );
        }
        let tls = SslOpts::default()
            .with_disable_built_in_roots(authority.is_some())
            .with_root_certs(authority.into_iter().map(Into::into).collect())
            .with_danger_accept_invalid_certs(mode < TlsMode::VerifyAuthority)
            .with_danger_skip_domain_validation(mode < TlsMode::VerifyIdentity);

        let plain = OptsBuilder::default()
            .ip_or_hostname(&endpoint.host)
            .tcp_port(endpoint.port)
            .user(Some(&endpoint.user))
            .pass(endpoint.password.as_ref())
            .prefer_socket(false)
            .tcp_keepalive(Some(Duration::from_secs(60)))
            .max_allowed_packet(Some(LARGEST_PACKET))
            .connect_attribute("program_name", "lakegate")
            .setup(vec![PIN_SESSION]);
        Ok(Self {
            first_choice: plain.clone().ssl_opts((mode > TlsMode::Disabled).then_some(tls)).into(),
            fallback: (mode == TlsMode::Preferred).then(|| plain.into()),
            zero_dates_are_null,
        })
    }
}

fn tls_mode(endpoint: &Endpoint, parameters: &mut Properties) -> Result<TlsMode> {
    let modes = [
        ("DISABLED", TlsMode::Disabled),
        ("PREFERRED", TlsMode::Preferred),
        ("REQUIRED", TlsMode::Required),
        ("VERIFY_CA", TlsMode::VerifyAuthority),
        ("VERIFY_IDENTITY", TlsMode::VerifyIdentity),
        ("disable", TlsMode::Disabled),
        ("trust", TlsMode::Required),
        ("verify-full", TlsMode::VerifyIdentity),
    ];
    let mode = parameters.take_choice("sslMode", &modes)?;
    // The older spellings, which `sslMode` overrides.
    let enabled = parameters.take_bool("useSSL")?.or(parameters.take_bool("useSsl")?);
    let required = parameters.take_bool("requireSSL")? == Some(true);
    let verified = parameters.take_bool("verifyServerCertificate")? == Some(true);
    let trusted = parameters.take_bool("trustServerCertificate")? == Some(true);
    Ok(mode.unwrap_or(match enabled {
        Some(false) => TlsMode::Disabled,
        Some(true) if endpoint.scheme == "mariadb" && !trusted => TlsMode::VerifyIdentity,
        _ if verified => TlsMode::VerifyAuthority,
        Some(true) => TlsMode::Required,
        None if required => TlsMode::Required,
        None => TlsMode::Preferred,
    }))
}

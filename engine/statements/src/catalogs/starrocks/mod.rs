//! StarRocks' properties and types, as Trino's.

mod lake;
mod types;

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use itertools::Itertools;
use lakegate_connector::{Properties, RelationName};
use lakegate_types::{Error, ErrorCode, Result, bail, error};
use url::{Host, Url, form_urlencoded};

pub(crate) use self::types::column_type;
use super::{Connection, PropertyTexts, TableDefinition};

/// The one schema of an `es` catalog.
const SEARCH_SCHEMA: &str = "default_db";
const UTC_NAMES: [&str; 5] = ["UTC", "Etc/UTC", "GMT", "Z", "+00:00"];

/// These choose Java classes, or tune StarRocks' own caches and readers. They are not logged, as they would be again
/// at every change.
const IGNORED: &[&str] = &[
    "checksum",
    "client.factory",
    "doc_value_scan",
    "driver_class",
    "driver_url",
    "enable_cache_list_names",
    "enable_deltalake_*",
    "enable_docvalue_scan",
    "enable_iceberg_metadata_cache",
    "enable_keyword_sniff",
    "enable_metastore_cache",
    "enable_remote_file_cache",
    "es.nodes.wan.only",
    "es.type",
    "iceberg_*",
    "jdbc_meta_cache_*",
    "max_docvalue_fields",
    "metastore_cache_*",
    "refresh_iceberg_manifest_min_length",
    "remote_file_cache_*",
    "transport",
];

/// Takes StarRocks' properties, and gives Trino's.
struct Translation {
    given: Properties,
    properties: PropertyTexts,
}

impl Translation {
    fn new(given: &PropertyTexts) -> Self {
        let given = given.iter().filter(|(name, _)| !Properties::matches(IGNORED, name));
        let given = Properties::new(given.map(|(name, value)| (name.clone(), value.clone())));
        Self { given, properties: PropertyTexts::new() }
    }

    fn set(&mut self, name: &str, value: impl Into<String>) {
        self.properties.insert(name.into(), value.into());
    }

    /// Says whether any of them was given.
    fn rename(&mut self, names: &[(&str, &str)]) -> bool {
        let before = self.properties.len();
        let given = names.iter().filter_map(|(from, to)| Some(((*to).to_owned(), self.given.take(from)?)));
        self.properties.extend(given);
        self.properties.len() > before
    }

    fn finish(self, connector: &str) -> Result<Connection> {
        self.given.finish("PROPERTIES")?;
        Ok(Connection { connector: connector.into(), properties: self.properties })
    }

    fn jdbc(mut self) -> Result<Connection> {
        let url = self.given.require("jdbc_uri")?;
        let starts = |name: &&str| url.trim().starts_with(&format!("jdbc:{name}:"));
        let connector = ["mysql", "mariadb", "postgresql"].into_iter().find(starts);
        let connector = connector.ok_or_else(|| {
            error!(
                ConfigurationInvalid,
                "Lakegate has no connector for this 'jdbc_uri'. It has mysql, mariadb, postgresql"
            )
        })?;
        self.database(connector, url)
    }

    fn mysql(mut self) -> Result<Connection> {
        let host = self.given.require("host")?;
        let host = host.trim().parse().map(Host::Ipv6).or_else(|_| Host::parse(host.trim()));
        let host =
            host.map_err(|_| error!(ConfigurationInvalid, "Property 'host' must be a host's name or address"))?;
        let port = self.given.take_number("port")?.map_or(3306, NonZeroU16::get);
        self.database("mysql", format!("jdbc:mysql://{host}:{port}"))
    }

    fn database(mut self, connector: &str, url: String) -> Result<Connection> {
        self.set("connection-url", url);
        self.rename(&[("user", "connection-user"), ("password", "connection-password")]);
        self.finish(connector)
    }

    fn search(mut self) -> Result<Connection> {
        let tls = self.given.take_bool("es.net.ssl")?.unwrap_or(false);
        let utc = |zone: &str| UTC_NAMES.iter().find(|name| name.eq_ignore_ascii_case(zone));
        self.given.take_as("time_zone", "UTC, the zone in which Lakegate reads dates", utc)?;
        let hosts = self.given.require("hosts")?;
        let hosts: Option<Vec<_>> = hosts.split(',').map(|host| search_host(host.trim(), tls)).collect();
        let Some((schemes, hosts)): Option<(Vec<_>, Vec<_>)> = hosts.map(|hosts| hosts.into_iter().unzip()) else {
            bail!(ConfigurationInvalid, "Property 'hosts' must list URLs like http://HOST:9200, without user or path");
        };
        if !schemes.iter().all_equal() {
            bail!(ConfigurationInvalid, "Property 'hosts' must not mix http and https");
        }
        self.set("elasticsearch.host", hosts.join(","));
        self.set("elasticsearch.tls.enabled", schemes.contains(&true).to_string());
        self.set("elasticsearch.default-schema-name", SEARCH_SCHEMA);
        let [user, password] = ["user", "password"].map(|name| self.given.take(name).unwrap_or_default());
        if !user.is_empty() {
            self.set("elasticsearch.security", "PASSWORD");
            self.set("elasticsearch.auth.user", user);
            self.set("elasticsearch.auth.password", password);
        }
        self.finish("elasticsearch")
    }
}

/// Whether it has TLS, and its `HOST:PORT`.
fn search_host(text: &str, tls: bool) -> Option<(bool, String)> {
    let url = Url::parse(&with_scheme(text, tls)).ok()?;
    let is_bare = url.username().is_empty() && url.password().is_none() && url.path() == "/" && url.query().is_none();
    let address = format!("{}:{}", url.host()?, url.port_or_known_default()?);
    (is_bare && matches!(url.scheme(), "http" | "https")).then(|| (url.scheme() == "https", address))
}

fn with_scheme(address: &str, tls: bool) -> String {
    match (address.contains("://"), tls) {
        (true, _) => address.into(),
        (false, true) => format!("https://{address}"),
        (false, false) => format!("http://{address}"),
    }
}

fn as_user_error(error: Error) -> Error {
    match error.code() {
        ErrorCode::ConfigurationInvalid => error!(InvalidCatalogProperty, "{}", error.message()),
        _ => error,
    }
}

/// The `type` of a catalog or a resource, in lower case.
pub(crate) fn type_of(properties: &PropertyTexts) -> String {
    properties.get("type").map(|name| name.trim().to_lowercase()).unwrap_or_default()
}

/// What the properties of an external catalog, or of a resource, connect to.
pub(crate) fn catalog_connection(properties: &PropertyTexts) -> Result<Connection> {
    let mut translation = Translation::new(properties);
    translation.given.take("type");
    let connection = match type_of(properties).as_str() {
        "jdbc" => translation.jdbc(),
        "es" => translation.search(),
        "iceberg" => translation.iceberg(),
        "paimon" => translation.paimon(),
        "hive" => translation.on_metastore("hive"),
        "hudi" => translation.on_metastore("hudi"),
        "deltalake" => translation.on_metastore("delta_lake"),
        "unified" => translation.on_metastore("lakehouse"),
        _ => bail!(
            InvalidCatalogProperty,
            "Property 'type' must be iceberg, hive, hudi, deltalake, paimon, jdbc, es or unified"
        ),
    };
    connection.map_err(as_user_error)
}

/// What an external table connects to, and its name there.
pub(super) fn table_connection(
    table: &TableDefinition,
    resources: &BTreeMap<String, PropertyTexts>,
) -> Result<(Connection, RelationName)> {
    let mut translation = Translation::new(&table.properties);
    let mut name =
        |property| translation.given.require(property).map(|name| name.to_lowercase()).map_err(as_user_error);
    let engine = table.engine.as_str();
    let mut name = match engine {
        "elasticsearch" => RelationName { schema: SEARCH_SCHEMA.into(), name: name("index")? },
        "jdbc" if !table.properties.contains_key("database") => {
            let written = name("table")?;
            let (schema, name) = written.split_once('.').unwrap_or(("", &written));
            RelationName { schema: schema.into(), name: name.into() }
        }
        "mysql" | "hive" | "iceberg" | "hudi" | "jdbc" => {
            RelationName { schema: name("database")?, name: name("table")? }
        }
        _ => bail!(NotSupported, "ENGINE must be mysql, elasticsearch, iceberg, hive, hudi or jdbc, not {engine}"),
    };
    let connection = match engine {
        "mysql" => translation.mysql(),
        "elasticsearch" => {
            translation.given.take("type");
            translation.search()
        }
        _ => resource_connection(engine, translation.given, resources),
    };
    let connection = connection.map_err(as_user_error)?;
    if name.schema.is_empty() {
        name.schema = default_schema(&connection).ok_or_else(|| {
            error!(InvalidCatalogProperty, "Property 'database' is required, since the connection names no database")
        })?;
    }
    Ok((connection, name))
}

/// Where a JDBC connection looks for a table that has no schema.
fn default_schema(connection: &Connection) -> Option<String> {
    let url = connection.properties.get("connection-url")?.trim();
    let (address, options) = url.split_once('?').unwrap_or((url, ""));
    if connection.connector != "postgresql" {
        let (_, database) = address.split_once("://")?.1.split_once('/')?;
        return (!database.is_empty()).then(|| database.to_lowercase());
    }
    let path = form_urlencoded::parse(options.as_bytes()).find(|(name, _)| name == "currentSchema");
    let path = path.map_or("public".into(), |(_, path)| path);
    Some(path.split(',').next()?.trim().to_lowercase())
}

fn resource_connection(
    engine: &str,
    mut given: Properties,
    resources: &BTreeMap<String, PropertyTexts>,
) -> Result<Connection> {
    let name = given.require("resource")?.to_lowercase();
    given.finish("PROPERTIES")?;
    let Some(resource) = resources.get(&name) else {
        bail!(NotFound, "Resource '{name}', which the external table reads through, does not exist");
    };
    if type_of(resource) != engine {
        bail!(ConfigurationInvalid, "Resource '{name}' is of type {}, not {engine}", type_of(resource));
    }
    catalog_connection(resource)
}

//! The state that Trino's protocol leaves with the client.

use std::collections::BTreeMap;

use itertools::Itertools;
use reqwest::header::HeaderMap;

/// Marks this command's statements, so that they are not taken from a history again.
pub(crate) const SOURCE: &str = "lakegate-check";

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Session {
    pub(crate) user: String,
    /// From `SET SESSION AUTHORIZATION`.
    pub(crate) acting_user: Option<String>,
    pub(crate) catalog: Option<String>,
    pub(crate) schema: Option<String>,
    pub(crate) path: Option<String>,
    pub(crate) time_zone: String,
    pub(crate) properties: BTreeMap<String, String>,
    pub(crate) prepared: BTreeMap<String, String>,
    pub(crate) roles: BTreeMap<String, String>,
    /// Whether the server is told that this client can hold a transaction, a path and another user.
    pub(crate) interactive: bool,
    pub(crate) transaction: Option<String>,
}

impl Session {
    pub(crate) fn headers(&self) -> impl Iterator<Item = (&'static str, String)> {
        let pairs = |map: &BTreeMap<String, String>| {
            (!map.is_empty())
                .then(|| map.iter().map(|(key, value)| format!("{}={}", encode(key), encode(value))).join(","))
        };
        let transaction = self.transaction.clone().or_else(|| self.interactive.then(|| "NONE".into()));
        [
            ("X-Trino-User", Some(self.acting_user.as_ref().unwrap_or(&self.user).clone())),
            ("X-Trino-Original-User", self.acting_user.as_ref().map(|_| self.user.clone())),
            ("X-Trino-Source", Some(SOURCE.into())),
            ("X-Trino-Language", Some("en-US".into())),
            ("X-Trino-Client-Capabilities", Some("PARAMETRIC_DATETIME".to_owned() + self.capabilities())),
            ("X-Trino-Catalog", self.catalog.clone()),
            ("X-Trino-Schema", self.schema.clone()),
            ("X-Trino-Path", self.path.clone()),
            ("X-Trino-Time-Zone", Some(self.time_zone.clone())),
            ("X-Trino-Session", pairs(&self.properties)),
            ("X-Trino-Prepared-Statement", pairs(&self.prepared)),
            ("X-Trino-Role", pairs(&self.roles)),
            ("X-Trino-Transaction-Id", transaction),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
    }

    fn capabilities(&self) -> &'static str {
        if self.interactive { ",PATH,SESSION_AUTHORIZATION" } else { "" }
    }

    /// Takes on the changes that a reply announces.
    pub(crate) fn update(&mut self, headers: &HeaderMap) {
        for (name, value) in headers {
            let Some(change) = name.as_str().strip_prefix("x-trino-") else { continue };
            let text = || Some(String::from_utf8_lossy(value.as_bytes()).into_owned());
            let (key, entry) = form_urlencoded::parse(value.as_bytes()).into_owned().next().unwrap_or_default();
            match change {
                "set-catalog" => self.catalog = text(),
                "set-schema" => self.schema = text(),
                "set-path" => self.path = text(),
                "set-session" => drop(self.properties.insert(key, entry)),
                "clear-session" => drop(self.properties.remove(&key)),
                "added-prepare" => drop(self.prepared.insert(key, entry)),
                "deallocated-prepare" => drop(self.prepared.remove(&key)),
                "set-role" => drop(self.roles.insert(key, entry)),
                "set-authorization-user" => self.acting_user = text(),
                "reset-authorization-user" => self.acting_user = None,
                "started-transaction-id" => self.transaction = text(),
                "clear-transaction-id" => self.transaction = None,
                _ => {}
            }
        }
    }
}

fn encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

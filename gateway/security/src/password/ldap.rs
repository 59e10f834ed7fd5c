//! Passwords that an LDAP server checks, by a simple bind.

use std::sync::Arc;
use std::time::Duration;

use lakegate_connector::Properties;
use lakegate_types::{Result, bail, error};
use ldap3::{LdapConnAsync, LdapConnSettings, LdapError, Scope, SearchEntry, dn_escape, ldap_escape, parse_filter};
use tokio::sync::Semaphore;
use url::Url;

use super::accepted::Accepted;
use super::invalid_credentials;
use crate::{Etc, Failure, trust};

const USER: &str = "${USER}";
const CACHED_USERS: u64 = 10_000;
const MAX_CONNECTIONS: usize = 32;
/// The result codes of a bind that is refused, as against one that could not be judged: constraintViolation (a locked
/// account), noSuchObject, invalidDNSyntax, inappropriateAuthentication, invalidCredentials, insufficientAccessRights
/// and unwillingToPerform (a disabled account).
const REFUSALS: [u32; 7] = [19, 32, 34, 48, 49, 50, 53];
/// Asks a search for no attributes.
const NO_ATTRIBUTES: [&str; 1] = ["1.1"];

/// A search that finds a user who may connect.
struct Group {
    base: String,
    filter: String,
}

enum Login {
    /// Binds as the user, with each pattern in turn.
    Patterns(Vec<String>, Option<Group>),
    /// Binds as a service account to find the user's entry, and then as that entry.
    Lookup { name: String, password: String, group: Group },
}

pub(super) struct Ldap {
    url: Url,
    settings: LdapConnSettings,
    read_timeout: Duration,
    login: Login,
    accepted: Accepted,
    connections: Semaphore,
}

impl Ldap {
    pub(super) fn take(properties: &mut Properties, etc: &dyn Etc) -> Result<Self> {
        let url = Url::parse(&properties.require("ldap.url")?).ok().filter(Url::has_host);
        let Some(url) = url.filter(|url| matches!(url.scheme(), "ldap" | "ldaps")) else {
            bail!(ConfigurationInvalid, "Property 'ldap.url' must be one URL, such as ldaps://ldap.example.com:636")
        };
        let minute = Duration::from_secs(60);
        let connect_timeout = properties.take_duration("ldap.timeout.connect")?.unwrap_or(minute);
        let mut settings = LdapConnSettings::new().set_conn_timeout(connect_timeout);
        let [trust_store, key_store] = ["ldap.ssl.truststore.path", "ldap.ssl.keystore.path"]
            .map(|name| properties.take(name).map(|path| etc.resolve(&path)));
        let allows_insecure = properties.take_bool("ldap.allow-insecure")?.unwrap_or(false);
        if url.scheme() == "ldaps" {
            settings = settings.set_config(Arc::new(trust::client_config(trust_store, key_store)?));
        } else if !allows_insecure {
            bail!(
                ConfigurationInvalid,
                "ldap:// sends passwords in the clear. Use ldaps://, or ldap.allow-insecure=true"
            );
        }
        properties.ignore(&[
            "ldap.ignore-referrals",
            "ldap.paging.size",
            "ldap.ssl.keystore.password",
            "ldap.ssl.truststore.password",
        ]);
        Ok(Self {
            url,
            settings,
            read_timeout: properties.take_duration("ldap.timeout.read")?.unwrap_or(minute),
            login: Login::take(properties)?,
            accepted: Accepted::new(CACHED_USERS, properties.take_duration("ldap.cache-ttl")?.unwrap_or(60 * minute)),
            connections: Semaphore::new(MAX_CONNECTIONS),
        })
    }

    /// Neither `user` nor `password` is empty.
    pub(super) async fn check(&self, user: &str, password: &str) -> Result<(), Failure> {
        // A directory ignores these, so one account would have many names.
        if user.trim() != user || user.contains(char::is_control) {
            return Err(invalid_credentials());
        }
        self.accepted.check(&[user, password], Box::pin(self.ask(user, password))).await
    }

    async fn ask(&self, user: &str, password: &str) -> Result<(), Failure> {
        let _permit = self.connections.acquire().await;
        let (driver, ldap) = LdapConnAsync::from_url_with_settings(self.settings.clone(), &self.url).await?;
        // It ends when `connection` is dropped.
        tokio::spawn(driver.drive());
        let mut connection = Connection { ldap, timeout: self.read_timeout };
        let outcome = connection.log_in(&self.login, user, password).await;
        _ = connection.ldap.with_timeout(self.read_timeout).unbind().await;
        outcome
    }
}

impl Login {
    fn take(properties: &mut Properties) -> Result<Self> {
        let group = match properties.take("ldap.group-auth-pattern") {
            Some(filter) => Some(Group::new(properties.require("ldap.user-base-dn")?, filter)?),
            None => None,
        };
        properties.ignore(&["ldap.user-base-dn"]);
        if let Some(name) = properties.take("ldap.bind-dn") {
            let password = properties.take("ldap.bind-password").filter(|password| !password.is_empty());
            let Some((password, group)) = password.zip(group) else {
                bail!(ConfigurationInvalid, "'ldap.bind-dn' needs 'ldap.bind-password' and 'ldap.group-auth-pattern'")
            };
            properties.ignore(&["ldap.user-bind-pattern"]);
            return Ok(Self::Lookup { name, password, group });
        }
        let patterns = properties.require("ldap.user-bind-pattern")?;
        let patterns: Vec<_> = patterns.split(':').map(str::trim).filter(|pattern| !pattern.is_empty()).collect();
        if patterns.is_empty() || !patterns.iter().all(|pattern| pattern.contains(USER)) {
            bail!(ConfigurationInvalid, "Each pattern in 'ldap.user-bind-pattern' must contain {USER}");
        }
        Ok(Self::Patterns(patterns.into_iter().map(Into::into).collect(), group))
    }
}

impl Group {
    fn new(base: String, filter: String) -> Result<Self> {
        // Java takes a filter without its outer brackets.
        let filter = if filter.starts_with('(') { filter } else { format!("({filter})") };
        if !filter.contains(USER) || parse_filter(filter.replace(USER, "user")).is_err() {
            bail!(
                ConfigurationInvalid,
                "Property 'ldap.group-auth-pattern' must be an LDAP filter that contains {USER}"
            );
        }
        Ok(Self { base, filter })
    }
}

struct Connection {
    ldap: ldap3::Ldap,
    timeout: Duration,
}

impl Connection {
    async fn log_in(&mut self, login: &Login, user: &str, password: &str) -> Result<(), Failure> {
        match login {
            Login::Patterns(patterns, group) => {
                let mut failure = invalid_credentials();
                for pattern in patterns {
                    if !self.bind(&pattern.replace(USER, &dn_escape(user)), password).await? {
                        continue;
                    }
                    let Some(group) = group else { return Ok(()) };
                    if !self.search(group, user).await?.is_empty() {
                        return Ok(());
                    }
                    failure =
                        Failure::denied(format!("Access Denied: User [{user}] not a member of an authorized group"));
                }
                Err(failure)
            }
            Login::Lookup { name, password: service_password, group } => {
                if !self.bind(name, service_password).await? {
                    Err(error!(
                        ConfigurationInvalid,
                        "The LDAP server refuses 'ldap.bind-dn' with 'ldap.bind-password'"
                    ))?;
                }
                // This caller has proved nothing yet, so it does not learn who is in the group.
                match &self.search(group, user).await?[..] {
                    [entry] if self.bind(entry, password).await? => Ok(()),
                    _ => Err(invalid_credentials()),
                }
            }
        }
    }

    async fn bind(&mut self, name: &str, password: &str) -> Result<bool, LdapError> {
        let result = self.ldap.with_timeout(self.timeout).simple_bind(name, password).await?;
        if REFUSALS.contains(&result.rc) { Ok(false) } else { result.success().map(|_| true) }
    }

    /// The names of the entries found. Referrals are not followed.
    async fn search(&mut self, group: &Group, user: &str) -> Result<Vec<String>, LdapError> {
        let filter = group.filter.replace(USER, &ldap_escape(user));
        let search = self.ldap.with_timeout(self.timeout).search(&group.base, Scope::Subtree, &filter, NO_ATTRIBUTES);
        let (entries, _) = search.await?.success()?;
        Ok(entries.into_iter().map(|entry| SearchEntry::construct(entry).dn).filter(|name| !name.is_empty()).collect())
    }
}

impl From<LdapError> for Failure {
    fn from(cause: LdapError) -> Self {
        Self::Broken(error!(GenericInternalError, "The LDAP server cannot check a password: {cause}"))
    }
}

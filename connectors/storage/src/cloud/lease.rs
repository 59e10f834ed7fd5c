//! Credentials that a catalog vends for one table, and their renewal before they expire.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use futures::future::BoxFuture;
use lakegate_types::Result;
use object_store::CredentialProvider;
use parking_lot::Mutex;

/// Credentials that do not say when they expire may still do so. Amazon's shortest last 15 minutes.
const ASSUMED_LIFE: Duration = Duration::from_secs(15 * 60);
const RENEWAL_MARGIN: Duration = Duration::from_secs(5 * 60);

/// Credentials under Iceberg's property names, such as `s3.session-token`.
pub type Grant = HashMap<String, String>;

/// Asks the catalog again.
pub type Renewal = Arc<dyn Fn() -> BoxFuture<'static, Result<Grant>> + Send + Sync>;

pub(super) struct Lease {
    term: Mutex<Term>,
    renewing: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
struct Term {
    grant: Arc<Grant>,
    renewal: Renewal,
    renew_at: SystemTime,
    expires: Option<SystemTime>,
}

impl Term {
    fn new(grant: Grant, renewal: Renewal) -> Self {
        // Each cloud names this in its own way, and all count milliseconds.
        let times = grant.iter().filter(|(name, _)| name.contains("token-expires-at"));
        let earliest = times.filter_map(|(_, time)| time.trim().parse().ok()).min();
        let expires = earliest.and_then(|time| SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(time)));
        let now = SystemTime::now();
        let life = expires.map_or(ASSUMED_LIFE, |expires| expires.duration_since(now).unwrap_or_default());
        Self { grant: Arc::new(grant), renewal, renew_at: now + (life - RENEWAL_MARGIN.min(life / 2)), expires }
    }
}

impl Lease {
    pub(super) fn new(grant: Grant, renewal: Renewal) -> Self {
        Self { term: Mutex::new(Term::new(grant, renewal)), renewing: tokio::sync::Mutex::default() }
    }

    pub(super) fn replace(&self, grant: Grant, renewal: Renewal) {
        *self.term.lock() = Term::new(grant, renewal);
    }

    /// One of the settings that came with the credentials.
    pub(super) fn setting(&self, name: &str) -> Option<String> {
        self.term.lock().grant.get(name).cloned()
    }

    pub(super) fn provider<C: Send + Sync + 'static>(
        self: &Arc<Self>,
        read: impl Fn(&Grant) -> Option<C> + Send + Sync + 'static,
    ) -> Arc<dyn CredentialProvider<Credential = C>> {
        Arc::new(Provider { lease: self.clone(), read: Box::new(read) })
    }

    async fn current(&self) -> Result<Arc<Grant>> {
        let _turn = self.renewing.lock().await;
        let term = self.term.lock().clone();
        if SystemTime::now() < term.renew_at {
            return Ok(term.grant);
        }
        match (term.renewal)().await {
            Ok(grant) => self.replace(grant, term.renewal),
            Err(cause) if term.expires.is_some_and(|expires| expires <= SystemTime::now()) => return Err(cause),
            // They still serve, and it asks again when half of the time that is left has passed.
            Err(_) => self.replace(Grant::clone(&term.grant), term.renewal),
        }
        Ok(self.term.lock().grant.clone())
    }
}

type Reader<C> = dyn Fn(&Grant) -> Option<C> + Send + Sync;

struct Provider<C> {
    lease: Arc<Lease>,
    read: Box<Reader<C>>,
}

impl<C> fmt::Debug for Provider<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("vended credentials")
    }
}

#[async_trait]
impl<C: Send + Sync> CredentialProvider for Provider<C> {
    type Credential = C;

    async fn get_credential(&self) -> object_store::Result<Arc<C>> {
        let failed = |cause: String| object_store::Error::Generic { store: "Vended credentials", source: cause.into() };
        let grant = self.lease.current().await.map_err(|cause| failed(format!("they have expired: {cause}")))?;
        (self.read)(&grant).map(Arc::new).ok_or_else(|| failed("the catalog no longer gives any".to_owned()))
    }
}

//! The credentials that have passed a slow check.

use std::sync::Arc;
use std::time::Duration;

use moka::future::Cache;
use sha2::{Digest, Sha256};

use crate::Failure;

/// Holds salted digests, not passwords.
pub(super) struct Accepted {
    salt: [u8; 32],
    digests: Cache<[u8; 32], ()>,
}

impl Accepted {
    pub(super) fn new(capacity: u64, lifetime: Duration) -> Self {
        // The cache panics at a lifetime of centuries.
        let lifetime = lifetime.min(Duration::from_secs(365 * 24 * 3600));
        Self { salt: rand::random(), digests: Cache::builder().max_capacity(capacity).time_to_live(lifetime).build() }
    }

    /// Runs `check`, unless it has passed for the same `credentials`. Requests that arrive together share one run.
    pub(super) async fn check(
        &self,
        credentials: &[&str],
        check: impl Future<Output = Result<(), Failure>>,
    ) -> Result<(), Failure> {
        let mut digest = Sha256::new_with_prefix(self.salt);
        for part in credentials {
            digest.update(part.len().to_le_bytes());
            digest.update(part);
        }
        self.digests.try_get_with(digest.finalize().into(), check).await.map_err(Arc::unwrap_or_clone)
    }
}

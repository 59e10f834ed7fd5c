//! What every statement that changes a catalog has in common.

use lakegate_types::{Result, bail};

use super::Run;

impl Run<'_> {
    /// Refuses a change inside an explicit transaction, since no source could roll it back.
    pub(super) fn allow_change(&self, catalog: &str) -> Result<()> {
        match &self.transaction {
            None => Ok(()),
            Some(open) if open.read_only => bail!(ReadOnlyViolation, "Cannot execute write in a read-only transaction"),
            Some(_) => bail!(AutocommitWriteConflict, "Catalog only supports writes using autocommit: {catalog}"),
        }
    }

    /// Blocks until `change` is done. It is dropped unstarted if the query has ended. Otherwise nothing from outside
    /// can end the query any more, so its client learns the true outcome.
    pub(super) fn finish_change<T>(&self, change: impl Future<Output = Result<T>>) -> Result<T> {
        self.query.become_irrevocable()?;
        self.engine.settings.queries.block_on(change)
    }
}

//! `START TRANSACTION`, `COMMIT` and `ROLLBACK`.

use std::sync::Arc;

use lakegate_syntax::ast::{Statement, TransactionMode};
use lakegate_types::{Result, bail};

use super::Run;
use crate::transactions::Transaction;
use crate::{Response, SessionChange};

/// Lets `statement` into the session's transaction. One that is aborted or unknown can only be ended.
pub(super) fn admit(
    transaction: Option<Result<Arc<Transaction>>>,
    statement: &Statement,
) -> Result<Option<Arc<Transaction>>> {
    if matches!(statement, Statement::Commit | Statement::Rollback) {
        return Ok(transaction.and_then(Result::ok));
    }
    let transaction = transaction.transpose()?;
    if transaction.as_ref().is_some_and(|transaction| transaction.is_aborted()) {
        bail!(
            TransactionAlreadyAborted,
            "Current transaction is aborted, commands ignored until end of transaction block"
        );
    }
    Ok(transaction)
}

impl Run<'_> {
    pub(super) fn start_transaction(&self, modes: &[TransactionMode]) -> Result<Response> {
        use TransactionMode::{ReadOnly, ReadUncommitted, ReadWrite};
        if !self.session.capabilities.transactions {
            bail!(IncompatibleClient, "Client does not support transactions");
        }
        if self.transaction.is_some() {
            bail!(NotSupported, "Nested transactions not supported");
        }
        let (access, levels): (Vec<_>, Vec<_>) = modes.iter().partition(|mode| matches!(mode, ReadOnly | ReadWrite));
        if access.len() > 1 || levels.len() > 1 {
            bail!(SyntaxError, "A transaction has one isolation level and one access mode");
        }
        let level = levels.first().copied().unwrap_or(ReadUncommitted);
        let id = self.engine.transactions.start(&self.session.user, level, access.contains(&ReadOnly));
        self.query.change_session(SessionChange::StartTransaction(id));
        Ok(Response::update("START TRANSACTION"))
    }

    pub(super) fn commit(&self) -> Result<Response> {
        let id = self.end_transaction()?;
        match &self.transaction {
            None => bail!(UnknownTransaction, "Unknown transaction ID: {id}. It may have expired"),
            Some(transaction) if transaction.is_aborted() => {
                bail!(TransactionAlreadyAborted, "Current transaction has already been aborted")
            }
            Some(_) => Ok(Response::update("COMMIT")),
        }
    }

    /// Also succeeds for a transaction that is gone, since JDBC keeps its id after a failed `COMMIT`.
    pub(super) fn rollback(&self) -> Result<Response> {
        self.end_transaction().map(|_| Response::update("ROLLBACK"))
    }

    fn end_transaction(&self) -> Result<&str> {
        let Some(id) = &self.session.transaction else { bail!(NotInTransaction, "No transaction in progress") };
        if self.transaction.is_some() {
            self.engine.transactions.remove(id);
        }
        self.query.change_session(SessionChange::EndTransaction);
        Ok(id)
    }
}

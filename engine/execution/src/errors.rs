//! Recovers Trino's errors from DataFusion's.

use datafusion_common::DataFusionError;
use lakegate_types::{Error, error};
use tokio::task::JoinError;

pub(crate) fn from_datafusion(cause: DataFusionError) -> Error {
    let mut chain = std::iter::successors(Some(&cause as &dyn std::error::Error), |cause| cause.source());
    if let Some(own) = chain.find_map(|cause| cause.downcast_ref::<Error>()) {
        return own.clone();
    }
    match cause.find_root() {
        DataFusionError::ResourcesExhausted(message) => error!(ExceededLocalMemoryLimit, "{message}"),
        root => error!(GenericInternalError, "{}", root.message()),
    }
}

pub(crate) fn to_datafusion(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// A task's panic goes on in the task that waited for it.
pub(crate) fn from_task(cause: JoinError) -> Error {
    match cause.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => error!(ServerShuttingDown, "The server is shutting down"),
    }
}

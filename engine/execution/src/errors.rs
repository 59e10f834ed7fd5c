//! Recovers Trino's errors from DataFusion's.

use datafusion_common::DataFusionError;
use lakegate_types::{Error, error};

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

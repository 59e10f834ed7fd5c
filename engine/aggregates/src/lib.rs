//! Trino's aggregate and window functions.

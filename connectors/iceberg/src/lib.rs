//! The Iceberg connector.

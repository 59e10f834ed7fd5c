//! The Iceberg connector. It plans files, and the shared scan reads them.

mod catalog;
mod connector;
mod entries;
mod file_io;
mod manifests;
mod metadata;
mod pruning;
mod schema;
mod statistics;
mod table;
mod transform;
mod values;

pub use connector::create;

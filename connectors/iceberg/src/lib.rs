//! The Iceberg connector. It plans files, and the shared scan reads them.

mod catalog;
mod commit;
mod connector;
mod definition;
mod entries;
mod manifests;
mod metadata;
mod pruning;
mod schema;
mod settings;
mod staging;
mod statistics;
mod table;
mod transform;
mod values;
mod warehouse;

pub use connector::{create, create_lake};

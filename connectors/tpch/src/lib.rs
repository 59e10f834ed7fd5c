//! The built-in TPC-H catalog.

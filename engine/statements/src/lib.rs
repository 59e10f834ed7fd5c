//! Runs statements: catalogs, sessions and the system tables.

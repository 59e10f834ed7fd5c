//! What the MySQL and PostgreSQL connectors share.

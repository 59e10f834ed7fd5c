//! The Elasticsearch and OpenSearch connector.

//! Google Cloud Storage.

use std::sync::Arc;

use lakegate_connector::Properties;
use lakegate_types::{Result, bail};
use object_store::ObjectStore;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};

use super::{Cloud, Connections, Grant, Lease, client_options, misconfigured, retries, take_url};
use crate::take_switch;

const SWITCH: &str = "fs.gcs.enabled";

/// They tune Trino's client. The project matters only for making buckets.
const IGNORED: &[&str] = &[
    "gcs.application-id",
    "gcs.batch-size",
    "gcs.client.*",
    "gcs.page-size",
    "gcs.project-id",
    "gcs.read-block-size",
    "gcs.write-block-size",
];

pub(super) struct Gcs {
    enabled: bool,
    builder: GoogleCloudStorageBuilder,
    connections: Connections,
}

impl Gcs {
    pub(super) fn new(connections: Connections, properties: &mut Properties) -> Result<Self> {
        let switch = take_switch(properties, &[SWITCH, "fs.native-gcs.enabled"])?;
        // The other values take each user's own token.
        properties.take_choice("gcs.auth-type", &[("SERVICE_ACCOUNT", ()), ("APPLICATION_DEFAULT", ())])?;
        properties.take_choice("gcs.use-access-token", &[("false", ())])?;
        let keys = (properties.take("gcs.json-key"), properties.take("gcs.json-key-file-path"));
        let enabled = switch.unwrap_or(keys != (None, None));
        let mut builder = match keys {
            (Some(key), None) => GoogleCloudStorageBuilder::new().with_service_account_key(key),
            (None, Some(file)) => GoogleCloudStorageBuilder::new().with_service_account_path(file),
            (None, None) => GoogleCloudStorageBuilder::from_env(),
            _ => bail!(ConfigurationInvalid, "Set gcs.json-key or gcs.json-key-file-path, not both"),
        };
        let endpoint = take_url(properties, "gcs.endpoint")?;
        if let Some(endpoint) = &endpoint {
            builder = builder.with_base_url(endpoint.as_str().trim_end_matches('/'));
        }
        let retries = retries(properties.take_number("gcs.client.max-retries")?);
        properties.ignore(IGNORED);
        let builder = builder.with_client_options(client_options(endpoint.as_ref())).with_retry(retries);
        Ok(Self { enabled, builder, connections })
    }
}

fn credential(grant: &Grant) -> Option<GcpCredential> {
    Some(GcpCredential { bearer: grant.get("gcs.oauth2.token")?.clone() })
}

impl Cloud for Gcs {
    fn schemes(&self) -> &'static [&'static str] {
        &["gs"]
    }

    fn switch(&self) -> &'static str {
        SWITCH
    }

    fn is_enabled(&self) -> bool {
        self.enabled
    }

    fn accepts(&self, _: &str, grant: &Grant) -> bool {
        credential(grant).is_some()
    }

    fn connect(&self, bucket: &str, lease: Option<&Arc<Lease>>) -> Result<Arc<dyn ObjectStore>> {
        let builder = self.builder.clone().with_bucket_name(bucket).with_http_connector(self.connections.with(lease));
        let builder =
            lease.into_iter().fold(builder, |builder, lease| builder.with_credentials(lease.provider(credential)));
        Ok(Arc::new(builder.build().map_err(|cause| misconfigured("Google Cloud Storage", &cause))?))
    }
}

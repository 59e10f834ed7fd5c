//! Azure Storage, through its Blob API, whichever of its two hosts a location names.

use std::sync::Arc;

use lakegate_connector::Properties;
use lakegate_types::{Result, bail, error};
use object_store::ObjectStore;
use object_store::azure::{AzureConfigKey, AzureCredential, MicrosoftAzureBuilder};
use percent_encoding::percent_decode_str;
use url::Url;

use super::{Cloud, Connections, Grant, Lease, client_options, http_url, misconfigured, retries, take_url};
use crate::take_switch;

pub(super) const SWITCH: &str = "fs.azure.enabled";
const PUBLIC_CLOUD: &str = "core.windows.net";

/// They tune Trino's client.
const IGNORED: &[&str] = &[
    "azure.application-id",
    "azure.connection-pool-max-idle-time",
    "azure.http-request-timeout",
    "azure.max-*",
    "azure.multipart-write-enabled",
    "azure.read-block-size",
    "azure.write-block-size",
];

#[derive(Clone, Copy)]
enum Authentication {
    AccessKey,
    OAuth,
    Default,
}

pub(super) struct Azure {
    enabled: bool,
    builder: MicrosoftAzureBuilder,
    /// What the names of hosts end in.
    domain: String,
    /// An emulator, which has the account's name in the path.
    emulator: Option<Url>,
    connections: Connections,
}

impl Azure {
    pub(super) fn new(connections: Connections, properties: &mut Properties) -> Result<Self> {
        use Authentication::{AccessKey, Default, OAuth};
        let switch = take_switch(properties, &[SWITCH, "fs.native-azure.enabled"])?;
        let kinds = [("ACCESS_KEY", AccessKey), ("OAUTH", OAuth), ("DEFAULT", Default)];
        let kind = properties.take_choice("azure.auth-type", &kinds)?;
        let builder = match kind.unwrap_or(Default) {
            AccessKey => MicrosoftAzureBuilder::new().with_access_key(properties.require("azure.access-key")?),
            OAuth => with_oauth(properties)?,
            Default => {
                let identity =
                    [("client-id", AzureConfigKey::ClientId), ("resource-id", AzureConfigKey::MsiResourceId)];
                identity.into_iter().fold(MicrosoftAzureBuilder::from_env(), |builder, (name, key)| {
                    let value = properties.take(&format!("azure.user-assigned-managed-identity.{name}"));
                    value.into_iter().fold(builder, |builder, value| builder.with_config(key, value))
                })
            }
        };
        let endpoint = properties.take("azure.endpoint");
        let emulator = endpoint.as_deref().and_then(http_url);
        properties.ignore(IGNORED);
        Ok(Self {
            enabled: switch.unwrap_or(kind.is_some()),
            builder: builder.with_client_options(client_options(emulator.as_ref())).with_retry(retries(None)),
            domain: endpoint.filter(|_| emulator.is_none()).unwrap_or_else(|| PUBLIC_CLOUD.to_owned()),
            emulator,
            connections,
        })
    }

    /// The container and the account in `container@account.dfs.core.windows.net`.
    fn parse<'a>(&self, bucket: &'a str) -> Option<(&'a str, &'a str)> {
        let (container, host) = bucket.split_once('@')?;
        let (account, service) = host.split_once('.')?;
        let domain = service.strip_prefix("dfs.").or(service.strip_prefix("blob."))?;
        (domain == self.domain).then_some((container, account))
    }
}

fn with_oauth(properties: &mut Properties) -> Result<MicrosoftAzureBuilder> {
    let Some(authority) = take_url(properties, "azure.oauth.endpoint")? else {
        bail!(ConfigurationInvalid, "Property 'azure.oauth.endpoint' is required");
    };
    let mut require = |name: &str| properties.require(&format!("azure.oauth.{name}"));
    Ok(MicrosoftAzureBuilder::new()
        .with_client_secret_authorization(require("client-id")?, require("secret")?, require("tenant-id")?)
        .with_authority_host(authority.origin().ascii_serialization()))
}

/// Catalogs name the token after the account, or after its whole host.
fn credential(account: &str, grant: &Grant) -> Option<AzureCredential> {
    let is_for_account =
        |name: &str| name.strip_prefix("adls.sas-token.")?.split('.').next().map(|name| name == account);
    let (_, token) = grant.iter().find(|(name, _)| is_for_account(name) == Some(true))?;
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = token.trim_start_matches('?').split('&').filter_map(|pair| pair.split_once('='));
    Some(AzureCredential::SASToken(pairs.map(|(name, value)| (decode(name), decode(value))).collect()))
}

impl Cloud for Azure {
    fn schemes(&self) -> &'static [&'static str] {
        &["abfs", "abfss", "wasb", "wasbs"]
    }

    fn switch(&self) -> &'static str {
        SWITCH
    }

    fn is_enabled(&self) -> bool {
        self.enabled
    }

    fn accepts(&self, bucket: &str, grant: &Grant) -> bool {
        self.parse(bucket).and_then(|(_, account)| credential(account, grant)).is_some()
    }

    fn connect(&self, bucket: &str, lease: Option<&Arc<Lease>>) -> Result<Arc<dyn ObjectStore>> {
        let domain = &self.domain;
        let (container, account) = self.parse(bucket).ok_or_else(|| {
            error!(
                NotSupported,
                "An Azure location must start with abfs://CONTAINER@ACCOUNT.dfs.{domain}, unlike {bucket}"
            )
        })?;
        let endpoint = match &self.emulator {
            Some(url) => format!("{}/{account}", url.as_str().trim_end_matches('/')),
            None => format!("https://{account}.blob.{domain}"),
        };
        let mut builder = self.builder.clone().with_account(account).with_container_name(container);
        if let Some(lease) = lease {
            let account = account.to_owned();
            builder = builder.with_credentials(lease.provider(move |grant| credential(&account, grant)));
        }
        let store = builder.with_endpoint(endpoint).with_http_connector(self.connections.with(lease)).build();
        Ok(Arc::new(store.map_err(|cause| misconfigured("Azure Storage", &cause))?))
    }
}

//! The storage credentials that a REST catalog sends with a table.

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use lakegate_connector::TableKind;
use lakegate_storage::{Grant, Storage};
use lakegate_types::{Result, error};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value as Json;

use super::Loaded;
use super::client::{self, Client};
use crate::catalog::Identifier;
use crate::metadata;

#[derive(Deserialize)]
pub(super) struct Credential {
    prefix: String,
    config: Grant,
}

#[derive(Deserialize)]
struct Placement {
    location: String,
    properties: Option<HashMap<String, String>>,
}

/// Where a table's credentials come from.
pub(super) struct Vendor {
    pub(super) client: Arc<Client>,
    pub(super) id: Identifier,
    /// The request that staged the table, which cannot be loaded until it is committed.
    pub(super) staging: Option<Json>,
}

impl Vendor {
    /// Has `storage` use the credentials in `loaded` for the table's files.
    pub(super) fn lease(mut self, storage: &Storage, loaded: &Loaded) -> Result<()> {
        let Ok(table) = serde_json::from_str::<Placement>(loaded.metadata.get()) else { return Ok(()) };
        if let Some(request) = &mut self.staging {
            request["location"] = table.location.as_str().into();
        }
        let (vendor, properties) = (Arc::new(self), table.properties.unwrap_or_default());
        let folders = metadata::folders(&table.location, &properties);
        // A prefix may be as wide as a bucket, and yet its credentials be good for this table alone.
        let prefixes = loaded.credentials().map(|credential| credential.prefix.as_str());
        let further = prefixes.filter(|prefix| !folders.iter().any(|folder| folder.starts_with(prefix)));
        for folder in further.chain(folders.iter().copied()) {
            let (vendor, renewed) = (vendor.clone(), Arc::<str>::from(folder));
            let renewal = Arc::new(move || vendor.clone().renew(renewed.clone()).boxed());
            storage.lease(folder, grant(loaded, folder), renewal)?;
        }
        Ok(())
    }

    async fn renew(self: Arc<Self>, folder: Arc<str>) -> Result<Grant> {
        let gone = || error!(IcebergCatalogError, "Table {} is no longer in its catalog", self.id);
        let url = self.client.relation_url(&self.id, TableKind::Table).await?.ok_or_else(gone)?;
        let loaded = match (self.client.get(&url).await?, &self.staging) {
            (Some(loaded), _) => loaded,
            (None, Some(request)) => {
                let url = self.client.creation_url(&self.id, TableKind::Table).await?;
                client::parse(&self.client.change(Method::POST, url, Some(request.clone())).await?)?
            }
            (None, None) => return Err(gone()),
        };
        Ok(grant(&loaded, &folder))
    }
}

impl Loaded {
    fn credentials(&self) -> impl Iterator<Item = &Credential> {
        self.storage_credentials.iter().flatten()
    }
}

/// As the specification says, the credentials with the longest prefix come before those in the table's `config`.
fn grant(loaded: &Loaded, folder: &str) -> Grant {
    let folder = format!("{folder}/");
    let fitting = loaded.credentials().filter(|credential| folder.starts_with(&credential.prefix));
    let mut grant = loaded.config.clone().unwrap_or_default();
    if let Some(best) = fitting.max_by_key(|credential| credential.prefix.len()) {
        grant.retain(|name, _| !name.contains("token"));
        grant.extend(best.config.clone());
    }
    grant
}

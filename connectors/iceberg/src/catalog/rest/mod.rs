//! Iceberg's REST catalog.

mod client;
mod http;
mod oauth;
mod vended;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use iceberg::spec::{MAIN_BRANCH, TableMetadata, ViewMetadata};
use iceberg::{TableRequirement, TableUpdate, ViewUpdate};
use lakegate_connector::{ConnectorContext, Properties, TableKind};
use lakegate_storage::{Grant, Storage};
use lakegate_types::{ErrorCode, Result, error};
use reqwest::Method;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};
use url::Url;

use self::client::Client;
use self::vended::{Credential, Vendor};
use super::{Catalog, Failure, Identifier, Keeper, Stored};
use crate::metadata::Metadata;

pub(crate) struct Rest {
    client: Arc<Client>,
    storage: Arc<Storage>,
}

/// A table or a view.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Loaded {
    metadata: Box<RawValue>,
    metadata_location: Option<String>,
    config: Option<Grant>,
    storage_credentials: Option<Vec<Credential>>,
}

#[derive(Deserialize)]
struct Namespace {
    properties: Option<HashMap<String, String>>,
}

impl Rest {
    pub(super) fn new(context: &ConnectorContext, properties: &mut Properties) -> Result<Self> {
        let client = Client::new(context, properties)?;
        let warehouse = client.warehouse.as_deref();
        let storage = Storage::new(context, properties, warehouse, ErrorCode::IcebergFilesystemError)?;
        Ok(Self { client: Arc::new(client), storage: Arc::new(storage) })
    }

    async fn post(&self, url: Option<Url>, body: Json) -> Result<(), Failure> {
        self.client.change(Method::POST, url, Some(body)).await.map(drop)
    }

    /// `staging` is the request that `loaded` answers, if it staged a table.
    fn stored(&self, id: &Identifier, loaded: Loaded, staging: Option<Json>) -> Result<Stored> {
        let file = loaded.metadata_location.clone().filter(|_| staging.is_none());
        if self.client.vended_credentials {
            Vendor { client: self.client.clone(), id: id.clone(), staging }.lease(&self.storage, &loaded)?;
        }
        Ok(Stored { json: Box::<str>::from(loaded.metadata).into_string().into(), file })
    }

    /// The server's own draft of a new table, which nobody sees before its commit. It chooses any location not given.
    pub(crate) async fn stage_table(&self, id: &Identifier, draft: &TableMetadata) -> Result<Stored, Failure> {
        let mut properties = draft.properties().clone();
        properties.insert("format-version".to_owned(), (draft.format_version() as u8).to_string());
        let mut body = json!({
            "name": id.name,
            "schema": draft.current_schema(),
            "partition-spec": draft.default_partition_spec(),
            "write-order": draft.default_sort_order(),
            "stage-create": true,
            "properties": properties,
        });
        if !draft.location().is_empty() {
            body["location"] = draft.location().into();
        }
        let url = self.client.creation_url(id, TableKind::Table).await?;
        let loaded = client::parse(&self.client.change(Method::POST, url, Some(body.clone())).await?)?;
        Ok(self.stored(id, loaded, Some(body))?)
    }

    /// The server applies `updates` only if all that they may depend on is still as in `base`.
    pub(crate) async fn commit_table(
        &self,
        id: &Identifier,
        base: Option<&Metadata>,
        next: &TableMetadata,
        updates: &[TableUpdate],
    ) -> Result<(), Failure> {
        let requirements = base.map_or(vec![TableRequirement::NotExist], requirements);
        let mut updates = updates.to_vec();
        if let Some(base) = base {
            updates.iter_mut().for_each(|update| name_reused_id(update, base, next));
        }
        let body = json!({ "identifier": self.identifier(id), "requirements": requirements, "updates": updates });
        self.post(self.client.relation_url(id, TableKind::Table).await?, body).await
    }

    pub(crate) async fn register(&self, id: &Identifier, file: &str) -> Result<(), Failure> {
        let url = self.client.namespace_url(&id.namespace, &["register"]).await?;
        self.post(url, json!({ "name": id.name, "metadata-location": file })).await
    }

    /// With `purge`, the server also removes a table's files.
    pub(crate) async fn remove(&self, id: &Identifier, kind: TableKind, purge: bool) -> Result<()> {
        let mut url = self.client.relation_url(id, kind).await?;
        if let Some(url) = url.as_mut().filter(|_| purge && kind == TableKind::Table) {
            url.set_query(Some("purgeRequested=true"));
        }
        self.client.change(Method::DELETE, url, None).await?;
        Ok(())
    }

    pub(crate) async fn create_view(&self, id: &Identifier, view: &ViewMetadata) -> Result<(), Failure> {
        let mut body = json!({
            "name": id.name,
            "schema": view.current_schema(),
            "view-version": view.current_version(),
            "properties": view.properties(),
        });
        if !view.location().is_empty() {
            body["location"] = view.location().into();
        }
        self.post(self.client.creation_url(id, TableKind::View).await?, body).await
    }

    pub(crate) async fn commit_view(
        &self,
        id: &Identifier,
        base: &ViewMetadata,
        next: &ViewMetadata,
        mut updates: Vec<ViewUpdate>,
    ) -> Result<(), Failure> {
        updates.iter_mut().for_each(|update| name_reused_view_id(update, base, next));
        let requirements = json!([{ "type": "assert-view-uuid", "uuid": base.uuid().to_string() }]);
        let body = json!({ "identifier": self.identifier(id), "requirements": requirements, "updates": updates });
        self.post(self.client.relation_url(id, TableKind::View).await?, body).await
    }

    fn identifier(&self, id: &Identifier) -> Json {
        json!({ "namespace": self.client.levels(&id.namespace), "name": id.name })
    }
}

/// The crate writes "the one last added" even where adding found an equal one in `base`, and servers refuse that.
fn name_reused_id(update: &mut TableUpdate, base: &TableMetadata, next: &TableMetadata) {
    let (schema, spec, order) =
        (next.current_schema_id(), next.default_partition_spec_id(), next.default_sort_order_id());
    match update {
        TableUpdate::SetCurrentSchema { schema_id } if base.schema_by_id(schema).is_some() => *schema_id = schema,
        TableUpdate::SetDefaultSpec { spec_id } if base.partition_spec_by_id(spec).is_some() => *spec_id = spec,
        TableUpdate::SetDefaultSortOrder { sort_order_id } if base.sort_order_by_id(order).is_some() => {
            *sort_order_id = order;
        }
        _ => {}
    }
}

/// As [`name_reused_id`] does for a table.
fn name_reused_view_id(update: &mut ViewUpdate, base: &ViewMetadata, next: &ViewMetadata) {
    let (schema, version) = (next.current_version().schema_id(), next.current_version_id());
    match update {
        ViewUpdate::AddViewVersion { view_version } if base.schema_by_id(schema).is_some() => {
            *view_version = view_version.clone().with_schema_id(schema);
        }
        ViewUpdate::SetCurrentViewVersion { view_version_id } if base.version_by_id(version).is_some() => {
            *view_version_id = version;
        }
        _ => {}
    }
}

fn requirements(base: &Metadata) -> Vec<TableRequirement> {
    let others = base.refs.iter().filter(|(name, _)| *name != MAIN_BRANCH);
    let refs = others.map(|(name, reference)| (name.as_str(), Some(reference.snapshot_id)));
    let refs = refs.chain([(MAIN_BRANCH, base.current_snapshot_id())]);
    let refs = refs.map(|(name, snapshot_id)| TableRequirement::RefSnapshotIdMatch { r#ref: name.into(), snapshot_id });
    refs.chain([
        TableRequirement::UuidMatch { uuid: base.uuid() },
        TableRequirement::CurrentSchemaIdMatch { current_schema_id: base.current_schema_id() },
        TableRequirement::LastAssignedFieldIdMatch { last_assigned_field_id: base.last_column_id() },
        TableRequirement::DefaultSpecIdMatch { default_spec_id: base.default_partition_spec_id() },
        TableRequirement::LastAssignedPartitionIdMatch { last_assigned_partition_id: base.last_partition_id() },
        TableRequirement::DefaultSortOrderIdMatch { default_sort_order_id: base.default_sort_order_id() },
    ])
    .collect()
}

#[async_trait]
impl Catalog for Rest {
    fn storage(&self) -> &Arc<Storage> {
        &self.storage
    }

    fn keeper(&self) -> Keeper<'_> {
        Keeper::Service(self)
    }

    async fn namespaces(&self) -> Result<Vec<String>> {
        self.client.namespaces().await
    }

    async fn namespace_properties(&self, namespace: &str) -> Result<Option<HashMap<String, String>>> {
        let Some(url) = self.client.namespace_url(namespace, &[]).await? else { return Ok(None) };
        Ok(self.client.get::<Namespace>(&url).await?.map(|namespace| namespace.properties.unwrap_or_default()))
    }

    async fn create_namespace(&self, namespace: &str, location: Option<&str>) -> Result<(), Failure> {
        if self.client.levels(namespace).iter().any(|level| level.contains('.')) {
            return Err(error!(NotSupported, "Nested namespace is not enabled for this catalog").into());
        }
        let url = self.client.namespace_url(namespace, &[]).await?.and(self.client.url(&["namespaces"]).await?);
        let properties: HashMap<_, _> = location.map(|location| ("location", location)).into_iter().collect();
        self.post(url, json!({ "namespace": self.client.levels(namespace), "properties": properties })).await
    }

    async fn drop_namespace(&self, namespace: &str) -> Result<(), Failure> {
        self.client.change(Method::DELETE, self.client.namespace_url(namespace, &[]).await?, None).await.map(drop)
    }

    async fn list(&self, namespace: &str, kind: TableKind) -> Result<Vec<String>> {
        self.client.list(namespace, kind).await
    }

    async fn load(&self, id: &Identifier, kind: TableKind) -> Result<Option<Stored>> {
        let Some(url) = self.client.relation_url(id, kind).await? else { return Ok(None) };
        self.client.get(&url).await?.map(|loaded| self.stored(id, loaded, None)).transpose()
    }

    async fn rename(&self, id: &Identifier, kind: TableKind, to: &Identifier) -> Result<(), Failure> {
        let url = match self.client.relation_url(to, kind).await?.and(self.client.collection(kind).await?) {
            Some(collection) => self.client.url(&[collection, "rename"]).await?,
            None => None,
        };
        self.post(url, json!({ "source": self.identifier(id), "destination": self.identifier(to) })).await
    }
}

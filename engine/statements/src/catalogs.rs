//! The catalogs that a server has.

use std::collections::BTreeMap;
use std::sync::Arc;

use lakegate_connector::Connector;
use lakegate_types::{Error, Result, bail, error};
use parking_lot::RwLock;

pub(crate) const SYSTEM: &str = "system";

pub(crate) struct Catalog {
    pub(crate) name: String,
    pub(crate) connector_name: String,
    pub(crate) backing: Backing,
}

pub(crate) enum Backing {
    /// The engine's own tables.
    System,
    Connector(Arc<dyn Connector>),
    Broken(Error),
}

/// The catalogs at one moment, by name. A statement keeps one, so its connectors outlive any change to the registry.
pub(crate) type Snapshot = Arc<BTreeMap<String, Arc<Catalog>>>;

pub struct Catalogs(RwLock<Snapshot>);

impl Catalogs {
    pub(crate) fn new() -> Self {
        let system = Catalog { name: SYSTEM.into(), connector_name: SYSTEM.into(), backing: Backing::System };
        Self(RwLock::new(Arc::new(BTreeMap::from([(SYSTEM.into(), Arc::new(system))]))))
    }

    /// Adds a catalog under a lower-case name. One whose connector could not be made reports that to its queries.
    pub fn add(&self, name: &str, connector_name: &str, connector: Result<Arc<dyn Connector>>) -> Result<()> {
        let backing = connector.map_or_else(
            |cause| Backing::Broken(error!(CatalogUnavailable, "Catalog '{name}' failed to start: {cause}")),
            Backing::Connector,
        );
        let mut catalogs = self.0.write();
        if catalogs.contains_key(name) {
            bail!(AlreadyExists, "Catalog '{name}' already exists");
        }
        let catalog = Catalog { name: name.into(), connector_name: connector_name.into(), backing };
        Arc::make_mut(&mut catalogs).insert(name.into(), Arc::new(catalog));
        Ok(())
    }

    pub fn names(&self) -> Vec<String> {
        self.0.read().keys().cloned().collect()
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        self.0.read().clone()
    }
}

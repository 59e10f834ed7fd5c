//! The catalogs in `etc/catalog`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use lakegate_connector::Properties;
use lakegate_engine::Catalogs;
use lakegate_types::Result;

use super::file::{in_file, read_settings};
use crate::connectors::{self, ICEBERG, LAKE, TPCH};

pub(crate) struct CatalogFiles {
    pub(super) folder: PathBuf,
    pub(super) disabled: Vec<String>,
}

/// Adds a catalog for each file, and `tpch` and `lake` unless one has their name. A faulty file breaks only its own
/// catalog.
pub(crate) fn add_catalogs(files: &CatalogFiles, data: &Path, catalogs: &Catalogs) -> Result<()> {
    for path in properties_files(&files.folder).map_err(|cause| in_file(files.folder.display(), &cause))? {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        if files.disabled.contains(&name) {
            continue;
        }
        let origin = path.display().to_string();
        let mut connector_name = String::new();
        let connector = read_settings(&path, &[]).and_then(|settings| {
            let mut properties = Properties::new(settings);
            connector_name = properties.require("connector.name").map_err(|cause| in_file(&origin, &cause))?;
            connectors::create(&name, &connector_name, properties, &origin)
        });
        if let Err(cause) = &connector {
            tracing::error!("Catalog '{name}' failed to start: {cause}");
        }
        if let Err(cause) = catalogs.add(&name, &connector_name, connector) {
            tracing::error!("{origin} is not loaded: {cause}");
        }
    }
    let is_free = |built_in: &str| !catalogs.names().iter().chain(&files.disabled).any(|name| name == built_in);
    if is_free(LAKE) {
        catalogs.add(LAKE, ICEBERG, connectors::lake(data))?;
    }
    if is_free(TPCH) {
        catalogs.add(TPCH, TPCH, connectors::create(TPCH, TPCH, Properties::default(), TPCH))?;
    }
    Ok(())
}

fn properties_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    if !folder.try_exists()? {
        return Ok(Vec::new());
    }
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    // Editors and archivers leave hidden copies, such as `._mysql.properties`.
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "properties") && !is_hidden(path));
    paths.sort();
    Ok(paths)
}

//! The built-in catalog's folder: a JDBC catalog on SQLite, with its tables' files beside it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lakegate_connector::create_folder;
use lakegate_storage::Storage;
use lakegate_types::{Result, bail, error};
use sqlx::{AnyConnection, Executor, Row};

use super::database::{Access, connect, open_sqlite};

/// The catalog's name within its database, which other engines must give too.
pub(super) const NAME: &str = "lake";

/// Of the folder's layout, kept as the database's `user_version`.
const FORMAT_VERSION: i64 = 1;

/// Iceberg's own two tables, and one of ours. A process that comes second changes nothing.
const SET_UP: &str = "
    CREATE TABLE IF NOT EXISTS iceberg_tables (
        catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
        metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
        PRIMARY KEY (catalog_name, table_namespace, table_name));
    CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
        catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL,
        property_key VARCHAR(255), property_value VARCHAR(1000),
        PRIMARY KEY (catalog_name, namespace, property_key));
    CREATE TABLE IF NOT EXISTS lakegate_folders (path TEXT NOT NULL PRIMARY KEY);
    INSERT OR IGNORE INTO iceberg_namespace_properties
        SELECT 'lake', 'default', 'exists', 'true' FROM pragma_user_version WHERE user_version = 0;";

pub(super) struct Lake {
    /// Absolute, as it goes into Iceberg's metadata.
    folder: String,
    storage: Arc<Storage>,
}

impl Lake {
    pub(super) fn new(data: &Path, storage: Arc<Storage>) -> Result<Self> {
        let folder = resolved(&data.join(NAME)).and_then(|folder| folder.into_os_string().into_string().ok());
        let unusable =
            || error!(ConfigurationInvalid, "The data folder {} has no absolute path in UTF-8", data.display());
        Ok(Self { folder: folder.ok_or_else(unusable)?, storage })
    }

    pub(super) fn database(&self) -> String {
        format!("{}/catalog.db", self.folder)
    }

    pub(super) fn warehouse(&self) -> String {
        format!("file://{}/warehouse", self.folder)
    }

    /// Until the first write there is no database, and a read is answered by a new one in memory.
    pub(super) async fn open(&self, access: Access) -> Result<AnyConnection> {
        match self.open_at_version(access).await {
            Ok((connection, FORMAT_VERSION)) => Ok(connection),
            Ok((_, version)) => bail!(
                NotSupported,
                "{} has format version {version}, and this Lakegate knows only version {FORMAT_VERSION}. \
                 Use the newer release that wrote it",
                self.folder
            ),
            Err(cause) => bail!(IcebergCatalogError, "Cannot open the catalog in {}: {cause}", self.folder),
        }
    }

    async fn open_at_version(&self, access: Access) -> sqlx::Result<(AnyConnection, i64)> {
        let file = self.database();
        let mut connection = match access {
            Access::Read if !Path::new(&file).try_exists()? => connect("sqlite::memory:").await?,
            Access::Read => open_sqlite(&file, false).await?,
            Access::Write => {
                create_folder(Path::new(&self.folder))?;
                open_sqlite(&file, true).await?
            }
        };
        let version = connection.fetch_one("PRAGMA user_version").await?.try_get(0)?;
        match version {
            0 => set_up(&mut connection).await?,
            FORMAT_VERSION => {}
            _ => return Ok((connection, version)),
        }
        self.follow_moves(&mut connection, access == Access::Write || version == 0).await?;
        Ok((connection, FORMAT_VERSION))
    }

    /// Iceberg's metadata holds absolute paths, so the database lists every path at which this folder was written.
    /// They all mean this folder, and never what may still be there.
    async fn follow_moves(&self, connection: &mut AnyConnection, is_writing: bool) -> sqlx::Result<()> {
        let rows = connection.fetch_all("SELECT path FROM lakegate_folders").await?;
        let paths: Vec<String> = rows.iter().map(|row| row.try_get(0)).collect::<sqlx::Result<_>>()?;
        if is_writing && !paths.contains(&self.folder) {
            let insert = sqlx::query("INSERT OR IGNORE INTO lakegate_folders VALUES ($1)").bind(self.folder.as_str());
            insert.execute(connection).await?;
        }
        self.storage.redirect(paths.into_iter().map(PathBuf::from).collect(), self.folder.clone().into());
        Ok(())
    }
}

async fn set_up(connection: &mut AnyConnection) -> sqlx::Result<()> {
    connection.execute("BEGIN IMMEDIATE").await?;
    connection.execute(SET_UP).await?;
    // Another engine may have come first, with the version of Iceberg's table that has no views.
    let typed = "SELECT 1 FROM pragma_table_info('iceberg_tables') WHERE name = 'iceberg_type'";
    if connection.fetch_all(typed).await?.is_empty() {
        connection.execute("ALTER TABLE iceberg_tables ADD COLUMN iceberg_type VARCHAR(5)").await?;
    }
    connection.execute(format!("PRAGMA user_version = {FORMAT_VERSION}; COMMIT").as_str()).await.map(drop)
}

/// Without links or `..`, as far as `path` exists yet.
fn resolved(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    path.ancestors().find_map(|above| {
        let mut resolved = above.canonicalize().ok()?;
        resolved.extend(path.strip_prefix(above).ok()?);
        Some(resolved)
    })
}

//! The catalog's storage, as the `iceberg` crate asks for it.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use iceberg::io::{
    self, FileIO, FileIOBuilder, FileMetadata, FileRead, FileWrite, InputFile, OutputFile, StorageConfig,
    StorageFactory,
};
use iceberg::{Error, ErrorKind, Result};
use lakegate_storage::Storage;
use serde::{Deserialize, Serialize};

/// Errors from storage come out as the source of the crate's error.
pub(crate) fn file_io(storage: &Arc<Storage>) -> FileIO {
    FileIOBuilder::new(Arc::new(CatalogStorage { storage: Some(storage.clone()) })).build()
}

/// It reads whole files, which is all that metadata needs. The traits demand serialization, which must not carry
/// credentials, so a deserialized copy reads nothing.
#[derive(Clone, Serialize, Deserialize)]
struct CatalogStorage {
    #[serde(skip)]
    storage: Option<Arc<Storage>>,
}

impl fmt::Debug for CatalogStorage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CatalogStorage")
    }
}

fn unsupported(path: &str) -> Error {
    Error::new(ErrorKind::FeatureUnsupported, format!("This storage only reads whole files: {path}"))
}

#[typetag::serde]
impl StorageFactory for CatalogStorage {
    fn build(&self, _: &StorageConfig) -> Result<Arc<dyn io::Storage>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
#[typetag::serde]
impl io::Storage for CatalogStorage {
    async fn read(&self, path: &str) -> Result<Bytes> {
        let bytes = self.storage.as_ref().ok_or_else(|| unsupported(path))?.read(path).await;
        bytes.map_err(|cause| Error::new(ErrorKind::Unexpected, "Cannot read a file").with_source(cause))
    }

    fn new_input(&self, path: &str) -> Result<InputFile> {
        Ok(InputFile::new(Arc::new(self.clone()), path.to_owned()))
    }

    async fn exists(&self, path: &str) -> Result<bool> {
        Err(unsupported(path))
    }

    async fn metadata(&self, path: &str) -> Result<FileMetadata> {
        Err(unsupported(path))
    }

    async fn reader(&self, path: &str) -> Result<Box<dyn FileRead>> {
        Err(unsupported(path))
    }

    async fn write(&self, path: &str, _: Bytes) -> Result<()> {
        Err(unsupported(path))
    }

    async fn writer(&self, path: &str) -> Result<Box<dyn FileWrite>> {
        Err(unsupported(path))
    }

    async fn delete(&self, path: &str) -> Result<()> {
        Err(unsupported(path))
    }

    async fn delete_prefix(&self, path: &str) -> Result<()> {
        Err(unsupported(path))
    }

    async fn delete_stream(&self, _: BoxStream<'static, String>) -> Result<()> {
        Err(unsupported("several"))
    }

    fn new_output(&self, path: &str) -> Result<OutputFile> {
        Err(unsupported(path))
    }
}

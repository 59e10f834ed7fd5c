//! Puffin files, which hold sketches and deletion vectors.

use std::collections::HashMap;

use bytes::Bytes;
use iceberg::puffin::{Blob, CREATED_BY_PROPERTY, CompressionCodec, PuffinReader, PuffinWriter};
use lakegate_types::{Result, error};

use super::memory;

/// Where the first blob starts. Each of the others follows the one before, and the footer follows the last.
pub(super) const HEADER_BYTES: usize = 4;

/// Blobs are not compressed: hashes do not shrink, and deletion vectors may not be.
pub(super) async fn encode(blobs: Vec<Blob>) -> Result<Bytes> {
    let encoded = async {
        let file = memory::file()?;
        let creator = format!("Lakegate {}", env!("CARGO_PKG_VERSION"));
        let mut writer =
            PuffinWriter::new(&file, HashMap::from([(CREATED_BY_PROPERTY.into(), creator)]), false).await?;
        for blob in blobs {
            writer.add(blob, CompressionCodec::None).await?;
        }
        writer.close().await?;
        file.to_input_file().read().await
    };
    encoded.await.map_err(|cause| error!(GenericInternalError, "Cannot encode a Puffin file: {cause}"))
}

pub(super) async fn decode(bytes: Bytes) -> iceberg::Result<Vec<Blob>> {
    let file = memory::file()?;
    file.write(bytes).await?;
    let reader = PuffinReader::new(file.to_input_file()).await?;
    let mut blobs = Vec::new();
    for blob in reader.file_metadata().await?.blobs() {
        blobs.push(reader.blob(blob).await?);
    }
    Ok(blobs)
}

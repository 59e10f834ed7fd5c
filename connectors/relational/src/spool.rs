//! The rest of a result, in a temporary file that has no name.

use std::fs::File;
use std::io::{BufWriter, Seek};

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use lakegate_types::{Result, error};
use tokio::sync::mpsc::Sender;

pub(crate) struct Spool(StreamWriter<BufWriter<File>>);

impl Spool {
    pub(crate) async fn new(first: RecordBatch) -> Result<Box<Self>> {
        let schema = first.schema();
        let writer = blocking(move || StreamWriter::try_new_buffered(tempfile::tempfile()?, &schema)).await?;
        Box::new(Self(writer)).write(first).await
    }

    pub(crate) async fn write(mut self: Box<Self>, batch: RecordBatch) -> Result<Box<Self>> {
        blocking(move || self.0.write(&batch).map(|()| self)).await
    }

    pub(crate) async fn replay(self, sender: &Sender<RecordBatch>) -> Result<()> {
        let mut reader = blocking(move || {
            let mut file = self.0.into_inner()?.into_inner().map_err(|error| error.into_error())?;
            file.rewind()?;
            StreamReader::try_new_buffered(file, None)
        })
        .await?;
        while let Ok(room) = sender.reserve().await {
            let (batch, rest) = blocking(move || Ok((reader.next().transpose()?, reader))).await?;
            let Some(batch) = batch else { break };
            room.send(batch);
            reader = rest;
        }
        Ok(())
    }
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ArrowError> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await.map_err(|cause| error!(GenericInternalError, "{cause}"))?;
    outcome.map_err(|cause| error!(GenericInsufficientResources, "Cannot keep rows in a temporary file: {cause}"))
}

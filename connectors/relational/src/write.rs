//! Adds rows to a table, new or old, all or nothing.
//!
//! All rows are first encoded and kept aside, and only then is a connection taken. So a write never waits for a scan
//! while it holds one, a statement cannot read its own rows, and the source's locks are held only briefly.

use std::io::{Read, Seek, Write as _};
use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::TryStreamExt;
use lakegate_connector::{BatchStream, ColumnInfo, Write, Written};
use lakegate_types::{Result, arrow_form, error, text};
use parking_lot::Mutex;
use tempfile::SpooledTempFile;

use crate::pool::{Lease, Pool};
use crate::spool::blocking;
use crate::{Cells, Load, RowFormat};

/// A statement's rows end after this many bytes, which is well under MySQL's least default packet size.
const CHUNK_BYTES: usize = 1 << 20;
const BYTES_IN_MEMORY: usize = 8 << 20;

pub(crate) struct RemoteWrite {
    pool: Arc<Pool>,
    format: RowFormat,
    load: Arc<Load>,
    columns: Vec<ColumnInfo>,
    remote_types: Vec<String>,
    /// The session that has the rows.
    loaded: Mutex<Option<Lease>>,
}

impl RemoteWrite {
    /// Each column comes with the source's name for its type.
    pub(crate) fn begin(
        pool: &Arc<Pool>,
        format: RowFormat,
        load: Load,
        columns: Vec<(ColumnInfo, String)>,
    ) -> Arc<dyn Write> {
        let (columns, remote_types) = columns.into_iter().unzip();
        Arc::new(Self {
            pool: pool.clone(),
            format,
            load: load.into(),
            columns,
            remote_types,
            loaded: Mutex::default(),
        })
    }

    /// Adds the batch's rows to `open`, and gives the chunks that this fills.
    fn encode(&self, batch: &RecordBatch, open: &mut String) -> Result<Vec<String>> {
        let columns = self.columns.iter().zip(&self.remote_types).zip(batch.columns());
        let columns = columns.map(|((column, remote_type), array)| Cells::new(&column.ty, remote_type, array));
        let (columns, format, mut full) = (columns.collect::<Result<Vec<_>>>()?, self.format, Vec::new());
        for row in 0..batch.num_rows() {
            open.push_str(if open.is_empty() { "" } else { format.between_rows });
            for (position, cells) in columns.iter().enumerate() {
                open.push_str(if position == 0 { format.before_row } else { format.between_cells });
                if (format.cell)(open, cells, row).is_err() {
                    let (mut value, name) = (String::new(), &self.columns[position].name);
                    _ = text::write_literal(&mut value, cells.ty, &arrow_form::value_at(batch.column(position), row)?);
                    return Err(error!(JdbcError, "Column '{name}' cannot hold {value:.200} at the source"));
                }
            }
            open.push_str(format.after_row);
            if open.len() >= CHUNK_BYTES {
                full.push(std::mem::take(open));
            }
        }
        Ok(full)
    }
}

#[async_trait]
impl Write for RemoteWrite {
    fn columns(&self) -> &[ColumnInfo] {
        &self.columns
    }

    async fn send(&self, mut rows: BatchStream) -> Result<()> {
        let (mut chunks, mut open) = (Chunks::new(), String::new());
        while let Some(batch) = rows.try_next().await? {
            for chunk in self.encode(&batch, &mut open)? {
                chunks = chunks.push(chunk).await?;
            }
        }
        drop(rows);
        if !open.is_empty() {
            chunks = chunks.push(open).await?;
        }
        if !chunks.lengths.is_empty() {
            let lease = self.pool.spawn(|pool| load(pool, self.load.clone(), chunks)).await?;
            *self.loaded.lock() = Some(lease);
        }
        Ok(())
    }

    async fn commit(&self, _: Written) -> Result<()> {
        let (loaded, load) = (self.loaded.lock().take(), self.load.clone());
        let outcome = self.pool.spawn(|pool| commit(pool, load, loaded)).await;
        if self.load.without_rows.is_some() {
            self.pool.cache.forget();
        }
        outcome
    }
}

async fn load(pool: Arc<Pool>, load: Arc<Load>, Chunks { mut file, lengths }: Chunks) -> Result<Lease> {
    let mut lease = pool.lease().await?;
    lease.execute(&load.begin).await?;
    file = blocking(move || Ok(file.rewind().map(|()| file)?)).await?;
    for length in lengths {
        let mut chunk = vec![0; length];
        (file, chunk) = blocking(move || Ok(file.read_exact(&mut chunk).map(|()| (file, chunk))?)).await?;
        pool.watch(lease.session()?.load(&load.target, chunk)).await?;
    }
    if let Some(finish) = &load.finish {
        lease.execute(finish).await?;
    }
    Ok(lease)
}

async fn commit(pool: Arc<Pool>, load: Arc<Load>, loaded: Option<Lease>) -> Result<()> {
    let (mut lease, script) = match (loaded, &load.without_rows) {
        (Some(lease), _) => (lease, &load.commit),
        (None, Some(script)) => (pool.lease().await?, script),
        (None, None) => return Ok(()),
    };
    apply(&mut lease, script).await?;
    if load.leaves_state {
        lease.close()
    } else {
        lease.release()
    }
    Ok(())
}

/// Runs the script that makes a change last.
pub(crate) async fn apply(lease: &mut Lease, script: &str) -> Result<()> {
    match lease.execute(script).await {
        Err(cause) if lease.is_lost().await => Err(error!(
            JdbcError,
            "The source has made either all of the change or none of it, so check before trying again. {}",
            cause.message()
        )),
        outcome => outcome,
    }
}

/// Encoded rows, in memory at first and then in a temporary file that has no name.
struct Chunks {
    file: SpooledTempFile,
    lengths: Vec<usize>,
}

impl Chunks {
    fn new() -> Self {
        Self { file: SpooledTempFile::new(BYTES_IN_MEMORY), lengths: Vec::new() }
    }

    async fn push(mut self, chunk: String) -> Result<Self> {
        self.lengths.push(chunk.len());
        blocking(move || Ok(self.file.write_all(chunk.as_bytes()).map(|()| self)?)).await
    }
}

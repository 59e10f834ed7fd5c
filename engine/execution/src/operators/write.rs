//! The operators between a statement's rows and the table that it changes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Int64Type;
use futures::{StreamExt, TryStreamExt, stream};
use lakegate_connector::{BatchStream, ColumnInfo};
use lakegate_types::{Result, arrow_form, bail};
use lakegate_writer::FileWriter;
use parking_lot::Mutex;
use roaring::RoaringTreemap;

use super::{Operator, Task};

/// What has passed through an [`Intake`].
#[derive(Default)]
pub(crate) struct Changes {
    pub(crate) rows: AtomicU64,
    pub(crate) removed: Mutex<BTreeMap<String, RoaringTreemap>>,
}

/// Notes the rows to remove, and yields the rows to add, checked and followed by their partition keys.
pub(crate) struct Intake {
    pub(crate) columns: Vec<ColumnInfo>,
    pub(crate) files: Option<Arc<FileWriter>>,
    pub(crate) changes: Arc<Changes>,
}

impl Operator for Intake {
    fn run(self: Arc<Self>, task: Task) -> Result<BatchStream> {
        Ok(task.input()?.map(move |batch| self.take(batch?)).boxed())
    }
}

impl Intake {
    fn take(&self, mut batch: RecordBatch) -> Result<RecordBatch> {
        self.changes.rows.fetch_add(batch.num_rows() as u64, Ordering::Relaxed);
        if let Some((added, [adds, paths, positions])) = batch.columns().split_at_checked(self.columns.len()) {
            self.remove(paths, positions)?;
            batch = filter_record_batch(&arrow_form::batch(added.to_vec(), batch.num_rows())?, adds.as_boolean())?;
        }
        for (column, values) in self.columns.iter().zip(batch.columns()) {
            if !column.nullable && values.null_count() > 0 {
                bail!(ConstraintViolation, "NULL value not allowed for NOT NULL column: {}", column.name);
            }
        }
        let keys = self.files.as_ref().map_or(Ok(Vec::new()), |files| files.partition_keys(batch.columns()))?;
        arrow_form::batch([batch.columns(), &keys].concat(), batch.num_rows())
    }

    fn remove(&self, paths: &dyn Array, positions: &dyn Array) -> Result<()> {
        let rows = paths.as_string_view().iter().zip(positions.as_primitive::<Int64Type>().values());
        let rows: Vec<_> = rows.filter_map(|(path, position)| Some((path?, position.cast_unsigned()))).collect();
        let mut removed = self.changes.removed.lock();
        for run in rows.chunk_by(|(left, _), (right, _)| left == right) {
            let positions = removed.entry(run[0].0.to_owned()).or_default();
            if !run.iter().all(|(_, position)| positions.insert(*position)) {
                bail!(MergeTargetRowMultipleMatches, "One MERGE target table row matched more than one source row");
            }
        }
        Ok(())
    }
}

/// Yields no rows.
pub(crate) struct WriteFiles(pub(crate) Arc<FileWriter>);

impl Operator for WriteFiles {
    fn run(self: Arc<Self>, task: Task) -> Result<BatchStream> {
        let (batches, memory) = (task.input()?, task.reserve("the file writer"));
        let written = stream::once(async move { self.0.write(batches, memory).await });
        Ok(written.try_filter_map(async |()| Ok(None)).boxed())
    }
}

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
    /// The positions of the target's rows that have matched, by file and then by clause.
    matched: Mutex<BTreeMap<String, BTreeMap<Option<i64>, RoaringTreemap>>>,
}

impl Changes {
    pub(crate) fn take_removed(&self) -> BTreeMap<String, RoaringTreemap> {
        let files = std::mem::take(&mut *self.matched.lock()).into_iter().filter_map(|(path, mut clauses)| {
            clauses.remove(&None);
            Some((path, clauses.into_values().reduce(|all, more| all | more)?))
        });
        files.collect()
    }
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
        let mut changed = batch.num_rows();
        if let Some((added, [adds, paths, positions, clauses])) = batch.columns().split_at_checked(self.columns.len()) {
            changed -= clauses.null_count();
            self.note_matches(paths, positions, clauses)?;
            batch = filter_record_batch(&arrow_form::batch(added.to_vec(), batch.num_rows())?, adds.as_boolean())?;
        }
        self.changes.rows.fetch_add(changed as u64, Ordering::Relaxed);
        for (column, values) in self.columns.iter().zip(batch.columns()) {
            if !column.nullable && values.null_count() > 0 {
                bail!(ConstraintViolation, "NULL value not allowed for NOT NULL column: {}", column.name);
            }
        }
        let keys = self.files.as_ref().map_or(Ok(Vec::new()), |files| files.partition_keys(batch.columns()))?;
        arrow_form::batch([batch.columns(), &keys].concat(), batch.num_rows())
    }

    /// As in Trino, a row must not match twice with the same clause, or twice with none.
    fn note_matches(&self, paths: &dyn Array, positions: &dyn Array, clauses: &dyn Array) -> Result<()> {
        let matches = positions.as_primitive::<Int64Type>().values().iter().zip(clauses.as_primitive::<Int64Type>());
        let rows: Vec<_> =
            paths.as_string_view().iter().zip(matches).filter_map(|(path, at)| Some((path?, at))).collect();
        let mut matched = self.changes.matched.lock();
        for run in rows.chunk_by(|(left, _), (right, _)| left == right) {
            let file = matched.entry(run[0].0.to_owned()).or_default();
            if !run
                .iter()
                .all(|(_, (position, clause))| file.entry(*clause).or_default().insert(position.cast_unsigned()))
            {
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

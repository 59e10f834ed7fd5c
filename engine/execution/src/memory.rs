//! One query's share of the server's memory budget.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_empty_array};
use arrow::compute::concat;
use arrow::datatypes::SchemaRef;
use datafusion_common::{DataFusionError, Result};
use datafusion_execution::memory_pool::{GreedyMemoryPool, MemoryLimit, MemoryPool, MemoryReservation};
use lakegate_scan::DataCache;

use crate::Progress;

/// Draws on the shared budget, and keeps this query's peak.
pub(crate) struct QueryMemory {
    pub(crate) budget: Arc<GreedyMemoryPool>,
    pub(crate) limit: usize,
    /// It has the part of the budget that queries leave.
    pub(crate) cache: Arc<DataCache>,
    pub(crate) used: AtomicUsize,
    pub(crate) progress: Arc<Progress>,
}

impl QueryMemory {
    fn count(&self, additional: usize) {
        let used = self.used.fetch_add(additional, Relaxed) + additional;
        self.progress.peak_memory.fetch_max(used as u64, Relaxed);
        self.fit_cache();
    }

    fn fit_cache(&self) {
        self.cache.fit(self.limit.saturating_sub(self.budget.reserved()));
    }
}

impl fmt::Debug for QueryMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for QueryMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl MemoryPool for QueryMemory {
    fn name(&self) -> &str {
        "query"
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.budget.grow(reservation, additional);
        self.count(additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.budget.shrink(reservation, shrink);
        self.used.fetch_sub(shrink, Relaxed);
        self.fit_cache();
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        // What can be spilled leaves a third of the budget to what cannot, unless it is too little to matter.
        let must_spill = reservation.consumer().can_spill()
            && reservation.size() + additional > self.limit / 32
            && self.budget.reserved() + additional > self.limit / 3 * 2;
        if must_spill || self.budget.try_grow(reservation, additional).is_err() {
            let megabytes = |bytes: usize| bytes.div_ceil(1 << 20);
            return Err(DataFusionError::ResourcesExhausted(format!(
                "Query exceeded per-node memory limit of {}MB: it holds {}MB, and {} needs {}MB more. \
                 Raise query.max-memory-per-node, or make the query hold fewer rows",
                megabytes(self.limit),
                megabytes(self.reserved()),
                reservation.consumer().name(),
                megabytes(additional),
            )));
        }
        self.count(additional);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.used.load(Relaxed)
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}

/// The batch with buffers of its own for its strings, where it shared much larger ones.
///
/// A string array keeps alive whole pages of its source, which an operator that holds or spills it must not.
pub(crate) fn compact(batch: &RecordBatch) -> lakegate_types::Result<RecordBatch> {
    let columns = batch.columns().iter().map(lakegate_functions::kernel::compact);
    lakegate_types::arrow_form::batch(columns.collect(), batch.num_rows())
}

/// Joins the batches a column at a time, so that only one column is ever held twice.
pub(crate) fn concatenated(batches: Vec<RecordBatch>, schema: &SchemaRef) -> lakegate_types::Result<RecordBatch> {
    let rows = batches.iter().map(RecordBatch::num_rows).sum();
    let mut batches: Vec<_> = batches.into_iter().map(|batch| batch.into_parts().1.into_iter()).collect();
    let columns = schema.fields().iter().map(|field| {
        let parts: Vec<_> = batches.iter_mut().filter_map(Iterator::next).collect();
        let parts: Vec<&dyn Array> = parts.iter().map(AsRef::as_ref).collect();
        if parts.is_empty() { Ok(new_empty_array(field.data_type())) } else { concat(&parts) }
    });
    lakegate_types::arrow_form::batch(columns.collect::<Result<_, _>>()?, rows)
}

/// The bytes in a batch's own rows, although it may be a slice of a larger one.
pub(crate) fn rows_size(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(values_size).sum()
}

pub(crate) fn values_size(column: &ArrayRef) -> usize {
    if let Some(lists) = column.as_list_opt::<i32>() {
        let offsets = lists.value_offsets();
        let (start, end) = (offsets[0] as usize, offsets[lists.len()] as usize);
        return size_of_val(offsets) + values_size(&lists.values().slice(start, end - start));
    }
    match (column.as_string_view_opt(), column.as_binary_view_opt()) {
        (Some(text), _) => 16 * text.len() + text.total_buffer_bytes_used(),
        (_, Some(bytes)) => 16 * bytes.len() + bytes.total_buffer_bytes_used(),
        _ if let Some(rows) = column.as_struct_opt() => rows.columns().iter().map(values_size).sum(),
        _ => column.data_type().primitive_width().map_or(column.len() / 8, |width| width * column.len()),
    }
}

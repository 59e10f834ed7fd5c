//! Turns grouping sets into plain grouping.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use futures::StreamExt;
use lakegate_connector::BatchStream;
use lakegate_types::{Result, arrow_form};

use super::{Operator, Task};

/// Repeats each row for each set, with NULL for the keys outside the set, and adds two columns: the set's index,
/// and whether the row is real. An empty set has a group even without input, so it gets one row that is not.
pub(crate) struct ExpandSets {
    /// The keys are this many of the input's first columns.
    pub(crate) keys: usize,
    pub(crate) sets: Vec<Vec<usize>>,
    pub(crate) input: SchemaRef,
}

impl ExpandSets {
    fn expand(&self, columns: &[ArrayRef], rows: usize, index: usize, real: bool) -> Result<RecordBatch> {
        let mut expanded = columns.to_vec();
        for (position, key) in expanded.iter_mut().enumerate().take(self.keys) {
            if !self.sets[index].contains(&position) {
                *key = new_null_array(key.data_type(), rows);
            }
        }
        let real = if real { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) };
        expanded.push(Arc::new(Int64Array::from_value(index as i64, rows)));
        expanded.push(Arc::new(BooleanArray::new(real, None)));
        arrow_form::batch(expanded, rows)
    }
}

impl Operator for ExpandSets {
    fn run(self: Arc<Self>, task: Task) -> Result<BatchStream> {
        let input = task.input()?;
        let batches = async_stream::try_stream! {
            for await batch in input {
                let batch = batch?;
                for index in 0..self.sets.len() {
                    yield self.expand(batch.columns(), batch.num_rows(), index, true)?;
                }
            }
            let nulls: Vec<_> = self.input.fields().iter().map(|field| new_null_array(field.data_type(), 1)).collect();
            for (index, set) in self.sets.iter().enumerate() {
                if set.is_empty() && task.partition == 0 {
                    yield self.expand(&nulls, 1, index, false)?;
                }
            }
        };
        Ok(batches.boxed())
    }
}

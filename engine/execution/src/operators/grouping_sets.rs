//! Turns grouping sets into plain grouping.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, new_null_array};
use arrow::datatypes::DataType;
use futures::StreamExt;
use lakegate_connector::BatchStream;
use lakegate_types::{Result, arrow_form};

use super::{Operator, Task, slices};

/// Repeats the states of the finest groups for each set, with NULL for the keys outside the set, and adds the set's
/// index as a last key.
pub(crate) struct ExpandSets {
    pub(crate) keys: Vec<DataType>,
    pub(crate) sets: Vec<Vec<usize>>,
    /// One row. An empty set has a group even without input.
    pub(crate) empty_states: Vec<ArrayRef>,
}

impl ExpandSets {
    fn expand(&self, index: usize, keys: &[ArrayRef], states: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
        let key = |(position, form): (usize, &DataType)| match self.sets[index].contains(&position) {
            true => keys[position].clone(),
            false => new_null_array(form, rows),
        };
        let index: ArrayRef = Arc::new(Int64Array::from_value(index as i64, rows));
        arrow_form::batch(self.keys.iter().enumerate().map(key).chain([index]).chain(states.to_vec()).collect(), rows)
    }
}

impl Operator for ExpandSets {
    fn run(self: Arc<Self>, task: Task) -> Result<BatchStream> {
        let input = task.input()?;
        let batches = async_stream::try_stream! {
            for await batch in input {
                for batch in slices(batch?) {
                    let (keys, states) = batch.columns().split_at(self.keys.len());
                    for index in 0..self.sets.len() {
                        yield self.expand(index, keys, states, batch.num_rows())?;
                    }
                }
            }
            for (index, set) in self.sets.iter().enumerate() {
                if set.is_empty() && task.partition == 0 {
                    yield self.expand(index, &[], &self.empty_states, 1)?;
                }
            }
        };
        Ok(batches.boxed())
    }
}

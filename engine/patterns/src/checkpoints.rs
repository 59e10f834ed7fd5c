//! Saves the states of a condition's aggregates along a long path, so that one test does not read all of it.

use arrow::array::{Array, ArrayRef};
use lakegate_types::Result;

use crate::formula::{Aggregate, Input};
use crate::labelling::Labelling;
use crate::search::Work;

/// How many aggregated rows lie between checkpoints.
pub(crate) const INTERVAL: usize = 64;

struct Checkpoint {
    last_step: usize,
    state: Vec<ArrayRef>,
}

/// One aggregate's state after each [`INTERVAL`] rows.
#[derive(Default)]
pub(crate) struct Checkpoints(Vec<Checkpoint>);

impl Checkpoints {
    /// Says that the path has been cut to `length` steps.
    pub(crate) fn retreat(&mut self, length: usize) {
        while self.0.pop_if(|checkpoint| checkpoint.last_step >= length).is_some() {}
    }

    /// The aggregate over the whole path, as an array of one value.
    pub(crate) fn result(
        &mut self,
        aggregate: &Aggregate,
        input: &Input<'_>,
        path: &Labelling,
        work: &mut Work,
    ) -> Result<ArrayRef> {
        let mut members = &path.members(aggregate.rows.set)[self.0.len() * INTERVAL..];
        loop {
            let (added, later) = members.split_at(members.len().min(INTERVAL));
            let earlier = self.0.last().map(|checkpoint| checkpoint.state.as_slice());
            let state_bytes: usize = earlier.into_iter().flatten().map(Array::get_buffer_memory_size).sum();
            work.add(100 + added.len() + state_bytes / 8);
            let so_far = aggregate.function.extend(earlier, &aggregate.arguments(input, path, added)?)?;
            if later.is_empty() {
                return so_far.result();
            }
            self.0.push(Checkpoint { last_step: added[INTERVAL - 1], state: so_far.state()? });
            members = later;
        }
    }
}

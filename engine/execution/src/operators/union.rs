//! `UNION ALL`.

use std::sync::Arc;

use datafusion_physical_plan::ExecutionPlanProperties;
use futures::{StreamExt, TryStreamExt, stream};
use lakegate_connector::BatchStream;
use lakegate_types::Result;

use super::{Operator, Task};

/// Reads its inputs one after another, so that a union of many tables does not open them all at once.
pub(crate) struct Union;

impl Operator for Union {
    fn run(self: Arc<Self>, task: Task) -> Result<BatchStream> {
        let partitions = task.inputs.iter().map(|input| input.output_partitioning().partition_count());
        let inputs: Vec<_> = partitions.enumerate().filter(|(_, count)| task.partition < *count).collect();
        Ok(stream::iter(inputs).map(move |(input, _)| task.read(input, task.partition)).try_flatten().boxed())
    }
}

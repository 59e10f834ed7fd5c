//! `UNION ALL`.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use lakegate_connector::BatchStream;
use lakegate_types::Result;

use super::{Operator, Task};

/// Reads its inputs one after another, so that a union of many tables does not open them all at once.
pub(crate) struct Union;

impl Operator for Union {
    fn run(self: Arc<Self>, task: Task) -> Result<BatchStream> {
        let inputs: Vec<_> = (0..task.inputs.len()).filter(|input| task.partition < task.partitions(*input)).collect();
        Ok(stream::iter(inputs).map(move |input| task.read(input, task.partition)).try_flatten().boxed())
    }
}

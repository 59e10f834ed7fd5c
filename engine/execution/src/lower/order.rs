//! Sorts and windows.

use std::sync::Arc;

use arrow::compute::SortOptions;
use datafusion_physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::sorts::sort::SortExec;
use datafusion_physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use lakegate_aggregates::WindowEvaluator;
use lakegate_plan::{Column, Expr, SortKey, WindowCall};
use lakegate_types::Result;

use super::{Lowering, Relation, Slot, Wanted, equality_key, order_key};
use crate::operators::Partitioned;

/// Above this many rows, a full sort is faster than a heap of the best so far, and it can spill.
const MOST_HEAP_ROWS: usize = 100_000;

impl Lowering<'_> {
    /// Sorts into one partition. Rows after the first `fetch` may be left out.
    pub(super) fn sort(
        &self,
        input: Relation,
        keys: &[SortKey],
        fetch: Option<usize>,
        wanted: &Wanted,
    ) -> Result<Relation> {
        let (input, positions) = self.with_keys(input, wanted, keys.iter().map(order_key).collect())?;
        let fetch = fetch.filter(|rows| (1..=MOST_HEAP_ROWS).contains(rows));
        let input = if fetch.is_some() { input } else { input.compacted() };
        let Some(ordering) = ordering(&input, &positions, keys.iter().map(options)) else {
            return Ok(input.gathered());
        };
        let merges = input.partitions() > 1;
        let mut exec = sort_partitions(input.exec, ordering.clone(), fetch);
        if merges {
            exec = Arc::new(SortPreservingMergeExec::new(ordering, exec).with_fetch(fetch));
        }
        Ok(Relation { exec, slots: input.slots })
    }

    pub(super) fn window(
        &self,
        input: Relation,
        partition_by: &[Expr],
        order_by: &[SortKey],
        calls: &[(Column, WindowCall)],
        read: &Wanted,
    ) -> Result<Relation> {
        let (input, partition_keys) = self.sorted_partitions(input, partition_by, order_by, read)?;
        let function = WindowEvaluator::new(order_by, calls, &input.layout(), self.environment)?;
        let slots = input.slots.iter().cloned().chain(calls.iter().map(|(column, _)| Slot::from(column))).collect();
        Ok(input.then(Partitioned { partition_keys, function }, slots))
    }

    /// Brings each partition's rows together, in order, and says where the partition keys are.
    pub(super) fn sorted_partitions(
        &self,
        input: Relation,
        partition_by: &[Expr],
        order_by: &[SortKey],
        read: &Wanted,
    ) -> Result<(Relation, Vec<usize>)> {
        let keys = partition_by.iter().map(equality_key).chain(order_by.iter().map(order_key));
        let (input, positions) = self.with_keys(input, read, keys.collect())?;
        let partition_keys = positions[..partition_by.len()].to_vec();
        let mut input = input.compacted();
        let merges = partition_keys.is_empty() && input.partitions() > 1;
        if !partition_keys.is_empty() && input.partitions() > 1 {
            input = input.partitioned(partition_keys.iter().copied(), self.settings.threads)?;
        }
        let directions = partition_by.iter().map(|_| SortOptions::default()).chain(order_by.iter().map(options));
        match ordering(&input, &positions, directions) {
            Some(ordering) => {
                input.exec = sort_partitions(input.exec, ordering.clone(), None);
                if merges {
                    input.exec = Arc::new(SortPreservingMergeExec::new(ordering, input.exec));
                }
            }
            None => input = input.gathered(),
        }
        Ok((input, partition_keys))
    }
}

fn options(key: &SortKey) -> SortOptions {
    SortOptions { descending: key.descending, nulls_first: key.nulls_first }
}

fn ordering(input: &Relation, keys: &[usize], options: impl Iterator<Item = SortOptions>) -> Option<LexOrdering> {
    LexOrdering::new(keys.iter().zip(options).map(|(key, options)| PhysicalSortExpr::new(input.column(*key), options)))
}

fn sort_partitions(
    input: Arc<dyn ExecutionPlan>,
    ordering: LexOrdering,
    fetch: Option<usize>,
) -> Arc<dyn ExecutionPlan> {
    Arc::new(SortExec::new(ordering, input).with_preserve_partitioning(true).with_fetch(fetch))
}

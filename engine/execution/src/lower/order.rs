//! Sorts and windows.

use std::sync::Arc;

use arrow::compute::SortOptions;
use datafusion_physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion_physical_plan::sorts::sort::SortExec;
use datafusion_physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use lakegate_aggregates::WindowEvaluator;
use lakegate_plan::{Column, Expr, SortKey, WindowCall};
use lakegate_types::Result;

use super::{Lowering, Relation, Slot, Wanted, equality_key, order_key};
use crate::operators::{Partitioned, Sort};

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
        Ok(merged(input, positions.into_iter().zip(keys.iter().map(options)).collect(), fetch))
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
        let (mut input, positions) = self.with_keys(input, read, keys.collect())?;
        let partition_keys = positions[..partition_by.len()].to_vec();
        let directions = partition_by.iter().map(|_| SortOptions::default()).chain(order_by.iter().map(options));
        let keys = positions.into_iter().zip(directions).collect();
        if partition_keys.is_empty() {
            return Ok((merged(input, keys, None), partition_keys));
        }
        if input.partitions() > 1 {
            input = input.partitioned(partition_keys.iter().copied(), self.settings.threads)?;
        }
        Ok((sorted(input, keys, None).0, partition_keys))
    }
}

fn options(key: &SortKey) -> SortOptions {
    SortOptions { descending: key.descending, nulls_first: key.nulls_first }
}

type Keys = Vec<(usize, SortOptions)>;

/// Sorts each partition, and gives the order, unless there are no keys.
fn sorted(input: Relation, keys: Keys, fetch: Option<usize>) -> (Relation, Option<LexOrdering>) {
    let exprs = keys.iter().map(|(position, options)| PhysicalSortExpr::new(input.column(*position), *options));
    let Some(ordering) = LexOrdering::new(exprs) else { return (input, None) };
    let slots = input.slots.clone();
    let rows = if fetch.is_some() {
        let best = SortExec::new(ordering.clone(), input.exec).with_preserve_partitioning(true).with_fetch(fetch);
        Relation { exec: Arc::new(best), slots }
    } else {
        input.then(Sort { keys, ordering: ordering.clone(), schema: Slot::schema(&slots) }, slots)
    };
    (rows, Some(ordering))
}

/// Sorts into one partition.
fn merged(input: Relation, keys: Keys, fetch: Option<usize>) -> Relation {
    match sorted(input, keys, fetch) {
        (rows, Some(ordering)) if rows.partitions() > 1 => Relation {
            exec: Arc::new(SortPreservingMergeExec::new(ordering, rows.exec).with_fetch(fetch)),
            slots: rows.slots,
        },
        (rows, _) => rows.gathered(),
    }
}

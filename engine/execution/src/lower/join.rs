//! Joins. In DataFusion's, the left input is the one held in memory.

use std::sync::Arc;

use datafusion_common::{JoinType, NullEquality};
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::joins::{HashJoinExecBuilder, NestedLoopJoinExec, PartitionMode};
use lakegate_plan::{ColumnId, Comparison, Expr, JoinKind, JoinStrategy, Op, Plan, with_stack};
use lakegate_types::{Result, Type};

use super::{Lowering, Relation, Slot, Wanted, equality_key};
use crate::errors::from_datafusion;
use crate::operators::{CollectKeys, JoinKeys};

/// A join's condition, as keys to hash and the rest.
struct Condition {
    build_keys: Vec<Expr>,
    probe_keys: Vec<Expr>,
    null_equality: NullEquality,
    rest: Expr,
}

impl Condition {
    fn new(condition: &Expr, build: &Relation) -> Self {
        let build_columns = build.layout().into_iter().collect();
        let keys: Vec<_> = condition.conjuncts().iter().map(|conjunct| conjunct.as_join_key(&build_columns)).collect();
        let nulls_match = keys.iter().flatten().any(|(_, _, comparison)| *comparison == Comparison::Identical);
        let (mut build_keys, mut probe_keys, mut rest) = (Vec::new(), Vec::new(), Vec::new());
        for (conjunct, key) in condition.conjuncts().iter().zip(keys) {
            let Some((build_key, probe_key, comparison)) = key else {
                rest.push(conjunct.clone());
                continue;
            };
            build_keys.push(equality_key(build_key));
            probe_keys.push(equality_key(probe_key));
            // Equal bytes are not enough for `=` where a key can be NaN or NULL, or hold one.
            let ty = &build_key.ty;
            if comparison == Comparison::Equal
                && (nulls_match || ty.has_nan() || ty.is_nested() || *ty == Type::Variant)
            {
                rest.push(conjunct.clone());
            }
        }
        let null_equality = if nulls_match { NullEquality::NullEqualsNull } else { NullEquality::NullEqualsNothing };
        Self { build_keys, probe_keys, null_equality, rest: Expr::and(rest) }
    }
}

impl Lowering<'_> {
    pub(super) fn join(
        &mut self,
        (left, right): (&Plan, &Plan),
        kind: &JoinKind,
        condition: &Expr,
        strategy: JoinStrategy,
        wanted: &Wanted,
    ) -> Result<Relation> {
        let left_built = match kind {
            JoinKind::Inner => JoinType::Inner,
            JoinKind::Left => JoinType::Left,
            JoinKind::Right => JoinType::Right,
            JoinKind::Full => JoinType::Full,
            JoinKind::Semi => JoinType::LeftSemi,
            JoinKind::Anti => JoinType::LeftAnti,
            JoinKind::Mark(_) => JoinType::LeftMark,
        };
        let (build, probe, join_type) =
            if strategy.build_left { (left, right, left_built) } else { (right, left, left_built.swap()) };
        let read = wanted | &condition.columns();
        let build = self.lower(build, &read)?;
        let condition = Condition::new(condition, &build);
        let kept = wanted | &condition.rest.columns();
        let (mut build, build_keys) = self.with_keys(build, &kept, condition.build_keys)?;
        if strategy.filters_scans && condition.null_equality == NullEquality::NullEqualsNothing {
            build = self.filter_scans(build, &build_keys, probe, &condition.probe_keys);
        }
        let probe = self.lower(probe, &read)?;
        let (probe, probe_keys) = self.with_keys(probe, &kept, condition.probe_keys)?;
        let build = build.compacted();

        let mut slots = match join_type {
            JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => build.slots.clone(),
            JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => probe.slots.clone(),
            _ => [build.slots.as_slice(), &probe.slots].concat(),
        };
        if let JoinKind::Mark(mark) = kind {
            slots.push(Slot::from(mark));
        }
        let (projection, slots) = slots.into_iter().enumerate().filter(|(_, slot)| wanted.contains(&slot.id)).unzip();
        let filter = self.join_filter(&condition.rest, &build, &probe)?;

        let exec: datafusion_common::Result<Arc<dyn ExecutionPlan>> = if build_keys.is_empty() {
            NestedLoopJoinExec::try_new(build.gathered().exec, probe.exec, filter, &join_type, Some(projection))
                .map(|exec| Arc::new(exec) as _)
        } else {
            let on = build_keys.iter().zip(&probe_keys).map(|(b, p)| (build.column(*b), probe.column(*p))).collect();
            let threads = self.settings.threads;
            let (build, probe, mode) = if strategy.partitioned && threads > 1 {
                (
                    build.partitioned(build_keys, threads)?,
                    probe.partitioned(probe_keys, threads)?,
                    PartitionMode::Partitioned,
                )
            } else {
                (build.gathered(), probe, PartitionMode::CollectLeft)
            };
            HashJoinExecBuilder::new(build.exec, probe.exec, on, join_type)
                .with_filter(filter)
                .with_projection(Some(projection))
                .with_partition_mode(mode)
                .with_null_equality(condition.null_equality)
                .build_exec()
        };
        Ok(Relation { exec: exec.map_err(from_datafusion)?, slots })
    }

    /// Collects the build side's keys for the scans that the probe side's keys come from.
    fn filter_scans(&mut self, build: Relation, build_keys: &[usize], probe: &Plan, probe_keys: &[Expr]) -> Relation {
        let keys = build_keys.iter().zip(probe_keys).filter(|(_, key)| !key.ty.is_nested());
        let keys = keys.map(|(position, key)| (*position, scanned_origins(probe, key)));
        let (positions, origins): (Vec<_>, Vec<_>) = keys.filter(|(_, origins)| !origins.is_empty()).unzip();
        if positions.is_empty() {
            return build;
        }
        let keys = Arc::new(JoinKeys::new(positions, build.partitions()));
        for (number, origins) in origins.into_iter().enumerate() {
            origins.into_iter().for_each(|id| self.join_keys.entry(id).or_default().push((keys.clone(), number)));
        }
        let slots = build.slots.clone();
        build.then(CollectKeys(keys), slots)
    }
}

/// Whether a cast gives each value as the same [`lakegate_types::Value`].
fn keeps_values(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Varchar(_), Type::Varchar(None)) => true,
        (Type::Varchar(Some(from)), Type::Varchar(Some(to))) => from <= to,
        _ => from.is_integer() && to.is_integer() && from.as_decimal() <= to.as_decimal(),
    }
}

/// The scans' columns whose values `key` hands on, where dropping a value's rows changes no row with another value.
fn scanned_origins(plan: &Plan, key: &Expr) -> Vec<ColumnId> {
    let below = |input: &Plan, key: &Expr| with_stack(|| scanned_origins(input, key));
    let id = match (&key.op, key.args.as_slice()) {
        (Op::Column(id), _) => *id,
        (Op::Cast, [narrow]) if keeps_values(&narrow.ty, &key.ty) => return below(plan, narrow),
        _ => return Vec::new(),
    };
    match plan {
        Plan::Scan(scan) => scan.columns.iter().map(|(column, _)| column.id).filter(|own| *own == id).collect(),
        Plan::Project { input, columns } | Plan::Aggregate { input, keys: columns, grouping_sets: None, .. } => {
            columns.iter().filter(|(column, _)| column.id == id).flat_map(|(_, key)| below(input, key)).collect()
        }
        Plan::SetOperation { columns, inputs, .. } => {
            let position = columns.iter().position(|column| column.id == id);
            let origins = |input: &Plan| Some(below(input, &input.columns().get(position?)?.expr()));
            inputs.iter().filter_map(origins).flatten().collect()
        }
        Plan::Window { input, partition_by, .. } if partition_by.contains(key) => below(input, key),
        Plan::Filter { .. } | Plan::Join { .. } | Plan::Unnest { .. } | Plan::Sort { .. } => {
            plan.inputs().into_iter().flat_map(|input| below(input, key)).collect()
        }
        _ => Vec::new(),
    }
}

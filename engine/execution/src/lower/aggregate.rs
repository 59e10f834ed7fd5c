//! Grouping and aggregation.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion_physical_expr::aggregate::AggregateExprBuilder;
use datafusion_physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use lakegate_aggregates::aggregate_udf;
use lakegate_plan::{AggregateCall, Column, ColumnId, Expr, GroupingSets, Op};
use lakegate_types::{Result, Type};

use super::{Lowering, Relation, Slot, equality_key};
use crate::errors::from_datafusion;
use crate::operators::ExpandSets;

type Keys = Vec<(Column, Expr)>;
type Calls = Vec<(Column, AggregateCall)>;

/// The expressions that are computed before aggregating, each once.
#[derive(Default)]
struct Inputs {
    columns: Vec<(Option<ColumnId>, Expr)>,
    positions: HashMap<Expr, usize>,
}

impl Inputs {
    fn position(&mut self, expr: Expr) -> usize {
        *self.positions.entry(expr).or_insert_with_key(|expr| {
            self.columns.push((None, expr.clone()));
            self.columns.len() - 1
        })
    }

    /// The positions of the call's inputs, and of its filter.
    fn add_call(&mut self, call: &AggregateCall) -> (Vec<usize>, Option<usize>) {
        let mut values: Vec<_> = call.args.iter().filter(|arg| !matches!(arg.op, Op::Lambda(_))).cloned().collect();
        if values.is_empty() {
            values.push(Expr::boolean(true));
        }
        values.extend(call.order_by.iter().map(|key| key.expr.clone()));
        // A row that the filter drops must raise no error in an argument.
        let guarded = |value: Expr| match &call.filter {
            Some(filter) if !value.args.is_empty() => {
                Expr::if_else(filter.clone(), value.clone(), Expr::null(value.ty))
            }
            _ => value,
        };
        let positions = values.into_iter().map(|value| self.position(guarded(value))).collect();
        (positions, call.filter.clone().map(|filter| self.position(filter)))
    }
}

impl Lowering<'_> {
    pub(super) fn aggregate(
        &self,
        input: Relation,
        keys: &[(Column, Expr)],
        grouping_sets: Option<&GroupingSets>,
        calls: &[(Column, AggregateCall)],
    ) -> Result<Relation> {
        let (input, keys, mut calls) = match grouping_sets {
            Some(sets) => self.expand_sets(input, keys, sets, calls)?,
            None => (input, keys.to_vec(), calls.to_vec()),
        };
        let mut inputs = Inputs::default();
        let mut slots = Vec::new();
        for (column, key) in &keys {
            inputs.columns.push((None, equality_key(key)));
            // Grouping loses the zone of an instant, or the sign of a zero, so a real value stands for the group.
            let is_exact = key.ty.has_unique_form();
            slots.push(Slot::new(is_exact.then_some(column.id), key.ty.clone()));
            calls.extend((!is_exact).then(|| (column.clone(), AggregateCall::new("any_value", vec![key.clone()]))));
        }
        let call_inputs: Vec<_> = calls.iter().map(|(_, call)| inputs.add_call(call)).collect();
        slots.extend(calls.iter().map(|(column, _)| Slot::from(column)));
        let input = self.compute(input, inputs.columns)?;
        let schema = input.exec.schema();

        let mut functions = Vec::new();
        for (index, ((column, call), (positions, _))) in calls.iter().zip(&call_inputs).enumerate() {
            let udf = aggregate_udf(call, &column.ty, self.environment)?;
            let builder =
                AggregateExprBuilder::new(udf, positions.iter().map(|position| input.column(*position)).collect());
            let function = builder.schema(schema.clone()).alias(format!("call{index}")).build();
            functions.push(Arc::new(function.map_err(from_datafusion)?));
        }
        let filters: Vec<_> = call_inputs.iter().map(|(_, filter)| filter.map(|filter| input.column(filter))).collect();
        let step = |mode, input: Relation, filters| -> Result<Relation> {
            let group_by =
                PhysicalGroupBy::new_single((0..keys.len()).map(|key| (input.column(key), key.to_string())).collect());
            let exec = AggregateExec::try_new(mode, group_by, functions.clone(), filters, input.exec, schema.clone());
            Ok(Relation { exec: Arc::new(exec.map_err(from_datafusion)?), slots: slots.clone() })
        };
        if input.partitions() == 1 {
            return step(AggregateMode::Single, input, filters);
        }
        let partial = step(AggregateMode::Partial, input, filters)?;
        let no_filters = vec![None; functions.len()];
        match keys.len() {
            0 => step(AggregateMode::Final, partial.gathered(), no_filters),
            keys => {
                step(AggregateMode::FinalPartitioned, partial.partitioned(0..keys, self.settings.threads)?, no_filters)
            }
        }
    }

    /// An input, keys and calls that give the same result without grouping sets.
    fn expand_sets(
        &self,
        input: Relation,
        keys: &[(Column, Expr)],
        sets: &GroupingSets,
        calls: &[(Column, AggregateCall)],
    ) -> Result<(Relation, Keys, Calls)> {
        let arguments = calls.iter().flat_map(|(_, call)| call.exprs()).flat_map(Expr::columns).collect();
        let keys_first = keys.iter().map(|(column, key)| (Some(column.id), key.clone()));
        let columns =
            keys_first.chain(input.keep(&arguments).1.iter().map(|slot| (Some(slot.id), slot.expr()))).collect();
        let input = self.compute(input, columns)?;

        let is_real = Slot::new(Some(ColumnId::at(1)), Type::Boolean);
        let mut calls = calls.to_vec();
        if sets.sets.iter().any(Vec::is_empty) {
            for (_, call) in &mut calls {
                call.filter = Some(Expr::and([is_real.expr()].into_iter().chain(call.filter.take())));
            }
        }
        let slots = input.slots.iter().cloned().chain([Slot::from(&sets.index), is_real]).collect();
        let expand = ExpandSets { keys: keys.len(), sets: sets.sets.clone(), input: input.exec.schema() };
        let keys = keys.iter().map(|(column, _)| column).chain([&sets.index]).map(Column::pass).collect();
        Ok((input.then(expand, slots), keys, calls))
    }
}

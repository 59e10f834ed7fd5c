//! Runs `DISTINCT` aggregates as two groupings, which work in parallel and can spill.

use itertools::Itertools;
use lakegate_plan::{Column, Op, Plan};

use crate::Optimizer;

impl Optimizer<'_> {
    /// Applies where every call is `DISTINCT` over the same arguments. Other calls keep a set for each group.
    pub(crate) fn rewrite_distinct_aggregates(&mut self, plan: &mut Plan) {
        let Plan::Aggregate { input, keys, grouping_sets: None, calls } = plan else { return };
        let is_plain = calls.iter().all(|(_, call)| call.distinct && call.filter.is_none() && call.order_by.is_empty());
        let Ok(args) = calls.iter().map(|(_, call)| &call.args).all_equal_value() else { return };
        if !is_plain || args.is_empty() || args.iter().any(|arg| matches!(arg.op, Op::Lambda(_))) {
            return;
        }
        let values: Vec<_> = args.iter().map(|arg| (self.ids.column("value", arg.ty.clone()), arg.clone())).collect();
        for (_, call) in calls {
            call.distinct = false;
            call.args = values.iter().map(|(column, _)| column.expr()).collect();
        }
        let outer_keys = keys.iter().map(|(column, _)| Column::pass(column)).collect();
        let inner_keys = std::mem::replace(keys, outer_keys).into_iter().chain(values).collect();
        **input = input.take().aggregate(inner_keys, Vec::new());
    }
}

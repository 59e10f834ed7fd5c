//! States every set operation through `UNION ALL` and grouping.

use lakegate_plan::{AggregateCall, Column, Comparison, Expr, Plan, SetOperator, WindowCall, names};
use lakegate_types::Type;

use crate::Optimizer;

impl Optimizer<'_> {
    pub(crate) fn rewrite_set_operation(&mut self, plan: &mut Plan) {
        let Plan::SetOperation { operator, all, columns, inputs } = plan else { return };
        *plan = match (*operator, *all) {
            (SetOperator::Union, true) => return,
            (SetOperator::Union, false) => {
                *all = true;
                plan.take().distinct()
            }
            (operator, all) => self.count_copies(operator, all, std::mem::take(columns), std::mem::take(inputs)),
        };
    }

    /// Counts how often each input has each row, and keeps as many copies as the operator says.
    fn count_copies(&mut self, operator: SetOperator, all: bool, columns: Vec<Column>, inputs: Vec<Plan>) -> Plan {
        let sides = if operator == SetOperator::Except { 2 } else { inputs.len() };
        let side = self.ids.column("side", Type::Bigint);
        let label = |(index, input): (usize, Plan)| {
            input.extend([(self.ids.like(&side), Expr::bigint(index.min(sides - 1) as i64))])
        };
        let inputs = inputs.into_iter().enumerate().map(label).collect();
        let labelled = columns.iter().chain([&side]).cloned().collect();
        let union = Plan::SetOperation { operator: SetOperator::Union, all: true, columns: labelled, inputs };

        let count = |index: usize| {
            let is_side = side.expr().compare(Comparison::Equal, Expr::bigint(index as i64));
            (self.ids.column("count", Type::Bigint), AggregateCall::new("count_if", vec![is_side]))
        };
        let mut calls: Vec<_> = (0..sides).map(count).collect();
        let counts: Vec<_> = calls.iter().map(|(count, _)| count.expr()).collect();
        let (counted, copy) = if all {
            let copy = self.ids.column("row_number", Type::Bigint);
            calls.push((copy.clone(), AggregateCall::new("row_number", Vec::new())));
            let calls = calls.into_iter().map(|(column, call)| (column, WindowCall::new(call))).collect();
            let partition_by = columns.iter().map(Column::expr).collect();
            (Plan::Window { input: Box::new(union), partition_by, order_by: Vec::new(), calls }, copy.expr())
        } else {
            (union.aggregate(columns.iter().map(Column::pass).collect(), calls), Expr::bigint(1))
        };
        let has_copy = |count: Expr| count.compare(Comparison::GreaterOrEqual, copy.clone());
        let keep = match (operator, counts.as_slice()) {
            (SetOperator::Except, _) if all => has_copy(Expr::call(names::SUBTRACT, counts, Type::Bigint)),
            (SetOperator::Except, [_, removed]) => has_copy(removed.clone()).negate(),
            _ => Expr::and(counts.into_iter().map(has_copy)),
        };
        counted.filter(keep).select(&columns)
    }
}

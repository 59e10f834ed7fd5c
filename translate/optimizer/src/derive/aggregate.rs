//! Aggregates at the source, whole or as parts that the engine combines.

use lakegate_plan::{AggregateCall, Column, Expr, GroupingSets, Op, Operation, Plan, Scan, names};
use lakegate_types::{Result, Type};

use super::at;
use crate::Optimizer;

type Calls = Vec<(Column, AggregateCall)>;

/// An aggregate whose expressions are in terms of the scanned table's columns.
struct Grouping<'a> {
    scan: &'a Scan,
    keys: Vec<(Column, Expr)>,
    sets: &'a Option<GroupingSets>,
}

impl Optimizer<'_> {
    pub(super) fn derive_aggregate(&mut self, plan: &Plan) -> Result<Option<Plan>> {
        let Plan::Aggregate { input, keys, grouping_sets, calls } = plan else { return Ok(None) };
        let Some(scanned) = self.scanned(input) else { return Ok(None) };
        if calls.iter().any(|(_, call)| !call.order_by.is_empty())
            || !self.metadata.pushdown(&scanned.scan.table)?.aggregates
        {
            return Ok(None);
        }
        let (mut keys, mut calls) = (keys.clone(), calls.clone());
        let arguments = calls.iter_mut().flat_map(|(_, call)| call.exprs_mut());
        for expr in keys.iter_mut().map(|(_, key)| key).chain(arguments) {
            let Some(restated) = self.for_source(&scanned, expr) else { return Ok(None) };
            *expr = restated;
        }
        let grouping = Grouping { scan: scanned.scan, keys, sets: grouping_sets };

        let mut derived = self.derive_calls(&grouping, &calls)?;
        if derived.is_none() && calls.iter().any(|(_, call)| &*call.name == "avg" || sums_reals(call)) {
            let (parts, averages) = self.split_averages(calls);
            derived = self.derive_calls(&grouping, &parts)?.map(|derived| derived.extend(averages));
        }
        Ok(derived.map(|derived| derived.select(&plan.columns())))
    }

    fn derive_calls(&mut self, grouping: &Grouping<'_>, calls: &Calls) -> Result<Option<Plan>> {
        let combiners: Option<Vec<_>> = calls.iter().map(|(column, call)| combiner(call, &column.ty)).collect();
        // Grouping sets are combined from the grouping by all their keys.
        if grouping.sets.is_some() && (combiners.is_none() || grouping.keys.is_empty()) {
            return Ok(None);
        }
        let operation = Operation::Aggregate {
            keys: grouping.keys.iter().map(|(_, key)| key.clone()).collect(),
            calls: calls.iter().map(|(column, call)| (call.clone(), column.ty.clone())).collect(),
        };
        let Some(derived) = self.derive(grouping.scan, operation)? else { return Ok(None) };

        let is_whole = !derived.partial && grouping.sets.is_none();
        let outputs = grouping.keys.iter().map(|(column, _)| column).chain(calls.iter().map(|(column, _)| column));
        let results = outputs.enumerate().map(|(position, column)| {
            let completion = derived.completions.iter().find(|(completed, _)| *completed == position);
            let result = completion.map_or_else(|| at(position, column), |(_, expr)| expr.clone());
            (if is_whole { column.clone() } else { self.ids.like(column) }, result)
        });
        let results = results.collect();
        let rows = self.scan_derived(derived, results);
        Ok(if is_whole { Some(rows) } else { combiners.map(|names| self.combine(rows, grouping, calls, &names)) })
    }

    /// Aggregates `parts`, which has a column for each key and each call.
    fn combine(&mut self, parts: Plan, grouping: &Grouping<'_>, calls: &Calls, combiners: &[&str]) -> Plan {
        let mut values = parts.columns().into_iter().map(|column| column.expr());
        let keys = grouping.keys.iter().map(|(column, _)| column.clone()).zip(values.by_ref()).collect();
        let (mut totals, mut counts) = (Vec::new(), Vec::new());
        for (((column, call), name), value) in calls.iter().zip(combiners).zip(values) {
            let mut total = column.clone();
            if call.name.starts_with("count") {
                total = self.ids.like(column);
                counts
                    .push((column.clone(), Expr::new(Op::Coalesce, vec![total.expr(), Expr::bigint(0)], Type::Bigint)));
            }
            totals.push((total, AggregateCall::new(name, vec![value])));
        }
        Plan::Aggregate { input: Box::new(parts), keys, grouping_sets: grouping.sets.clone(), calls: totals }
            .extend(counts)
    }

    /// The calls with each average of integers or floats as a sum and a count; and those averages.
    fn split_averages(&mut self, calls: Calls) -> (Calls, Vec<(Column, Expr)>) {
        let (mut parts, mut averages) = (Vec::new(), Vec::new());
        for (column, call) in calls {
            if sums_reals(&call) {
                let sum = self.ids.column("sum", Type::Double);
                averages.push((column, sum.expr().cast(&Type::Real)));
                let args = call.args.iter().map(|value| value.clone().cast(&Type::Double)).collect();
                parts.push((sum, AggregateCall { args, ..call }));
                continue;
            }
            let Some((summand, ty)) = call.args.first().filter(|_| &*call.name == "avg").and_then(summand) else {
                parts.push((column, call));
                continue;
            };
            let (sum, count) = (self.ids.column("sum", ty), self.ids.column("count", Type::Bigint));
            let operands = [&sum, &count].map(|part| part.expr().cast(&Type::Double));
            averages.push((column.clone(), Expr::call(names::DIVIDE, operands.into(), Type::Double).cast(&column.ty)));
            parts.push((sum, AggregateCall { name: "sum".into(), args: vec![summand], ..call.clone() }));
            parts.push((count, AggregateCall { name: "count".into(), ..call }));
        }
        (parts, averages)
    }
}

/// Such a sum is kept in a double and rounded once, so it is split like an average.
fn sums_reals(call: &AggregateCall) -> bool {
    &*call.name == "sum" && call.args.first().is_some_and(|value| value.ty == Type::Real)
}

/// `value` in a type whose sum neither overflows nor rounds more than its average does, and the type of that sum.
fn summand(value: &Expr) -> Option<(Expr, Type)> {
    let (summed, sum) = match (&value.ty, &value.op, value.args.as_slice()) {
        (Type::Bigint, Op::Cast, [narrow]) if narrow.ty.is_integer() => (Type::Bigint, Type::Bigint),
        (Type::Bigint, ..) => (Type::decimal(19, 0), Type::decimal(Type::MAX_DECIMAL_PRECISION, 0)),
        (Type::Real | Type::Double, ..) => (Type::Double, Type::Double),
        _ => return None,
    };
    Some((value.clone().cast(&summed), sum))
}

/// The function that gives a call's result from its results for parts of the rows.
fn combiner(call: &AggregateCall, result: &Type) -> Option<&'static str> {
    Some(match &*call.name {
        _ if call.distinct || call.args.len() > 1 => return None,
        // Each part would be rounded.
        "sum" if *result == Type::Real => return None,
        "count" | "count_if" | "sum" => "sum",
        "min" | "bool_and" | "every" => "min",
        "max" | "bool_or" => "max",
        _ => return None,
    })
}

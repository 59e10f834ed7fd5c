//! `OFFSET`, `LIMIT` and `FETCH FIRST`.

use lakegate_plan::{AggregateCall, Comparison, Expr, Plan, SortKey, WindowCall};
use lakegate_syntax::ast::{self, Limit};
use lakegate_types::{Result, Type};

use super::order_by::Ordered;
use crate::analyzer::Analyzer;
use crate::scope::Relation;

impl<'a> Analyzer<'a> {
    pub(super) fn sort_and_limit(&mut self, ordered: Ordered, query: &'a ast::Query) -> Result<Relation> {
        let Ordered { relation: Relation { mut plan, fields }, mut keys } = ordered;
        let offset = query.offset.as_deref().map_or(Ok(0), |offset| self.row_count(offset, "OFFSET", 0))?;
        let (mut count, with_ties) = match query.limit.as_deref() {
            None | Some(Limit::All) => (None, false),
            Some(Limit::Rows(count)) => (Some(self.row_count(count, "LIMIT", 0)?), false),
            Some(Limit::Fetch { count, with_ties }) => {
                (Some(count.as_ref().map_or(Ok(1), |count| self.row_count(count, "FETCH FIRST", 1))?), *with_ties)
            }
        };
        if with_ties && keys.is_empty() {
            fail!(query.location, MissingOrderBy, "FETCH FIRST WITH TIES clause requires ORDER BY")
        }

        // Each key is computed once, so that the sort and the ties agree even on a random one.
        let computed = keys.iter_mut().filter(|key| key.expr.as_column().is_none()).map(|key| {
            let column = self.ids.column("sort_key", key.expr.ty.clone());
            let value = std::mem::replace(&mut key.expr, column.expr());
            (column, value)
        });
        plan = plan.extend(computed);
        if let Some(count) = count.take_if(|_| with_ties) {
            plan = self.best_ranks(plan, keys.clone(), count.saturating_add(offset));
        }
        if !keys.is_empty() {
            plan = Plan::Sort { input: Box::new(plan), keys };
        }
        if offset > 0 || count.is_some() {
            plan = plan.limit(offset, count);
        }
        Ok(Relation { plan, fields })
    }

    fn best_ranks(&mut self, input: Plan, order_by: Vec<SortKey>, last_rank: u64) -> Plan {
        let rank = self.ids.column("rank", Type::Bigint);
        let kept = rank.expr().compare(Comparison::LessOrEqual, Expr::bigint(last_rank.try_into().unwrap_or(i64::MAX)));
        let calls = vec![(rank, WindowCall::new(AggregateCall::new("rank", Vec::new())))];
        Plan::Window { input: Box::new(input), partition_by: Vec::new(), order_by, calls }.filter(kept)
    }

    fn row_count(&mut self, written: &'a ast::Expr, clause: &str, least: u64) -> Result<u64> {
        let count = self.constant(written)?;
        if let Some(position) = self.unbound.position(&count) {
            self.unbound.set_type(position, Type::Bigint);
            return Ok(1);
        }
        if !self.dialect().can_coerce(&count.ty, &Type::Bigint) {
            fail!(written.location, TypeMismatch, "Cannot cast type {} to bigint for the {clause} row count", count.ty)
        }
        let value = match count.as_literal() {
            Some(value) => value.as_i64(),
            None => self.context.functions.evaluate(&count.cast(&Type::Bigint))?.as_i64(),
        };
        let Some(value) = value else {
            fail!(written.location, InvalidArguments, "Parameter value provided for {clause} is NULL")
        };
        match u64::try_from(value) {
            Ok(count) if count >= least => Ok(count),
            _ => {
                let range = if least == 0 { "greater or equal to 0" } else { "positive" };
                fail!(
                    written.location,
                    NumericValueOutOfRange,
                    "{clause} row count must be {range} (actual value: {value})"
                )
            }
        }
    }
}

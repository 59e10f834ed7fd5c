//! Aggregation: makes the clauses that follow it read keys and aggregates in place of the input's columns.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;

use lakegate_plan::{Column, ColumnId, Expr, GroupingSets, Op, Plan, with_stack};
use lakegate_syntax::ast;
use lakegate_types::{Location, Result, Type, Value, bail};

use super::group_by::Groups;
use super::select::LateClauses;
use crate::analyzer::{Analyzer, Mentions};
use crate::expr::GroupingCall;
use crate::identity::canonical;
use crate::scope::{Field, Scope};

impl<'a> Analyzer<'a> {
    /// `scope` names the columns of `input`.
    pub(super) fn aggregate(
        &mut self,
        input: Plan,
        groups: Groups,
        late: &mut LateClauses<'a>,
        scope: &Scope<'a>,
    ) -> Result<Plan> {
        let index = self.ids.column("grouping_set", Type::Bigint);
        let groupings = self.calls.groupings.iter().map(|call| Ok((call.column.id, grouping(call, &groups, &index)?)));
        let regrouper = Regrouper {
            groups: &groups,
            groupings: groupings.collect::<Result<_>>()?,
            ungrouped: scope.fields().iter().map(|field| (field.column.id, field)).collect(),
            mentions: &self.mentions,
        };
        for item in &mut late.items {
            regrouper.clause(&mut item.value, item.source, item.location)?;
        }
        if let Some((source, condition)) = &mut late.having {
            regrouper.clause(condition, Some(source), source.location)?;
        }
        for window in late.windows.iter_mut().chain(&mut late.order_windows) {
            let source = window.source;
            window.call.exprs_mut().try_for_each(|expr| regrouper.clause(expr, Some(source), source.location))?;
        }
        for key in &mut late.order_by {
            regrouper.clause(&mut key.value, Some(&key.source.expr), key.source.expr.location)?;
        }

        let sets: Vec<Vec<_>> = groups.sets.into_iter().map(Vec::from_iter).collect();
        let grouping_sets = (sets.len() > 1).then_some(GroupingSets { sets, index });
        let calls = take(&mut self.calls.aggregates);
        if groups.keys.is_empty() && grouping_sets.is_none() && calls.is_empty() {
            return Ok(Plan::single_row());
        }
        Ok(Plan::Aggregate { input: Box::new(input), keys: groups.keys, grouping_sets, calls })
    }
}

struct Regrouper<'r> {
    groups: &'r Groups,
    /// What each `grouping()` call stands for.
    groupings: HashMap<ColumnId, Expr>,
    ungrouped: HashMap<ColumnId, &'r Field>,
    mentions: &'r Mentions<'r>,
}

impl Regrouper<'_> {
    fn clause(&self, expr: &mut Expr, source: Option<&ast::Expr>, location: Location) -> Result<()> {
        match (self.expr(expr, false)?, source) {
            (None, _) => Ok(()),
            (Some(_), Some(source)) => fail!(
                location,
                ExpressionNotAggregate,
                "'{source}' must be an aggregate expression or appear in GROUP BY clause"
            ),
            (Some(field), None) => {
                fail!(location, ExpressionNotAggregate, "Column '{}' not in GROUP BY clause", field.column.name)
            }
        }
    }

    /// Replaces the keys in `expr`, and gives the first column that is not part of one.
    /// In a subquery, only a key that is a plain column counts.
    fn expr(&self, expr: &mut Expr, in_subquery: bool) -> Result<Option<&Field>> {
        // A literal stays one, since some functions need it to.
        let may_be_key = expr.as_column().is_some() || !(in_subquery || expr.as_literal().is_some());
        let position = if may_be_key { self.groups.positions.position(expr) } else { None };
        if let Some((key, _)) = position.and_then(|position| self.groups.keys.get(position)) {
            *expr = key.expr();
            return Ok(None);
        }
        match &mut expr.op {
            Op::Column(id) => match self.groupings.get(id) {
                Some(grouping) => *expr = grouping.clone(),
                None => return Ok(self.ungrouped.get(id).copied()),
            },
            Op::And | Op::Or if !in_subquery => self.keys_among_terms(expr),
            Op::Subquery(subquery) => subquery.plan.rewrite(&mut |operator| self.subquery_operator(operator))?,
            _ => {}
        }
        for arg in &mut expr.args {
            if let Some(field) = with_stack(|| self.expr(arg, in_subquery))? {
                return Ok(Some(field));
            }
        }
        Ok(None)
    }

    /// The parser reads `(a AND b) AND c` as three terms, of which the first two may be a key.
    fn keys_among_terms(&self, chain: &mut Expr) {
        for (column, key) in self.groups.keys.iter().filter(|(_, key)| key.op == chain.op && !key.args.is_empty()) {
            let is_key =
                |terms: &[Expr]| terms.iter().zip(&key.args).all(|(term, own)| canonical(term) == canonical(own));
            while let Some(start) = chain.args.windows(key.args.len()).position(is_key) {
                chain.args.splice(start..start + key.args.len(), [column.expr()]);
            }
        }
    }

    fn subquery_operator(&self, operator: &mut Plan) -> Result<()> {
        for expr in operator.exprs_mut() {
            let Some(Field { column, .. }) = self.expr(expr, true)? else { continue };
            match self.mentions.get(column.id) {
                Some(mention) => fail!(
                    mention.location,
                    ExpressionNotAggregate,
                    "Subquery uses '{mention}' which must appear in GROUP BY clause"
                ),
                None => bail!(
                    ExpressionNotAggregate,
                    "Subquery uses '{}' which must appear in GROUP BY clause",
                    column.name
                ),
            }
        }
        Ok(())
    }
}

/// The value of `grouping()`: a bit for each argument, the first highest, set where the row's set lacks that key.
fn grouping(call: &GroupingCall, groups: &Groups, index: &Column) -> Result<Expr> {
    let mut positions = Vec::new();
    for (written, argument) in &call.arguments {
        let Some(position) = groups.positions.position(argument) else {
            fail!(
                call.source.location,
                InvalidArguments,
                "The arguments to GROUPING() must be expressions referenced by the GROUP BY at the associated query \
                 level. Mismatch due to {written}."
            )
        };
        positions.push(position);
    }
    let mut sets_by_bits = BTreeMap::new();
    for (set, number) in groups.sets.iter().zip(0..) {
        let bits = positions.iter().fold(0, |bits, position| (bits << 1) | i64::from(!set.contains(position)));
        sets_by_bits.entry(bits).or_insert_with(|| vec![index.expr()]).push(Expr::bigint(number));
    }
    let literal = |bits| Expr::literal(Value::Int(bits), call.column.ty.clone());
    let otherwise = literal(sets_by_bits.pop_last().map_or(0, |(bits, _)| bits));
    if sets_by_bits.is_empty() {
        return Ok(otherwise);
    }
    let branches =
        sets_by_bits.into_iter().flat_map(|(bits, sets)| [Expr::new(Op::In, sets, Type::Boolean), literal(bits)]);
    Ok(Expr::new(Op::Case, branches.chain([otherwise]).collect(), call.column.ty.clone()))
}

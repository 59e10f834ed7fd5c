//! Joins between tables of one catalog, at the source.

use lakegate_plan::{Column, ColumnId, Expr, JoinKind, Op, Operation, Plan};
use lakegate_types::Result;

use super::restate;
use crate::Optimizer;

/// A join goes to the source unless it is expected to yield more than this many times the rows of its two sides.
const MOST_GROWTH: f64 = 1.25;

impl Optimizer<'_> {
    pub(super) fn favours_remote_join(&self, plan: &Plan) -> Result<bool> {
        let Plan::Join { left, right, .. } = plan else { return Ok(false) };
        let mut tables = Vec::new();
        plan.visit(&mut |node| {
            if let Plan::Scan(scan) = node {
                tables.push(&scan.table);
            }
        });
        let Some(first) = tables.first() else { return Ok(false) };
        let pushdown = self.metadata.pushdown(first)?;
        if !pushdown.joins || tables.iter().any(|table| table.name.catalog != first.name.catalog) {
            return Ok(false);
        }
        if pushdown.eager_joins {
            return Ok(true);
        }
        for table in tables {
            if self.metadata.statistics(table.id)?.rows.is_none() {
                return Ok(false);
            }
        }
        let sides = self.estimate_rows(left)? as f64 + self.estimate_rows(right)? as f64;
        Ok(self.estimate_rows(plan)? as f64 <= MOST_GROWTH * sides)
    }

    pub(super) fn derive_join(&mut self, plan: &Plan) -> Result<Option<Plan>> {
        let Plan::Join { kind, left, right, condition, .. } = plan else { return Ok(None) };
        let (Some(mut left), Some(mut right)) = (self.scanned(left), self.scanned(right)) else { return Ok(None) };
        // Projections move above the join, where they would make something of the NULLs of a row without a match.
        let padded = match kind {
            JoinKind::Mark(_) => return Ok(None),
            JoinKind::Left => vec![&right],
            JoinKind::Right => vec![&left],
            JoinKind::Full => vec![&left, &right],
            JoinKind::Inner | JoinKind::Semi | JoinKind::Anti => Vec::new(),
        };
        if !padded.iter().flat_map(|side| side.definitions.values()).all(keeps_null)
            || !self.is_deterministic(condition)
        {
            return Ok(None);
        }

        let width = left.scan.table.columns.len();
        let shifted = |id: ColumnId| {
            let column = right.scan.table.columns.get(id.position())?;
            Some(Expr::new(Op::Column(ColumnId::at(width + id.position())), Vec::new(), column.ty.clone()))
        };
        right.definitions.values_mut().for_each(|definition| definition.substitute(&shifted));
        left.definitions.extend(right.definitions);
        let Some(condition) = restate(condition, &left.definitions) else { return Ok(None) };

        let (kind, right_filters) = (kind.clone(), right.scan.filters.clone());
        let operation = Operation::Join { kind, right: right.scan.table.id, right_filters, condition };
        let Some(derived) = self.derive(left.scan, operation)? else { return Ok(None) };
        let defined = |column: Column| Some((column.clone(), left.definitions.get(&column.id)?.clone()));
        let columns = plan.columns().into_iter().map(defined).collect::<Option<_>>();
        Ok(columns.map(|columns| self.scan_derived(derived, columns)))
    }
}

fn keeps_null(definition: &Expr) -> bool {
    match (&definition.op, definition.args.as_slice()) {
        (Op::Cast, [value]) => value.as_column().is_some(),
        _ => definition.as_column().is_some(),
    }
}

//! Replaces aggregates, top-N and joins over scans by scans of tables that their source derives.

mod aggregate;
mod join;

use std::collections::HashMap;

use lakegate_plan::{
    Column, ColumnId, Derivation, Derived, Expr, Op, Operation, Plan, Scan, SortKey, TableId, with_stack,
};
use lakegate_types::Result;

use crate::Optimizer;
use crate::filters::{LARGEST_INLINED_FILTER, size};
use crate::properties::is_trivial;

/// A scan under any projections.
struct Scanned<'a> {
    scan: &'a Scan,
    /// Each column of the plan, in terms of the table's.
    definitions: HashMap<ColumnId, Expr>,
}

impl Scanned<'_> {
    /// `expr` in terms of the table's columns.
    fn restate(&self, expr: &Expr) -> Option<Expr> {
        restate(expr, &self.definitions)
    }
}

fn restate(expr: &Expr, definitions: &HashMap<ColumnId, Expr>) -> Option<Expr> {
    let mut restated = expr.clone();
    restated.substitute(&|id| definitions.get(&id).cloned());
    // Inside TRY, a definition's error would be caught.
    let catches = expr.any(&mut |expr| expr.op == Op::Try) && size(&restated) > size(expr);
    let is_small = is_trivial(expr) || size(&restated) <= size(expr) + LARGEST_INLINED_FILTER;
    (is_small && !catches).then_some(restated)
}

fn at(position: usize, column: &Column) -> Expr {
    Column { id: ColumnId::at(position), ..column.clone() }.expr()
}

impl Optimizer<'_> {
    pub(crate) fn derive_tables(&mut self, plan: &mut Plan) -> Result<()> {
        // Derived tables have no statistics, so this is judged before the inputs are replaced.
        let favours_join = self.favours_remote_join(plan)?;
        plan.inputs_mut().into_iter().try_for_each(|input| with_stack(|| self.derive_tables(input)))?;
        let replacement = match plan {
            Plan::Aggregate { .. } => self.derive_aggregate(plan)?,
            Plan::Join { .. } if favours_join => self.derive_join(plan)?,
            Plan::Limit { input, offset, count: Some(count) } => {
                return self.derive_top_n(input, offset.saturating_add(*count));
            }
            // Only an operator that is now a scan can have kept this filter from it.
            Plan::Filter { input, .. } if self.scanned(input).is_some() => {
                let mut filtered = self.push_filters(plan.take())?;
                self.ask_sources(&mut filtered)?;
                Some(filtered)
            }
            _ => None,
        };
        if let Some(replacement) = replacement {
            *plan = replacement;
        }
        Ok(())
    }

    fn scanned<'a>(&self, plan: &'a Plan) -> Option<Scanned<'a>> {
        match plan {
            Plan::Scan(scan) if scan.limit.is_none() => {
                let definitions = scan.columns.iter().map(|(column, position)| (column.id, at(*position, column)));
                Some(Scanned { scan, definitions: definitions.collect() })
            }
            Plan::Project { input, columns } => {
                let below = with_stack(|| self.scanned(input))?;
                let definitions =
                    columns.iter().map(|(column, expr)| Some((column.id, self.for_source(&below, expr)?)));
                Some(Scanned { definitions: definitions.collect::<Option<_>>()?, scan: below.scan })
            }
            _ => None,
        }
    }

    fn for_source(&self, scanned: &Scanned<'_>, expr: &Expr) -> Option<Expr> {
        scanned.restate(expr).filter(|_| self.is_deterministic(expr))
    }

    fn derive(&self, scan: &Scan, operation: Operation<TableId>) -> Result<Option<Derived>> {
        self.metadata.derive(&scan.table, Derivation { filters: scan.filters.clone(), operation })
    }

    /// Scans all of the table, and yields `columns`, which are given in terms of the table's.
    fn scan_derived(&mut self, derived: Derived, mut columns: Vec<(Column, Expr)>) -> Plan {
        let own: Vec<_> =
            derived.table.columns.iter().map(|column| self.ids.column(&*column.name, column.ty.clone())).collect();
        columns.iter_mut().for_each(|(_, expr)| expr.substitute(&|id| own.get(id.position()).map(Column::expr)));
        let scan = Scan {
            table: derived.table,
            columns: own.into_iter().zip(0..).collect(),
            filters: Vec::new(),
            limit: None,
        };
        Plan::Scan(scan).project(columns)
    }

    /// The sort and the limit stay, and work on the few rows that the source yields.
    fn derive_top_n(&self, mut limited: &mut Plan, count: u64) -> Result<()> {
        while let Plan::Project { input, .. } = limited {
            limited = input;
        }
        let Plan::Sort { input, keys } = limited else { return Ok(()) };
        let Some(scanned) = self.scanned(input) else { return Ok(()) };
        let keys =
            keys.iter().map(|key| self.for_source(&scanned, &key.expr).map(|expr| SortKey { expr, ..key.clone() }));
        let Some(keys) = keys.collect() else { return Ok(()) };
        if !self.metadata.pushdown(&scanned.scan.table)?.top_n {
            return Ok(());
        }
        let Some(derived) = self.derive(scanned.scan, Operation::TopN { keys, count })? else { return Ok(()) };
        input.rewrite(&mut |node| {
            if let Plan::Scan(scan) = node {
                (scan.table, scan.filters) = (derived.table.clone(), Vec::new());
            }
            Ok(())
        })
    }
}

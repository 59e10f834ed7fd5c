//! Asks each source how much of its scan's filters it applies.

use lakegate_plan::{Expr, Plan, Support, names};
use lakegate_types::{Result, bail};

use crate::Optimizer;

impl Optimizer<'_> {
    pub(crate) fn ask_sources(&self, plan: &mut Plan) -> Result<()> {
        plan.rewrite(&mut |node| {
            if let Plan::Join { strategy, .. } = node {
                strategy.filters_scans &= self.options.push_into_sources;
            }
            if let Plan::Scan(scan) = node {
                for filter in &mut scan.filters {
                    if self.options.push_into_sources {
                        filter.support = self.metadata.support(scan.table.id, &filter.predicate)?;
                    }
                    if filter.support != Support::Exact {
                        refuse_source_only(&filter.predicate)?;
                    }
                }
            }
            node.exprs().into_iter().try_for_each(refuse_source_only)
        })
    }
}

fn refuse_source_only(local: &Expr) -> Result<()> {
    if local.any(&mut |expr| expr.is_call(names::ESQUERY)) {
        bail!(
            NotSupported,
            "esquery cannot be pushed down here. It works only as a filter on one Elasticsearch table, and under OR or \
             NOT only beside conditions on that table that Elasticsearch evaluates exactly"
        );
    }
    Ok(())
}

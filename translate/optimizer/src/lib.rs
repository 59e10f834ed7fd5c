//! Rewrites of the typed plan.

mod decorrelate;
mod distinct_aggregates;
mod duplicate;
mod filters;
mod joins;
mod limits;
mod properties;
mod prune;
mod set_operations;
mod simplify;
mod sources;

use lakegate_plan::{ColumnIds, Functions, Metadata, Plan};
use lakegate_types::Result;

/// Turns an analysed plan into one that can run, and run well. It yields the same columns.
pub fn optimize(plan: Plan, ids: &mut ColumnIds, metadata: &dyn Metadata, functions: &dyn Functions) -> Result<Plan> {
    Optimizer { ids, metadata, functions }.optimize(plan)
}

struct Optimizer<'a> {
    ids: &'a mut ColumnIds,
    metadata: &'a dyn Metadata,
    functions: &'a dyn Functions,
}

impl Optimizer<'_> {
    fn optimize(&mut self, mut plan: Plan) -> Result<Plan> {
        let columns = plan.columns();
        self.simplify_plan(&mut plan)?;
        prune::prune_unread(&mut plan);
        self.decorrelate(&mut plan)?;
        plan.rewrite(&mut |node| {
            self.rewrite_set_operation(node);
            self.rewrite_distinct_aggregates(node);
            Ok(())
        })?;
        plan = self.push_filters(plan)?;
        plan = self.order_joins(plan)?;
        self.ask_sources(&mut plan)?;
        limits::push_limits(&mut plan);
        plan = plan.select(&columns);
        prune::prune_unread(&mut plan);
        Ok(plan)
    }
}

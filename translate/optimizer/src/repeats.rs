//! Computes a grouping once where a plan has it several times, as after a `WITH` query that is read twice.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use lakegate_plan::{ColumnIds, Plan, with_stack};
use lakegate_types::Result;

use crate::Optimizer;
use crate::duplicate::renamed;

/// Only groupings are shared: they read many rows and yield few, and wait for all of their input anyway.
#[derive(Default)]
struct Repeats {
    /// How many groupings have each outline. Only those that share one are compared in full.
    outlines: HashMap<u64, usize>,
    /// By the grouping with its columns numbered from the start.
    uses: HashMap<Plan, usize>,
    sources: HashMap<Plan, Arc<Plan>>,
}

/// A hash of the operators and the tables, or `None` if no table is read. It calls `visit` with that of each grouping.
fn outline(plan: &Plan, visit: &mut dyn FnMut(u64)) -> Option<u64> {
    let inputs: Vec<_> = plan.inputs().into_iter().map(|input| with_stack(|| outline(input, visit))).collect();
    let table = if let Plan::Scan(scan) = plan { Some(scan.table.id) } else { None };
    if table.is_none() && inputs.iter().all(Option::is_none) {
        return None;
    }
    let mut hasher = DefaultHasher::new();
    (std::mem::discriminant(plan), table, inputs).hash(&mut hasher);
    if let Plan::Aggregate { .. } = plan {
        visit(hasher.finish());
    }
    Some(hasher.finish())
}

impl Optimizer<'_> {
    pub(crate) fn share_repeats(&mut self, plan: &mut Plan) -> Result<()> {
        let mut repeats = Repeats::default();
        outline(plan, &mut |outline| *repeats.outlines.entry(outline).or_default() += 1);
        if repeats.outlines.values().all(|count| *count == 1) {
            return Ok(());
        }
        self.count_uses(plan, &mut repeats)?;
        self.replace_repeats(plan, &mut repeats)
    }

    /// What `plan` has in common with its repeats, if it may have any.
    fn anonymous(&self, plan: &Plan, repeats: &Repeats) -> Result<Option<Plan>> {
        let is_common = |outline| repeats.outlines.get(&outline).is_some_and(|count| *count > 1);
        if !matches!(plan, Plan::Aggregate { .. }) || !outline(plan, &mut |_| {}).is_some_and(is_common) {
            return Ok(None);
        }
        let mut is_deterministic = true;
        plan.visit(&mut |node| is_deterministic &= node.exprs().into_iter().all(|expr| self.is_deterministic(expr)));
        let mut ids = ColumnIds::default();
        is_deterministic.then(|| renamed(plan, &mut |column| ids.column("", column.ty.clone()))).transpose()
    }

    fn count_uses(&self, plan: &Plan, repeats: &mut Repeats) -> Result<()> {
        if let Some(anonymous) = self.anonymous(plan, repeats)? {
            let uses = repeats.uses.entry(anonymous).or_default();
            *uses += 1;
            if *uses > 1 {
                return Ok(());
            }
        }
        plan.inputs().into_iter().try_for_each(|input| with_stack(|| self.count_uses(input, repeats)))
    }

    fn replace_repeats(&self, plan: &mut Plan, repeats: &mut Repeats) -> Result<()> {
        let repeated = self.anonymous(plan, repeats)?.filter(|key| repeats.uses.get(key).is_some_and(|uses| *uses > 1));
        if repeated.as_ref().is_none_or(|key| !repeats.sources.contains_key(key)) {
            plan.inputs_mut().into_iter().try_for_each(|input| with_stack(|| self.replace_repeats(input, repeats)))?;
        }
        if let Some(key) = repeated {
            let columns = plan.columns().into_iter().zip(0..).collect();
            let source = repeats.sources.entry(key).or_insert_with(|| Arc::new(plan.take())).clone();
            // No later rewrite reads the estimate.
            *plan = Plan::Shared { estimated_rows: 0, source, columns };
        }
        Ok(())
    }
}

//! Moves limits down, to the sorts and the scans that can stop early.

use lakegate_plan::{JoinKind, Plan, with_stack};

use crate::Optimizer;

impl Optimizer<'_> {
    pub(crate) fn push_limits(&self, plan: &mut Plan) {
        if let Plan::Limit { input, offset, count: Some(count) } = plan {
            if let Plan::Project { input: inner, columns } = &mut **input {
                *plan = inner.take().limit(*offset, Some(*count)).project(std::mem::take(columns));
            } else if self.options.push_into_sources {
                allow_stopping(input, offset.saturating_add(*count));
            }
        }
        plan.inputs_mut().into_iter().for_each(|input| with_stack(|| self.push_limits(input)));
    }
}

/// Tells the scans below that any `rows` of the plan's rows are enough.
fn allow_stopping(plan: &mut Plan, rows: u64) {
    match plan {
        Plan::Scan(scan) => scan.limit = Some(scan.limit.map_or(rows, |limit| limit.min(rows))),
        Plan::Project { .. } | Plan::SetOperation { .. } => {
            plan.inputs_mut().into_iter().for_each(|input| with_stack(|| allow_stopping(input, rows)));
        }
        Plan::Join { kind: JoinKind::Left | JoinKind::Mark(_), left, .. } => with_stack(|| allow_stopping(left, rows)),
        _ => {}
    }
}

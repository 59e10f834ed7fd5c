//! The few kinds of step that all control statements come down to.

use std::collections::{BTreeMap, BTreeSet};

use lakegate_plan::{Column, ColumnId, Expr, with_stack};

/// Where control goes when it leaves some steps.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    /// The step after a branch.
    Next,
    Return,
    /// The start of the loop that this many others enclose.
    Iterate(i64),
    Leave(i64),
}

impl Target {
    pub(super) fn signal(self) -> Expr {
        Expr::bigint(match self {
            Self::Next => 0,
            Self::Return => 1,
            Self::Iterate(number) => 2 * number + 2,
            Self::Leave(number) => 2 * number + 3,
        })
    }
}

/// Expressions read each variable as its one column, whatever has been assigned to it.
pub(super) enum Step {
    /// The first assignment of a variable declares it.
    Set(Column, Expr),
    Jump(Target),
    Compound(Compound),
}

pub(super) enum Compound {
    /// Runs the first arm whose condition holds. The last arm has none.
    Branch { conditions: Vec<Expr>, arms: Vec<Vec<Step>> },
    /// Repeats until a jump leaves it.
    Loop { number: i64, body: Vec<Step> },
}

/// What the steps around a step can notice of it.
#[derive(Default)]
pub(super) struct Effects {
    pub(super) assigned: BTreeMap<ColumnId, Column>,
    /// The targets outside of it.
    pub(super) jumps: BTreeSet<Target>,
}

impl Step {
    pub(super) fn branch(conditions: Vec<Expr>, arms: Vec<Vec<Self>>) -> Self {
        Self::Compound(Compound::Branch { conditions, arms })
    }

    fn add_effects(&self, effects: &mut Effects) {
        match self {
            Self::Set(variable, _) => _ = effects.assigned.insert(variable.id, variable.clone()),
            Self::Jump(target) => _ = effects.jumps.insert(*target),
            Self::Compound(compound) => with_stack(|| compound.add_effects(effects)),
        }
    }
}

impl Compound {
    pub(super) fn add_effects(&self, effects: &mut Effects) {
        match self {
            Self::Branch { arms, .. } => arms.iter().flatten().for_each(|step| step.add_effects(effects)),
            Self::Loop { number, body } => {
                body.iter().for_each(|step| step.add_effects(effects));
                effects.jumps.remove(&Target::Iterate(*number));
                effects.jumps.remove(&Target::Leave(*number));
            }
        }
    }
}

/// Whether control may reach the end of these steps.
pub(super) fn may_complete(steps: &[Step]) -> bool {
    steps.iter().all(|step| match step {
        Step::Set(..) | Step::Compound(Compound::Loop { .. }) => true,
        Step::Compound(Compound::Branch { arms, .. }) => arms.iter().any(|arm| with_stack(|| may_complete(arm))),
        Step::Jump(_) => false,
    })
}

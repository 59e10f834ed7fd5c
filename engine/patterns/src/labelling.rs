//! Rows with the variables that they matched, and navigation among them.

use std::ops::Range;

use crate::Recognizer;

#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub(crate) row: usize,
    pub(crate) variable: usize,
    pub(crate) excluded: bool,
    pub(crate) match_number: i64,
}

/// The steps of a match in the making, or of many finished ones, one after another.
pub(crate) struct Labelling {
    steps: Vec<Step>,
    /// For each set of variables, the positions of the steps that have one of them.
    members: Vec<Vec<usize>>,
    sets_of_variable: Vec<Vec<usize>>,
}

/// A place in a match from which a formula looks at it.
#[derive(Clone)]
pub(crate) struct Viewpoint {
    /// The match's steps.
    pub(crate) steps: Range<usize>,
    /// The step after the current one.
    pub(crate) running_end: usize,
    /// The rows that navigation can reach.
    pub(crate) frame: Range<usize>,
    pub(crate) match_number: i64,
}

/// [`lakegate_plan::MatchedRows`], with its set of variables numbered.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Selection {
    pub(crate) set: usize,
    pub(crate) running: bool,
}

/// See [`lakegate_plan::Navigation`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Navigation {
    pub(crate) among: Selection,
    pub(crate) from_last: bool,
    pub(crate) skip: usize,
    pub(crate) shift: isize,
}

impl Labelling {
    pub(crate) fn new(recognizer: &Recognizer) -> Self {
        let mut sets_of_variable = vec![Vec::new(); recognizer.names.len()];
        for (set, variables) in recognizer.sets.iter().enumerate() {
            variables.iter().for_each(|variable| sets_of_variable[*variable].push(set));
        }
        Self { steps: Vec::new(), members: vec![Vec::new(); recognizer.sets.len()], sets_of_variable }
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub(crate) fn members(&self, set: usize) -> &[usize] {
        &self.members[set]
    }

    pub(crate) fn push(&mut self, step: Step) {
        self.sets_of_variable[step.variable].iter().for_each(|set| self.members[*set].push(self.steps.len()));
        self.steps.push(step);
    }

    pub(crate) fn truncate(&mut self, length: usize) {
        for step in self.steps.drain(length..) {
            self.sets_of_variable[step.variable].iter().for_each(|set| _ = self.members[*set].pop());
        }
    }

    /// The selected steps, as a range of their set's [`Self::members`].
    pub(crate) fn select(&self, selection: Selection, from: &Viewpoint) -> Range<usize> {
        let end = if selection.running { from.running_end } else { from.steps.end };
        let members = self.members(selection.set);
        if members.len() == self.steps.len() {
            return from.steps.start..end;
        }
        members.partition_point(|step| *step < from.steps.start)..members.partition_point(|step| *step < end)
    }

    /// The step that a navigation finds before it shifts.
    fn anchor(&self, navigation: &Navigation, from: &Viewpoint) -> Option<usize> {
        let mut among = self.select(navigation.among, from);
        let member = if navigation.from_last { among.nth_back(navigation.skip) } else { among.nth(navigation.skip) };
        Some(self.members(navigation.among.set)[member?])
    }

    pub(crate) fn row(&self, navigation: &Navigation, from: &Viewpoint) -> Option<usize> {
        let row = self.steps[self.anchor(navigation, from)?].row;
        row.checked_add_signed(navigation.shift).filter(|row| from.frame.contains(row))
    }

    pub(crate) fn variable(&self, navigation: &Navigation, from: &Viewpoint) -> Option<usize> {
        let step = self.anchor(navigation, from)?.checked_add_signed(navigation.shift)?;
        from.steps.contains(&step).then(|| self.steps[step].variable)
    }
}

//! Remembers where the search has been.
//!
//! A state is a junction of the program, a row, and whatever conditions can still see of the path that led there.
//! A state that is met again has either failed or is being tried, so it is not tried again. Failed states are kept
//! from one starting row to the next, which makes a partition's search linear.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use crate::conditions::Condition;
use crate::formula::{Aggregate, Reading, number};
use crate::labelling::{Labelling, Navigation};
use crate::search::{Attempt, Work};

/// What conditions depend on, apart from the tested row.
#[derive(Default)]
pub(crate) struct Dependencies {
    traits: Vec<Trait>,
    match_number: bool,
    /// How many rows before a match they may read.
    pub(crate) reach_back: usize,
    /// Whether they read back from a row other than the tested one.
    reads_back_from_path: bool,
}

/// Something about a path that a condition can see.
#[derive(Clone, PartialEq)]
enum Trait {
    Row(Navigation),
    Variable(Navigation),
    Count { set: usize },
    Members { set: usize, with_variables: bool },
}

impl Dependencies {
    pub(crate) fn of(conditions: &[Condition]) -> Self {
        let mut all = Self::default();
        for condition in conditions {
            condition.formula.readings.iter().zip(&condition.is_fixed).for_each(|(read, fixed)| all.add(read, *fixed));
        }
        all
    }

    fn add(&mut self, reading: &Reading, is_fixed: bool) {
        let seen = match reading {
            Reading::Value { navigation, .. } => {
                self.reach_back = self.reach_back.max(navigation.shift.min(0).unsigned_abs());
                if is_fixed {
                    return;
                }
                self.reads_back_from_path |= navigation.shift < 0;
                Trait::Row(Navigation { shift: 0, ..*navigation })
            }
            Reading::Classifier(navigation) => Trait::Variable(*navigation),
            Reading::MatchNumber => return self.match_number = true,
            Reading::Count(rows) => Trait::Count { set: rows.set },
            Reading::Aggregate(Aggregate { rows, arguments, .. }) => {
                let readings = || arguments.iter().flat_map(|argument| &argument.readings);
                self.match_number |= readings().any(|reading| matches!(reading, Reading::MatchNumber));
                let with_variables = readings().any(|reading| matches!(reading, Reading::Classifier(_)));
                Trait::Members { set: rows.set, with_variables }
            }
        };
        number(&mut self.traits, &seen);
    }

    /// Whether a row from which no match started in one attempt has none in the other either, if the row lies at
    /// least [`Self::reach_back`] into both frames.
    pub(crate) fn agree(&self, one: &Attempt, other: &Attempt) -> bool {
        one.frame.end == other.frame.end && (!self.match_number || one.match_number == other.match_number)
    }
}

/// The states at one row.
#[derive(Default)]
struct States {
    /// The first junctions, if conditions see nothing of the path.
    plain: u64,
    others: Option<Box<Keys>>,
}

#[derive(Default)]
struct Keys(HashSet<Box<[usize]>>);

pub(crate) struct Memo<'a> {
    dependencies: &'a Dependencies,
    first_row: usize,
    rows: VecDeque<States>,
    /// How many keys have been added: since all were dropped, by this attempt, and at most by one attempt.
    keys: usize,
    pub(crate) keys_of_attempt: usize,
    most_keys_of_attempt: usize,
    /// Numbers each list of steps, given the number of the list without its last step, and that step.
    lists: HashMap<[usize; 3], usize>,
    /// For each [`Trait::Members`], the numbers of the path's lists so far, by their last step.
    prefixes: Vec<Vec<(usize, usize)>>,
    key: Vec<usize>,
}

impl<'a> Memo<'a> {
    pub(crate) fn new(dependencies: &'a Dependencies) -> Self {
        Self {
            dependencies,
            first_row: 0,
            rows: VecDeque::new(),
            keys: 0,
            keys_of_attempt: 0,
            most_keys_of_attempt: 0,
            lists: HashMap::default(),
            prefixes: vec![Vec::new(); dependencies.traits.len()],
            key: Vec::new(),
        }
    }

    /// Drops the states that `next` cannot meet, or that might not fail for it.
    pub(crate) fn prepare(&mut self, last: &Attempt, next: &Attempt) {
        let frame_moved = last.frame.start != next.frame.start;
        self.most_keys_of_attempt = self.most_keys_of_attempt.max(std::mem::take(&mut self.keys_of_attempt));
        // Where each attempt has states of its own, they would pile up for nothing.
        let piles_up = self.keys > 4 * self.most_keys_of_attempt + 1024;
        if piles_up || !self.dependencies.agree(last, next) || (frame_moved && self.dependencies.reads_back_from_path) {
            self.rows.clear();
            self.lists = HashMap::default();
            (self.keys, self.most_keys_of_attempt) = (0, 0);
        }
        self.rows.drain(..(next.current_row - self.first_row).min(self.rows.len()));
        self.first_row = next.current_row;
        if frame_moved {
            self.forget(self.first_row, self.dependencies.reach_back);
        }
    }

    pub(crate) fn forget(&mut self, first_row: usize, rows: usize) {
        let first = (first_row - self.first_row).min(self.rows.len());
        self.rows.range_mut(first..).take(rows).for_each(|states| *states = States::default());
    }

    /// Says that the path has been cut to `length` steps.
    pub(crate) fn retreat(&mut self, length: usize) {
        for prefixes in &mut self.prefixes {
            while prefixes.pop_if(|(step, _)| *step >= length).is_some() {}
        }
    }

    /// Notes a state, and says whether it is new.
    pub(crate) fn visit(&mut self, junction: usize, row: usize, path: &Labelling, work: &mut Work) -> bool {
        let index = row - self.first_row;
        if index >= self.rows.len() {
            self.rows.resize_with(index + 1, States::default);
        }
        if self.dependencies.traits.is_empty() && junction < u64::BITS as usize {
            let (plain, bit) = (&mut self.rows[index].plain, 1 << junction);
            return std::mem::replace(plain, *plain | bit) & bit == 0;
        }
        self.key.clear();
        self.key.push(junction);
        (0..self.dependencies.traits.len()).for_each(|index| self.describe(index, path));
        work.state(self.key.len());
        let is_new = self.rows[index].others.get_or_insert_default().0.insert(self.key.as_slice().into());
        self.keys += usize::from(is_new);
        self.keys_of_attempt += usize::from(is_new);
        is_new
    }

    /// Adds one trait of the path to the key.
    fn describe(&mut self, index: usize, path: &Labelling) {
        let (steps, key) = (path.steps(), &mut self.key);
        let seen = &self.dependencies.traits[index];
        match *seen {
            Trait::Row(navigation) | Trait::Variable(navigation) => {
                let Navigation { among, from_last, skip, shift } = navigation;
                let members = path.members(among.set);
                let count = members.len().min(skip + 1);
                // The steps that the navigation finds now, or may find once the path is longer.
                let anchors =
                    if from_last { &members[members.len() - count..] } else { &members[skip.min(count)..count] };
                key.push(count);
                if let Trait::Row(_) = seen {
                    return key.extend(anchors.iter().map(|step| steps[*step].row));
                }
                for anchor in anchors {
                    key.extend(match anchor.checked_add_signed(shift) {
                        None => [0, 0],
                        Some(step) if step < steps.len() => [1, steps[step].variable],
                        Some(step) => [2, step - steps.len()],
                    });
                }
                let recent = &steps[steps.len().saturating_add_signed(shift.min(0))..];
                key.push(recent.len());
                key.extend(recent.iter().map(|step| step.variable));
            }
            Trait::Count { set } => key.push(path.members(set).len()),
            Trait::Members { set, with_variables } => {
                let prefixes = &mut self.prefixes[index];
                let mut list = prefixes.last().map_or(0, |(_, list)| *list);
                for &position in &path.members(set)[prefixes.len()..] {
                    let (step, unused) = (steps[position], self.lists.len() + 1);
                    let variable = if with_variables { step.variable } else { 0 };
                    list = *self.lists.entry([list, step.row, variable]).or_insert(unused);
                    prefixes.push((position, list));
                }
                key.push(list);
            }
        }
    }
}

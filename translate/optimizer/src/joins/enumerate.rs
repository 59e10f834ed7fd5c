//! Searches for the cheapest order of inner joins.

use std::rc::Rc;

use itertools::Itertools;

use super::selectivity::UNKNOWN_SELECTIVITY;

/// A set of relations, one bit each.
pub(super) type Relations = u64;

pub(super) const MOST_RELATIONS: usize = Relations::BITS as usize;
/// The exhaustive search takes 3^n steps. Beyond this many relations, the smallest joins are first taken greedily.
const MOST_SEARCHED: usize = 10;
/// What holding a row in a hash table costs, against looking one up or yielding one.
const BUILD_COST: f64 = 2.0;

pub(super) struct Tree {
    pub(super) relations: Relations,
    pub(super) rows: f64,
    cost: f64,
    /// The larger side first.
    pub(super) sides: Option<(Rc<Tree>, Rc<Tree>)>,
}

/// Estimates the rows of any set of joined relations.
pub(super) struct Model {
    rows: Vec<f64>,
    /// Each class of equal keys: the relation and distinct count of each key, fewest first.
    classes: Vec<Vec<(usize, f64)>>,
    /// The relations that each other condition reads, and the share of rows that it leaves.
    conditions: Vec<(Relations, f64)>,
    /// The sets of relations that a hash join can connect.
    links: Vec<Relations>,
    /// For each relation and earlier one: by how much counting the parts of a composite key apart underestimates.
    corrections: Vec<Vec<f64>>,
}

fn has(set: Relations, relation: usize) -> bool {
    set >> relation & 1 == 1
}

impl Model {
    /// `sizes` are rows with and without filters. Each of `conditions` says whether it is an equality.
    pub(super) fn new(
        sizes: Vec<(f64, f64)>,
        mut classes: Vec<Vec<(usize, f64)>>,
        conditions: impl Iterator<Item = (Relations, bool)>,
    ) -> Self {
        classes.iter_mut().for_each(|class| class.sort_by(|left, right| left.1.total_cmp(&right.1)));
        let mut links: Vec<_> =
            classes.iter().map(|class| class.iter().fold(0, |set, (relation, _)| set | 1 << relation)).collect();
        let conditions = conditions.map(|(read, is_equality)| {
            links.extend(is_equality.then_some(read));
            let largest = (0..sizes.len())
                .filter(|relation| has(read, *relation))
                .map(|relation| sizes[relation].0)
                .fold(1.0, f64::max);
            (read, if is_equality { 1.0 / largest } else { UNKNOWN_SELECTIVITY })
        });
        let conditions = conditions.collect();
        let correction = |first: usize, second: usize| {
            let distinct =
                |class: &[(usize, f64)], relation| class.iter().find(|key| key.0 == relation).map(|key| key.1);
            let parts = classes.iter().filter_map(|class| Some(distinct(class, first)?.max(distinct(class, second)?)));
            let (product, largest) =
                parts.fold((1.0, 1.0), |(product, largest), part| (product * part, part.max(largest)));
            (product / sizes[first].1.min(sizes[second].1).max(largest)).max(1.0)
        };
        let corrections =
            (0..sizes.len()).map(|second| (0..second).map(|first| correction(first, second)).collect()).collect();
        Self { rows: sizes.into_iter().map(|(rows, _)| rows).collect(), classes, conditions, links, corrections }
    }

    fn rows(&self, set: Relations) -> f64 {
        // Logarithms, since the product of many tables overflows before the keys divide it.
        let mut rows = 0.0;
        for relation in (0..self.rows.len()).filter(|relation| has(set, *relation)) {
            let corrections = self.corrections[relation].iter().enumerate().filter(|(other, _)| has(set, *other));
            rows += (self.rows[relation] * corrections.fold(1.0, |most, (_, correction)| correction.max(most))).ln();
        }
        for class in &self.classes {
            let keys = class.iter().filter(|(relation, _)| has(set, *relation));
            rows -= keys.skip(1).map(|(_, distinct)| distinct.ln()).sum::<f64>();
        }
        rows += self.conditions.iter().filter(|(read, _)| read & !set == 0).map(|(_, share)| share.ln()).sum::<f64>();
        rows.exp().clamp(1.0, 1e30)
    }

    fn cost(&self, first: &Tree, second: &Tree, rows: f64) -> f64 {
        let is_linked = self.links.iter().any(|link| link & first.relations != 0 && link & second.relations != 0);
        // Estimates are too rough to trust a cross product that only looks small.
        let tested = if is_linked { first.rows.max(second.rows) } else { 10.0 * first.rows * second.rows };
        first.cost + second.cost + BUILD_COST * first.rows.min(second.rows) + tested + rows
    }

    fn join(&self, first: &Rc<Tree>, second: &Rc<Tree>, rows: f64) -> Rc<Tree> {
        let sides =
            if first.rows < second.rows { (second.clone(), first.clone()) } else { (first.clone(), second.clone()) };
        Rc::new(Tree {
            relations: first.relations | second.relations,
            rows,
            cost: self.cost(first, second, rows),
            sides: Some(sides),
        })
    }

    pub(super) fn best_tree(&self) -> Option<Rc<Tree>> {
        let leaf = |(relation, rows): (usize, &f64)| {
            Rc::new(Tree { relations: 1 << relation, rows: *rows, cost: 0.0, sides: None })
        };
        let mut trees: Vec<_> = self.rows.iter().enumerate().map(leaf).collect();
        while trees.len() > MOST_SEARCHED {
            let pairs = trees.iter().array_combinations().map(|[first, second]| {
                let joined = self.join(first, second, self.rows(first.relations | second.relations));
                (joined.cost - first.cost - second.cost, joined)
            });
            let (_, joined) = pairs.min_by(|left, right| left.0.total_cmp(&right.0))?;
            trees.retain(|tree| tree.relations & joined.relations == 0);
            trees.push(joined);
        }
        self.search(&trees)
    }

    /// Finds the best tree for each subset of `parts`, from the best for its own subsets.
    fn search(&self, parts: &[Rc<Tree>]) -> Option<Rc<Tree>> {
        let mut best = vec![parts.first()?.clone()];
        for subset in 1_usize..1 << parts.len() {
            let lowest = subset & subset.wrapping_neg();
            if subset == lowest {
                best.push(parts[lowest.trailing_zeros() as usize].clone());
                continue;
            }
            let rest = subset ^ lowest;
            let rows = self.rows(best[lowest].relations | best[rest].relations);
            let halves = std::iter::successors(Some(rest), |half| Some((half - 1) & rest).filter(|half| *half != 0));
            let costs = halves.map(|half| (self.cost(&best[subset ^ half], &best[half], rows), half));
            let (_, half) = costs.min_by(|left, right| left.0.total_cmp(&right.0))?;
            best.push(self.join(&best[subset ^ half], &best[half], rows));
        }
        best.pop()
    }
}

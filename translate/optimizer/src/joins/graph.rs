//! Takes a tree of joins apart, and puts it together in the chosen order.

use std::collections::{BTreeSet, HashMap};

use lakegate_plan::{ColumnId, Comparison, Expr, JoinKind, Plan, with_stack};
use lakegate_types::Result;

use super::enumerate::{MOST_RELATIONS, Model, Relations, Tree};
use super::estimate::{Matching, distinct_keys};
use super::{Sized, choose_strategy};
use crate::Optimizer;
use crate::properties::{fails_on_some_rows, is_trivial};

/// A tree of joins, as the parts that can be combined in any order.
#[derive(Default)]
struct Parts {
    relations: Vec<Plan>,
    conditions: Vec<Expr>,
    /// The right sides and conditions of semi joins.
    tests: Vec<(Plan, Expr)>,
    /// Likewise of the left joins that can wait until there are fewer rows, innermost first.
    lookups: Vec<(Plan, Expr)>,
    /// The columns that the joins so far read.
    joined_on: BTreeSet<ColumnId>,
    /// The columns of projections that only renamed.
    renames: HashMap<ColumnId, Expr>,
}

impl Parts {
    /// `shrinks` says whether the whole tree has far fewer rows than a part of it.
    fn add(&mut self, plan: Plan, joins_left: &mut usize, shrinks: &dyn Fn(&Plan) -> Result<bool>) -> Result<()> {
        let add = |parts: &mut Self, input: Box<Plan>, joins_left: &mut usize| {
            with_stack(|| parts.add(*input, joins_left, shrinks))
        };
        let can_wait = match &plan {
            Plan::Join { kind: JoinKind::Left, left, right, .. } => {
                right.column_ids().is_disjoint(&self.joined_on) && shrinks(left)?
            }
            _ => false,
        };
        match plan {
            Plan::Join { kind: JoinKind::Inner, left, right, condition, .. } if *joins_left > 0 => {
                *joins_left -= 1;
                condition.add_columns(&mut self.joined_on);
                add(self, left, joins_left)?;
                add(self, right, joins_left)?;
                self.conditions.extend(self.renamed(condition).into_conjuncts());
            }
            Plan::Join { kind: JoinKind::Semi, left, right, condition, .. } => {
                condition.add_columns(&mut self.joined_on);
                add(self, left, joins_left)?;
                self.tests.push((*right, self.renamed(condition)));
            }
            Plan::Join { left, right, condition, .. } if can_wait => {
                add(self, left, joins_left)?;
                self.lookups.push((*right, self.renamed(condition)));
            }
            Plan::Project { input, columns } if only_renames_a_join(&input, &columns) => {
                for (column, expr) in &columns {
                    if self.joined_on.contains(&column.id) {
                        expr.add_columns(&mut self.joined_on);
                    }
                }
                add(self, input, joins_left)?;
                let renames: Vec<_> =
                    columns.into_iter().map(|(column, expr)| (column.id, self.renamed(expr))).collect();
                self.renames.extend(renames);
            }
            relation => self.relations.push(relation),
        }
        Ok(())
    }

    fn renamed(&self, mut expr: Expr) -> Expr {
        expr.substitute(&|id| self.renames.get(&id).cloned());
        expr
    }
}

fn only_renames_a_join(input: &Plan, columns: &[(lakegate_plan::Column, Expr)]) -> bool {
    columns.iter().all(|(_, expr)| is_trivial(expr))
        && match input {
            Plan::Join { kind, .. } => matches!(kind, JoinKind::Inner | JoinKind::Semi | JoinKind::Left),
            Plan::Project { input, columns } => with_stack(|| only_renames_a_join(input, columns)),
            _ => false,
        }
}

/// Relations to join, with their conditions.
struct Graph {
    relations: Vec<Option<Sized>>,
    /// Expressions that are all equal, each over one relation.
    classes: Vec<Vec<(usize, Expr)>>,
    /// The other conditions, with the relations that each reads.
    conditions: Vec<(Relations, Expr)>,
}

impl Graph {
    fn new(relations: Vec<Sized>, conditions: Vec<Expr>) -> Self {
        let columns = relations
            .iter()
            .enumerate()
            .flat_map(|(index, relation)| relation.plan.column_ids().into_iter().map(move |id| (id, index)));
        let owners: HashMap<_, _> = columns.collect();
        let read = |expr: &Expr| {
            expr.columns().iter().filter_map(|id| owners.get(id)).fold(0, |set: Relations, index| set | 1 << index)
        };
        let mut graph =
            Self { relations: relations.into_iter().map(Some).collect(), classes: Vec::new(), conditions: Vec::new() };
        for condition in conditions {
            let member = |side: &Expr| {
                let relations = read(side);
                (relations.is_power_of_two() && !fails_on_some_rows(side))
                    .then(|| (relations.trailing_zeros() as usize, side.clone()))
            };
            let equated = match condition.args.as_slice() {
                [left, right] if condition.op == lakegate_plan::Op::Compare(Comparison::Equal) => {
                    member(left).zip(member(right))
                }
                _ => None,
            };
            match equated {
                Some((left, right)) if left.0 != right.0 => graph.equate([left, right]),
                _ => graph.conditions.push((read(&condition), condition)),
            }
        }
        graph
    }

    fn equate(&mut self, members: [(usize, Expr); 2]) {
        let touched = self.classes.extract_if(.., |class| members.iter().any(|member| class.contains(member)));
        let mut class: Vec<_> = touched.flatten().collect();
        for member in members {
            if !class.contains(&member) {
                class.push(member);
            }
        }
        self.classes.push(class);
    }

    fn model(&self) -> Model {
        let estimates: Vec<_> = self.relations.iter().flatten().map(|relation| &relation.estimate).collect();
        let classes = self.classes.iter().map(|class| {
            let keys: Vec<_> = class.iter().map(|(relation, key)| estimates[*relation].values(key)).collect();
            class.iter().map(|(relation, _)| *relation).zip(distinct_keys(&keys)).collect()
        });
        Model::new(
            estimates.iter().map(|estimate| (estimate.rows, estimate.unfiltered_rows)).collect(),
            classes.collect(),
            self.conditions.iter().map(|(relations, condition)| {
                (
                    *relations,
                    matches!(condition.op, lakegate_plan::Op::Compare(Comparison::Equal | Comparison::Identical)),
                )
            }),
        )
    }

    fn build(&mut self, tree: &Tree) -> Option<Sized> {
        let Some(sides) = &tree.sides else {
            return self.relations.get_mut(tree.relations.trailing_zeros() as usize)?.take();
        };
        let (left, right) = (self.build(&sides.0)?, self.build(&sides.1)?);
        let mut conjuncts = Vec::new();
        for class in &self.classes {
            // A join below has already equated the members of a side that had several relations of the class.
            let members = |side: &Tree| {
                let mut members: Vec<_> =
                    class.iter().filter(|(relation, _)| side.relations >> relation & 1 == 1).collect();
                if members.iter().any(|(relation, _)| *relation != members[0].0) {
                    members.truncate(1);
                }
                members
            };
            for ((_, left), (_, right)) in itertools::iproduct!(members(&sides.0), members(&sides.1)) {
                conjuncts.push(left.clone().compare(Comparison::Equal, right.clone()));
            }
        }
        let ready = self.conditions.extract_if(.., |(read, _)| *read & !tree.relations == 0);
        conjuncts.extend(ready.map(|(_, condition)| condition));
        let condition = Expr::and(conjuncts);
        let matching = Matching::new(&left.estimate, &right.estimate, &left.plan, &condition);
        let strategy = choose_strategy(&JoinKind::Inner, &matching, left.estimate.rows, right.estimate.rows);
        let mut estimate = left.estimate.beside(right.estimate);
        estimate.rows = tree.rows;
        let (left, right) = (Box::new(left.plan), Box::new(right.plan));
        Some(Sized { plan: Plan::Join { kind: JoinKind::Inner, left, right, condition, strategy }, estimate })
    }
}

impl Optimizer<'_> {
    pub(super) fn order_join_graph(&mut self, plan: Plan) -> Result<Sized> {
        let columns = plan.columns();
        let mut has_left_join = false;
        plan.visit(&mut |node| has_left_join |= matches!(node, Plan::Join { kind: JoinKind::Left, .. }));
        let rows = if has_left_join { self.estimate_tree(&plan)?.rows } else { f64::INFINITY };
        let mut parts = Parts::default();
        parts.add(plan, &mut (MOST_RELATIONS - 1), &|part| Ok(rows < self.estimate_tree(part)?.rows / 2.0))?;
        let columns = columns.into_iter().map(|column| (column.clone(), parts.renamed(column.expr()))).collect();
        let mut relations =
            parts.relations.into_iter().map(|relation| self.order(relation)).collect::<Result<Vec<_>>>()?;

        // A semi join goes first if it is cheap and drops much of the one relation that it tests; otherwise last.
        let mut last = Vec::new();
        for (right, condition) in parts.tests {
            let right = self.order(right)?;
            let read: BTreeSet<_> = &condition.columns() - &right.plan.column_ids();
            let is_tested = |relation: &Sized| {
                read.is_subset(&relation.plan.column_ids()) && right.estimate.rows < relation.estimate.rows / 2.0
            };
            match relations.iter().position(is_tested).filter(|_| !fails_on_some_rows(&condition)) {
                Some(index) => {
                    let tested = self.join(JoinKind::Semi, relations.remove(index), right, condition)?;
                    relations.insert(index, tested);
                }
                None => last.push((right, condition)),
            }
        }

        let mut graph = Graph::new(relations, parts.conditions);
        let joined = graph.model().best_tree().and_then(|tree| graph.build(&tree));
        let mut joined =
            joined.ok_or_else(|| lakegate_types::error!(GenericInternalError, "No join order was found"))?;
        for (right, condition) in last {
            joined = self.join(JoinKind::Semi, joined, right, condition)?;
        }
        for (right, condition) in parts.lookups {
            let right = self.order(right)?;
            joined = self.join(JoinKind::Left, joined, right, condition)?;
        }
        self.sized(joined.plan.project(columns), vec![joined.estimate])
    }

    fn join(&self, kind: JoinKind, left: Sized, right: Sized, condition: Expr) -> Result<Sized> {
        self.sized(left.plan.join(kind, right.plan, condition), vec![left.estimate, right.estimate])
    }
}

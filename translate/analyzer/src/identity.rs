//! Copying and comparing expressions that define columns of their own, as lambdas and subqueries do.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use lakegate_plan::{ColumnId, ColumnIds, Expr, Op, Plan, with_stack};
use lakegate_types::Type;

use crate::analyzer::Analyzer;

/// Gives a new id to each column that is defined inside what it visits.
struct Renamer<F> {
    renamed: HashMap<ColumnId, ColumnId>,
    /// Takes the number of columns renamed so far.
    issue: F,
    /// How many expressions it has visited.
    visited: usize,
}

impl<F: FnMut(usize) -> ColumnId> Renamer<F> {
    fn new(issue: F) -> Self {
        Self { renamed: HashMap::new(), issue, visited: 0 }
    }

    fn define(&mut self, id: &mut ColumnId) {
        let count = self.renamed.len();
        *id = *self.renamed.entry(*id).or_insert_with(|| (self.issue)(count));
    }

    fn expr(&mut self, expr: &mut Expr) {
        self.visited += 1;
        match &mut expr.op {
            Op::Column(id) => *id = self.renamed.get(id).copied().unwrap_or(*id),
            Op::Let(id) => self.define(id),
            Op::Lambda(parameters) => parameters.iter_mut().for_each(|parameter| self.define(&mut parameter.id)),
            Op::Subquery(subquery) => self.plan(&mut subquery.plan),
            _ => {}
        }
        expr.args.iter_mut().for_each(|arg| with_stack(|| self.expr(arg)));
    }

    fn plan(&mut self, plan: &mut Plan) {
        plan.inputs_mut().into_iter().for_each(|input| with_stack(|| self.plan(input)));
        plan.exprs_mut().into_iter().for_each(|expr| self.expr(expr));
        plan.defined_mut().into_iter().for_each(|column| self.define(&mut column.id));
    }
}

impl Analyzer<'_> {
    /// A copy that can stand in one plan with the original.
    pub(crate) fn copy_expr(&mut self, expr: &Expr) -> Expr {
        let mut copy = expr.clone();
        let mut renamer = refresher(&mut self.ids);
        renamer.expr(&mut copy);
        self.expressions += renamer.visited;
        copy
    }

    pub(crate) fn copy_plan(&mut self, plan: &Plan) -> Plan {
        let mut copy = plan.clone();
        let mut renamer = refresher(&mut self.ids);
        renamer.plan(&mut copy);
        self.expressions += renamer.visited;
        copy
    }
}

fn refresher(ids: &mut ColumnIds) -> Renamer<impl FnMut(usize) -> ColumnId> {
    Renamer::new(|_| ids.column("", Type::Unknown).id)
}

/// Numbers the expression's own columns from 0, so that two analyses of one text are equal. The result is only
/// good for comparing.
pub(crate) fn canonicalize(expr: &mut Expr) {
    Renamer::new(ColumnId::at).expr(expr);
}

pub(crate) fn canonical(expr: &Expr) -> Expr {
    let mut copy = expr.clone();
    canonicalize(&mut copy);
    copy
}

/// The positions of expressions in a list, such as the grouping keys.
#[derive(Default)]
pub(crate) struct ExprIndex {
    /// Rules out most expressions in constant time, so that each node of a large one can be looked up.
    outlines: HashSet<u64>,
    positions: HashMap<Expr, usize>,
}

impl ExprIndex {
    /// Gives the position at which the expression was first added.
    pub(crate) fn add(&mut self, expr: &Expr, position: usize) -> usize {
        self.outlines.insert(outline(expr));
        *self.positions.entry(canonical(expr)).or_insert(position)
    }

    pub(crate) fn position(&self, expr: &Expr) -> Option<usize> {
        if self.positions.is_empty() || !self.outlines.contains(&outline(expr)) {
            return None;
        }
        self.positions.get(&canonical(expr)).copied()
    }
}

/// A hash of the topmost nodes, which leaves out all that may mention the expression's own columns.
fn outline(expr: &Expr) -> u64 {
    const NODES: usize = 8;
    let mut hasher = DefaultHasher::new();
    let mut pending = VecDeque::from([expr]);
    for _ in 0..NODES {
        let Some(next) = pending.pop_front() else { break };
        if matches!(next.op, Op::Let(_) | Op::Lambda(_) | Op::Subquery(_)) {
            discriminant(&next.op).hash(&mut hasher);
        } else {
            next.op.hash(&mut hasher);
            pending.extend(next.args.iter().take(NODES));
        }
    }
    hasher.finish()
}

//! Generic access to a plan's inputs, expressions and columns.

use std::collections::BTreeSet;

use crate::{
    AggregateCall, Column, ColumnId, Expr, Formula, FrameBound, JoinKind, MatchOutput, Plan, Reading, Recognition,
    Scan, WindowCall, with_stack,
};

/// Defines each accessor once, for shared and for exclusive references.
macro_rules! accessors {
    ($inputs:ident, $exprs:ident, $defined:ident, $iter:ident $(, $mut:tt)?) => {
        impl AggregateCall {
            /// The arguments, the sort keys, then the filter.
            pub fn $exprs(&$($mut)? self) -> Vec<&$($mut)? Expr> {
                let keys = self.order_by.$iter().map(|key| &$($mut)? key.expr);
                self.args.$iter().chain(keys).chain(self.filter.$iter()).collect()
            }
        }

        impl WindowCall {
            /// The function's expressions, then those of the frame's start and end.
            pub fn $exprs(&$($mut)? self) -> Vec<&$($mut)? Expr> {
                let mut exprs = self.function.$exprs();
                for bound in [&$($mut)? self.frame.start, &$($mut)? self.frame.end] {
                    match bound {
                        FrameBound::Unbounded | FrameBound::CurrentRow => {}
                        FrameBound::Preceding(offset) | FrameBound::Following(offset) => exprs.push(offset),
                        FrameBound::Reaching { key, edge } => exprs.extend([&$($mut)? **key, &$($mut)? **edge]),
                    }
                }
                exprs
            }
        }

        impl Formula {
            pub fn $exprs(&$($mut)? self) -> Vec<&$($mut)? Expr> {
                let mut exprs = vec![&$($mut)? self.lambda];
                for reading in self.readings.$iter() {
                    match reading {
                        Reading::Value(_, value) => exprs.push(value),
                        Reading::Aggregate { arguments, .. } => exprs.extend(arguments.$iter().flat_map(Self::$exprs)),
                        Reading::Classifier(_) | Reading::MatchNumber | Reading::Count(_) => {}
                    }
                }
                exprs
            }
        }

        impl Recognition {
            pub fn $exprs(&$($mut)? self) -> Vec<&$($mut)? Expr> {
                let conditions = self.variables.$iter().flat_map(|variable| variable.condition.$exprs());
                let measures = self.measures.$iter().flat_map(|(_, measure)| measure.$exprs());
                let calls = self.calls.$iter().flat_map(|(_, call)| call.$exprs());
                let mut exprs: Vec<_> = conditions.chain(measures).chain(calls).collect();
                if let MatchOutput::Window { following, .. } = &$($mut)? self.output {
                    exprs.extend(following);
                }
                exprs
            }
        }

        impl Plan {
            pub fn $inputs(&$($mut)? self) -> Vec<&$($mut)? Plan> {
                match self {
                    Self::Scan(_) | Self::Shared { .. } | Self::Values { .. } => Vec::new(),
                    Self::Filter { input, .. }
                    | Self::Project { input, .. }
                    | Self::Aggregate { input, .. }
                    | Self::Unnest { input, .. }
                    | Self::Window { input, .. }
                    | Self::Recognize { input, .. }
                    | Self::Sort { input, .. }
                    | Self::Limit { input, .. } => vec![input],
                    Self::Join { left, right, .. } => vec![left, right],
                    Self::SetOperation { inputs, .. } => inputs.$iter().collect(),
                }
            }

            /// This operator's own expressions. A scan's filters are not among them: they name no plan column.
            pub fn $exprs(&$($mut)? self) -> Vec<&$($mut)? Expr> {
                match self {
                    Self::Scan(_) | Self::Shared { .. } | Self::Limit { .. } | Self::SetOperation { .. } => Vec::new(),
                    Self::Values { rows, .. } => rows.$iter().flatten().collect(),
                    Self::Filter { predicate, .. } | Self::Join { condition: predicate, .. } => vec![predicate],
                    Self::Project { columns, .. } => columns.$iter().map(|(_, expr)| expr).collect(),
                    Self::Aggregate { keys, calls, .. } => {
                        let keys = keys.$iter().map(|(_, expr)| expr);
                        keys.chain(calls.$iter().flat_map(|(_, call)| call.$exprs())).collect()
                    }
                    Self::Unnest { collections, .. } => {
                        collections.$iter().map(|input| &$($mut)? input.collection).collect()
                    }
                    Self::Window { partition_by, order_by, calls, .. } => {
                        let keys = partition_by.$iter().chain(order_by.$iter().map(|key| &$($mut)? key.expr));
                        keys.chain(calls.$iter().flat_map(|(_, call)| call.$exprs())).collect()
                    }
                    Self::Recognize { partition_by, order_by, recognition, .. } => {
                        let keys = partition_by.$iter().chain(order_by.$iter().map(|key| &$($mut)? key.expr));
                        keys.chain(recognition.$exprs()).collect()
                    }
                    Self::Sort { keys, .. } => keys.$iter().map(|key| &$($mut)? key.expr).collect(),
                }
            }

            /// The columns that this operator lists itself, in output order.
            pub fn $defined(&$($mut)? self) -> Vec<&$($mut)? Column> {
                match self {
                    Self::Scan(Scan { columns, .. }) | Self::Shared { columns, .. } => {
                        columns.$iter().map(|(column, _)| column).collect()
                    }
                    Self::Values { columns, .. } | Self::SetOperation { columns, .. } => columns.$iter().collect(),
                    Self::Project { columns, .. } => columns.$iter().map(|(column, _)| column).collect(),
                    Self::Aggregate { keys, grouping_sets, calls, .. } => {
                        let index = grouping_sets.$iter().map(|sets| &$($mut)? sets.index);
                        let keys = keys.$iter().map(|(column, _)| column);
                        keys.chain(index).chain(calls.$iter().map(|(column, _)| column)).collect()
                    }
                    Self::Join { kind: JoinKind::Mark(mark), .. } => vec![mark],
                    Self::Unnest { collections, ordinality, .. } => {
                        let elements = collections.$iter().flat_map(|input| input.columns.$iter());
                        elements.chain(ordinality.$iter()).collect()
                    }
                    Self::Window { calls, .. } => calls.$iter().map(|(column, _)| column).collect(),
                    Self::Recognize { recognition, .. } => {
                        let Recognition { measures, calls, .. } = &$($mut)? **recognition;
                        let measures = measures.$iter().map(|(column, _)| column);
                        measures.chain(calls.$iter().map(|(column, _)| column)).collect()
                    }
                    Self::Filter { .. } | Self::Join { .. } | Self::Sort { .. } | Self::Limit { .. } => Vec::new(),
                }
            }
        }
    };
}

accessors!(inputs, exprs, defined, iter);
accessors!(inputs_mut, exprs_mut, defined_mut, iter_mut, mut);

impl Plan {
    /// The columns that this plan yields, in order.
    pub fn columns(&self) -> Vec<Column> {
        let mut columns = Vec::new();
        self.visit_columns(&mut |column| columns.push(column.clone()));
        columns
    }

    pub fn column_ids(&self) -> BTreeSet<ColumnId> {
        let mut ids = BTreeSet::new();
        self.visit_columns(&mut |column| _ = ids.insert(column.id));
        ids
    }

    fn visit_columns(&self, visit: &mut dyn FnMut(&Column)) {
        let handed_through = match self {
            Self::Project { .. } | Self::Aggregate { .. } | Self::SetOperation { .. } => Vec::new(),
            Self::Join { kind: JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_), left, .. } => vec![&**left],
            _ => self.inputs(),
        };
        handed_through.into_iter().for_each(|input| with_stack(|| input.visit_columns(visit)));
        self.defined().into_iter().for_each(visit);
    }

    /// Calls `visit` on each operator, inputs first. It does not look into subqueries.
    pub fn visit<'a>(&'a self, visit: &mut dyn FnMut(&'a Self)) {
        self.inputs().into_iter().for_each(|input| with_stack(|| input.visit(visit)));
        visit(self);
    }

    /// Lets `edit` change each operator, inputs first. It does not look into subqueries.
    pub fn rewrite(
        &mut self,
        edit: &mut dyn FnMut(&mut Self) -> lakegate_types::Result<()>,
    ) -> lakegate_types::Result<()> {
        self.inputs_mut().into_iter().try_for_each(|input| with_stack(|| input.rewrite(edit)))?;
        edit(self)
    }

    /// The enclosing queries' columns that this plan reads.
    pub fn outer_columns(&self) -> BTreeSet<ColumnId> {
        let mut outer = BTreeSet::new();
        self.inputs().into_iter().for_each(|input| outer.append(&mut with_stack(|| input.outer_columns())));
        self.exprs().into_iter().for_each(|expr| expr.add_columns(&mut outer));
        if !outer.is_empty() {
            self.inputs().into_iter().for_each(|input| input.visit_columns(&mut |column| _ = outer.remove(&column.id)));
        }
        outer
    }

    /// Applies [`Expr::substitute`] to every expression in the plan.
    pub fn substitute(&mut self, replacement: &dyn Fn(ColumnId) -> Option<Expr>) {
        self.inputs_mut().into_iter().for_each(|input| with_stack(|| input.substitute(replacement)));
        self.exprs_mut().into_iter().for_each(|expr| expr.substitute(replacement));
    }
}

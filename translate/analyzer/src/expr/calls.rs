//! The calls in a `SELECT` that operators of their own compute. An expression reads each as a column.

use std::collections::{HashMap, HashSet};

use lakegate_plan::{AggregateCall, Column, ColumnId, Expr, Formula, Recognition, SortKey, WindowCall};
use lakegate_syntax::ast;

use super::window::WindowClauses;

#[derive(Default)]
pub(crate) struct Calls<'a> {
    pub(crate) aggregates: Vec<(Column, AggregateCall)>,
    pub(crate) groupings: Vec<GroupingCall<'a>>,
    pub(crate) windows: Vec<PendingWindow<'a>>,
    /// The select list's columns, which `ORDER BY` sees but an aggregate in it cannot read.
    pub(crate) outputs: HashSet<ColumnId>,
    /// The `WINDOW` clause, by canonical name.
    pub(super) named_windows: HashMap<String, WindowClauses<'a>>,
    /// The columns of the calls so far, by canonical form, so that equal calls are computed once.
    pub(super) aggregate_columns: HashMap<AggregateCall, Column>,
    pub(super) grouping_columns: HashMap<Vec<Expr>, Column>,
    pub(super) window_columns: HashMap<WindowedCall, Column>,
}

/// `grouping(…)`, which becomes an expression once the grouping sets are known.
pub(crate) struct GroupingCall<'a> {
    pub(crate) column: Column,
    pub(crate) arguments: Vec<(&'a ast::Expr, Expr)>,
    pub(crate) source: &'a ast::Expr,
}

pub(crate) struct PendingWindow<'a> {
    pub(crate) column: Column,
    pub(crate) call: WindowedCall,
    pub(crate) source: &'a ast::Expr,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct WindowedCall {
    pub(super) partitioning: Partitioning,
    pub(super) call: Windowed,
}

/// What stands before `OVER`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Windowed {
    Call(Box<WindowCall>),
    Measure(Box<Formula>),
}

/// What calls must have in common to share a window operator.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Partitioning {
    pub(super) partition_by: Vec<Expr>,
    pub(super) order_by: Vec<SortKey>,
    /// The frame's pattern, without measures and calls.
    pub(super) recognition: Option<Recognition>,
}

impl Partitioning {
    pub(super) fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let keys = self.partition_by.iter_mut().chain(self.order_by.iter_mut().map(|key| &mut key.expr));
        keys.chain(self.recognition.iter_mut().flat_map(Recognition::exprs_mut))
    }
}

impl WindowedCall {
    pub(crate) fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.partitioning.exprs_mut().chain(match &mut self.call {
            Windowed::Call(call) => call.exprs_mut(),
            Windowed::Measure(measure) => measure.exprs_mut(),
        })
    }
}

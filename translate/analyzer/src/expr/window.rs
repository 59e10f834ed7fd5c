//! Window specifications and calls.

use std::collections::hash_map::Entry;

use indexmap::IndexMap;
use lakegate_plan::{AggregateCall, Expr, Frame, Plan, Recognition, SortKey, WindowCall};
use lakegate_syntax::ast::{self, Ident, NullOrder, WindowSpecification};
use lakegate_types::{Location, Result, Type, bail};

use super::calls::{Partitioning, Windowed, WindowedCall};
use super::pattern::PatternFrame;
use super::{CallKind, PendingWindow};
use crate::analyzer::Analyzer;
use crate::identity::canonicalize;
use crate::scope::Scope;

/// The functions for which Trino refuses a frame.
const FRAMELESS: [&str; 8] = ["cume_dist", "dense_rank", "lag", "lead", "ntile", "percent_rank", "rank", "row_number"];

/// A window's clauses, with those that it inherits. Each is read in the scope where it was written.
#[derive(Clone)]
pub(crate) struct WindowClauses<'a> {
    partition_by: (&'a [ast::Expr], Scope<'a>),
    order_by: (&'a [ast::SortItem], Scope<'a>),
    frame: Option<(&'a ast::WindowFrame, Scope<'a>)>,
    location: Location,
}

impl<'a> Analyzer<'a> {
    /// Checks a `WINDOW` clause and makes its names known.
    pub(crate) fn define_windows(&mut self, definitions: &'a [ast::WindowDefinition], scope: &Scope<'a>) -> Result<()> {
        for ast::WindowDefinition { name, specification } in definitions {
            if let Some(nested) = self.calls_in(CallKind::Window, specification.expressions()).first() {
                fail!(
                    nested.location,
                    NestedWindow,
                    "Cannot nest window functions or row pattern measures inside window specification"
                )
            }
            let clauses = self.window_clauses(specification, scope)?;
            self.window(&clauses)?;
            if self.calls.named_windows.insert(name.canonical(), clauses).is_some() {
                fail!(name.location, DuplicateWindowName, "WINDOW name '{}' specified more than once", name.value)
            }
        }
        Ok(())
    }

    pub(super) fn window_call(
        &mut self,
        source: &'a ast::Expr,
        (function, ty): (AggregateCall, Type),
        window: &'a ast::Window,
        ignore_nulls: bool,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let clauses = self.clauses_of(window, scope)?;
        let (partitioning, frame, _) = self.window(&clauses)?;
        let name = function.name.clone();
        if function.filter.is_some() {
            bail!(NotSupported, "FILTER is not yet supported for window functions")
        }
        if matches!(&*name, "lag" | "lead") && partitioning.order_by.is_empty() {
            fail!(clauses.location, MissingOrderBy, "{name} function requires an ORDER BY window clause")
        }
        if let Some((frame, _)) = clauses.frame.filter(|_| FRAMELESS.contains(&&*name)) {
            fail!(frame.location, InvalidWindowFrame, "Cannot specify window frame for {name} function")
        }
        let mut call = WindowCall { ignore_nulls, ..WindowCall::new(function) };
        if let Some(frame) = frame.filter(|_| partitioning.recognition.is_none()) {
            call.frame = frame;
        }
        Ok(self.windowed(source, (&name, ty), WindowedCall { partitioning, call: Windowed::Call(Box::new(call)) }))
    }

    pub(super) fn window_measure(
        &mut self,
        source: &'a ast::Expr,
        name: &Ident,
        window: &'a ast::Window,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        self.verify_nesting(source, &name.value, Some(window))?;
        let (partitioning, _, pattern) = self.window(&self.clauses_of(window, scope)?)?;
        let measure = PatternFrame::measure(pattern.as_ref(), name)?;
        let (ty, call) = (measure.lambda.ty.clone(), Windowed::Measure(Box::new(measure)));
        Ok(self.windowed(source, (&name.value, ty), WindowedCall { partitioning, call }))
    }

    /// The column that will hold the call's result.
    fn windowed(&mut self, source: &'a ast::Expr, (name, ty): (&str, Type), call: WindowedCall) -> Expr {
        let mut key = call.clone();
        key.exprs_mut().for_each(canonicalize);
        match self.calls.window_columns.entry(key) {
            Entry::Occupied(known) => known.get().expr(),
            Entry::Vacant(new) => {
                let column = new.insert(self.ids.column(name, ty));
                self.calls.windows.push(PendingWindow { column: column.clone(), call, source });
                column.expr()
            }
        }
    }

    fn clauses_of(&self, window: &'a ast::Window, scope: &Scope<'a>) -> Result<WindowClauses<'a>> {
        match window {
            ast::Window::Named(name) => self.named_window(name),
            ast::Window::Specification(specification) => self.window_clauses(specification, scope),
        }
    }

    fn named_window(&self, name: &Ident) -> Result<WindowClauses<'a>> {
        match self.calls.named_windows.get(&name.canonical()) {
            Some(clauses) => Ok(clauses.clone()),
            None => fail!(name.location, InvalidWindowReference, "Cannot resolve WINDOW name {}", name.value),
        }
    }

    fn window_clauses(&self, written: &'a WindowSpecification, scope: &Scope<'a>) -> Result<WindowClauses<'a>> {
        let mut clauses = WindowClauses {
            partition_by: (&written.partition_by, scope.clone()),
            order_by: (&written.order_by, scope.clone()),
            frame: written.frame.as_ref().map(|frame| (frame, scope.clone())),
            location: written.location,
        };
        let Some(name) = &written.base else { return Ok(clauses) };
        let base = self.named_window(name)?;
        if let Some(key) = written.partition_by.first() {
            fail!(
                key.location,
                InvalidPartitionBy,
                "WINDOW specification with named WINDOW reference cannot specify PARTITION BY"
            )
        }
        if base.frame.is_some() {
            fail!(name.location, InvalidWindowReference, "Cannot reference named WINDOW containing frame specification")
        }
        clauses.partition_by = base.partition_by;
        match written.order_by.first() {
            None => clauses.order_by = base.order_by,
            Some(_) if base.order_by.0.is_empty() => {}
            Some(item) => fail!(
                item.expr.location,
                InvalidOrderBy,
                "Cannot specify ORDER BY if referenced named WINDOW specifies ORDER BY"
            ),
        }
        Ok(clauses)
    }

    fn window(
        &mut self,
        clauses: &WindowClauses<'a>,
    ) -> Result<(Partitioning, Option<Frame>, Option<PatternFrame<'a>>)> {
        let mut partition_by = Vec::new();
        for written in clauses.partition_by.0 {
            let key = self.expr(written, &clauses.partition_by.1)?;
            if !key.ty.is_comparable() {
                fail!(
                    written.location,
                    TypeMismatch,
                    "{} is not comparable, and therefore cannot be used in window function PARTITION BY",
                    key.ty
                )
            }
            partition_by.push(key);
        }
        let mut order_by = Vec::new();
        for item in clauses.order_by.0 {
            let key = self.expr(&item.expr, &clauses.order_by.1)?;
            if !key.ty.is_orderable() {
                fail!(
                    item.expr.location,
                    TypeMismatch,
                    "{} is not orderable, and therefore cannot be used in window function ORDER BY",
                    key.ty
                )
            }
            order_by.push(sort_key(key, item));
        }
        let frame = clauses.frame.as_ref().map(|(frame, scope)| self.frame(frame, &order_by, scope)).transpose();
        let frame = frame.map_err(|error| error.at(clauses.location))?;
        let pattern = match (&clauses.frame, &frame) {
            (Some((written, scope)), Some(bounds)) => {
                self.pattern_frame(written, bounds, scope).map_err(|error| error.at(written.location))?
            }
            _ => None,
        };
        let recognition = pattern.as_ref().map(|pattern| pattern.recognition.clone());
        Ok((Partitioning { partition_by, order_by, recognition }, frame, pattern))
    }
}

pub(crate) fn sort_key(expr: Expr, item: &ast::SortItem) -> SortKey {
    SortKey { expr, descending: item.descending, nulls_first: item.nulls == Some(NullOrder::First) }
}

/// Computes the calls over `plan`, with one operator for each partitioning, order and pattern.
pub(crate) fn add_windows(plan: Plan, windows: Vec<PendingWindow>) -> Plan {
    let mut operators = IndexMap::new();
    for PendingWindow { column, call: WindowedCall { partitioning, call }, .. } in windows {
        let mut key = partitioning.clone();
        key.exprs_mut().for_each(canonicalize);
        let (_, calls, measures) = operators.entry(key).or_insert_with(|| (partitioning, Vec::new(), Vec::new()));
        match call {
            Windowed::Call(call) => calls.push((column, *call)),
            Windowed::Measure(measure) => measures.push((column, *measure)),
        }
    }
    operators.into_values().fold(
        plan,
        |input, (Partitioning { partition_by, order_by, recognition }, calls, measures)| {
            let input = Box::new(input);
            match recognition {
                None => Plan::Window { input, partition_by, order_by, calls },
                Some(recognition) => Plan::Recognize {
                    input,
                    partition_by,
                    order_by,
                    recognition: Box::new(Recognition { measures, calls, ..recognition }),
                },
            }
        },
    )
}

//! A top-N's run-time filter: the value beyond which no row can be among its first any more.

use lakegate_connector::{ColumnId, Comparison, Domain, Expr, Op};
use lakegate_functions::Evaluator;
use lakegate_types::{Result, Value, arrow_form};
use parking_lot::Mutex;

use crate::file::{Group, RowGroup};
use crate::pruning::Judge;
use crate::request::{Passing, Request, Restriction, Stage};

/// The bound on a first sort key whose NULLs come last. It only ever gets tighter.
pub struct Threshold {
    descending: bool,
    bound: Mutex<Option<Value>>,
}

/// What a threshold asks of one column, at one moment.
pub(crate) struct Bound {
    pub(crate) stage: Stage,
    restriction: Option<Restriction>,
}

impl Threshold {
    pub fn new(descending: bool) -> Self {
        Self { descending, bound: Mutex::default() }
    }

    /// Notes that enough rows come no later than `value`.
    pub fn tighten(&self, value: Value) {
        let mut bound = self.bound.lock();
        if value != Value::Null && bound.as_ref().is_none_or(|bound| (value > *bound) == self.descending) {
            *bound = Some(value);
        }
    }

    pub(crate) fn bound(&self, request: &Request, column: usize) -> Result<Option<Bound>> {
        let Some(value) = self.bound.lock().clone() else { return Ok(None) };
        let ty = &request.columns[column].ty;
        // The key may be the column under a widening cast, and then have a bound that the column cannot hold.
        if arrow_form::to_array(ty, [&value]).is_err() {
            return Ok(None);
        }
        let compared = |comparison| {
            Expr::new(Op::Column(ColumnId::at(0)), Vec::new(), ty.clone())
                .compare(comparison, Expr::literal(value, ty.clone()))
        };
        let test = match (self.descending, ty.has_nan()) {
            (true, false) => compared(Comparison::GreaterOrEqual),
            (false, false) => compared(Comparison::LessOrEqual),
            // NaN sorts as the greatest number, but is neither less nor greater than any.
            (true, true) => compared(Comparison::Less).negate(),
            (false, true) => compared(Comparison::Greater).negate(),
        };
        let restriction = Domain::of(&test).filter(|_| !ty.has_nan()).map(|(_, allowed)| Restriction::new(allowed, ty));
        let test = Evaluator::new(&test, &[ColumnId::at(0)], &request.context.environment)?;
        let stage =
            Stage { inputs: vec![column], test, implied_by: None, is_safe: true, pass_rate: Default::default() };
        Ok(Some(Bound { stage, restriction }))
    }
}

impl Bound {
    pub(crate) fn rules_out(&self, request: &Request, group: &Group) -> bool {
        let verdict = || {
            let (column, RowGroup { footer, index }) = (self.stage.inputs[0], group.row_group()?);
            let stored = group.bindings[column].stored()?;
            Judge::new(footer, stored, &request.columns[column].ty, self.restriction.as_ref()?)?.row_group(*index).ok()
        };
        verdict() == Some(Passing::Nothing)
    }
}

//! Evaluates expressions over batches.

mod compile;
mod conditional;
mod forms;
mod frame;
mod node;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use lakegate_plan::{ColumnId, Environment, Expr};
use lakegate_types::arrow_form::value_at;
use lakegate_types::{Result, Value};

use crate::kernel::Failures;
use frame::Frame;
use node::Node;

/// An expression, prepared once per query.
pub struct Evaluator(Node);

impl Evaluator {
    /// `layout` gives the column at each position of the input.
    pub fn new(expr: &Expr, layout: &[ColumnId], environment: &Arc<Environment>) -> Result<Self> {
        compile::compile(expr, layout, environment).map(Self)
    }

    /// Gives `rows` values, in the Arrow form of the expression's type.
    pub fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        self.0.evaluate(&Frame::new(columns, rows), &mut Failures::default())?.expand(rows)
    }

    /// For filters: true where the result is true, and never NULL.
    pub fn select(&self, columns: &[ArrayRef], rows: usize) -> Result<BooleanArray> {
        Ok(BooleanArray::new(self.0.select(&Frame::new(columns, rows), &mut Failures::default())?, None))
    }
}

impl std::fmt::Debug for Evaluator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Evaluator({})", self.0.ty)
    }
}

/// Evaluates an expression that reads no column.
pub fn evaluate_constant(expr: &Expr, environment: &Arc<Environment>) -> Result<Value> {
    match expr.as_literal() {
        Some(value) => Ok(value.clone()),
        None => value_at(&Evaluator::new(expr, &[], environment)?.evaluate(&[], 1)?, 0),
    }
}

//! Evaluates expressions over batches.

mod compile;
mod conditional;
mod forms;
mod frame;
mod merge;
mod node;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::compute::concat;
use lakegate_plan::{ColumnId, Environment, Expr};
use lakegate_types::arrow_form::value_at;
use lakegate_types::{Result, Value, bail};

use crate::kernel::{Failures, compact, evaluating, fewer_rows};
use frame::Frame;
use node::{Kind, Node};

/// For all the rows of one call, which for a window are whole partitions.
const MAX_RESULT_BYTES: usize = 4 << 30;

/// An expression, prepared once per query.
pub struct Evaluator(Node);

impl Evaluator {
    /// `layout` gives the column at each position of the input.
    pub fn new(expr: &Expr, layout: &[ColumnId], environment: &Arc<Environment>) -> Result<Self> {
        compile::compile(expr, layout, environment).map(Self)
    }

    /// Gives `rows` values, in the Arrow form of the expression's type.
    pub fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        in_parts(columns, rows, &|columns, rows| self.evaluate_at_once(columns, rows))
    }

    /// The same, for a caller that can pass on fewer rows at a time. See [`fewer_rows`].
    pub fn evaluate_at_once(&self, columns: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        evaluating(rows, || self.0.evaluate(&Frame::new(columns, rows), &mut Failures::default())?.expand(rows))
    }

    /// Whether it only hands on a column.
    pub fn is_column(&self) -> bool {
        matches!(self.0.kind, Kind::Column(_))
    }

    /// For filters: true where the result is true, and never NULL.
    pub fn select(&self, columns: &[ArrayRef], rows: usize) -> Result<BooleanArray> {
        let select = |columns: &[ArrayRef], rows| {
            let passing = evaluating(rows, || self.0.select(&Frame::new(columns, rows), &mut Failures::default()))?;
            Ok(Arc::new(BooleanArray::new(passing, None)) as ArrayRef)
        };
        Ok(in_parts(columns, rows, &select)?.as_boolean().clone())
    }
}

/// Evaluates all rows, in smaller parts if their values on the way are too large.
fn in_parts(
    columns: &[ArrayRef],
    rows: usize,
    evaluate: &dyn Fn(&[ArrayRef], usize) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let each = match evaluate(columns, rows) {
        Err(error) => fewer_rows(&error, rows).ok_or(error)?,
        values => return values,
    };
    let (mut parts, mut bytes) = (Vec::new(), 0);
    for start in (0..rows).step_by(each) {
        let rows = each.min(rows - start);
        let columns: Vec<_> = columns.iter().map(|column| column.slice(start, rows)).collect();
        let part = compact(&in_parts(&columns, rows, evaluate)?);
        bytes += part.get_buffer_memory_size();
        if bytes > MAX_RESULT_BYTES {
            bail!(ExceededFunctionMemoryLimit, "An expression's values would take over {} MiB", MAX_RESULT_BYTES >> 20);
        }
        parts.push(part);
    }
    Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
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

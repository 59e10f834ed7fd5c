//! Rows that the query itself gives.

use std::sync::Arc;

use futures::{StreamExt, stream};
use lakegate_connector::BatchStream;
use lakegate_functions::evaluate_constant;
use lakegate_plan::{Environment, Expr};
use lakegate_types::{Result, Type, arrow_form};

use super::{Operator, Task};
use crate::BATCH_ROWS;

pub(crate) struct Values {
    pub(crate) types: Vec<Type>,
    pub(crate) rows: Vec<Vec<Expr>>,
    pub(crate) environment: Arc<Environment>,
}

impl Values {
    fn batch(&self, start: usize) -> Result<arrow::array::RecordBatch> {
        let rows = &self.rows[start..self.rows.len().min(start + BATCH_ROWS)];
        let columns = self.types.iter().enumerate().map(|(position, ty)| {
            let cells = rows.iter().filter_map(|row| row.get(position)).map(|cell| match cell.as_literal() {
                Some(value) => Ok(value.clone()),
                None => evaluate_constant(cell, &self.environment),
            });
            arrow_form::to_array(ty, &cells.collect::<Result<Vec<_>>>()?)
        });
        arrow_form::batch(columns.collect::<Result<_>>()?, rows.len())
    }
}

impl Operator for Values {
    fn run(self: Arc<Self>, _: Task) -> Result<BatchStream> {
        Ok(stream::iter((0..self.rows.len()).step_by(BATCH_ROWS)).map(move |start| self.batch(start)).boxed())
    }
}

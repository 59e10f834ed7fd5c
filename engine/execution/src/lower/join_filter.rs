//! The part of a join's condition that is tested on pairs of rows, as a DataFusion expression.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema};
use datafusion_expr::ColumnarValue;
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_plan::joins::utils::JoinFilter;
use lakegate_aggregates::to_datafusion;
use lakegate_functions::Evaluator;
use lakegate_plan::Expr;
use lakegate_types::{Result, error};
use tokio_util::sync::CancellationToken;

use super::{Lowering, Relation, Slot};

impl Lowering<'_> {
    pub(super) fn join_filter(
        &self,
        predicate: &Expr,
        build: &Relation,
        probe: &Relation,
    ) -> Result<Option<JoinFilter>> {
        if predicate.is_true() {
            return Ok(None);
        }
        let read = predicate.columns();
        let ((build_positions, mut slots), (probe_positions, probe_slots)) = (build.keep(&read), probe.keep(&read));
        slots.extend(probe_slots);
        let layout: Vec<_> = slots.iter().map(|slot| slot.id).collect();
        let test = PairTest {
            predicate: predicate.clone(),
            evaluator: Evaluator::new(predicate, &layout, self.environment)?,
            cancellation: self.cancellation.clone(),
        };
        let positions = JoinFilter::build_column_indices(build_positions, probe_positions);
        Ok(Some(JoinFilter::new(Arc::new(test), positions, Slot::schema(&slots))))
    }
}

struct PairTest {
    predicate: Expr,
    evaluator: Evaluator,
    /// A join can test pairs for minutes without yielding, which is when a dropped task would end.
    cancellation: CancellationToken,
}

impl PartialEq for PairTest {
    fn eq(&self, other: &Self) -> bool {
        self.predicate == other.predicate
    }
}

impl Eq for PairTest {}

impl Hash for PairTest {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.predicate.hash(state);
    }
}

impl fmt::Debug for PairTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.predicate.fmt(f)
    }
}

impl fmt::Display for PairTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl PhysicalExpr for PairTest {
    fn data_type(&self, _: &Schema) -> datafusion_common::Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, _: &Schema) -> datafusion_common::Result<bool> {
        Ok(false)
    }

    fn evaluate(&self, batch: &RecordBatch) -> datafusion_common::Result<ColumnarValue> {
        if self.cancellation.is_cancelled() {
            return Err(to_datafusion(error!(UserCanceled, "Query was canceled")));
        }
        let passing = self.evaluator.select(batch.columns(), batch.num_rows()).map_err(to_datafusion)?;
        Ok(ColumnarValue::Array(Arc::new(passing)))
    }

    fn children(&self) -> Vec<&Arc<dyn PhysicalExpr>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn PhysicalExpr>>,
    ) -> datafusion_common::Result<Arc<dyn PhysicalExpr>> {
        Ok(self)
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

//! Row pattern recognition.

use lakegate_aggregates::WindowEvaluator;
use lakegate_patterns::Recognizer;
use lakegate_plan::{ColumnId, Expr, Frame, FrameBound, FrameUnits, MatchOutput, Recognition, SortKey};
use lakegate_types::{Result, Type};

use super::{Lowering, Relation, Slot, Wanted};
use crate::operators::Partitioned;

impl Lowering<'_> {
    pub(super) fn recognize(
        &self,
        input: Relation,
        partition_by: &[Expr],
        order_by: &[SortKey],
        recognition: &Recognition,
        read: &Wanted,
    ) -> Result<Relation> {
        let (input, partition_keys) = self.sorted_partitions(input, partition_by, order_by, read)?;
        let function = Recognizer::new(recognition, &input.layout(), self.environment)?;
        let mut slots = input.slots.clone();
        slots.extend(recognition.measures.iter().map(|(column, _)| Slot::from(column)));
        let distances = [1, 2].map(|id| Slot::new(Some(ColumnId::at(id)), Type::Bigint));
        if let MatchOutput::Window { .. } = recognition.output {
            slots.extend(distances.clone());
        }
        let matched = input.then(Partitioned { partition_keys: partition_keys.clone(), function }, slots.clone());
        if recognition.calls.is_empty() {
            return Ok(matched);
        }

        // The rows are still in order, and each now says where its match is.
        let [start, end] = distances.map(|distance| FrameBound::Following(distance.expr()));
        let frame = Frame { units: FrameUnits::Rows, start, end };
        let mut calls = recognition.calls.clone();
        calls.iter_mut().for_each(|(_, call)| call.frame = frame.clone());
        let function = WindowEvaluator::new(order_by, &calls, &matched.layout(), self.environment)?;
        slots.extend(calls.iter().map(|(column, _)| Slot::from(column)));
        Ok(matched.then(Partitioned { partition_keys, function }, slots))
    }
}

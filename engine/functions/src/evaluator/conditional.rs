//! `AND`, `OR`, `CASE` and `COALESCE`, whose later arguments count only for the rows that reach them.

use std::sync::Arc;

use arrow::array::{Array, BooleanArray, BooleanBufferBuilder, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use lakegate_types::Result;

use super::frame::Frame;
use super::merge::{Merge, Part};
use super::node::Node;
use crate::kernel::{Failures, Vector};

/// The work of picking out a row and putting its result back, in the units of [`Node::cost`].
const GATHER_COST: u64 = 8;

/// The rows that reach a node, and whether to pick them out or to compute all rows and ignore the others.
struct Reach<'a> {
    wanted: &'a BooleanBuffer,
    count: usize,
    picked: Option<UInt32Array>,
}

impl<'a> Reach<'a> {
    /// `None` if no row is wanted.
    fn new(node: &Node, wanted: &'a BooleanBuffer) -> Option<Self> {
        let count = wanted.count_set_bits();
        let wasted = u64::from(node.cost) * (wanted.len() - count) as u64;
        (count > 0).then(|| {
            let picked = (wasted > GATHER_COST * count as u64).then(|| {
                let mut rows = Vec::with_capacity(count);
                rows.extend(wanted.set_indices_u32());
                rows.into()
            });
            Self { wanted, count, picked }
        })
    }

    /// How many rows are computed.
    fn len(&self) -> usize {
        self.picked.as_ref().map_or(self.wanted.len(), UInt32Array::len)
    }

    fn run<T>(
        &self,
        node: &Node,
        step: fn(&Node, &Frame, &mut Failures) -> Result<T>,
        frame: &Frame,
        failures: &mut Failures,
    ) -> Result<T> {
        match &self.picked {
            Some(rows) => {
                failures.within(rows.values(), |failures| step(node, &frame.child(Some(rows), Vec::new()), failures))
            }
            None if node.can_fail && self.count < frame.rows => {
                failures.only_for(Some(&NullBuffer::new(self.wanted.clone())), |failures| step(node, frame, failures))
            }
            None => step(node, frame, failures),
        }
    }

    /// The wanted rows that are set in `computed`, which has a bit for each computed row.
    fn spread(&self, computed: &BooleanBuffer) -> BooleanBuffer {
        let Some(rows) = &self.picked else { return computed & self.wanted };
        let mut bits = BooleanBufferBuilder::new(self.wanted.len());
        bits.append_n(self.wanted.len(), false);
        computed.set_indices().for_each(|index| bits.set_bit(rows.value(index) as usize, true));
        bits.finish()
    }

    /// The wanted rows in which the computed `vector` is NULL, if it has any NULL.
    fn null_rows(&self, vector: &Vector) -> Option<BooleanBuffer> {
        vector.nulls(self.len()).map(|nulls| self.spread(&!nulls.inner()))
    }

    fn part(&self, values: Vector) -> Part {
        Part { null_rows: self.null_rows(&values), values, rows: self.wanted.clone(), is_picked: self.picked.is_some() }
    }
}

/// The rows in which a boolean is `value`, and so not NULL.
pub(super) fn rows_equal_to(value: bool, vector: &Vector, rows: usize) -> Result<BooleanBuffer> {
    let array = vector.downcast::<BooleanArray>()?;
    if vector.is_constant() {
        let is_equal = array.is_valid(0) && array.value(0) == value;
        return Ok(if is_equal { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) });
    }
    let bits = if value { array.values().clone() } else { !array.values() };
    Ok(array.nulls().map_or_else(|| bits.clone(), |nulls| &bits & nulls.inner()))
}

/// The wanted rows for which `condition` is true, or `None` if no row is wanted.
fn select_among(
    wanted: &BooleanBuffer,
    condition: &Node,
    frame: &Frame,
    failures: &mut Failures,
) -> Result<Option<BooleanBuffer>> {
    let Some(reach) = Reach::new(condition, wanted) else { return Ok(None) };
    Ok(Some(reach.spread(&reach.run(condition, Node::select, frame, failures)?)))
}

pub(super) fn select_all(terms: &[Node], frame: &Frame, failures: &mut Failures) -> Result<BooleanBuffer> {
    let mut passing = BooleanBuffer::new_set(frame.rows);
    for term in terms {
        let Some(selected) = select_among(&passing, term, frame, failures)? else { break };
        passing = selected;
    }
    Ok(passing)
}

pub(super) fn select_any(terms: &[Node], frame: &Frame, failures: &mut Failures) -> Result<BooleanBuffer> {
    let mut open = BooleanBuffer::new_set(frame.rows);
    for term in terms {
        let Some(selected) = select_among(&open, term, frame, failures)? else { break };
        open = &open ^ &selected;
    }
    Ok(!&open)
}

/// `OR` if one true term decides, and `AND` if one false term does.
pub(super) fn connect(terms: &[Node], deciding: bool, frame: &Frame, failures: &mut Failures) -> Result<Vector> {
    let mut open = BooleanBuffer::new_set(frame.rows);
    let mut saw_null: Option<BooleanBuffer> = None;
    for term in terms {
        let Some(reach) = Reach::new(term, &open) else { break };
        let values = reach.run(term, Node::evaluate, frame, failures)?;
        if let Some(null_rows) = reach.null_rows(&values) {
            saw_null = Some(saw_null.map_or_else(|| null_rows.clone(), |earlier| &earlier | &null_rows));
        }
        open = &open ^ &reach.spread(&rows_equal_to(deciding, &values, reach.len())?);
    }
    let nulls = saw_null.map(|saw_null| NullBuffer::new(!&(&saw_null & &open)));
    Ok(Vector::column(Arc::new(BooleanArray::new(if deciding { !&open } else { open }, nulls))))
}

/// `branches` are pairs of a condition and a result.
pub(super) fn case(branches: &[Node], default: &Node, frame: &Frame, failures: &mut Failures) -> Result<Vector> {
    let mut open = BooleanBuffer::new_set(frame.rows);
    let mut merge = Merge::default();
    let mut answer = |result: &Node, wanted: &BooleanBuffer, failures: &mut Failures| -> Result<()> {
        if let Some(reach) = Reach::new(result, wanted) {
            merge.add(reach.part(reach.run(result, Node::evaluate, frame, failures)?));
        }
        Ok(())
    };
    for [condition, result] in branches.as_chunks().0 {
        let Some(selected) = select_among(&open, condition, frame, failures)? else { break };
        answer(result, &selected, failures)?;
        open = &open ^ &selected;
    }
    answer(default, &open, failures)?;
    merge.finish()
}

pub(super) fn coalesce(choices: &[Node], frame: &Frame, failures: &mut Failures) -> Result<Vector> {
    let mut open = BooleanBuffer::new_set(frame.rows);
    let mut merge = Merge::default();
    for choice in choices {
        let Some(reach) = Reach::new(choice, &open) else { break };
        let part = reach.part(reach.run(choice, Node::evaluate, frame, failures)?);
        let null_rows = part.null_rows.clone();
        merge.add(part);
        let Some(null_rows) = null_rows else { break };
        open = null_rows;
    }
    merge.finish()
}

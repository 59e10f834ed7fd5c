//! Run-time filters: the keys that a join has built tell the scans on its other side which rows can match.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use futures::StreamExt;
use itertools::Itertools;
use lakegate_connector::BatchStream;
use lakegate_plan::{Comparison, Expr, Op, names};
use lakegate_types::{Result, Type, Value, arrow_form};
use parking_lot::Mutex;

use super::{Operator, Task};

/// Up to this many keys are listed, which lets a source use its index.
const MOST_LISTED: usize = 1000;
/// A join that builds more rows than this filters nothing.
const MOST_ROWS: usize = 4_000_000;
/// With this many bits for each key, about one other key in as many passes too.
const BITS_PER_KEY: usize = 32;
/// So many bits fit in a processor's cache, however few the keys.
const CHEAP_BITS: usize = 1 << 23;

/// One key of one join.
pub(crate) struct JoinKeys {
    ty: Type,
    state: Mutex<State>,
}

enum State {
    Collecting { open_partitions: usize, rows: usize, keys: Vec<ArrayRef> },
    Known(KeySet),
    TooMany,
}

enum KeySet {
    Listed(Vec<Value>),
    /// See [`names::HAS_KEY_BIT`].
    Bits {
        min: i64,
        max: i64,
        bits: Arc<[u8]>,
    },
}

impl JoinKeys {
    /// For keys that come in this many partitions.
    pub(crate) fn new(ty: Type, partitions: usize) -> Self {
        Self { ty, state: Mutex::new(State::Collecting { open_partitions: partitions, rows: 0, keys: Vec::new() }) }
    }

    /// Conjuncts that every value of `column` with a match passes. There are none until all keys are known; a join
    /// reads its other side only after that.
    pub(crate) fn filters(&self, column: Expr) -> Vec<Expr> {
        let literal = |value| Expr::literal(value, column.ty.clone());
        match &*self.state.lock() {
            State::Known(KeySet::Listed(keys)) if keys.is_empty() => vec![Expr::boolean(false)],
            State::Known(KeySet::Listed(keys)) => {
                let args = std::iter::once(column.clone()).chain(keys.iter().cloned().map(literal));
                vec![Expr::new(Op::In, args.collect(), Type::Boolean)]
            }
            State::Known(KeySet::Bits { min, max, bits }) => {
                let bits = Expr::literal(Value::Bytes(bits.clone()), Type::Varbinary);
                vec![
                    column.clone().compare(Comparison::GreaterOrEqual, literal(Value::Int(*min))),
                    column.clone().compare(Comparison::LessOrEqual, literal(Value::Int(*max))),
                    Expr::call(names::HAS_KEY_BIT, vec![column.clone(), bits], Type::Boolean),
                ]
            }
            State::Collecting { .. } | State::TooMany => Vec::new(),
        }
    }

    fn is_integer_form(&self) -> bool {
        matches!(self.ty.arrow(), DataType::Int32 | DataType::Int64)
    }

    fn add(&self, more: &ArrayRef) {
        let mut state = self.state.lock();
        if let State::Collecting { rows, keys, .. } = &mut *state {
            *rows += more.len();
            keys.push(more.clone());
            if *rows > if self.is_integer_form() { MOST_ROWS } else { 10 * MOST_LISTED } {
                *state = State::TooMany;
            }
        }
    }

    fn close_partition(&self) -> Result<()> {
        let mut state = self.state.lock();
        if let State::Collecting { open_partitions, rows, keys } = &mut *state {
            *open_partitions -= 1;
            if *open_partitions == 0 {
                *state = match list(keys, *rows)? {
                    Some(listed) => State::Known(KeySet::Listed(listed)),
                    None if self.is_integer_form() => State::Known(bits(keys, *rows)?),
                    None => State::TooMany,
                };
            }
        }
        Ok(())
    }
}

fn list(keys: &[ArrayRef], rows: usize) -> Result<Option<Vec<Value>>> {
    if rows > 10 * MOST_LISTED {
        return Ok(None);
    }
    let mut distinct = BTreeSet::new();
    for (array, row) in keys.iter().flat_map(|array| (0..array.len()).map(move |row| (array, row))) {
        distinct.insert(arrow_form::value_at(array, row)?);
        if distinct.len() > MOST_LISTED {
            return Ok(None);
        }
    }
    distinct.remove(&Value::Null);
    Ok(Some(distinct.into_iter().collect()))
}

fn bits(keys: &[ArrayRef], rows: usize) -> Result<KeySet> {
    let keys: Vec<_> = keys.iter().map(|array| cast(array, &DataType::Int64)).try_collect()?;
    let values = || keys.iter().flat_map(|array| array.as_primitive::<Int64Type>()).flatten();
    let Some((min, max)) = values().minmax().into_option() else { return Ok(KeySet::Listed(Vec::new())) };
    // With a bit for each value from `min` to `max`, no other key passes.
    let span = usize::try_from(max.abs_diff(min)).unwrap_or(usize::MAX);
    let mut bits = vec![0_u8; (span.min(CHEAP_BITS.max(rows * BITS_PER_KEY)) / 8 + 1).next_power_of_two()];
    let last_byte = bits.len() - 1;
    values().for_each(|key| bits[(key >> 3) as usize & last_byte] |= 1 << (key & 7));
    Ok(KeySet::Bits { min, max, bits: bits.into() })
}

/// Hands its input on, and notes the keys at these positions.
pub(crate) struct CollectKeys(pub(crate) Vec<(usize, Arc<JoinKeys>)>);

impl Operator for CollectKeys {
    fn run(self: Arc<Self>, task: Task) -> Result<BatchStream> {
        let input = task.input()?;
        let batches = async_stream::try_stream! {
            for await batch in input {
                let batch = batch?;
                self.0.iter().for_each(|(position, keys)| keys.add(batch.column(*position)));
                yield batch;
            }
            self.0.iter().try_for_each(|(_, keys)| keys.close_partition())?;
        };
        Ok(batches.boxed())
    }
}

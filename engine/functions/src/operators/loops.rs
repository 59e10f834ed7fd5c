//! The loops of SQL routines.

use std::cell::Cell;
use std::slice::from_ref;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter, interleave};
use arrow::datatypes::Int64Type;
use itertools::Itertools;
use lakegate_plan::names;
use lakegate_types::arrow_form::row_array;
use lakegate_types::{Result, bail, error};

use crate::Registry;
use crate::kernel::{Input, arrays, compact};

/// For a loop and all loops inside it. The rows of a batch take their iterations together.
const MAX_ITERATIONS: u32 = 1_000_000;
/// After this many iterations, and after each doubling of them, one row runs ahead alone. That meets the limit
/// in an endless loop far sooner than a whole batch would.
const FIRST_SCOUT: u32 = 1_024;

thread_local! {
    /// The iterations since the outermost loop on this thread began, while one runs.
    static ITERATIONS: Cell<Option<u32>> = const { Cell::new(None) };
}

pub(super) fn register(registry: &mut Registry) {
    registry.add(format!("{}(S, function(S, S)) -> S", names::LOOP), arrays(run));
}

fn iterations() -> u32 {
    ITERATIONS.get().unwrap_or(0)
}

/// Puts the count back when it is dropped.
struct Rewind(Option<u32>);

impl Drop for Rewind {
    fn drop(&mut self) {
        ITERATIONS.set(self.0);
    }
}

fn run(input: &mut Input) -> Result<ArrayRef> {
    let _outermost = ITERATIONS.get().is_none().then(|| Rewind(None));
    let states = input.array(0)?;
    let Some(&again) = signals(&states)?.first() else { return Ok(states) };
    let mut run = Run { again, finished: Vec::new(), places: vec![(0, 0); input.rows] };
    run.iterate(input, states, (0..input.rows as u32).collect())?;
    Ok(interleave(&run.finished.iter().map(AsRef::as_ref).collect_vec(), &run.places)?)
}

struct Run {
    /// The signal of the rows that go on.
    again: i64,
    finished: Vec<ArrayRef>,
    /// Where each row's last state is in `finished`.
    places: Vec<(usize, usize)>,
}

impl Run {
    /// Runs `rows`, which have these states, to their end.
    fn iterate(&mut self, input: &mut Input, mut states: ArrayRef, mut rows: Vec<u32>) -> Result<()> {
        let (start, mut next_scout) = (iterations(), FIRST_SCOUT);
        loop {
            let signals = signals(&states)?;
            // A row that failed under `TRY` holds no real state.
            let goes_on = BooleanBuffer::collect_bool(rows.len(), |at| {
                signals[at] == self.again && !input.failures.is_moot(rows[at] as usize)
            });
            if goes_on.count_set_bits() < rows.len() {
                let done = !&goes_on;
                for (nth, at) in done.set_indices().enumerate() {
                    self.places[rows[at] as usize] = (self.finished.len(), nth);
                }
                let last = filter(&states, &BooleanArray::new(done, None))?;
                // Else each part would keep alive the text that all rows had in its iteration.
                self.finished.push(row_array(last.as_struct().columns().iter().map(compact).collect(), None)?);
                rows = goes_on.set_indices().map(|at| rows[at]).collect();
                states = filter(&states, &BooleanArray::new(goes_on, None))?;
            }
            if rows.is_empty() {
                return Ok(());
            }
            if rows.len() > 1 && iterations() - start >= next_scout {
                next_scout = 2 * (iterations() - start);
                let _rewind = Rewind(ITERATIONS.get());
                self.iterate(input, states.slice(0, 1), vec![rows.remove(0)])?;
                states = states.slice(1, rows.len());
            }
            if iterations() >= MAX_ITERATIONS {
                bail!(ExceededTimeLimit, "A loop in an inline function ran more than {MAX_ITERATIONS} iterations")
            }
            ITERATIONS.set(Some(iterations() + 1));
            states = input.apply(1, from_ref(&states), &rows)?;
        }
    }
}

fn signals(states: &ArrayRef) -> Result<&[i64]> {
    let first = states.as_struct_opt().and_then(|states| states.columns().first());
    let signals = first.and_then(|first| first.as_primitive_opt::<Int64Type>()).map(|signals| &signals.values()[..]);
    signals.ok_or_else(|| error!(GenericInternalError, "A loop's state is a {}", states.data_type()))
}

//! The functions that give another row's value.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::concat;
use arrow::datatypes::Int64Type;
use lakegate_types::{Result, bail};

use super::Window;
use crate::mechanism::spread;
use crate::registry::Declarations;

pub(super) fn declare(all: &mut Declarations) {
    all.window("first_value(T) -> T", |window| in_frame(window, |values, _, frame| values.nth(frame, 0)));
    all.window("last_value(T) -> T", |window| in_frame(window, |values, _, frame| values.nth_back(frame, 0)));
    all.window("nth_value(T, bigint) -> T", nth_value);
    for arguments in ["T", "T, bigint", "T, bigint, T"] {
        all.window(format!("lag({arguments}) -> T"), |window| {
            shifted(window, |values, row, partition, skip| values.nth_back(partition.start..row, skip))
        });
        all.window(format!("lead({arguments}) -> T"), |window| {
            shifted(window, |values, row, partition, skip| values.nth(row + 1..partition.end, skip))
        });
    }
}

/// The rows whose value may be given.
enum Candidates {
    All,
    NotNull {
        rows: Vec<usize>,
        /// For each row, and for the end, how many of `rows` lie before it.
        before: Vec<usize>,
    },
}

impl Candidates {
    fn new(window: &Window<'_>) -> Self {
        let Some(nulls) = window.arguments[0].nulls().filter(|_| window.ignore_nulls) else { return Self::All };
        let mut before = vec![0];
        nulls.iter().for_each(|valid| before.push(before[before.len() - 1] + usize::from(valid)));
        Self::NotNull { rows: nulls.valid_indices().collect(), before }
    }

    #[inline]
    fn choose(&self, among: Range<usize>, choose: impl Fn(Range<usize>) -> Option<usize>) -> Option<usize> {
        match self {
            Self::All => choose(among),
            Self::NotNull { rows, before } => choose(before[among.start]..before[among.end]).map(|index| rows[index]),
        }
    }

    fn nth(&self, among: Range<usize>, skip: usize) -> Option<usize> {
        self.choose(among, |mut candidates| candidates.nth(skip))
    }

    fn nth_back(&self, among: Range<usize>, skip: usize) -> Option<usize> {
        self.choose(among, |mut candidates| candidates.nth_back(skip))
    }
}

fn in_frame(
    window: &Window<'_>,
    choose: impl Fn(&Candidates, usize, Range<usize>) -> Option<usize>,
) -> Result<ArrayRef> {
    let (candidates, frames) = (Candidates::new(window), window.frame.of_each_row(window.partitions)?);
    let sources = frames.into_iter().enumerate().map(|(row, frame)| Some(choose(&candidates, row, frame)? as u64));
    spread(&window.arguments[0], &sources.collect())
}

fn nth_value(window: &Window<'_>) -> Result<ArrayRef> {
    let offsets = window.arguments[1].as_primitive::<Int64Type>();
    if offsets.iter().flatten().any(|offset| offset < 1) {
        bail!(InvalidFunctionArgument, "Offset must be at least 1");
    }
    in_frame(window, |values, row, frame| {
        offsets.is_valid(row).then(|| values.nth(frame, offsets.value(row) as usize - 1))?
    })
}

fn shifted(
    window: &Window<'_>,
    choose: impl Fn(&Candidates, usize, &Range<usize>, usize) -> Option<usize>,
) -> Result<ArrayRef> {
    let offsets: Option<&Int64Array> = window.arguments.get(1).map(AsArray::as_primitive);
    if offsets.is_some_and(|offsets| offsets.null_count() > 0) {
        bail!(InvalidFunctionArgument, "Offset must not be null");
    }
    if offsets.is_some_and(|offsets| offsets.values().iter().any(|offset| *offset < 0)) {
        bail!(InvalidFunctionArgument, "Offset must be at least 0");
    }
    let (candidates, values, defaults) = (Candidates::new(window), &window.arguments[0], window.arguments.get(2));
    let sources = window.partitions.map(|row, partition| {
        let source = match offsets.map_or(1, |offsets| offsets.value(row)) {
            0 => Some(row),
            offset => choose(&candidates, row, partition, offset as usize - 1),
        };
        source.or(defaults.map(|_| values.len() + row)).map(|source| source as u64)
    });
    let values_then_defaults = defaults.map_or_else(|| Ok(values.clone()), |defaults| concat(&[values, defaults]))?;
    spread(&values_then_defaults, &sources.into())
}

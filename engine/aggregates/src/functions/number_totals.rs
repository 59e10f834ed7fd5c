//! `sum` and `avg` of `number`, whose state has no fixed size.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewBuilder, Int64Array};
use lakegate_functions::number::Number;
use lakegate_types::Result;

use crate::mechanism::{Aggregate, Cell, Rows, States, allocated};
use crate::registry::Declarations;

/// At most what a sum's digits take on the heap.
const DIGIT_BYTES: usize = 96;

pub(super) fn declare(all: &mut Declarations) {
    all.aggregate("sum(number) -> number", |_| Ok(Arc::new(Total(|sum, _| Ok(sum)))));
    all.aggregate("avg(number) -> number", |_| {
        Ok(Arc::new(Total(|sum, count| sum.normalized()?.divided_by(&Number::integer(count).normalized()?))))
    });
}

/// Makes the result from a sum and a count of at least one.
type Finish = fn(Number, i64) -> Result<Number>;

struct Total(Finish);

impl Aggregate for Total {
    fn start(&self) -> Box<dyn States> {
        Box::new(Totals { finish: self.0, groups: Vec::new() })
    }

    fn depends_on_order(&self) -> bool {
        false
    }
}

struct Totals {
    finish: Finish,
    groups: Vec<(Number, i64)>,
}

impl Totals {
    fn grow(&mut self, group_count: usize) {
        self.groups.resize(group_count, (Number::integer(0), 0));
    }

    fn add(&mut self, columns: &[ArrayRef], rows: &Rows<'_>, count_of: &dyn Fn(usize) -> i64) -> Result<()> {
        self.grow(rows.group_count);
        let (values, mut outcome) = (columns[0].as_binary_view(), Ok(()));
        rows.without_nulls_in(&columns[..1]).for_each(|row, group| {
            let (sum, count) = &mut self.groups[group];
            *count += count_of(row);
            match sum.add_rounded(&Number::read(values.value(row))) {
                Ok(next) => *sum = next,
                Err(error) => outcome = Err(error),
            }
        });
        outcome
    }

    fn column(self, finish: Finish) -> Result<ArrayRef> {
        let (mut column, mut bytes) = (BinaryViewBuilder::with_capacity(self.groups.len()), Vec::new());
        for (sum, count) in self.groups {
            bytes.clear();
            if count > 0 {
                finish(sum, count)?.store(&mut bytes)?;
            }
            column.append_option((count > 0).then_some(&bytes));
        }
        Ok(Arc::new(column.finish()))
    }
}

impl States for Totals {
    fn update(&mut self, inputs: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
        self.add(inputs, rows, &|_| 1)
    }

    fn merge(&mut self, state: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
        self.add(state, rows, &i64::reader(&state[1..]))
    }

    fn into_state(mut self: Box<Self>, group_count: usize) -> Result<Vec<ArrayRef>> {
        self.grow(group_count);
        let counts = Int64Array::from_iter_values(self.groups.iter().map(|(_, count)| *count));
        Ok(vec![self.column(|sum, _| Ok(sum))?, Arc::new(counts)])
    }

    fn finish(mut self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        self.grow(group_count);
        let finish = self.finish;
        self.column(finish)
    }

    fn size(&self) -> usize {
        allocated(&self.groups) + self.groups.len() * DIGIT_BYTES
    }
}

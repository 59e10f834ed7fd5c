//! Aggregates whose state is a sketch, which goes between steps as its stored bytes.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewBuilder};
use lakegate_functions::sketches::Sketch;
use lakegate_types::Result;

use super::{Aggregate, Rows, Shared, States, allocated};

type Update<S> = Arc<dyn Fn(&mut Sketches<S>, &[ArrayRef], &Rows<'_>) -> Result<()> + Send + Sync>;
type Finish<S> = fn(Vec<Option<S>>) -> ArrayRef;

/// `update` gets the rows without a NULL. `finish` gets no sketch for a group that had none of those.
pub(crate) fn sketching<S: Sketch>(
    update: impl Fn(&mut Sketches<S>, &[ArrayRef], &Rows<'_>) -> Result<()> + Send + Sync + 'static,
    finish: Finish<S>,
) -> Shared {
    Arc::new(Sketching { update: Arc::new(update), finish })
}

/// Each sketch as a value of its type.
pub(crate) fn stored<S: Sketch>(sketches: Vec<Option<S>>) -> ArrayRef {
    let (mut values, mut bytes) = (BinaryViewBuilder::with_capacity(sketches.len()), Vec::new());
    for sketch in sketches {
        bytes.clear();
        values.append_option(sketch.map(|sketch| sketch.write(&mut bytes)).map(|()| &bytes));
    }
    Arc::new(values.finish())
}

struct Sketching<S> {
    update: Update<S>,
    finish: Finish<S>,
}

impl<S: Sketch> Aggregate for Sketching<S> {
    fn start(&self) -> Box<dyn States> {
        Box::new(Sketches { update: self.update.clone(), finish: self.finish, groups: Vec::new(), bytes: 0 })
    }

    fn depends_on_order(&self) -> bool {
        false
    }
}

pub(crate) struct Sketches<S> {
    update: Update<S>,
    finish: Finish<S>,
    groups: Vec<Option<S>>,
    bytes: usize,
}

impl<S: Sketch> Sketches<S> {
    /// Visits each row that counts, with its group's sketch.
    #[inline]
    pub(crate) fn change(
        &mut self,
        rows: &Rows<'_>,
        mut change: impl FnMut(usize, &mut Option<S>) -> Result<()>,
    ) -> Result<()> {
        self.groups.resize_with(rows.group_count, || None);
        let mut failure = None;
        rows.for_each(|row, group| {
            let sketch = &mut self.groups[group];
            self.bytes -= sketch.as_ref().map_or(0, S::size);
            if let Err(error) = change(row, sketch) {
                failure.get_or_insert(error);
            }
            self.bytes += sketch.as_ref().map_or(0, S::size);
        });
        failure.map_or(Ok(()), Err)
    }

    pub(crate) fn merge_stored(&mut self, inputs: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
        let values = inputs[0].as_binary_view();
        self.change(rows, |row, sketch| {
            let other = S::read(values.value(row))?;
            match sketch {
                Some(sketch) => sketch.merge(other)?,
                None => *sketch = Some(other),
            }
            Ok(())
        })
    }
}

impl<S: Sketch> States for Sketches<S> {
    fn update(&mut self, inputs: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
        self.update.clone()(self, inputs, &rows.without_nulls_in(inputs))
    }

    fn merge(&mut self, state: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
        self.merge_stored(state, &rows.without_nulls_in(state))
    }

    fn into_state(mut self: Box<Self>, group_count: usize) -> Result<Vec<ArrayRef>> {
        self.groups.resize_with(group_count, || None);
        Ok(vec![stored(self.groups)])
    }

    fn finish(mut self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        self.groups.resize_with(group_count, || None);
        Ok((self.finish)(self.groups))
    }

    fn size(&self) -> usize {
        allocated(&self.groups) + self.bytes
    }
}

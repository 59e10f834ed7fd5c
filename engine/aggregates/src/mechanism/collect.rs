//! Aggregates that keep rows, and compute each result from its group's.

use std::sync::Arc;

use arrow::array::ArrayRef;
use lakegate_types::{Result, Type};

use super::{Aggregate, Bag, Lists, Pick, Rows, Shared, States};

/// A step that is given each group's items and parameters.
type Step<T> = Arc<dyn Fn(Lists, &[ArrayRef]) -> Result<T> + Send + Sync>;

/// How many rows may gather before the first shrinking.
const MIN_UNSHRUNK_ROWS: usize = 1 << 14;

/// The inputs are the items, which are kept for each row, and then the parameters, which are kept for a group's
/// first row. A row with a NULL parameter is skipped.
#[derive(Clone)]
pub(crate) struct Collect {
    items: Vec<Type>,
    /// Rows are skipped for a NULL in the items from this position on.
    first_required: usize,
    parameters: Vec<Type>,
    shrink: Option<Step<Lists>>,
    finish: Step<ArrayRef>,
}

impl Collect {
    pub(crate) fn new(
        items: &[Type],
        finish: impl Fn(Lists, &[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        let (items, first_required) = (items.to_vec(), items.len());
        Self { items, first_required, parameters: Vec::new(), shrink: None, finish: Arc::new(finish) }
    }

    pub(crate) fn skipping_nulls_from(self, first_required: usize) -> Self {
        Self { first_required, ..self }
    }

    pub(crate) fn with_parameters(self, parameters: &[Type]) -> Self {
        Self { parameters: parameters.to_vec(), ..self }
    }

    /// Bounds the memory. `shrink` replaces each group's items by fewer that stand for them. It runs whenever the
    /// items have doubled, and last before `finish`.
    pub(crate) fn shrinking(
        self,
        shrink: impl Fn(Lists, &[ArrayRef]) -> Result<Lists> + Send + Sync + 'static,
    ) -> Self {
        Self { shrink: Some(Arc::new(shrink)), ..self }
    }

    pub(crate) fn shared(self) -> Shared {
        Arc::new(self)
    }

    fn start_parameters(&self) -> Option<Box<dyn States>> {
        (!self.parameters.is_empty()).then(|| Pick { types: self.parameters.clone(), by: None }.start())
    }
}

impl Aggregate for Collect {
    fn start(&self) -> Box<dyn States> {
        let (items, parameters) = (Bag::new(&self.items), self.start_parameters());
        Box::new(Collected { collect: self.clone(), items, parameters, shrunk_length: 0 })
    }
}

struct Collected {
    collect: Collect,
    items: Bag,
    parameters: Option<Box<dyn States>>,
    shrunk_length: usize,
}

impl Collected {
    fn drain(&mut self, group_count: usize) -> Result<(Lists, Vec<ArrayRef>)> {
        let parameters = std::mem::replace(&mut self.parameters, self.collect.start_parameters());
        let parameters = parameters.map_or(Ok(Vec::new()), |parameters| parameters.into_state(group_count))?;
        let lists = self.items.drain_lists(group_count)?;
        Ok((if let Some(shrink) = &self.collect.shrink { shrink(lists, &parameters)? } else { lists }, parameters))
    }

    fn add_parameters(&mut self, columns: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
        self.parameters.as_mut().map_or(Ok(()), |parameters| parameters.update(columns, rows))
    }

    fn shrink_if_grown(&mut self, group_count: usize) -> Result<()> {
        if self.collect.shrink.is_none()
            || self.items.length() < 2 * self.shrunk_length + MIN_UNSHRUNK_ROWS.max(group_count)
        {
            return Ok(());
        }
        let (lists, parameters) = self.drain(group_count)?;
        self.items.push(&lists.columns, &Rows::grouped(&lists.groups(), group_count))?;
        self.shrunk_length = self.items.length();
        self.add_parameters(&parameters, &Rows::grouped(&(0..group_count).collect::<Vec<_>>(), group_count))
    }
}

impl States for Collected {
    fn update(&mut self, inputs: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
        let rows = rows.without_nulls_in(&inputs[self.collect.first_required..]);
        let (items, parameters) = inputs.split_at(self.collect.items.len());
        self.items.push(items, &rows)?;
        self.add_parameters(parameters, &rows)?;
        self.shrink_if_grown(rows.group_count)
    }

    fn merge(&mut self, state: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
        self.items.merge(&state[0], rows)?;
        self.add_parameters(&state[1..], rows)?;
        self.shrink_if_grown(rows.group_count)
    }

    fn into_state(mut self: Box<Self>, group_count: usize) -> Result<Vec<ArrayRef>> {
        let (lists, parameters) = self.drain(group_count)?;
        Ok([vec![lists.into_state()?], parameters].concat())
    }

    fn finish(mut self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        let (lists, parameters) = self.drain(group_count)?;
        (self.collect.finish)(lists, &parameters)
    }

    fn size(&self) -> usize {
        self.items.size() + self.parameters.as_ref().map_or(0, |parameters| parameters.size())
    }
}

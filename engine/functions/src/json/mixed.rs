//! A column whose values differ in type, as JSON's do, and its cast to one type.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewBuilder, new_null_array};
use arrow::compute::interleave;
use lakegate_plan::Environment;
use lakegate_types::arrow_form::to_array;
use lakegate_types::{Result, Type, Value};

use crate::cast;
use crate::kernel::{Failures, Vector};

/// The groups that come before those of [`Mixed::others`].
const NULLS: usize = 0;
const TEXTS: usize = 1;
const OTHERS: usize = 2;

#[derive(Default)]
pub(crate) struct Mixed {
    texts: StringViewBuilder,
    text_count: usize,
    others: Vec<(Type, Vec<Value>)>,
    /// Each row's group, and its place there.
    places: Vec<(usize, usize)>,
}

impl Mixed {
    pub(crate) fn push_null(&mut self) {
        self.places.push((NULLS, 0));
    }

    pub(crate) fn push_text(&mut self, text: &str) {
        self.places.push((TEXTS, self.text_count));
        self.texts.append_value(text);
        self.text_count += 1;
    }

    pub(crate) fn push(&mut self, ty: &Type, value: Value) {
        let group = self.others.iter().position(|(known, _)| known == ty).unwrap_or_else(|| {
            self.others.push((ty.clone(), Vec::new()));
            self.others.len() - 1
        });
        let values = &mut self.others[group].1;
        self.places.push((OTHERS + group, values.len()));
        values.push(value);
    }

    /// Casts each group as a whole. Gives the values, and the rows that are NULL because their cast failed.
    pub(crate) fn cast(mut self, to: &Type, environment: &Arc<Environment>) -> Result<(ArrayRef, Vec<usize>)> {
        let cast_group = |values: ArrayRef, from: &Type| {
            let count = values.len();
            if count == 0 || !cast::can_cast(from, to) {
                return Ok(new_null_array(&to.arrow(), count));
            }
            let Some(kernel) = cast::kernel(from, to, environment)? else { return Ok(values) };
            cast::or_null(kernel).call(&[Vector::column(values)], count, to, &mut Failures::default())
        };
        let texts = cast_group(Arc::new(self.texts.finish()), &Type::VARCHAR)?;
        let mut groups = vec![new_null_array(&to.arrow(), 1), texts];
        for (ty, values) in &self.others {
            groups.push(cast_group(to_array(ty, values)?, ty)?);
        }
        let values = interleave(&groups.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &self.places)?;
        let failed = (0..values.len()).filter(|&row| self.places[row].0 != NULLS && values.is_null(row)).collect();
        Ok((values, failed))
    }
}

//! Turns hits into a batch.

use std::ops::Bound;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Float32Array, RecordBatch, StringViewArray};
use arrow::compute::filter_record_batch;
use foldhash::HashMap;
use lakegate_connector::{Domain, Range};
use lakegate_types::{Error, Result, Value, arrow_form, error};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::client::Client;
use crate::decode::{ObjectBuilder, Unreadable};
use crate::derive::Measure;
use crate::json;
use crate::mapping::{Field, Route};
use crate::page::Hit;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Decoder {
    /// The fields to decode, of which some may only be checked, and their ascending positions in the table.
    pub(crate) fields: Vec<Field>,
    pub(crate) positions: Vec<usize>,
    pub(crate) checks: Vec<Check>,
    pub(crate) outputs: Vec<Output>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Output {
    /// A position in the table.
    Field(usize),
    Id,
    Source,
    Score,
    /// A column of an aggregate in which each document is a group.
    Measure(Measure),
}

/// The values that a field must have for its row to be kept.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Check {
    pub(crate) route: Route,
    ranges: Vec<(Bound<Value>, Bound<Value>)>,
    null: bool,
}

impl Output {
    pub(crate) fn column(&self) -> Option<usize> {
        match self {
            Self::Field(position) => Some(*position),
            Self::Measure(measure) => measure.route.first().copied(),
            Self::Id | Self::Source | Self::Score => None,
        }
    }
}

impl Check {
    pub(crate) fn new(route: Route, Domain { ranges, null }: Domain) -> Self {
        Self { route, ranges: ranges.into_iter().map(|range| (range.low, range.high)).collect(), null }
    }

    pub(crate) fn domain(&self) -> Domain {
        Domain { ranges: self.ranges.iter().cloned().map(|(low, high)| Range { low, high }).collect(), null: self.null }
    }
}

/// The fields' arrays for some hits.
pub(crate) struct Decoded {
    arrays: Vec<ArrayRef>,
    /// See [`ObjectBuilder::met_fraction`].
    pub(crate) met_fraction: bool,
}

fn bad_split() -> Error {
    error!(GenericInternalError, "Bad split: no such field")
}

impl Decoder {
    pub(crate) fn reads_source(&self) -> bool {
        !self.fields.is_empty() || self.outputs.contains(&Output::Source)
    }

    /// For each index, the paths of its aliases among the fields, each with the path that it stands for.
    pub(crate) fn aliases(&self) -> HashMap<&str, Vec<(&str, &str)>> {
        let (mut aliases, mut unseen) = (HashMap::<_, Vec<_>>::default(), Vec::from_iter(&self.fields));
        while let Some(field) = unseen.pop() {
            for (index, target) in &field.alias_of {
                aliases.entry(index.as_str()).or_default().push((field.path.as_str(), target.as_str()));
            }
            unseen.extend(field.children());
        }
        aliases
    }

    pub(crate) fn decode(&self, client: &Client, hits: &[Hit<'_>]) -> Result<Decoded> {
        let (mut builder, aliases) = (ObjectBuilder::new(&self.fields), self.aliases());
        for (row, hit) in hits.iter().enumerate().filter(|_| !self.fields.is_empty()) {
            let source = hit.source.map_or("{}", RawValue::get);
            let outcome = builder.put(row, source).and_then(|()| {
                aliases.get(&*hit.index.0).into_iter().flatten().try_for_each(|(alias, target)| {
                    json::values_at(source, target, &mut |value| builder.put_entry(row, alias, value))
                })
            });
            outcome.map_err(|Unreadable(code, cause)| {
                client.error_with_code(code, format!("in document '{}' of index '{}', {cause}", hit.id.0, hit.index.0))
            })?;
        }
        Ok(Decoded { met_fraction: builder.met_fraction(), arrays: builder.finish(hits.len())? })
    }

    pub(crate) fn batch(&self, decoded: &Decoded, hits: &[Hit<'_>]) -> Result<RecordBatch> {
        let column = |output: &Output| -> Result<ArrayRef> {
            Ok(match output {
                Output::Field(position) => self.array(decoded, &[*position]).ok_or_else(bad_split)?.clone(),
                Output::Id => Arc::new(StringViewArray::from_iter_values(hits.iter().map(|hit| &hit.id.0))),
                Output::Source => {
                    Arc::new(hits.iter().map(|hit| hit.source.map(RawValue::get)).collect::<StringViewArray>())
                }
                Output::Score => Arc::new(hits.iter().map(|hit| hit.score).collect::<Float32Array>()),
                Output::Measure(measure) => measure.of_documents(self.array(decoded, &measure.route), hits.len())?,
            })
        };
        let batch = arrow_form::batch(self.outputs.iter().map(column).collect::<Result<_>>()?, hits.len())?;
        if self.checks.is_empty() {
            return Ok(batch);
        }
        let mut kept = vec![true; hits.len()];
        for check in &self.checks {
            let (array, domain) = (self.array(decoded, &check.route).ok_or_else(bad_split)?, check.domain());
            for (row, keep) in kept.iter_mut().enumerate() {
                *keep &= match arrow_form::value_at(array, row)? {
                    Value::Null => domain.null,
                    Value::Float(number) => domain.overlaps(&Value::Float(number + 0.0), &Value::Float(number + 0.0)),
                    value => domain.overlaps(&value, &value),
                };
            }
        }
        Ok(filter_record_batch(&batch, &BooleanArray::from(kept))?)
    }

    fn array<'a>(&self, decoded: &'a Decoded, route: &[usize]) -> Option<&'a ArrayRef> {
        let (column, inner) = route.split_first()?;
        let array = decoded.arrays.get(self.positions.binary_search(column).ok()?)?;
        inner.iter().try_fold(array, |row, position| row.as_struct_opt()?.columns().get(*position))
    }
}

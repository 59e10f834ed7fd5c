//! Judging a filter by what is recorded about a run of values: a file, a row group or a page.

use std::collections::BTreeMap;

use lakegate_types::{Type, Value};

use crate::{Domain, Expr};

/// What a run of one column's values may hold.
#[derive(Debug, Clone)]
pub struct Summary {
    /// No value but NaN is outside these. They need not be values themselves.
    bounds: Option<(Value, Value)>,
    may_have_nulls: bool,
    may_have_values: bool,
}

impl Summary {
    pub const UNKNOWN: Self = Self { bounds: None, may_have_nulls: true, may_have_values: true };

    /// A bound that is NULL or NaN is unknown.
    pub fn new(min: &Value, max: &Value, ty: &Type, may_have_nulls: bool) -> Self {
        let known = |bound: &Value| !bound.is_null() && !bound.as_f64().is_some_and(f64::is_nan);
        let bounds = (known(min) && known(max)).then(|| (Domain::normalize(min, ty), Domain::normalize(max, ty)));
        Self { bounds: bounds.filter(|(min, max)| min <= max), may_have_nulls, may_have_values: true }
    }

    /// A run of `rows` values, of which `nulls` are NULL.
    pub fn counted(min: &Value, max: &Value, ty: &Type, nulls: Option<u64>, rows: u64) -> Self {
        Self { may_have_values: nulls != Some(rows), ..Self::new(min, max, ty, nulls != Some(0)) }
    }

    pub fn constant(value: &Value, ty: &Type) -> Self {
        Self::counted(value, value, ty, Some(value.is_null().into()), 1)
    }

    /// The run that `runs` make together.
    pub fn union(runs: &[Self]) -> Self {
        let with_values = runs.iter().filter(|run| run.may_have_values);
        let bounds: Option<Vec<_>> = with_values.map(|run| run.bounds.as_ref()).collect();
        let widest = |bounds: Vec<&(Value, Value)>| {
            let (min, max) = (bounds.iter().map(|(min, _)| min).min()?, bounds.iter().map(|(_, max)| max).max()?);
            Some((min.clone(), max.clone()))
        };
        Self {
            bounds: bounds.and_then(widest),
            may_have_nulls: runs.iter().any(|run| run.may_have_nulls),
            may_have_values: runs.iter().any(|run| run.may_have_values),
        }
    }

    /// About how much memory it takes.
    pub fn weight(&self) -> usize {
        let held =
            |bound: &Value| bound.as_str().map(str::as_bytes).or(bound.as_bytes()).map_or(0, |bytes| bytes.len() + 16);
        size_of::<Self>() + self.bounds.as_ref().map_or(0, |(min, max)| held(min) + held(max))
    }

    /// False only if no value of the run is in `domain`.
    pub fn may_overlap(&self, domain: &Domain) -> bool {
        let in_bounds =
            || self.bounds.as_ref().map_or(!domain.ranges.is_empty(), |(min, max)| domain.overlaps(min, max));
        (self.may_have_nulls && domain.null) || (self.may_have_values && in_bounds())
    }
}

/// The values that `filters` together leave to each column that they restrict, by the column's position.
pub fn column_domains(filters: &[Expr]) -> BTreeMap<usize, Domain> {
    let mut parts: BTreeMap<usize, Vec<Domain>> = BTreeMap::new();
    for (column, domain) in filters.iter().filter_map(Domain::of) {
        parts.entry(column.position()).or_default().push(domain);
    }
    parts.into_iter().map(|(position, domains)| (position, Domain::intersection(domains))).collect()
}

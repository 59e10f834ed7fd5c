//! Estimates the share of rows that pass a filter.

use std::collections::BTreeMap;
use std::ops::Bound;

use lakegate_plan::{ColumnId, Comparison, Domain, Expr, Op, Range, names, with_stack};
use lakegate_types::Value;

use super::estimate::{Estimate, Values};

pub(super) const UNKNOWN_SELECTIVITY: f64 = 0.3;
const UNKNOWN_MATCH_SELECTIVITY: f64 = 0.1;

pub(super) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or(value.as_i128().map(|number| number as f64)).filter(|number| number.is_finite())
}

impl Estimate {
    pub(super) fn filter<'a>(&mut self, conjuncts: impl IntoIterator<Item = &'a Expr>) {
        let (by_column, share) = self.shares(conjuncts);
        for (id, share) in by_column {
            self.columns.entry(id).and_modify(|values| values.distinct *= share);
        }
        self.scale(share);
    }

    /// The share that the filters on each single column leave, and the share that all filters leave.
    fn shares<'a>(&self, conjuncts: impl IntoIterator<Item = &'a Expr>) -> (Vec<(ColumnId, f64)>, f64) {
        let (mut domains, mut share) = (BTreeMap::<_, Vec<_>>::new(), 1.0);
        for conjunct in conjuncts {
            match Domain::of(conjunct) {
                Some((id, domain)) => domains.entry(id).or_default().push(domain),
                None => share *= with_stack(|| self.selectivity(conjunct)),
            }
        }
        let column_share =
            |(id, domains): (_, Vec<_>)| (id, domain_share(&Domain::intersection(domains), self.columns.get(&id)));
        let by_column: Vec<_> = domains.into_iter().map(column_share).collect();
        share *= by_column.iter().map(|(_, share)| share).product::<f64>();
        (by_column, share)
    }

    fn selectivity(&self, filter: &Expr) -> f64 {
        let share = |term: &Expr| self.shares(term.conjuncts()).1;
        match (&filter.op, filter.args.as_slice()) {
            (Op::Or, terms) => 1.0 - terms.iter().map(|term| 1.0 - share(term)).product::<f64>(),
            (Op::Not, [inner]) => (1.0 - share(inner)).max(0.01),
            (Op::Compare(Comparison::NotEqual), _) => 1.0 - UNKNOWN_MATCH_SELECTIVITY,
            (Op::Compare(Comparison::Equal | Comparison::Identical) | Op::IsNull, _) => UNKNOWN_MATCH_SELECTIVITY,
            (Op::Call(name), _) if matches!(&**name, names::LIKE | names::ESQUERY) => UNKNOWN_MATCH_SELECTIVITY,
            _ => UNKNOWN_SELECTIVITY,
        }
    }
}

fn domain_share(domain: &Domain, values: Option<&Values>) -> f64 {
    let point = match values {
        Some(values) if values.counted || values.bounds.is_some() => 1.0 / values.distinct.max(1.0),
        _ => UNKNOWN_MATCH_SELECTIVITY,
    };
    let range_share = |range: &Range| {
        let end = |bound: &Bound<Value>, unbounded| match bound {
            Bound::Included(value) | Bound::Excluded(value) => number(value),
            Bound::Unbounded => Some(unbounded),
        };
        let measured = values.and_then(|values| values.bounds).filter(|(min, max)| min < max).and_then(|(min, max)| {
            Some((end(&range.high, max)?.min(max) - end(&range.low, min)?.max(min)).max(0.0) / (max - min))
        });
        measured.map_or(UNKNOWN_SELECTIVITY, |share| share.max(point))
    };
    let not_null = match (domain.points(), domain.clone().complement().points()) {
        (Some(points), _) => points.len() as f64 * point,
        (_, Some(excluded)) => (1.0 - excluded.len() as f64 * point).max(point),
        _ => {
            domain.ranges.iter().map(|range| if range.as_point().is_some() { point } else { range_share(range) }).sum()
        }
    };
    let nulls = values.map_or(0.0, |values| values.null_fraction);
    (not_null.min(1.0) * (1.0 - nulls) + if domain.null { nulls.max(0.01) } else { 0.0 }).min(1.0)
}

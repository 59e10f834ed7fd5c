//! The aggregations that compute some measures, and the reading of their buckets.

use arrow::array::RecordBatch;
use lakegate_types::{Result, Type, Value, arrow_form};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::guard::Guard;
use super::measure::{Function, Measure};
use crate::decode::address_octets;
use crate::mapping::Scalar;
use crate::page::count_body;
use crate::query::Target;

/// The server computes in doubles, which hold every integer of a smaller size.
const EXACT_INTEGERS: f64 = (1_u64 << 53) as f64;
const GROUPS: &str = "groups";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grouping {
    columns: Vec<Column>,
    /// The keys of the composite aggregation.
    sources: Vec<Json>,
    /// What is computed for each bucket, and for all documents.
    metrics: Map<String, Json>,
    guard: Guard,
    /// Which columns are read.
    pub(super) outputs: Vec<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Column {
    measure: Measure,
    /// What the buckets hold for it.
    scalar: Scalar,
    place: Place,
}

#[derive(Clone, Serialize, Deserialize)]
enum Place {
    Documents,
    Key(String),
    Metric(String),
}

/// The values of some groups, by column.
#[derive(Serialize, Deserialize)]
pub(crate) struct Groups {
    columns: Vec<(Measure, Type, Vec<Value>)>,
    rows: usize,
    /// How many documents are in them.
    pub(super) documents: u64,
}

impl Groups {
    pub(crate) fn batch(&self) -> Result<RecordBatch> {
        let arrays =
            self.columns.iter().map(|(measure, ty, values)| measure.finish(&arrow_form::to_array(ty, values)?));
        arrow_form::batch(arrays.collect::<Result<_>>()?, self.rows)
    }
}

impl Grouping {
    pub(super) fn new(guard: Guard) -> Self {
        Self { columns: Vec::new(), sources: Vec::new(), metrics: Map::new(), guard, outputs: Vec::new() }
    }

    /// `None` if the server cannot compute it.
    pub(super) fn add(&mut self, measure: Measure, field: Option<&Target<'_>>) -> Option<()> {
        let Some(Target { scalar, indexing, .. }) = field else {
            self.columns.push(Column { measure, scalar: Scalar::Long, place: Place::Documents });
            return Some(());
        };
        let path = &indexing.path;
        let (scalar, place) = match (measure.function, *scalar) {
            (Function::Count, _) => (Scalar::Long, self.metric(json!({"value_count": {"field": path}}))),
            // Aggregations round the first to milliseconds, and servers disagree on the second.
            (_, Scalar::Date { nanos: true, .. } | Scalar::UnsignedLong) => return None,
            (Function::Start(period), scalar) => {
                let interval = format!("{}s", period.bucket_seconds());
                let options = json!({"field": path, "missing_bucket": true, "fixed_interval": interval});
                (scalar.clone(), self.key(json!({"date_histogram": options})))
            }
            // There is no least or greatest of these on the server, so it lists their values and the engine picks.
            (Function::Value, scalar) | (_, scalar @ (Scalar::Text | Scalar::Ip | Scalar::Boolean)) => {
                (scalar.clone(), self.key(json!({"terms": {"field": path, "missing_bucket": true}})))
            }
            // The field's own format may be unable to print the sum.
            (_, scalar @ Scalar::Date { .. }) => {
                (scalar.clone(), self.metric(json!({"stats": {"field": path, "format": "epoch_millis"}})))
            }
            (function, scalar) => {
                let scalar = match function {
                    Function::Sum if measure.ty.is_float() => Scalar::Double,
                    Function::Sum => Scalar::Long,
                    _ => scalar.clone(),
                };
                (scalar, self.metric(json!({"stats": {"field": path}})))
            }
        };
        self.columns.push(Column { measure, scalar, place });
        Some(())
    }

    fn key(&mut self, source: Json) -> Place {
        let names = (0..).map(|number| format!("key{number}"));
        if let Some((name, _)) = names.zip(&self.sources).find(|(name, known)| known[name] == source) {
            return Place::Key(name);
        }
        let name = format!("key{}", self.sources.len());
        self.sources.push(Json::from_iter([(&name, source)]));
        Place::Key(name)
    }

    fn metric(&mut self, metric: Json) -> Place {
        let known = self.metrics.iter().find(|(_, known)| **known == metric).map(|(name, _)| name.clone());
        let name = known.unwrap_or_else(|| format!("metric{}", self.metrics.len()));
        self.metrics.insert(name.clone(), metric);
        Place::Metric(name)
    }

    pub(super) fn measures(&self) -> impl Iterator<Item = &Measure> {
        self.outputs.iter().filter_map(|position| Some(&self.columns.get(*position)?.measure))
    }

    fn composite(&self, size: u64) -> Json {
        json!({"composite": {"size": size, "sources": self.sources}, "aggs": self.metrics})
    }

    /// It also asks about all documents, for [`Self::is_exact`].
    pub(super) fn first_body(&self, query: &Json, size: u64) -> Json {
        let mut aggregations = self.metrics.clone();
        if !self.sources.is_empty() {
            aggregations.insert(GROUPS.into(), self.composite(size));
        }
        aggregations.extend(self.guard.aggregations.clone());
        let mut body = count_body(query);
        if !aggregations.is_empty() {
            body["aggs"] = aggregations.into();
        }
        body
    }

    /// The request for the page after the one that had `answers`.
    pub(super) fn next_body(&self, query: &Json, size: u64, answers: &Json) -> Option<Json> {
        let mut composite = self.composite(size);
        composite["composite"]["after"] = answers[GROUPS].get("after_key")?.clone();
        Some(json!({"size": 0, "track_total_hits": false, "query": query, "aggs": {GROUPS: composite}}))
    }

    /// Whether the buckets of all pages are what `_source` would give, by the `answers` to the first request.
    pub(super) fn is_exact(&self, answers: &Json) -> bool {
        self.guard.holds(answers) && self.columns.iter().all(|column| column.fits_doubles(answers) == Some(true))
    }

    /// `None` if a bucket is not as expected.
    pub(super) fn groups(&self, answers: &Json, total: u64) -> Option<Groups> {
        let mut whole = Json::Null;
        let buckets = if self.sources.is_empty() {
            whole.clone_from(answers);
            whole["doc_count"] = total.into();
            std::slice::from_ref(&whole)
        } else {
            answers[GROUPS]["buckets"].as_array()?
        };
        let column = |position: &usize| {
            let column = self.columns.get(*position)?;
            let values = buckets.iter().map(|bucket| column.value(bucket)).collect::<Option<_>>()?;
            Some((column.measure.clone(), column.scalar.ty(), values))
        };
        Some(Groups {
            columns: self.outputs.iter().map(column).collect::<Option<_>>()?,
            rows: buckets.len(),
            documents: buckets.iter().try_fold(0, |sum, bucket| bucket["doc_count"].as_u64()?.checked_add(sum))?,
        })
    }
}

impl Column {
    fn fits_doubles(&self, answers: &Json) -> Option<bool> {
        let (Place::Metric(name), Function::Sum | Function::Min | Function::Max) = (&self.place, self.measure.function)
        else {
            return Some(true);
        };
        let [count, min, max, sum] = ["count", "min", "max", "sum"].map(|part| answers[name][part].as_f64());
        if count? == 0.0 {
            return Some(true);
        }
        let size = match self.measure.function {
            // No partial sum of any group is larger than the sum of the values' sizes.
            Function::Sum => sum? + 2.0 * count? * (-min?).max(0.0),
            _ => min?.abs().max(max?.abs()),
        };
        // The margin covers the rounding of the bound itself.
        Some(if matches!(self.scalar, Scalar::Float | Scalar::Double) {
            size.is_finite()
        } else {
            size < EXACT_INTEGERS / 2.0
        })
    }

    fn value(&self, bucket: &Json) -> Option<Value> {
        let json = match (&self.place, self.measure.function) {
            (Place::Documents, _) => bucket.get("doc_count")?,
            (Place::Key(name), _) => bucket["key"].get(name)?,
            (Place::Metric(name), Function::Count) => bucket[name].get("value")?,
            (Place::Metric(name), _) if bucket[name]["count"] == 0 => &Json::Null,
            (Place::Metric(name), Function::Min) => bucket[name].get("min")?,
            (Place::Metric(name), Function::Max) => bucket[name].get("max")?,
            (Place::Metric(name), _) => bucket[name].get("sum")?,
        };
        let integer = || json.as_i64().or(json.as_f64().map(|whole| whole as i64));
        Some(match self.scalar {
            _ if json.is_null() => Value::Null,
            Scalar::Boolean => Value::Boolean(json.as_bool()?),
            Scalar::Float | Scalar::Double => Value::Float(json.as_f64()?),
            Scalar::Text => Value::text(json.as_str()?),
            Scalar::Ip => Value::Bytes(address_octets(json.as_str()?)?.into()),
            Scalar::Date { .. } => Value::Int(integer()?.checked_mul(1000)?),
            _ => Value::Int(integer()?),
        })
    }
}

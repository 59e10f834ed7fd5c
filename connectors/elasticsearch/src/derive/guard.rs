//! Aggregations that find out whether the doc values of the matching documents are their values in `_source`.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use crate::query::{Clause, Target};

const DOUBTFUL: &str = "doubtful";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Guard {
    pub(super) aggregations: Map<String, Json>,
    /// The number of fields that must hold at most one value.
    counted: usize,
}

impl Guard {
    /// No document may match one of `doubtful`.
    pub(super) fn against(doubtful: Vec<Clause>) -> Self {
        let filter = (!doubtful.is_empty()).then(|| (DOUBTFUL.into(), json!({"filter": Clause::any(doubtful).json})));
        Self { aggregations: Map::from_iter(filter), counted: 0 }
    }

    pub(super) fn require_single_values(&mut self, column: &Target<'_>) {
        let values = json!({"value_count": {"field": column.indexing.path}});
        self.aggregations.insert(format!("values{}", self.counted), values);
        self.aggregations.insert(format!("holders{}", self.counted), json!({"filter": column.exists().json}));
        self.counted += 1;
    }

    pub(super) fn holds(&self, answers: &Json) -> bool {
        let is_single = |field: usize| {
            let values = answers[format!("values{field}")]["value"].as_f64();
            values.is_some() && values == answers[format!("holders{field}")]["doc_count"].as_f64()
        };
        let is_sure = !self.aggregations.contains_key(DOUBTFUL) || answers[DOUBTFUL]["doc_count"] == 0;
        is_sure && (0..self.counted).all(is_single)
    }
}

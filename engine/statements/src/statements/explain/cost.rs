//! Estimates of rows, in the units of Trino's costs.

use lakegate_optimizer::Forecast;
use lakegate_plan::{Plan, with_stack};
use serde_json::{Value as Json, json};

use crate::statements::prepared::size_in_trino;

/// What Trino too assumes of a value whose size varies.
const VARYING_BYTES: i64 = 50;

/// One operator's own figures, which are NaN if unknown. Work is counted in the bytes that it handles.
pub(super) struct Cost {
    rows: f64,
    bytes: f64,
    cpu: f64,
    memory: f64,
    pub(super) inputs: Vec<Cost>,
}

impl Cost {
    pub(super) fn new(plan: &Plan, forecast: &Forecast) -> Self {
        let inputs = plan.inputs().into_iter().zip(&forecast.inputs);
        let inputs: Vec<_> = inputs.map(|(input, forecast)| with_stack(|| Self::new(input, forecast))).collect();
        let widths = plan.types().into_iter().map(|ty| match size_in_trino(&ty) {
            0 => VARYING_BYTES,
            fixed => fixed,
        });
        let rows = forecast.rows.unwrap_or(f64::NAN);
        // One more byte says whether a value is NULL.
        let bytes = rows * widths.map(|width| width + 1).sum::<i64>() as f64;
        let memory = match plan {
            Plan::Join { strategy, .. } => inputs.get(usize::from(!strategy.build_left)).map_or(0.0, |held| held.bytes),
            Plan::Aggregate { .. } | Plan::Sort { .. } | Plan::Window { .. } | Plan::Recognize { .. } => bytes,
            _ => 0.0,
        };
        let cpu = inputs.iter().map(|input| input.bytes).reduce(|sum, bytes| sum + bytes).unwrap_or(bytes);
        Self { rows, bytes, cpu, memory, inputs }
    }

    pub(super) fn own(&self) -> Json {
        self.json(self.cpu, "memoryCost", self.memory)
    }

    /// With the work of all that is below it.
    pub(super) fn cumulative(&self) -> Json {
        self.json(self.sum(|cost| cost.cpu), "maxMemory", self.sum(|cost| cost.memory))
    }

    fn sum(&self, figure: fn(&Self) -> f64) -> f64 {
        self.inputs.iter().fold(figure(self), |sum, input| sum + with_stack(|| input.sum(figure)))
    }

    fn json(&self, cpu: f64, memory_name: &str, memory: f64) -> Json {
        let number = |number: f64| if number.is_finite() { json!(number) } else { json!("NaN") };
        json!({
            "outputRowCount": number(self.rows),
            "outputSizeInBytes": number(self.bytes),
            "cpuCost": number(cpu),
            memory_name: number(memory),
            "networkCost": 0.0,
        })
    }
}

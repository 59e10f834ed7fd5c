//! The table function `sequence`, in `system.builtin`.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, Int64Array};
use async_trait::async_trait;
use futures::{StreamExt, stream};
use lakegate_connector::{
    BatchStream, ColumnInfo, ColumnStatistics, Connector, RemoteSplit, ScanRequest, Splits, Statistics, Table,
    TableFunction, TableListing, TableParameter, TableVersion,
};
use lakegate_types::{Result, Type, Value, arrow_form, bail};
use serde::{Deserialize, Serialize};

use super::BATCH_ROWS;

/// A sequence of up to this many numbers is one split, and so arrives in order, as it does from Trino.
const ORDERED_NUMBERS: u128 = 1_000_000;

static COLUMNS: LazyLock<[ColumnInfo; 1]> = LazyLock::new(|| [ColumnInfo::new("sequential_number", Type::Bigint)]);

/// The connector of a schema that has this function, and no tables.
pub(crate) struct Sequences;

#[async_trait]
impl Connector for Sequences {
    async fn schemas(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn tables(&self, _: &str) -> Result<Vec<TableListing>> {
        Ok(Vec::new())
    }

    async fn table(&self, _: &str, _: &str, _: Option<&TableVersion>) -> Result<Option<Arc<dyn Table>>> {
        Ok(None)
    }

    fn table_function(&self, _: &str, name: &str) -> Option<Arc<dyn TableFunction>> {
        (name == "sequence").then(|| Arc::new(Self) as _)
    }

    fn read(&self, split: &RemoteSplit) -> Result<BatchStream> {
        let (sequence, has_column): (Sequence, bool) = split.request()?;
        let batches = (0..=sequence.steps).step_by(BATCH_ROWS).map(move |done| {
            let (first, rows) = (sequence.at(done), (sequence.steps - done).min(BATCH_ROWS as u64 - 1) + 1);
            let rest = Sequence { start: first, ..sequence };
            let numbers = || Arc::new(Int64Array::from_iter_values((0..rows).map(|nth| rest.at(nth)))) as ArrayRef;
            arrow_form::batch(has_column.then(numbers).into_iter().collect(), rows as usize)
        });
        Ok(stream::iter(batches).boxed())
    }

    fn suits_any_isolation_level(&self) -> bool {
        true
    }
}

#[async_trait]
impl TableFunction for Sequences {
    fn parameters(&self) -> Vec<TableParameter> {
        [("START", Some(0)), ("STOP", None), ("STEP", Some(1))]
            .map(|(name, default)| TableParameter { name, ty: Type::Bigint, default: default.map(Value::Int) })
            .into()
    }

    async fn call(&self, arguments: &[Value]) -> Result<Arc<dyn Table>> {
        let number = |position: usize, name: &str| match arguments.get(position).and_then(Value::as_i64) {
            Some(number) => Ok(number),
            None => bail!(InvalidFunctionArgument, "{name} is null"),
        };
        let (start, stop, step): (i64, i64, i64) = (number(0, "Start")?, number(1, "Stop")?, number(2, "Step")?);
        if start != stop && step.cmp(&0) != stop.cmp(&start) {
            let sign = if start < stop { "positive" } else { "negative" };
            bail!(InvalidFunctionArgument, "Step must be {sign} for sequence [{start}, {stop}]");
        }
        Ok(Arc::new(Sequence {
            start,
            step,
            steps: start.abs_diff(stop).checked_div(step.unsigned_abs()).unwrap_or(0),
        }))
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Sequence {
    start: i64,
    step: i64,
    /// One less than the count of numbers, which may be all 2⁶⁴.
    steps: u64,
}

impl Sequence {
    /// The number is within the bounds, so wrapping on the way to it does no harm.
    fn at(self, steps: u64) -> i64 {
        self.start.wrapping_add(self.step.wrapping_mul(steps.cast_signed()))
    }
}

#[async_trait]
impl Table for Sequence {
    fn columns(&self) -> &[ColumnInfo] {
        &*COLUMNS
    }

    async fn statistics(&self) -> Result<Statistics> {
        let (rows, last) = (Some(self.steps as f64 + 1.0), self.at(self.steps));
        let bounds = Some((Value::Int(self.start.min(last)), Value::Int(self.start.max(last))));
        let column = ColumnStatistics { distinct: rows, null_fraction: Some(0.0), bounds, row_bytes: None };
        Ok(Statistics { rows, columns: vec![column] })
    }

    fn describe(&self, _: &ScanRequest) -> Vec<String> {
        vec![format!("from {} to {} by {}", self.start, self.at(self.steps), self.step)]
    }

    async fn splits(&self, request: &ScanRequest) -> Result<Splits> {
        let count = u128::from(self.steps) + 1;
        let splits = count.div_ceil(ORDERED_NUMBERS).min(request.parallelism.max(1) as u128);
        let split = |nth: u128| {
            let (first, end) = (count * nth / splits, count * (nth + 1) / splits);
            let part = Self { start: self.at(first as u64), step: self.step, steps: (end - first - 1) as u64 };
            RemoteSplit::new(&(part, !request.columns.is_empty()))
        };
        Ok(Splits::Remote((0..splits).map(split).collect::<Result<_>>()?))
    }
}

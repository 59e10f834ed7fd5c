//! Estimates, from what the metastore records and otherwise from the sizes of files.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use futures::future::try_join_all;
use itertools::Itertools;
use lakegate_connector::{ColumnStatistics, FileFormat, Statistics};
use lakegate_metastore::{Parameters, TableStorage};
use lakegate_types::Result;

use crate::format::Format;
use crate::partitions::Keyed;
use crate::table::HiveTable;

pub(crate) const ROWS: &str = "numRows";
const SAMPLED_PARTITIONS: usize = 100;
/// Of those without a recorded number of rows.
const LISTED_PARTITIONS: usize = 4;

pub(crate) async fn estimate(table: &HiveTable) -> Result<Statistics> {
    let (record, schema) = (&table.entry.record, &table.entry.schema);
    let (partitions, sample, rows);
    if record.partition_keys.is_empty() {
        (partitions, sample) = (Vec::new(), Vec::new());
        rows = mean_rows(table, vec![(&record.parameters, &record.storage)]).await;
    } else {
        partitions = table.candidates(&[]).await?;
        let step = partitions.len().div_ceil(SAMPLED_PARTITIONS).max(1);
        sample = partitions.iter().step_by(step).map(|keyed| keyed.name.clone()).collect();
        if sample.is_empty() {
            return Ok(Statistics { rows: Some(0.0), columns: Vec::new() });
        }
        let records = table.records(sample.clone()).await?;
        let sampled = sample.iter().filter_map(|name| records.get(name));
        rows = mean_rows(table, sampled.map(|found| (&found.parameters, &found.storage)).collect()).await;
    }

    let stored = schema.columns.iter().take(schema.fields.len());
    let stored: Vec<_> = stored.map(|column| (column.name.as_str(), &column.ty)).collect();
    // No answer depends on these, and a metastore may refuse them.
    let load = async { Ok(Some(table.catalog.metastore.column_summaries(record, &stored, &sample).await?.into())) };
    let summarized = (&record.parameters, &stored, &sample, rows.map(f64::to_bits));
    let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(summarized);
    let summaries = table.catalog.caches.summaries.get((record.relation(), digest), load).await;
    let summaries = summaries.inspect_err(|cause| tracing::warn!("No statistics of columns: {cause}"));
    let summaries = summaries.ok().flatten().unwrap_or_default();
    let summarized_rows = rows.map(|rows| rows * sample.len().max(1) as f64).filter(|rows| *rows > 0.0);
    let column = |(name, _): &(&str, _)| {
        let Some(summary) = summaries.iter().find(|summary| summary.name == *name) else {
            return ColumnStatistics::default();
        };
        let null_fraction = summarized_rows.map(|rows| (summary.nulls as f64 / rows).clamp(0.0, 1.0));
        ColumnStatistics {
            distinct: summary.distinct.map(|count| count as f64),
            null_fraction,
            row_bytes: mean(&summary.mean_lengths).zip(null_fraction).map(|(length, nulls)| length * (1.0 - nulls)),
            bounds: summary.bounds.clone(),
        }
    };
    let keys = (0..schema.keys().len()).map(|key| of_key(&partitions, key));
    let rows = rows.map(|rows| (rows * partitions.len().max(1) as f64).round());
    Ok(Statistics { rows, columns: stored.iter().map(column).chain(keys).collect() })
}

/// Hive records 0 or -1 for a table that it has not counted.
fn recorded_rows(parameters: &Parameters) -> Option<f64> {
    let number = |name: &str| parameters.get(name)?.parse::<u64>().ok().filter(|rows| *rows > 0);
    number(ROWS).or_else(|| number("spark.sql.statistics.numRows")).map(|rows| rows as f64)
}

async fn mean_rows(table: &HiveTable, parts: Vec<(&Parameters, &TableStorage)>) -> Option<f64> {
    let mut counts: Vec<_> = parts.iter().filter_map(|(parameters, _)| recorded_rows(parameters)).collect();
    if counts.is_empty() {
        // What is listed here must not stand for the scan's own listing, which is made later and under a lock.
        let apart = HiveTable { listings: Default::default(), ..table.clone() };
        let listed = parts.iter().step_by(parts.len().div_ceil(LISTED_PARTITIONS).max(1));
        let guesses: Vec<_> = listed.map(|(_, storage)| guessed_rows(&apart, storage)).collect();
        counts = try_join_all(guesses).await.ok()?;
    }
    mean(&counts)
}

fn mean(numbers: &[f64]) -> Option<f64> {
    (!numbers.is_empty()).then(|| numbers.iter().sum::<f64>() / numbers.len() as f64)
}

async fn guessed_rows(table: &HiveTable, storage: &TableStorage) -> Result<f64> {
    let is_columnar = matches!(Format::of(storage)?.file, FileFormat::Parquet | FileFormat::Orc);
    let row_bytes = storage.columns.len().max(1) as f64 * if is_columnar { 3.0 } else { 8.0 };
    Ok((table.files(storage).await?.iter().map(|file| file.size as f64).sum::<f64>() / row_bytes).ceil())
}

fn of_key(partitions: &[Keyed], key: usize) -> ColumnStatistics {
    let values = || partitions.iter().filter_map(|keyed| keyed.values.get(key)).filter(|value| !value.is_null());
    let distinct: Vec<_> = values().sorted().dedup().collect();
    let bounds = distinct.first().zip(distinct.last()).filter(|(least, _)| least.as_i128().is_some());
    ColumnStatistics {
        distinct: Some(distinct.len() as f64),
        null_fraction: Some(1.0 - values().count() as f64 / partitions.len() as f64),
        bounds: bounds.map(|(least, greatest)| ((*least).clone(), (*greatest).clone())),
        row_bytes: None,
    }
}

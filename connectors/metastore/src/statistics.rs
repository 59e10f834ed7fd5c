//! What the metastore records about the values of columns.

use hive_metastore::{self as thrift, ColumnStatisticsData as Data};
use itertools::Itertools;
use lakegate_connector::Failure;
use lakegate_formats::scalar::big_endian;
use lakegate_types::{Result, Type, Value};
use pilota::FastStr;

use crate::wire::text;
use crate::{Metastore, Table, hive_type};

#[derive(Debug, Clone)]
pub struct ColumnSummary {
    pub name: String,
    pub ty: Type,
    pub nulls: i64,
    pub distinct: Option<i64>,
    pub bounds: Option<(Value, Value)>,
    /// Of text or bytes, in each partition that has recorded it.
    pub mean_lengths: Vec<f64>,
}

impl ColumnSummary {
    /// As in Trino, partitions are taken to share their values.
    fn merge(self, other: Self) -> Self {
        let bounds = self.bounds.into_iter().chain(other.bounds);
        Self {
            nulls: self.nulls.saturating_add(other.nulls),
            distinct: self.distinct.max(other.distinct),
            bounds: bounds.reduce(|(low, high), (least, greatest)| (low.min(least), high.max(greatest))),
            mean_lengths: [self.mean_lengths, other.mean_lengths].concat(),
            ..self
        }
    }
}

impl Metastore {
    /// For those of `columns` that have one: of the table, or else of `partitions` together.
    pub async fn column_summaries(
        &self,
        table: &Table,
        columns: &[(&str, &Type)],
        partitions: &[String],
    ) -> Result<Vec<ColumnSummary>> {
        // Hive 4 has a form for timestamps that the client cannot decode.
        let wanted = columns
            .iter()
            .filter(|(_, ty)| !ty.is_nested() && !matches!(ty, Type::Timestamp(_) | Type::TimestampTz(_)));
        let (db_name, tbl_name) = (text(&table.database), text(&table.name));
        let col_names: Vec<_> = wanted.map(|(name, _)| text(name)).collect();
        let recorded = if col_names.is_empty() {
            Vec::new()
        } else if partitions.is_empty() {
            let request = thrift::TableStatsRequest { db_name, tbl_name, col_names };
            let arguments = thrift::ThriftHiveMetastoreGetTableStatisticsReqArgsSend { request };
            self.ask::<thrift::TableStatsResult>("get_table_statistics_req", arguments).await??.table_stats
        } else {
            let part_names = partitions.iter().map(FastStr::new).collect();
            let request = thrift::PartitionsStatsRequest { db_name, tbl_name, col_names, part_names, cat_name: None };
            // Asked to merge them itself, Hive 3 answers with what it once found for fewer partitions.
            let arguments = thrift::ThriftHiveMetastoreGetPartitionsStatisticsReqArgsSend { request };
            let found = self.ask::<thrift::PartitionsStatsResult>("get_partitions_statistics_req", arguments).await??;
            found.part_stats.into_values().flatten().collect()
        };
        let summary = |column: thrift::ColumnStatisticsObj| {
            let (name, ty) = columns.iter().find(|(name, _)| column.col_name == *name)?;
            Some(read(name, ty, column.stats_data))
        };
        let by_column = recorded.into_iter().filter_map(summary).into_grouping_map_by(|summary| summary.name.clone());
        Ok(by_column.reduce(|merged, _, summary| merged.merge(summary)).into_values().collect())
    }

    /// Stores those of numbers, dates and text.
    pub async fn set_column_summaries(&self, table: &Table, columns: &[ColumnSummary]) -> Result<(), Failure> {
        let stats_obj: Vec<_> = columns.iter().filter_map(write).collect();
        if stats_obj.is_empty() {
            return Ok(());
        }
        let (db_name, table_name) = (text(&table.database), text(&table.name));
        let stats_desc = thrift::ColumnStatisticsDesc { is_tbl_level: true, db_name, table_name, ..Default::default() };
        let stats_obj = thrift::ColumnStatistics { stats_desc, stats_obj };
        let arguments = thrift::ThriftHiveMetastoreUpdateTableColumnStatisticsArgsSend { stats_obj };
        let updated = self.tell::<bool>("update_table_column_statistics", arguments).await?;
        updated.map(drop).map_err(|thrown| thrown.failure(&[], &[1, 2, 4]))
    }
}

fn read(name: &str, ty: &Type, data: Data) -> ColumnSummary {
    let mean_length = match &data {
        Data::StringStats(data) => data.avg_col_len,
        Data::BinaryStats(data) => data.avg_col_len,
        _ => 0.0,
    };
    // The field must be there, so a writer that does not know puts 0.
    let mean_lengths = Vec::from_iter((mean_length > 0.0).then_some(mean_length));
    let (nulls, distinct, bounds) = match data {
        Data::BooleanStats(data) => {
            (data.num_nulls, Some(i64::from(data.num_trues != 0) + i64::from(data.num_falses != 0)), [None, None])
        }
        Data::LongStats(data) => {
            let bound = |bound: Option<i64>| bound.filter(|_| ty.is_integer()).map(Value::Int);
            (data.num_nulls, Some(data.num_d_vs), [data.low_value, data.high_value].map(bound))
        }
        Data::DoubleStats(data) => {
            let bound = |bound: Option<f64>| bound.filter(|bound| ty.is_float() && !bound.is_nan()).map(Value::Float);
            (data.num_nulls, Some(data.num_d_vs), [data.low_value, data.high_value].map(bound))
        }
        Data::DecimalStats(data) => {
            (data.num_nulls, Some(data.num_d_vs), [data.low_value, data.high_value].map(|bound| decimal(&bound?, ty)))
        }
        Data::DateStats(data) => {
            let days = |bound: thrift::Date| i32::try_from(bound.days_since_epoch).ok().filter(|_| *ty == Type::Date);
            let bound = |bound: Option<thrift::Date>| Some(Value::Int(days(bound?)?.into()));
            (data.num_nulls, Some(data.num_d_vs), [data.low_value, data.high_value].map(bound))
        }
        Data::StringStats(data) => (data.num_nulls, Some(data.num_d_vs), [None, None]),
        Data::BinaryStats(data) => (data.num_nulls, None, [None, None]),
    };
    let [low, high] = bounds;
    // As Trino reads and writes the count, NULL is among the distinct values.
    let values = |count: i64| if nulls > 0 && count > 1 && *ty != Type::Boolean { count - 1 } else { count };
    let (distinct, bounds) =
        (distinct.filter(|count| *count >= 0).map(values), low.zip(high).filter(|(low, high)| low <= high));
    ColumnSummary { name: name.into(), ty: ty.clone(), nulls, distinct, bounds, mean_lengths }
}

fn decimal(bound: &thrift::Decimal, ty: &Type) -> Option<Value> {
    let Type::Decimal { precision, scale } = *ty else { return None };
    let shift = u32::try_from(i32::from(scale) - i32::from(bound.scale)).ok()?;
    let unscaled = big_endian(&bound.unscaled).checked_mul(10_i128.checked_pow(shift)?)?;
    let is_short = precision <= Type::MAX_SHORT_DECIMAL_PRECISION;
    if is_short { unscaled.try_into().ok().map(Value::Int) } else { Some(Value::Wide(unscaled)) }
}

fn write(column: &ColumnSummary) -> Option<thrift::ColumnStatisticsObj> {
    let (num_nulls, num_d_vs, bit_vectors) = (column.nulls, column.distinct? + i64::from(column.nulls > 0), None);
    let (low, high) = column.bounds.clone().unwrap_or((Value::Null, Value::Null));
    let stats_data = match column.ty {
        Type::Tinyint | Type::Smallint | Type::Integer | Type::Bigint => {
            let (low_value, high_value) = (low.as_i64(), high.as_i64());
            Data::LongStats(thrift::LongColumnStatsData { low_value, high_value, num_nulls, num_d_vs, bit_vectors })
        }
        Type::Real | Type::Double => {
            let [low_value, high_value] = [low, high].map(|bound| bound.as_f64().filter(|bound| bound.is_finite()));
            Data::DoubleStats(thrift::DoubleColumnStatsData { low_value, high_value, num_nulls, num_d_vs, bit_vectors })
        }
        Type::Decimal { scale, .. } => {
            let decimal = |unscaled: i128| thrift::Decimal {
                unscaled: unscaled.to_be_bytes().to_vec().into(),
                scale: scale.into(),
            };
            let [low_value, high_value] = [low, high].map(|bound| bound.as_i128().map(decimal));
            Data::DecimalStats(thrift::DecimalColumnStatsData {
                low_value,
                high_value,
                num_nulls,
                num_d_vs,
                bit_vectors,
            })
        }
        Type::Date => {
            let date = |days_since_epoch| thrift::Date { days_since_epoch };
            let [low_value, high_value] = [low, high].map(|bound| bound.as_i64().map(date));
            Data::DateStats(thrift::DateColumnStatsData { low_value, high_value, num_nulls, num_d_vs, bit_vectors })
        }
        Type::Varchar(_) | Type::Char(_) => {
            Data::StringStats(thrift::StringColumnStatsData { num_nulls, num_d_vs, ..Default::default() })
        }
        _ => return None,
    };
    let col_type = hive_type(&column.ty).ok()?.into();
    Some(thrift::ColumnStatisticsObj { col_name: text(&column.name), col_type, stats_data })
}

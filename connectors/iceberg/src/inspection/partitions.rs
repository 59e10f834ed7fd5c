//! `$partitions`: the data files' metrics, added up for each partition.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::TryStreamExt;
use iceberg::spec::Transform;
use lakegate_connector::Table;
use lakegate_types::{Result, Type, Value};

use super::files::{self, Layout, Leaf};
use super::{Column, awaited, list, number, optional, table};
use crate::entries::{Entry, Kind};
use crate::table::IcebergTable;

#[derive(Default)]
struct Totals {
    rows: u64,
    files: u64,
    size: u64,
    columns: Vec<ColumnTotals>,
}

#[derive(Clone, Default)]
struct ColumnTotals {
    min: Option<Value>,
    max: Option<Value>,
    nulls: Option<u64>,
    nans: Option<u64>,
}

pub(super) fn partitions(of: Arc<IcebergTable>) -> Arc<dyn Table> {
    let layout = Layout::new(&of);
    let mut columns: Vec<Column<(Value, Totals)>> = Vec::new();
    if let Some(ty) = layout.partition_type() {
        columns.push(("partition", ty, |(partition, _)| partition.clone()));
    }
    columns.push(("record_count", Type::Bigint, |(_, totals)| number(totals.rows)));
    columns.push(("file_count", Type::Bigint, |(_, totals)| number(totals.files)));
    columns.push(("total_size", Type::Bigint, |(_, totals)| number(totals.size)));
    let metrics = |leaf: &Leaf| {
        let fields =
            [("min", &leaf.ty), ("max", &leaf.ty), ("null_count", &Type::Bigint), ("nan_count", &Type::Bigint)];
        (leaf.field.name.clone(), Type::named_row(fields.map(|(name, ty)| (name, ty.clone()))))
    };
    let data: Vec<_> = measured(&of, &layout).into_iter().map(metrics).collect();
    if !data.is_empty() {
        columns.push(("data", Type::named_row(data), |(_, totals)| list(totals.columns.iter().map(ColumnTotals::row))));
    }
    table(columns, move |_| awaited(add_up(of.clone(), layout.clone())))
}

/// The columns of plain types that the table is not partitioned by as they are.
fn measured<'a>(of: &IcebergTable, layout: &'a Layout) -> Vec<&'a Leaf> {
    let partitioning = of.metadata.default_partition_spec().fields();
    let is_key = |id| partitioning.iter().any(|field| field.source_id == id && field.transform == Transform::Identity);
    of.schema
        .as_struct()
        .fields()
        .iter()
        .filter(|field| !is_key(field.id))
        .filter_map(|field| layout.leaf(field.id))
        .collect()
}

async fn add_up(of: Arc<IcebergTable>, layout: Arc<Layout>) -> Result<Vec<(Value, Totals)>> {
    let leaves = measured(&of, &layout);
    let mut partitions: BTreeMap<Value, Totals> = BTreeMap::new();
    let mut items = files::items(&of, &layout, Vec::from_iter(of.snapshot.clone()), false);
    while let Some(item) = items.try_next().await? {
        if item.entry().kind == Kind::Data {
            partitions.entry(item.partition()).or_default().add(item.entry(), &leaves);
        }
    }
    Ok(partitions.into_iter().collect())
}

impl Totals {
    fn add(&mut self, file: &Entry, leaves: &[&Leaf]) {
        self.rows = self.rows.saturating_add(file.rows);
        self.files += 1;
        self.size = self.size.saturating_add(file.size);
        self.columns.resize(leaves.len(), ColumnTotals::default());
        for (totals, leaf) in self.columns.iter_mut().zip(leaves) {
            let metrics = file.metrics.get(leaf.field.id).unwrap_or_default();
            let [min, max] =
                [metrics.lower, metrics.upper].map(|bound| Some(leaf.value(bound)).filter(|value| !value.is_null()));
            totals.min = totals.min.take().into_iter().chain(min).min();
            totals.max = totals.max.take().max(max);
            totals.nulls = totals.nulls.into_iter().chain(metrics.nulls).reduce(u64::saturating_add);
            totals.nans = totals.nans.into_iter().chain(metrics.nans).reduce(u64::saturating_add);
        }
    }
}

impl ColumnTotals {
    fn row(&self) -> Value {
        if self.min.is_none() && self.max.is_none() && self.nulls.is_none() {
            return Value::Null;
        }
        let [min, max] = [&self.min, &self.max].map(|bound| bound.clone().unwrap_or(Value::Null));
        list([min, max, optional(self.nulls), optional(self.nans)])
    }
}

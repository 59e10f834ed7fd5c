//! The shared writer's files as manifest entries, with the metrics that the table's properties allow.

use std::collections::{BTreeMap, HashMap};
use std::str::FromStr;
use std::sync::Arc;

use iceberg::spec::{DataFileFormat, PrimitiveType, TableMetadata};
use lakegate_connector::{FileSink, WrittenColumn, WrittenFile};
use lakegate_types::Result;

use super::partition::PartitionType;
use super::settings::property;
use super::snapshot::NewFile;
use crate::entries::{Entry, Kind};
use crate::metrics::{ColumnMetrics, Metrics};

const DEFAULT_MODE: Mode = Mode::Truncate(16);

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    None,
    Counts,
    Truncate(usize),
    Full,
}

impl FromStr for Mode {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let width = || text.strip_prefix("truncate(")?.strip_suffix(')')?.parse().ok().filter(|width| *width > 0);
        match text {
            "none" => Ok(Self::None),
            "counts" => Ok(Self::Counts),
            "full" => Ok(Self::Full),
            _ => width().map(Self::Truncate).ok_or(()),
        }
    }
}

pub(super) struct DataFiles {
    partition: PartitionType,
    sort_order: i64,
    /// By field id: the mode, and the type, which says how a bound is shortened.
    columns: HashMap<i32, (Mode, PrimitiveType)>,
}

impl DataFiles {
    pub(super) fn new(metadata: &TableMetadata, sink: &FileSink) -> Result<Self> {
        let (schema, order) = (metadata.current_schema(), metadata.default_sort_order());
        let default = property(metadata, "write.metadata.metrics.default")?.unwrap_or(DEFAULT_MODE);
        let mut columns = HashMap::new();
        for (id, name) in schema.field_id_to_name_map() {
            if let Some(ty) = schema.field_by_id(*id).and_then(|field| field.field_type.as_primitive_type()) {
                let mode = property(metadata, &format!("write.metadata.metrics.column.{name}"))?;
                columns.insert(*id, (mode.unwrap_or(default), ty.clone()));
            }
        }
        Ok(Self {
            partition: PartitionType::of(metadata, metadata.default_partition_spec_id())?,
            sort_order: if sink.order.len() == order.fields.len() { order.order_id } else { 0 },
            columns,
        })
    }

    pub(super) fn entry(&self, file: &WrittenFile) -> Result<NewFile> {
        let partition = self.partition.partition(&file.partition)?;
        let mut entry =
            Entry::new(Kind::Data, DataFileFormat::Parquet, &file.location, file.rows, file.size, partition);
        let recorded = file.columns.iter().filter_map(|column| {
            let (mode, ty) = self.columns.get(&column.field_id).filter(|(mode, _)| *mode != Mode::None)?;
            Some((column, bounds(column, *mode, ty)))
        });
        let recorded: Vec<_> = recorded.collect();
        let metrics = recorded.iter().map(|(column, [lower, upper])| {
            let (size, values, nulls, nans) = (Some(column.size), Some(file.rows), Some(column.nulls), column.nans);
            (column.field_id, Metrics { size, values, nulls, nans, lower: lower.as_deref(), upper: upper.as_deref() })
        });
        entry.metrics = ColumnMetrics::new(&BTreeMap::from_iter(metrics));
        entry.split_offsets = Some(file.row_group_offsets.iter().map(|offset| offset.cast_signed()).collect());
        entry.sort_order_id = Some(self.sort_order);
        Ok((self.partition.spec.spec_id(), Arc::new(entry)))
    }
}

fn bounds(column: &WrittenColumn, mode: Mode, ty: &PrimitiveType) -> [Option<Vec<u8>>; 2] {
    let (Some(lower), Some(upper)) = (&column.lower_bound, &column.upper_bound) else { return [None, None] };
    match (mode, ty) {
        (Mode::None | Mode::Counts, _) => [None, None],
        // Java orders a UUID as two signed numbers, so it would skip a file whose bounds differ in a sign.
        (_, PrimitiveType::Uuid) if lower != upper => [None, None],
        (Mode::Truncate(width), PrimitiveType::Binary) => {
            [Some(lower.iter().copied().take(width).collect()), above(upper, width, |byte| byte.checked_add(1))]
        }
        (Mode::Truncate(width), PrimitiveType::String) => {
            let letters = |bytes| str::from_utf8(bytes).ok().map(|text| Vec::from_iter(text.chars()));
            let lower = letters(lower).map(|letters| letters.into_iter().take(width).collect());
            let upper = letters(upper).and_then(|letters| above(&letters, width, |letter| (letter..=char::MAX).nth(1)));
            [lower, upper].map(|letters: Option<Vec<char>>| Some(String::from_iter(letters?).into_bytes()))
        }
        _ => [Some(lower.clone()), Some(upper.clone())],
    }
}

/// The least value of at most `width` units that is not below `value`.
fn above<T: Copy>(value: &[T], width: usize, next: fn(T) -> Option<T>) -> Option<Vec<T>> {
    if value.len() <= width {
        return Some(value.into());
    }
    (0..width).rev().find_map(|place| Some([&value[..place], &[next(value[place])?]].concat()))
}

//! `$files`, `$entries` and `$all_entries`.

use std::collections::{HashMap, HashSet};
use std::future::ready as now;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use iceberg::spec::{ManifestFile, NestedField, NestedFieldRef, PrimitiveType, SnapshotRef};
use lakegate_connector::Table;
use lakegate_connector::display;
use lakegate_types::{Result, Type, Value};

use super::{Column, all_snapshots, list, manifests, number, optional, ready, table};
use crate::entries::Entry;
use crate::manifests::{CONCURRENT_READS, Manifest};
use crate::metrics::{DELETED_PATH_ID, DELETED_POSITION_ID, Metrics};
use crate::partition::PartitionColumn;
use crate::schema::{parts, primitive_type};
use crate::table::IcebergTable;
use crate::values::single_value;

/// What shapes the rows about a table's files.
pub(super) struct Layout {
    /// The fields of all specs, except those whose columns were dropped.
    pub(super) partition: Vec<PartitionColumn>,
    /// The fields of plain types at any depth, in the schema's order.
    leaves: Vec<Leaf>,
    /// Those, and the columns of position deletes.
    by_id: HashMap<i32, Leaf>,
}

#[derive(Clone)]
pub(super) struct Leaf {
    name: String,
    pub(super) field: NestedFieldRef,
    pub(super) ty: Type,
}

/// One entry of a manifest.
pub(super) struct Item {
    layout: Arc<Layout>,
    listed: Arc<manifests::Item>,
    manifest: Manifest,
    /// Among the live entries, and then the deleted ones.
    place: usize,
}

type Bound = for<'a> fn(Metrics<'a>) -> Option<&'a [u8]>;

impl Layout {
    pub(super) fn new(table: &IcebergTable) -> Arc<Self> {
        let mut specs: Vec<_> = table.metadata.partition_specs_iter().collect();
        specs.sort_by_key(|spec| spec.spec_id());
        let mut partition: Vec<PartitionColumn> = Vec::new();
        for field in specs.into_iter().flat_map(|spec| spec.fields()) {
            let column =
                table.schema.field_by_id(field.source_id).and_then(|source| PartitionColumn::new(field, source));
            match (partition.iter_mut().find(|other| other.field.field_id == field.field_id), column) {
                (Some(earlier), Some(column)) => earlier.field.name = column.field.name,
                (_, column) => partition.extend(column),
            }
        }
        let mut leaves = Vec::new();
        table.schema.as_struct().fields().iter().for_each(|field| add_leaves(field, field.name.clone(), &mut leaves));
        let mut all = leaves.clone();
        for (id, ty) in [(DELETED_POSITION_ID, PrimitiveType::Long), (DELETED_PATH_ID, PrimitiveType::String)] {
            add_leaves(&NestedField::required(id, "", ty.into()).into(), String::new(), &mut all);
        }
        Arc::new(Self { partition, leaves, by_id: all.into_iter().map(|leaf| (leaf.field.id, leaf)).collect() })
    }

    /// `None` if the table was never partitioned.
    pub(super) fn partition_type(&self) -> Option<Type> {
        let fields = self.partition.iter().map(|column| (column.field.name.as_str(), column.ty.clone()));
        (!self.partition.is_empty()).then(|| Type::named_row(fields))
    }

    pub(super) fn leaf(&self, id: i32) -> Option<&Leaf> {
        self.by_id.get(&id)
    }
}

fn add_leaves(field: &NestedFieldRef, name: String, leaves: &mut Vec<Leaf>) {
    let ty = field.field_type.as_primitive_type().and_then(primitive_type);
    for part in parts(field) {
        add_leaves(part, format!("{name}.{}", part.name), leaves);
    }
    leaves.extend(ty.map(|ty| Leaf { name, field: field.clone(), ty }));
}

impl Leaf {
    pub(super) fn value(&self, bytes: Option<&[u8]>) -> Value {
        bytes.and_then(|bytes| single_value(bytes, &self.field, &self.ty)).unwrap_or(Value::Null)
    }
}

impl Item {
    pub(super) fn entry(&self) -> &Entry {
        self.manifest.get(self.place).unwrap_or_else(|| &self.manifest.deleted[self.place - self.manifest.len()])
    }

    fn listed(&self) -> &ManifestFile {
        &self.listed.file
    }

    pub(super) fn partition(&self) -> Value {
        list(self.layout.partition.iter().map(|column| {
            let is_it = |own: &Option<PartitionColumn>| {
                own.as_ref().is_some_and(|own| own.field.field_id == column.field.field_id)
            };
            let bytes =
                self.listed.partition.iter().position(is_it).and_then(|place| self.entry().partition.get(place));
            bytes.and_then(|bytes| column.value(bytes.as_deref())).unwrap_or(Value::Null)
        }))
    }

    /// NULL for a file without any metrics.
    fn by_field(&self, value: impl Fn(i32, Metrics<'_>) -> Option<Value>) -> Value {
        let metrics = &self.entry().metrics;
        let pairs = metrics.iter().filter_map(|(id, metrics)| Some(list([number(id), value(id, metrics)?])));
        if metrics.iter().next().is_some() { list(pairs) } else { Value::Null }
    }

    fn typed_bounds(&self, bound: Bound) -> Value {
        let metrics = &self.entry().metrics;
        let values = self.layout.leaves.iter().map(|leaf| leaf.value(metrics.get(leaf.field.id).and_then(bound)));
        if metrics.iter().next().is_some() { list(values) } else { Value::Null }
    }

    fn bounds_as_text(&self, bound: Bound) -> Value {
        self.by_field(|id, metrics| {
            let leaf = self.layout.leaf(id)?;
            Some(Value::text(display::human(&leaf.value(Some(bound(metrics)?)), &leaf.ty)))
        })
    }

    fn readable_metrics(&self) -> Value {
        let mut leaves: Vec<_> = self.layout.leaves.iter().collect();
        leaves.sort_by_key(|leaf| &leaf.name);
        let members = leaves.into_iter().map(|leaf| {
            let metrics = self.entry().metrics.get(leaf.field.id).unwrap_or_default();
            let [size, values, nulls, nans] =
                [metrics.size, metrics.values, metrics.nulls, metrics.nans].map(|count| serde_json::json!(count));
            let [lower, upper] =
                [metrics.lower, metrics.upper].map(|bound| display::json(&leaf.value(bound), &leaf.ty));
            format!(
                "{}:{{\"column_size\":{size},\"value_count\":{values},\"null_value_count\":{nulls},\
                 \"nan_value_count\":{nans},\"lower_bound\":{lower},\"upper_bound\":{upper}}}",
                serde_json::json!(leaf.name)
            )
        });
        Value::text(format!("{{{}}}", members.collect::<Vec<_>>().join(",")))
    }
}

/// The entries of the snapshots' manifests, each of which is read once.
pub(super) fn items(
    of: &Arc<IcebergTable>,
    layout: &Arc<Layout>,
    snapshots: Vec<SnapshotRef>,
    with_deleted: bool,
) -> BoxStream<'static, Result<Item>> {
    let (cache, layout, mut seen) = (of.manifests.clone(), layout.clone(), HashSet::new());
    let distinct =
        manifests::listed(of, snapshots).try_filter(move |listed| now(seen.insert(listed.file.manifest_path.clone())));
    let read = move |listed: manifests::Item| {
        let (cache, layout) = (cache.clone(), layout.clone());
        async move {
            let (manifest, listed) = (cache.entries(&listed.file).await?, Arc::new(listed));
            let places = 0..manifest.len() + if with_deleted { manifest.deleted.len() } else { 0 };
            Ok(ready(places.map(|place| Item {
                layout: layout.clone(),
                listed: listed.clone(),
                manifest: manifest.clone(),
                place,
            })))
        }
    };
    distinct.map_ok(read).try_buffered(CONCURRENT_READS).try_flatten().boxed()
}

/// What both `$files` and an entry's `data_file` have. They differ in the form of their `bounds`.
fn file_columns(layout: &Layout, bounds: Vec<Column<Item>>) -> Vec<Column<Item>> {
    let counts = || Type::map(Type::Integer, Type::Bigint);
    let mut columns: Vec<Column<Item>> = vec![
        ("content", Type::Integer, |it| number(it.entry().kind.content())),
        ("file_path", Type::VARCHAR, |it| Value::text(&*it.entry().path)),
        ("file_format", Type::VARCHAR, |it| Value::text(it.entry().format.to_string().to_uppercase())),
        ("spec_id", Type::Integer, |it| number(it.listed().partition_spec_id)),
    ];
    columns.extend(layout.partition_type().map(|ty| -> Column<Item> { ("partition", ty, Item::partition) }));
    columns.extend::<[Column<Item>; _]>([
        ("record_count", Type::Bigint, |it| number(it.entry().rows)),
        ("file_size_in_bytes", Type::Bigint, |it| number(it.entry().size)),
        ("column_sizes", counts(), |it| it.by_field(|_, metrics| metrics.size.map(number))),
        ("value_counts", counts(), |it| it.by_field(|_, metrics| metrics.values.map(number))),
        ("null_value_counts", counts(), |it| it.by_field(|_, metrics| metrics.nulls.map(number))),
        ("nan_value_counts", counts(), |it| it.by_field(|_, metrics| metrics.nans.map(number))),
    ]);
    columns.extend(bounds);
    columns.extend::<[Column<Item>; _]>([
        ("key_metadata", Type::Varbinary, |it| {
            it.entry().key_metadata.as_deref().map_or(Value::Null, |key| Value::Bytes(key.into()))
        }),
        ("split_offsets", Type::array(Type::Bigint), |it| numbers(it.entry().split_offsets.as_deref())),
        ("equality_ids", Type::array(Type::Integer), |it| numbers(it.entry().equality_ids.as_deref())),
        ("sort_order_id", Type::Integer, |it| optional(it.entry().sort_order_id)),
    ]);
    columns
}

fn numbers<T: Copy + Into<i64>>(numbers: Option<&[T]>) -> Value {
    numbers.map_or(Value::Null, |numbers| list(numbers.iter().map(|number| Value::Int((*number).into()))))
}

pub(super) fn files(of: Arc<IcebergTable>) -> Arc<dyn Table> {
    let layout = Layout::new(&of);
    let ty = Type::named_row(layout.leaves.iter().map(|leaf| (leaf.field.id.to_string(), leaf.ty.clone())));
    let bounds: Vec<Column<Item>> = vec![
        ("lower_bounds", ty.clone(), |it| it.typed_bounds(|metrics| metrics.lower)),
        ("upper_bounds", ty, |it| it.typed_bounds(|metrics| metrics.upper)),
    ];
    let mut columns = file_columns(&layout, if layout.leaves.is_empty() { Vec::new() } else { bounds });
    columns.extend::<[Column<Item>; _]>([
        ("readable_metrics", Type::Json, Item::readable_metrics),
        ("added_snapshot_id", Type::Bigint, |it| number(it.entry().snapshot(it.listed()))),
        ("file_sequence_number", Type::Bigint, |it| optional(it.entry().file_sequence(it.listed()))),
        ("data_sequence_number", Type::Bigint, |it| number(it.entry().sequence(it.listed()))),
        ("referenced_data_file", Type::VARCHAR, |it| {
            it.entry().referenced_data_file.as_deref().map_or(Value::Null, Value::text)
        }),
        ("pos", Type::Bigint, |it| number(it.entry().ordinal)),
        ("manifest_location", Type::VARCHAR, |it| Value::text(&*it.listed().manifest_path)),
        ("first_row_id", Type::Bigint, |it| optional(it.entry().first_row_id(it.listed()))),
        ("content_offset", Type::Bigint, |it| optional(it.entry().content_offset)),
        ("content_size_in_bytes", Type::Bigint, |it| optional(it.entry().content_size)),
    ]);
    table(columns, move |_| items(&of, &layout, Vec::from_iter(of.snapshot.clone()), false))
}

fn data_file_columns(layout: &Layout) -> Vec<Column<Item>> {
    let ty = Type::map(Type::Integer, Type::VARCHAR);
    let bounds: Vec<Column<Item>> = vec![
        ("lower_bounds", ty.clone(), |it| it.bounds_as_text(|metrics| metrics.lower)),
        ("upper_bounds", ty, |it| it.bounds_as_text(|metrics| metrics.upper)),
    ];
    file_columns(layout, bounds)
}

pub(super) fn entries(of: Arc<IcebergTable>, of_all_snapshots: bool) -> Arc<dyn Table> {
    let layout = Layout::new(&of);
    let data_file = Type::named_row(data_file_columns(&layout).into_iter().map(|(name, ty, _)| (name, ty)));
    let columns: Vec<Column<Item>> = vec![
        ("status", Type::Integer, |it| number(it.entry().status as i32)),
        ("snapshot_id", Type::Bigint, |it| number(it.entry().snapshot(it.listed()))),
        ("sequence_number", Type::Bigint, |it| number(it.entry().sequence(it.listed()))),
        ("file_sequence_number", Type::Bigint, |it| optional(it.entry().file_sequence(it.listed()))),
        ("data_file", data_file, |it| list(data_file_columns(&it.layout).into_iter().map(|(.., cell)| cell(it)))),
        ("readable_metrics", Type::Json, Item::readable_metrics),
    ];
    table(columns, move |_| {
        let snapshots = if of_all_snapshots { all_snapshots(&of) } else { Vec::from_iter(of.snapshot.clone()) };
        items(&of, &layout, snapshots, true)
    })
}

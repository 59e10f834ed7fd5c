//! The entries of a manifest, with all of their fields, in a compact form.
//!
//! The `iceberg` crate's reader is not used. It finds partition values by name, so it reads NULL for any whose name
//! Avro escapes, and it fails on UUID partitions.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::ops::Deref;

use apache_avro::types::Value as Avro;
use apache_avro::{Reader, Schema, from_avro_datum, to_avro_datum};
use iceberg::spec::{DataFileFormat, ManifestFile, ManifestStatus};
use serde_json::Value as Json;

use crate::metrics::{self, ColumnMetrics, Metrics};

const MAGIC: &[u8] = b"Obj\x01";

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A value in Iceberg's binary form for single values, whose meaning depends on the column's type.
pub(crate) type Single = Box<[u8]>;

/// It stands for the live entries.
pub(crate) struct Entries {
    live: Box<[Entry]>,
    /// The files that the manifest's snapshot removed.
    pub(crate) deleted: Box<[Entry]>,
}

/// What an entry may inherit from its manifest is behind methods, which take the manifest as it is listed.
pub(crate) struct Entry {
    pub(crate) status: ManifestStatus,
    /// How many entries come before it in the manifest.
    pub(crate) ordinal: usize,
    pub(crate) kind: Kind,
    pub(crate) format: DataFileFormat,
    pub(crate) path: Box<str>,
    pub(crate) rows: u64,
    pub(crate) size: u64,
    /// One for each field of the manifest's partition spec.
    pub(crate) partition: Box<[Option<Single>]>,
    pub(crate) metrics: ColumnMetrics,
    pub(crate) key_metadata: Option<Box<[u8]>>,
    pub(crate) split_offsets: Option<Box<[i64]>>,
    pub(crate) equality_ids: Option<Box<[i32]>>,
    pub(crate) sort_order_id: Option<i64>,
    pub(crate) referenced_data_file: Option<Box<str>>,
    pub(crate) content_offset: Option<i64>,
    pub(crate) content_size: Option<i64>,
    snapshot: Option<i64>,
    sequence: Option<i64>,
    file_sequence: Option<i64>,
    first_row_id: Option<i64>,
    /// The rows of the live entries before it that inherit their first row id.
    inheriting_rows_before: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Data,
    PositionDeletes,
    EqualityDeletes,
    DeletionVector,
}

impl Deref for Entries {
    type Target = [Entry];

    fn deref(&self) -> &[Entry] {
        &self.live
    }
}

impl Entries {
    /// About how much memory they take.
    pub(crate) fn weight(&self) -> usize {
        self.live.iter().chain(&self.deleted).map(Entry::weight).sum()
    }
}

impl Kind {
    /// The number in a manifest's `content` field.
    pub(crate) fn content(self) -> i32 {
        match self {
            Self::Data => 0,
            Self::PositionDeletes | Self::DeletionVector => 1,
            Self::EqualityDeletes => 2,
        }
    }
}

impl Entry {
    /// A file that no manifest lists yet.
    pub(crate) fn new(
        kind: Kind,
        format: DataFileFormat,
        path: &str,
        rows: u64,
        size: u64,
        partition: Box<[Option<Single>]>,
    ) -> Self {
        Self {
            status: ManifestStatus::Added,
            ordinal: 0,
            kind,
            format,
            path: path.into(),
            rows,
            size,
            partition,
            metrics: ColumnMetrics::new(&BTreeMap::new()),
            key_metadata: None,
            split_offsets: None,
            equality_ids: None,
            sort_order_id: None,
            referenced_data_file: None,
            content_offset: None,
            content_size: None,
            snapshot: None,
            sequence: None,
            file_sequence: None,
            first_row_id: None,
            inheriting_rows_before: 0,
        }
    }

    /// The snapshot that added the file, or removed it.
    pub(crate) fn snapshot(&self, listed: &ManifestFile) -> i64 {
        self.snapshot.unwrap_or(listed.added_snapshot_id)
    }

    /// The data sequence number, which decides what deletes apply.
    pub(crate) fn sequence(&self, listed: &ManifestFile) -> i64 {
        self.sequence.unwrap_or(listed.sequence_number)
    }

    /// Writers from before this field existed left it out of the entries that they carried over.
    pub(crate) fn file_sequence(&self, listed: &ManifestFile) -> Option<i64> {
        let inherits = self.status == ManifestStatus::Added || listed.sequence_number == 0;
        self.file_sequence.or(inherits.then_some(listed.sequence_number))
    }

    pub(crate) fn first_row_id(&self, listed: &ManifestFile) -> Option<i64> {
        let inherited = || listed.first_row_id?.checked_add(self.inheriting_rows_before)?.try_into().ok();
        self.first_row_id.or_else(|| inherited().filter(|_| self.status != ManifestStatus::Deleted))
    }

    /// The one data file that these position deletes, or this vector, are known to be for.
    pub(crate) fn target(&self) -> Option<&str> {
        self.referenced_data_file.as_deref().or_else(|| {
            let paths = self.metrics.get(metrics::DELETED_PATH_ID).filter(|_| self.kind == Kind::PositionDeletes)?;
            str::from_utf8(paths.lower.filter(|_| paths.lower == paths.upper)?).ok()
        })
    }

    fn weight(&self) -> usize {
        let partition = self.partition.iter().flatten().map(|bytes| bytes.len().max(8)).sum::<usize>();
        let texts = self.path.len() + self.referenced_data_file.as_deref().map_or(0, str::len);
        let lists = size_of_val(&*self.partition) + self.split_offsets.as_deref().map_or(0, size_of_val);
        size_of::<Self>() + partition + texts + lists + self.metrics.weight()
    }
}

pub(crate) fn parse(manifest: &[u8]) -> Result<Entries, Cause> {
    let mut rest = manifest.strip_prefix(MAGIC).ok_or("it is not an Avro file")?;
    let header_type = Schema::map(Schema::Bytes);
    let Avro::Map(mut header) = from_avro_datum(&header_type, &mut rest, None)? else {
        return Err("it has no header".into());
    };
    simplify_schema(&mut header)?;
    let header = to_avro_datum(&header_type, Avro::Map(header))?;
    let (mut live, mut deleted, mut inheriting_rows) = (Vec::new(), Vec::new(), 0_u64);
    for (ordinal, record) in Reader::new(MAGIC.chain(header.as_slice()).chain(rest))?.enumerate() {
        let entry = entry(&record?, ordinal, inheriting_rows)?;
        if entry.status == ManifestStatus::Deleted {
            deleted.push(entry);
        } else {
            inheriting_rows = inheriting_rows.saturating_add(entry.first_row_id.map_or(entry.rows, |_| 0));
            live.push(entry);
        }
    }
    Ok(Entries { live: live.into(), deleted: deleted.into() })
}

/// Leaves the partition's fields only their places and physical types. The Avro reader rejects some of the names and
/// misreads one of the logical types that Iceberg's writers use.
fn simplify_schema(header: &mut HashMap<String, Avro>) -> Result<(), Cause> {
    fn type_of<'a>(record: &'a mut Json, name: &str) -> Option<&'a mut Json> {
        record.get_mut("fields")?.as_array_mut()?.iter_mut().find(|field| field["name"] == name)?.get_mut("type")
    }
    let Some(Avro::Bytes(text)) = header.get_mut("avro.schema") else { return Err("it has no schema".into()) };
    let mut schema: Json = serde_json::from_slice(text)?;
    let partition = type_of(&mut schema, "data_file").and_then(|file| type_of(file, "partition"));
    let fields = partition.and_then(|partition| partition.get_mut("fields")?.as_array_mut());
    for (place, field) in fields.into_iter().flatten().filter_map(Json::as_object_mut).enumerate() {
        field.insert("name".to_owned(), format!("p{place}").into());
        let types = match field.get_mut("type") {
            Some(Json::Array(union)) => union.iter_mut().collect(),
            only => Vec::from_iter(only),
        };
        types.into_iter().filter_map(Json::as_object_mut).for_each(|ty| _ = ty.remove("logicalType"));
    }
    *text = serde_json::to_vec(&schema)?;
    Ok(())
}

fn entry(record: &Avro, ordinal: usize, inheriting_rows_before: u64) -> Result<Entry, Cause> {
    let file = field(record, "data_file").ok_or("an entry has no data_file")?;
    let required_text = |name| text(file, name).ok_or_else(|| format!("an entry has no {name}"));
    let format = required_text("file_format")?.parse().map_err(|cause: iceberg::Error| cause.message().to_owned())?;
    let kind = match (number(file, "content").unwrap_or(0), format) {
        (0, _) => Kind::Data,
        (1, DataFileFormat::Puffin) => Kind::DeletionVector,
        (1, _) => Kind::PositionDeletes,
        (2, _) => Kind::EqualityDeletes,
        (content, _) => return Err(format!("an entry has the unknown content {content}").into()),
    };
    let partition = match field(file, "partition") {
        Some(Avro::Record(fields)) => fields.iter().map(|(_, value)| present(value).map(single).transpose()).collect(),
        _ => Ok(Box::default()),
    };
    let numbers = |name| list(file, name).map(|items| items.iter().filter_map(integer));
    Ok(Entry {
        status: i32::try_from(required_number(record, "status")?)?.try_into()?,
        ordinal,
        kind,
        format,
        path: required_text("file_path")?.into(),
        rows: required_number(file, "record_count")?.try_into().map_err(|_| "an entry has a negative record_count")?,
        size: required_number(file, "file_size_in_bytes")?.try_into().map_err(|_| "an entry has a negative size")?,
        partition: partition?,
        metrics: column_metrics(file),
        key_metadata: field(file, "key_metadata").and_then(bytes).map(Box::from),
        split_offsets: numbers("split_offsets").map(Iterator::collect),
        equality_ids: numbers("equality_ids").map(|ids| ids.map(i32::try_from).collect()).transpose()?,
        sort_order_id: number(file, "sort_order_id"),
        referenced_data_file: text(file, "referenced_data_file").map(Box::from),
        content_offset: number(file, "content_offset"),
        content_size: number(file, "content_size_in_bytes"),
        snapshot: number(record, "snapshot_id"),
        sequence: number(record, "sequence_number"),
        file_sequence: number(record, "file_sequence_number"),
        first_row_id: number(file, "first_row_id"),
        inheriting_rows_before,
    })
}

fn column_metrics<'a>(file: &'a Avro) -> ColumnMetrics {
    let mut columns: BTreeMap<i32, Metrics<'a>> = BTreeMap::new();
    let mut read = |name, set: fn(&mut Metrics<'a>, &'a Avro)| {
        for pair in list(file, name).unwrap_or_default() {
            if let (Some(Avro::Int(id)), Some(value)) = (field(pair, "key"), field(pair, "value")) {
                set(columns.entry(*id).or_default(), value);
            }
        }
    };
    fn count(value: &Avro) -> Option<u64> {
        integer(value)?.try_into().ok()
    }
    read("column_sizes", |metrics, value| metrics.size = count(value));
    read("value_counts", |metrics, value| metrics.values = count(value));
    read("null_value_counts", |metrics, value| metrics.nulls = count(value));
    read("nan_value_counts", |metrics, value| metrics.nans = count(value));
    read("lower_bounds", |metrics, value| metrics.lower = bytes(value));
    read("upper_bounds", |metrics, value| metrics.upper = bytes(value));
    ColumnMetrics::new(&columns)
}

fn single(value: &Avro) -> Result<Single, Cause> {
    Ok(match value {
        Avro::Boolean(flag) => [u8::from(*flag)].into(),
        Avro::Int(number) => number.to_le_bytes().into(),
        Avro::Long(number) => number.to_le_bytes().into(),
        Avro::Float(number) => number.to_le_bytes().into(),
        Avro::Double(number) => number.to_le_bytes().into(),
        Avro::String(text) => text.as_bytes().into(),
        Avro::Bytes(bytes) | Avro::Fixed(_, bytes) => bytes.as_slice().into(),
        _ => return Err("a partition's value is not a scalar".into()),
    })
}

fn present(value: &Avro) -> Option<&Avro> {
    match value {
        Avro::Union(_, inner) => present(inner),
        Avro::Null => None,
        _ => Some(value),
    }
}

fn field<'a>(record: &'a Avro, name: &str) -> Option<&'a Avro> {
    let Avro::Record(fields) = record else { return None };
    present(&fields.iter().find(|(other, _)| other == name)?.1)
}

fn integer(value: &Avro) -> Option<i64> {
    match value {
        Avro::Int(number) => Some((*number).into()),
        Avro::Long(number) => Some(*number),
        _ => None,
    }
}

fn number(record: &Avro, name: &str) -> Option<i64> {
    integer(field(record, name)?)
}

fn required_number(record: &Avro, name: &str) -> Result<i64, String> {
    number(record, name).ok_or_else(|| format!("an entry has no {name}"))
}

fn bytes(value: &Avro) -> Option<&[u8]> {
    if let Avro::Bytes(bytes) = value { Some(bytes) } else { None }
}

fn text<'a>(record: &'a Avro, name: &str) -> Option<&'a str> {
    if let Avro::String(text) = field(record, name)? { Some(text) } else { None }
}

fn list<'a>(record: &'a Avro, name: &str) -> Option<&'a [Avro]> {
    if let Avro::Array(items) = field(record, name)? { Some(items) } else { None }
}

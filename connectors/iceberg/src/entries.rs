//! The live entries of a manifest, in a compact form.
//!
//! The `iceberg` crate's reader is not used. It finds partition values by name, so it reads NULL for any whose name
//! Avro escapes, and it fails on UUID partitions.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;

use apache_avro::types::Value as Avro;
use apache_avro::{Reader, Schema, from_avro_datum, to_avro_datum};
use serde_json::Value as Json;

const MAGIC: &[u8] = b"Obj\x01";
const STATUS_DELETED: i64 = 2;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A value in Iceberg's binary form for single values, whose meaning depends on the column's type.
pub(crate) type Single = Box<[u8]>;

pub(crate) struct Entry {
    pub(crate) kind: Kind,
    pub(crate) path: Box<str>,
    pub(crate) rows: u64,
    pub(crate) size: u64,
    /// The snapshot that added the file, unless it is the one that added the manifest.
    pub(crate) snapshot: Option<i64>,
    pub(crate) encrypted: bool,
    /// One for each field of the manifest's partition spec.
    pub(crate) partition: Box<[Option<Single>]>,
    /// Sorted by field id.
    columns: Box<[(i32, Metrics)]>,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Kind {
    Parquet,
    /// Data in the format of this name.
    OtherData(Box<str>),
    PositionDeletes,
    EqualityDeletes,
    DeletionVector,
}

#[derive(Default)]
pub(crate) struct Metrics {
    pub(crate) nulls: Option<u64>,
    pub(crate) lower: Option<Single>,
    pub(crate) upper: Option<Single>,
}

impl Entry {
    pub(crate) fn metrics(&self, id: i32) -> Option<&Metrics> {
        let place = self.columns.binary_search_by_key(&id, |(id, _)| *id).ok()?;
        Some(&self.columns[place].1)
    }

    /// About how much memory it takes.
    pub(crate) fn weight(&self) -> usize {
        let bounds = self.columns.iter().flat_map(|(_, metrics)| [&metrics.lower, &metrics.upper]);
        let singles: usize = bounds.chain(&self.partition).flatten().map(|bytes| bytes.len().max(8)).sum();
        size_of::<Self>() + self.path.len() + size_of_val(&*self.columns) + size_of_val(&*self.partition) + singles
    }
}

pub(crate) fn parse(manifest: &[u8]) -> Result<Vec<Entry>, Cause> {
    let mut rest = manifest.strip_prefix(MAGIC).ok_or("it is not an Avro file")?;
    let header_type = Schema::map(Schema::Bytes);
    let Avro::Map(mut header) = from_avro_datum(&header_type, &mut rest, None)? else {
        return Err("it has no header".into());
    };
    simplify_schema(&mut header)?;
    let header = to_avro_datum(&header_type, Avro::Map(header))?;
    let mut entries = Vec::new();
    for record in Reader::new(MAGIC.chain(header.as_slice()).chain(rest))? {
        let record = record?;
        if required_number(&record, "status")? != STATUS_DELETED {
            entries.push(entry(&record)?);
        }
    }
    Ok(entries)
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

fn entry(record: &Avro) -> Result<Entry, Cause> {
    let file = field(record, "data_file").ok_or("an entry has no data_file")?;
    let text = |name| match field(file, name) {
        Some(Avro::String(text)) => Ok(text.as_str()),
        _ => Err(format!("an entry has no {name}")),
    };
    let format = text("file_format")?.to_uppercase();
    let kind = match (number(file, "content").unwrap_or(0), format.as_str()) {
        (0, "PARQUET") => Kind::Parquet,
        (0, _) => Kind::OtherData(format.into()),
        (1, "PUFFIN") => Kind::DeletionVector,
        (1, _) => Kind::PositionDeletes,
        (2, _) => Kind::EqualityDeletes,
        (content, _) => return Err(format!("an entry has the unknown content {content}").into()),
    };
    let partition = match field(file, "partition") {
        Some(Avro::Record(fields)) => fields.iter().map(|(_, value)| present(value).map(single).transpose()).collect(),
        _ => Ok(Box::default()),
    };
    Ok(Entry {
        kind,
        path: text("file_path")?.into(),
        rows: required_number(file, "record_count")?.try_into().map_err(|_| "an entry has a negative record_count")?,
        size: required_number(file, "file_size_in_bytes")?.try_into().map_err(|_| "an entry has a negative size")?,
        snapshot: number(record, "snapshot_id"),
        encrypted: matches!(field(file, "key_metadata"), Some(Avro::Bytes(key)) if !key.is_empty()),
        partition: partition?,
        columns: metrics(file),
    })
}

fn metrics(file: &Avro) -> Box<[(i32, Metrics)]> {
    let mut columns: BTreeMap<i32, Metrics> = BTreeMap::new();
    let mut read = |name, set: fn(&mut Metrics, &Avro)| {
        let Some(Avro::Array(pairs)) = field(file, name) else { return };
        for pair in pairs {
            if let (Some(Avro::Int(id)), Some(value)) = (field(pair, "key"), field(pair, "value")) {
                set(columns.entry(*id).or_default(), value);
            }
        }
    };
    read("null_value_counts", |metrics, count| metrics.nulls = integer(count).and_then(|count| count.try_into().ok()));
    read("lower_bounds", |metrics, bound| metrics.lower = single(bound).ok());
    read("upper_bounds", |metrics, bound| metrics.upper = single(bound).ok());
    columns.into_iter().collect()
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

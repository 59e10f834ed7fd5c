//! A table's fields, from the mappings of all its indexes.

mod indexing;

use std::collections::{BTreeMap, HashMap};

use lakegate_types::Type;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

pub(crate) use self::indexing::Indexing;
use self::indexing::Scope;

/// The server's description of one index.
#[derive(Deserialize)]
pub(crate) struct Index {
    mappings: Json,
    /// By their dotted names.
    settings: Json,
}

pub(crate) struct Mapping {
    pub(crate) fields: Vec<Field>,
    /// An index that does not store its documents, if there is one.
    pub(crate) without_source: Option<String>,
    pub(crate) max_terms: usize,
    pub(crate) max_page: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Field {
    /// As `_source` spells it.
    pub(crate) name: String,
    pub(crate) path: String,
    pub(crate) kind: Kind,
    pub(crate) is_array: bool,
    /// Present if searching the index says something sure about the value in `_source`.
    #[serde(skip)]
    pub(crate) indexing: Option<Indexing>,
    /// Why the field cannot be read. Only queries that use it fail.
    #[serde(skip)]
    pub(crate) problem: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Kind {
    Scalar(Scalar),
    Object(Vec<Field>),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Scalar {
    Boolean,
    Byte,
    Short,
    Integer,
    Long,
    UnsignedLong,
    Float,
    Double,
    Text,
    Binary,
    Ip,
    Date { format: String, nanos: bool, english: bool },
    RawJson,
}

/// A field as one index maps it.
struct Definition<'a> {
    scope: &'a Scope<'a>,
    json: &'a Json,
    /// Its part of `_meta.trino`.
    flags: &'a Json,
    /// Whether a plain query reaches it: it is in no `nested` field, and in no object that is not indexed.
    searchable: bool,
}

impl Index {
    fn number(&self, setting: &str) -> Option<usize> {
        self.settings[setting].as_str()?.parse().ok()
    }
}

impl Mapping {
    pub(crate) fn merge(indexes: &BTreeMap<String, Index>) -> Self {
        let scopes: Vec<_> = indexes.iter().map(|(name, index)| Scope::new(name, index)).collect();
        let roots = scopes.iter().map(|scope| {
            let json = &scope.index.mappings;
            let flags = json["_meta"].get("trino").unwrap_or(&json["_meta"]["presto"]);
            Definition { scope, json, flags, searchable: true }
        });
        let least = |setting, default| {
            indexes.values().map(|index| index.number(setting).unwrap_or(default)).min().unwrap_or(default).max(1)
        };
        let without_source = indexes.iter().find(|(_, index)| index.mappings["_source"]["enabled"] == false);
        Self {
            fields: merge_children(&roots.collect::<Vec<_>>(), "", true),
            without_source: without_source.map(|(name, _)| name.clone()),
            max_terms: least("index.max_terms_count", 65_536),
            max_page: least("index.max_result_window", 10_000) as u64,
        }
    }
}

/// `all_mapped` is false if some index may hold the parent in `_source` without mapping it.
fn merge_children(parents: &[Definition<'_>], prefix: &str, all_mapped: bool) -> Vec<Field> {
    let mut children: BTreeMap<&str, Vec<Definition<'_>>> = BTreeMap::new();
    for parent in parents {
        let searchable = parent.searchable && parent.type_name() != "nested" && parent.json["enabled"] != false;
        for (name, json) in parent.json["properties"].as_object().into_iter().flatten() {
            let child = Definition { scope: parent.scope, json, flags: &parent.flags[name], searchable };
            children.entry(name).or_default().push(child);
        }
    }
    let lax = |definitions: &[Definition<'_>]| definitions.iter().filter(|it| it.scope.keeps_unmapped_fields).count();
    let mut fields: Vec<Field> = Vec::new();
    let mut positions = HashMap::new();
    for (name, definitions) in children {
        let all_mapped = all_mapped && lax(&definitions) == lax(parents);
        let Some(field) = merge_field(name, format!("{prefix}{name}"), &definitions, all_mapped) else { continue };
        let position = *positions.entry(name.to_lowercase()).or_insert(fields.len());
        match fields.get_mut(position) {
            Some(first) => {
                let (one, other) = (&first.path, &field.path);
                first.problem = Some(format!(
                    "the fields '{one}' and '{other}' differ only in case. Rename one, or read them from _source"
                ));
            }
            None => fields.push(field),
        }
    }
    fields
}

fn merge_field(name: &str, path: String, definitions: &[Definition<'_>], all_mapped: bool) -> Option<Field> {
    let flagged = |flag: &str| definitions.iter().any(|it| it.flags[flag] == true || it.flags[flag] == "true");
    let (is_array, as_raw_json) = (flagged("isArray"), flagged("asRawJson"));
    let mut field =
        Field { name: name.into(), path, kind: Kind::Scalar(Scalar::RawJson), is_array, indexing: None, problem: None };
    let path = &field.path;
    if as_raw_json {
        field.problem = is_array.then(|| format!("_meta marks '{path}' as both isArray and asRawJson. Keep one"));
        return Some(field);
    }
    let first = definitions.iter().find(|it| it.is_object() || it.scalar().is_some())?;
    let scalar = first.scalar();
    if let Some(other) = definitions.iter().find(|it| it.is_object() != first.is_object() || it.scalar() != scalar) {
        let (one, other) = (first.describe(), other.describe());
        field.problem = Some(format!("the field '{path}' is {one} but {other}. Query indexes that agree on it"));
    }
    if let Some(scalar) = scalar {
        field.indexing = Indexing::shared(path, definitions).filter(|_| all_mapped && !is_array);
        field.kind = Kind::Scalar(scalar);
    } else {
        let children = merge_children(definitions, &format!("{path}."), all_mapped && !is_array);
        field.problem = field.problem.or_else(|| children.iter().find_map(|child| child.problem.clone()));
        if children.is_empty() {
            return None;
        }
        field.kind = Kind::Object(children);
    }
    Some(field)
}

impl Definition<'_> {
    fn type_name(&self) -> &str {
        self.json["type"].as_str().unwrap_or("object")
    }

    fn is_object(&self) -> bool {
        matches!(self.type_name(), "object" | "nested")
    }

    fn scalar(&self) -> Option<Scalar> {
        Some(match self.type_name() {
            "boolean" => Scalar::Boolean,
            "byte" => Scalar::Byte,
            "short" => Scalar::Short,
            "integer" => Scalar::Integer,
            "long" => Scalar::Long,
            "unsigned_long" => Scalar::UnsignedLong,
            "float" => Scalar::Float,
            "double" | "scaled_float" => Scalar::Double,
            "keyword" | "text" => Scalar::Text,
            "binary" => Scalar::Binary,
            "ip" => Scalar::Ip,
            name @ ("date" | "date_nanos") => Scalar::Date {
                format: self.json["format"].as_str().unwrap_or("strict_date_optional_time||epoch_millis").into(),
                nanos: name == "date_nanos",
                english: self.json["locale"].as_str().is_none_or(|tag| tag.is_empty() || tag.starts_with("en")),
            },
            _ => return None,
        })
    }

    fn describe(&self) -> String {
        let format = self.json["format"].as_str().map(|format| format!(" ({format})")).unwrap_or_default();
        format!("{}{format} in index '{}'", self.type_name(), self.scope.name)
    }
}

impl Field {
    pub(crate) fn ty(&self) -> Type {
        let element = match &self.kind {
            Kind::Scalar(scalar) => scalar.ty(),
            Kind::Object(fields) => Type::named_row(fields.iter().map(|field| (&field.name, field.ty()))),
        };
        if self.is_array { Type::array(element) } else { element }
    }
}

impl Scalar {
    pub(crate) fn ty(&self) -> Type {
        match self {
            Self::Boolean => Type::Boolean,
            Self::Byte => Type::Tinyint,
            Self::Short => Type::Smallint,
            Self::Integer => Type::Integer,
            Self::Long => Type::Bigint,
            Self::UnsignedLong => Type::decimal(20, 0),
            Self::Float => Type::Real,
            Self::Double => Type::Double,
            Self::Text | Self::RawJson => Type::VARCHAR,
            Self::Binary => Type::Varbinary,
            Self::Ip => Type::IpAddress,
            Self::Date { nanos, .. } => Type::Timestamp(if *nanos { 9 } else { 3 }),
        }
    }
}

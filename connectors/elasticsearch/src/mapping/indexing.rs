//! How what an index holds for a field may differ from the value in `_source`.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::{Definition, Index};

/// The `ignore_above` of Elasticsearch's `logsdb` indexes, which their mappings do not show.
const LOGSDB_IGNORE_ABOVE: usize = 8191;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Indexing {
    /// The field to search.
    pub(crate) path: String,
    /// Set if `path` is a keyword sub-field of this text field. Documents older than the sub-field lack it.
    pub(crate) parent: Option<String>,
    /// Longer values, in UTF-16 units, are not indexed.
    pub(crate) ignore_above: Option<usize>,
    /// What is indexed in place of an explicit null.
    pub(crate) null_value: Option<Json>,
    pub(crate) normalized: bool,
}

/// What holds for a whole index.
pub(super) struct Scope<'a> {
    pub(super) name: &'a str,
    pub(super) index: &'a Index,
    pub(super) keeps_unmapped_fields: bool,
    /// The fields that also index other fields' values.
    copy_targets: HashSet<&'a str>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(name: &'a str, index: &'a Index) -> Self {
        let mut scope = Self { name, index, keeps_unmapped_fields: false, copy_targets: HashSet::new() };
        let mut unseen = vec![&index.mappings];
        while let Some(field) = unseen.pop() {
            let maps_new_fields = field["dynamic"].as_str().is_none_or(|mode| matches!(mode, "true" | "strict"));
            scope.keeps_unmapped_fields |= !maps_new_fields || field["enabled"] == false;
            scope.copy_targets.extend(field["copy_to"].as_array().into_iter().flatten().filter_map(Json::as_str));
            unseen.extend(field["properties"].as_object().into_iter().flat_map(|children| children.values()));
        }
        scope
    }

    /// Whether the field's indexed values come from its own value in `_source`, and from nothing else.
    fn indexes_source(&self, path: &str) -> bool {
        let mappings = &self.index.mappings;
        let is_pruned = ["includes", "excludes"].iter().any(|list| mappings["_source"][list].get(0).is_some());
        let is_shadowed = ["runtime", "derived"].iter().any(|section| mappings[section].get(path).is_some());
        !is_pruned && !is_shadowed && !self.copy_targets.contains(path)
    }

    fn default_ignore_above(&self) -> Option<usize> {
        let of_mode = (self.index.settings["index.mode"] == "logsdb").then_some(LOGSDB_IGNORE_ABOVE);
        self.index.number("index.mapping.ignore_above").or(of_mode)
    }
}

impl Indexing {
    /// The way in which all of `definitions` index the field, if there is one.
    pub(super) fn shared(path: &str, definitions: &[Definition<'_>]) -> Option<Self> {
        let mut all = definitions.iter().map(|definition| Self::of(path, definition));
        let first = all.next()??;
        all.all(|other| other.as_ref() == Some(&first)).then_some(first)
    }

    fn of(path: &str, definition: &Definition<'_>) -> Option<Self> {
        let Definition { scope, json, searchable, .. } = *definition;
        if !searchable || !scope.indexes_source(path) || json["index"] == false {
            return None;
        }
        match definition.type_name() {
            "scaled_float" | "binary" => None,
            "text" => {
                let mut keywords = json["fields"].as_object()?.iter().filter(|(_, sub)| sub["type"] == "keyword");
                let keyword = keywords.find_map(|(name, sub)| Self::direct(format!("{path}.{name}"), sub, scope))?;
                Some(Self { parent: Some(path.into()), ..keyword })
            }
            _ => Self::direct(path.into(), json, scope),
        }
    }

    fn direct(path: String, json: &Json, scope: &Scope<'_>) -> Option<Self> {
        let own_limit = json["ignore_above"].as_u64().and_then(|limit| limit.try_into().ok());
        (json["index"] != false && json.get("script").is_none()).then(|| Self {
            path,
            parent: None,
            ignore_above: own_limit.or(scope.default_ignore_above()).filter(|_| json["type"] == "keyword"),
            null_value: json.get("null_value").filter(|value| !value.is_null()).cloned(),
            normalized: json["normalizer"].is_string(),
        })
    }
}

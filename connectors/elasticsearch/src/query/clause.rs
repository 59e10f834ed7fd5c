//! Pieces of Query DSL, and their boolean algebra.

use serde_json::{Value as Json, json};

#[derive(Clone)]
pub(crate) struct Clause {
    pub(crate) json: Json,
    /// Otherwise it matches a superset of the rows that it stands for.
    pub(crate) exact: bool,
    /// Whether it holds a user's own query. Only those add to `_score`.
    scored: bool,
    /// How many leaf queries it holds.
    pub(super) size: usize,
}

impl Clause {
    pub(super) fn leaf(json: Json) -> Self {
        Self { json, exact: true, scored: false, size: 1 }
    }

    pub(crate) fn from_user(json: Json) -> Self {
        Self { scored: true, ..Self::leaf(json) }
    }

    pub(super) fn exists(path: &str) -> Self {
        Self::leaf(json!({"exists": {"field": path}}))
    }

    pub(super) fn inexact(self) -> Self {
        Self { exact: false, ..self }
    }

    /// The documents that it does not match. Callers negate only exact clauses.
    pub(super) fn not(self) -> Self {
        Self { json: bool_query([("must_not", vec![self.json].into())]), scored: false, ..self }
    }

    pub(super) fn all(clauses: Vec<Self>) -> Self {
        match <[Self; 1]>::try_from(clauses) {
            Ok([only]) => only,
            Err(clauses) => Self::root(clauses),
        }
    }

    /// A conjunction whose score is that of the users' queries in it.
    pub(crate) fn root(mut clauses: Vec<Self>) -> Self {
        if clauses.is_empty() {
            clauses.push(Self::leaf(json!({"match_all": {}})));
        }
        Self::combine(clauses, |clauses| {
            let (scored, plain): (Vec<_>, Vec<_>) = clauses.into_iter().partition(|clause| clause.scored);
            let lists = [("must", scored), ("filter", plain)].into_iter().filter(|(_, list)| !list.is_empty());
            bool_query(lists.map(|(occurrence, list)| (occurrence, list.into_iter().map(|it| it.json).collect())))
        })
    }

    pub(crate) fn any(clauses: Vec<Self>) -> Self {
        match <[Self; 1]>::try_from(clauses) {
            Ok([only]) => only,
            Err(none) if none.is_empty() => Self::leaf(json!({"match_none": {}})),
            Err(clauses) => Self::combine(clauses, |clauses| {
                let scored = clauses.iter().any(|clause| clause.scored);
                let options =
                    clauses.into_iter().map(|it| if scored && !it.scored { Self::root(vec![it]) } else { it });
                bool_query([("should", options.map(|it| it.json).collect()), ("minimum_should_match", 1.into())])
            }),
        }
    }

    fn combine(clauses: Vec<Self>, build: fn(Vec<Self>) -> Json) -> Self {
        Self {
            exact: clauses.iter().all(|clause| clause.exact),
            scored: clauses.iter().any(|clause| clause.scored),
            size: clauses.iter().map(|clause| clause.size).sum(),
            json: build(clauses),
        }
    }
}

fn bool_query(entries: impl IntoIterator<Item = (&'static str, Json)>) -> Json {
    Json::from_iter([("bool", Json::from_iter(entries))])
}

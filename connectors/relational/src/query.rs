//! Remote statements, in which values are never part of the text.

use std::fmt;

use lakegate_types::{Result, Type, Value, text};
use serde::{Deserialize, Serialize};

const DESCRIBED_PARAMETERS: usize = 20;
const DESCRIBED_CHARACTERS: usize = 4000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Literal {
    pub ty: Type,
    pub value: Value,
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::write_literal(f, &self.ty, &self.value)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Query {
    pub sql: String,
    pub parameters: Vec<Literal>,
    /// The name and type of each result column to decode. `None` stands for all of them, as text.
    pub(crate) columns: Option<Vec<(String, Type)>>,
    /// How many of the last columns are decoded only to fail on a bad value.
    pub(crate) checked: usize,
    /// How many of the columns before those are NULL unless arithmetic has overflowed.
    pub(crate) signals: usize,
}

impl Query {
    pub fn of_text(sql: impl Into<String>, parameters: &[&str]) -> Self {
        let parameters = parameters.iter().map(|text| Literal { ty: Type::VARCHAR, value: Value::text(*text) });
        Self { sql: sql.into(), parameters: parameters.collect(), columns: None, checked: 0, signals: 0 }
    }
}

/// Lines for `EXPLAIN`.
pub(crate) fn describe(query: Result<Query>) -> Vec<String> {
    let Query { mut sql, parameters, .. } = match query {
        Ok(query) => query,
        Err(error) => return vec![error.to_string()],
    };
    if let Some((end, _)) = sql.char_indices().nth(DESCRIBED_CHARACTERS) {
        sql.replace_range(end.., " ...");
    }
    let mut lines = vec![format!("remote query: {sql}")];
    if !parameters.is_empty() {
        let shown: Vec<_> = parameters.iter().take(DESCRIBED_PARAMETERS).map(ToString::to_string).collect();
        let more = if parameters.len() > shown.len() { ", ..." } else { "" };
        lines.push(format!("parameters: {}{more}", shown.join(", ")));
    }
    lines
}

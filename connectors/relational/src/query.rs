//! Remote statements, in which values are never part of the text.

use std::fmt;

use lakegate_types::{Type, Value, text};
use serde::{Deserialize, Serialize};

use crate::Dialect;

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

#[derive(Serialize, Deserialize)]
pub struct Query {
    pub sql: String,
    pub parameters: Vec<Literal>,
    /// The name and type of each result column to decode. `None` stands for all of them, as text.
    pub(crate) columns: Option<Vec<(String, Type)>>,
    /// How many of the last columns are decoded only to fail on a bad value.
    pub(crate) checked: usize,
}

impl Query {
    pub(crate) fn of_text(sql: impl Into<String>, parameters: &[&str]) -> Self {
        let parameters = parameters.iter().map(|text| Literal { ty: Type::VARCHAR, value: Value::text(*text) });
        Self { sql: sql.into(), parameters: parameters.collect(), columns: None, checked: 0 }
    }
}

/// A stretch of a statement, whose parameters have no numbers yet.
#[derive(Default)]
pub(crate) struct Sql {
    text: String,
    /// Each with its place in `text`.
    parameters: Vec<(usize, Literal)>,
}

impl Sql {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), parameters: Vec::new() }
    }

    pub(crate) fn text(mut self, text: &str) -> Self {
        self.text.push_str(text);
        self
    }

    pub(crate) fn parameter(mut self, literal: Literal) -> Self {
        self.parameters.push((self.text.len(), literal));
        self
    }

    pub(crate) fn append(mut self, more: Self) -> Self {
        let start = self.text.len();
        self.parameters.extend(more.parameters.into_iter().map(|(place, literal)| (start + place, literal)));
        self.text(&more.text)
    }

    pub(crate) fn join(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        parts.into_iter().reduce(|joined, part| joined.text(separator).append(part)).unwrap_or_default()
    }

    pub(crate) fn parenthesized(self) -> Self {
        Self::new("(").append(self).text(")")
    }

    pub(crate) fn parameter_count(&self) -> usize {
        self.parameters.len()
    }

    pub(crate) fn finish(self, dialect: &dyn Dialect) -> (String, Vec<Literal>) {
        let (mut sql, mut written) = (String::new(), 0);
        for (index, (place, _)) in self.parameters.iter().enumerate() {
            sql.push_str(&self.text[written..*place]);
            sql.push_str(&dialect.placeholder(index + 1));
            written = *place;
        }
        sql.push_str(&self.text[written..]);
        (sql, self.parameters.into_iter().map(|(_, literal)| literal).collect())
    }
}

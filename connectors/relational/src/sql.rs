//! Stretches of remote SQL, whose values are parameters that have no numbers yet.

use crate::{Dialect, Literal, VALUE};

#[derive(Default, Clone)]
pub(crate) struct Sql {
    text: String,
    /// Each with its place in `text`.
    parameters: Vec<(usize, Literal)>,
}

/// Strings texts and [`Sql`]s together.
macro_rules! sql {
    ($($part:expr),+ $(,)?) => { $crate::sql::Sql::default()$(.append($part.into()))+ };
}
pub(crate) use sql;

impl From<&str> for Sql {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Sql {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&Self> for Sql {
    fn from(sql: &Self) -> Self {
        sql.clone()
    }
}

impl From<Literal> for Sql {
    fn from(literal: Literal) -> Self {
        Self { text: String::new(), parameters: vec![(0, literal)] }
    }
}

impl Sql {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), parameters: Vec::new() }
    }

    pub(crate) fn text(mut self, text: &str) -> Self {
        self.text.push_str(text);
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
        sql!("(", self, ")")
    }

    /// `template`, with this for each [`VALUE`] in it.
    pub(crate) fn within(&self, template: &str) -> Self {
        let pieces = template.split(VALUE).map(Self::new);
        pieces.reduce(|filled, piece| sql!(filled, self, piece)).unwrap_or_default()
    }

    pub(crate) fn length(&self) -> usize {
        self.text.len()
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

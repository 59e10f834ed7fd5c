//! The verdict on one statement.

use std::time::Duration;

use serde::Serialize;

use crate::answer::{Failure, QueryError};

/// Texts from a server are cut to this many characters.
const LONGEST_TEXT: usize = 1000;
/// A shorter secret is hidden only where it stands in quotes, since other words would hold it too.
const SHORTEST_BARE_SECRET: usize = 4;

/// The gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Status {
    Different,
    Refused,
    TimedOut,
    NonDeterministic,
    Skipped,
    /// Both sides fail, with one error name.
    SameError,
    Accepted,
    Match,
}

impl Status {
    pub(crate) fn fails(self) -> bool {
        self <= Self::TimedOut
    }

    /// Whether nothing needs a second look.
    pub(crate) fn is_clean(self) -> bool {
        self >= Self::Accepted
    }

    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Different => "different",
            Self::Refused => "refused",
            Self::TimedOut => "timed out",
            Self::NonDeterministic => "non-deterministic",
            Self::Skipped => "skipped",
            Self::SameError => "same error",
            Self::Accepted => "accepted",
            Self::Match => "match",
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Outcome {
    pub(crate) file: String,
    /// That of the error, if it has one, and otherwise the statement's first.
    pub(crate) line: usize,
    pub(crate) sql: String,
    pub(crate) status: Status,
    /// Shared by the statements that have one problem.
    pub(crate) cause: String,
    pub(crate) detail: String,
    /// The columns, rows or error in which the sides differ.
    pub(crate) reference: Vec<String>,
    pub(crate) server: Vec<String>,
    pub(crate) reference_seconds: Option<f64>,
    pub(crate) server_seconds: Option<f64>,
    /// Only for a query that ran on both sides and matched.
    pub(crate) speedup: Option<f64>,
    /// Where in the statement the error is, from 1.
    #[serde(skip)]
    pub(crate) error_line: Option<usize>,
}

impl Outcome {
    pub(crate) fn new(status: Status, cause: impl Into<String>) -> Self {
        Self {
            file: String::new(),
            line: 0,
            sql: String::new(),
            status,
            cause: cause.into(),
            detail: String::new(),
            reference: Vec::new(),
            server: Vec::new(),
            reference_seconds: None,
            server_seconds: None,
            speedup: None,
            error_line: None,
        }
    }

    pub(crate) fn of_error(status: Status, error: QueryError) -> Self {
        Self { error_line: error.line, ..Self::new(status, error.name).detail(error.message) }
    }

    /// The outcome of a statement that fails on the server alone.
    pub(crate) fn of_failure(failure: Failure) -> Self {
        match failure {
            Failure::Error(error) => Self::of_error(Status::Refused, error),
            Failure::TimedOut => Self::new(Status::TimedOut, "No answer from the server within --timeout"),
        }
    }

    pub(crate) fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    pub(crate) fn sides<T: ToString>(self, reference: &[T], server: &[T]) -> Self {
        let texts = |side: &[T]| side.iter().map(T::to_string).collect();
        Self { reference: texts(reference), server: texts(server), ..self }
    }

    pub(crate) fn timed(self, reference: Option<Duration>, server: Option<Duration>, is_query: bool) -> Self {
        let [reference_seconds, server_seconds] = [reference, server].map(|time| Some(time?.as_secs_f64()));
        let times = reference_seconds.zip(server_seconds).filter(|_| is_query && self.status == Status::Match);
        Self { reference_seconds, server_seconds, speedup: times.map(|(reference, server)| reference / server), ..self }
    }

    /// Hides `passwords` and the `quoted` secrets of a statement, and then shortens what the servers said.
    pub(crate) fn conceal(&mut self, passwords: &[&str], quoted: &[String]) {
        let bare =
            quoted.iter().map(|text| text.trim_matches(['\'', '"'])).filter(|text| text.len() >= SHORTEST_BARE_SECRET);
        let mut secrets: Vec<_> = quoted.iter().map(|text| (text.as_str(), "'***'")).collect();
        secrets.extend(bare.chain(passwords.iter().copied()).map(|text| (text, "***")));
        secrets.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
        let hide = |text: &str| secrets.iter().fold(text.to_owned(), |text, (secret, mask)| text.replace(secret, mask));
        self.sql = hide(&self.sql);
        for text in self.reference.iter_mut().chain(&mut self.server).chain([&mut self.detail]) {
            *text = shortened(&hide(text), LONGEST_TEXT);
        }
    }
}

pub(crate) fn shortened(text: &str, most: usize) -> String {
    let mut characters = text.chars();
    let head: String = characters.by_ref().take(most).collect();
    if characters.next().is_some() { head + "…" } else { head }
}

//! Recorded cases: on each line, a statement with the answer that Trino gave.

use std::io;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Case, Script};
use crate::answer::{Answer, Column, Failure, QueryError, Rows};
use crate::session::Session;
use crate::{Options, Result, Stop};

#[derive(Deserialize)]
pub(crate) struct Record {
    sql: String,
    /// Statements that run first, in the same session.
    #[serde(default)]
    pub(crate) setup: Vec<String>,
    pub(crate) ordered: Option<bool>,
    columns: Option<Vec<Column>>,
    #[serde(default)]
    rows: Vec<Box<RawValue>>,
    pub(crate) error: Option<String>,
    #[serde(default)]
    message: String,
}

impl Record {
    pub(crate) fn answer(&self) -> io::Result<Answer> {
        let result = match self.error.clone() {
            Some(name) => Err(Failure::Error(QueryError { name, message: self.message.clone(), line: None })),
            None => {
                let mut rows = Rows::new(self.columns.clone().unwrap_or_default());
                rows.append(&self.rows)?;
                Ok(rows)
            }
        };
        Ok(Answer { result, time: None })
    }
}

/// The session in which cases are recorded, apart from what the options say.
pub(super) fn session(given: &Session, options: &Options) -> Session {
    let user = options.user.clone().unwrap_or_else(|| "conform".into());
    let mut session = Session { user, interactive: false, ..given.clone() };
    if session.catalog.is_none() {
        (session.catalog, session.schema) = (Some("tpch".into()), Some("tiny".into()));
    }
    session
}

pub(super) fn read(file: &str, text: &str, session: &Session) -> Result<Vec<Script>> {
    let script = |(line, text): (usize, &str)| {
        let fault = |why: String| Stop::Fault(format!("{file}:{line}: not a recorded case: {why}"));
        let mut record: Record = serde_json::from_str(text).map_err(|error| fault(error.to_string()))?;
        if record.columns.is_none() && record.error.is_none() {
            return Err(fault("it has neither `columns` nor `error`".into()));
        }
        let case = Case { line, sql: std::mem::take(&mut record.sql), record: Some(record) };
        Ok(Script { file: file.to_owned(), session: session.clone(), cases: vec![case] })
    };
    (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty()).map(script).collect()
}

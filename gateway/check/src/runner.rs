//! Decides what is sent to which server for each statement.

use std::collections::HashSet;

use lakegate_syntax::ast::{DefinitionKind, Statement, TableContents};

use crate::answer::{Failure, QueryError};
use crate::client::Server;
use crate::input::{Case, Record, Script};
use crate::judge::Judge;
use crate::outcome::{Outcome, Status};
use crate::session::Session;
use crate::sql::{self, Effect, Ordering, Parsed};
use crate::{Options, Result};

// Each of these makes a server look at the statement on the next line without running it. The parentheses keep a
// leading `ANALYZE` from joining the `EXPLAIN`.
const PARSE: &str = "PREPARE lakegate_check FROM\n";
const VALIDATE: &str = "EXPLAIN (TYPE VALIDATE)\n";
const PLAN: &str = "EXPLAIN (TYPE DISTRIBUTED)\n";

pub(crate) struct Runner<'a> {
    options: &'a Options,
    server: &'a Server,
    pub(crate) reference: Option<&'a Server>,
    passwords: Vec<&'a str>,
}

/// What a script's statements leave to its later ones.
struct State {
    server: Session,
    reference: Session,
    /// The names in the definitions that were not run.
    undefined: HashSet<String>,
}

/// Where the right answer comes from.
#[derive(Clone, Copy)]
enum Truth<'a> {
    Reference(&'a Server),
    Record(&'a Record),
}

impl<'a> Runner<'a> {
    pub(crate) fn new(options: &'a Options, server: &'a Server, reference: Option<&'a Server>) -> Self {
        let passwords = reference.into_iter().chain([server]).filter_map(|side| side.password.as_deref()).collect();
        Self { options, server, reference: reference.filter(|_| !options.analyze), passwords }
    }

    pub(crate) fn run(&self, script: &Script, report: &mut dyn FnMut(Outcome)) -> Result<()> {
        let session = || script.session.clone();
        let mut state = State { server: session(), reference: session(), undefined: HashSet::new() };
        // An error about one statement may quote an earlier one, such as the text of a `PREPARE`.
        let mut secrets: Vec<_> = script.session.prepared.values().flat_map(|text| sql::secrets(text)).collect();
        for case in &script.cases {
            let mut outcome = self.case(case, &mut state)?;
            let within = outcome.error_line.filter(|_| case.record.is_none()).map_or(0, |line| line.saturating_sub(1));
            (outcome.file, outcome.sql) = (script.file.clone(), case.sql.clone());
            outcome.line = case.line.saturating_add(within);
            let earlier = secrets.len();
            secrets.extend(sql::secrets(&case.sql));
            outcome.conceal(&self.passwords, &secrets);
            if state.server.prepared.is_empty() {
                secrets.truncate(earlier);
            }
            report(outcome);
        }
        for (side, mut session) in [(Some(self.server), state.server), (self.reference, state.reference)] {
            if let Some(side) = side.filter(|_| session.transaction.is_some()) {
                side.run("ROLLBACK", &mut session)?;
            }
        }
        Ok(())
    }

    fn case(&self, case: &Case, state: &mut State) -> Result<Outcome> {
        let record = case.record.as_ref().filter(|_| !self.options.analyze);
        let truth = self.reference.map(Truth::Reference).or(record.map(Truth::Record));
        for setup in case.record.iter().flat_map(|record| &record.setup) {
            let parsed = parse(setup, state);
            if parsed.effect > Effect::Describe && !(truth.is_some() && self.may_run(parsed.effect)) {
                return Ok(Outcome::new(Status::Skipped, "Its setup was not run"));
            }
            if let Some(reference) = self.reference {
                reference.run(setup, &mut state.reference)?;
            }
            if let Err(failure) = self.server.run(setup, &mut state.server)?.result {
                let outcome = Outcome::of_failure(failure);
                let detail = format!("In its setup: {}", outcome.detail);
                return Ok(outcome.detail(detail));
            }
        }
        let parsed = parse(&case.sql, state);
        match truth {
            Some(truth) if self.may_run(parsed.effect) => self.compare(&case.sql, &parsed, truth, state),
            Some(truth) => self.withhold(&case.sql, &parsed, truth, state),
            None => self.analyze(&case.sql, &parsed, state),
        }
    }

    fn may_run(&self, effect: Effect) -> bool {
        effect <= Effect::Read || self.options.allow_writes
    }

    fn compare(&self, sql: &str, parsed: &Parsed, truth: Truth<'_>, state: &mut State) -> Result<Outcome> {
        let ordering = parsed.statement.as_ref().and_then(Ordering::of);
        let is_ordered = ordering.as_ref().is_some_and(Ordering::is_ordered);
        let (wanted, is_ordered) = match truth {
            Truth::Reference(reference) => (reference.run(sql, &mut state.reference)?, is_ordered),
            Truth::Record(record) => (record.answer()?, record.ordered.unwrap_or(is_ordered)),
        };
        let got = self.server.run(sql, &mut state.server)?;
        let repeatable = matches!(parsed.effect, Effect::Describe | Effect::Read);
        let reference = self.reference.filter(|_| repeatable).map(|reference| (reference, &state.reference));
        let is_query = ordering.is_some();
        let judge = Judge { sql, parsed, ordering, is_ordered, reference };
        Ok(judge.answers(wanted.result, got.result)?.timed(wanted.time, got.time, is_query))
    }

    /// Analyses a statement that might write, in place of comparing it.
    fn withhold(&self, sql: &str, parsed: &Parsed, truth: Truth<'_>, state: &mut State) -> Result<Outcome> {
        let analysis = self.analyze(sql, parsed, state)?;
        if !analysis.status.fails() {
            let cause = match parsed.effect {
                Effect::PassThrough => "A table function might write, so it needs --allow-writes",
                _ => "A write needs --allow-writes",
            };
            return Ok(Outcome::new(Status::Skipped, cause));
        }
        let wanted = match truth {
            Truth::Record(record) => record.error.clone(),
            Truth::Reference(reference) if parsed.effect == Effect::Unknown => {
                match examine(reference, PARSE, &parsed.sql, &state.reference)? {
                    Some(Failure::Error(error)) => Some(error.name),
                    _ => None,
                }
            }
            Truth::Reference(_) => None,
        };
        let status = if wanted.as_ref() == Some(&analysis.cause) { Status::SameError } else { analysis.status };
        Ok(Outcome { status, ..analysis })
    }

    /// Asks the server whether it would take a statement. Only those that touch no data are run for that.
    fn analyze(&self, sql: &str, parsed: &Parsed, state: &mut State) -> Result<Outcome> {
        let failure = match (parsed.effect, &parsed.statement) {
            (Effect::Session | Effect::Describe, _) => self.server.run(sql, &mut state.server)?.result.err(),
            (Effect::Unknown, _) => examine(self.server, PARSE, &parsed.sql, &state.server)?,
            (_, Some(Statement::ExplainAnalyze { statement, .. })) => {
                examine(self.server, VALIDATE, &statement.to_string(), &state.server)?
            }
            (_, Some(Statement::Query(_))) => examine(self.server, PLAN, sql, &state.server)?,
            _ => examine(self.server, VALIDATE, sql, &state.server)?,
        };
        let outcome = match failure {
            Some(Failure::Error(error)) if follows_from(&error, &state.undefined) => {
                Outcome::new(Status::Skipped, "Depends on a definition that was not run").detail(error.message)
            }
            Some(failure) => return Ok(Outcome::of_failure(failure)),
            None if parsed.statement.as_ref().is_none_or(is_checked_only_by_running) => {
                Outcome::new(Status::Skipped, "Its syntax is fine, and only running it would tell more")
            }
            None => Outcome::new(Status::Accepted, ""),
        };
        state.undefined.extend(sql::defined_names(&parsed.sql));
        Ok(outcome)
    }
}

/// The more dangerous reading, since a `PREPARE` may have failed on one side only.
fn parse(sql: &str, state: &State) -> Parsed {
    let on_server = Parsed::new(sql, &state.server.prepared);
    if state.server.prepared == state.reference.prepared {
        return on_server;
    }
    let on_reference = Parsed::new(sql, &state.reference.prepared);
    let is_unprepared = matches!(on_reference.statement, Some(Statement::Execute { .. }));
    if on_reference.effect > on_server.effect && !is_unprepared { on_reference } else { on_server }
}

/// How `sql` fails after the line `prefix`, if it does.
fn examine(server: &Server, prefix: &str, sql: &str, session: &Session) -> Result<Option<Failure>> {
    // Outside the script's transaction, which a failure would abort.
    let mut session = Session { transaction: None, ..session.clone() };
    let mut failure = server.run(&format!("{prefix}{sql}"), &mut session)?.result.err();
    if let Some(Failure::Error(error)) = &mut failure {
        error.line = error.line.map(|line| line.saturating_sub(1));
    }
    Ok(failure)
}

/// Whether an error is about one of `names` being absent or present.
fn follows_from(error: &QueryError, names: &HashSet<String>) -> bool {
    let named =
        error.message.split('\'').nth(1).unwrap_or_else(|| error.message.rsplit(' ').next().unwrap_or_default());
    let name = named.rsplit('.').next().unwrap_or_default().trim_matches('"').to_lowercase();
    (error.name.ends_with("_NOT_FOUND") || error.name.ends_with("_ALREADY_EXISTS")) && names.contains(&name)
}

/// Whether `EXPLAIN (TYPE VALIDATE)` passes the statement without looking at what it names.
fn is_checked_only_by_running(statement: &Statement) -> bool {
    match statement {
        Statement::Define(definition) => !matches!(definition.kind, DefinitionKind::CreateView(_)),
        Statement::CreateTable(create) => matches!(create.contents, TableContents::Elements(_)),
        Statement::Call { .. } => true,
        _ => false,
    }
}

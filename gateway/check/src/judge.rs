//! Decides whether two answers to one statement agree.

use crate::Result;
use crate::answer::{Column, Failure, Rows};
use crate::client::Server;
use crate::compare::{self, Choice, Unmatched};
use crate::outcome::{Outcome, Status};
use crate::session::Session;
use crate::sql::variation::{Variation, describes_engine, steady_columns};
use crate::sql::{Ordering, Parsed};

pub(crate) struct Judge<'a> {
    /// As submitted.
    pub(crate) sql: &'a str,
    pub(crate) parsed: &'a Parsed,
    pub(crate) ordering: Option<Ordering>,
    pub(crate) is_ordered: bool,
    /// The reference, if it may be asked again. A record or a write must match as it is.
    pub(crate) reference: Option<(&'a Server, &'a Session)>,
}

type Reply = std::result::Result<Rows, Failure>;

impl Judge<'_> {
    pub(crate) fn answers(&self, wanted: Reply, got: Reply) -> Result<Outcome> {
        Ok(match (wanted, got) {
            (Ok(mut wanted), Ok(mut got)) => self.results(&mut wanted, &mut got)?,
            (_, Err(failure @ Failure::TimedOut)) | (Ok(_), Err(failure)) => Outcome::of_failure(failure),
            (Err(Failure::TimedOut), _) => {
                Outcome::new(Status::TimedOut, "No answer from the reference within --timeout")
            }
            (Err(Failure::Error(wanted)), Ok(got)) => Outcome::new(Status::Different, "Only the reference fails")
                .sides(&[wanted.to_string()], &[row_count(got.count)]),
            // A request that neither server took says nothing about the statement.
            (Err(Failure::Error(wanted)), Err(Failure::Error(got))) if wanted.name == got.name => {
                Outcome::of_error(if got.name.starts_with("HTTP") { Status::Refused } else { Status::SameError }, got)
            }
            (Err(Failure::Error(wanted)), Err(Failure::Error(got))) => {
                Outcome::new(Status::Different, "The errors differ").sides(&[wanted], &[got])
            }
        })
    }

    fn results(&self, wanted: &mut Rows, got: &mut Rows) -> Result<Outcome> {
        let variation = Variation::of(&self.parsed.sql);
        let about_engine = self.reference.is_some() && self.parsed.statement.as_ref().is_some_and(describes_engine);
        let columns = column_difference(&wanted.columns, &got.columns);
        if about_engine && (columns.is_some() || compare::in_order(wanted, got)?.is_some()) {
            return Ok(Outcome::new(Status::NonDeterministic, "Describes the engine, not the data"));
        }
        if let Some(difference) = columns {
            return Ok(difference);
        }
        let Some(difference) = self.row_difference(wanted, got)? else {
            let note = variation.cause().map(|cause| format!("Non-deterministic: depends on {cause}"));
            return Ok(Outcome::new(Status::Match, "").detail(note.unwrap_or_default()));
        };
        if self.reference.is_none() || difference.status != Status::Different {
            return Ok(difference);
        }
        // The server ran between the reference's two runs, so if those agree, neither clock nor data has moved.
        if variation.open.is_none() && !self.reference_varies(wanted)? {
            let Some(ties) = variation.ties else { return Ok(difference) };
            let detail = format!("{}. Rows that tie in {ties} could explain it", difference.detail);
            return Ok(difference.detail(detail));
        }
        if let Some(steady) = self.ordering.as_ref().and_then(|ordering| steady_columns(ordering, got.columns.len()))
            && let unmatched = compare::in_any_order(wanted, got, Some(&steady))?
            && !unmatched.is_empty()
        {
            let outcome = different_rows(&unmatched, wanted, got);
            let detail = format!("{}, without the columns that are non-deterministic", outcome.detail);
            return Ok(outcome.detail(detail));
        }
        let cause = variation.cause().map(|cause| format!("Depends on {cause}"));
        let cause = cause.unwrap_or_else(|| "The reference's own answer changes from run to run".into());
        Ok(Outcome { status: Status::NonDeterministic, cause, ..difference })
    }

    fn ask(&self, sql: &str) -> Result<Option<Rows>> {
        let Some((reference, session)) = self.reference else { return Ok(None) };
        Ok(reference.run(sql, &mut session.clone())?.result.ok())
    }

    fn reference_varies(&self, first: &mut Rows) -> Result<bool> {
        let Some(mut second) = self.ask(self.sql)? else { return Ok(false) };
        Ok(self.row_difference(first, &mut second)?.is_some_and(|difference| difference.status == Status::Different))
    }

    fn row_difference(&self, wanted: &mut Rows, got: &mut Rows) -> Result<Option<Outcome>> {
        let Some((position, first)) = compare::in_order(wanted, got)? else { return Ok(None) };
        let unmatched = compare::in_any_order(wanted, got, None)?;
        if unmatched.is_empty() && !self.is_ordered {
            return Ok(None);
        }
        Ok(match self.choice(wanted, got, unmatched.is_empty())? {
            Choice::Allowed => None,
            Choice::Unconfirmed => {
                let cause = "LIMIT may keep other rows, and the reference could not list them all";
                Some(Outcome::new(Status::NonDeterministic, cause).detail(row_count(got.count) + " on both sides"))
            }
            Choice::Wrong if unmatched.is_empty() => Some(
                Outcome::new(Status::Different, "The order of the rows differs")
                    .detail(format!("First at row {position} of {}", got.count))
                    .sides(&first.wanted, &first.got),
            ),
            Choice::Wrong => Some(different_rows(&unmatched, wanted, got)),
        })
    }

    /// Whether ties under ORDER BY, or a LIMIT that cuts through them, allow `got` as well as `wanted`.
    fn choice(&self, wanted: &mut Rows, got: &mut Rows, same_rows: bool) -> Result<Choice> {
        let ordering = self.ordering.as_ref().filter(|ordering| same_rows || ordering.is_limited());
        // A record may ask for an order that its statement does not state.
        let ordering = ordering.filter(|ordering| ordering.is_ordered() || !self.is_ordered);
        let plan = ordering.and_then(|ordering| ordering.candidates(&wanted.columns, wanted.count));
        let Some(mut plan) = plan.filter(|_| wanted.count == got.count) else { return Ok(Choice::Wrong) };
        match plan.sql.take() {
            Some(sql) if !same_rows || plan.width > wanted.columns.len() => {
                match self.ask(&sql)?.filter(|candidates| candidates.columns.len() == plan.width) {
                    Some(mut candidates) => Ok(compare::among(&mut candidates, &plan, got)?),
                    // Rows that the LIMIT spared may fail, or take too long.
                    None if self.reference.is_some() && !self.is_ordered => Ok(Choice::Unconfirmed),
                    None => Ok(Choice::Wrong),
                }
            }
            // The reference's own rows, with their keys, are all that is needed.
            _ => {
                plan.offset = 0;
                Ok(compare::among(wanted, &plan, got)?)
            }
        }
    }
}

fn column_difference(wanted: &[Column], got: &[Column]) -> Option<Outcome> {
    let show = |column: &Column| format!("{} {}", column.name, column.ty);
    if wanted.len() != got.len() {
        let [wanted, got] = [wanted, got].map(|columns| [columns.iter().map(show).collect::<Vec<_>>().join(", ")]);
        return Some(Outcome::new(Status::Different, "The number of columns differs").sides(&wanted, &got));
    }
    let pairs = || wanted.iter().zip(got).filter(|(wanted, got)| wanted != got);
    let what = if pairs().any(|(wanted, got)| wanted.ty != got.ty) { "types" } else { "names" };
    let (wanted, got): (Vec<_>, Vec<_>) = pairs().map(|(wanted, got)| (show(wanted), show(got))).unzip();
    (!got.is_empty()).then(|| Outcome::new(Status::Different, format!("The column {what} differ")).sides(&wanted, &got))
}

fn different_rows(unmatched: &Unmatched, wanted: &Rows, got: &Rows) -> Outcome {
    let counts = format!("{} from the reference, {} from the server", row_count(wanted.count), got.count);
    Outcome::new(Status::Different, "The rows differ").detail(counts).sides(&unmatched.wanted, &unmatched.got)
}

fn row_count(count: u64) -> String {
    format!("{count} {}", if count == 1 { "row" } else { "rows" })
}

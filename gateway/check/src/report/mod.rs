//! The outcomes, summed up for people and for programs.

mod junit;
mod text;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use askama::Template;
use itertools::Itertools;
use serde::Serialize;

pub(crate) use self::text::printable;
use crate::outcome::{Outcome, Status};
use crate::{Options, Result, Stop};

#[derive(Serialize, Template)]
#[template(path = "report.html")]
pub(crate) struct Report<'a> {
    server: String,
    reference: Option<String>,
    pub(crate) passed: bool,
    total: usize,
    /// Statements that an interrupted run did not reach.
    unchecked: usize,
    counts: BTreeMap<Status, usize>,
    speed: Option<Speed>,
    statements: &'a [Outcome],
}

/// Over the queries that matched.
#[derive(Serialize)]
struct Speed {
    queries: usize,
    reference_seconds: f64,
    server_seconds: f64,
    /// The ratio of those sums.
    speedup: f64,
    median_speedup: f64,
}

/// The statements that have one cause.
struct Group<'a> {
    status: Status,
    cause: &'a str,
    outcomes: Vec<&'a Outcome>,
}

impl<'a> Report<'a> {
    pub(crate) fn new(server: String, reference: Option<String>, statements: &'a [Outcome], total: usize) -> Self {
        let counts: BTreeMap<_, _> = statements.iter().map(|outcome| outcome.status).counts().into_iter().collect();
        let unchecked = total.saturating_sub(statements.len());
        let passed = unchecked == 0 && !counts.keys().any(|status| status.fails());
        Self { server, reference, passed, total, unchecked, counts, speed: Speed::of(statements), statements }
    }

    fn headline(&self) -> String {
        let failed = self.statements.iter().filter(|outcome| outcome.status.fails()).count();
        let total = format!("{} {}", self.total, if self.total == 1 { "statement" } else { "statements" });
        match (self.unchecked, failed) {
            (0, 0) if self.total == 0 => "No statements to check".into(),
            (0, 0) => format!("No failures in {total}"),
            (0, _) => format!("{failed} of {total} failed"),
            _ => format!("Stopped after {} of {total}, of which {failed} failed", self.statements.len()),
        }
    }

    /// The gravest first, and among those the largest.
    fn groups(&self) -> Vec<Group<'a>> {
        let unclean = self.statements.iter().filter(|outcome| !outcome.status.is_clean());
        let groups = unclean.into_group_map_by(|&outcome| (outcome.status, outcome.cause.as_str())).into_iter();
        let groups = groups.map(|((status, cause), outcomes)| Group { status, cause, outcomes });
        groups.sorted_by_key(|group| (group.status, std::cmp::Reverse(group.outcomes.len()), group.cause)).collect()
    }

    /// The statements that passed, those that gained least first.
    fn clean(&self) -> Vec<&'a Outcome> {
        let gain = |outcome: &Outcome| outcome.speedup.unwrap_or(f64::INFINITY);
        let clean = self.statements.iter().filter(|outcome| outcome.status.is_clean());
        clean.sorted_by(|a, b| gain(a).total_cmp(&gain(b))).collect()
    }
}

impl Speed {
    fn of(statements: &[Outcome]) -> Option<Self> {
        let timed = || statements.iter().filter(|outcome| outcome.speedup.is_some());
        let gains = timed().filter_map(|outcome| outcome.speedup).sorted_by(f64::total_cmp).collect_vec();
        let median_speedup = gains.get(gains.len() / 2)?.midpoint(*gains.get((gains.len() - 1) / 2)?);
        let reference_seconds: f64 = timed().filter_map(|outcome| outcome.reference_seconds).sum();
        let server_seconds: f64 = timed().filter_map(|outcome| outcome.server_seconds).sum();
        let speedup = reference_seconds / server_seconds;
        Some(Self { queries: gains.len(), reference_seconds, server_seconds, speedup, median_speedup })
    }
}

impl Status {
    /// The style that it is shown in.
    fn tone(self) -> &'static str {
        match self {
            _ if self.fails() => "bad",
            _ if self.is_clean() => "good",
            _ => "note",
        }
    }
}

fn duration(seconds: &f64) -> String {
    if *seconds < 1.0 { format!("{:.0} ms", seconds * 1000.0) } else { format!("{seconds:.1} s") }
}

type Format = fn(&Report<'_>, &mut dyn Write) -> io::Result<()>;

/// The terminal and the report files. Those are opened before the run, so that a wrong path costs no time.
pub(crate) struct Destinations {
    files: Vec<(PathBuf, File, Format)>,
    show: usize,
}

impl Destinations {
    pub(crate) fn create(options: &Options) -> Result<Self> {
        let formats: [(_, Format); 3] = [
            (&options.html, |report, out| report.write_into(out)),
            (&options.json, |report, out| Ok(serde_json::to_writer_pretty(out, report)?)),
            (&options.junit, junit::write),
        ];
        let mut files = Vec::new();
        for (path, format) in formats {
            let Some(path) = path else { continue };
            // `--html *.sql` takes the first file for the report's name.
            if crate::input::is_input(path) {
                return Err(Stop::Fault(format!("{} is no name for a report, which would replace it", path.display())));
            }
            files.push((path.clone(), File::create(path).map_err(|error| unwritable(path, &error))?, format));
        }
        Ok(Self { files, show: options.show })
    }

    pub(crate) fn write(self, report: &Report<'_>) -> Result<()> {
        let coloured = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        // A closed pipe, as after `| head`, must not cost the files or the exit status.
        drop(text::write(report, self.show, coloured, &mut io::stdout().lock()));
        for (path, file, format) in self.files {
            let mut out = BufWriter::new(file);
            format(report, &mut out).and_then(|()| out.flush()).map_err(|error| unwritable(&path, &error))?;
        }
        Ok(())
    }
}

fn unwritable(path: &Path, error: &io::Error) -> Stop {
    Stop::Fault(format!("cannot write {}: {error}", path.display()))
}

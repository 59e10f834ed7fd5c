//! JUnit XML: a suite for each file, and a test for each statement.

use std::io::{self, Write};
use std::time::Duration;

use itertools::Itertools;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::text::explanation;
use super::{Report, printable};
use crate::outcome::{Outcome, Status, shortened};

const NAME_WIDTH: usize = 80;

pub(super) fn write(report: &Report<'_>, out: &mut dyn Write) -> io::Result<()> {
    let mut junit = quick_junit::Report::new("lakegate check");
    for (file, outcomes) in &report.statements.iter().chunk_by(|outcome| &outcome.file) {
        let mut suite = TestSuite::new(printable(file));
        suite.add_test_cases(outcomes.map(test_case));
        junit.add_test_suite(suite);
    }
    if report.unchecked > 0 {
        let mut suite = TestSuite::new("lakegate check");
        suite.add_test_case(TestCase::new(report.headline(), TestCaseStatus::non_success(NonSuccessKind::Error)));
        junit.add_test_suite(suite);
    }
    junit.serialize(out).map_err(io::Error::other)
}

fn test_case(outcome: &Outcome) -> TestCase {
    let mut status = match outcome.status {
        status if status.fails() => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::NonDeterministic | Status::Skipped => TestCaseStatus::skipped(),
        _ => TestCaseStatus::success(),
    };
    let description = explanation(outcome).chain(outcome.sql.lines().map(printable)).join("\n");
    status.set_type(outcome.status.label()).set_message(printable(&outcome.cause)).set_description(description);
    let name = format!("line {}: {}", outcome.line, printable(&shortened(&outcome.sql, NAME_WIDTH)));
    let mut case = TestCase::new(name, status);
    case.set_classname(printable(&outcome.file));
    case.time = outcome.server_seconds.map(Duration::from_secs_f64);
    case
}

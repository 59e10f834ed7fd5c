//! The report on the terminal.

use std::io::{self, Write};

use itertools::Itertools;

use super::{Report, duration};
use crate::outcome::{Outcome, shortened};

const SQL_WIDTH: usize = 100;
const DETAIL_WIDTH: usize = 300;

pub(super) fn write(report: &Report<'_>, show: usize, coloured: bool, out: &mut dyn Write) -> io::Result<()> {
    let paint = |tone: &str, text: &str| {
        let code = match tone {
            "bad" => "1;31",
            "good" => "1;32",
            "note" => "1;33",
            _ => "2",
        };
        if coloured { format!("\x1b[{code}m{text}\x1b[0m") } else { text.to_owned() }
    };
    for group in report.groups() {
        let label = paint(group.status.tone(), group.status.label());
        writeln!(out, "{label}: {} ({})", printable(group.cause), group.outcomes.len())?;
        for outcome in group.outcomes.iter().take(show) {
            let sql = shortened(&printable(&outcome.sql.split_whitespace().join(" ")), SQL_WIDTH);
            writeln!(out, "  {}:{}  {}", printable(&outcome.file), outcome.line, paint("faint", &sql))?;
            for line in explanation(outcome) {
                writeln!(out, "      {}", shortened(&line, DETAIL_WIDTH))?;
            }
        }
        if show > 0 && group.outcomes.len() > show {
            writeln!(out, "  and {} more", group.outcomes.len() - show)?;
        }
        writeln!(out)?;
    }
    let counts = report.counts.iter().rev().map(|(status, count)| format!("{count} {}", status.label())).join(", ");
    let headline = paint(if report.passed { "good" } else { "bad" }, &report.headline());
    writeln!(out, "{headline}{}{counts}", if counts.is_empty() { "" } else { ": " })?;
    let Some(speed) = &report.speed else { return Ok(()) };
    let (server, reference) = (duration(&speed.server_seconds), duration(&speed.reference_seconds));
    writeln!(
        out,
        "Speed-up: {:.1}x ({server} against {reference}), median {:.1}x, over the queries that match",
        speed.speedup, speed.median_speedup
    )
}

/// The detail, and then what each side gave.
pub(super) fn explanation(outcome: &Outcome) -> impl Iterator<Item = String> {
    let reference = outcome.reference.iter().map(|text| format!("reference: {text}"));
    let server = outcome.server.iter().map(|text| format!("server:    {text}"));
    let detail = Some(outcome.detail.clone()).filter(|detail| !detail.is_empty());
    detail.into_iter().chain(reference).chain(server).map(|line| printable(&line))
}

/// One line that cannot command a terminal, and that XML can hold.
pub(crate) fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => printable.push(' '),
            _ if character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}') => {
                printable.extend(character.escape_unicode());
            }
            _ => printable.push(character),
        }
    }
    printable
}

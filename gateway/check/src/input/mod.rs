//! The statements to check: from .sql files, recorded cases and a server's history.

mod history;
mod recorded;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

pub(crate) use self::recorded::Record;
use crate::client::Server;
use crate::session::Session;
use crate::{Options, Result, Stop, sql};

/// Statements that share one session.
pub(crate) struct Script {
    /// A path, or the id of a query in the history.
    pub(crate) file: String,
    pub(crate) session: Session,
    pub(crate) cases: Vec<Case>,
}

pub(crate) struct Case {
    /// From 1.
    pub(crate) line: usize,
    pub(crate) sql: String,
    pub(crate) record: Option<Record>,
}

pub(crate) fn read(options: &Options, reference: Option<&Server>) -> Result<Vec<Script>> {
    let session = Session {
        user: options.user.clone().or_else(|| std::env::var("USER").ok()).unwrap_or_else(|| "lakegate".into()),
        catalog: options.catalog.clone(),
        schema: options.schema.clone(),
        time_zone: options.time_zone.clone(),
        properties: options.session.iter().cloned().collect(),
        interactive: true,
        ..Session::default()
    };
    let mut scripts = Vec::new();
    for path in files(&options.files)? {
        let (file, text) = (path.display().to_string(), text(&path)?);
        if has_extension(&path, "jsonl") {
            scripts.extend(recorded::read(&file, &text, &recorded::session(&session, options))?);
        } else {
            let cases = sql::split(&text).map(|(line, sql)| Case { line, sql: sql.to_owned(), record: None });
            scripts.push(Script { file, session: session.clone(), cases: cases.collect() });
        }
    }
    if let Some(reference) = reference.filter(|_| options.history) {
        scripts.extend(history::read(reference, &session)?);
    }
    Ok(scripts)
}

fn files(given: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in given {
        let before = files.len();
        if path.is_dir() {
            walk(path, &mut HashSet::new(), &mut files).map_err(|error| unreadable(path, &error))?;
        } else {
            files.push(path.clone());
        }
        if files.len() == before {
            return Err(Stop::Fault(format!("{} holds no .sql or .jsonl file", path.display())));
        }
    }
    Ok(files)
}

/// Adds the files below `folder` in the order of their names, less hidden ones. `seen` ends a cycle of links.
fn walk(folder: &Path, seen: &mut HashSet<PathBuf>, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if !seen.insert(folder.canonicalize()?) {
        return Ok(());
    }
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    for path in entries.iter().map(fs::DirEntry::path) {
        if path.is_dir() {
            walk(&path, seen, files)?;
        } else if is_input(&path) {
            files.push(path);
        }
    }
    Ok(())
}

pub(crate) fn is_input(path: &Path) -> bool {
    has_extension(path, "sql") || has_extension(path, "jsonl")
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

fn text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).map_err(|error| unreadable(path, &error))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let is_unreadable = |line: &str| line.contains('\0') || (malformed && line.contains(char::REPLACEMENT_CHARACTER));
    match text.lines().position(is_unreadable) {
        Some(index) => Err(Stop::Fault(format!("{}:{}: not UTF-8: save the file as UTF-8", path.display(), index + 1))),
        None => Ok(text),
    }
}

fn unreadable(path: &Path, error: &io::Error) -> Stop {
    Stop::Fault(format!("cannot read {}: {error}", path.display()))
}

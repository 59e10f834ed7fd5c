//! The command line.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use lakegate_types::Zone;

const EPILOGUE: &str = "\
Passwords come from LAKEGATE_PASSWORD for the server, and TRINO_PASSWORD for the reference.
The exit status is 0 if all statements pass, 1 if some fail, and 2 if they could not be tried.";

#[derive(clap::Args)]
#[command(after_help = EPILOGUE)]
pub struct Options {
    /// .sql files, recorded cases (.jsonl), and folders of either
    #[arg(value_name = "FILE", required_unless_present = "history")]
    pub(crate) files: Vec<PathBuf>,
    /// The Lakegate to check
    #[arg(long, value_name = "URL")]
    pub(crate) server: String,
    /// The Trino to compare it with. Without one, statements are analysed and not run
    #[arg(long, value_name = "URL")]
    pub(crate) reference: Option<String>,
    /// Take the statements that the reference has lately run
    #[arg(long, requires = "reference", conflicts_with = "allow_writes")]
    pub(crate) history: bool,
    /// Only analyse, even with a reference or recorded answers
    #[arg(long, conflicts_with = "allow_writes")]
    pub(crate) analyze: bool,
    /// Also run the statements that write, on BOTH servers
    #[arg(long)]
    pub(crate) allow_writes: bool,
    /// Cancel a statement after this long
    #[arg(long, value_name = "SECONDS", default_value = "300")]
    timeout: NonZeroU32,
    /// Files or recorded cases to run at once. More than one makes the times unfair
    #[arg(long, short, value_name = "N", default_value = "1")]
    pub(crate) jobs: NonZeroUsize,

    /// [default: $USER]
    #[arg(long, help_heading = "Session")]
    pub(crate) user: Option<String>,
    /// The catalog of names that give none
    #[arg(long, help_heading = "Session")]
    pub(crate) catalog: Option<String>,
    /// The schema of names that give none
    #[arg(long, requires = "catalog", help_heading = "Session")]
    pub(crate) schema: Option<String>,
    /// A session property; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = property, help_heading = "Session")]
    pub(crate) session: Vec<(String, String)>,
    /// The session's time zone
    #[arg(long, alias = "timezone", value_name = "ZONE", default_value = "UTC", value_parser = zone)]
    #[arg(help_heading = "Session")]
    pub(crate) time_zone: String,

    /// Statements to print for each cause
    #[arg(long, value_name = "N", default_value_t = 5, help_heading = "Reports")]
    pub(crate) show: usize,
    /// Write a page that needs no other file
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    pub(crate) html: Option<PathBuf>,
    /// Write every outcome as JSON
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    pub(crate) json: Option<PathBuf>,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    pub(crate) junit: Option<PathBuf>,
}

impl Options {
    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.get().into())
    }
}

fn property(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn zone(name: &str) -> lakegate_types::Result<String> {
    Zone::parse(name).map(|_| name.to_owned())
}

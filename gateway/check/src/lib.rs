//! `lakegate check`: tries a workload on Lakegate, and compares its answers with Trino's.
//!
//! It is only a client of Trino's protocol, and so works against any two servers that speak it.

mod answer;
mod client;
mod compare;
mod input;
mod judge;
mod options;
mod outcome;
mod report;
mod runner;
mod session;
mod sql;

use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{io, thread};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use client::Server;
use input::Script;
pub use options::Options;
use outcome::Outcome;
use report::{Destinations, Report};
use runner::Runner;

/// Why a run ends before its last statement.
enum Stop {
    Interrupted,
    /// A wrong option, an unreadable file or an unreachable server.
    Fault(String),
}

type Result<T> = std::result::Result<T, Stop>;

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Fault(format!("cannot keep rows in {}: {error}", std::env::temp_dir().display()))
    }
}

/// Runs the command. It exits with 0 if all statements pass, 1 if some fail, and 2 if they could not be tried.
pub fn check(options: &Options) -> ExitCode {
    match run(options) {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(Stop::Interrupted) => ExitCode::from(130),
        Err(Stop::Fault(message)) => {
            eprintln!("lakegate: {}", report::printable(&message));
            ExitCode::from(2)
        }
    }
}

fn run(options: &Options) -> Result<bool> {
    let stopping = CancellationToken::new();
    let runtime = start_runtime(&stopping).map_err(|error| Stop::Fault(format!("cannot start: {error}")))?;
    let connect = |url: &str, password_variable| {
        Server::new(url, password_variable, options.timeout(), runtime.handle().clone(), stopping.clone())
    };
    let server = connect(&options.server, "LAKEGATE_PASSWORD")?;
    let reference = options.reference.as_deref().map(|url| connect(url, "TRINO_PASSWORD")).transpose()?;
    let scripts = input::read(options, reference.as_ref())?;
    let destinations = Destinations::create(options)?;

    let runner = Runner::new(options, &server, reference.as_ref());
    let total = scripts.iter().map(|script| script.cases.len()).sum();
    let (outcomes, stop) = run_scripts(&runner, &scripts, total, options.jobs.get(), &stopping);
    if let Some(Stop::Fault(message)) = &stop
        && outcomes.is_empty()
    {
        return Err(Stop::Fault(message.clone()));
    }
    let report = Report::new(server.name(), runner.reference.map(Server::name), &outcomes, total);
    destinations.write(&report)?;
    stop.map_or(Ok(report.passed), Err)
}

/// The runtime that does the network's work, and cancels `stopping` at Ctrl-C or SIGTERM.
fn start_runtime(stopping: &CancellationToken) -> io::Result<Runtime> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, stopping) = (runtime.block_on(async { signal(kind) })?, stopping.clone());
        runtime.spawn(async move {
            signals.recv().await;
            stopping.cancel();
            // A second signal does not wait for a long comparison to end.
            signals.recv().await;
            std::process::exit(130);
        });
    }
    Ok(runtime)
}

/// The outcomes in the order of the input, and the reason if some are missing.
fn run_scripts(
    runner: &Runner<'_>,
    scripts: &[Script],
    total: usize,
    jobs: usize,
    stopping: &CancellationToken,
) -> (Vec<Outcome>, Option<Stop>) {
    let style = ProgressStyle::with_template("{spinner} {bar:30.cyan/blue} {pos}/{len} {elapsed} {wide_msg}");
    let bar = ProgressBar::new(total as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));

    let next = AtomicUsize::new(0);
    let (sender, receiver) = std::sync::mpsc::channel();
    let (mut outcomes, mut failed, mut stop) = (Vec::new(), 0, None);
    thread::scope(|scope| {
        for _ in 0..jobs.min(scripts.len()) {
            let (sender, next) = (sender.clone(), &next);
            scope.spawn(move || {
                while let index = next.fetch_add(1, Ordering::Relaxed)
                    && let Some(script) = scripts.get(index)
                {
                    if let Err(stop) = runner.run(script, &mut |outcome| drop(sender.send(Ok((index, outcome))))) {
                        drop(sender.send(Err(stop)));
                        stopping.cancel();
                        break;
                    }
                }
            });
        }
        drop(sender);
        for message in receiver {
            match message {
                Ok((index, outcome)) => {
                    failed += usize::from(outcome.status.fails());
                    bar.set_message(format!("{failed} failed  {}", report::printable(&outcome.file)));
                    bar.inc(1);
                    outcomes.push((index, outcome));
                }
                Err(reason) => stop = stop.take().or(Some(reason)),
            }
        }
    });
    outcomes.sort_by_key(|(index, _)| *index);
    (outcomes.into_iter().map(|(_, outcome)| outcome).collect(), stop)
}

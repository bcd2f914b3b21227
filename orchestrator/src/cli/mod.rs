//! The command line: a file for each command, which reads flags, calls one thing and prints.

mod ab;
mod backend_flags;
mod backends;
mod benches;
mod budget;
mod build_flags;
mod callers;
mod completions;
mod convert;
mod diff;
mod doctor;
mod init;
mod ledger;
mod lines;
mod list;
mod record;
mod report;
mod summary;
#[cfg(test)]
mod tests;
mod view_flags;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

use crate::backends::wasmtime;
use crate::capture::launcher;
use crate::project::runner;
use crate::system::failure::RunFailure;

const GATE_FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const RUN_FAILED: u8 = 3;

/// Profile one workload natively, in wasmtime and in V8, in terms of your library's own functions.
///
/// A CAPTURE is a file's path if it holds `/` or `.` (`-` is stdin), and otherwise a name, kept
/// under target/twinprof/captures.
#[derive(Parser)]
#[command(
    version,
    after_help = "\
Example: twinprof init && twinprof record both

Exit codes: 0 done; 1 a gate failed; 2 bad usage or input; 3 the build, the workload or a profiler \
failed."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Flags),
    Benches(Box<benches::Flags>),
    Record(Box<record::Flags>),
    Summary(summary::Flags),
    Diff(diff::Flags),
    Backends(backends::Flags),
    Callers(callers::Flags),
    Lines(lines::Flags),
    Report(report::Flags),
    Convert(convert::Flags),
    Ab(Box<ab::Flags>),
    Budget(Box<budget::Flags>),
    Ledger(ledger::Flags),
    List(list::Flags),
    Doctor(doctor::Flags),
    Completions(completions::Flags),
    #[command(name = launcher::SUBCOMMAND, hide = true)]
    Launch {
        plan: PathBuf,
        report: PathBuf,
    },
    #[command(name = wasmtime::GUEST_SUBCOMMAND, hide = true)]
    Guest {
        compiled: PathBuf,
        request: PathBuf,
        reply: PathBuf,
    },
    #[command(name = runner::SUBCOMMAND, hide = true)]
    Runner {
        #[arg(last = true)]
        command: Vec<String>,
    },
}

pub fn main() -> ExitCode {
    let done = |()| ExitCode::SUCCESS;
    let outcome = match Cli::parse().command {
        Command::Benches(flags) => benches::run(*flags).map(done),
        Command::Record(flags) => record::run(*flags).map(done),
        Command::Summary(flags) => summary::run(flags).map(done),
        Command::Diff(flags) => diff::run(flags),
        Command::Backends(flags) => backends::run(flags).map(done),
        Command::Callers(flags) => callers::run(flags).map(done),
        Command::Lines(flags) => lines::run(flags).map(done),
        Command::Report(flags) => report::run(flags).map(done),
        Command::Convert(flags) => convert::run(flags).map(done),
        Command::Ab(flags) => ab::run(*flags),
        Command::Budget(flags) => budget::run(*flags),
        Command::Ledger(flags) => ledger::run(flags).map(done),
        Command::List(flags) => list::run(flags).map(done),
        Command::Init(flags) => init::run(flags).map(done),
        Command::Completions(flags) => completions::run(flags, Cli::command()).map(done),
        Command::Doctor(flags) => doctor::run(flags).map(done),
        Command::Launch { plan, report } => launcher::supervise(&plan, &report).map(done),
        Command::Guest { compiled, request, reply } => {
            wasmtime::serve_guest(compiled, &request, &reply).map(done)
        }
        Command::Runner { command } => runner::serve(command).map(done),
    };
    outcome.unwrap_or_else(report_error)
}

fn report_error(error: anyhow::Error) -> ExitCode {
    crate::system::progress(format_args!("error: {error:#}"));
    ExitCode::from(if error.is::<RunFailure>() { RUN_FAILED } else { BAD_INPUT })
}

fn arguments() -> Vec<String> {
    std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect()
}

fn some_text(text: &str) -> Result<String, &'static str> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(str::to_owned).ok_or("give some words")
}

fn gate(has_failed: bool) -> ExitCode {
    if has_failed { GATE_FAILED.into() } else { ExitCode::SUCCESS }
}

/// A reader that has seen enough, as `head` has, is no failure.
fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the result"),
    }
}

//! The command line: a file for each command, which reads flags, calls one thing and prints.

mod ab;
mod backend_flags;
mod backends;
mod benches;
mod bisect;
mod budget;
mod build_flags;
mod callers;
mod clean;
mod completions;
mod convert;
mod diff;
mod doctor;
mod guide;
mod help;
mod init;
mod ledger;
mod lines;
mod list;
mod next;
mod record;
mod report;
mod resources;
mod scale;
mod size;
mod summary;
#[cfg(test)]
mod tests;
mod tune;
mod view_flags;
mod why;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{ColorChoice, CommandFactory, FromArgMatches, Parser, Subcommand};
use twinprof_analysis::render;
use twinprof_measure::capture::launcher;
use twinprof_measure::project::runner;
use twinprof_model::system::failure::{Failure, FailureKind};
use twinprof_model::system::status;
use twinprof_model::system::terminal::{self, Look};

use crate::workflow;

const GATE_FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const RUN_FAILED: u8 = 3;

#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// When to use colour; auto uses it in a terminal, unless NO_COLOR is set
    #[arg(
        long,
        global = true,
        value_name = "WHEN",
        default_value = "auto",
        help_heading = "Terminal"
    )]
    color: ColorChoice,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Flags),
    Benches(Box<benches::Flags>),
    Why(Box<why::Flags>),
    Record(Box<record::Flags>),
    Summary(summary::Flags),
    Diff(diff::Flags),
    Backends(backends::Flags),
    Callers(callers::Flags),
    Lines(lines::Flags),
    Report(report::Flags),
    Convert(convert::Flags),
    Ab(Box<ab::Flags>),
    Bisect(Box<bisect::Flags>),
    Size(Box<size::Flags>),
    Tune(Box<tune::Flags>),
    Scale(Box<scale::Flags>),
    Resources(Box<resources::Flags>),
    Budget(Box<budget::Flags>),
    Ledger(ledger::Flags),
    List(list::Flags),
    Clean(clean::Flags),
    Guide(guide::Flags),
    Doctor(doctor::Flags),
    Completions(completions::Flags),
    #[command(name = launcher::SUBCOMMAND, hide = true)]
    Launch {
        plan: PathBuf,
        report: PathBuf,
    },
    #[command(name = twinprof_wasmtime::GUEST_SUBCOMMAND, hide = true)]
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
    crate::backends::declare_options();
    let Cli { command, .. } = parse();
    let outcome = command.map_or_else(overview, run);
    status::clear();
    outcome.unwrap_or_else(report_error)
}

/// Help and errors are printed while parsing, so `--color` is read before the rest.
fn parse() -> Cli {
    let words = arguments();
    let flags = Vec::from_iter(
        words.iter().take_while(|word| *word != "--").flat_map(|word| word.splitn(2, '=')),
    );
    let given =
        flags.windows(2).rfind(|pair| pair[0] == "--color").and_then(|pair| pair[1].parse().ok());
    let color = given.unwrap_or_default();
    terminal::choose_color(color);
    let command = Cli::command().color(color).override_help(help::text(Look::of_stdout()));
    Cli::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
}

/// Outside a project there is nothing to find.
fn overview() -> Result<ExitCode> {
    let here = std::env::current_dir()?;
    if !here.ancestors().any(|folder| folder.join("Cargo.toml").exists()) {
        status::say(help::text(Look { has_color: false, ..Look::of_stdout() }));
        return Ok(BAD_INPUT.into());
    }
    print(&render::overview(&workflow::overview::overview(&here)?, Look::of_stdout()))?;
    Ok(ExitCode::SUCCESS)
}

fn run(command: Command) -> Result<ExitCode> {
    let done = |()| ExitCode::SUCCESS;
    match command {
        Command::Benches(flags) => benches::run(*flags).map(done),
        Command::Why(flags) => why::run(*flags).map(done),
        Command::Record(flags) => record::run(*flags).map(done),
        Command::Summary(flags) => summary::run(flags).map(done),
        Command::Diff(flags) => diff::run(flags),
        Command::Backends(flags) => backends::run(flags).map(done),
        Command::Callers(flags) => callers::run(flags).map(done),
        Command::Lines(flags) => lines::run(flags).map(done),
        Command::Report(flags) => report::run(flags).map(done),
        Command::Convert(flags) => convert::run(flags).map(done),
        Command::Ab(flags) => ab::run(*flags),
        Command::Bisect(flags) => bisect::run(*flags).map(done),
        Command::Size(flags) => size::run(*flags).map(done),
        Command::Tune(flags) => tune::run(*flags),
        Command::Scale(flags) => scale::run(*flags),
        Command::Resources(flags) => resources::run(*flags).map(done),
        Command::Clean(flags) => clean::run(flags).map(done),
        Command::Budget(flags) => budget::run(*flags),
        Command::Ledger(flags) => ledger::run(flags).map(done),
        Command::List(flags) => list::run(flags).map(done),
        Command::Init(flags) => init::run(flags).map(done),
        Command::Completions(flags) => completions::run(flags, Cli::command()).map(done),
        Command::Guide(flags) => guide::run(flags).map(done),
        Command::Doctor(flags) => doctor::run(flags).map(done),
        Command::Launch { plan, report } => launcher::supervise(&plan, &report).map(done),
        Command::Guest { compiled, request, reply } => {
            twinprof_wasmtime::serve_guest(compiled, &request, &reply).map(done)
        }
        Command::Runner { command } => runner::serve(command).map(done),
    }
}

fn report_error(error: anyhow::Error) -> ExitCode {
    status::say(format_args!("error: {error:#}"));
    ExitCode::from(if Failure::of(&error).kind == FailureKind::BadInput {
        BAD_INPUT
    } else {
        RUN_FAILED
    })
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
    status::clear();
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the result"),
    }
}

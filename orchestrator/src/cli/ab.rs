//! `twinprof ab`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::backend_flags;
use super::build_flags::BuildFlags;
use super::view_flags::FormatFlag;
use crate::project::ledger::Ledger;
use crate::project::machine;
use crate::project::source::Source;
use crate::system::cores::Cores;
use crate::system::progress;
use crate::system::text::parse_seconds;
use crate::workflow::ab::{Request, ab, write_note};
use crate::workflow::choice::BackendChoice;

/// Build two revisions and time them in pairs, to prove whether a change saved time
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof ab main --note \"binary search for stop words\"")]
pub struct Flags {
    /// The revision to compare with
    #[arg(value_name = "BASE_REV", default_value = "HEAD")]
    base: String,
    /// The changed revision [default: the working tree]
    #[arg(value_name = "REV")]
    other: Option<String>,
    /// Where to run them; both is native and wasm, or v8 for a script
    #[arg(long, default_value = "both", value_parser = backend_flags::choice())]
    backend: BackendChoice,
    /// The time to spend on pairs, for all back ends together; each gets at least three
    #[arg(long, value_name = "N", default_value = "30", value_parser = parse_seconds)]
    seconds: Duration,
    /// Run the sides one after the other instead of on one core at once
    #[arg(long)]
    sequential: bool,
    /// Add this idea and its result to the ledger
    #[arg(long, value_name = "TEXT", value_parser = super::some_text)]
    note: Option<String>,
    /// Exit with 1 if the change is for the worse
    #[arg(long)]
    fail_on_worse: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    build: BuildFlags,
}

pub fn run(flags: Flags) -> Result<ExitCode> {
    flags.build.apply()?;
    let workload = flags.build.workload()?;
    if flags.note.is_some() {
        // A ledger that cannot take the note should be known before the wait.
        Ledger::open(&workload.project_folder)?;
    }
    let base = Source::at_revision(&workload, &flags.base, "base")?;
    let other = match &flags.other {
        Some(revision) => Source::at_revision(&workload, revision, "other")?,
        None => Source::working_tree(workload.clone()),
    };
    let request = Request {
        workload: &workload,
        backends: flags.backend,
        time: flags.seconds,
        core: Cores::of_this_process().best().filter(|_| !flags.sequential),
        will_gate: flags.fail_on_worse,
        machine: machine::facts(),
    };
    let trial = ab(&request, &[base, other])?;
    flags.format.print(&trial)?;
    flags.note.map_or(Ok(()), |note| write_note(&trial, &note, &workload.project_folder))?;
    let worse = trial.why_worse().filter(|_| flags.fail_on_worse);
    worse.iter().for_each(|why| progress(format_args!("--fail-on-worse fails: {why}")));
    Ok(super::gate(trial.output_differs() || worse.is_some()))
}

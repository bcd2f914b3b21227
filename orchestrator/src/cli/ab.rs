//! `twinprof ab`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::build_flags::BuildFlags;
use super::view_flags::{Backends, FormatFlag};
use crate::capture::Settings;
use crate::project::machine;
use crate::system::{interrupt, progress};
use crate::workflow::ab::{Request, ab, write_note};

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
    /// Where to run them
    #[arg(long, value_enum, default_value_t)]
    backend: Backends,
    /// The time to spend on pairs, for all back ends together; each gets at least three
    #[arg(long, value_name = "N", default_value = "30", value_parser = super::seconds)]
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
    /// End a run that takes longer than this
    #[arg(long, value_name = "SECS", default_value = "600", value_parser = super::seconds)]
    timeout: Duration,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    build: BuildFlags,
}

pub fn run(flags: Flags) -> Result<ExitCode> {
    interrupt::watch()?;
    let workload = flags.build.workload(None)?;
    let trial = ab(&Request {
        workload: &workload,
        base: &flags.base,
        other: flags.other.as_deref(),
        backends: flags.backend.for_workload(&workload).each(),
        time: flags.seconds,
        sequential: flags.sequential,
        will_gate: flags.fail_on_worse,
        will_note: flags.note.is_some(),
        settings: Settings {
            timeout: flags.timeout,
            machine: machine::facts(),
            ..Settings::default()
        },
    })?;
    flags.format.print(&trial)?;
    flags.note.map_or(Ok(()), |note| write_note(&trial, &note, &workload.project_folder))?;
    let worse = trial.why_worse().filter(|_| flags.fail_on_worse);
    worse.iter().for_each(|why| progress(format_args!("--fail-on-worse fails: {why}")));
    Ok(super::gate(trial.output_differs() || worse.is_some()))
}

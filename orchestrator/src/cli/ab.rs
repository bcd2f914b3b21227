//! `twinprof ab`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::backend_flags;
use super::build_flags::{BenchesFlag, BuildFlags};
use super::view_flags::FormatFlag;
use crate::profile::Caveat;
use crate::project::ledger::Ledger;
use crate::project::machine;
use crate::project::source::Source;
use crate::system::cores::Cores;
use crate::system::progress;
use crate::system::text::parse_seconds;
use crate::workflow::ab::{Request, ab, ab_cases, write_note, write_note_on_cases};
use crate::workflow::cases::{Pattern, find_suites};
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
    #[command(flatten)]
    suites: BenchesFlag,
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
    let (workloads, left_out) = if flags.suites.benches.is_some() {
        let BuildFlags { workload, spec, .. } = &flags.build;
        let suites = find_suites(workload.as_deref(), spec, &std::env::current_dir()?)?;
        (suites.all, suites.left_out)
    } else {
        (vec![flags.build.workload()?], None)
    };
    let folder = &workloads[0].project_folder;
    if flags.note.is_some() {
        // A ledger that cannot take the note should be known before the wait.
        Ledger::open(folder)?;
    }
    let bases = Source::at_revision(&workloads, &flags.base, "base")?;
    let others = match &flags.other {
        Some(revision) => Source::at_revision(&workloads, revision, "other")?,
        None => workloads.iter().cloned().map(Source::working_tree).collect(),
    };
    let sources = Vec::from_iter(bases.into_iter().zip(others).map(<[Source; 2]>::from));
    let request = Request {
        backends: flags.backend,
        time: flags.seconds,
        core: Cores::of_this_process().best().filter(|_| !flags.sequential),
        will_gate: flags.fail_on_worse,
        machine: machine::facts(),
    };
    let (why_worse, output_differs) = if let Some(pattern) = &flags.suites.benches {
        let mut trials = ab_cases(&request, &sources, Pattern::new(Some(pattern), None))?;
        trials.caveats.extend(left_out.map(Caveat::Noted));
        flags.format.print(&trials)?;
        flags.note.map_or(Ok(()), |note| write_note_on_cases(&trials, &note, folder))?;
        (trials.why_worse(), false)
    } else {
        let trial = ab(&request, &workloads[0], &sources[0])?;
        flags.format.print(&trial)?;
        flags.note.map_or(Ok(()), |note| write_note(&trial, &note, folder))?;
        (trial.why_worse(), trial.output_differs())
    };
    let worse = why_worse.filter(|_| flags.fail_on_worse);
    worse.iter().for_each(|why| progress(format_args!("--fail-on-worse fails: {why}")));
    Ok(super::gate(output_differs || worse.is_some()))
}

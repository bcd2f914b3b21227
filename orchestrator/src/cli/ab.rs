//! `twinprof ab`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};

use super::backend_flags;
use super::build_flags::{BenchesFlag, BuildFlags, record_command};
use super::view_flags::FormatFlag;
use crate::workflow::ab::{Request, ab, ab_cases, write_note, write_note_on_cases};
use crate::workflow::cases::{Pattern, find_suites};
use crate::workflow::choice::BackendChoice;
use twinprof_analysis::analysis::Verdict;
use twinprof_measure::project::ledger::Ledger;
use twinprof_measure::project::machine;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::{Caveat, Variation};
use twinprof_model::system::cores::Cores;
use twinprof_model::system::say;
use twinprof_model::system::text::parse_seconds;

/// Build two revisions and time them in pairs, to prove whether a change saved time
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof ab main --note \"binary search for stop words\"")]
pub struct Flags {
    /// The revision to compare with [default: HEAD; with --set, --rustflags or --wasm-opt, the working tree without those]
    #[arg(value_name = "BASE_REV")]
    base: Option<String>,
    /// The changed revision [default: the working tree]
    #[arg(value_name = "REV")]
    other: Option<String>,
    /// Where to run them; both is native and wasm, or v8 for a script
    #[arg(long, default_value = "both", value_parser = backend_flags::choice())]
    backend: BackendChoice,
    /// The time to spend on pairs, for all back ends together; each gets at least three. Making layouts is extra
    #[arg(long, value_name = "N", default_value = "30", value_parser = parse_seconds)]
    seconds: Duration,
    #[command(flatten)]
    suites: BenchesFlag,
    /// Change a key of the cargo profile on the second side, such as lto=fat or package.NAME.opt-level=s; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = Variation::parse_setting, conflicts_with = "module")]
    set: Vec<(String, String)>,
    /// Add these to your rustflags on the second side
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, conflicts_with = "module")]
    rustflags: Vec<String>,
    /// Run the sides one after the other instead of on one core at once
    #[arg(long)]
    sequential: bool,
    /// Time only the two ordinary builds, whose verdict may be luck in where code lies
    #[arg(long)]
    one_layout: bool,
    /// Give a verdict, and exit with 0, even if the change alters the output
    #[arg(long)]
    output_may_differ: bool,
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

pub fn run(mut flags: Flags) -> Result<ExitCode> {
    flags.build.apply()?;
    let typed = flags.build.as_typed()?;
    let rustflags = shlex::split(&flags.rustflags.join(" "));
    let variation = Variation {
        profile: flags.set.into_iter().collect(),
        rustflags: rustflags.context("--rustflags has an open quote")?,
        // Between revisions it is a part of both sides' builds.
        wasm_opt: flags.build.spec.wasm_opt.take_if(|_| flags.base.is_none()),
    };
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
    let varied = Vec::from_iter(workloads.iter().map(|it| it.varied(&variation)));
    let side = |workloads: &[Workload], revision: Option<&str>, slot| match revision {
        Some(revision) => Source::at_revision(workloads, revision, slot),
        None => Ok(workloads.iter().cloned().map(Source::working_tree).collect()),
    };
    let base = flags.base.as_deref().or((!varied[0].is_varied()).then_some("HEAD"));
    let bases = side(&workloads, base, "base")?;
    let others = side(&varied, flags.other.as_deref(), "other")?;
    let sources = Vec::from_iter(bases.into_iter().zip(others).map(<[Source; 2]>::from));
    let request = Request {
        backends: flags.backend,
        time: flags.seconds,
        core: Cores::of_this_process().best().filter(|_| !flags.sequential),
        uses_layouts: !flags.one_layout,
        output_may_differ: flags.output_may_differ,
        will_gate: flags.fail_on_worse,
        machine: machine::facts(),
    };
    let (why_worse, is_void) = if let Some(pattern) = &flags.suites.benches {
        let mut trials = ab_cases(&request, &sources, Pattern::new(Some(pattern), None))?;
        trials.caveats.extend(left_out.map(Caveat::Noted));
        let has_counts = trials.cases.iter().any(|case| case.counts.is_some());
        let can_lock_in = has_counts && trials.why_worse().is_none();
        let next = if can_lock_in { "budget set --benches" } else { "benches" };
        flags.format.print(&trials, &[&format!("{next}{typed}")])?;
        flags.note.map_or(Ok(()), |note| write_note_on_cases(&trials, &note, folder))?;
        (trials.why_worse(), false)
    } else {
        let trial = ab(&request, &workloads[0], &sources[0])?;
        let is_win = !trial.is_void()
            && trial.why_worse().is_none()
            && trial.backends.iter().any(|each| each.verdict() == Verdict::Better);
        let can_lock_in = is_win && !trial.has_budget && trial.instructions().is_some();
        let next = if can_lock_in { "budget set" } else { record_command(&workloads[0]) };
        flags.format.print(&trial, &[&format!("{next}{typed}")])?;
        flags.note.map_or(Ok(()), |note| write_note(&trial, &note, folder))?;
        (trial.why_worse(), trial.is_void())
    };
    let worse = why_worse.filter(|_| flags.fail_on_worse);
    worse.iter().for_each(|why| say(format_args!("--fail-on-worse fails: {why}")));
    Ok(super::gate(is_void || worse.is_some()))
}

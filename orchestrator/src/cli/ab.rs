//! `twinprof ab`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use twinprof_analysis::analysis::{Gate, Outcome, Trial};
use twinprof_analysis::render::{Format, Page};
use twinprof_measure::project::budget_file::BudgetFile;
use twinprof_measure::project::last_trial;
use twinprof_measure::project::ledger::Ledger;
use twinprof_measure::project::machine;
use twinprof_measure::project::snapshot::Snapshot;
use twinprof_measure::project::source::Source;
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::Variation;
use twinprof_model::run_failure;
use twinprof_model::system::cores::Cores;
use twinprof_model::system::failure::FailureKind;
use twinprof_model::system::say;
use twinprof_model::system::text::{parse_seconds, shell_word};

use super::build_flags::{BenchesFlag, BuildFlags};
use super::next::Asked;
use super::view_flags::FormatFlag;
use super::{backend_flags, next};
use crate::cli::build_flags::PartitionFlag;
use crate::workflow::ab::{Request, ab, write_note};
use crate::workflow::choice::BackendChoice;
use crate::workflow::prepare::{Pattern, Share, find_suites};

/// Build two revisions and time them in pairs, to prove whether a change saved time
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof ab main --note \"binary search for stop words\"")]
pub struct Flags {
    /// The revision to compare with [default: HEAD; with --set or --rustflags, the working tree without those]
    #[arg(value_name = "BASE_REV")]
    base: Option<String>,
    /// The changed revision [default: the working tree]
    #[arg(value_name = "REV")]
    other: Option<String>,
    /// Where to run them; both is native and wasm, or a JavaScript engine for a script
    #[arg(long, default_value = "both", value_parser = backend_flags::choice())]
    backend: BackendChoice,
    /// The time to spend on pairs, for all cases and back ends together; each gets at least three. Counting and making layouts are extra
    #[arg(long, value_name = "N", default_value = "30", value_parser = parse_seconds)]
    seconds: Duration,
    #[command(flatten)]
    suites: BenchesFlag,
    /// Take the cases that have budgets, each by itself
    #[arg(long, conflicts_with = "case")]
    budgeted: bool,
    #[command(flatten)]
    partition: PartitionFlag,
    /// Change a key of the cargo profile on the second side, such as lto=fat or package.NAME.opt-level=s, or wasm-opt=FLAGS; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = Variation::parse_setting)]
    set: Vec<(String, String)>,
    /// Add these to your rustflags on the second side
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, conflicts_with_all = ["module", "pkg"])]
    rustflags: Vec<String>,
    /// Run the sides one after the other instead of on one core at once
    #[arg(long)]
    sequential: bool,
    /// Time only the two ordinary builds, whose verdict may be luck in where code lies
    #[arg(long)]
    one_layout: bool,
    /// Draw the layouts that an earlier run printed this seed for [default: new ones]
    #[arg(long, value_name = "N", conflicts_with = "one_layout")]
    seed: Option<u32>,
    /// Run this shell command on the second side first, and exit with 1 if it fails [default: `check` in twinprof.toml]
    #[arg(long, value_name = "COMMAND", value_parser = super::some_text)]
    check: Option<String>,
    /// Give a verdict, and exit with 0, even if the change alters the output
    #[arg(long)]
    output_may_differ: bool,
    /// Add this idea and its result to the ledger
    #[arg(long, value_name = "TEXT", value_parser = super::some_text)]
    note: Option<String>,
    /// Exit with 1 if the change is for the worse, and with 2 or 3 if anything was not measured
    #[arg(long)]
    fail_on_worse: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    build: BuildFlags,
}

impl Flags {
    /// Spells the two sides and where they run, each word after a space.
    fn sides_as_typed(&self) -> String {
        let settings = self.set.iter().map(|(key, value)| format!("--set={key}={value}"));
        let rustflags = self.rustflags.iter().map(|flags| format!("--rustflags={flags}"));
        let revisions = self.base.iter().chain(&self.other).cloned();
        let words = revisions.chain(settings).chain(rustflags);
        String::from_iter(words.map(|word| format!(" {}", shell_word(&word))))
            + &self.backend.as_flag()
    }
}

pub fn run(mut flags: Flags) -> Result<ExitCode> {
    let again = flags.sides_as_typed();
    let partition = flags.partition.partition;
    let by_case = flags.suites.benches.or(flags.budgeted.then(String::new));
    let pattern = flags.build.apply_by_case(by_case)?;
    let older_package = (flags.build.spec.pkg.len() == 2).then(|| flags.build.spec.pkg.remove(0));
    anyhow::ensure!(
        older_package.is_none() || flags.base.is_none(),
        "two packages are the two sides; leave out the revisions"
    );
    let mut profile: std::collections::BTreeMap<String, String> = flags.set.into_iter().collect();
    let wasm_opt = profile.remove(Variation::WASM_OPT);
    let spec = &flags.build.spec;
    anyhow::ensure!(
        profile.is_empty() || spec.module.is_none() && spec.pkg.is_empty(),
        "cargo does not build this, so --set takes only wasm-opt=FLAGS"
    );
    let older = older_package.map(|folder| {
        let mut build = flags.build.clone();
        build.spec.pkg = vec![folder];
        build.workload()
    });
    let rustflags = shlex::split(&flags.rustflags.join(" "));
    let variation = Variation {
        profile,
        rustflags: rustflags.context("--rustflags has an open quote")?,
        wasm_opt,
    };
    let (mut workloads, left_out) = if pattern.is_some() {
        let BuildFlags { workload, spec, .. } = &flags.build;
        let suites = find_suites(workload.as_deref(), spec, &std::env::current_dir()?)?;
        (suites.all, suites.left_out)
    } else {
        (vec![flags.build.clone().workload()?], None)
    };
    let folder = &workloads[0].project_folder.clone();
    let budgets = flags.budgeted.then(|| BudgetFile::open(folder)).transpose()?;
    let share = Share { partition, budgeted: budgets.map(|file| file.names().cloned().collect()) };
    if let Some(names) = &share.budgeted {
        workloads.retain(|suite| names.iter().any(|name| next::is_budget_of(suite, name)));
        anyhow::ensure!(
            !workloads.is_empty(),
            "no case has a budget; `twinprof budget set --benches` gives each one"
        );
    }
    if flags.note.is_some() {
        // A ledger that cannot take the note should be known before the wait.
        Ledger::open(folder)?;
    }
    let varied = Vec::from_iter(workloads.iter().map(|workload| workload.varied(&variation)));
    let side = |workloads: &[Workload], revision: Option<&str>, slot| match revision {
        Some(revision) => Source::at_revision(workloads, revision, slot),
        None => Ok(workloads.iter().cloned().map(Source::working_tree).collect()),
    };
    let base = flags.base.as_deref().or((!varied[0].is_varied()).then_some("HEAD"));
    let bases = match older {
        Some(package) => vec![Source::working_tree(package?)],
        None => side(&workloads, base, "base")?,
    };
    let others = side(&varied, flags.other.as_deref(), "other")?;
    let sources = Vec::from_iter(bases.into_iter().zip(others).map(<[Source; 2]>::from));
    last_trial::forget();
    let second = &sources[0][1];
    let before = second.is_working_tree().then(|| Snapshot::before_a_run(&second.workload));
    let request = Request {
        backends: flags.backend,
        share,
        cases: pattern.as_deref().map(|pattern| Pattern::new(Some(pattern), None)),
        time: flags.seconds,
        core: Cores::of_this_process().best().filter(|_| !flags.sequential),
        seed: (!flags.one_layout).then(|| flags.seed.unwrap_or_else(|| fastrand::u32(..1_000_000))),
        check: flags.check,
        output_may_differ: flags.output_may_differ,
        machine: machine::facts(),
    };
    let mut trial = ab(&request, &sources)?;
    trial.caveats.extend(left_out);
    // A folder that cannot be written costs the write-up, and not the verdict.
    let measured = before.map(|before| before.after_the_run(&second.workload));
    let is_stored = last_trial::store(trial.render(Format::Markdown), measured).is_ok();

    let asked = Asked {
        workloads: &workloads,
        build: &flags.build,
        pattern: pattern.as_deref(),
        backend: flags.backend,
        sides: &again,
        is_of_working_tree: second.is_working_tree() && !second.workload.is_varied(),
    };
    let next = next::after_a_trial(&trial, &asked, is_stored)?;
    flags.format.print(&trial, &next.iter().map(String::as_str).collect::<Vec<_>>())?;
    flags.note.map_or(Ok(()), |note| write_note(&trial, &note, folder))?;
    exit_code(&trial, flags.fail_on_worse)
}

fn exit_code(trial: &Trial, is_gate: bool) -> Result<ExitCode> {
    // A workload that cannot run fails the command. A case that cannot leaves the others their verdicts.
    let broken =
        trial.outcomes().filter(|_| !trial.is_by_case).find_map(|(_, on)| match &on.outcome {
            Outcome::Failed(failure) => {
                (failure.kind != FailureKind::TimedOut || !is_gate).then_some(failure)
            }
            Outcome::NotMeasured(failure) => {
                trial.outcomes().all(|(_, on)| on.verdict().is_none()).then_some(failure)
            }
            _ => None,
        });
    if let Some(failure) = broken {
        return Err(failure.clone().into());
    }
    match trial.gate() {
        Gate::Fails(why) if is_gate => say(format_args!("--fail-on-worse fails: {why}")),
        Gate::NotMeasured(why) if is_gate => {
            return Err(run_failure!("--fail-on-worse cannot pass: {why}"));
        }
        _ => return Ok(super::gate(trial.fails_ungated())),
    }
    Ok(super::gate(true))
}

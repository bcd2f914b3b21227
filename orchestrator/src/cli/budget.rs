//! `twinprof budget`.

use std::process::ExitCode;

use anyhow::Result;
use twinprof_analysis::analysis::WorkloadBudget;
use twinprof_measure::project::budget_file::BudgetFile;
use twinprof_measure::project::build_variables;
use twinprof_model::profile::BackendName;
use twinprof_model::system::failure::Failure;

use super::build_flags::{BenchesFlag, BuildFlags};
use super::next;
use super::view_flags::FormatFlag;
use crate::cli::build_flags::PartitionFlag;
use crate::workflow::budget::{Action, Wanted, budget};
use crate::workflow::prepare::Share;

/// Keep ceilings on exact instructions, copies, allocations and size in twinprof-budget.toml
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof budget check")]
pub struct Flags {
    #[command(subcommand)]
    action: ActionFlags,
}

#[derive(clap::Subcommand)]
enum ActionFlags {
    /// Record a first budget with 1% of headroom, or add the ceilings that one lacks
    #[command(after_help = "Example: twinprof budget set --function parse_line")]
    Set {
        /// Give this function a ceiling of its own; may be repeated
        #[arg(long, value_name = "FUNCTION")]
        function: Vec<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Check every budget, or one workload's; exit with 1 if a ceiling is exceeded or the output differs
    #[command(after_help = "Example: twinprof budget check --format markdown")]
    Check {
        #[command(flatten)]
        partition: PartitionFlag,
        #[command(flatten)]
        common: Common,
    },
    /// Lower the ceilings that have room to spare, in every budget or one workload's
    #[command(after_help = "Example: twinprof budget tighten")]
    Tighten(Common),
    /// Raise the exceeded ceilings, and write the reason to the ledger
    #[command(after_help = "Example: twinprof budget accept --why \"validates UTF-8 now\"")]
    Accept {
        /// The reason
        #[arg(long, value_name = "TEXT", value_parser = super::some_text)]
        why: String,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
struct Common {
    /// Where to count [default: as the budget was set; for a new one, both wasm and native where it runs there]
    #[arg(long, value_parser = super::backend_flags::one())]
    backend: Option<BackendName>,
    #[command(flatten)]
    suites: BenchesFlag,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    build: BuildFlags,
}

pub fn run(flags: Flags) -> Result<ExitCode> {
    let mut share = Share::default();
    let (action, Common { backend, suites, format, mut build }) = match flags.action {
        ActionFlags::Set { function, common } => (Action::Set(function), common),
        ActionFlags::Check { partition, common } => {
            share.partition = partition.partition;
            (Action::Check, common)
        }
        ActionFlags::Tighten(common) => (Action::Tighten, common),
        ActionFlags::Accept { why, common } => (Action::Accept(why), common),
    };
    let benches = build.apply_by_case(suites.benches)?;
    let typed = build.clone();
    let wanted = Wanted {
        name: build.workload,
        flags: build.spec,
        backend,
        benches,
        share,
        build_variables: build_variables::of_this_process(),
        here: std::env::current_dir()?,
    };
    let reports = budget(&wanted, &action)?;
    let why_unchecked = |budget: &WorkloadBudget| {
        Some(budget.why_unchecked()?.within(format_args!("{} was not checked", budget.workload)))
    };
    let mut unchecked: Vec<Failure> = reports.each.iter().filter_map(why_unchecked).collect();
    // As in `benches`, a case that cannot run gets its reason, and fails no other's new budget.
    if matches!(action, Action::Set(_)) && unchecked.len() < reports.each.len() {
        unchecked.clear();
    }
    let next = match action {
        _ if !unchecked.is_empty() => None,
        Action::Check => {
            let file = BudgetFile::open(&wanted.project_folder()?)?;
            let first = reports.each.first();
            first.and_then(|first| next::prove_as_budgeted(&file, &first.workload, &typed))
        }
        _ => Some("budget check".to_owned()),
    };
    format.print(&reports, next.as_deref().as_slice())?;
    // A budget that was not checked never passes.
    let codes =
        Vec::from_iter(unchecked.into_iter().map(|failure| super::report_error(failure.into())));
    let failure = codes.first().copied().filter(|_| !reports.is_breached());
    Ok(failure.unwrap_or(super::gate(reports.is_breached())))
}

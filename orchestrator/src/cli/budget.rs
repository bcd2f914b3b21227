//! `twinprof budget`.

use std::process::ExitCode;

use anyhow::Result;

use super::build_flags::BuildFlags;
use super::view_flags::FormatFlag;
use crate::analysis::{BudgetReports, WorkloadBudget};
use crate::system::interrupt;
use crate::workflow::budget::{Action, budget};

/// Keep ceilings on exact wasm instructions, allocations and size in twinprof-budget.toml
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof budget check")]
pub struct Flags {
    #[command(subcommand)]
    action: ActionFlags,
}

#[derive(clap::Subcommand)]
enum ActionFlags {
    /// Record a first budget, with 1% of headroom
    #[command(after_help = "Example: twinprof budget set --function parse_line")]
    Set {
        /// Give this function a ceiling of its own; may be repeated
        #[arg(long, value_name = "FUNCTION")]
        function: Vec<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Exit with 1 if a ceiling is exceeded or the output differs
    #[command(after_help = "Example: twinprof budget check --format markdown")]
    Check(Common),
    /// Lower the ceilings that have room to spare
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
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    build: BuildFlags,
}

pub fn run(flags: Flags) -> Result<ExitCode> {
    interrupt::watch()?;
    let (action, Common { format, build }) = match flags.action {
        ActionFlags::Set { function, common } => (Action::Set(function), common),
        ActionFlags::Check(common) => (Action::Check, common),
        ActionFlags::Tighten(common) => (Action::Tighten, common),
        ActionFlags::Accept { why, common } => (Action::Accept(why), common),
    };
    let workload = build.workload(None)?;
    let report = Ok(budget(&workload, &action)?);
    let only = WorkloadBudget { workload: workload.name, report, caveats: Vec::new() };
    let reports = BudgetReports { each: vec![only], has_other_budgets: false };
    format.print(&reports)?;
    Ok(super::gate(reports.is_breached()))
}

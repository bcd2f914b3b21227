//! `twinprof benches`.

use anyhow::Result;
use twinprof_analysis::analysis::{BenchTable, CaseRow};
use twinprof_measure::project::workload::Workload;
use twinprof_model::profile::BackendName;
use twinprof_model::system::failure::run_failure;

use super::build_flags::{BuildFlags, benches_flag};
use super::view_flags::FormatFlag;
use super::{backend_flags, next};
use crate::cli::build_flags::PartitionFlag;
use crate::workflow::benches::{Request, benches};
use crate::workflow::choice::BackendChoice;
use crate::workflow::prepare::{Pattern, Share, find_suites};

/// Measure one iteration of each case of the benchmark suites, on each back end
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof benches parse --backend native --backend wasm")]
pub struct Flags {
    /// Only the cases whose names hold this text, or else match it as a regular expression
    #[arg(conflicts_with = "case")]
    pattern: Option<String>,
    /// Where to run them; may be repeated
    #[arg(long, default_value = "all", value_parser = backend_flags::choice())]
    backend: Vec<BackendChoice>,
    /// Only list the cases
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    partition: PartitionFlag,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    build: BuildFlags,
}

pub fn run(mut flags: Flags) -> Result<()> {
    let given = flags.build.spec.case.is_none().then(|| flags.pattern.unwrap_or_default());
    let pattern = flags.build.apply_by_case(given)?;
    let BuildFlags { workload, spec, .. } = &flags.build;
    let suites = find_suites(workload.as_deref(), spec, &std::env::current_dir()?)?;
    let workloads = suites.all.clone();
    let table = benches(Request {
        suites,
        pattern: Pattern::new(pattern.as_deref(), spec.case.as_deref()),
        share: Share { partition: flags.partition.partition, budgeted: None },
        backends: flags.backend,
        only_list: flags.list,
    })?;
    let next = next_steps(&table, &workloads, &flags.build, pattern.as_deref())?;
    flags.format.print(&table, &next.iter().map(String::as_str).collect::<Vec<_>>())?;
    if table.has_failed() { Err(run_failure!("no case ran")) } else { Ok(()) }
}

/// Leads to the costliest of the cases that ran on most back ends.
fn next_steps(
    table: &BenchTable,
    suites: &[Workload],
    build: &BuildFlags,
    pattern: Option<&str>,
) -> Result<Vec<String>> {
    if table.backends.is_empty() {
        return Ok(vec![format!("benches{}", build.as_typed()?)]);
    }
    let cost = |row: &&CaseRow| (row.ran_on.len(), row.ran_on.first().map(|(_, ns)| *ns as u64));
    let costliest = table.rows.iter().rev().max_by_key(cost);
    let Some((row, (first, _))) =
        costliest.and_then(|row| row.ran_on.first().map(|ran| (row, ran)))
    else {
        return Ok(vec!["doctor".to_owned()]);
    };
    let has_both =
        [BackendName::NATIVE, BackendName::WASM].iter().all(|on| row.ran_on.contains_key(on));
    let backend = if has_both { "both" } else { first.0 };
    let only = if has_both { String::new() } else { format!(" --backend {backend}") };
    let case = build.of_case(&row.bench, Some(row.name.clone())).as_typed()?;
    let mut steps = vec![format!("why{only}{case}"), format!("record {backend}{case}")];
    if table.rows.iter().any(|row| row.instructions.or(row.native_instructions).is_some()) {
        let is_own = |budget: &str| suites.iter().any(|own| next::is_budget_of(own, budget));
        let flags = benches_flag(pattern) + &build.as_typed()?;
        steps.push(next::guard(&suites[0].project_folder, is_own, &flags));
    }
    Ok(steps)
}

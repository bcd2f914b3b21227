//! `twinprof benches`.

use anyhow::Result;
use twinprof_model::system::failure::run_failure;

use super::backend_flags;
use super::build_flags::BuildFlags;
use super::view_flags::FormatFlag;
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
    let table = benches(Request {
        suites: find_suites(workload.as_deref(), spec, &std::env::current_dir()?)?,
        pattern: Pattern::new(pattern.as_deref(), spec.case.as_deref()),
        share: Share { partition: flags.partition.partition, budgeted: None },
        backends: flags.backend,
        only_list: flags.list,
    })?;
    flags.format.print(&table, &["doctor"])?;
    if table.has_failed() { Err(run_failure!("no case ran")) } else { Ok(()) }
}

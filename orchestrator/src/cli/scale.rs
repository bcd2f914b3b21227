//! `twinprof scale`.

use std::process::ExitCode;

use anyhow::Result;
use twinprof_analysis::render::WithFlags;
use twinprof_measure::capture::backend::Role;
use twinprof_model::profile::BackendName;
use twinprof_model::system::failure::run_failure;
use twinprof_model::system::say;

use super::backend_flags;
use super::build_flags::{BuildFlags, record_command};
use super::view_flags::FormatFlag;
use crate::workflow::choice::one_backend;
use crate::workflow::scale::scale;

/// Count the workload at several sizes, and name the functions that grow faster than its input
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof scale --fail-above 1.5")]
pub struct Flags {
    /// What to multiply the workload's `size` by [default: 1,2,4,8]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = positive)]
    factors: Vec<f64>,
    /// Exit with 1 if the total or a function grows faster than n to this power
    #[arg(long, value_name = "EXPONENT", value_parser = positive)]
    fail_above: Option<f64>,
    /// Where to count [default: wasm, or else whichever can run the workload]
    #[arg(long, value_parser = backend_flags::one())]
    backend: Option<BackendName>,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    build: BuildFlags,
}

pub fn run(flags: Flags) -> Result<ExitCode> {
    flags.build.apply()?;
    let workload = flags.build.clone().workload()?;
    let backend = one_backend(flags.backend, Role::Counting, &workload)?;
    let record = record_command(&workload);
    let found = scale(workload, backend, &flags.factors)?;
    let typed = flags.build.with_case(found.largest_case.clone()).as_typed()?;
    flags.format.print(&WithFlags(&found, &typed), &[&format!("{record}{typed}")])?;

    let Some(limit) = flags.fail_above else { return Ok(ExitCode::SUCCESS) };
    if let Some((growth, exponent)) = found.steepest_above(limit) {
        say(format_args!("--fail-above {limit} fails: n^{exponent:.2}, {}", growth.name));
        return Ok(super::gate(true));
    }
    if found.work.total.fit.is_none() {
        return Err(run_failure!("--fail-above cannot pass: fewer than three sizes were counted"));
    }
    Ok(ExitCode::SUCCESS)
}

fn positive(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().parse().ok().filter(|it: &f64| *it > 0.0 && *it <= 1e6);
    number.ok_or("give a number above 0 and up to a million, such as 0.5 or 2")
}

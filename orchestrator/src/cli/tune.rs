//! `twinprof tune`.

use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;

use super::backend_flags;
use super::build_flags::{BuildFlags, record_command};
use super::view_flags::FormatFlag;
use crate::workflow::tune::{Request, tune};
use twinprof_analysis::analysis::Goal;
use twinprof_analysis::render::WithFlags;
use twinprof_model::profile::BackendName;
use twinprof_model::system::cores::Cores;

/// Search build settings for a faster or smaller build, and confirm the best
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof tune --goal size --minutes 10")]
pub struct Flags {
    /// Where to time [default: v8, or wasm without Node.js]
    #[arg(long, value_parser = backend_flags::one())]
    backend: Option<BackendName>,
    /// What to choose by
    #[arg(long, value_enum, default_value_t)]
    goal: Goal,
    /// For all of it, builds included
    #[arg(long, value_name = "N", default_value = "4", value_parser = minutes)]
    minutes: Duration,
    /// Let a variant be chosen even if it alters the output
    #[arg(long)]
    output_may_differ: bool,
    /// Write the choice to Cargo.toml and its kin. After a search of the same code, this only confirms that one's choice
    #[arg(long)]
    apply: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    build: BuildFlags,
}

pub fn run(flags: Flags) -> Result<()> {
    flags.build.apply()?;
    let goal = flags.goal.to_possible_value().filter(|_| flags.goal != Goal::default());
    let own = [
        flags.backend.map(|name| format!(" --backend {name}")),
        goal.map(|it| format!(" --goal {}", it.get_name())),
        flags.output_may_differ.then(|| " --output-may-differ".to_owned()),
    ];
    let build = flags.build.as_typed()?;
    let typed = String::from_iter(own.into_iter().flatten()) + &build;
    let workload = flags.build.workload()?;
    let next = record_command(&workload).to_owned() + &build;
    let tuning = tune(&Request {
        workload,
        backend: flags.backend,
        goal: flags.goal,
        time: flags.minutes,
        core: Cores::of_this_process().best(),
        output_may_differ: flags.output_may_differ,
        apply: flags.apply,
    })?;
    flags.format.print(&WithFlags(&tuning, &typed), &[&next])
}

fn minutes(text: &str) -> Result<Duration, &'static str> {
    let minutes = text.parse().ok().filter(|it: &f64| *it > 0.0 && *it <= 1e5);
    Ok(Duration::from_secs_f64(
        60.0 * minutes.ok_or("give a number of minutes, such as 0.5 or 10")?,
    ))
}

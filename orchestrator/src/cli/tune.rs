//! `twinprof tune`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use twinprof_analysis::analysis::Goal;
use twinprof_analysis::render::WithFlags;
use twinprof_model::system::cores::Cores;
use twinprof_model::system::text::shell_word;

use super::backend_flags;
use super::build_flags::{BuildFlags, record_command};
use super::view_flags::FormatFlag;
use crate::workflow::choice::BackendChoice;
use crate::workflow::tune::{Request, tune};

/// Search build settings for a faster or smaller build, and confirm the best
#[derive(clap::Args)]
#[command(after_help = "Example: twinprof tune --goal size --minutes 10")]
pub struct Flags {
    /// Where to time; with browsers, nothing is chosen that is slower in any [default: a JavaScript engine if there is one, or else wasm]
    #[arg(long, value_parser = backend_flags::one_or_browsers())]
    backend: Option<BackendChoice>,
    /// What to choose by
    #[arg(long, value_enum, default_value_t)]
    goal: Goal,
    /// For all of it, builds included
    #[arg(long, value_name = "N", default_value = "4", value_parser = minutes)]
    minutes: Duration,
    /// Run this shell command with the best settings, and exit with 1 if it fails [default: `check` in twinprof.toml]
    #[arg(long, value_name = "COMMAND", value_parser = super::some_text)]
    check: Option<String>,
    /// Let a variant be chosen even if it alters the output, and be written where nothing checks results
    #[arg(long)]
    output_may_differ: bool,
    /// Write the choice to Cargo.toml, .cargo/config.toml and twinprof.toml. After a search of the same code, this only confirms that one's choice
    #[arg(long)]
    apply: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    build: BuildFlags,
}

pub fn run(flags: Flags) -> Result<ExitCode> {
    flags.build.apply()?;
    let goal = flags.goal.to_possible_value().filter(|_| flags.goal != Goal::default());
    let own = [
        flags.backend.map(|choice| format!(" --backend {}", choice.word())),
        goal.map(|goal| format!(" --goal {}", goal.get_name())),
        flags.check.as_ref().map(|command| format!(" --check {}", shell_word(command))),
        flags.output_may_differ.then(|| " --output-may-differ".to_owned()),
    ];
    let build = flags.build.as_typed()?;
    let typed = String::from_iter(own.into_iter().flatten()) + &build;
    let workload = flags.build.workload()?;
    let next = record_command(&workload) + &build;
    let tuning = tune(&Request {
        workload,
        backends: flags.backend,
        goal: flags.goal,
        time: flags.minutes,
        core: Cores::of_this_process().best(),
        output_may_differ: flags.output_may_differ,
        check: flags.check,
        apply: flags.apply,
    })?;
    flags.format.print(&WithFlags(&tuning, &typed), &[&next])?;
    Ok(super::gate(tuning.fails_check))
}

fn minutes(text: &str) -> Result<Duration, &'static str> {
    let minutes = text.parse().ok().filter(|minutes: &f64| *minutes > 0.0 && *minutes <= 1e5);
    Ok(Duration::from_secs_f64(
        60.0 * minutes.ok_or("give a number of minutes, such as 0.5 or 10")?,
    ))
}

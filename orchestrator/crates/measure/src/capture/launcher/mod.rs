//! Every run is the child of a small launcher, a hidden subcommand, which owns the run's exit
//! status, CPU time, peak memory and time limit. Timing perf instead would count perf.
//!
//! This is the side that starts the launcher; `supervise` is the launcher itself.

mod orphans;
mod plan;
mod queueing;
mod run_report;
mod supervise;
mod usage;

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use plan::Job;
pub use plan::{Plan, Start};
pub use run_report::{EXITED_EARLY, Ending, RunReport, timed_out};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
pub use supervise::supervise;
use twinprof_model::system::exchange::Exchange;
use twinprof_model::system::failure::run_failure;
use twinprof_model::system::interrupt::on_interrupt;

pub const SUBCOMMAND: &str = "__launch";

/// Runs the programs at the same time. Their reports, one for each, are still to be checked.
pub fn run_together(plans: Vec<Plan>) -> Result<Vec<RunReport>> {
    let count = plans.len();
    let reports = carry_out(&Job::Together(plans), None)?;
    ensure!(reports.len() == count, "the launcher did not report every run");
    Ok(reports)
}

/// Carries out a plan of one run, with no profiler around it.
pub fn run_once(plan: &Plan) -> Result<RunReport> {
    launch(plan, None)?.pop().context("the launcher reported no run")
}

/// Carries out `plan`, under `profiler` if there is one: a command that takes the command to run.
/// Fails if a run does, whatever the profiler makes of it.
pub fn launch(plan: &Plan, profiler: Option<Command>) -> Result<Vec<RunReport>> {
    let reports = carry_out(&Job::InTurn(plan.clone()), profiler)?;
    reports.iter().try_for_each(|report| report.check(plan.timeout))?;
    Ok(reports)
}

fn carry_out(job: &Job, profiler: Option<Command>) -> Result<Vec<RunReport>> {
    let exchange = Exchange::new(job)?;
    let stderr_path = exchange.scratch.file("stderr");
    let twinprof = std::env::current_exe().context("cannot find twinprof's own executable")?;
    let mut command = match profiler {
        Some(mut profiler) => {
            profiler.arg(twinprof);
            profiler
        }
        None => Command::new(twinprof),
    };
    command.arg(SUBCOMMAND).args(exchange.paths());
    // In its own process group, the launcher misses the terminal's Ctrl-C and is stopped cleanly
    // here.
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null());
    let mut child = (command.stderr(File::create(&stderr_path)?).spawn())
        .with_context(|| format!("cannot start {}", command.get_program().display()))?;

    // The launcher ends its run when this pipe closes, as it does even if twinprof is killed.
    let (lifeline, pid) = (child.stdin.take(), Pid::from_child(&child));
    let _guard = on_interrupt(move || {
        drop(lifeline);
        let _ = waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
    });
    let status = child.wait()?;

    let reports: Option<Vec<RunReport>> = exchange.reply().ok();
    let says_why = |reports: &Vec<RunReport>| !reports.iter().all(RunReport::succeeded);
    reports.filter(|reports| status.success() || says_why(reports)).ok_or_else(|| {
        let stderr = fs::read(&stderr_path).unwrap_or_default();
        let (program, stderr) = (command.get_program().display(), String::from_utf8_lossy(&stderr));
        exchange
            .scratch
            .blame_if_full(run_failure!("{program} failed ({status}):\n{}", stderr.trim()))
    })
}

//! Every run is the child of a small launcher, a hidden subcommand, which owns the run's exit
//! status, CPU time, peak memory and time limit. Timing perf instead would count perf.
//!
//! This is the side that starts the launcher; `supervise` is the launcher itself.

mod orphans;
mod report;
mod supervise;
mod usage;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::BufReader;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::system::failure::run_failure;
use crate::system::files::Scratch;
use crate::system::interrupt::on_interrupt;
pub use report::{EXITED_EARLY, RunReport, timed_out};
pub use supervise::supervise;
pub use usage::queued_ns;

pub const SUBCOMMAND: &str = "__launch";

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub folder: OsString,
    pub environment: Vec<(String, OsString)>,
    pub timeout: Duration,
    /// Time past the limit for a program that watches the limit itself.
    pub grace: Duration,
    /// The launcher stops early at a run that fails.
    pub runs: u32,
    pub core: Option<usize>,
    pub times_the_pace: bool,
    pub start: Start,
}

/// When the work of a run begins that shares its core with another.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Start {
    AtOnce,
    /// The launcher stops it before this span of its timeline, until the other is ready too.
    HeldBefore(usize),
    /// It stops itself.
    Waits,
}

#[derive(Serialize, Deserialize)]
enum Job {
    InTurn(Plan),
    Together(Box<[Plan; 2]>),
}

impl Plan {
    pub fn new(program: &Path, timeout: Duration) -> Self {
        Self {
            program: program.into(),
            arguments: Vec::new(),
            folder: ".".into(),
            environment: Vec::new(),
            timeout,
            grace: Duration::ZERO,
            runs: 1,
            core: None,
            times_the_pace: false,
            start: Start::AtOnce,
        }
    }

    pub fn set(&mut self, variable: &str, value: impl Into<OsString>) {
        self.environment.push((variable.to_owned(), value.into()));
    }
}

/// Runs two programs at the same time. The reports are still to be checked.
pub fn run_together(plans: [Plan; 2]) -> Result<[RunReport; 2]> {
    let reports = carry_out(&Job::Together(Box::new(plans)), None)?;
    reports.try_into().ok().context("the launcher did not report both runs")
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
    let errand = Errand::new(job)?;
    let stderr_path = errand.scratch.file("stderr");
    let twinprof = std::env::current_exe().context("cannot find twinprof's own executable")?;
    let mut command = match profiler {
        Some(mut profiler) => {
            profiler.arg(twinprof);
            profiler
        }
        None => Command::new(twinprof),
    };
    command.arg(SUBCOMMAND).args(errand.paths());
    // In a group of its own it is spared the terminal's Ctrl-C, and is stopped in good order here.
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

    let reports: Option<Vec<RunReport>> = errand.report().ok();
    let says_why = |reports: &Vec<RunReport>| !reports.iter().all(RunReport::succeeded);
    reports.filter(|reports| status.success() || says_why(reports)).ok_or_else(|| {
        let stderr = fs::read(&stderr_path).unwrap_or_default();
        let (program, stderr) = (command.get_program().display(), String::from_utf8_lossy(&stderr));
        run_failure!("{program} failed ({status}):\n{}", stderr.trim())
    })
}

/// A plan for a hidden subcommand, and the place for its report.
pub struct Errand {
    scratch: Scratch,
}

impl Errand {
    pub fn new(plan: &impl Serialize) -> Result<Self> {
        let errand = Self { scratch: Scratch::new()? };
        write_json(&errand.paths()[0], plan)?;
        Ok(errand)
    }

    /// The subcommand's two arguments.
    pub fn paths(&self) -> [PathBuf; 2] {
        ["plan.json", "report.json"].map(|name| self.scratch.file(name))
    }

    pub fn report<T: DeserializeOwned>(&self) -> Result<T> {
        read_json(&self.paths()[1])
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(serde_json::from_reader(BufReader::new(file))?)
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    fs::write(path, serde_json::to_vec(value)?)
        .with_context(|| format!("cannot write {}; free some space or set TMPDIR", path.display()))
}

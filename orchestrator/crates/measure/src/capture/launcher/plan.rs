//! What the launcher is asked to run.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub folder: OsString,
    pub environment: Vec<(String, OsString)>,
    pub timeout: Duration,
    /// Time past the limit for a program that watches the limit itself.
    pub grace: Duration,
    /// How many runs to make. The launcher stops early at a run that fails.
    pub runs: u32,
    pub core: Option<usize>,
    /// Whether to follow the threads' queueing during each run, and time the calibration loop
    /// after.
    pub watches_the_machine: bool,
    pub start: Start,
    /// Whether the program gets the shim's channel, which is one more descriptor.
    pub is_workload: bool,
    /// The time from which the run's resources are followed, if they are.
    pub followed_from: Option<Duration>,
}

/// How two runs that are pinned to one core synchronize their start.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Start {
    AtOnce,
    /// The launcher stops the run before this span of its timeline, until the other is ready too.
    HeldBefore(usize),
    /// The run stops itself with SIGSTOP.
    Waits,
}

#[derive(Serialize, Deserialize)]
pub enum Job {
    InTurn(Plan),
    Together(Vec<Plan>),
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
            watches_the_machine: false,
            start: Start::AtOnce,
            is_workload: true,
            followed_from: None,
        }
    }

    pub fn set(&mut self, variable: &str, value: impl Into<OsString>) {
        self.environment.push((variable.to_owned(), value.into()));
    }

    /// What the program will find in `variable`.
    pub fn variable(&self, variable: &str) -> Option<OsString> {
        let set = self.environment.iter().rfind(|(name, _)| name == variable);
        set.map(|(_, value)| value.clone()).or_else(|| std::env::var_os(variable))
    }
}

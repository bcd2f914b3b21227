//! What a native sampler does.

use anyhow::Result;
use twinprof_model::profile::{Facts, ProfileBuilder, StackId};

use crate::capture::backend::Sessions;
use crate::capture::launcher::{self, Plan, RunReport};

pub trait NativeSampler {
    /// Carries out the plan. Every call must pass the same `builder`.
    fn record(
        &mut self,
        plan: &Plan,
        hz: u32,
        builder: &mut ProfileBuilder,
    ) -> Result<Vec<SampledRun>>;

    fn sessions(&self) -> Sessions {
        Sessions::ForEachRun
    }

    /// Adds to the facts of a finished capture, or corrects them.
    fn amend(&self, _: &mut Facts) {}
}

pub struct SampledRun {
    pub report: RunReport,
    /// The run's samples. Those outside the measured time are ignored.
    pub samples: Vec<NativeSample>,
    /// The time of the samples that the sampler says it had to drop.
    pub dropped_ns: u64,
    /// The sampler may not see the kernel.
    pub kernel_hidden: bool,
}

impl SampledRun {
    /// Makes a run for a sampler that sees the kernel and reports no drops.
    pub fn new(report: RunReport, samples: Vec<NativeSample>) -> Self {
        Self { report, samples, dropped_ns: 0, kernel_hidden: false }
    }
}

pub struct NativeSample {
    pub time_ns: u64,
    pub weight_ns: u64,
    /// The thread's name, or `None` for the main thread.
    pub thread: Option<String>,
    pub stack: StackId,
}

/// Why a sampler cannot work here. Each field is one sentence without its full stop.
pub struct Refusal {
    pub cause: String,
    pub remedy: String,
}

impl Refusal {
    pub fn new(cause: impl ToString, remedy: impl ToString) -> Self {
        Self { cause: cause.to_string(), remedy: remedy.to_string() }
    }

    /// The first sentence of what a program printed.
    pub fn first_words(stderr: &str) -> String {
        let lines =
            stderr.lines().map(str::trim).skip_while(|line| line.is_empty() || line.ends_with(':'));
        let text = Vec::from_iter(lines.take(3)).join(" ");
        text.split(". ").next().unwrap_or_default().trim_end_matches(['.', ' ']).to_owned()
    }
}

pub struct OnlyTiming;

impl NativeSampler for OnlyTiming {
    fn record(&mut self, plan: &Plan, _: u32, _: &mut ProfileBuilder) -> Result<Vec<SampledRun>> {
        let report = launcher::run_once(plan)?;
        Ok(vec![SampledRun::new(report, Vec::new())])
    }
}

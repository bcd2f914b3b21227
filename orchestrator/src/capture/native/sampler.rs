//! What a native sampler does, and the choice among them.

use anyhow::Result;

use super::in_process::InProcess;
use super::perf::{Perf, PerfOptions};
use super::samply::Samply;
use crate::capture::launcher::{self, Plan, RunReport};
use crate::profile::{Facts, ProfileBuilder, Sampler, StackId};
use crate::system::failure::run_failure;

/// In the order that `auto` tries them.
pub const SAMPLERS: [Sampler; 3] = [Sampler::Perf, Sampler::Samply, Sampler::InProcess];

pub trait NativeSampler {
    /// Carries out the plan. Always comes with the same `builder`.
    fn record(
        &mut self,
        plan: &Plan,
        hz: u32,
        builder: &mut ProfileBuilder,
    ) -> Result<Vec<SampledRun>>;

    /// Whether all runs must be in one call of `record`.
    fn needs_one_session(&self) -> bool {
        false
    }

    /// Adds to the facts of a finished capture, or corrects them.
    fn amend(&self, _: &mut Facts) {}
}

pub struct SampledRun {
    pub report: RunReport,
    /// Those outside the measured time are ignored.
    pub samples: Vec<NativeSample>,
    /// If the sampler may not see the kernel: how much of the unseen time it lost otherwise.
    pub lost_beside_kernel_ns: Option<u64>,
}

pub struct NativeSample {
    pub time_ns: u64,
    pub weight_ns: u64,
    /// `None` for the main thread.
    pub thread: Option<String>,
    pub stack: StackId,
}

/// Why a sampler cannot work here. Each is one sentence without its full stop.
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

/// Tries a recording, since only that shows whether this machine allows one.
///
/// Without `may_cache`, whatever has to be built for it is thrown away.
pub fn probe<'a>(
    sampler: Sampler,
    perf: PerfOptions<'a>,
    may_cache: bool,
) -> Result<Box<dyn NativeSampler + 'a>, Refusal> {
    Ok(match sampler {
        Sampler::Perf => Box::new(Perf::probe(perf)?),
        Sampler::Samply => Box::new(Samply::probe()?),
        Sampler::InProcess => Box::new(InProcess::probe(may_cache)?),
        _ => Box::new(OnlyTiming),
    })
}

pub struct Chosen<'a> {
    pub kind: Sampler,
    pub sampler: Box<dyn NativeSampler + 'a>,
    pub passed_over: Vec<(Sampler, String)>,
}

/// A sampler that is asked for is never replaced by another.
pub fn choose(wanted: Option<Sampler>, perf: PerfOptions) -> Result<Chosen> {
    let mut refusals: Vec<(Sampler, Refusal)> = Vec::new();
    for &kind in if wanted.is_some() { wanted.as_slice() } else { &SAMPLERS } {
        match probe(kind, perf, true) {
            Ok(sampler) => {
                let passed_over =
                    refusals.into_iter().map(|(kind, why)| (kind, why.cause)).collect();
                return Ok(Chosen { kind, sampler, passed_over });
            }
            Err(refusal) => refusals.push((kind, refusal)),
        }
    }
    let each = refusals.iter().map(|(kind, Refusal { cause, remedy })| {
        format!("{kind} cannot record here: {cause}. {remedy}.\n")
    });
    let other_ways = if wanted.is_some() { "--sampler auto tries the others, and " } else { "" };
    Err(run_failure!(
        "{}{other_ways}`twinprof record wasm` needs no profiler",
        String::from_iter(each)
    ))
}

struct OnlyTiming;

impl NativeSampler for OnlyTiming {
    fn record(&mut self, plan: &Plan, _: u32, _: &mut ProfileBuilder) -> Result<Vec<SampledRun>> {
        let report = launcher::run_once(plan)?;
        Ok(vec![SampledRun { report, samples: Vec::new(), lost_beside_kernel_ns: None }])
    }
}

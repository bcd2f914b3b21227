//! Captures a native executable.

mod perf;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::launcher::{self, Plan, RunReport};
use super::samples::SampledRuns;
use super::{Settings, announce};
use crate::profile::{Backend, BuildFacts, Metric, Profile, RunFacts, Sampler, names};
use crate::symbols::ElfSymbols;
use crate::system::failure::run_failure;
pub use perf::KeptFiles;
use perf::Perf;

pub struct Executable<'a> {
    pub path: &'a Path,
    /// Its package's folder, where it runs, as under `cargo bench`.
    pub folder: &'a Path,
    pub build: &'a BuildFacts,
}

pub enum NativeSampler {
    Perf(Box<Perf>),
    None,
}

impl NativeSampler {
    /// Fails now, before anything is built, if the sampler cannot work here.
    pub fn choose(wanted: Option<Sampler>) -> Result<Self> {
        match wanted {
            Some(Sampler::None) => Ok(Self::None),
            _ => Ok(Self::Perf(Box::new(Perf::probe()?))),
        }
    }

    fn kind(&self) -> Sampler {
        match self {
            Self::Perf(_) => Sampler::Perf,
            Self::None => Sampler::None,
        }
    }
}

pub fn capture(
    executable: &Executable,
    mut sampler: NativeSampler,
    settings: &Settings,
    kept: &KeptFiles,
) -> Result<Profile> {
    let plan = Plan {
        program: executable.path.into(),
        arguments: Vec::new(),
        folder: executable.folder.into(),
        environment: vec![("CARGO_MANIFEST_DIR".to_owned(), executable.folder.into())],
        timeout: settings.timeout,
        grace: Duration::ZERO,
        runs: 1,
    };
    let announce = |step: String| announce(executable.build, Backend::Native, step);

    // Unprofiled, so that an endless loop does not fill the disk with samples until it times out.
    announce("warm-up".to_owned());
    let report = launcher::run_once(&plan)?;
    let warm_up = run_facts(&report);
    // perf also stores samples of `setup` and of child processes. They may take four times the room.
    let all_cpu_ns = report.usage.cpu_ns + report.usage.children_cpu_ns;
    let schedule = settings.schedule(warm_up.time, warm_up.time.cpu_ns.max(all_cpu_ns / 4));
    let how = (Backend::Native, sampler.kind());
    let mut facts = settings.facts(how, executable.build, schedule, warm_up);
    facts.build.debug_info = has_debug_info(executable.path)?;

    let mut samples = SampledRuns::new(Metric::CPU, schedule.runs);
    // A session for each run keeps the temporary file small, but a kept file should hold them all.
    let batch = if kept.any() { schedule.runs } else { 1 };
    for first in (1..=schedule.runs).step_by(batch as usize) {
        announce(match batch {
            1 => format!("run {first} of {}", schedule.runs),
            _ => format!("{batch} runs"),
        });
        let reports = match &mut sampler {
            NativeSampler::Perf(perf) => {
                let session = perf.record(&Plan { runs: batch, ..plan.clone() }, schedule.hz)?;
                facts.kernel_hidden = perf
                    .add_samples(&session, first, &mut samples)
                    .map_err(|error| run_failure!("cannot read what perf recorded: {error:#}"))?;
                session.keep(kept)?;
                session.reports
            }
            NativeSampler::None => {
                let report = launcher::run_once(&plan)?;
                samples.add_unseen(names::NOT_SAMPLED, first, report.timeline.total().cpu_ns);
                vec![report]
            }
        };
        facts.runs.extend(reports.iter().map(run_facts));
    }
    Ok(samples.finish(facts))
}

fn run_facts(report: &RunReport) -> RunFacts {
    let output = report.outcome.output.as_ref().unwrap_or(&report.stdout);
    report.facts(&report.timeline, Some(output.clone()))
}

fn has_debug_info(path: &Path) -> Result<bool> {
    let data = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(object::File::parse(&*data).is_ok_and(|file| ElfSymbols::has_debug_info(&file)))
}

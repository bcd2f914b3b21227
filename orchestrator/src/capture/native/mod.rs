//! Captures a native executable.

mod allocations;
mod in_process;
mod perf;
mod preload;
mod sampler;
mod samply;
mod tally;

use std::path::Path;

use anyhow::{Context, Result};

use super::launcher::{self, Plan, RunReport};
use super::samples::SampledRuns;
use super::{Settings, announce};
use crate::profile::{BackendName, BuildFacts, Metric, Profile, RunFacts};
use crate::symbols::ElfSymbols;
pub use perf::{KeptFiles, PerfOptions};
pub use sampler::{Chosen, SAMPLERS, choose, probe};

pub struct Executable<'a> {
    pub path: &'a Path,
    /// Its package's folder, where it runs, as under `cargo bench`.
    pub folder: &'a Path,
    pub build: &'a BuildFacts,
}

impl Executable<'_> {
    pub fn plan(&self, settings: &Settings) -> Plan {
        let mut plan = Plan {
            folder: self.folder.into(),
            core: settings.core,
            ..Plan::new(self.path, settings.timeout)
        };
        plan.set("CARGO_MANIFEST_DIR", self.folder);
        plan
    }
}

/// `counting` is the build to count allocations in, if they are wanted.
pub fn capture(
    executable: &Executable,
    counting: Option<&Executable>,
    Chosen { kind, mut sampler, passed_over }: Chosen,
    settings: &Settings,
) -> Result<Profile> {
    let plan = Plan { times_the_pace: true, ..executable.plan(settings) };
    let announce = |step: &str| announce(executable.build, BackendName::NATIVE, step);

    // Unprofiled, so that an endless loop does not fill the disk with samples until it times out.
    announce("warm-up");
    let report = launcher::run_once(&plan)?;
    let warm_up = run_facts(&report);
    let counts_start_up = warm_up.start_up_ns.is_none();
    // perf also stores samples of `setup` and of child processes. They may take four times the room.
    let all_cpu_ns = report.usage.cpu_ns + report.usage.children_cpu_ns;
    let schedule = settings.schedule(warm_up.time, warm_up.time.cpu_ns.max(all_cpu_ns / 4));
    let mut facts =
        settings.facts((BackendName::NATIVE, kind), executable.build, schedule, warm_up);
    facts.build.debug_info = has_debug_info(executable.path)?;
    facts.passed_over = passed_over;
    facts.empty_process_ns = counts_start_up.then(|| empty_process_ns(settings)).flatten();

    let mut samples = SampledRuns::new(Metric::CPU, schedule.runs);
    if let Some(counting) = counting {
        announce("counting allocations");
        facts.counting = allocations::count(counting, settings, &mut samples.builder)?;
    }

    // A session for each run keeps the temporary file small.
    let batch = if sampler.needs_one_session() { schedule.runs } else { 1 };
    for first in (1..=schedule.runs).step_by(batch as usize) {
        announce(&match batch {
            1 => format!("run {first} of {}", schedule.runs),
            _ => format!("{batch} runs"),
        });
        let plan = Plan { runs: batch, ..plan.clone() };
        for (run, sampled) in
            (first..).zip(sampler.record(&plan, schedule.hz, &mut samples.builder)?)
        {
            tally::add_run(
                &sampled,
                run,
                executable.path,
                1_000_000_000 / u64::from(schedule.hz),
                &mut samples,
            );
            facts.kernel_hidden = sampled.lost_beside_kernel_ns.is_some();
            facts.runs.push(run_facts(&sampled.report));
        }
    }
    sampler.amend(&mut facts);
    Ok(samples.finish(facts))
}

pub fn run_facts(report: &RunReport) -> RunFacts {
    let output = report.outcome.output.as_ref().unwrap_or(&report.stdout);
    report.facts(&report.timeline, Some(output.clone()))
}

/// Without the shim nothing marks the end of start-up, so a program that does nothing stands in.
fn empty_process_ns(settings: &Settings) -> Option<u64> {
    let plan =
        Plan { runs: 3, core: settings.core, ..Plan::new("true".as_ref(), settings.timeout) };
    launcher::launch(&plan, None).ok()?.iter().map(|run| run.timeline.total().wall_ns).min()
}

fn has_debug_info(path: &Path) -> Result<bool> {
    let data = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    // On macOS it stays in the object files, where samply's reader finds it.
    Ok(object::File::parse(&*data).map_or(true, |file| ElfSymbols::has_debug_info(&file)))
}

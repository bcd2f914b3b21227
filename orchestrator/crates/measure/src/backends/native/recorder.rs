//! Records a native program under the chosen sampler.

use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result};
use twinprof_formats::symbols::NativeSymbols;
use twinprof_model::profile::{Caveat, CaveatKind, Facts, RunFacts, Sampler};
use twinprof_platform::{Os, System as _};

use super::choice::Chosen;
use super::tally;
use crate::capture::backend::{Recorder, Sessions, WarmUp};
use crate::capture::launcher::{self, Plan};
use crate::capture::samples::SampledRuns;

/// Below this share of the CPU time, a loss gets no caveat.
const NOTABLE_LOSS: f64 = 0.01;

pub struct NativeRecorder<'a> {
    plan: Plan,
    chosen: Chosen<'a>,
    kernel_hidden: bool,
    /// The CPU time that threads spent after their last samples, in all runs so far.
    lost_at_thread_ends_ns: u64,
}

impl<'a> NativeRecorder<'a> {
    pub fn new(plan: Plan, chosen: Chosen<'a>) -> Self {
        Self { plan, chosen, kernel_hidden: false, lost_at_thread_ends_ns: 0 }
    }

    fn program(&self) -> &Path {
        self.plan.program.as_ref()
    }

    /// Times a program that does nothing, to estimate start-up where no shim marks its end.
    fn empty_process_ns(&self) -> Option<u64> {
        let empty = Plan::new("true".as_ref(), self.plan.timeout);
        let runs = launcher::launch(&Plan { runs: 3, core: self.plan.core, ..empty }, None).ok()?;
        runs.iter().map(|run| run.timeline.total().wall_ns).min()
    }

    fn short_threads(&self, facts: &Facts) -> Option<Caveat> {
        let cpu_ns: u64 = facts.runs.iter().map(|run| run.time.cpu_ns).sum();
        let share = self.lost_at_thread_ends_ns as f64 / cpu_ns as f64;
        let message = format!(
            "{:.1}% of the CPU time that the kernel charged has no sample, and stands as [lost]. \
             A thread loses what it does after its last sample, and this workload's threads are \
             short. Raise --hz, up to 10000, or keep the threads in a pool.",
            100.0 * share
        );
        (share > NOTABLE_LOSS).then(|| CaveatKind::LostSamples.says(message))
    }
}

impl Recorder for NativeRecorder<'_> {
    fn sampler(&self) -> Sampler {
        self.chosen.kind
    }

    /// Runs once unprofiled, so that an endless loop cannot fill the disk with samples.
    fn warm_up(&mut self) -> Result<WarmUp> {
        let report = launcher::run_once(&self.plan)?;
        let facts = report.native_facts();
        // perf also stores samples of `setup` and of child processes. They may take four times the
        // room.
        let all_cpu_ns = report.usage.cpu_ns + report.usage.children_cpu_ns;
        Ok(WarmUp { sampled_ns: facts.time.cpu_ns.max(all_cpu_ns / 4), facts })
    }

    fn sampler_for_deep_stacks(&self) -> Option<Sampler> {
        let copies_stacks = self.chosen.kind != Sampler::InProcess;
        (self.chosen.is_automatic && copies_stacks && Os::HAS_LINUX_TOOLS)
            .then_some(Sampler::InProcess)
    }

    fn sessions(&self) -> Sessions {
        self.chosen.sampler.sessions()
    }

    fn sample(
        &mut self,
        runs: RangeInclusive<u32>,
        hz: u32,
        samples: &mut SampledRuns,
    ) -> Result<Vec<RunFacts>> {
        let plan = Plan { runs: runs.clone().count() as u32, ..self.plan.clone() };
        let recorded = self.chosen.sampler.record(&plan, hz, &mut samples.builder)?;
        let mut facts = Vec::new();
        for (run, sampled) in runs.zip(recorded) {
            let period_ns = 1_000_000_000 / u64::from(hz);
            let lost_ns = tally::add_run(&sampled, run, self.program(), period_ns, samples);
            // The in-process sampler's timer is the whole process's.
            if self.chosen.kind != Sampler::InProcess && sampled.dropped_ns < lost_ns / 2 {
                self.lost_at_thread_ends_ns +=
                    lost_ns.min(sampled.report.usage.other_threads_cpu_ns);
            }
            self.kernel_hidden = sampled.kernel_hidden;
            facts.push(sampled.report.native_facts());
        }
        Ok(facts)
    }

    fn amend(&mut self, facts: &mut Facts) -> Result<()> {
        let program = self.program();
        let data =
            std::fs::read(program).with_context(|| format!("cannot read {}", program.display()))?;
        facts.build.debug_info = object::File::parse(&*data)
            .map_or(true, |file| NativeSymbols::finds_debug_info(&file, program));
        if facts.warm_up.as_ref().is_some_and(|run| run.start_up_ns.is_none()) {
            facts.empty_process_ns = self.empty_process_ns();
        }
        facts.kernel_hidden = self.kernel_hidden;
        facts.passed_over.clone_from(&self.chosen.passed_over);
        facts.notes.extend(self.short_threads(facts));
        self.chosen.sampler.amend(facts);
        Ok(())
    }
}

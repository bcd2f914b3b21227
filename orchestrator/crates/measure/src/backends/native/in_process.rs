//! Samples with a library that is preloaded into the workload. Needs no permission.

use std::path::PathBuf;

use anyhow::{Context, Result};
use twinprof_formats::symbols::{Binaries, Ending, MemoryMap};
use twinprof_model::profile::{Facts, ProfileBuilder};
use twinprof_model::system::failure::run_failure;
use twinprof_model::system::process::QUICK_PROBE;
use twinprof_model::system::scratch::Scratch;

use super::preload;
use super::sampler::{NativeSample, NativeSampler, Refusal, SampledRun};
use crate::capture::launcher::{self, Plan, RunReport};

/// The timer fires at the kernel's tick, which is never slower than this.
const SLOWEST_TICK_NS: u64 = 10_000_000;

pub struct InProcess {
    library: PathBuf,
    binaries: Binaries,
    _built_in: Option<Scratch>,
}

impl InProcess {
    pub fn probe(may_cache: bool) -> Result<Self, Refusal> {
        // A cached library may have been built against another system's C library.
        Self::try_library(may_cache).or_else(|refusal| {
            if may_cache && preload::forget() { Self::try_library(may_cache) } else { Err(refusal) }
        })
    }

    fn try_library(may_cache: bool) -> Result<Self, Refusal> {
        let (library, built_in) = preload::library(may_cache).map_err(|error| {
            Refusal::new(
                format!("{error:#}"),
                "It is built once, and needs cargo, a linker and the crates.io registry for that",
            )
        })?;
        let sampler = Self { library, binaries: Binaries::default(), _built_in: built_in };
        let attempt = || {
            let twinprof = std::env::current_exe()?;
            let plan =
                Plan { arguments: vec!["--version".into()], ..Plan::new(&twinprof, QUICK_PROBE) };
            sampler.run(&plan, 99)
        };
        match attempt() {
            Ok(_) => Ok(sampler),
            Err(error) => Err(Refusal::new(
                Refusal::first_words(&format!("{error:#}")),
                "Its library is in the cache folder (XDG_CACHE_HOME), from which programs must be allowed to load",
            )),
        }
    }

    fn run(&self, plan: &Plan, hz: u32) -> Result<RunReport> {
        // LD_PRELOAD cannot hold a space or a colon, and an open descriptor's path has neither.
        let library = std::fs::File::open(&self.library).context("its library is gone")?;
        let by_descriptor = format!(
            "/proc/{}/fd/{}",
            std::process::id(),
            std::os::fd::AsRawFd::as_raw_fd(&library)
        );
        let is_plain = !self.library.to_string_lossy().contains([' ', ':']);
        let mut preloaded =
            if is_plain { self.library.clone().into_os_string() } else { by_descriptor.into() };

        let mut plan = plan.clone();
        if let Some(others) = plan.variable("LD_PRELOAD") {
            preloaded.extend([" ".as_ref(), &*others]);
            plan.set("TWINPROF_PRELOAD_OTHERS", others);
        }
        plan.set("LD_PRELOAD", preloaded);
        plan.set("TWINPROF_PRELOAD_HZ", hz.to_string());
        let report = launcher::run_together(vec![plan.clone()])?.remove(0);
        if report.ending == launcher::Ending::Signalled(libc::SIGPROF) {
            return Err(run_failure!(
                "the workload was killed by SIGPROF. The in-process sampler's timer outlives an exec, \
                 so use --sampler perf for a workload that replaces itself"
            ));
        }
        report.check(plan.timeout)?;
        match report.reported.memory_map {
            Some(_) => Ok(report),
            None => Err(run_failure!(
                "the in-process sampler got no report from the program. It must be linked \
                 dynamically, and return from main or call exit; otherwise use --sampler perf"
            )),
        }
    }
}

impl NativeSampler for InProcess {
    fn record(
        &mut self,
        plan: &Plan,
        hz: u32,
        builder: &mut ProfileBuilder,
    ) -> Result<Vec<SampledRun>> {
        let report = self.run(plan, hz)?;
        let map = MemoryMap::parse(
            report.reported.memory_map.as_deref().unwrap_or_default(),
            &mut self.binaries,
        );
        let measured =
            report.reported.samples.iter().filter(|(at, _)| report.timeline.span_at(*at).is_some());

        // The rate is seldom the one that was asked for. The cap keeps time in which the workload
        // blocked the signal from being spread over the rest.
        let total = report.timeline.total();
        let busy_cores = total.cpu_ns.div_ceil(total.wall_ns.max(1));
        let heaviest_ns = 2 * busy_cores * SLOWEST_TICK_NS.max(1_000_000_000 / u64::from(hz));
        let weight_ns =
            total.cpu_ns.checked_div(measured.clone().count() as u64).unwrap_or(0).min(heaviest_ns);

        let samples = measured.map(|(time_ns, stack)| {
            let cut = stack.addresses.strip_suffix(&[0]);
            let ending = if cut.is_some() { Ending::Broken } else { Ending::Orderly };
            let addresses = cut.unwrap_or(&stack.addresses).iter().enumerate();
            let inside_calls =
                addresses.map(|(depth, address)| address.saturating_sub((depth > 0).into()));
            let frames = map.resolve(&Vec::from_iter(inside_calls));
            let locations = self.binaries.locations(&frames, ending, builder);
            NativeSample {
                time_ns: *time_ns,
                weight_ns,
                thread: stack.thread.clone(),
                stack: builder.stack(&locations),
            }
        });
        let samples = samples.collect();
        Ok(vec![SampledRun::new(report, samples)])
    }

    /// Takes memory and process usage from the unprofiled warm-up, because this sampler stores and
    /// sends its samples inside the workload's process.
    fn amend(&self, facts: &mut Facts) {
        let Some(unprofiled) = &facts.warm_up else { return };
        for run in &mut facts.runs {
            run.peak_memory_bytes = unprofiled.peak_memory_bytes;
            run.process = unprofiled.process;
        }
    }
}

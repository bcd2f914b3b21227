//! Records in a JavaScript engine. Times come from plain runs, and each function's share of them
//! from other runs under the engine's sampler, in which it must not inline.

use std::ops::RangeInclusive;

use anyhow::Result;
use twinprof_formats::symbols::WasmSymbols;
use twinprof_model::profile::{
    Caveat, CaveatKind, Facts, FirstCall, Labels, LocationId, ProfileBuilder, RunFacts, Sampler,
    names,
};

use super::loaded::{Finished, LoadedModule, Variant};
use super::outline::Outline;
use super::runner::{Purpose, Runner, transcript};
use super::sampling::{Sampled, Sampling};
use crate::capture::backend::{Recorder, Sessions, WarmUp};
use crate::capture::launcher::Plan;
use crate::capture::samples::SampledRuns;
use crate::capture::settings::DEFAULT_HZ;

/// A smaller difference between the sampled and the timed runs' times is not worth a caveat.
const NOTABLE_DIFFERENCE: f64 = 0.1;
const NOTABLE_DIFFERENCE_NS: u64 = 5_000_000;

/// A package's first call is timed in this many processes or pages, unless its run is long.
const FIRST_CALLS: usize = 3;
const LONG_RUN_NS: u64 = 1_000_000_000;

pub struct EngineRecorder<'a> {
    loaded: &'a LoadedModule,
    sampler: Sampler,
    core: Option<usize>,
    symbols: WasmSymbols<'a>,
    stubbed_imports: Vec<String>,
    sampled_runs: Vec<RunFacts>,
    /// What the engine said of its latest samples.
    latest: Sampled,
    first_call: Option<FirstCall>,
}

impl<'a> EngineRecorder<'a> {
    pub fn new(loaded: &'a LoadedModule, sampler: Sampler, core: Option<usize>) -> Result<Self> {
        let symbols = WasmSymbols::new(&loaded.profiled().bytes)?;
        let (stubbed_imports, sampled_runs, latest, first_call) = Default::default();
        Ok(Self {
            loaded,
            sampler,
            core,
            symbols,
            stubbed_imports,
            sampled_runs,
            latest,
            first_call,
        })
    }

    fn run(&self, build: &Variant, purpose: Purpose) -> Result<Finished> {
        self.loaded.run(&build.program, Some(&build.bytes), purpose, self.core)
    }

    fn sample_runs(&mut self, hz: u32, runs: u32, builder: &mut ProfileBuilder) -> Result<()> {
        let (runner, profiled) = (&self.loaded.runner, self.loaded.profiled());
        let Finished { session, process, .. } = run_sampled(runner, profiled, hz, runs, self.core)?;
        let finished = self.loaded.finish(session, process, Some(&profiled.bytes))?;
        let (sampled, facts) =
            read_samples(runner, profiled, &finished, runs, &mut self.symbols, builder)?;
        self.sampled_runs.extend(facts);
        self.latest = sampled;
        Ok(())
    }

    fn notes(&self, facts: &Facts) -> Result<Vec<Caveat>> {
        let mut notes = self.latest.caveats.clone();
        let blocked = facts.runs.iter().map(blocked_share).min_by(f64::total_cmp);
        if let Some(share) = blocked.filter(|share| *share >= NOTABLE_DIFFERENCE) {
            let message = format!(
                "A run is blocked for {:.0}% of its wall time. The engine samples by the wall clock, so a call \
                 that blocks may be given CPU time that is other functions'. Move it into `setup`.",
                100.0 * share
            );
            notes.push(CaveatKind::BlockedSamples.says(message));
        }
        if let Some((timed, sampled)) = fastest(&facts.runs).zip(fastest(&self.sampled_runs))
            && timed.abs_diff(sampled)
                > NOTABLE_DIFFERENCE_NS.max((NOTABLE_DIFFERENCE * timed as f64) as u64)
        {
            let cause = if sampled > timed {
                "The engine's own inlining is off while it samples, so small functions that are called often \
                 may look dearer than they are."
            } else {
                "The machine's speed changed, or the code runs better without the engine's own inlining."
            };
            let message = format!(
                "The sampled runs took {:.2} times as long as the timed ones, to which the samples \
                 are scaled. {cause} Judge a change with `twinprof ab`.",
                sampled as f64 / timed as f64
            );
            notes.push(CaveatKind::SampledRunsDiffer.says(message));
        }
        if !self.loaded.profiles_what_ships()? {
            notes.push(CaveatKind::ProfileNotOfShippedBytes.says("Times, counts and the size are of the module that ships. The samples are not: they \
                 are of the module before wasm-opt, which would garble its debug info. The counts \
                 have physical functions only.",
            ));
        }
        if self.loaded.runner.invocation.script.is_some()
            && facts.build.recipe.is_some()
            && !self.symbols.has_debug_info()
        {
            notes.push(CaveatKind::PhysicalFunctions.says(
                "This wasm-bindgen does not keep debug info right, so inlined functions count as \
                 their callers, and lines are unknown. `cargo update -p wasm-bindgen` brings one \
                 that does.",
            ));
        }
        notes.extend(self.loaded.runner.runtime.caveat());
        Ok(notes)
    }
}

impl Recorder for EngineRecorder<'_> {
    fn sampler(&self) -> Sampler {
        self.sampler
    }

    fn warm_up(&mut self) -> Result<WarmUp> {
        let Finished { session, process, report } =
            self.run(&self.loaded.shipped, Purpose::Cold)?;
        self.stubbed_imports = report.stubbed_imports;
        let facts = session.facts(&process)?;
        let mut calls = vec![FirstCall { run_ns: facts.time.wall_ns, ..report.loading }];
        while calls.len() < FIRST_CALLS
            && facts.time.wall_ns < LONG_RUN_NS
            && self.loaded.runner.invocation.script.is_some()
        {
            let Finished { session, process, report } =
                self.run(&self.loaded.shipped, Purpose::Cold)?;
            calls.push(FirstCall {
                run_ns: session.facts(&process)?.time.wall_ns,
                ..report.loading
            });
        }
        let median = |step: fn(&FirstCall) -> u64| {
            let mut times: Vec<u64> = calls.iter().map(step).collect();
            times.sort_unstable();
            times[times.len() / 2]
        };
        self.first_call = Some(FirstCall {
            glue_ns: median(|call| call.glue_ns),
            compile_ns: median(|call| call.compile_ns),
            instantiate_ns: median(|call| call.instantiate_ns),
            run_ns: median(|call| call.run_ns),
        });
        Ok(WarmUp { sampled_ns: facts.time.cpu_ns, facts })
    }

    /// Samples all runs in one session, since starting a sampler takes longer than most runs.
    fn sessions(&self) -> Sessions {
        if self.loaded.runner.invocation.is_cold { Sessions::ForEachRun } else { Sessions::One }
    }

    fn sample(
        &mut self,
        runs: RangeInclusive<u32>,
        hz: u32,
        samples: &mut SampledRuns,
    ) -> Result<Vec<RunFacts>> {
        if self.sampler != Sampler::None {
            self.sample_runs(hz, runs.clone().count() as u32, &mut samples.builder)?;
        }
        let mut sampled = std::mem::take(&mut self.latest.by_run).into_iter();
        // Each run gets its own process: runs that share one are more alike than two recordings
        // are.
        let mut run_facts = Vec::new();
        for run in runs {
            let Finished { session, process, .. } =
                self.run(&self.loaded.shipped, Purpose::Timed)?;
            let mut stacks = sampled.next().unwrap_or_default();
            for (phase, time) in process.timeline.by_phase() {
                let stacks = stacks.swap_remove(&phase.cloned()).unwrap_or_default();
                add_phase(&stacks, time.cpu_ns, run, phase, samples);
            }
            run_facts.push(session.facts(&process)?);
        }
        Ok(run_facts)
    }

    fn amend(&mut self, facts: &mut Facts) -> Result<()> {
        // Process usage is dropped, since it is mostly that of the engine's start and the unmeasured
        // runs.
        for run in &mut facts.runs {
            run.process = None;
        }
        facts.first_call = self.first_call;
        facts.has_physical_samples = self.latest.is_physical;
        facts.engine = Some(self.loaded.engine());
        facts.build.debug_info = self.symbols.has_debug_info();
        facts.stubbed_imports = std::mem::take(&mut self.stubbed_imports);
        facts.sampled_runs = self.sampled_runs.iter().map(|run| run.time).collect();
        let notes = self.notes(facts)?;
        facts.notes.extend(notes);
        Ok(())
    }
}

/// The share of a run's wall time that it was blocked, not counting waits for a core.
fn blocked_share(RunFacts { time, queued_ns, .. }: &RunFacts) -> f64 {
    let blocked_ns = time.wall_ns.saturating_sub(time.cpu_ns + queued_ns.unwrap_or(0));
    if blocked_ns < NOTABLE_DIFFERENCE_NS { 0.0 } else { blocked_ns as f64 / time.wall_ns as f64 }
}

/// Returns the least CPU time of the runs, since a busy machine only ever adds time.
fn fastest(runs: &[RunFacts]) -> Option<u64> {
    runs.iter().map(|run| run.time.cpu_ns).min()
}

/// Adds a phase's samples. Ticks carry no CPU time, so each gets an equal part of the phase's.
fn add_phase(
    stacks: &[Vec<LocationId>],
    cpu_ns: u64,
    run: u32,
    phase: Option<&String>,
    samples: &mut SampledRuns,
) {
    if stacks.is_empty() {
        samples.add_unseen(names::NOT_SAMPLED, run, phase.cloned(), cpu_ns);
    }
    let time_of_first =
        |count: usize| (u128::from(cpu_ns) * count as u128 / stacks.len() as u128) as u64;
    for (index, stack) in stacks.iter().enumerate() {
        let time = time_of_first(index + 1) - time_of_first(index);
        if stack.is_empty() {
            samples.add_unseen(names::NOT_SAMPLED, run, phase.cloned(), time);
        } else {
            let stack = samples.builder.stack(stack);
            samples.add(
                stack,
                Labels { run: Some(run), phase: phase.cloned(), thread: None },
                time,
                1,
            );
        }
    }
}

fn run_sampled(
    runner: &Runner,
    build: &Variant,
    hz: u32,
    runs: u32,
    core: Option<usize>,
) -> Result<Finished> {
    let program = match runner.runtime.module_for_samples(&build.bytes)? {
        Some(module) => build.with_module(&module, "sampled.wasm", runner)?,
        None => build.program.clone(),
    };
    let (session, plan) = runner.prepare(&program, Purpose::Sampled { hz, runs })?;
    let timeout = plan.timeout;
    let process = runner.runtime.launch_sampled(Plan { core, ..plan })?;
    process.check(timeout)?;
    Ok(Finished { report: session.report(&process)?, session, process })
}

/// Returns the samples of a finished session, and the facts of its runs.
fn read_samples<'m>(
    runner: &Runner,
    build: &'m Variant,
    Finished { session, process, report }: &Finished,
    runs: u32,
    symbols: &mut WasmSymbols<'m>,
    builder: &mut ProfileBuilder,
) -> Result<(Sampled, Vec<RunFacts>)> {
    let (mut timelines, mut facts) = (Vec::new(), Vec::new());
    for run in 1..=runs {
        let (timeline, outcome) = transcript(session.folder.path(), run)?;
        facts.push(session.facts_of(run, process, &timeline, &outcome)?);
        timelines.push(timeline);
    }
    let mut sampling = Sampling {
        outline: &Outline::new(&build.bytes)?,
        symbols,
        builder,
        timelines: &timelines,
        clock_marks_us: &report.clock_marks_us,
        has_glue: runner.invocation.script.is_some(),
    };
    Ok((runner.runtime.read_samples(session.folder.path(), &mut sampling)?, facts))
}

/// Says whether the engine's sampler sees the module's own code, as it is expected to.
pub fn has_usable_samples(runner: &Runner, build: &Variant) -> Result<bool> {
    let finished = run_sampled(runner, build, DEFAULT_HZ, 1, None)?;
    let (mut symbols, mut builder) = (WasmSymbols::new(&build.bytes)?, ProfileBuilder::default());
    let (sampled, _) = read_samples(runner, build, &finished, 1, &mut symbols, &mut builder)?;
    Ok(sampled.by_run.iter().any(|phases| !phases.is_empty())
        && (sampled.is_physical || sampled.caveats.is_empty()))
}

//! Records in V8. Times come from plain runs, and each function's share of them from other runs
//! under `--prof`, in which V8 must not inline.

use std::fs::File;
use std::io::BufReader;
use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use twinprof_formats::symbols::WasmSymbols;
use twinprof_model::profile::{
    Caveat, CaveatKind, Facts, FirstCall, Labels, ProfileBuilder, RunFacts, Sampler, names,
};

use super::listing::{self, Listing};
use super::loaded::{Finished, LoadedModule, Variant};
use super::log::{self, Log, State, Tick};
use super::node::{KNOWN_GOOD, Node};
use super::runner::{Purpose, Runner, Session};
use super::stacks::{Resolver, Stack, engine_work};
use crate::backends::javascript::js_names;
use crate::backends::javascript::outline::Outline;
use crate::capture::backend::{Recorder, Sessions, WarmUp};
use crate::capture::launcher;
use crate::capture::protocol::Transcript;
use crate::capture::samples::SampledRuns;
use crate::capture::settings::DEFAULT_HZ;
use crate::capture::timeline::{Reading, Timeline};
use crate::project::invocation::Invocation;

/// A smaller share of the samples is not worth a caveat.
const NOTABLE_SHARE: f64 = 0.05;
/// A smaller difference between the sampled and the timed runs' times is not worth a caveat.
const NOTABLE_DIFFERENCE: f64 = 0.1;
const NOTABLE_LOSS: f64 = 0.01;
const NOTABLE_DIFFERENCE_NS: u64 = 5_000_000;

/// A package's first call is timed in this many processes, unless its run is long.
const FIRST_CALLS: usize = 3;
const LONG_RUN_NS: u64 = 1_000_000_000;

pub struct V8Recorder<'a> {
    loaded: &'a LoadedModule,
    sampler: Sampler,
    core: Option<usize>,
    symbols: WasmSymbols<'a>,
    stubbed_imports: Vec<String>,
    sampled_runs: Vec<RunFacts>,
    tally: Tally,
    first_call: Option<FirstCall>,
}

/// The numbers of samples of each quality, from which caveats are made.
#[derive(Default)]
struct Tally {
    all: usize,
    physical: usize,
    estimated: usize,
    log_was_unreadable: bool,
    /// The share of the log's time for which V8 dropped the samples.
    lost_share: f64,
}

impl<'a> V8Recorder<'a> {
    pub fn new(loaded: &'a LoadedModule, sampler: Sampler, core: Option<usize>) -> Result<Self> {
        let symbols = WasmSymbols::new(&loaded.profiled().bytes)?;
        let (stubbed_imports, sampled_runs, tally, first_call) = Default::default();
        Ok(Self {
            loaded,
            sampler,
            core,
            symbols,
            stubbed_imports,
            sampled_runs,
            tally,
            first_call,
        })
    }

    fn run(&self, build: &Variant, purpose: Purpose) -> Result<Finished> {
        self.loaded.run(&build.program, Some(&build.bytes), purpose, self.core)
    }

    /// For each run, the stacks seen in each phase.
    fn sample_runs(
        &mut self,
        hz: u32,
        runs: u32,
        builder: &mut ProfileBuilder,
    ) -> Result<Vec<ByPhase>> {
        let profiled = self.loaded.profiled();
        let Finished { session, process, report } =
            self.run(profiled, Purpose::Sampled { hz, runs })?;
        let (log, listing) = read_output(&session);
        // Each mark was logged a little before the host read its own clock.
        let marks = report.clock_marks_us.iter().zip(&log.clock_marks_ns);
        let log_start_ns =
            marks.filter_map(|(host_us, log_ns)| (1000 * host_us).checked_sub(*log_ns)).min();
        self.tally.log_was_unreadable = log_start_ns.is_none() || log.ticks.is_empty();
        self.tally.lost_share = log.lost_share();

        let outline = Outline::new(&profiled.bytes)?;
        let has_glue = self.loaded.runner.invocation.script.is_some();
        let mut resolver = Resolver::new(&outline, &mut self.symbols, &listing, has_glue);
        let mut by_run = Vec::new();
        for run in 1..=runs {
            let records =
                File::open(session.records(run)).context("Node left no records of a run")?;
            let transcript =
                Transcript::new(Reading::default(), None).read(BufReader::new(records));
            let (timeline, outcome) = transcript.finish(Reading::default());
            self.sampled_runs.push(session.facts_of(run, &process, &timeline, &outcome)?);
            let ticks =
                log.ticks.iter().filter_map(|tick| Some((log_start_ns? + tick.at_ns, tick)));
            by_run.push(stacks_by_phase(ticks, &timeline, &mut resolver, builder));
        }
        Ok(by_run)
    }

    fn notes(&self, facts: &Facts) -> Result<Vec<Caveat>> {
        let mut notes = Vec::new();
        let Tally { all, physical, estimated, log_was_unreadable, lost_share } = self.tally;
        let percent = |part: usize| {
            let share = part as f64 / all as f64;
            (share >= NOTABLE_SHARE).then_some(100.0 * share)
        };
        if log_was_unreadable {
            let message = format!(
                "This V8's log of samples is not as expected, so there are times and no profile. {KNOWN_GOOD}."
            );
            notes.push(CaveatKind::UnreadableLog.says(message));
        }
        if lost_share >= NOTABLE_LOSS {
            let message = format!(
                "V8 dropped the samples of {:.0}% of the time. The others stand for it too, so each \
                 share may be off by that much. Record with a lower --hz.",
                100.0 * lost_share
            );
            notes.push(CaveatKind::LostSamples.says(message));
        }
        let blocked = facts.runs.iter().map(blocked_share).min_by(f64::total_cmp);
        if let Some(share) = blocked.filter(|share| *share >= NOTABLE_DIFFERENCE) {
            let message = format!(
                "A run is blocked for {:.0}% of its wall time. V8 samples by the wall clock, so a call \
                 that blocks may be given CPU time that is other functions'. Move it into `setup`.",
                100.0 * share
            );
            notes.push(CaveatKind::BlockedSamples.says(message));
        }
        if let Some(percent) = percent(physical) {
            let message = format!(
                "This V8 did not list its code as expected, so {percent:.0}% of the samples show \
                 physical functions: inlined ones count as their callers, and lines are unknown. \
                 {KNOWN_GOOD}."
            );
            notes.push(CaveatKind::PhysicalFunctions.says(message));
        }
        if let Some(percent) = percent(estimated) {
            let message = format!(
                "{percent:.0}% of the samples fell in long stretches of arithmetic, for which V8 keeps \
                 no source positions. They are divided among the functions inlined there by \
                 interpolation; --metric instructions is exact."
            );
            notes.push(CaveatKind::InterpolatedSamples.says(message));
        }
        if let Some((timed, sampled)) = fastest(&facts.runs).zip(fastest(&self.sampled_runs))
            && timed.abs_diff(sampled)
                > NOTABLE_DIFFERENCE_NS.max((NOTABLE_DIFFERENCE * timed as f64) as u64)
        {
            let cause = if sampled > timed {
                "V8's own inlining is off while it samples, so small functions that are called often \
                 may look dearer than they are."
            } else {
                "The machine's speed changed, or the code runs better without V8's own inlining."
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
        let differences = self.loaded.runner.node.how_it_differs_from_browsers();
        notes.extend(differences.map(|message| CaveatKind::OldNode.says(message)));
        Ok(notes)
    }
}

impl Recorder for V8Recorder<'_> {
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

    /// Samples all runs in one session, since listing the code takes longer than most runs.
    fn sessions(&self) -> Sessions {
        if self.loaded.runner.invocation.is_cold { Sessions::ForEachRun } else { Sessions::One }
    }

    fn sample(
        &mut self,
        runs: RangeInclusive<u32>,
        hz: u32,
        samples: &mut SampledRuns,
    ) -> Result<Vec<RunFacts>> {
        let mut sampled = match self.sampler {
            Sampler::None => Vec::new(),
            _ => self.sample_runs(hz, runs.clone().count() as u32, &mut samples.builder)?,
        }
        .into_iter();
        // Each run gets its own process: runs that share one are more alike than two recordings
        // are.
        let mut run_facts = Vec::new();
        for run in runs {
            let Finished { session, process, .. } =
                self.run(&self.loaded.shipped, Purpose::Timed)?;
            let mut stacks = sampled.next().unwrap_or_default();
            for (phase, time) in process.timeline.by_phase() {
                let stacks = stacks.swap_remove(&phase.cloned()).unwrap_or_default();
                self.tally.all += stacks.len();
                self.tally.physical += stacks.iter().filter(|stack| stack.is_physical).count();
                self.tally.estimated += stacks.iter().filter(|stack| stack.is_estimated).count();
                add_phase(&stacks, time.cpu_ns, run, phase, samples);
            }
            run_facts.push(session.facts(&process)?);
        }
        Ok(run_facts)
    }

    fn amend(&mut self, facts: &mut Facts) -> Result<()> {
        // Process usage is dropped, since it is mostly that of Node's start and the unmeasured
        // runs.
        for run in &mut facts.runs {
            run.process = None;
        }
        facts.first_call = self.first_call;
        facts.engine = Some(self.loaded.engine());
        facts.build.debug_info = self.symbols.has_debug_info();
        facts.stubbed_imports = std::mem::take(&mut self.stubbed_imports);
        facts.sampled_runs = self.sampled_runs.iter().map(|run| run.time).collect();
        let notes = self.notes(facts)?;
        facts.notes.extend(notes);
        Ok(())
    }
}

type ByPhase = IndexMap<Option<String>, Vec<Stack>>;

/// The share of a run's wall time that it was blocked, not counting waits for a core.
fn blocked_share(RunFacts { time, queued_ns, .. }: &RunFacts) -> f64 {
    let blocked_ns = time.wall_ns.saturating_sub(time.cpu_ns + queued_ns.unwrap_or(0));
    if blocked_ns < NOTABLE_DIFFERENCE_NS { 0.0 } else { blocked_ns as f64 / time.wall_ns as f64 }
}

/// Returns the least CPU time of the runs, since a busy machine only ever adds time.
fn fastest(runs: &[RunFacts]) -> Option<u64> {
    runs.iter().map(|run| run.time.cpu_ns).min()
}

/// Reads V8's log and listing. A file that V8 did not write counts as empty.
fn read_output(session: &Session) -> (Log, Listing) {
    let open = |path| File::open(path).ok().map(BufReader::new);
    let log = open(session.log()).map(log::read).unwrap_or_default();
    (log, open(session.listing()).map(listing::read).unwrap_or_default())
}

fn stacks_by_phase<'t>(
    ticks: impl Iterator<Item = (u64, &'t Tick)>,
    timeline: &Timeline,
    resolver: &mut Resolver,
    builder: &mut ProfileBuilder,
) -> ByPhase {
    let mut by_phase = ByPhase::new();
    let (mut latest_phase, mut latest, mut latest_outside_wasm) =
        (None, Vec::new(), None::<Vec<_>>);
    for (at_ns, tick) in ticks {
        let Some(span) = timeline.span_at(at_ns).filter(|_| tick.state != State::Waiting) else {
            continue;
        };
        if latest_phase.replace(&span.phase) != Some(&span.phase) {
            (latest, latest_outside_wasm) = (Vec::new(), None);
        }
        let stack = if tick.state == State::CollectingGarbage {
            // V8 gives these ticks no stack. JavaScript's allocations cause them, so its latest
            // stack is the likeliest.
            let callers = latest_outside_wasm.as_ref().unwrap_or(&latest);
            Stack {
                locations: [&[builder.named_location(js_names::GC)], &callers[..]].concat(),
                ..Stack::default()
            }
        } else {
            let mut stack = resolver.resolve(tick, builder);
            if stack.locations.is_empty() {
                stack.locations.push(builder.named_location(&engine_work("")));
            } else if stack.leaf_is_wasm {
                latest.clone_from(&stack.locations);
            } else {
                latest_outside_wasm = Some(stack.locations.clone());
            }
            stack
        };
        if !stack.is_waiting {
            by_phase.entry(span.phase.clone()).or_default().push(stack);
        }
    }
    by_phase
}

/// Adds a phase's samples. Ticks carry no CPU time, so each gets an equal part of the phase's.
fn add_phase(
    stacks: &[Stack],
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
        let labels = Labels { run: Some(run), phase: phase.cloned(), thread: None };
        let stack = samples.builder.stack(&stack.locations);
        samples.add(stack, labels, time_of_first(index + 1) - time_of_first(index), 1);
    }
}

/// Samples an empty module, and says whether V8's log and listing were as expected.
pub fn probe(node: Node) -> Result<bool> {
    let runner = Runner::new(node, Invocation::default())?;
    let module = wat::parse_str(r#"(module (func (export "main")))"#)?;
    let build = Variant::new(module, "probe".as_ref(), &runner)?;
    let (session, plan) =
        runner.prepare(&build.program, Purpose::Sampled { hz: DEFAULT_HZ, runs: 1 })?;
    session.report(&launcher::run_once(&plan)?)?;
    let (log, listing) = read_output(&session);
    Ok(!log.clock_marks_ns.is_empty() && !listing.is_empty())
}

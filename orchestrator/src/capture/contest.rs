//! Runs two builds of a workload in pairs, unprofiled.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::launcher::{self, Errand, Plan, RunReport, Start};
use super::native::{self, Executable};
use super::timeline::Timeline;
use super::wasm::{Program, Runner};
use super::{DEFAULT_HZ, Settings};
use crate::profile::RunFacts;
use crate::system::files::Scratch;

/// Above these shares of a run, its CPU time is not what its user waits for.
const NOTABLE_ELSEWHERE: f64 = 0.05;
const NOTABLE_WAITING: f64 = 0.2;
const NOTABLE_WAIT_NS: u64 = 5_000_000;

pub enum Side<'a> {
    /// The plan runs a copy of the executable, in this folder.
    Native {
        original: &'a Path,
        plan: Box<Plan>,
        _folder: Scratch,
    },
    Wasm(Runner<'a>),
}

struct Run {
    facts: RunFacts,
    /// Where a run that shares a core should wait for the other.
    hold_before_span: Option<usize>,
    has_threads_or_waits: bool,
}

impl<'a> Side<'a> {
    pub fn native(executable: &Executable<'a>, settings: &Settings) -> Result<Self> {
        let folder =
            Scratch::within(executable.path.parent().context("the executable has no folder")?)?;
        let copy = folder.file("").join(executable.path.file_name().unwrap_or_default());
        let plan = Box::new(Plan { program: copy.into(), ..executable.plan(settings) });
        Ok(Self::Native { original: executable.path, plan, _folder: folder })
    }

    pub fn wasm(program: &'a Program, settings: &Settings) -> Result<Self> {
        Runner::unprofiled(program, settings).map(Self::Wasm)
    }

    /// Each run gets a fresh copy of its code. Where one copy lies in physical memory can make it
    /// faster than another in every run, which would pass for a change.
    fn prepare(&self, hold_before_span: Option<usize>) -> Result<(Option<Errand>, Plan)> {
        match self {
            Self::Native { original, plan, .. } => {
                copy_anew(original, plan.program.as_ref())?;
                Ok((
                    None,
                    Plan {
                        start: hold_before_span.map_or(Start::AtOnce, Start::HeldBefore),
                        ..Plan::clone(plan)
                    },
                ))
            }
            Self::Wasm(runner) => {
                copy_anew(&runner.compiled(), &runner.compiled())?;
                runner
                    .prepare(DEFAULT_HZ, None, hold_before_span)
                    .map(|(errand, plan)| (Some(errand), plan))
            }
        }
    }

    fn run_alone(&self) -> Result<Run> {
        let (errand, plan) = self.prepare(None)?;
        finish(errand, launcher::run_once(&plan)?)
    }
}

fn copy_anew(original: &Path, copy: &Path) -> Result<()> {
    let new = copy.with_added_extension("new");
    (std::fs::copy(original, &new).and_then(|_| std::fs::rename(&new, copy)))
        .with_context(|| format!("cannot write {}; free some space", copy.display()))
}

fn finish(errand: Option<Errand>, report: RunReport) -> Result<Run> {
    let usage = report.usage;
    let hold =
        |timeline: &Timeline, has_records: bool| has_records.then(|| timeline.span_after_setup());
    let (facts, hold_before_span, elsewhere_ns) = match errand {
        Some(errand) => {
            let finished = Runner::finish(&errand, report, None)?;
            (finished.facts, hold(&finished.report.timeline, true), 0)
        }
        None => {
            let facts = native::run_facts(&report);
            let has_records = facts.start_up_ns.is_some() || report.timeline.span_after_setup() > 0;
            (
                facts,
                hold(&report.timeline, has_records),
                usage.children_cpu_ns + usage.other_threads_cpu_ns,
            )
        }
    };
    let waited_ns =
        facts.time.wall_ns.saturating_sub(facts.time.cpu_ns + facts.queued_ns.unwrap_or(0));
    // A hypervisor takes time too, but not by the workload's own choice. Exiting is one switch.
    let waits = usage.process.voluntary_switches > 1
        && waited_ns > NOTABLE_WAIT_NS.max((NOTABLE_WAITING * facts.time.wall_ns as f64) as u64);
    let has_threads = elsewhere_ns as f64 > NOTABLE_ELSEWHERE * facts.time.cpu_ns as f64;
    Ok(Run { facts, hold_before_span, has_threads_or_waits: waits || has_threads })
}

pub struct Contest<'a> {
    sides: [Side<'a>; 2],
    names: &'a [String; 2],
    warm_ups: [Run; 2],
    spent: Duration,
    first_side: usize,
    /// Each pair so far.
    pub runs: Vec<[RunFacts; 2]>,
}

impl<'a> Contest<'a> {
    /// Runs each side once. `names` are for saying which one failed.
    pub fn warm_up(sides: [Side<'a>; 2], names: &'a [String; 2]) -> Result<Self> {
        let started = Instant::now();
        let run = |side: usize| {
            sides[side].run_alone().with_context(|| format!("on the side of {}", names[side]))
        };
        Ok(Self {
            warm_ups: [run(0)?, run(1)?],
            sides,
            names,
            spent: started.elapsed(),
            first_side: 0,
            runs: Vec::new(),
        })
    }

    pub fn warm_ups(&self) -> [&RunFacts; 2] {
        self.warm_ups.each_ref().map(|run| &run.facts)
    }

    pub fn has_threads_or_waits(&self) -> bool {
        self.warm_ups.iter().any(|run| run.has_threads_or_waits)
    }

    /// On the warm-up and the pairs so far.
    pub fn spent(&self) -> Duration {
        self.spent
    }

    /// Runs both at once on `core`, or else one after the other. Of every two pairs, each side
    /// starts one, in random order, so that a drifting machine favours neither.
    pub fn run_pair(&mut self, core: Option<usize>) -> Result<&[RunFacts; 2]> {
        let started = Instant::now();
        self.first_side = match self.runs.len() % 2 {
            0 => RandomState::new().hash_one(()) as usize % 2,
            _ => 1 - self.first_side,
        };
        let order = [self.first_side, 1 - self.first_side];
        let [first, second] = match core {
            None => order.map(|side| self.sides[side].run_alone()),
            Some(core) => self.run_together(order, core)?,
        };
        let named = |run: Result<Run>, side: usize| {
            run.with_context(|| format!("on the side of {}", self.names[side]))
        };
        let mut pair = [named(first, order[0])?.facts, named(second, order[1])?.facts];
        pair.swap(0, order[0]);
        self.runs.push(pair);
        self.spent += started.elapsed();
        Ok(&self.runs[self.runs.len() - 1])
    }

    fn run_together(&self, order: [usize; 2], core: usize) -> Result<[Result<Run>; 2]> {
        let prepare = |side: usize| {
            let (errand, plan) = self.sides[side].prepare(self.warm_ups[side].hold_before_span)?;
            anyhow::Ok((errand, Plan { core: Some(core), ..plan }))
        };
        let [(first_errand, first), (second_errand, second)] =
            [prepare(order[0])?, prepare(order[1])?];
        let timeout = first.timeout;
        let [first, second] = launcher::run_together([first, second])?;
        Ok([(first_errand, first), (second_errand, second)].map(|(errand, report)| {
            report.check(timeout)?;
            finish(errand, report)
        }))
    }
}

//! Runs two builds of a workload in pairs, unprofiled.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::backend::{PreparedRun, Run, Runnable};
use super::launcher::Plan;
use twinprof_model::profile::RunFacts;

/// Above these shares of a run, its CPU time is not what its user waits for.
const NOTABLE_PARALLEL: f64 = 0.05;
const NOTABLE_WAITING: f64 = 0.2;
const NOTABLE_WAIT_NS: u64 = 5_000_000;

pub struct PairedRuns<'a> {
    sides: [&'a dyn Runnable; 2],
    names: [String; 2],
    warm_ups: [Run; 2],
    spent: Duration,
    first_side: usize,
    layouts: Vec<[Box<dyn Runnable>; 2]>,
    /// A side gave another output when it ran again by itself.
    varies_alone: bool,
    /// Each pair so far.
    pub runs: Vec<[RunFacts; 2]>,
}

impl<'a> PairedRuns<'a> {
    /// Runs each side once. `names` are for saying which one failed.
    pub fn warm_up(sides: [&'a dyn Runnable; 2], names: [String; 2]) -> Result<Self> {
        let (warm_ups, spent, first_side, layouts, varies_alone, runs) = Default::default();
        let mut paired =
            Self { sides, names, warm_ups, spent, first_side, layouts, varies_alone, runs };
        for (side, runnable) in sides.into_iter().enumerate() {
            // A back end may compile as it first prepares a run, which is no time spent on pairs.
            drop(runnable.prepare(None).with_context(|| paired.on_side(side))?);
            let started = Instant::now();
            paired.warm_ups[side] = paired.run(&[side], None, None)?.remove(0);
            paired.spent += started.elapsed();
        }
        Ok(paired)
    }

    pub fn warm_ups(&self) -> [&RunFacts; 2] {
        self.warm_ups.each_ref().map(|run| &run.facts)
    }

    pub fn has_threads_or_waits(&self) -> bool {
        self.warm_ups.iter().any(|run| has_threads(run) || waits(&run.facts))
    }

    /// Whether each side gave its warm-up's output in every pair.
    pub fn is_output_steady(&self) -> bool {
        let is_steady = |pair: &[RunFacts; 2]| {
            pair.iter().zip(self.warm_ups()).all(|(run, first)| run.output == first.output)
        };
        !self.varies_alone && self.runs.iter().all(is_steady)
    }

    /// Runs the ordinary builds one after the other, and forgets all pairs. After this, an output
    /// that is not steady is the workload's own doing.
    pub fn start_again(&mut self) -> Result<()> {
        self.runs.clear();
        self.run_pair(None, None)?;
        self.varies_alone = !self.is_output_steady();
        self.runs.clear();
        Ok(())
    }

    /// The larger side's size.
    pub fn shipped_bytes(&self) -> Result<u64> {
        Ok(self.sides[0].shipped()?.bytes.max(self.sides[1].shipped()?.bytes))
    }

    /// Makes the layout with this number, or the next one. False where layout does not matter.
    ///
    /// Both sides get one seed. Where an edit leaves the list of functions as it is, they then have
    /// the same order, which takes some of the spread out of their ratio.
    pub fn make_layout(&mut self, number: usize) -> Result<bool> {
        if number >= self.layouts.len() {
            let seed = self.layouts.len() as u32 + 1;
            let [base, other] = self.sides;
            let Some(both) = base.in_layout(seed)?.zip(other.in_layout(seed)?) else {
                return Ok(false);
            };
            self.layouts.push(both.into());
        }
        Ok(true)
    }

    /// On the warm-up and the pairs so far.
    pub fn spent(&self) -> Duration {
        self.spent
    }

    /// Runs both at once on `core`, or else one after the other. Of every two pairs, each side
    /// starts one, in random order, so that a drifting machine favours neither.
    pub fn run_pair(
        &mut self,
        core: Option<usize>,
        layout: Option<usize>,
    ) -> Result<&[RunFacts; 2]> {
        let started = Instant::now();
        self.first_side = if self.runs.len().is_multiple_of(2) {
            fastrand::usize(..2)
        } else {
            1 - self.first_side
        };
        let order = [self.first_side, 1 - self.first_side];
        let mut pair = <[RunFacts; 2]>::default();
        for together in order.chunks(if core.is_some() { 2 } else { 1 }) {
            for (&side, run) in together.iter().zip(self.run(together, core, layout)?) {
                pair[side] = run.facts;
            }
        }
        self.spent += started.elapsed();
        Ok(self.runs.push_mut(pair))
    }

    /// Runs these sides at the same time.
    fn run(&self, sides: &[usize], core: Option<usize>, layout: Option<usize>) -> Result<Vec<Run>> {
        let (mut plans, mut finishers) = (Vec::new(), Vec::new());
        for &side in sides {
            let sync_span = core.and(self.warm_ups[side].sync_span);
            let runnable = layout.map_or(self.sides[side], |it| &*self.layouts[it][side]);
            let PreparedRun { plan, finish } = runnable.prepare(sync_span)?;
            finishers.push((side, plan.timeout, finish));
            plans.push(Plan { core, ..plan });
        }
        let reports = self.sides[0].launch(plans)?;
        let finished =
            finishers.into_iter().zip(reports).map(|((side, timeout, finish), report)| {
                report
                    .check(timeout)
                    .and_then(|()| finish(report))
                    .with_context(|| self.on_side(side))
            });
        finished.collect()
    }

    fn on_side(&self, side: usize) -> String {
        format!("on the side of {}", self.names[side])
    }
}

fn has_threads(run: &Run) -> bool {
    run.parallel_cpu_ns as f64 > NOTABLE_PARALLEL * run.facts.time.cpu_ns as f64
}

fn waits(run: &RunFacts) -> bool {
    let waited_ns = run.time.wall_ns.saturating_sub(run.time.cpu_ns + run.queued_ns.unwrap_or(0));
    // A hypervisor takes time too, but not by the workload's own choice. Exiting is one switch.
    run.process.is_some_and(|process| process.voluntary_switches > 1)
        && waited_ns > NOTABLE_WAIT_NS.max((NOTABLE_WAITING * run.time.wall_ns as f64) as u64)
}

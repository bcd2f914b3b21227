//! Runs two builds of a workload in pairs, unprofiled.

use anyhow::{Context, Result};
use twinprof_model::profile::{OutputDigest, RunFacts};

use super::backend::{PreparedRun, Run, Runnable};
use super::launcher::Plan;

/// Above these shares of a run, its CPU time is not what its user waits for.
const NOTABLE_PARALLEL: f64 = 0.05;
const NOTABLE_WAITING: f64 = 0.2;
const NOTABLE_WAIT_NS: u64 = 5_000_000;

/// What the runs of two sides have shown so far. It holds no build, so that thousands can wait
/// their turn.
#[derive(Default)]
pub struct PairedRuns {
    names: [String; 2],
    warm_ups: [Run; 2],
    pairs: usize,
    first_side: usize,
    /// For each side, the last output of a pair that was not its warm-up's.
    changed_output: [Option<OutputDigest>; 2],
    /// The same, for when it ran again by itself.
    changed_alone: [Option<OutputDigest>; 2],
}

/// The context of an error in one side's run. The base is side 0.
#[derive(Debug)]
pub struct OnSide(pub usize, pub String);

impl std::fmt::Display for OnSide {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "on the side of {}", self.1)
    }
}

impl PairedRuns {
    /// Runs each side once. `names` are for saying which one failed.
    pub fn warm_up(sides: [&dyn Runnable; 2], names: [String; 2]) -> Result<Self> {
        let mut paired = Self { names, ..Self::default() };
        for side in 0..2 {
            paired.warm_ups[side] = paired.run(sides, &[side], None)?.remove(0);
        }
        Ok(paired)
    }

    pub fn warm_ups(&self) -> [&RunFacts; 2] {
        self.warm_ups.each_ref().map(|run| &run.facts)
    }

    pub fn has_only_wall_time(&self) -> bool {
        self.warm_ups[0].has_only_wall_time
    }

    pub fn has_threads_or_waits(&self) -> bool {
        self.warm_ups.iter().any(|run| has_threads(run) || waits(&run.facts))
    }

    /// Whether each side gave its warm-up's output in every pair.
    pub fn is_output_steady(&self) -> bool {
        self.other_output(0).or(self.other_output(1)).is_none()
    }

    /// Returns an output that a side gave and that was not its warm-up's.
    pub fn other_output(&self, side: usize) -> Option<&OutputDigest> {
        self.changed_alone[side].as_ref().or(self.changed_output[side].as_ref())
    }

    /// Runs the ordinary builds one after the other, and forgets all pairs. After this, an output
    /// that is not steady is the workload's own doing.
    pub fn start_again(&mut self, sides: [&dyn Runnable; 2]) -> Result<()> {
        self.changed_output = Default::default();
        self.run_pair(sides, None)?;
        for (alone, changed) in self.changed_alone.iter_mut().zip(&mut self.changed_output) {
            *alone = changed.take().or(alone.take());
        }
        Ok(())
    }

    /// Runs both at once on `core`, or else one after the other. Of every two pairs, each side
    /// starts one, in random order, so that a drifting machine favours neither.
    pub fn run_pair(&mut self, sides: [&dyn Runnable; 2], core: Option<usize>) -> Result<[Run; 2]> {
        self.first_side =
            if self.pairs.is_multiple_of(2) { fastrand::usize(..2) } else { 1 - self.first_side };
        self.pairs += 1;
        let order = [self.first_side, 1 - self.first_side];
        let mut pair = <[Run; 2]>::default();
        for together in order.chunks(if core.is_some() { 2 } else { 1 }) {
            for (&side, run) in together.iter().zip(self.run(sides, together, core)?) {
                if run.facts.output != self.warm_ups[side].facts.output {
                    self.changed_output[side] = Some(run.facts.output.clone().unwrap_or_default());
                }
                pair[side] = run;
            }
        }
        Ok(pair)
    }

    /// Runs the `chosen` sides at the same time.
    fn run(
        &self,
        sides: [&dyn Runnable; 2],
        chosen: &[usize],
        core: Option<usize>,
    ) -> Result<Vec<Run>> {
        let on_side = |side: usize| OnSide(side, self.names[side].clone());
        let (mut plans, mut finishers) = (Vec::new(), Vec::new());
        for &side in chosen {
            let sync_span = core.and(self.warm_ups[side].sync_span);
            let PreparedRun { plan, finish } =
                sides[side].prepare(sync_span).with_context(|| on_side(side))?;
            finishers.push((side, plan.timeout, finish));
            plans.push(Plan { core, ..plan });
        }
        let reports = sides[0].launch(plans)?;
        let finished =
            finishers.into_iter().zip(reports).map(|((side, timeout, finish), report)| {
                report.check(timeout).and_then(|()| finish(report)).with_context(|| on_side(side))
            });
        finished.collect()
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

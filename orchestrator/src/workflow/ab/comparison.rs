//! One benchmark's two sides on one back end, while they are measured.

use std::time::Duration;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use twinprof_analysis::analysis::{
    self, BackendTrial, Evidence, FunctionChanges, Outcome, OutputCheck, Verdict, WORK, WorkChanges,
};
use twinprof_measure::capture::backend::Loaded;
use twinprof_measure::capture::benchmark::{
    Benchmark, COUNTED_TOGETHER, CountedBenchmark, count_each,
};
use twinprof_measure::capture::cases::Mode;
use twinprof_measure::capture::notes::short_phases;
use twinprof_measure::capture::pairs::OnSide;
use twinprof_measure::capture::record::record;
use twinprof_measure::capture::settings::Settings;
use twinprof_measure::instrument::CountRequest;
use twinprof_model::profile::{Caveat, CaveatKind, Metric};
use twinprof_model::system::digest::Hasher;
use twinprof_model::system::failure::{Failure, brief};
use twinprof_model::system::step;

use crate::workflow::timing::{self, PairTimer};

const SAMPLED_RUNS: u32 = 3;

pub struct Comparison {
    pub sides: [Benchmark; 2],
    common: Common,
    iterations: u64,
    mode: Mode,
    /// `None` before the first pairs.
    timer: Option<Result<PairTimer, Outcome>>,
    counts: Result<Option<WorkChanges>, Failure>,
    is_emptied: bool,
}

/// What all comparisons of two builds have in common.
#[derive(Clone)]
pub struct Common {
    pub names: [String; 2],
    pub shipped: [Hasher; 2],
    /// No file besides the source differs between the sides, and both are given the same.
    pub has_same_inputs: bool,
    /// This back end counts for its platform.
    pub is_counter: bool,
    pub given_iterations: Option<u64>,
}

impl Comparison {
    pub fn new(sides: [Benchmark; 2], common: Common) -> Self {
        Self {
            sides,
            common,
            iterations: 1,
            mode: Mode::Fixed,
            timer: None,
            counts: Ok(None),
            is_emptied: false,
        }
    }

    fn announce(&self, what: &str) {
        let side = &self.sides[1];
        let name = side.case().map_or(&side.facts().workload, |case| &case.name);
        step(format_args!("{name} · {} · {what}", side.backend().name()));
    }

    fn on_side(&self, side: usize) -> OnSide {
        OnSide(side, self.common.names[side].clone())
    }

    fn load(&self) -> Result<[Loaded; 2]> {
        let [base, other] = &self.sides;
        Ok([base.load(self.mode, self.iterations)?, other.load(self.mode, self.iterations)?])
    }

    fn timer(&self) -> Option<&PairTimer> {
        self.timer.as_ref()?.as_ref().ok()
    }

    /// Chooses a case's iterations for a run of about `run_ns`, and takes the fewest pairs that count.
    pub fn take_first_pairs(&mut self, options: timing::Options, run_ns: f64) {
        self.announce("warm-up and first pairs");
        let mut start = || {
            let base = self.sides[0].time(Mode::Pace).with_context(|| self.on_side(0))?;
            let other = self.sides[1].time(Mode::Pace).with_context(|| self.on_side(1))?;
            if let Some((base, other)) = base.zip(other) {
                // The slower side sets the length, or a large loss would make every pair long.
                let fitting = base.iterations_for(run_ns).min(other.iterations_for(2.0 * run_ns));
                self.iterations = self.common.given_iterations.unwrap_or(fitting);
                if base.has_short_batches() || other.has_short_batches() {
                    self.mode = Mode::Clocked;
                }
            }
            let sides = self.load()?;
            let options = timing::Options { is_clocked: self.mode == Mode::Clocked, ..options };
            let mut timer =
                PairTimer::warm_up(sides.each_ref(), self.common.names.clone(), options)?;
            timer.run(sides.each_ref(), Duration::ZERO)?;
            Ok(timer)
        };
        self.timer = Some(start().map_err(outcome_of));
    }

    pub fn take_more_pairs(&mut self, time: Duration) {
        let allowed = self.spent() + time;
        if self.timer().is_none_or(|timer| timer.is_done(allowed)) {
            return;
        }
        self.announce(&format!("timing pairs, for up to {:.0} s", time.as_secs_f64().ceil()));
        let sides = self.load();
        if let Some(Ok(timer)) = &mut self.timer
            && let Err(error) = sides.and_then(|sides| timer.run(sides.each_ref(), allowed))
        {
            self.timer = Some(Err(outcome_of(error)));
        }
    }

    pub fn spent(&self) -> Duration {
        self.timer().map_or(Duration::ZERO, PairTimer::spent)
    }

    fn work(&self) -> Option<&WorkChanges> {
        self.counts.as_ref().ok()?.as_ref()
    }

    pub fn has_counts(&self) -> bool {
        self.work().is_some()
    }

    /// Equal code may read other files, so it is the same work only by its counts or its inputs.
    fn is_same_work(&self) -> bool {
        let is_same_input = self.work().map_or(self.common.has_same_inputs, WorkChanges::are_equal);
        self.common.shipped[0] == self.common.shipped[1] && is_same_input
    }

    pub fn is_suspect(&self) -> bool {
        let timed = self.timer().and_then(PairTimer::timed);
        self.work().is_some_and(WorkChanges::has_moved)
            || timed.is_some_and(|timed| Outcome::is_suspicious(&timed))
    }

    pub fn may_hide_a_loss(&self) -> bool {
        let timed = self.timer().and_then(PairTimer::timed);
        !self.has_counts()
            && !self.is_same_work()
            && timed.is_some_and(|timed| timed.may_hide_a_loss())
    }

    pub fn is_a_win(&self) -> bool {
        let timed = self.timer().and_then(PairTimer::timed);
        timed.is_some_and(|timed| timed.time.verdict == Verdict::Better) && !self.is_same_work()
    }

    pub fn wants_time(&self) -> bool {
        self.timer().is_some() && (self.is_suspect() || !self.is_same_work())
    }

    /// A count that moved is surer than a few pairs, and a large change in those is surer than a small one.
    pub fn weight(&self) -> u32 {
        let by_time =
            self.timer().and_then(PairTimer::timed).map_or(0.0, |timed| timed.time.change.abs());
        let by_counts = if self.work().is_some_and(WorkChanges::has_moved) { 20 } else { 1 };
        by_counts + (100.0 * by_time).min(10.0) as u32
    }

    /// Whether it is counted. A slow count of a long run would take far longer than its pairs.
    fn wants_counts(&self) -> bool {
        let Some(timer) = self.timer().filter(|_| self.common.is_counter) else { return false };
        let run_ns = timer.warm_ups().iter().map(|run| run.time.cpu_ns).sum::<u64>() as f64;
        self.sides[0].backend().capabilities().counts_by_default(run_ns / self.iterations as f64)
    }

    fn set_counts(&mut self, before: &CountedBenchmark, after: &CountedBenchmark) {
        let work = WORK;
        let metrics = work
            .iter()
            .filter_map(|metric| FunctionChanges::between(&before.profile, &after.profile, metric));
        // An edit anywhere moves data, and so other cases' counts and the C library's by a little.
        let is_steady = self.sides[0].case().is_none()
            && !self.sides[0].backend().capabilities().counts_slowly();
        let least_growth = if is_steady { 0.0 } else { analysis::SAME_WITHIN };
        self.counts = Ok(Some(WorkChanges {
            iterations: before.iterations,
            metrics: metrics.collect(),
            least_growth,
        }));
        self.is_emptied = self.sides[0].case().is_some()
            && [before, after]
                .iter()
                .any(|side| analysis::is_emptied(&side.profile, side.iterations));
    }

    /// `may_sample` says that no count names the functions behind a change.
    pub fn finish(
        mut self,
        is_by_case: bool,
        may_sample: bool,
        caveats: &mut Vec<Caveat>,
    ) -> BackendTrial {
        let backend = self.sides[0].backend().name();
        let evidence = match self.work() {
            _ if self.is_same_work() => Some(Evidence::IdenticalCode),
            Some(work) if is_by_case && work.are_equal() => Some(Evidence::EqualCounts),
            _ => None,
        };
        if self.common.is_counter && self.timer().is_some() && !self.wants_counts() {
            let why =
                "a run is too long to count by default; `twinprof record native --exact` does";
            caveats.push(analysis::not_counted(&format!("The work on {backend}"), why));
        }
        let timer = match self.timer.take().expect("every comparison gets its first pairs") {
            Ok(timer) => timer,
            Err(outcome) => return BackendTrial::new(backend, outcome),
        };
        let timed = timer.timed().expect("the first pairs give an interval");
        let is_sampled = may_sample && !is_by_case && timed.time.verdict.is_change();
        caveats.extend(timer.caveats.iter().cloned());
        if self.sides[0].case().is_none() {
            caveats.extend(short_phases(timer.warm_ups()[1], None));
        }
        if !timer.is_output_steady() && timer.output() == OutputCheck::NoOutput {
            caveats.push(CaveatKind::NoOutput
                .says("The output varies between the base's own runs, so it says nothing of the edit.")
                .with_remedy("Give --check a command that tests the results.").about(self.sides[0].case().map_or(backend.0, |case| &case.name)));
        }
        if let Some(case) = self.sides[0].case().filter(|_| self.is_emptied) {
            caveats.push(analysis::optimized_away().about(&case.name));
        }
        BackendTrial {
            iterations: self.iterations,
            output: timer.output(),
            size: Some(self.common.shipped.map(|shipped| shipped.bytes)),
            is_code_identical: self.common.shipped[0] == self.common.shipped[1],
            sampled: is_sampled.then(|| self.sample()).flatten(),
            counts: self.counts,
            ..BackendTrial::new(backend, Outcome::of(timed, evidence))
        }
    }

    fn sample(&self) -> Option<FunctionChanges> {
        let settings = Settings { runs: Some(SAMPLED_RUNS), ..Settings::default() };
        let [before, after] = self.sides.each_ref().map(|side| {
            record(&side.load(Mode::Fixed, self.iterations)?, CountRequest::default(), &settings)
        });
        FunctionChanges::between(&before.ok()?, &after.ok()?, &Metric::CPU)
    }
}

/// Only a failure of the second side alone is the change's doing.
fn outcome_of(error: anyhow::Error) -> Outcome {
    match error.downcast_ref::<OnSide>() {
        Some(OnSide(1, _)) => Outcome::Failed(error.into()),
        _ => Outcome::NotMeasured(error.into()),
    }
}

/// Counts both sides of each comparison that has run, for the iterations that suit the base.
pub fn count(comparisons: &mut [&mut Comparison], caveats: &mut Vec<Caveat>) {
    let mut by_backend = IndexMap::<_, Vec<_>>::new();
    for comparison in comparisons.iter_mut().filter(|comparison| comparison.wants_counts()) {
        by_backend.entry(comparison.sides[0].backend().name()).or_default().push(comparison);
    }
    for (name, mut comparisons) in by_backend {
        let backend = comparisons[0].sides[0].backend();
        // Where counting is slow it only adds to the times, so a gate does without it.
        let is_optional = backend.capabilities().counts_slowly();
        let unknown = |why: &str| analysis::not_counted(&format!("The work on {name}"), why);
        if let Err(why) = backend.can_count() {
            caveats.push(unknown(&brief(&why)));
            continue;
        }
        for group in comparisons.chunks_mut(COUNTED_TOGETHER) {
            group[0].announce("counting");
            let bases: Vec<_> =
                group.iter().map(|comparison| (&comparison.sides[0], None)).collect();
            let before = count_each(&bases, CountRequest::all_work());
            let iterations = before
                .iter()
                .map(|counted| Some(counted.as_ref().map_or(1, |base| base.iterations)));
            let others: Vec<_> =
                group.iter().map(|comparison| &comparison.sides[1]).zip(iterations).collect();
            let after = count_each(&others, CountRequest::all_work());
            for (comparison, counted) in group.iter_mut().zip(before.into_iter().zip(after)) {
                match counted {
                    (Ok(before), Ok(after)) => comparison.set_counts(&before, &after),
                    (Err(why), _) | (_, Err(why)) if is_optional => {
                        caveats.push(unknown(why.summary()))
                    }
                    (Err(why), _) | (_, Err(why)) => comparison.counts = Err(why),
                }
            }
        }
    }
}

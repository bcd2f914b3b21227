//! A benchmark: something to run on one back end. A program is one, and so is each case of a suite.

use std::rc::Rc;

use anyhow::{Context, Result};
use twinprof_model::profile::{BuildFacts, Metric, Profile};
use twinprof_model::system::failure::Failure;

use super::backend::Loaded;
use super::cases::{Case, CaseTime, Cases, Mode};
use super::count;
use crate::capture::backend::Backend;
use crate::instrument::CountRequest;

/// A cheap case is averaged over several iterations, which may take turns among inputs, or grow a
/// buffer now and then. The choice rests on a count, so that it is the same on every machine.
const CHEAP_INSTRUCTIONS: i64 = 2_000_000;
const CHEAP_ITERATIONS: u64 = 32;
/// How many cases share a process where starting one takes long.
pub const COUNTED_TOGETHER: usize = 32;
/// The stand-ins call these to tell twinprof where measuring starts and stops.
const OWN_WORK: [&str; 2] =
    ["twinprof_harness::boundary", "twinprof_harness::clock_watch::interposed::watched_reading"];

/// One source, built and loaded on one back end.
pub struct Build {
    pub loaded: Loaded,
    /// The suite's cases, or `None` for a program.
    pub cases: Option<Cases>,
}

#[derive(Clone)]
pub struct Benchmark {
    pub build: Rc<Build>,
    pub job: Job,
}

#[derive(Clone)]
pub enum Job {
    Program,
    /// One case, whose iterations the command chooses.
    Case(Case),
    /// Several cases in one run, each as a phase with the given number of iterations.
    Joined(Vec<(Case, u64)>),
}

pub struct CountedBenchmark {
    /// The counts of all its iterations.
    pub profile: Profile,
    /// How many iterations were counted, which is 1 for anything but a case.
    pub iterations: u64,
}

impl Benchmark {
    pub fn backend(&self) -> &'static dyn Backend {
        self.build.loaded.backend
    }

    pub fn facts(&self) -> &BuildFacts {
        &self.build.loaded.artifact.facts
    }

    pub fn case(&self) -> Option<&Case> {
        if let Job::Case(case) = &self.job { Some(case) } else { None }
    }

    fn cases(&self) -> Result<&Cases> {
        self.build.cases.as_ref().context("it is no suite")
    }

    /// Times a case by the harness's clock, in a `mode` that takes samples. `None` for other jobs.
    pub fn time(&self, mode: Mode) -> Result<Option<CaseTime>> {
        self.case().map(|case| self.cases()?.time(&self.build.loaded, case, mode)).transpose()
    }

    /// Makes the benchmark ready to run. Only a single case uses `iterations`.
    pub fn load(&self, mode: Mode, iterations: u64) -> Result<Loaded> {
        let work = match &self.job {
            Job::Program => return self.build.loaded.changed(&|_| {}),
            Job::Case(case) => vec![(case, iterations)],
            Job::Joined(work) => {
                work.iter().map(|(case, iterations)| (case, *iterations)).collect()
            }
        };
        self.cases()?.with_work(&self.build.loaded, mode, &work)
    }

    /// Counts the benchmark. A case runs for `iterations`, or else for as many as suit it.
    pub fn count(
        &self,
        request: CountRequest,
        iterations: Option<u64>,
    ) -> Result<CountedBenchmark, Failure> {
        count_each(&[(self, iterations)], request).remove(0)
    }

    /// Counts in a process of its own, so that no other case shapes the heap.
    fn count_alone(&self, request: CountRequest, iterations: u64) -> Result<CountedBenchmark> {
        let loaded = self.load(Mode::Fixed, iterations)?;
        let Some(case) = self.case() else {
            return Ok(CountedBenchmark {
                profile: count::count(&loaded, request)?,
                iterations: 1,
            });
        };
        Ok(of_case(count::count(&loaded.quiet(), request)?, case, iterations))
    }
}

/// Counts each benchmark as [`Benchmark::count`] does.
pub fn count_each(
    wanted: &[(&Benchmark, Option<u64>)],
    request: CountRequest,
) -> Vec<Result<CountedBenchmark, Failure>> {
    let first: Vec<_> =
        wanted.iter().map(|&(benchmark, given)| (benchmark, given.unwrap_or(1))).collect();
    let mut counted = count_for_iterations(&first, request);
    let is_cheap = |index: &usize| {
        let (benchmark, given) = wanted[*index];
        let total =
            counted[*index].as_ref().map(|first| first.profile.total(&Metric::INSTRUCTIONS));
        benchmark.case().is_some()
            && given.is_none()
            && total.is_ok_and(|total| total < Some(CHEAP_INSTRUCTIONS))
    };
    let cheap: Vec<usize> = (0..wanted.len()).filter(is_cheap).collect();
    let again: Vec<_> = cheap.iter().map(|&index| (wanted[index].0, CHEAP_ITERATIONS)).collect();
    for (index, result) in cheap.into_iter().zip(count_for_iterations(&again, request)) {
        counted[index] = result;
    }
    counted
}

fn count_for_iterations(
    wanted: &[(&Benchmark, u64)],
    request: CountRequest,
) -> Vec<Result<CountedBenchmark, Failure>> {
    let can_share = |(first, _): &(&Benchmark, u64), (second, _): &(&Benchmark, u64)| {
        Rc::ptr_eq(&first.build, &second.build) && first.backend().capabilities().counts_slowly()
    };
    let mut counted = Vec::new();
    for group in wanted.chunk_by(can_share).flat_map(|group| group.chunks(COUNTED_TOGETHER)) {
        // If one of them fails, counting each alone shows which.
        match (group.len() > 1).then(|| count_together(group, request)) {
            Some(Ok(together)) => counted.extend(together.into_iter().map(Ok)),
            _ => {
                counted.extend(group.iter().map(|(benchmark, iterations)| {
                    Ok(benchmark.count_alone(request, *iterations)?)
                }))
            }
        }
    }
    counted
}

fn count_together(
    group: &[(&Benchmark, u64)],
    request: CountRequest,
) -> Result<Vec<CountedBenchmark>> {
    let work =
        group.iter().map(|(benchmark, iterations)| Some((benchmark.case()?.clone(), *iterations)));
    let work: Vec<_> = work.collect::<Option<_>>().context("only cases share a run")?;
    let joined = Benchmark { build: Rc::clone(&group[0].0.build), job: Job::Joined(work.clone()) };
    let mut profile = count::count(&joined.load(Mode::Fixed, 1)?.quiet(), request)?;
    // The run's output is of all its cases together.
    profile.facts.iter_mut().for_each(|facts| facts.counting.output = None);
    Ok(work.iter().map(|(case, iterations)| of_case(profile.clone(), case, *iterations)).collect())
}

fn of_case(mut profile: Profile, case: &Case, iterations: u64) -> CountedBenchmark {
    profile.keep_only(|labels| labels.phase.as_ref() == Some(&case.name));
    profile.leave_out(&OWN_WORK);
    if let Some(facts) = &mut profile.facts {
        facts.build.iterations.retain(|name, _| *name == case.name);
    }
    CountedBenchmark { profile, iterations }
}

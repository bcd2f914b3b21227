//! Lists, times and fixes the cases of a suite that was built against a stand-in for its harness.
//!
//! Each run gets a plan in a variable, and answers with reports; docs/formats.md has both.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use twinprof_model::system::failure::Failure;

use super::backend::Loaded;
use crate::project::artifact::Artifact;

const PLAN_VARIABLE: &str = "TWINPROF_BENCH_PLAN";
/// Linux allows a variable 128 KiB, so a longer plan goes on in others. The stand-ins know this
/// length.
const PLAN_PIECE_BYTES: usize = 120 << 10;
/// Linux allows all variables together 2 MiB.
const MAX_PLAN_BYTES: usize = 1 << 20;
/// A boundary costs a microsecond or two, which would show in the time of a shorter batch.
const SHORT_BATCH_NS: f64 = 50e3;

#[derive(Clone)]
pub struct Case {
    /// The name that the harness gives the case, with ` #2` and so on after one that repeats.
    pub name: String,
    /// The function of the suite that defines it, or empty if that is `main`.
    pub group: String,
    /// The key by which the stand-in knows the case.
    key: String,
}

/// The cases of one build.
pub struct Cases {
    pub all: IndexMap<String, Case>,
    /// The groups that define no case, and so must be there for what else they do.
    helpers: Vec<String>,
    /// The groups that fail while they define their cases, which are then not in `all`.
    pub failed_groups: IndexMap<String, Failure>,
}

/// A case's time by the harness's own clock, which is the wall's.
#[derive(Default)]
pub struct CaseTime {
    pub samples: Vec<TimeSample>,
    /// A unit, and how many of it one iteration processes.
    pub throughput: Option<(String, u64)>,
}

pub struct TimeSample {
    pub iterations: u64,
    pub measured_ns: u64,
    /// The time of the whole loop, including the set-up and the drops of its batches.
    pub loop_ns: u64,
    pub batches: u64,
    /// What reading the clock added to the batches. It is not in `measured_ns`.
    pub clock_ns: u64,
}

/// What a run of the suite does with the cases of its plan.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Takes several samples of each case's time.
    Time,
    /// Takes one short sample.
    Pace,
    /// Runs a given number of iterations, with each case as a phase.
    Fixed,
    /// Runs a given number of iterations, timed by the suite's own clock, which is cheaper to read.
    Clocked,
}

impl Cases {
    pub fn list(loaded: &Loaded) -> Result<Self> {
        let mut failed_groups = IndexMap::new();
        let reports = reports(loaded, "list-all").or_else(|_| {
            // Some group fails. `list` gives the groups' names, and the cases that `main` itself
            // defines.
            let mut lines = reports(loaded, "list").context("the suite's main function fails")?;
            for group in Vec::from_iter(tagged(&lines, "group").map(str::to_owned)) {
                match reports(loaded, &format!("list\ngroup\t{group}")) {
                    Ok(own) => {
                        let start = format!("case\t{group}\t");
                        lines.extend(own.into_iter().filter(|line| line.starts_with(&start)));
                    }
                    Err(error) => _ = failed_groups.insert(group, Failure::of(&error)),
                }
            }
            anyhow::Ok(lines)
        })?;

        let mut all = IndexMap::new();
        for key in tagged(&reports, "case") {
            let [group, _, own_name] = Vec::from_iter(key.splitn(3, '\t'))[..] else { continue };
            let numbered = (2..).map(|number| format!("{own_name} #{number}"));
            let mut names = [own_name.to_owned()].into_iter().chain(numbered);
            let name = names.find(|name| !all.contains_key(name)).unwrap_or_default();
            all.insert(name.clone(), Case { name, group: group.to_owned(), key: key.to_owned() });
        }
        let with_cases: BTreeSet<&str> = all.values().map(|case| &*case.group).collect();
        let is_helper =
            |group: &&str| !failed_groups.contains_key(*group) && !with_cases.contains(group);
        let helpers = tagged(&reports, "group").filter(is_helper).map(str::to_owned).collect();
        Ok(Self { all, helpers, failed_groups })
    }

    /// Returns this build's case with the same name as `case`, which may be from another build.
    pub fn own(&self, case: &Case) -> Option<Case> {
        // A group that fails may get as far as the case.
        let in_failed_group = self.failed_groups.contains_key(&case.group).then_some(case);
        self.all.get(&case.name).or(in_failed_group).cloned()
    }

    /// Times one case, in a `mode` that takes samples.
    pub fn time(&self, loaded: &Loaded, case: &Case, mode: Mode) -> Result<CaseTime> {
        let time = CaseTime::of(&reports(loaded, &self.plan(mode, &[(case, 0)])?)?);
        ensure!(!time.samples.is_empty(), "the suite ended before it came to this case");
        Ok(time)
    }

    /// Makes an ordinary workload, which runs each case for its given iterations.
    pub fn with_work(&self, loaded: &Loaded, mode: Mode, work: &[(&Case, u64)]) -> Result<Loaded> {
        let plan = self.plan(mode, work)?;
        loaded.changed(&|artifact| {
            give_plan(artifact, &plan);
            artifact.facts.iterations =
                work.iter().map(|(case, count)| (case.name.clone(), *count)).collect();
        })
    }

    /// Writes the plan for a run. Groups that are not needed are skipped, so that they can neither
    /// break a case nor change its heap.
    fn plan(&self, mode: Mode, work: &[(&Case, u64)]) -> Result<String> {
        let (mut groups, mut cases) = (BTreeSet::from_iter(&self.helpers), String::new());
        for (Case { name, group, key }, iterations) in work {
            groups.insert(group);
            cases += &format!("\ncase\t{key}\t{name}\t{iterations}");
        }
        let groups = String::from_iter(groups.into_iter().map(|group| format!("\ngroup\t{group}")));
        ensure!(
            groups.len() + cases.len() < MAX_PLAN_BYTES,
            "{} cases are too many for one run; choose fewer with --case",
            work.len()
        );
        let mode = match mode {
            Mode::Time => "time",
            Mode::Pace => "pace",
            Mode::Fixed => "fixed",
            Mode::Clocked => "clocked",
        };
        Ok([mode, &groups, &cases].concat())
    }
}

fn reports(loaded: &Loaded, plan: &str) -> Result<Vec<String>> {
    Ok(loaded.changed(&|artifact| give_plan(artifact, plan))?.run()?.reports)
}

/// Puts the plan into variables. A piece of the full length tells the stand-in that another
/// follows.
fn give_plan(artifact: &mut Artifact, mut plan: &str) {
    let mut name = PLAN_VARIABLE.to_owned();
    loop {
        let (piece, rest) = plan.split_at(plan.ceil_char_boundary(PLAN_PIECE_BYTES));
        artifact.invocation.given_variables.push((name.clone(), piece.to_owned()));
        if piece.len() < PLAN_PIECE_BYTES {
            return;
        }
        name.push('_');
        plan = rest;
    }
}

fn tagged<'a>(reports: &'a [String], tag: &'a str) -> impl Iterator<Item = &'a str> {
    reports.iter().filter_map(move |line| line.strip_prefix(tag)?.strip_prefix('\t'))
}

impl CaseTime {
    /// Reads the samples among a run's reports.
    pub fn of(reports: &[String]) -> Self {
        let sample = |line: &str| {
            let numbers: Option<Vec<u64>> =
                line.split('\t').map(|number| number.parse().ok()).collect();
            let [iterations, measured_ns, loop_ns, batches, clock_ns] = numbers?.try_into().ok()?;
            Some(TimeSample { iterations, measured_ns, loop_ns, batches, clock_ns })
        };
        let throughput = tagged(reports, "throughput").find_map(|line| {
            let (unit, amount) = line.split_once('\t')?;
            Some((unit.to_owned(), amount.parse().ok()?))
        });
        Self { samples: tagged(reports, "sample").filter_map(sample).collect(), throughput }
    }

    /// Whether most of what the clock showed was the cost of reading it, or a whole sample is so short
    /// that cold caches decide it, as after a slow set-up.
    pub fn is_mostly_the_clock(&self) -> bool {
        const LEAST_READINGS: u64 = 100;
        let least = |sample: &TimeSample| LEAST_READINGS * sample.clock_ns / sample.batches.max(1);
        self.nanoseconds() < self.median(|sample| sample.clock_ns.max(least(sample)))
    }

    /// Whether its batches stay short however many iterations it runs.
    pub fn has_short_batches(&self) -> bool {
        self.nanoseconds() / self.median(|sample| sample.batches.max(1)) < SHORT_BATCH_NS
    }

    /// Returns the median sample's time for one iteration.
    pub fn nanoseconds(&self) -> f64 {
        self.median(|sample| sample.measured_ns)
    }

    /// A round number of iterations that measures about `wanted_ns`, unless it would then take over
    /// five times as long with its set-up.
    pub fn iterations_for(&self, wanted_ns: f64) -> u64 {
        /// Each batch costs two boundaries, and in a counted run each of those reads all counters.
        const MAX_BATCHES: f64 = 1000.0;
        let by_time =
            wanted_ns / self.median(|sample| sample.measured_ns.max(sample.loop_ns / 5)).max(0.1);
        let has_many = self.samples.iter().any(|sample| sample.batches as f64 > MAX_BATCHES)
            || self.samples.iter().all(|sample| sample.batches == sample.iterations);
        let most = if has_many {
            by_time.min(MAX_BATCHES / self.median(|sample| sample.batches))
        } else {
            by_time
        };
        let round = (0..10).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
        round.take_while(|&count| count as f64 <= 1.5 * most).last().unwrap_or(1)
    }

    fn median(&self, total: impl Fn(&TimeSample) -> u64) -> f64 {
        let per_iteration = |sample| total(sample) as f64 / sample.iterations.max(1) as f64;
        let mut values: Vec<f64> = self.samples.iter().map(per_iteration).collect();
        values.sort_by(f64::total_cmp);
        values.get(values.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn iterations_are_round_and_allow_for_set_up_and_for_batches() {
        let iterations = |loop_ns, batches| {
            let sample = TimeSample {
                iterations: 10_000,
                measured_ns: 1_000_000,
                loop_ns,
                batches,
                clock_ns: 0,
            };
            CaseTime { samples: vec![sample], throughput: None }.iterations_for(3e8)
        };
        assert_eq!(iterations(1_000_000, 1), 2_000_000);
        assert_eq!(iterations(100_000_000, 10), 200_000);
        assert_eq!(iterations(1_000_000, 10_000), 1000);
        assert_eq!(iterations(u64::MAX, 1), 1);
    }
}

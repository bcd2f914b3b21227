//! Lists, times and fixes the cases of a suite that was built against a stand-in for its harness.
//!
//! Each run gets a plan in a variable, and answers with reports; docs/formats.md has both.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;

use super::backend::{Loaded, PreparedRun};
use twinprof_model::system::failure::run_failure;

const PLAN_VARIABLE: &str = "TWINPROF_BENCH_PLAN";
/// Linux allows a variable 128 KiB.
const MAX_PLAN_BYTES: usize = 120 << 10;

#[derive(Clone)]
pub struct Case {
    /// As the harness gives it, with ` #2` and so on after one that repeats.
    pub name: String,
    /// The function of the suite that defines it, or empty if that is `main`.
    group: String,
    /// How the stand-in knows it.
    key: String,
}

/// The cases of one build.
pub struct Cases {
    pub loaded: Loaded,
    pub all: Vec<Case>,
    /// Those that define no case, and so must be there for what else they do.
    helpers: Vec<String>,
    /// Each with its error. What they define is not in `all`.
    pub failed_groups: IndexMap<String, String>,
}

/// By the harness's own clock, which is the wall's.
#[derive(Default)]
pub struct CaseTime {
    pub samples: Vec<TimeSample>,
    /// A unit, and how many of it one iteration processes.
    pub throughput: Option<(String, u64)>,
}

pub struct TimeSample {
    pub iterations: u64,
    pub measured_ns: u64,
    /// With the set-up and the drops of its batches.
    pub loop_ns: u64,
    pub batches: u64,
}

impl Cases {
    pub fn list(loaded: Loaded) -> Result<Self> {
        let mut failed_groups = IndexMap::new();
        let reports = reports(&loaded, "list-all").or_else(|_| {
            // Some group fails. This gives their names, and the cases that `main` itself defines.
            let mut all = reports(&loaded, "list").context("the suite's main function fails")?;
            for group in Vec::from_iter(tagged(&all, "group").map(str::to_owned)) {
                match reports(&loaded, &format!("list\ngroup\t{group}")) {
                    Ok(own) => {
                        let start = format!("case\t{group}\t");
                        all.extend(own.into_iter().filter(|line| line.starts_with(&start)));
                    }
                    Err(error) => _ = failed_groups.insert(group, format!("{error:#}")),
                }
            }
            anyhow::Ok(all)
        })?;

        let (mut all, mut taken) = (Vec::new(), BTreeSet::new());
        for key in tagged(&reports, "case") {
            let [group, _, own_name] = Vec::from_iter(key.splitn(3, '\t'))[..] else { continue };
            let numbered = (2..).map(|number| format!("{own_name} #{number}"));
            let mut names = [own_name.to_owned()].into_iter().chain(numbered);
            let name = names.find(|name| taken.insert(name.clone())).unwrap_or_default();
            all.push(Case { name, group: group.to_owned(), key: key.to_owned() });
        }
        let is_helper = |group: &&str| {
            !failed_groups.contains_key(*group) && all.iter().all(|case| case.group != *group)
        };
        let helpers = tagged(&reports, "group").filter(is_helper).map(str::to_owned).collect();
        Ok(Self { loaded, all, helpers, failed_groups })
    }

    /// This build's namesake of a case, which may be another build's.
    pub fn own<'a>(&'a self, case: &'a Case) -> Result<&'a Case> {
        let own = self.all.iter().find(|own| own.name == case.name);
        // A group that fails may get as far as the case.
        own.or(self.failed_groups.contains_key(&case.group).then_some(case))
            .ok_or_else(|| run_failure!("this build of the suite does not define it"))
    }

    pub fn time(&self, case: &Case) -> Result<CaseTime> {
        let reports = reports(&self.loaded, &self.plan("time", &[(case, 0)])?)?;
        let sample = |line: &str| {
            let numbers: Option<Vec<u64>> = line.split('\t').map(|it| it.parse().ok()).collect();
            let [iterations, measured_ns, loop_ns, batches] = numbers?.try_into().ok()?;
            Some(TimeSample { iterations, measured_ns, loop_ns, batches })
        };
        let throughput = tagged(&reports, "throughput").find_map(|line| {
            let (unit, amount) = line.split_once('\t')?;
            Some((unit.to_owned(), amount.parse().ok()?))
        });
        let samples = Vec::from_iter(tagged(&reports, "sample").filter_map(sample));
        ensure!(!samples.is_empty(), "the suite ended before it came to this case");
        Ok(CaseTime { samples, throughput })
    }

    /// An ordinary workload, in which each case is a phase of so many iterations. `build` is this
    /// one, or another of the same source.
    pub fn fix(&self, build: &Loaded, work: &[(&Case, u64)]) -> Result<Loaded> {
        let plan = self.plan("fixed", work)?;
        build.changed(|artifact| {
            artifact.invocation.given_variables.push((PLAN_VARIABLE.to_owned(), plan));
            artifact.facts.iterations = work.iter().map(|(it, n)| (it.name.clone(), *n)).collect();
        })
    }

    /// Fails if the case does, on a run of one iteration.
    pub fn try_out(&self, case: &Case) -> Result<()> {
        reports(&self.loaded, &self.plan("fixed", &[(case, 1)])?).map(drop)
    }

    /// Other groups are skipped, so that they can neither break a case nor change its heap.
    fn plan(&self, mode: &str, work: &[(&Case, u64)]) -> Result<String> {
        let (mut groups, mut cases) = (BTreeSet::from_iter(&self.helpers), String::new());
        for (case, iterations) in work {
            let Case { name, group, key } = self.own(case)?;
            groups.insert(group);
            cases += &format!("\ncase\t{key}\t{name}\t{iterations}");
        }
        let groups = String::from_iter(groups.into_iter().map(|it| format!("\ngroup\t{it}")));
        ensure!(
            groups.len() + cases.len() < MAX_PLAN_BYTES,
            "{} cases are too many for one run; choose fewer with --case",
            work.len()
        );
        Ok([mode, &groups, &cases].concat())
    }
}

fn reports(loaded: &Loaded, plan: &str) -> Result<Vec<String>> {
    let loaded = loaded.changed(|artifact| {
        artifact.invocation.given_variables.push((PLAN_VARIABLE.to_owned(), plan.to_owned()));
    })?;
    let PreparedRun { plan, finish } = loaded.runnable.prepare(None)?;
    let timeout = plan.timeout;
    let report = loaded.runnable.launch(vec![plan])?.remove(0);
    report.check(timeout)?;
    Ok(finish(report)?.reports)
}

fn tagged<'a>(reports: &'a [String], tag: &'a str) -> impl Iterator<Item = &'a str> {
    reports.iter().filter_map(move |line| line.strip_prefix(tag)?.strip_prefix('\t'))
}

impl CaseTime {
    /// The median sample's time for one iteration.
    pub fn nanoseconds(&self) -> f64 {
        self.median(|sample| sample.measured_ns)
    }

    /// A round number of iterations that measures about `wanted_ns`, unless it would then take over
    /// five times as long with its set-up.
    pub fn iterations_for(&self, wanted_ns: f64) -> u64 {
        /// Each batch costs two boundaries, and in a counted run each of those reads all counters.
        const MAX_BATCHES: f64 = 1000.0;
        let by_time = wanted_ns / self.median(|it| it.measured_ns.max(it.loop_ns / 5)).max(0.1);
        let has_many = self.samples.iter().any(|sample| sample.batches as f64 > MAX_BATCHES)
            || self.samples.iter().all(|sample| sample.batches == sample.iterations);
        let most = if has_many {
            by_time.min(MAX_BATCHES / self.median(|it| it.batches))
        } else {
            by_time
        };
        let round = (0..10).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
        round.take_while(|&count| count as f64 <= 1.5 * most).last().unwrap_or(1)
    }

    fn median(&self, total: impl Fn(&TimeSample) -> u64) -> f64 {
        let each = self.samples.iter().map(|it| total(it) as f64 / it.iterations.max(1) as f64);
        let mut each = Vec::from_iter(each);
        each.sort_by(f64::total_cmp);
        each.get(each.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn iterations_are_round_and_allow_for_set_up_and_for_batches() {
        let iterations = |loop_ns, batches| {
            let sample =
                TimeSample { iterations: 10_000, measured_ns: 1_000_000, loop_ns, batches };
            CaseTime { samples: vec![sample], throughput: None }.iterations_for(3e8)
        };
        assert_eq!(iterations(1_000_000, 1), 2_000_000);
        assert_eq!(iterations(100_000_000, 10), 200_000);
        assert_eq!(iterations(1_000_000, 10_000), 1000);
        assert_eq!(iterations(u64::MAX, 1), 1);
    }
}

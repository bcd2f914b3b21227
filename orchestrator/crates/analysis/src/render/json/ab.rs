//! The JSON of `ab`.

use schemars::JsonSchema;
use serde::Serialize;

use super::diff::{FunctionChange, function_changes};
use super::{Caveat, Measure, VERSION, Version, caveats};
use crate::analysis::{
    BackendTrial, CaseTrial, FunctionChanges, PairedChange, Pairing, Timed, Trial, Verdict,
};
use twinprof_model::profile::{BackendName, MachineFacts, Metric};

/// Two builds of one workload, timed in pairs and counted.
#[derive(Serialize, JsonSchema)]
pub struct Ab {
    schema: Version,
    workload: String,
    /// The base, then the other side.
    revisions: [String; 2],
    machine: MachineFacts,
    /// Why `--fail-on-worse` would fail.
    worse_because: Option<String>,
    commit_line: String,
    /// For each back end: `cpu` or `wall`, then `instructions`, `size`, `peak_memory` and `crossings`.
    comparisons: Vec<AbComparison>,
    caveats: Vec<Caveat>,
}

#[derive(Serialize, JsonSchema)]
pub struct AbComparison {
    backend: BackendName,
    #[serde(flatten)]
    measure: Measure,
    total: AbTotal,
    #[serde(flatten)]
    timing: Option<HowTimed>,
    /// With `--benches`: how many iterations of the case `total` is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    iterations: Option<u64>,
    /// Only those that changed.
    functions: Vec<FunctionChange>,
}

#[derive(Serialize, JsonSchema)]
struct HowTimed {
    /// The two sides have the same machine code, and were not timed.
    identical_code: bool,
    /// The two runs of each pair shared one core.
    shared_core: bool,
    /// How many layouts of each side were timed. The interval is over these, unless there is one.
    layouts: usize,
    /// Only for an unclear verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    resolution: Option<Resolution>,
}

/// Changes are fractions.
#[derive(Serialize, JsonSchema)]
struct Resolution {
    /// The least change that 9 of 10 such trials would find.
    detectable: f64,
    smaller: f64,
    /// About how long finding `smaller` would take, on this back end alone.
    seconds_for_smaller: f64,
}

#[derive(Serialize, JsonSchema)]
struct AbTotal {
    /// Null for the time of identical code.
    before: Option<i64>,
    after: Option<i64>,
    verdict: Verdict,
    /// Only for a count that varies: the largest change that gets no verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    margin: Option<f64>,
    #[serde(flatten)]
    pairs: Option<FromPairs>,
}

#[derive(Serialize, JsonSchema)]
struct FromPairs {
    /// A fraction: -0.03 is 3% less.
    change: f64,
    /// The interval of `change`: at 99%, or with `--benches` at `confidence`.
    interval: [f64; 2],
    pairs: usize,
    /// In how many pairs the second side took less.
    pairs_won: usize,
    /// The standard deviation of `change` between layouts, or with one layout between pairs.
    spread: f64,
}

impl Ab {
    pub fn new(trial: &Trial, commit_line: String) -> Self {
        let of_backend = |each: &BackendTrial| {
            let is_own = |changes: &&FunctionChanges| changes.backend == each.backend;
            let crossings =
                trial.crossings.as_ref().filter(is_own).and_then(AbComparison::of_counts);
            comparisons(each, trial.functions.as_ref().filter(is_own)).into_iter().chain(crossings)
        };
        Self {
            schema: VERSION,
            workload: trial.workload.clone(),
            revisions: trial.sides.clone(),
            machine: trial.machine.clone(),
            worse_because: trial.why_worse(),
            commit_line,
            comparisons: trial.backends.iter().flat_map(of_backend).collect(),
            caveats: caveats(&trial.all_caveats()),
        }
    }
}

impl AbComparison {
    fn new(backend: BackendName, metric: &Metric, total: AbTotal) -> Self {
        let (timing, iterations, functions) = Default::default();
        Self { backend, measure: metric.into(), total, timing, iterations, functions }
    }

    /// `timed` is `None` for identical code.
    fn of_time(backend: BackendName, timed: Option<&Timed>) -> Self {
        let untimed = AbTotal {
            before: None,
            after: None,
            verdict: Verdict::Same,
            margin: None,
            pairs: None,
        };
        let metric = timed.map_or(Metric::CPU, |timed| timed.pairing.metric());
        let timing = HowTimed {
            identical_code: timed.is_none(),
            shared_core: timed
                .is_some_and(|timed| matches!(timed.pairing, Pairing::SharingCore(_))),
            layouts: timed.map_or(0, |timed| timed.layouts.unwrap_or(1)),
            resolution: timed.and_then(Timed::resolution).map(|it| Resolution {
                detectable: it.detectable,
                smaller: it.smaller,
                seconds_for_smaller: it.time_for_smaller.as_secs_f64(),
            }),
        };
        let total = timed.map_or(untimed, |timed| AbTotal::paired(&timed.time));
        Self { timing: Some(timing), ..Self::new(backend, &metric, total) }
    }

    /// `None` unless they were counted.
    fn of_counts(
        FunctionChanges { backend, metric, total, changed, .. }: &FunctionChanges,
    ) -> Option<Self> {
        let total = total.map(|it| AbTotal {
            margin: it.margin,
            ..AbTotal::plain(it.before, it.after, it.verdict)
        })?;
        Some(Self {
            functions: function_changes(changed, metric),
            ..Self::new(*backend, metric, total)
        })
    }
}

pub fn of_case(case: &CaseTrial) -> Vec<AbComparison> {
    let times =
        case.times.iter().map(|(on, timed, n)| (AbComparison::of_time(*on, Some(timed)), *n));
    let counts = case.counts.iter().filter_map(|(it, n)| Some((AbComparison::of_counts(it)?, *n)));
    times.chain(counts).map(|(it, n)| AbComparison { iterations: Some(n), ..it }).collect()
}

fn comparisons(each: &BackendTrial, functions: Option<&FunctionChanges>) -> Vec<AbComparison> {
    let comparison = |metric: &Metric, total| AbComparison::new(each.backend, metric, total);
    let timed = each.timed.as_ref();
    let mut all = vec![AbComparison::of_time(each.backend, timed)];
    if let Some(functions) = functions {
        match AbComparison::of_counts(functions) {
            Some(counts) => all.push(counts),
            None => all[0].functions = function_changes(&functions.changed, &functions.metric),
        }
    }
    let [before, after] = each.size.map(|size| size as i64);
    let size = AbTotal::plain(before, after, Verdict::exact(before, after));
    all.push(comparison(&Metric::SIZE, size));
    if let Some(memory) = timed.and_then(|timed| timed.peak_memory) {
        all.push(comparison(&Metric::named("peak_memory", "bytes"), AbTotal::paired(&memory)));
    }
    all
}

impl AbTotal {
    fn plain(before: i64, after: i64, verdict: Verdict) -> Self {
        Self { before: Some(before), after: Some(after), verdict, margin: None, pairs: None }
    }

    fn paired(paired: &PairedChange) -> Self {
        let [before, after] = [paired.before, paired.after()].map(|value| value.round() as i64);
        let pairs = FromPairs {
            change: paired.change,
            interval: paired.interval,
            pairs: paired.pairs,
            pairs_won: paired.won,
            spread: paired.spread,
        };
        Self { pairs: Some(pairs), ..Self::plain(before, after, paired.verdict) }
    }
}

//! The JSON of `ab`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use twinprof_model::profile::{BackendName, MachineFacts, Metric};

use super::diff::{FunctionChange, function_changes};
use super::{Caveat, Measure, VERSION, Version, caveats};
use crate::analysis::{
    BackendTrial, BenchmarkTrial, Change, FunctionChanges, Gate, Move, Outcome, PairedChange,
    Pairing, Timed, Trial, Verdict,
};

/// The two shapes are views of one trial.
#[derive(Serialize)]
#[serde(untagged)]
pub enum AbOutput {
    One(Ab),
    ByCase(AbCases),
}

/// Two builds of one workload, timed in pairs and counted.
#[derive(Serialize, JsonSchema)]
pub struct Ab {
    #[serde(flatten)]
    trial: AboutTrial,
    workload: String,
    commit_line: String,
    #[serde(flatten)]
    results: Results,
}

/// A verdict for each case.
#[derive(Serialize, JsonSchema)]
pub struct AbCases {
    #[serde(flatten)]
    trial: AboutTrial,
    cases: Vec<AbCase>,
}

#[derive(Serialize, JsonSchema)]
struct AboutTrial {
    schema: Version,
    /// The base, then the other side.
    revisions: [String; 2],
    machine: MachineFacts,
    /// Why `--fail-on-worse` would not pass.
    worse_because: Option<String>,
    /// Everything ran on both sides, or failed on the second alone.
    measured: bool,
    /// A check or an output was there for everything that ran.
    results_checked: bool,
    /// The files besides the source in which the sides differ.
    changed_inputs: Vec<String>,
    /// The confidence of each interval. With `--benches`, all hold together at 0.99.
    confidence: f64,
    /// Given to `--seed`, it repeats the layouts.
    seed: Option<u32>,
    /// What `why` finds on the base and no longer on the other side, for the first few wins.
    removed_findings: Vec<super::why::Advised>,
    caveats: Vec<Caveat>,
}

#[derive(Serialize, JsonSchema)]
struct AbCase {
    bench: String,
    /// Empty where a suite's cases could not be listed.
    name: String,
    /// By time, the most telling of its back ends'. It is `same` only if each was measured.
    verdict: Verdict,
    #[serde(flatten)]
    results: Results,
}

#[derive(Default, Serialize, JsonSchema)]
struct Results {
    /// For each back end: `cpu` or `wall`, then its counts, and without `--benches` `size` and `peak_memory`.
    comparisons: Vec<AbComparison>,
    output_differs: bool,
    /// The functions whose work goes on under another name.
    moves: Vec<Move>,
    /// Why a comparison is missing: by back end, or under `instructions`.
    errors: IndexMap<String, String>,
}

#[derive(Serialize, JsonSchema)]
struct AbComparison {
    backend: BackendName,
    #[serde(flatten)]
    measure: Measure,
    total: AbTotal,
    #[serde(flatten)]
    timing: Option<HowTimed>,
    /// For a case: how many iterations of the case `total` is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    iterations: Option<u64>,
    /// Only those that changed.
    functions: Vec<FunctionChange>,
}

#[derive(Serialize, JsonSchema)]
struct HowTimed {
    /// The two sides have the same machine code.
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
    before: i64,
    after: i64,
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

impl AbOutput {
    pub fn new(trial: &Trial, commit_line: String) -> Self {
        let about = AboutTrial {
            schema: VERSION,
            revisions: trial.sides.clone(),
            machine: trial.machine.clone(),
            worse_because: match trial.gate() {
                Gate::Passes => None,
                Gate::Fails(why) | Gate::NotMeasured(why) => Some(why),
            },
            measured: !trial.check_failed()
                && trial.outcomes().all(|(_, on)| !matches!(on.outcome, Outcome::NotMeasured(_))),
            results_checked: trial.unchecked() == 0,
            changed_inputs: trial.changed_inputs.clone(),
            removed_findings: trial
                .benchmarks
                .iter()
                .flat_map(|benchmark| &benchmark.removed)
                .map(Into::into)
                .collect(),
            confidence: trial.confidence,
            seed: trial.seed,
            caveats: caveats(&trial.all_caveats()),
        };
        if !trial.is_by_case {
            let mut parts = trial.benchmarks.iter().map(|benchmark| Results::of(benchmark, true));
            let mut results = parts.next().unwrap_or_default();
            results.errors.extend(parts.flat_map(|left_out| left_out.errors));
            return Self::One(Ab {
                trial: about,
                workload: trial.workload.clone(),
                commit_line,
                results,
            });
        }
        let case = |benchmark: &BenchmarkTrial| AbCase {
            bench: benchmark.bench.clone(),
            name: benchmark.case.clone().unwrap_or_default(),
            verdict: benchmark.verdict(),
            results: Results::of(benchmark, false),
        };
        Self::ByCase(AbCases { trial: about, cases: trial.benchmarks.iter().map(case).collect() })
    }
}

impl Results {
    fn of(benchmark: &BenchmarkTrial, with_build: bool) -> Self {
        let mut results = Self { output_differs: benchmark.output_differs(), ..Self::default() };
        for on in &benchmark.backends {
            let comparison = |metric: &Metric, total, iterations: Option<u64>| AbComparison {
                backend: on.backend,
                measure: metric.into(),
                total,
                timing: None,
                iterations: iterations.filter(|_| benchmark.case.is_some()),
                functions: Vec::new(),
            };
            results.comparisons.extend(on.timed().zip(on.verdict()).map(|(timed, verdict)| {
                AbComparison {
                    timing: Some(HowTimed::of(on, timed)),
                    functions: on
                        .sampled
                        .iter()
                        .flat_map(|found| function_changes(&found.changed, &found.metric))
                        .collect(),
                    ..comparison(
                        &timed.pairing.metric(),
                        AbTotal { verdict, ..AbTotal::paired(&timed.time) },
                        Some(on.iterations),
                    )
                }
            }));
            for FunctionChanges { metric, total, changed, moves, .. } in on.functions() {
                let is_used = |total: &Change| {
                    *metric == Metric::INSTRUCTIONS || (total.before, total.after) != (0, 0)
                };
                let Some(Change { before, after, verdict, margin, .. }) = total.filter(is_used)
                else {
                    continue;
                };
                let total = AbTotal { margin, ..AbTotal::plain(before, after, verdict) };
                let functions = function_changes(changed, metric);
                let iterations = on.work().map(|work| work.iterations);
                results
                    .comparisons
                    .push(AbComparison { functions, ..comparison(metric, total, iterations) });
                results.moves.clone_from(moves);
            }
            if let Some([before, after]) =
                on.size.filter(|_| with_build).map(|sizes| sizes.map(|bytes| bytes as i64))
            {
                let size = AbTotal::plain(before, after, Verdict::exact(before, after));
                results.comparisons.push(comparison(&Metric::SIZE, size, None));
                let memory = on
                    .timed()
                    .and_then(|timed| timed.peak_memory)
                    .map(|memory| AbTotal::paired(&memory));
                results.comparisons.extend(
                    memory.map(|total| {
                        comparison(&Metric::named("peak_memory", "bytes"), total, None)
                    }),
                );
            }
            let failures =
                [(on.backend.0, on.failure()), ("instructions", on.counts.as_ref().err())];
            for (key, failure) in failures {
                results
                    .errors
                    .extend(failure.map(|failure| (key.to_owned(), failure.summary().to_owned())));
            }
        }
        results
    }
}

impl HowTimed {
    fn of(on: &BackendTrial, timed: &Timed) -> Self {
        let resolution = timed.resolution().filter(|_| on.verdict() == Some(Verdict::Unclear));
        Self {
            identical_code: on.is_code_identical,
            shared_core: matches!(timed.pairing, Pairing::SharingCore(_)),
            layouts: timed.layouts.unwrap_or(1),
            resolution: resolution.map(|found| Resolution {
                detectable: found.detectable,
                smaller: found.smaller,
                seconds_for_smaller: found.time_for_smaller.as_secs_f64(),
            }),
        }
    }
}

impl AbTotal {
    fn plain(before: i64, after: i64, verdict: Verdict) -> Self {
        Self { before, after, verdict, margin: None, pairs: None }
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

//! The JSON of `ab`.

use schemars::JsonSchema;
use serde::Serialize;

use super::diff::{FunctionChange, function_changes};
use super::{Caveat, Measure, VERSION, Version, caveats};
use crate::analysis::{BackendTrial, FunctionChanges, PairedChange, Pairing, Trial, Verdict};
use crate::profile::{BackendName, MachineFacts, Metric};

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
    /// For each back end: `cpu` or `wall`, then `instructions`, `size` and `peak_memory`.
    comparisons: Vec<AbComparison>,
    caveats: Vec<Caveat>,
}

#[derive(Serialize, JsonSchema)]
struct AbComparison {
    backend: BackendName,
    #[serde(flatten)]
    measure: Measure,
    total: AbTotal,
    #[serde(flatten)]
    timing: Option<HowTimed>,
    /// Only those that changed.
    functions: Vec<FunctionChange>,
}

#[derive(Serialize, JsonSchema)]
struct HowTimed {
    /// The two sides have the same machine code, and were not timed.
    identical_code: bool,
    /// The two runs of each pair shared one core.
    shared_core: bool,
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
    /// The 99% interval of `change`.
    interval: [f64; 2],
    pairs: usize,
    /// In how many pairs the second side took less.
    pairs_won: usize,
}

impl Ab {
    pub fn new(trial: &Trial, commit_line: String) -> Self {
        let of_backend = |each: &BackendTrial| {
            comparisons(each, trial.functions.as_ref().filter(|f| f.backend == each.backend))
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

fn comparisons(each: &BackendTrial, functions: Option<&FunctionChanges>) -> Vec<AbComparison> {
    let comparison = |metric: &Metric, total| AbComparison {
        backend: each.backend,
        measure: metric.into(),
        total,
        timing: None,
        functions: Vec::new(),
    };
    let timed = each.timed.as_ref();
    let mut time = match timed {
        Some(timed) => comparison(&timed.pairing.metric(), AbTotal::paired(&timed.time)),
        None => comparison(
            &Metric::CPU,
            AbTotal {
                before: None,
                after: None,
                verdict: Verdict::Same,
                margin: None,
                pairs: None,
            },
        ),
    };
    time.timing = Some(HowTimed {
        identical_code: timed.is_none(),
        shared_core: timed.is_some_and(|timed| matches!(timed.pairing, Pairing::SharingCore(_))),
    });

    let mut all = vec![time];
    if let Some(FunctionChanges { metric, total, changed, .. }) = functions {
        let functions = function_changes(changed, metric);
        if let Some(total) = total {
            let total = AbTotal {
                margin: total.margin,
                ..AbTotal::plain(total.before, total.after, total.verdict)
            };
            all.push(AbComparison { functions, ..comparison(metric, total) });
        } else {
            all[0].functions = functions;
        }
    }
    let [before, after] = each.size.map(|size| size as i64);
    let size = AbTotal::plain(before, after, Verdict::exact(before, after));
    all.push(comparison(&Metric::named("size", "bytes"), size));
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
        };
        Self { pairs: Some(pairs), ..Self::plain(before, after, paired.verdict) }
    }
}

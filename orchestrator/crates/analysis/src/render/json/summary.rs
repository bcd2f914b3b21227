//! The JSON of `summary` and `record`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use twinprof_model::profile::{self, BackendName, Metric, RunFacts, Sampler, Timing};

use super::{Amount, Caveat, Measure, VERSION, Version, caveats};
use crate::analysis::{self, SummaryRow};

/// Where one profile's cost goes.
#[derive(Serialize, JsonSchema)]
pub struct Summary {
    schema: Version,
    path: String,
    workload: Option<String>,
    backend: Option<BackendName>,
    /// What ran the code, with its version, where that is not the processor.
    engine: Option<String>,
    sampler: Option<Sampler>,
    #[serde(flatten)]
    measure: Measure,
    total: Amount,
    /// For a count that varies with hash seeds or addresses, how far it may move.
    total_margin: Option<i64>,
    samples: Option<i64>,
    /// Every metric that the profile has.
    metrics: Vec<MetricTotal>,
    /// Empty where every function is listed.
    namespace: Vec<String>,
    phase: Option<String>,
    thread: Option<String>,
    /// Empty unless there are several.
    threads: Vec<NamedAmount>,
    /// With every function's `charged`, this makes `total`.
    outside: Amount,
    /// The parts of `outside` that the sampler could not see.
    unseen: Vec<NamedAmount>,
    functions: Vec<FunctionCost>,
    buckets: Vec<NamedAmount>,
    runs: Vec<RunFacts>,
    /// For a suite: how often a run repeats each case.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    iterations: IndexMap<String, u64>,
    /// The first run, which is not among `runs`.
    cold_run: Option<RunFacts>,
    /// Where the samples come from other runs than `runs`, and are scaled to those: their own times.
    sampled_runs: Vec<Timing>,
    /// Only a JavaScript engine has this.
    first_call: Option<profile::FirstCall>,
    start_up_ns: Option<u64>,
    pinned_core: Option<usize>,
    peak_live_bytes: Option<u64>,
    counted_run: Option<CountedRun>,
    caveats: Vec<Caveat>,
}

#[derive(Serialize, JsonSchema)]
struct MetricTotal {
    name: String,
    unit: String,
    total: Amount,
}

#[derive(Serialize, JsonSchema)]
struct NamedAmount {
    name: String,
    value: Amount,
}

#[derive(Serialize, JsonSchema)]
struct FunctionCost {
    name: String,
    #[serde(rename = "self")]
    own: Amount,
    /// `self`, and the code outside the library that it calls.
    charged: Amount,
    cumulative: Amount,
    /// Of `charged`: at 95% where it is sampled, and as `total_margin` for a count.
    margin: Option<f64>,
    /// The part of `charged` that is not `self`.
    buckets: Vec<NamedAmount>,
    calls: Option<i64>,
    instructions_per_call: Option<f64>,
}

/// The instrumented run, whose time is not the workload's true one.
#[derive(Serialize, JsonSchema)]
struct CountedRun {
    #[serde(flatten)]
    time: Timing,
    /// How many different stacks it counted.
    contexts: usize,
}

impl Summary {
    pub fn new(summary: &analysis::Summary, path: &str, shared: &[profile::Caveat]) -> Self {
        let (facts, metric) = (summary.facts, summary.metric);
        let total = |&(metric, total): &(&Metric, i64)| MetricTotal {
            name: metric.name.to_string(),
            unit: metric.unit.name().to_owned(),
            total: Amount::new(total, metric),
        };
        let function = |row: &SummaryRow| FunctionCost {
            name: row.name.clone(),
            own: Amount::new(row.own, metric),
            charged: Amount::new(row.charged, metric),
            cumulative: Amount::new(row.cumulative, metric),
            margin: row.margin.map(|margin| metric.real(margin.round())),
            buckets: named(&row.buckets, metric),
            calls: row.calls.map(|calls| calls.count),
            instructions_per_call: row.calls.map(|calls| calls.instructions_each),
        };
        Self {
            schema: VERSION,
            path: path.to_owned(),
            workload: facts.map(|facts| facts.build.workload.clone()),
            backend: facts.map(|facts| facts.backend),
            sampler: facts.map(|facts| facts.sampler),
            measure: metric.into(),
            total: Amount::new(summary.total, metric),
            total_margin: summary.total_margin,
            samples: summary.samples,
            metrics: summary.metrics.iter().map(total).collect(),
            namespace: summary.namespace.clone(),
            phase: summary.selection.phase.clone(),
            thread: summary.selection.thread.clone(),
            threads: named(&summary.threads, metric),
            outside: Amount::new(summary.outside, metric),
            unseen: named(&summary.unseen, metric),
            functions: summary.rows.iter().map(function).collect(),
            buckets: named(&summary.buckets, metric),
            runs: facts.map_or(Vec::new(), |facts| facts.runs.clone()),
            iterations: facts.map(|facts| facts.build.iterations.clone()).unwrap_or_default(),
            cold_run: facts.and_then(|facts| facts.warm_up.clone()),
            sampled_runs: facts.map_or(Vec::new(), |facts| facts.sampled_runs.clone()),
            start_up_ns: summary.runs.as_ref().and_then(|runs| Some(runs.start_up_ns?.0)),
            engine: summary.facts.and_then(|facts| facts.engine.clone()),
            first_call: facts.and_then(|facts| facts.first_call),
            pinned_core: facts.and_then(|facts| facts.pinned_core),
            peak_live_bytes: facts.and_then(|facts| facts.counting.peak_live_bytes),
            counted_run: facts.and_then(|facts| {
                Some(CountedRun { time: facts.counting.time?, contexts: facts.counting.contexts })
            }),
            caveats: caveats(shared.iter().chain(&summary.caveats)),
        }
    }
}

fn named(values: &[(impl ToString, i64)], metric: &Metric) -> Vec<NamedAmount> {
    let each = values.iter().map(|(name, value)| NamedAmount {
        name: name.to_string(),
        value: Amount::new(*value, metric),
    });
    each.collect()
}

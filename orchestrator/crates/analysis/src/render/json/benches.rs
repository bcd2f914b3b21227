//! The JSON of `benches` and of `ab --benches`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::ab::{AbComparison, of_case};
use super::{Amount, Caveat, VERSION, Version, caveats};
use crate::analysis::{BenchTable, CaseRow, CaseTrial, CaseTrials, Verdict};
use twinprof_model::profile::MachineFacts;

/// What one iteration of each case costs.
#[derive(Serialize, JsonSchema)]
pub struct Benches {
    schema: Version,
    caveats: Vec<Caveat>,
    cases: Vec<BenchCase>,
}

/// A figure is null where it could not be had, or with `--list`.
#[derive(Serialize, JsonSchema)]
struct BenchCase {
    bench: String,
    name: String,
    instructions: Option<u64>,
    /// Only for a count that varies: how far hash seeds and addresses alone may move it.
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions_margin: Option<f64>,
    allocations: Option<Amount>,
    /// Wall time, for each back end that was asked for.
    ns: IndexMap<String, Option<f64>>,
    /// What one iteration processes, by its unit, if the suite says.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    throughput: IndexMap<String, u64>,
    top_function: Option<String>,
    /// Why a figure is null: by back end, or under `instructions` or `allocations`.
    errors: IndexMap<String, String>,
}

/// A verdict for each case.
#[derive(Serialize, JsonSchema)]
pub struct AbCases {
    schema: Version,
    /// The base, then the other side.
    revisions: [String; 2],
    machine: MachineFacts,
    /// Why `--fail-on-worse` would fail.
    worse_because: Option<String>,
    /// Of each interval, so that all hold together at 0.99.
    confidence: f64,
    cases: Vec<AbCase>,
    caveats: Vec<Caveat>,
}

#[derive(Serialize, JsonSchema)]
struct AbCase {
    bench: String,
    name: String,
    /// By time. A case with unchanged counts is `same`, and may not have been timed.
    verdict: Verdict,
    /// Each for as many iterations as it says.
    comparisons: Vec<AbComparison>,
    errors: IndexMap<String, String>,
}

impl From<&BenchTable> for Benches {
    fn from(table: &BenchTable) -> Self {
        let amount = |mean: f64| match mean.fract() {
            0.0 => Amount::Whole(mean as i64),
            _ => Amount::Fractional(mean),
        };
        let case = |row: &CaseRow| BenchCase {
            bench: row.bench.clone(),
            name: row.name.clone(),
            instructions: row.instructions.map(|mean| mean.round() as u64),
            instructions_margin: row.instructions_margin,
            allocations: row.allocations.map(amount),
            ns: row.nanoseconds.iter().map(|(backend, ns)| (backend.to_string(), *ns)).collect(),
            throughput: row.throughput.clone().into_iter().collect(),
            top_function: row.costliest.as_ref().map(|function| function.name.clone()),
            errors: row.errors.clone(),
        };
        let cases = table.rows.iter().map(case).collect();
        Self { schema: VERSION, caveats: caveats(&table.caveats), cases }
    }
}

impl From<&CaseTrials> for AbCases {
    fn from(trials: &CaseTrials) -> Self {
        let case = |case: &CaseTrial| AbCase {
            bench: case.bench.clone(),
            name: case.name.clone(),
            verdict: case.verdict(),
            comparisons: of_case(case),
            errors: case.errors.iter().cloned().collect(),
        };
        Self {
            schema: VERSION,
            revisions: trials.sides.clone(),
            machine: trials.machine.clone(),
            worse_because: trials.why_worse(),
            confidence: trials.confidence,
            cases: trials.cases.iter().map(case).collect(),
            caveats: caveats(&trials.caveats),
        }
    }
}

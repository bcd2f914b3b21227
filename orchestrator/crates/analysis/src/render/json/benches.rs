//! The JSON of `benches`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Amount, Caveat, VERSION, Version, caveats};
use crate::analysis::{BenchTable, CaseRow};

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
    /// On wasm.
    instructions: Option<u64>,
    /// Only for a count that varies: how far hash seeds and addresses alone may move it.
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions_margin: Option<f64>,
    native_instructions: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    native_instructions_margin: Option<f64>,
    allocations: Option<Amount>,
    /// Wall time, for each back end that was asked for.
    ns: IndexMap<String, Option<f64>>,
    /// What one iteration processes, by its unit, if the suite says.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    throughput: IndexMap<String, u64>,
    top_function: Option<String>,
    /// Why a figure is null: by back end, or under `instructions`, `native_instructions` or `allocations`.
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
            instructions: row.instructions.map(|count| count.mean.round() as u64),
            instructions_margin: row.instructions.and_then(|count| count.margin),
            native_instructions: row.native_instructions.map(|count| count.mean.round() as u64),
            native_instructions_margin: row.native_instructions.and_then(|count| count.margin),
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

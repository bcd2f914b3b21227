//! The JSON of `backends`.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Caveat, VERSION, Version, caveats};
use crate::analysis;

/// Each function's charged CPU time on each back end, in nanoseconds.
#[derive(Serialize, JsonSchema)]
pub struct Backends {
    schema: Version,
    total: BackendTimes,
    functions: Vec<BackendRow>,
    caveats: Vec<Caveat>,
}

#[derive(Serialize, JsonSchema)]
struct BackendTimes {
    native: i64,
    wasm: i64,
}

#[derive(Serialize, JsonSchema)]
struct BackendRow {
    name: String,
    #[serde(flatten)]
    times: BackendTimes,
    extra: i64,
    ratio: Option<f64>,
    within_noise: bool,
    #[serde(rename = "where")]
    parts: Vec<ExtraPart>,
}

#[derive(Serialize, JsonSchema)]
struct ExtraPart {
    /// A bucket, or "its own code".
    name: String,
    /// The function that has most of it.
    helper: Option<String>,
    extra: i64,
}

impl From<&analysis::Backends<'_>> for Backends {
    fn from(backends: &analysis::Backends) -> Self {
        let times = |analysis::Times([native, wasm])| BackendTimes { native, wasm };
        let part = |part: &analysis::ExtraPart| ExtraPart {
            name: part.name.clone(),
            helper: part.helper.clone(),
            extra: part.extra,
        };
        let row = |row: &analysis::BackendRow| BackendRow {
            name: row.name.clone(),
            times: times(row.times),
            extra: row.times.extra(),
            ratio: row.times.ratio().map(|ratio| (ratio * 1e3).round() / 1e3),
            within_noise: row.within_noise,
            parts: row.parts.iter().map(part).collect(),
        };
        Self {
            schema: VERSION,
            total: times(backends.total),
            functions: backends.functions.iter().map(row).collect(),
            caveats: caveats(&backends.caveats),
        }
    }
}

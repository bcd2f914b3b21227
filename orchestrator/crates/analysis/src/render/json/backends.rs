//! The JSON of `backends`.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Serialize;
use twinprof_model::profile::BackendName;

use super::{Caveat, VERSION, Version, caveats};
use crate::analysis::{self, Cause, Proof};

/// Each function's charged CPU time on each back end, in nanoseconds.
#[derive(Serialize, JsonSchema)]
pub struct Backends {
    schema: Version,
    /// Those that the capture has, the baseline first.
    backends: Vec<BackendName>,
    /// Native, where the capture has it.
    baseline: BackendName,
    /// What each row's own `extra`, `ratio`, `within_noise` and `where` are about: wasm, where that
    /// is among the others.
    compared: BackendName,
    total: BackendTimes,
    /// The part of `total` that belongs to no known function.
    unplaced: BackendTimes,
    functions: Vec<BackendRow>,
    caveats: Vec<Caveat>,
}

#[derive(Serialize)]
struct BackendTimes(IndexMap<BackendName, i64>);

impl JsonSchema for BackendTimes {
    fn schema_name() -> Cow<'static, str> {
        "BackendTimes".into()
    }

    /// A map's derived schema would allow a row no added field but an integer.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A time under the name of each of `backends`.",
            "type": "object",
            "patternProperties": {"^(native|wasm|v8|chromium|firefox|jsc)$": {"type": "integer"}},
        })
    }
}

#[derive(Serialize, JsonSchema)]
struct BackendRow {
    name: String,
    #[serde(flatten)]
    times: BackendTimes,
    #[serde(flatten)]
    compared: Extra,
    /// For each back end but the baseline.
    against_baseline: IndexMap<BackendName, Extra>,
    /// The one of three or more back ends on which it is proved much slower than on each other.
    slow_only_on: Option<BackendName>,
}

/// A function on one back end against the same function on the baseline.
#[derive(Serialize, JsonSchema)]
struct Extra {
    extra: i64,
    /// Null where the baseline has no time, or where unplaced time could make it misleading.
    ratio: Option<f64>,
    /// The difference is not proved: noise or unplaced time could explain it.
    within_noise: bool,
    #[serde(rename = "where")]
    parts: Vec<ExtraPart>,
    /// Null unless it is proved to take at least 1.5 times as long.
    cause: Option<Cause>,
    /// The cause, in words.
    why: Option<&'static str>,
    remedy: Option<&'static str>,
    /// What `why` finds in the function on that back end, if it covers a third of the extra.
    finding: Option<super::why::Advised>,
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
        let names = &backends.names;
        let times =
            |times: &[i64]| BackendTimes(names.iter().copied().zip(times.to_vec()).collect());
        let compared = names[1..].iter().position(|name| *name == BackendName::WASM).unwrap_or(0);
        let row = |row: &analysis::BackendRow| BackendRow {
            name: row.name.clone(),
            times: times(&row.times),
            slow_only_on: row.slow_alone.map(|(backend, _)| backend),
            compared: (&row.extras[compared]).into(),
            against_baseline: row
                .extras
                .iter()
                .map(|extra| (extra.backend, extra.into()))
                .collect(),
        };
        Self {
            schema: VERSION,
            backends: names.clone(),
            baseline: names[0],
            compared: names[1 + compared],
            total: times(&backends.total),
            unplaced: times(&backends.unplaced),
            functions: backends.functions.iter().map(row).collect(),
            caveats: caveats(&backends.caveats),
        }
    }
}

impl From<&analysis::Extra> for Extra {
    fn from(extra: &analysis::Extra) -> Self {
        let part = |part: &analysis::ExtraPart| ExtraPart {
            name: part.name.clone(),
            helper: part.helper.clone(),
            extra: part.time,
        };
        let instead = extra.finding.as_ref().filter(|_| extra.cause == Some(Cause::Unknown));
        Self {
            extra: extra.time,
            ratio: extra.ratio.map(|ratio| (ratio * 1e3).round() / 1e3),
            within_noise: extra.proof != Proof::Proved,
            parts: extra.parts.iter().map(part).collect(),
            cause: extra.cause,
            why: instead.map(|found| found.title).or(extra.cause.map(Cause::description)),
            remedy: instead.map(|found| found.change).or(extra.cause.and_then(Cause::remedy)),
            finding: extra.finding.as_ref().map(Into::into),
        }
    }
}

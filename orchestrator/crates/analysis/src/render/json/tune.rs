//! The JSON of `tune`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use twinprof_model::profile::BackendName;

use super::{Caveat, VERSION, Version, caveats};
use crate::analysis::{Goal, Tuning, Verdict, consequences};

/// The build settings that were tried, each against the user's own.
#[derive(Serialize, JsonSchema)]
pub struct Tune {
    schema: Version,
    workload: String,
    backend: BackendName,
    goal: Goal,
    base: TuneBase,
    /// Null if nothing better is shown.
    choice: Option<TuneChoice>,
    variants: Vec<TuneVariant>,
    /// How many steps there was no time for.
    not_tried: usize,
    seconds: f64,
    caveats: Vec<Caveat>,
}

#[derive(Serialize, JsonSchema)]
struct TuneBase {
    bytes: u64,
    brotli: u64,
}

#[derive(Serialize, JsonSchema)]
struct TuneChoice {
    /// The lines to paste, under a comment that names their file.
    toml: String,
    #[serde(flatten)]
    variant: TuneVariant,
    /// What it changes besides speed and size.
    consequences: Vec<String>,
    applied: bool,
}

/// The figures are null for one that failed, and those of time for one that was not timed.
#[derive(Serialize, JsonSchema)]
struct TuneVariant {
    /// Keys of the cargo profile, `rustflags` and `wasm-opt`.
    settings: IndexMap<String, String>,
    bytes: Option<u64>,
    brotli: Option<u64>,
    /// To the base.
    time_ratio: Option<f64>,
    /// Of that ratio, at 99%.
    interval: Option<[f64; 2]>,
    verdict: Option<Verdict>,
    /// Its time is from fresh pairs across layouts, and not from the search.
    retimed: bool,
    same_output: Option<bool>,
    /// No other build that could be chosen is both as small and as fast.
    frontier: bool,
    error: Option<String>,
}

impl Tune {
    pub fn new(tuning: &Tuning, toml: String) -> Self {
        let search = &tuning.search;
        let variant = |index: usize| {
            let measured = search.measured(index);
            let time = measured.and_then(|it| it.time);
            TuneVariant {
                settings: search.variants[index].variation.settings().into_iter().collect(),
                bytes: measured.map(|it| it.size.raw),
                brotli: measured.map(|it| it.size.brotli),
                time_ratio: time.map(|it| 1.0 + it.change),
                interval: time.map(|it| it.interval.map(|end| 1.0 + end)),
                verdict: time.map(|it| it.verdict),
                retimed: measured.is_some_and(|it| it.is_retimed),
                same_output: measured.map(|it| it.same_output),
                frontier: search.is_on_frontier(index),
                error: search.variants[index].outcome.as_ref().err().cloned(),
            }
        };
        let choice = |index: usize| {
            let all = consequences(&search.variants[index].variation);
            let consequences = all.into_iter().map(str::to_owned).collect();
            TuneChoice { toml, variant: variant(index), consequences, applied: tuning.is_applied }
        };
        Self {
            schema: VERSION,
            workload: tuning.workload.clone(),
            backend: tuning.backend,
            goal: tuning.goal,
            base: TuneBase { bytes: search.base.raw, brotli: search.base.brotli },
            choice: search.choice.map(choice),
            variants: (0..search.variants.len()).map(variant).collect(),
            not_tried: search.not_tried,
            seconds: tuning.spent.as_secs_f64(),
            caveats: caveats(&tuning.caveats),
        }
    }
}

//! The JSON of `bisect`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use twinprof_model::profile::BackendName;

use super::{Caveat, Measure, VERSION, Version, caveats};
use crate::analysis::{Bisection, Change, Step};

/// The commits at which an exact metric stepped. A case's values are for one iteration.
#[derive(Serialize, JsonSchema)]
pub struct Bisect {
    schema: Version,
    workload: String,
    backend: BackendName,
    #[serde(flatten)]
    measure: Measure,
    /// The oldest and the newest commit that were measured.
    revisions: [String; 2],
    before: i64,
    after: i64,
    /// How many commits were built, and not taken from the cache.
    builds: usize,
    /// The commits that did not build or run.
    skipped: Vec<String>,
    /// Why, for each of those.
    errors: IndexMap<String, String>,
    /// Oldest first.
    steps: Vec<BisectStep>,
    caveats: Vec<Caveat>,
}

#[derive(Serialize, JsonSchema)]
struct BisectStep {
    /// The first that was measured to have it.
    commit: String,
    subject: String,
    /// The last that was measured not to have it.
    previous: String,
    /// The step is at one of these: the skipped commits before `commit`, and then that.
    range: Vec<String>,
    /// The merge that brought it in from a branch.
    merged_by: Option<String>,
    /// What stepped. Without `--metric` it may be other work than instructions.
    metric: String,
    before: i64,
    after: i64,
    output_changed: bool,
    workload_edited: bool,
    /// The compiler, the profile or the rustflags.
    build_changed: bool,
    /// By the size of their change.
    functions: Vec<MovedFunction>,
}

#[derive(Serialize, JsonSchema)]
struct MovedFunction {
    name: String,
    before: i64,
    after: i64,
}

impl From<&Bisection> for Bisect {
    fn from(found: &Bisection) -> Self {
        let function = |(name, change): &(String, Change)| MovedFunction {
            name: name.clone(),
            before: change.before,
            after: change.after,
        };
        let step = |step: &Step| BisectStep {
            commit: step.commit().to_owned(),
            subject: step.subject.clone(),
            previous: step.previous.clone(),
            range: step.candidates.clone(),
            merged_by: step.merged_by.clone(),
            metric: step.metric.name.to_string(),
            before: step.total.before,
            after: step.total.after,
            output_changed: step.output_changed,
            workload_edited: step.workload_edited,
            build_changed: step.build_changed,
            functions: step.functions.iter().map(function).collect(),
        };
        Self {
            schema: VERSION,
            workload: found.workload.clone(),
            backend: found.backend,
            measure: (&found.metric).into(),
            revisions: found.ends.clone(),
            before: found.total.before,
            after: found.total.after,
            builds: found.builds,
            skipped: found.skipped.iter().map(|(commit, _)| commit.clone()).collect(),
            errors: found.skipped.iter().cloned().collect(),
            steps: found.steps.iter().map(step).collect(),
            caveats: caveats(&found.caveats),
        }
    }
}

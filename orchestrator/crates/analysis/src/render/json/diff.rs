//! The JSON of `diff`.

use schemars::JsonSchema;
use serde::Serialize;
use twinprof_model::profile::{BackendName, Metric};

use super::{Amount, Caveat, Measure, VERSION, Version, caveats};
use crate::analysis::{self, Verdict};

/// What changed between two captures.
#[derive(Serialize, JsonSchema)]
pub struct Diff {
    schema: Version,
    /// One for each back end and metric.
    comparisons: Vec<Comparison>,
    /// The functions whose work goes on under another name.
    moves: Vec<analysis::Move>,
    caveats: Vec<Caveat>,
}

#[derive(Serialize, JsonSchema)]
struct Comparison {
    backend: Option<BackendName>,
    #[serde(flatten)]
    measure: Measure,
    total: Change,
    outside: Change,
    /// The total is flat because some functions rose and others fell.
    cost_moved: bool,
    /// Charged values. Those that changed come first.
    functions: Vec<FunctionChange>,
}

#[derive(Serialize, JsonSchema)]
struct Change {
    before: Amount,
    after: Amount,
    verdict: Verdict,
    /// Of `after - before`: at 95% for a tested function, and for a count that varies, the largest
    /// change that gets no verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    margin: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct FunctionChange {
    name: String,
    #[serde(flatten)]
    change: Change,
}

impl From<&analysis::Diff<'_>> for Diff {
    fn from(diff: &analysis::Diff) -> Self {
        let comparison = |each: &analysis::Comparison| Comparison {
            backend: each.backend,
            measure: each.metric.into(),
            total: Change::new(&each.total, each.metric),
            outside: Change::new(&each.outside, each.metric),
            cost_moved: each.cost_moved,
            functions: function_changes(&each.functions, each.metric),
        };
        Self {
            schema: VERSION,
            comparisons: diff.comparisons.iter().map(comparison).collect(),
            moves: diff.moves.clone(),
            caveats: caveats(&diff.caveats),
        }
    }
}

impl Change {
    fn new(change: &analysis::Change, metric: &Metric) -> Self {
        Self {
            before: Amount::new(change.before, metric),
            after: Amount::new(change.after, metric),
            verdict: change.verdict,
            margin: change.margin.map(|margin| metric.real(margin.round())),
        }
    }
}

pub fn function_changes(
    changes: &[(String, analysis::Change)],
    metric: &Metric,
) -> Vec<FunctionChange> {
    let each = changes.iter().map(|(name, change)| FunctionChange {
        name: name.clone(),
        change: Change::new(change, metric),
    });
    each.collect()
}

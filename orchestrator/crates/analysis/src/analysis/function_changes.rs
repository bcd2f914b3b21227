//! The functions behind a change in one metric.

use twinprof_model::profile::{BackendName, Caveat, Metric, MetricKind, Profile};

use super::diff::diff;
use super::{Change, Diff, Move, Pair, View};

#[derive(Clone)]
pub struct FunctionChanges {
    pub backend: BackendName,
    pub metric: Metric,
    /// A sampled metric has none.
    pub total: Option<Change>,
    /// The functions that changed, most first.
    pub changed: Vec<(String, Change)>,
    pub moves: Vec<Move>,
    /// What limits these verdicts.
    pub caveats: Vec<Caveat>,
}

/// The counted work that a gate sees, instructions first.
pub const WORK: [Metric; 5] = [
    Metric::INSTRUCTIONS,
    Metric::COPIED_BYTES,
    Metric::FILLED_BYTES,
    Metric::CROSSINGS,
    Metric::ALLOC_OBJECTS,
];

fn has_names(profile: &Profile) -> bool {
    let numbered =
        profile.functions().iter().filter(|function| function.name.starts_with("wasm-function["));
    2 * numbered.count() <= profile.functions().len()
}

impl FunctionChanges {
    /// Returns `None` unless both profiles have the metric.
    pub fn between(before: &Profile, after: &Profile, metric: &Metric) -> Option<Self> {
        before.values(metric).and(after.values(metric))?;
        let view = View { metric: Some(metric.name.to_string()), ..View::default() };
        let Diff { mut comparisons, moves, mut caveats, .. } =
            diff(&[Pair { before, after }], &view).ok()?;
        let comparison = comparisons.pop()?;
        let mut changed = comparison.functions;
        changed.push(("outside the library".to_owned(), comparison.outside));
        // Where only one side has names, every function would seem new.
        let are_comparable = has_names(before) == has_names(after);
        changed.retain(|(_, change)| are_comparable && change.verdict.is_change());
        changed.sort_by_key(|(_, change)| std::cmp::Reverse(change.difference().abs() as u64));
        caveats.retain(|caveat| caveat.kind.limits_verdicts());
        let total = (comparison.kind == MetricKind::Exact).then_some(comparison.total);
        Some(Self {
            backend: comparison.backend?,
            metric: metric.clone(),
            total,
            changed,
            moves,
            caveats,
        })
    }

    /// Names what was measured, as in `wasm instructions`.
    pub fn label(&self) -> String {
        format!("{} {}", self.backend, self.metric.name)
    }
}

//! The result of `bisect`: the commits at which a count stepped.

use twinprof_model::profile::{BackendName, Caveat, Metric};

use super::{Change, Move};

pub struct Bisection {
    pub workload: String,
    pub backend: BackendName,
    pub metric: Metric,
    pub namespace: Vec<String>,
    /// A fraction.
    pub threshold: f64,
    /// The oldest and the newest commit that were measured.
    pub ends: [String; 2],
    pub total: Change,
    /// How many commits follow the first.
    pub commits: usize,
    pub builds: usize,
    /// Oldest first.
    pub steps: Vec<Step>,
    /// The commits that could not be measured, each with the cause.
    pub skipped: Vec<(String, String)>,
    pub caveats: Vec<Caveat>,
}

pub struct Step {
    /// The last commit that was measured before it.
    pub previous: String,
    /// The step is at one of these. All but the last were skipped.
    pub candidates: Vec<String>,
    /// The subject of the last candidate.
    pub subject: String,
    /// The merge that brought it in from a branch.
    pub merged_by: Option<String>,
    /// What stepped: the bisection's own metric, or other work where none was named.
    pub metric: Metric,
    pub total: Change,
    pub moves: Vec<Move>,
    /// The functions that changed, most first.
    pub functions: Vec<(String, Change)>,
    pub output_changed: bool,
    pub workload_edited: bool,
    /// The compiler, the profile or the rustflags changed.
    pub build_changed: bool,
}

impl Step {
    pub fn commit(&self) -> &str {
        self.candidates.last().unwrap_or(&self.previous)
    }
}

impl Bisection {
    /// The fraction of the change that no step explains, if that is beyond the threshold too.
    pub fn gradual_change(&self) -> Option<f64> {
        let in_steps: f64 = self
            .steps
            .iter()
            .filter(|step| step.metric == self.metric)
            .map(|step| step.total.difference())
            .sum();
        let rest = (self.total.difference() - in_steps) / self.total.before.max(1) as f64;
        (rest.abs() > self.threshold && self.total.verdict.is_change()).then_some(rest)
    }
}

//! The result of `ab --benches`: a verdict for each case.

use super::verdict::SAME_WITHIN;
use super::{FunctionChanges, Timed, Verdict};
use twinprof_model::profile::{BackendName, Caveat, MachineFacts};

pub struct CaseTrials {
    /// What the base and the other side are called.
    pub sides: [String; 2],
    pub machine: MachineFacts,
    /// Of each interval. Together they hold at 99%.
    pub confidence: f64,
    pub cases: Vec<CaseTrial>,
    pub caveats: Vec<Caveat>,
}

#[derive(Default)]
pub struct CaseTrial {
    pub bench: String,
    pub name: String,
    pub namespace: Vec<String>,
    /// With the number of iterations that they are the sum of.
    pub counts: Option<(FunctionChanges, u64)>,
    /// Likewise.
    pub times: Vec<(BackendName, Timed, u64)>,
    /// By back end, or under `instructions`.
    pub errors: Vec<(String, String)>,
    /// It ran on the base, and fails on the other side.
    pub is_broken: bool,
}

impl CaseTrial {
    /// A fraction. `None` if it was not counted.
    pub fn count_change(&self) -> Option<(f64, Verdict)> {
        let total = self.counts.as_ref()?.0.total?;
        Some((total.difference() / total.before.max(1) as f64, total.verdict))
    }

    /// By time. A case that was not timed, and has no error, has the same counts or the same code.
    pub fn verdict(&self) -> Verdict {
        let any = |verdict| self.times.iter().any(|(_, timed, _)| timed.time.verdict == verdict);
        let is_unknown = self.times.is_empty() && !self.errors.is_empty();
        let found =
            [Verdict::Worse, Verdict::Better, Verdict::Unclear].into_iter().find(|it| any(*it));
        found.unwrap_or(if is_unknown { Verdict::Unclear } else { Verdict::Same })
    }

    /// An edit anywhere moves data, and so the counts of other cases by a few instructions.
    fn why_worse(&self) -> Option<&'static str> {
        let has_more =
            self.count_change().is_some_and(|(by, it)| it == Verdict::Worse && by > SAME_WITHIN);
        let is_faster_there = self.times.iter().any(|(backend, timed, _)| {
            self.counts.as_ref().is_some_and(|(counts, _)| counts.backend == *backend)
                && timed.time.verdict == Verdict::Better
        });
        match self.verdict() {
            _ if self.is_broken => Some("fails"),
            Verdict::Worse => Some("is slower"),
            _ if has_more && !is_faster_there => Some("runs more instructions, and is not faster"),
            _ => None,
        }
    }
}

impl CaseTrials {
    /// Its name, after its bench's if there are several.
    pub fn label(&self, case: &CaseTrial) -> String {
        let is_alone = self.cases.iter().all(|other| other.bench == case.bench);
        if is_alone { case.name.clone() } else { format!("{} {}", case.bench, case.name) }
    }

    pub fn with_verdict(&self, verdict: Verdict) -> impl Iterator<Item = &CaseTrial> {
        self.cases.iter().filter(move |case| case.verdict() == verdict)
    }

    /// What `--fail-on-worse` gates on.
    pub fn why_worse(&self) -> Option<String> {
        let each = self
            .cases
            .iter()
            .filter_map(|it| Some(format!("{} {}", self.label(it), it.why_worse()?)));
        Some(Vec::from_iter(each).join("; ")).filter(|reasons| !reasons.is_empty())
    }
}

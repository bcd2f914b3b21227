//! The result of `ab`: an outcome for each benchmark on each back end, and the one gate on them.

use indexmap::IndexSet;
use twinprof_model::profile::{
    BackendName, Caveat, CaveatKind, MachineFacts, Metric, OutputDigest, SizePolicy,
};
use twinprof_model::system::failure::{Failure, FailureKind};

use super::verdict::SAME_WITHIN;
use super::{Change, FunctionChanges, Timed, Verdict};

/// Another checkout, or an edit anywhere, moves data. That alone may change a count by about this share.
const DATA_MOVED: f64 = 0.001;
/// A time that moved by this much is looked into, even where every count is equal.
const SUSPICIOUS: f64 = 0.03;

#[derive(Default)]
pub struct Trial {
    pub workload: String,
    /// How the second side's module is made into what ships.
    pub ships: Option<String>,
    /// Each case of the suites is a benchmark by itself.
    pub is_by_case: bool,
    /// What the base and the other side are called.
    pub sides: [String; 2],
    pub machine: MachineFacts,
    /// The confidence of each interval. Together they hold at 99%.
    pub confidence: f64,
    /// The seed that repeats the layouts, if any were used.
    pub seed: Option<u32>,
    pub check: Option<Check>,
    pub benchmarks: Vec<BenchmarkTrial>,
    /// The files besides the source in which the sides differ.
    pub changed_inputs: Vec<String>,
    /// The user said that the change is meant to alter the output.
    pub output_may_differ: bool,
    /// The policy that the user configured. The default one only objects, and fails no gate.
    pub size_policy: Option<SizePolicy>,
    /// `budget tighten` would work for what was compared, as it was built here.
    pub has_budget: bool,
    pub caveats: Vec<Caveat>,
}

/// The user's own test of the other side's results.
pub struct Check {
    pub command: String,
    pub passed: bool,
}

#[derive(Default)]
pub struct BenchmarkTrial {
    pub bench: String,
    /// `None` for a program, a whole suite, or cases that could not be listed.
    pub case: Option<String>,
    pub namespace: Vec<String>,
    pub backends: Vec<BackendTrial>,
    /// What `why` finds on the base and no longer on the other side. Only a win is looked into.
    pub removed: Vec<super::Finding>,
}

pub struct BackendTrial {
    pub backend: BackendName,
    pub outcome: Outcome,
    /// How many iterations of a case one timed run has.
    pub iterations: u64,
    pub output: OutputCheck,
    /// The sizes of the two builds, without debug info and symbols.
    pub size: Option<[u64; 2]>,
    pub is_code_identical: bool,
    /// `Ok(None)` where counting was not tried.
    pub counts: Result<Option<WorkChanges>, Failure>,
    /// The functions whose sampled time changed, where no count names any.
    pub sampled: Option<FunctionChanges>,
}

pub enum Outcome {
    Timed(Timed),
    /// The pairs showed no change, and there is evidence that there is none.
    Unchanged(Timed, Evidence),
    /// There is nothing to compare it with, or it runs on neither side.
    NotMeasured(Failure),
    /// It runs on the base, and fails or times out on the other side.
    Failed(Failure),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Evidence {
    /// The machine code and the inputs are the same.
    IdenticalCode,
    /// This back end's exact counts are equal.
    EqualCounts,
}

#[derive(Clone, Default, PartialEq)]
pub enum OutputCheck {
    /// There is none, or it varies between one side's own runs.
    #[default]
    NoOutput,
    Same,
    Differs(Box<[OutputDigest; 2]>),
}

/// How the counted work changed on one back end.
pub struct WorkChanges {
    /// How many iterations of a case the counts are of.
    pub iterations: u64,
    /// One for each metric that was counted, instructions first.
    pub metrics: Vec<FunctionChanges>,
    /// Instructions must grow by more than this share to fail a gate.
    pub least_growth: f64,
}

/// What `--fail-on-worse` makes of a trial, with the reasons.
#[derive(Debug, PartialEq)]
pub enum Gate {
    Passes,
    Fails(String),
    NotMeasured(String),
}

impl WorkChanges {
    pub fn total(&self, metric: &Metric) -> Option<Change> {
        self.metrics.iter().find(|changes| changes.metric == *metric)?.total
    }

    /// Lists the metrics whose totals changed by enough to matter.
    pub fn moved(
        &self,
        least_instructions: f64,
    ) -> impl Iterator<Item = (&FunctionChanges, Change)> {
        let instructions = self.total(&Metric::INSTRUCTIONS).map_or(0, |total| total.before);
        let totals = self.metrics.iter().filter_map(|changes| Some((changes, changes.total?)));
        totals.filter(move |(changes, total)| {
            let is_large = if changes.metric == Metric::INSTRUCTIONS {
                total.fraction().abs() > least_instructions
            } else {
                total.is_material(&changes.metric, instructions)
            };
            total.verdict.is_change() && is_large
        })
    }

    pub fn has_moved(&self) -> bool {
        self.moved(DATA_MOVED).next().is_some()
    }

    /// Counts that vary widely may hide a change, and so are no evidence that there is none.
    pub fn are_equal(&self) -> bool {
        let instructions = self.total(&Metric::INSTRUCTIONS);
        !self.has_moved() && instructions.is_some_and(|total| total.fraction().abs() <= SAME_WITHIN)
    }
}

impl Outcome {
    pub fn of(timed: Timed, evidence: Option<Evidence>) -> Self {
        match evidence.filter(|_| !Self::is_suspicious(&timed)) {
            Some(evidence) => Self::Unchanged(timed, evidence),
            None => Self::Timed(timed),
        }
    }

    /// Whether the pairs so far hint at a change.
    pub fn is_suspicious(timed: &Timed) -> bool {
        timed.time.verdict.is_change() || timed.time.change.abs() >= SUSPICIOUS
    }
}

impl BackendTrial {
    pub fn new(backend: BackendName, outcome: Outcome) -> Self {
        let (output, size, sampled) = Default::default();
        Self {
            backend,
            outcome,
            iterations: 1,
            output,
            size,
            is_code_identical: false,
            counts: Ok(None),
            sampled,
        }
    }

    pub fn timed(&self) -> Option<&Timed> {
        match &self.outcome {
            Outcome::Timed(timed) | Outcome::Unchanged(timed, _) => Some(timed),
            Outcome::NotMeasured(_) | Outcome::Failed(_) => None,
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.outcome {
            Outcome::NotMeasured(failure) | Outcome::Failed(failure) => Some(failure),
            Outcome::Timed(_) | Outcome::Unchanged(..) => None,
        }
    }

    /// A side that times out is slower. Any other failure has no verdict.
    pub fn verdict(&self) -> Option<Verdict> {
        match &self.outcome {
            Outcome::Timed(timed) => Some(timed.time.verdict),
            Outcome::Unchanged(..) => Some(Verdict::Same),
            Outcome::Failed(failure) if failure.kind == FailureKind::TimedOut => {
                Some(Verdict::Worse)
            }
            Outcome::Failed(_) | Outcome::NotMeasured(_) => None,
        }
    }

    pub fn work(&self) -> Option<&WorkChanges> {
        self.counts.as_ref().ok()?.as_ref()
    }

    /// Returns the changes by function in each metric, counted or sampled.
    pub fn functions(&self) -> impl Iterator<Item = &FunctionChanges> {
        self.work().into_iter().flat_map(|work| &work.metrics).chain(&self.sampled)
    }

    /// More work is no loss if the back end that counted it got faster.
    pub fn more_work(&self) -> Option<&FunctionChanges> {
        let work = self.work().filter(|_| self.verdict() != Some(Verdict::Better))?;
        let mut moved = work.moved(work.least_growth);
        moved.find(|(_, total)| total.verdict == Verdict::Worse).map(|(changes, _)| changes)
    }

    pub fn size_change(&self) -> Option<f64> {
        self.size.map(|[before, after]| after as f64 / before.max(1) as f64 - 1.0)
    }

    /// Growth beyond the free amount is allowed only for a proved saving of time.
    pub fn size_objection(&self, policy: SizePolicy) -> Option<Caveat> {
        let proven = self.timed().filter(|timed| timed.time.verdict == Verdict::Better);
        let saved = proven.map(|timed| -timed.time.change);
        let allowed =
            policy.free_growth / 100.0 + policy.growth_per_percent_saved * saved.unwrap_or(0.0);
        let growth = self.size_change().filter(|growth| *growth > allowed)?;
        let bought = saved.map_or("no time shown to be saved".to_owned(), |saved| {
            format!("{} less time", Caveat::percent(saved))
        });
        let [growth, allowed] = [growth, allowed].map(Caveat::percent);
        let caveat = CaveatKind::SizePolicy.says(format!(
            "{growth} more size for {bought}, where the size policy allows {allowed}."
        ));
        Some(
            caveat.with_remedy("Shrink it, or change [size] in twinprof.toml.").about(self.backend),
        )
    }
}

impl BenchmarkTrial {
    pub fn has_verdict(&self, verdict: Verdict) -> bool {
        self.backends.iter().any(|on| on.verdict() == Some(verdict))
    }

    /// Returns the most telling verdict of its back ends. It is `Same` only if all were measured.
    pub fn verdict(&self) -> Verdict {
        let is_same = self.backends.iter().all(|on| on.verdict() == Some(Verdict::Same));
        let change = [Verdict::Worse, Verdict::Better]
            .into_iter()
            .find(|verdict| self.has_verdict(*verdict));
        change.unwrap_or(if is_same { Verdict::Same } else { Verdict::Unclear })
    }

    pub fn output_differs(&self) -> bool {
        self.backends.iter().any(|on| matches!(on.output, OutputCheck::Differs(_)))
    }

    /// Whether it ran and gave nothing to compare.
    pub fn lacks_output(&self) -> bool {
        self.backends.iter().any(|on| on.timed().is_some())
            && self.backends.iter().all(|on| on.output == OutputCheck::NoOutput)
    }
}

impl Trial {
    pub fn outcomes(&self) -> impl Iterator<Item = (&BenchmarkTrial, &BackendTrial)> {
        self.benchmarks
            .iter()
            .flat_map(|benchmark| benchmark.backends.iter().map(move |on| (benchmark, on)))
    }

    pub fn has_verdict(&self, verdict: Verdict) -> bool {
        self.benchmarks.iter().any(|benchmark| benchmark.has_verdict(verdict))
    }

    /// Names a benchmark by its case, after its bench if there are several.
    pub fn label(&self, benchmark: &BenchmarkTrial) -> String {
        let ends = [self.benchmarks.first(), self.benchmarks.last()];
        let is_alone = ends.iter().flatten().all(|other| other.bench == benchmark.bench);
        match &benchmark.case {
            Some(case) if is_alone => case.clone(),
            Some(case) => format!("{} {case}", benchmark.bench),
            None => benchmark.bench.clone(),
        }
    }

    pub fn check_failed(&self) -> bool {
        self.check.as_ref().is_some_and(|check| !check.passed)
    }

    pub fn output_differs(&self) -> bool {
        self.benchmarks.iter().any(BenchmarkTrial::output_differs)
    }

    /// Whether the change gives wrong results.
    pub fn is_void(&self) -> bool {
        self.check_failed() || self.output_differs() && !self.output_may_differ
    }

    /// A failed check or a program's other output fails the command with or without a gate. A case
    /// may return a value that was never meant as a result, so that fails only the gate.
    pub fn fails_ungated(&self) -> bool {
        self.check_failed() || self.is_void() && !self.is_by_case
    }

    /// Counts the benchmarks whose results neither an output nor the user's check vouches for.
    pub fn unchecked(&self) -> usize {
        self.benchmarks
            .iter()
            .filter(|benchmark| self.check.is_none() && benchmark.lacks_output())
            .count()
    }

    pub fn all_caveats(&self) -> Vec<Caveat> {
        let mut caveats = self.caveats.clone();
        for (benchmark, on) in self.outcomes() {
            let about = |caveat: Caveat| {
                if self.is_by_case { caveat.about(self.label(benchmark)) } else { caveat }
            };
            if let OutputCheck::Differs(outputs) = &on.output {
                caveats.push(about(super::output_changed(&outputs[0], &outputs[1])));
            }
            if !self.is_by_case {
                caveats.extend(on.size_objection(self.size_policy.unwrap_or_default()));
                caveats.extend(
                    on.functions()
                        .take(1)
                        .flat_map(|changes| changes.caveats.clone())
                        .map(|caveat| caveat.about(on.backend)),
                );
            }
            if let Err(failure) = &on.counts {
                caveats.push(about(super::not_counted(
                    &format!("The work on {}", on.backend),
                    failure.summary(),
                )));
            }
        }
        Caveat::merged(caveats)
    }

    pub fn gate(&self) -> Gate {
        let mut worse = IndexSet::new();
        let mut unmeasured = IndexSet::new();
        worse.extend(self.check_failed().then(|| "it fails the check".to_owned()));
        for (benchmark, on) in self.outcomes() {
            let subject = if self.is_by_case { self.label(benchmark) } else { "it".to_owned() };
            worse.extend(self.why_worse(benchmark, on).map(|why| format!("{subject} {why}")));
            let backend = on.backend;
            if let Outcome::NotMeasured(_) = on.outcome {
                unmeasured.insert(format!("{subject} was not measured on {backend}"));
            } else if on.counts.is_err() {
                unmeasured.insert(format!("{subject} was not counted on {backend}"));
            } else if on.work().is_none()
                && matches!(&on.outcome, Outcome::Timed(timed) if timed.may_hide_a_loss())
            {
                unmeasured.insert(format!("{subject} had too few pairs on {backend} to rule out a large loss; raise --seconds"));
            }
        }
        let joined = |reasons: IndexSet<String>| reasons.into_iter().collect::<Vec<_>>().join("; ");
        match (worse.is_empty(), unmeasured.is_empty()) {
            (false, _) => Gate::Fails(joined(worse)),
            (true, false) => Gate::NotMeasured(joined(unmeasured)),
            (true, true) => Gate::Passes,
        }
    }

    fn why_worse(&self, benchmark: &BenchmarkTrial, on: &BackendTrial) -> Option<String> {
        let policy = self.size_policy.filter(|_| !self.is_by_case);
        Some(match on.more_work() {
            _ if benchmark.output_differs() && !self.output_may_differ => {
                "gives another output".to_owned()
            }
            _ if benchmark.has_verdict(Verdict::Worse) => "is slower".to_owned(),
            _ if matches!(on.outcome, Outcome::Failed(_)) => "fails".to_owned(),
            Some(work) => {
                let verb = if work.metric == Metric::INSTRUCTIONS { "runs" } else { "has" };
                format!("{verb} more {}, and is not faster there", work.label())
            }
            None => policy
                .and_then(|policy| on.size_objection(policy))
                .map(|_| "breaks the size policy".to_owned())?,
        })
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::analysis::Pairing;

    /// Makes the outcome of ten equal pairs on wasm, in which 1,000 ns became `after_ns`.
    pub fn timed_at(after_ns: f64) -> BackendTrial {
        let timed = Timed::for_tests(Pairing::Sequential, &[[1000.0, after_ns]; 10]);
        BackendTrial::new(BackendName::WASM, Outcome::Timed(timed))
    }

    pub fn counted(on: BackendTrial, totals: &[(Metric, i64, i64)]) -> BackendTrial {
        let changes = |(metric, before, after): (Metric, i64, i64)| {
            let total = Change {
                before,
                after,
                verdict: Verdict::exact(before, after),
                margin: None,
                is_withheld: false,
            };
            let (changed, moves, caveats) = Default::default();
            FunctionChanges {
                backend: on.backend,
                metric,
                total: Some(total),
                changed,
                moves,
                caveats,
            }
        };
        let metrics = totals.iter().cloned().map(changes).collect();
        BackendTrial {
            counts: Ok(Some(WorkChanges { iterations: 1, metrics, least_growth: 0.0 })),
            ..on
        }
    }

    pub fn trial_of(backends: Vec<BackendTrial>) -> Trial {
        let benchmark =
            BenchmarkTrial { bench: "demo".to_owned(), backends, ..BenchmarkTrial::default() };
        Trial { benchmarks: vec![benchmark], confidence: 0.99, ..Trial::default() }
    }

    #[test]
    fn a_fifth_more_size_needs_more_than_a_hundredth_less_time() {
        let objects = |after_ns| {
            let larger = BackendTrial { size: Some([100, 120]), ..timed_at(after_ns) };
            larger.size_objection(SizePolicy::default()).is_some()
        };
        assert_eq!([1000.0, 989.0, 900.0].map(objects), [true, true, false]);
    }

    #[test]
    fn every_kind_of_counted_work_fails_the_gate_unless_it_is_slight_or_time_was_saved() {
        for metric in crate::analysis::WORK.into_iter().skip(1) {
            let gate = |after_ns, more| {
                let totals = [(Metric::INSTRUCTIONS, 100_000, 100_000), (metric.clone(), 10, more)];
                trial_of(vec![counted(timed_at(after_ns), &totals)]).gate()
            };
            let reason = format!("it has more wasm {}, and is not faster there", metric.name);
            assert_eq!(gate(1000.0, 5000), Gate::Fails(reason));
            assert_eq!([gate(1000.0, 20), gate(900.0, 5000)], [Gate::Passes, Gate::Passes]);
        }
    }

    #[test]
    fn what_was_not_measured_never_passes_and_a_loss_elsewhere_still_fails() {
        let with_a_gap = |after_ns| {
            let gap = Outcome::NotMeasured(Failure::new(FailureKind::Run, "the base panics"));
            trial_of(vec![timed_at(after_ns), BackendTrial::new(BackendName::NATIVE, gap)])
        };
        assert_eq!(
            with_a_gap(900.0).gate(),
            Gate::NotMeasured("it was not measured on native".to_owned())
        );
        assert_eq!(with_a_gap(1100.0).gate(), Gate::Fails("it is slower".to_owned()));
        assert_eq!(with_a_gap(1000.0).benchmarks[0].verdict(), Verdict::Unclear);
    }
}

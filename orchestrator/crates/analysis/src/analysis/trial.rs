//! The result of `ab`: two builds of one workload, timed in pairs and counted exactly.

use std::time::Duration;

use super::{Change, Diff, PairedChange, Resolution, Verdict};
use twinprof_model::profile::{BackendName, Caveat, MachineFacts, Metric, MetricKind, SizePolicy};

pub struct Trial {
    pub workload: String,
    /// What the base and the other side are called.
    pub sides: [String; 2],
    pub namespace: Vec<String>,
    pub machine: MachineFacts,
    pub backends: Vec<BackendTrial>,
    /// Exact instructions where there are any, else sampled time.
    pub functions: Option<FunctionChanges>,
    /// Calls between wasm and JavaScript, where those are counted.
    pub crossings: Option<FunctionChanges>,
    /// Both sides gave the same output, and not an empty one.
    pub output_identical: bool,
    /// The user said that the change is meant to alter the output.
    pub output_may_differ: bool,
    /// A size policy that the user configured is broken.
    pub breaks_size_policy: bool,
    /// `budget tighten` would work for this workload, as it was built here.
    pub has_budget: bool,
    pub caveats: Vec<Caveat>,
}

pub struct BackendTrial {
    pub backend: BackendName,
    /// Without debug info and symbols.
    pub size: [u64; 2],
    /// `None` where the two sides have identical machine code.
    pub timed: Option<Timed>,
}

pub struct Timed {
    pub pairing: Pairing,
    pub time: PairedChange,
    pub peak_memory: Option<PairedChange>,
    /// `None` where only the ordinary builds were timed.
    pub layouts: Option<usize>,
    /// On its pairs.
    pub spent: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pairing {
    /// Both at once on this core, by CPU time.
    SharingCore(usize),
    /// One after the other in random order, by CPU time.
    Sequential,
    /// The same by wall time, for a workload with threads or waits.
    ByWallTime,
}

pub struct FunctionChanges {
    pub backend: BackendName,
    pub metric: Metric,
    /// Only if it is counted, not sampled.
    pub total: Option<Change>,
    /// Those that changed, most first.
    pub changed: Vec<(String, Change)>,
    /// What limits these verdicts.
    pub caveats: Vec<Caveat>,
}

impl Pairing {
    pub fn metric(self) -> Metric {
        if self == Self::ByWallTime { Metric::named("wall", "nanoseconds") } else { Metric::CPU }
    }
}

impl Timed {
    /// Only for an unclear verdict.
    pub fn resolution(&self) -> Option<Resolution> {
        (self.time.verdict == Verdict::Unclear).then(|| self.time.resolution(self.spent))
    }

    #[cfg(test)]
    pub fn for_tests(pairing: Pairing, pairs: &[[f64; 2]]) -> Self {
        let (time, spent) = (PairedChange::of(pairs).unwrap(), Duration::from_secs(10));
        Self { pairing, time, peak_memory: None, layouts: None, spent }
    }
}

impl BackendTrial {
    pub fn verdict(&self) -> Verdict {
        self.timed.as_ref().map_or(Verdict::Same, |timed| timed.time.verdict)
    }

    pub fn size_change(&self) -> f64 {
        self.size[1] as f64 / self.size[0].max(1) as f64 - 1.0
    }
}

impl FunctionChanges {
    /// From a diff of one metric on one back end.
    pub fn of(diff: Diff) -> Option<Self> {
        let mut comparison = diff.comparisons.into_iter().next()?;
        comparison.functions.push(("outside the library".to_owned(), comparison.outside));
        comparison.functions.retain(|(_, change)| change.verdict.is_change());
        comparison
            .functions
            .sort_by_key(|(_, change)| std::cmp::Reverse(change.difference().abs() as u64));
        Some(Self {
            backend: comparison.backend?,
            metric: comparison.metric.clone(),
            total: (comparison.kind == MetricKind::Exact).then_some(comparison.total),
            changed: comparison.functions,
            caveats: diff.caveats.into_iter().filter(Caveat::limits_verdicts).collect(),
        })
    }

    /// Such as `wasm instructions`.
    pub fn label(&self) -> String {
        format!("{} {}", self.backend, self.metric.name)
    }
}

impl Trial {
    pub fn output_differs(&self) -> bool {
        self.caveats.iter().any(Caveat::is_different_output)
    }

    /// Whether the two sides did different jobs, so that their times get no verdict.
    pub fn is_void(&self) -> bool {
        self.output_differs() && !self.output_may_differ
    }

    pub fn instructions(&self) -> Option<Change> {
        self.functions.as_ref()?.total
    }

    pub fn all_caveats(&self) -> Vec<Caveat> {
        let of_functions = self.functions.iter().flat_map(|functions| &functions.caveats);
        self.caveats.iter().chain(of_functions).cloned().collect()
    }

    /// What `--fail-on-worse` gates on. More instructions are no loss if the back end that counted
    /// them got faster.
    pub fn why_worse(&self) -> Option<String> {
        if self.backends.iter().any(|each| each.verdict() == Verdict::Worse) {
            return Some("it is slower".to_owned());
        }
        if let Some(counted) = &self.functions
            && counted.total.is_some_and(|total| total.verdict == Verdict::Worse)
        {
            let there = self.backends.iter().find(|each| each.backend == counted.backend);
            if there.is_none_or(|there| there.verdict() != Verdict::Better) {
                return Some(format!("it runs more {}, and is not faster there", counted.label()));
            }
        }
        self.breaks_size_policy.then(|| "it breaks the size policy".to_owned())
    }
}

impl BackendTrial {
    /// Growth beyond the free amount is allowed only for a proved saving of time.
    pub fn size_objection(&self, policy: SizePolicy) -> Option<Caveat> {
        let proven = self.timed.as_ref().filter(|timed| timed.time.verdict == Verdict::Better);
        let saved = proven.map_or(0.0, |timed| -timed.time.change);
        let (growth, allowed) = (
            self.size_change(),
            policy.free_growth / 100.0 + policy.growth_per_percent_saved * saved,
        );
        (growth > allowed).then(|| Caveat::SizeTrade { growth, saved, allowed }.about(self.backend))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fifth_more_size_needs_more_than_a_hundredth_less_time() {
        let objects = |after_ns: f64| {
            let timed = Some(Timed::for_tests(Pairing::Sequential, &[[1000.0, after_ns]; 10]));
            BackendTrial { backend: BackendName::WASM, size: [100, 120], timed }
                .size_objection(SizePolicy::default())
                .is_some()
        };
        assert_eq!([1000.0, 989.0, 900.0].map(objects), [true, true, false]);
    }
}

//! Searches build settings one step at a time, keeping each that helps (coordinate descent), and
//! confirms the best with fresh pairs.

mod hot;
mod steps;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use hot::hot_crates;
pub use steps::{Options, consequences};

use super::{PairedChange, Verdict};
use steps::Step;
use twinprof_model::profile::{BackendName, Caveat, Variation};
use twinprof_model::system::compressed::Compressed;

/// The part of the time that is kept for confirming.
const FOR_CONFIRMING: f64 = 0.3;
/// A step is kept if it lowers the cost by this much.
const WORTH_A_SETTING: f64 = 0.005;
/// A smaller saving of bytes, or a smaller loss of time, counts as none.
const NOTABLE: f64 = 0.01;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum, serde::Serialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Goal {
    /// The fastest
    Speed,
    /// The smallest after brotli
    Size,
    /// Smaller and faster, with size counting double, and no slower
    #[default]
    Balanced,
}

pub struct Tuning {
    pub workload: String,
    pub backend: BackendName,
    pub goal: Goal,
    pub search: Search,
    pub spent: Duration,
    /// For each file, the lines that make the choice.
    pub lines: Vec<(String, String)>,
    pub is_applied: bool,
    pub caveats: Vec<Caveat>,
}

#[derive(Default)]
pub struct Search {
    pub base: Compressed,
    /// In the order in which they were tried. Those with the code of an earlier one are left out.
    pub variants: Vec<Variant>,
    /// An index of `variants`.
    pub choice: Option<usize>,
    pub builds: usize,
    /// The steps that there was no time for.
    pub not_tried: usize,
    pub output_may_differ: bool,
}

pub struct Variant {
    pub variation: Variation,
    /// The one that it adds a step to. `None` for the base.
    pub parent: Option<usize>,
    pub outcome: Result<Measured, String>,
}

#[derive(Clone, Copy)]
pub struct Measured {
    pub size: Compressed,
    /// Against the base. `None` where its size ruled it out.
    pub time: Option<PairedChange>,
    /// `time` is from fresh pairs, which had no part in choosing it.
    pub is_retimed: bool,
    pub same_output: bool,
}

/// Builds and times variants.
pub trait Workbench {
    /// `Ok(None)` if it has the code of an earlier build. It is timed only if it is under so many
    /// bytes after brotli.
    fn try_out(&mut self, _: &Variation, timed_under: u64) -> Result<Option<Measured>, String>;

    /// Times again, across layouts, one that was tried.
    fn confirm(&mut self, _: &Variation, allowed: Duration) -> Result<PairedChange, String>;

    /// The packages that most of the time is in, unless that is all of them.
    fn hot_packages(&mut self) -> Vec<String>;

    fn elapsed(&self) -> Duration;
}

impl Measured {
    /// Of its size after brotli, and of its time.
    fn ratios(&self, base: Compressed) -> [f64; 2] {
        let time = self.time.map_or(0.0, |time| time.change);
        [self.size.brotli as f64 / base.brotli.max(1) as f64, 1.0 + time]
    }

    pub fn is_smaller(&self, base: Compressed) -> bool {
        self.ratios(base)[0] <= 1.0 - NOTABLE
    }
}

impl Goal {
    /// 0 for the base. What is not the goal only breaks ties.
    fn cost(self, ratios: [f64; 2]) -> f64 {
        let [size, time] = ratios.map(f64::ln);
        match self {
            Self::Speed => time + 0.05 * size,
            Self::Size => size + 0.02 * time,
            // Size is exact and time is rough, so time counts half. Slower than the base cannot be
            // chosen, but a later step may win that back.
            Self::Balanced => size + 0.5 * time + 2.0 * time.max(0.0),
        }
    }

    /// Whether fresh pairs show a win.
    fn is_met(self, measured: &Measured, base: Compressed) -> bool {
        let Some(PairedChange { verdict, change, .. }) = measured.time else { return false };
        match self {
            Self::Speed => verdict == Verdict::Better,
            Self::Size => measured.is_smaller(base),
            Self::Balanced if verdict == Verdict::Better => self.cost(measured.ratios(base)) < 0.0,
            Self::Balanced => {
                measured.is_smaller(base) && verdict != Verdict::Worse && change <= NOTABLE
            }
        }
    }
}

impl Search {
    /// With `known`, those alone are tried.
    pub fn run(
        &mut self,
        bench: &mut impl Workbench,
        goal: Goal,
        options: &Options,
        known: Option<Vec<Variation>>,
        allowed: Duration,
    ) {
        let steps = known.map_or_else(
            || steps::all(goal, options),
            |known| known.into_iter().map(Step::Set).collect(),
        );
        let (mut best, mut longest) = (None::<usize>, Duration::ZERO);
        for step in steps {
            let began = bench.elapsed();
            if began + longest > allowed.mul_f64(1.0 - FOR_CONFIRMING) {
                self.not_tried += 1;
                continue;
            }
            let so_far = best.map(|it| self.variants[it].variation.clone()).unwrap_or_default();
            let Some(variation) = step.after(&so_far, options, || bench.hot_packages()) else {
                continue;
            };
            if self.variants.iter().any(|it| it.variation == variation) {
                continue;
            }
            let least =
                best.and_then(|it| self.measured(it)).map_or(self.base, |it| it.size).brotli;
            let outcome =
                bench.try_out(&variation, if goal == Goal::Size { least } else { u64::MAX });
            (self.builds, longest) = (self.builds + 1, longest.max(bench.elapsed() - began));
            let Some(outcome) = outcome.transpose() else { continue };
            self.variants.push(Variant { variation, parent: best, outcome });
            let (new, old) = (self.variants.len() - 1, best.and_then(|it| self.cost(it, goal)));
            let costs_less =
                self.cost(new, goal).is_some_and(|it| it < old.unwrap_or(0.0) - WORTH_A_SETTING);
            if costs_less && (goal == Goal::Speed || !self.pays_for_noise(new, best)) {
                best = Some(new);
            }
        }
        self.confirm(bench, goal, best, allowed);
    }

    /// Whether it is larger than its parent, which is certain, and faster only by what noise could do.
    fn pays_for_noise(&self, index: usize, parent: Option<usize>) -> bool {
        let Some(Measured { size, time: Some(time), .. }) = self.measured(index) else {
            return false;
        };
        let parent = parent.and_then(|it| self.measured(it));
        let theirs = parent.and_then(|it| it.time).map_or(0.0, |it| it.change);
        size.brotli > parent.map_or(self.base, |it| it.size).brotli
            && theirs - time.change < 2.0 * time.standard_error()
    }

    /// The best of many noisy trials looks better than it is. If `best` does not hold up, the others
    /// get their turn while there is time.
    fn confirm(
        &mut self,
        bench: &mut impl Workbench,
        goal: Goal,
        best: Option<usize>,
        allowed: Duration,
    ) {
        let costs = (0..self.variants.len()).filter_map(|it| Some((it, self.cost(it, goal)?)));
        let mut ranked = Vec::from_iter(costs.filter(|(_, cost)| *cost < -WORTH_A_SETTING));
        ranked.sort_by(|a, b| {
            (Some(b.0) == best).cmp(&(Some(a.0) == best)).then(a.1.total_cmp(&b.1))
        });
        for (turn, &(index, _)) in ranked.iter().enumerate() {
            let left = allowed.saturating_sub(bench.elapsed());
            if turn > 0 && left < allowed.mul_f64(FOR_CONFIRMING / 5.0) {
                return;
            }
            let share = if turn + 1 < ranked.len() { 0.7 } else { 1.0 };
            let time = left.mul_f64(share).min(allowed.mul_f64(FOR_CONFIRMING));
            let Variant { variation, outcome, .. } = &mut self.variants[index];
            *outcome = outcome.clone().and_then(|measured| {
                let time = Some(bench.confirm(variation, time)?);
                Ok(Measured { time, is_retimed: true, ..measured })
            });
            if outcome.as_ref().is_ok_and(|measured| goal.is_met(measured, self.base)) {
                self.choice = Some(index);
                return;
            }
        }
    }

    pub fn measured(&self, index: usize) -> Option<&Measured> {
        self.variants[index].outcome.as_ref().ok()
    }

    /// Only of one that could be chosen.
    fn eligible(&self, index: usize) -> Option<[f64; 2]> {
        let measured = self.measured(index).filter(|it| it.same_output || self.output_may_differ);
        measured.filter(|it| it.time.is_some()).map(|it| it.ratios(self.base))
    }

    fn cost(&self, index: usize, goal: Goal) -> Option<f64> {
        Some(goal.cost(self.eligible(index)?))
    }

    /// Whether no other build, the base included, is both as small and as fast (Pareto's frontier).
    pub fn is_on_frontier(&self, index: usize) -> bool {
        let others = (0..self.variants.len()).filter_map(|other| self.eligible(other));
        self.eligible(index).is_some_and(|own| {
            !others.chain([[1.0; 2]]).any(|it| it != own && it[0] <= own[0] && it[1] <= own[1])
        })
    }
}

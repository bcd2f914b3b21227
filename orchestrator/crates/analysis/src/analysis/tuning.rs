//! Judges the variants that `tune` has built: which is worth keeping, and which to confirm.

mod hot;
mod steps;

use std::time::Duration;

pub use hot::hot_crates;
pub use steps::{Options, Step as SettingStep, all as setting_steps, consequences};
use twinprof_model::profile::{BackendName, Caveat, Variation};
use twinprof_model::system::compressed::Compressed;

use super::{PairedChange, Verdict};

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
    pub ships: Option<String>,
    pub goal: Goal,
    pub search: Search,
    pub spent: Duration,
    /// For each file, the lines that make the choice.
    pub lines: Vec<(String, String)>,
    pub is_applied: bool,
    /// An output or the user's check vouches for the results.
    pub is_checked: bool,
    pub fails_check: bool,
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
    /// How many steps a whole search has.
    pub steps: usize,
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

impl Measured {
    /// Returns its size after brotli and its time, as ratios to the base's.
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
    pub fn is_met(self, measured: &Measured, base: Compressed) -> bool {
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
    /// Whether the latest variant does enough better than `best` to take its place.
    pub fn is_latest_better(&self, best: Option<usize>, goal: Goal) -> bool {
        let latest = self.variants.len() - 1;
        let to_beat =
            best.and_then(|index| self.cost(index, goal)).unwrap_or(0.0) - WORTH_A_SETTING;
        self.cost(latest, goal).is_some_and(|cost| cost < to_beat)
            && (goal == Goal::Speed || !self.pays_for_noise(latest, best))
    }

    /// Lists the variants that seem better than the base: `best`, and then the others by their cost.
    pub fn worth_confirming(&self, best: Option<usize>, goal: Goal) -> Vec<usize> {
        let costs =
            (0..self.variants.len()).filter_map(|index| Some((index, self.cost(index, goal)?)));
        let mut ranked: Vec<_> = costs.filter(|(_, cost)| *cost < -WORTH_A_SETTING).collect();
        ranked.sort_by(|a, b| {
            (Some(b.0) == best).cmp(&(Some(a.0) == best)).then(a.1.total_cmp(&b.1))
        });
        ranked.into_iter().map(|(index, _)| index).collect()
    }

    /// Whether it is larger than its parent, which is certain, and faster only by what noise could do.
    fn pays_for_noise(&self, index: usize, parent: Option<usize>) -> bool {
        let Some(Measured { size, time: Some(time), .. }) = self.measured(index) else {
            return false;
        };
        let parent = parent.and_then(|it| self.measured(it));
        let theirs = parent.and_then(|found| found.time).map_or(0.0, |found| found.change);
        size.brotli > parent.map_or(self.base, |found| found.size).brotli
            && theirs - time.change < 2.0 * time.standard_error()
    }

    pub fn measured(&self, index: usize) -> Option<&Measured> {
        self.variants[index].outcome.as_ref().ok()
    }

    /// Returns the ratios of a variant that could be chosen.
    fn eligible(&self, index: usize) -> Option<[f64; 2]> {
        let measured =
            self.measured(index).filter(|found| found.same_output || self.output_may_differ);
        measured.filter(|found| found.time.is_some()).map(|found| found.ratios(self.base))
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

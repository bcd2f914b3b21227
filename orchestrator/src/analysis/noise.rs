//! How much of a difference between two captures the machine alone could cause.

use crate::profile::Profile;

/// How much slower the machine may have run, for captures without calibration times.
const ASSUMED_SLOWDOWN: f64 = 1.25;
/// A slow machine slows functions unequally: by up to the median function's ratio to this power.
const UNEVENNESS: f64 = 1.5;

/// The times of the calibration loop, a fixed piece of work that is timed after each run: before's,
/// then after's. Either may be empty.
pub struct Calibration([Vec<f64>; 2]);

/// Ratios of after to before.
#[derive(Clone, Copy)]
pub struct MachineNoise {
    /// The best estimate of what the machine caused.
    pub likely: f64,
    /// The range that machine noise alone could cause. It includes 1.
    pub range: [f64; 2],
}

impl MachineNoise {
    pub const NONE: Self = Self { likely: 1.0, range: [1.0; 2] };
}

impl Calibration {
    pub fn of(profiles: [&Profile; 2]) -> Self {
        Self(profiles.map(|profile| {
            let runs = profile.facts.iter().flat_map(|facts| &facts.runs);
            runs.filter_map(|run| Some(run.pace_ns? as f64)).collect()
        }))
    }

    /// `drift` is the median function's ratio, after [`Self::clamp`], where enough are well sampled.
    pub fn noise(&self, drift: Option<f64>, ratio_of_totals: f64) -> MachineNoise {
        let likely = drift.unwrap_or(self.clamp(ratio_of_totals));
        let by_drift = drift.map_or(1.0, |drift| drift.powf(UNEVENNESS));
        // Other processes also evict caches, which the loop is too small to feel.
        let by_caches = self.slowdowns().map_or(1.0, |[before, after]| before.max(after).cbrt());
        let ratios = [likely, self.ratio(), by_drift, by_caches, 1.0 / by_caches];
        MachineNoise {
            likely,
            range: [f64::min, f64::max].map(|end| ratios.into_iter().fold(1.0, end)),
        }
    }

    /// The nearest ratio of after to before that the machine could explain.
    pub fn clamp(&self, ratio: f64) -> f64 {
        let [before, after] = self.slowdowns().unwrap_or([ASSUMED_SLOWDOWN; 2]);
        ratio.max(1.0 / before).min(after)
    }

    /// The ratio of after's mean to before's.
    fn ratio(&self) -> f64 {
        let [before, after] =
            self.0.each_ref().map(|times| times.iter().sum::<f64>() / times.len() as f64);
        if before > 0.0 && after > 0.0 { after / before } else { 1.0 }
    }

    /// How much slower than the fastest loop each side may have run throughout. The loop covers
    /// only a moment of each run, so this takes the second slowest time and not the median.
    fn slowdowns(&self) -> Option<[f64; 2]> {
        let best = self.0.iter().flatten().copied().reduce(f64::min).filter(|best| *best > 0.0)?;
        let [before, after] = self.0.clone().map(|mut times| {
            times.sort_by(|a, b| b.total_cmp(a));
            Some(times.get(1).or(times.first())? / best)
        });
        Some([before?, after?])
    }
}

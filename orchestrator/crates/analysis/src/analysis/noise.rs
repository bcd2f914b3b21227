//! How much of a difference between two captures the machine alone could cause.
//!
//! On a shared host, a core can run at half speed for a whole capture, or lose most of its cache.
//! So two fixed loops are timed after each run: one of arithmetic (`pace_ns`), and one of dependent
//! loads from 1 MB (`cache_pace_ns`). The drift is the median ratio of eight or more well-sampled
//! functions, or else the ratio of the totals, capped at the slowdown that the arithmetic shows.
//!
//! The machine could explain any ratio up to the furthest of these, which are all near 1 on a
//! steady machine:
//!
//! - the ratio of the arithmetic loop's times;
//! - the drift, raised to the power 1.5 if it comes from functions, since they do not all slow
//!   alike;
//! - the cube root of the slowdown, in either direction, for the caches that other processes evict.
//!
//! A value that is unsteady between runs may be waiting for the cache. For it, the machine also
//! explains the cache loop's ratio to the power 1.5, widened both ways by the square root of that
//! loop's own range. A steady value must still pass its floor beyond that ratio to the power 0.75.

use twinprof_model::profile::{Profile, RunFacts};

/// How much slower the machine may have run, for captures without calibration times.
const ASSUMED_SLOWDOWN: f64 = 1.25;
/// A slow machine slows functions unequally: by up to the median function's ratio to this power.
const UNEVENNESS: f64 = 1.5;

/// The times of the calibration loops, fixed work that is timed after each run: before's, then
/// after's. Any may be empty.
pub struct Calibration {
    arithmetic: [Vec<f64>; 2],
    cache: [Vec<f64>; 2],
}

/// The machine's effect on a comparison, as ratios of after to before.
#[derive(Clone, Copy)]
pub struct MachineNoise {
    /// The best estimate of what the machine caused.
    pub likely: f64,
    /// The range that machine noise alone could cause. It includes 1.
    pub range: [f64; 2],
    /// The range for a value that may be waiting for the cache. It includes `range`.
    pub range_with_cache: [f64; 2],
    /// What the cache may have done to a value that shows no sign of waiting for it.
    pub by_cache: f64,
}

impl MachineNoise {
    pub const NONE: Self =
        Self { likely: 1.0, range: [1.0; 2], range_with_cache: [1.0; 2], by_cache: 1.0 };
}

impl Calibration {
    pub fn of(profiles: [&Profile; 2]) -> Self {
        let times = |of_run: fn(&RunFacts) -> Option<u64>| {
            profiles.map(|profile| {
                let runs = profile.facts.iter().flat_map(|facts| &facts.runs);
                runs.filter_map(|run| Some(of_run(run)? as f64)).collect()
            })
        };
        Self { arithmetic: times(|run| run.pace_ns), cache: times(|run| run.cache_pace_ns) }
    }

    /// Estimates the machine's noise. `drift` is the median function's ratio after [`Self::clamp`],
    /// if enough functions are well sampled.
    pub fn noise(&self, drift: Option<f64>, ratio_of_totals: f64) -> MachineNoise {
        let likely = drift.unwrap_or(self.clamp(ratio_of_totals));
        let by_drift = drift.map_or(1.0, |drift| drift.powf(UNEVENNESS));
        // Other processes also evict caches, which the arithmetic does not feel.
        let by_caches = self.slowdowns().map_or(1.0, |[before, after]| before.max(after).cbrt());
        let ratios = [likely, ratio(&self.arithmetic), by_drift, by_caches, 1.0 / by_caches];
        let range_with = |others: [f64; 2]| {
            [f64::min, f64::max].map(|end| ratios.into_iter().chain(others).fold(1.0, end))
        };
        // The loop sees only a moment of each run, so its own spread is added either way.
        let (by_loop, spread) = (ratio(&self.cache).powf(UNEVENNESS), self.cache_spread().sqrt());
        let range_with_cache = range_with([by_loop / spread, by_loop * spread]);
        MachineNoise {
            likely,
            range: range_with([1.0; 2]),
            range_with_cache,
            by_cache: by_loop.sqrt(),
        }
    }

    /// The nearest ratio of after to before that the machine could explain.
    pub fn clamp(&self, ratio: f64) -> f64 {
        let [before, after] = self.slowdowns().unwrap_or([ASSUMED_SLOWDOWN; 2]);
        ratio.max(1.0 / before).min(after)
    }

    /// The cache loop's second slowest time over its fastest, on both sides together.
    fn cache_spread(&self) -> f64 {
        let mut times = self.cache.concat();
        times.sort_by(f64::total_cmp);
        match times[..] {
            [fastest, .., slow, _] if fastest > 0.0 => slow / fastest,
            _ => 1.0,
        }
    }

    /// How much slower than the fastest loop each side may have run throughout. The loop covers
    /// only a moment of each run, so this takes the second slowest time and not the median.
    fn slowdowns(&self) -> Option<[f64; 2]> {
        let best = self
            .arithmetic
            .iter()
            .flatten()
            .copied()
            .reduce(f64::min)
            .filter(|best| *best > 0.0)?;
        let [before, after] = self.arithmetic.clone().map(|mut times| {
            times.sort_by(|a, b| b.total_cmp(a));
            Some(times.get(1).or(times.first())? / best)
        });
        Some([before?, after?])
    }
}

/// The ratio of after's mean to before's.
fn ratio(times: &[Vec<f64>; 2]) -> f64 {
    let [before, after] = times.each_ref().map(|side| side.iter().sum::<f64>() / side.len() as f64);
    if before > 0.0 && after > 0.0 { after / before } else { 1.0 }
}

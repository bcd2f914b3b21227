//! Judges pairs of runs. The pairs of one layout count as one observation.
//!
//! Any edit moves code, and that alone changes the time. Taking layouts as the observations makes
//! the interval cover the next link as well as the next run.
//!
//! An observation is the median log ratio of a layout's pairs. The change is the Hodges-Lehmann
//! estimate over the observations, and its interval comes from Wilcoxon's signed ranks. With too
//! few observations for that, they are the mean and Student's t interval.

use std::time::Duration;

use super::Verdict;
use super::statistics::{Estimate, median, signed_rank_interval, variance, widening};
use super::verdict::SAME_WITHIN;

pub const CONFIDENCE: f64 = 0.99;
pub const MAX_PAIRS: usize = 1000;
/// The margin of a 99% interval, in standard errors.
const NORMAL_99: f64 = 2.58;
/// A change of this many 99% margins is found in 9 of 10 trials: (2.58 + 1.28) / 2.58.
const MARGINS_TO_FIND: f64 = 1.5;
/// The least factor by which more time is suggested. A trial of few pairs needs more of them to
/// lose its widening, however little they vary.
const LEAST_MORE_TIME: f64 = 3.0;

/// The base's value, then the other side's.
pub type PairOfRuns = [f64; 2];

/// The change that pairs of runs show. Changes are fractions: -0.03 is 3% less.
#[derive(Clone, Copy, Debug)]
pub struct PairedChange {
    /// The base's median.
    pub before: f64,
    pub change: f64,
    /// The interval of the change: at 99%, unless several were corrected for their number.
    pub interval: [f64; 2],
    pub pairs: usize,
    /// How many times wider the interval is for being from few observations, by Student's t.
    pub widening: f64,
    /// The number of pairs in which the second side took less.
    pub won: usize,
    /// The standard deviation of the observations.
    pub spread: f64,
    pub verdict: Verdict,
}

/// What an unclear result could have shown, and what more would take.
#[derive(Clone, Copy)]
pub struct Resolution {
    /// The least change that 9 of 10 such trials would find.
    pub detectable: f64,
    /// A round change that is smaller than `detectable`.
    pub smaller: f64,
    pub time_for_smaller: Duration,
    /// Whether the pairs needed to find `smaller` are within the limit of a trial.
    pub is_within_reach: bool,
}

pub fn log_ratio([before, after]: &PairOfRuns) -> f64 {
    (after.max(1.0) / before.max(1.0)).ln()
}

impl PairedChange {
    /// Each pair is an observation. `None` for fewer than two.
    #[doc(hidden)]
    pub fn of(pairs: &[PairOfRuns]) -> Option<Self> {
        Self::across(&Vec::from_iter(pairs.iter().map(|pair| vec![*pair])), CONFIDENCE)
    }

    /// Estimates the change with each layout as one observation. Returns `None` for fewer than two.
    pub fn across(layouts: &[Vec<PairOfRuns>], confidence: f64) -> Option<Self> {
        let of_layout = |pairs: &Vec<_>| median(&Vec::from_iter(pairs.iter().map(log_ratio)));
        let ratios = Vec::from_iter(layouts.iter().filter_map(of_layout));
        // Ranks are robust to a disturbed run, but fewer than eight cannot reach 99%.
        let [low, centre, high] = signed_rank_interval(&ratios, confidence)
            .or_else(|| {
                let estimate = Estimate::of(&ratios)?;
                Some(
                    [-1.0, 0.0, 1.0].map(|side| estimate.mean + side * estimate.margin(confidence)),
                )
            })?
            .map(f64::exp_m1);
        let verdict = match (low, high) {
            _ if -SAME_WITHIN < low && high < SAME_WITHIN => Verdict::Same,
            _ if high < 0.0 => Verdict::Better,
            _ if low > 0.0 => Verdict::Worse,
            _ => Verdict::Unclear,
        };
        let pairs = layouts.concat();
        Some(Self {
            before: median(&Vec::from_iter(pairs.iter().map(|pair| pair[0])))?,
            change: centre,
            interval: [low, high],
            pairs: pairs.len(),
            widening: widening(ratios.len(), confidence),
            won: pairs.iter().filter(|pair| log_ratio(pair) < 0.0).count(),
            spread: variance(&ratios)?.sqrt(),
            verdict,
        })
    }

    /// Derives the other side's value from the change. Its own median would bring back the drift
    /// that pairing takes out.
    pub fn after(&self) -> f64 {
        self.before * (1.0 + self.change)
    }

    pub fn margin(&self) -> f64 {
        (self.interval[1] - self.interval[0]) / 2.0
    }

    pub fn standard_error(&self) -> f64 {
        self.margin() / self.widening / NORMAL_99
    }

    /// Estimates what more time would show, given that the pairs took `spent`. A margin falls with
    /// the square root of the time.
    pub fn resolution(&self, spent: Duration) -> Resolution {
        let detectable = MARGINS_TO_FIND * self.margin();
        let round =
            [0.5, 0.2, 0.1, 0.05, 0.02, 0.01].into_iter().find(|change| *change < detectable / 1.5);
        let smaller = round.unwrap_or(SAME_WITHIN / 2.0).min(detectable);
        let factor = (detectable / self.widening / smaller).powi(2).clamp(LEAST_MORE_TIME, 1e6);
        Resolution {
            detectable,
            smaller,
            time_for_smaller: spent.mul_f64(factor),
            is_within_reach: factor * self.pairs as f64 <= MAX_PAIRS as f64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_pairs_of_the_same_layouts_do_not_narrow_the_interval() {
        let layouts = |pairs| [0.97, 0.98, 0.99, 1.01].map(|ratio| vec![[1e9, 1e9 * ratio]; pairs]);
        let [few, many] =
            [1, 50].map(|pairs| PairedChange::across(&layouts(pairs), CONFIDENCE).unwrap());
        assert_eq!((few.interval, few.verdict), (many.interval, Verdict::Unclear));
        assert_eq!((many.pairs, many.won), (200, 150));
    }

    #[test]
    fn the_time_for_a_smaller_change_goes_by_the_spread() {
        let three = PairedChange::of(&[-0.02, 0.0, 0.02].map(|log: f64| [1e9, 1e9 * log.exp()]));
        // Tables give t = 9.925 for 99% and 2 degrees of freedom, and z = 2.576.
        assert!((three.unwrap().widening - 9.925 / 2.576).abs() < 0.01);
        let noisy = PairedChange { pairs: 900, ..three.unwrap() };
        assert!(!noisy.resolution(Duration::from_secs(3)).is_within_reach);
    }

    #[test]
    fn few_pairs_get_students_interval() {
        // The mean is 0.03 and its standard error 0.01 / √2. Tables give t = 4.604 for 99% and 4
        // degrees of freedom.
        let change = PairedChange::of(
            &[0.01, 0.02, 0.03, 0.04, 0.05].map(|log: f64| [1e9, 1e9 * log.exp()]),
        )
        .unwrap();
        let margin = 4.604 * 0.01 / 2_f64.sqrt();
        for (found, expected) in change.interval.into_iter().zip([0.03 - margin, 0.03 + margin]) {
            assert!((found.ln_1p() - expected).abs() < 1e-5, "{change:?}");
        }
        assert_eq!(change.verdict, Verdict::Unclear);
    }
}

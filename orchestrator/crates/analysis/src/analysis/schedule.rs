//! Decides whether the next pair of runs gets a new layout, and when there are enough pairs.

use std::time::Duration;

use super::paired::{MAX_PAIRS, PairOfRuns, PairedChange, log_ratio};
use super::statistics::variance;

/// Fewer give no interval worth having, so these are run whatever the time.
const MIN_PAIRS: usize = 3;
/// No layout gets a second pair before there are this many.
pub const MIN_LAYOUTS: usize = 12;
/// So many second and later pairs tell the noise of a run from the effect of a layout.
const REPEATS_TO_JUDGE: usize = 8;
/// The pair counts at which it may stop early. Each check adds to the false alarms, so there are few.
const CHECKPOINTS: [usize; 7] = [12, 20, 32, 50, 100, 200, 400];
/// An interval is tight enough within this margin, or within this part of a clear change. Stopping as
/// soon as it excludes 0 would inflate false alarms.
const TIGHT: f64 = 0.003;
const TIGHT_PART_OF_CHANGE: f64 = 0.25;

/// The pairs of one benchmark on one back end. It can be taken up again when it is given more time.
#[derive(Default)]
pub struct Series {
    layouts: Vec<Vec<PairOfRuns>>,
    pairs: usize,
    on_pairs: Duration,
    on_layouts: Duration,
    layout_cost: Duration,
}

impl Series {
    pub fn layouts(&self) -> usize {
        self.layouts.len()
    }

    /// Returns the time of its pairs, without the making of layouts.
    pub fn spent(&self) -> Duration {
        self.on_pairs
    }

    pub fn change(&self, confidence: f64) -> Option<PairedChange> {
        PairedChange::across(&self.layouts, confidence)
    }

    /// Whether the interval is tight, or another pair would take its time past `allowed`.
    pub fn is_done(&self, allowed: Duration, confidence: f64) -> bool {
        let is_tight = |found: PairedChange| {
            found.margin() <= TIGHT.max(TIGHT_PART_OF_CHANGE * found.change.abs())
        };
        self.pairs >= MAX_PAIRS
            || self.pairs >= MIN_PAIRS && self.on_pairs + self.pair_cost() > allowed
            || CHECKPOINTS.contains(&self.pairs) && self.change(confidence).is_some_and(is_tight)
    }

    pub fn wants_layout(&self, allowed: Duration) -> bool {
        let is_affordable = self.on_layouts < allowed || self.layout_cost <= self.pair_cost();
        self.layouts.len() < MIN_LAYOUTS
            || is_affordable
                && is_layout_worth_more(&self.layouts, self.layout_cost, self.pair_cost())
    }

    pub fn add_layout(&mut self, cost: Duration) {
        self.layouts.push(Vec::new());
        self.layout_cost = cost;
        self.on_layouts += cost;
    }

    /// Returns the number of the layout that the next pair is to run in.
    pub fn next_layout(&self) -> usize {
        (0..self.layouts.len()).min_by_key(|&layout| self.layouts[layout].len()).unwrap_or(0)
    }

    /// Adds the pair that ran in [`Self::next_layout`].
    pub fn add_pair(&mut self, pair: PairOfRuns, took: Duration) {
        let layout = self.next_layout();
        self.layouts[layout].push(pair);
        self.pairs += 1;
        self.on_pairs += took;
    }

    fn pair_cost(&self) -> Duration {
        self.on_pairs / self.pairs.max(1) as u32
    }
}

/// Whether a new layout narrows the interval more than another pair in an old layout would. The best
/// number of pairs for each layout is the square root of the ratio of their costs times the ratio of
/// their variances (Kalibera and Jones, 2013). This looks only at variances, never at the change, and
/// so adds no false alarms.
fn is_layout_worth_more(layouts: &[Vec<PairOfRuns>], cost: Duration, pair_cost: Duration) -> bool {
    if cost <= pair_cost {
        return true;
    }
    let ratios =
        Vec::from_iter(layouts.iter().map(|pairs| Vec::from_iter(pairs.iter().map(log_ratio))));
    let repeats: usize = ratios.iter().map(|pairs| pairs.len() - 1).sum();
    if repeats < REPEATS_TO_JUDGE {
        return false;
    }
    let squares =
        ratios.iter().filter_map(|pairs| Some(variance(pairs)? * (pairs.len() - 1) as f64));
    let within = squares.sum::<f64>() / repeats as f64;
    let each = 1.0 + repeats as f64 / layouts.len() as f64;
    let means =
        Vec::from_iter(ratios.iter().map(|pairs| pairs.iter().sum::<f64>() / pairs.len() as f64));
    let between = variance(&means).unwrap_or(0.0) - within / each;
    each * each * between >= cost.div_duration_f64(pair_cost) * within
}

#[cfg(test)]
mod tests;

//! Decides whether the next pair of runs gets a new layout, and when there are enough pairs.

use std::time::Duration;

use anyhow::Result;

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

pub trait PairSource {
    /// Makes one more layout of each side, and returns how long that took. `None` if there is no
    /// room for more, which is never so before [`MIN_LAYOUTS`].
    fn add_layout(&mut self) -> Result<Option<Duration>>;

    /// Layouts are numbered from 0.
    fn next_pair(&mut self, layout: usize) -> Result<PairOfRuns>;

    /// Without the making of layouts.
    fn elapsed(&self) -> Duration;
}

/// Takes pairs until the interval is tight, or until another pair would not fit in `allowed`.
pub fn measure_pairs(
    source: &mut impl PairSource,
    allowed: Duration,
    confidence: f64,
) -> Result<PairedChange> {
    let (mut layouts, started) = (Vec::<Vec<PairOfRuns>>::new(), source.elapsed());
    let [mut pair_cost, mut layout_cost, mut on_layouts] = [Duration::ZERO; 3];
    for pairs in 1.. {
        let is_affordable = on_layouts < allowed || layout_cost <= pair_cost;
        let wants_layout = layouts.len() < MIN_LAYOUTS
            || is_affordable && is_layout_worth_more(&layouts, layout_cost, pair_cost);
        if wants_layout && let Some(cost) = source.add_layout()? {
            (layout_cost, on_layouts) = (cost, on_layouts + cost);
            layouts.push(Vec::new());
        }
        let least_run = (0..layouts.len()).min_by_key(|&it| layouts[it].len()).unwrap_or(0);
        layouts[least_run].push(source.next_pair(least_run)?);

        pair_cost = (source.elapsed() - started) / pairs as u32;
        let is_over =
            pairs >= MAX_PAIRS || pairs >= MIN_PAIRS && source.elapsed() + pair_cost > allowed;
        if (is_over || CHECKPOINTS.contains(&pairs))
            && let Some(change) = PairedChange::across(&layouts, confidence)
            && (is_over || change.margin() <= TIGHT.max(TIGHT_PART_OF_CHANGE * change.change.abs()))
        {
            return Ok(change);
        }
    }
    unreachable!("it stops at MAX_PAIRS")
}

/// Than another pair in an old one. The best number of pairs for each layout is the square root of
/// the ratio of their costs times the ratio of their variances (Kalibera and Jones, 2013). This looks
/// only at variances, never at the change, and so adds no false alarms.
fn is_layout_worth_more(layouts: &[Vec<PairOfRuns>], cost: Duration, pair_cost: Duration) -> bool {
    if cost <= pair_cost {
        return true;
    }
    let ratios = Vec::from_iter(layouts.iter().map(|it| Vec::from_iter(it.iter().map(log_ratio))));
    let repeats: usize = ratios.iter().map(|it| it.len() - 1).sum();
    if repeats < REPEATS_TO_JUDGE {
        return false;
    }
    let squares = ratios.iter().filter_map(|it| Some(variance(it)? * (it.len() - 1) as f64));
    let within = squares.sum::<f64>() / repeats as f64;
    let each = 1.0 + repeats as f64 / layouts.len() as f64;
    let means = Vec::from_iter(ratios.iter().map(|it| it.iter().sum::<f64>() / it.len() as f64));
    let between = variance(&means).unwrap_or(0.0) - within / each;
    each * each * between >= cost.div_duration_f64(pair_cost) * within
}

#[cfg(test)]
mod tests;

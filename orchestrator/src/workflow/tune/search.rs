//! Searches build settings one step at a time, keeping each that helps (coordinate descent), and
//! confirms the best with fresh pairs.

use std::time::Duration;

use twinprof_analysis::analysis::{
    Goal, Measured, Options, PairedChange, Search, SettingStep, Variant, setting_steps,
};
use twinprof_model::profile::Variation;

/// The part of the time that is kept for confirming.
const FOR_CONFIRMING: f64 = 0.3;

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

/// Where a search has got to, for the next one of the same code.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Progress {
    /// The choice, or where none held up, the best that an unfinished search had found.
    pub best: Option<Variation>,
    pub steps_done: usize,
    pub is_finished: bool,
}

/// Tries the best of the `earlier` search again, and then the steps that that one did not get to.
pub fn run(
    search: &mut Search,
    bench: &mut impl Workbench,
    goal: Goal,
    options: &Options,
    earlier: Progress,
    allowed: Duration,
) -> Progress {
    let steps = setting_steps(goal, options);
    search.steps = steps.len();
    let resumed = usize::from(earlier.best.is_some());
    let steps = earlier
        .best
        .map(SettingStep::Set)
        .into_iter()
        .chain(steps.into_iter().skip(earlier.steps_done));
    let mut best: Option<usize> = None;
    let mut latest = Duration::ZERO;
    for (number, step) in steps.enumerate() {
        let began = bench.elapsed();
        // While there is nothing to confirm, no time is kept for that.
        let limit = allowed.mul_f64(if best.is_some() { 1.0 - FOR_CONFIRMING } else { 1.0 });
        if number >= resumed && (search.not_tried > 0 || began + latest > limit) {
            search.not_tried += 1;
            continue;
        }
        let so_far = best.map(|index| search.variants[index].variation.clone()).unwrap_or_default();
        let Some(variation) = step.after(&so_far, options, || bench.hot_packages()) else {
            continue;
        };
        if search.variants.iter().any(|variant| variant.variation == variation) {
            continue;
        }
        let least =
            best.and_then(|index| search.measured(index)).map_or(search.base, |best| best.size);
        let outcome =
            bench.try_out(&variation, if goal == Goal::Size { least.brotli } else { u64::MAX });
        search.builds += 1;
        // The first build also compiles the macros and build scripts that later ones share.
        latest = bench.elapsed() - began;
        let Some(outcome) = outcome.transpose() else { continue };
        search.variants.push(Variant { variation, parent: best, outcome });
        if search.is_latest_better(best, goal) {
            best = Some(search.variants.len() - 1);
        }
    }
    confirm(search, bench, goal, best, allowed);
    let is_finished = search.not_tried == 0;
    let best = search
        .choice
        .or(best.filter(|_| !is_finished))
        .map(|index| search.variants[index].variation.clone());
    Progress { best, steps_done: search.steps - search.not_tried, is_finished }
}

/// The best of many noisy trials looks better than it is. If `best` does not hold up, the others get
/// their turn while there is time.
fn confirm(
    search: &mut Search,
    bench: &mut impl Workbench,
    goal: Goal,
    best: Option<usize>,
    allowed: Duration,
) {
    let ranked = search.worth_confirming(best, goal);
    for (turn, &index) in ranked.iter().enumerate() {
        let left = allowed.saturating_sub(bench.elapsed());
        if turn > 0 && left < allowed.mul_f64(FOR_CONFIRMING / 5.0) {
            return;
        }
        let share = if turn + 1 < ranked.len() { 0.7 } else { 1.0 };
        let time = left
            .mul_f64(share)
            .clamp(allowed.mul_f64(FOR_CONFIRMING / 5.0), allowed.mul_f64(FOR_CONFIRMING));
        let Variant { variation, outcome, .. } = &mut search.variants[index];
        *outcome = outcome.clone().and_then(|measured| {
            let time = Some(bench.confirm(variation, time)?);
            Ok(Measured { time, is_retimed: true, ..measured })
        });
        if outcome.as_ref().is_ok_and(|measured| goal.is_met(measured, search.base)) {
            search.choice = Some(index);
            return;
        }
    }
}

#[cfg(test)]
mod tests;

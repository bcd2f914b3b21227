//! Builds two sources, checks that they do the same job, and times each benchmark in pairs.

mod comparison;
mod note;
mod sides;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::Result;
use comparison::Comparison;
pub use note::write_note;
use sides::Sides;
use twinprof_analysis::analysis::{
    BackendTrial, BenchmarkTrial, CONFIDENCE, Check, Outcome, Trial,
};
use twinprof_measure::project::check;
use twinprof_measure::project::source::Source;
use twinprof_model::profile::{BackendName, Caveat, CaveatKind, MachineFacts};
use twinprof_model::system::status::Countdown;

use super::choice::BackendChoice;
use super::prepare::Pattern;
use super::timing::{self, CASE_RUN_NS};
use crate::workflow::prepare::Share;

/// However many cases there are, a run is made this long, so that its boundaries are no part of its time.
const SHORTEST_RUN_NS: f64 = 4e6;
/// The first pairs of all cases should take about half the time: a warm-up and three pairs, of two runs.
const FIRST_RUNS: f64 = 2.0 * 4.0 * 2.0;
/// The cases that seem to have changed get this part of the time that is left.
const FOR_SUSPECTS: f64 = 0.8;
/// Up to so many comparisons never get more than the time that was given, but for their first pairs.
const FEW: usize = 4;
const DOUBLINGS: usize = 2;
/// Saying which findings a win removed takes a few seconds, so only the first wins get that.
const WINS_LOOKED_INTO: usize = 3;

pub struct Request<'a> {
    pub backends: BackendChoice,
    /// With a pattern, each case that matches is a benchmark. Without one, the workload is.
    pub cases: Option<Pattern<'a>>,
    pub share: Share,
    pub time: Duration,
    /// The core that the two sides may share. Without one, they take turns.
    pub core: Option<usize>,
    /// What the layouts are drawn from. Without one, only the ordinary builds are timed.
    pub seed: Option<u32>,
    pub check: Option<String>,
    pub output_may_differ: bool,
    pub machine: MachineFacts,
}

/// A benchmark, before it is measured.
struct Row {
    bench: String,
    case: Option<String>,
    backends: Vec<(BackendName, Result<Comparison, Outcome>)>,
}

/// Each of `sources` is one workload or suite: on the base, and then on the other side.
pub fn ab(request: &Request, sources: &[[Source; 2]]) -> Result<Trial> {
    let [base, other] = &sources[0];
    let mut trial = Trial {
        workload: other.workload.name.clone(),
        ships: other.workload.what_ships(),
        is_by_case: request.cases.is_some(),
        sides: sides::names(&sources[0]),
        machine: request.machine.clone(),
        confidence: CONFIDENCE,
        changed_inputs: base.differing_inputs(other),
        output_may_differ: request.output_may_differ,
        size_policy: other.workload.size_policy,
        ..Trial::default()
    };
    if request.cases.is_none() && !request.share.has(&trial.workload) {
        trial
            .caveats
            .extend(request.share.why_empty().map(|why| CaveatKind::EmptyPartition.says(why)));
        return Ok(trial);
    }
    if let Some(command) = request.check.clone().or(other.workload.check.clone()) {
        trial.check = Some(Check { passed: check::passes(&command, other)?, command });
        if trial.check_failed() {
            return Ok(trial);
        }
    }

    let prepare = |both| Sides::prepare(both, request.backends, trial.changed_inputs.is_empty());
    let prepared: Vec<Sides> = sources.iter().map(prepare).collect::<Result<_>>()?;
    trial.caveats.extend(prepared.iter().flat_map(Sides::caveats));
    let mut rows = match request.cases {
        Some(pattern) => sides::rows_by_case(&prepared, pattern, &request.share)?,
        None => prepared[0].rows_as_one(&mut trial.caveats)?,
    };
    trial.caveats.extend(
        request
            .share
            .why_empty()
            .filter(|_| rows.is_empty())
            .map(|why| CaveatKind::EmptyPartition.says(why)),
    );

    let mut comparisons: Vec<&mut Comparison> = rows
        .iter_mut()
        .flat_map(|row| &mut row.backends)
        .filter_map(|(_, on)| on.as_mut().ok())
        .collect();
    if trial.is_by_case || request.backends == BackendChoice::Browsers {
        // Bonferroni's correction: the chance of any false verdict at all stays that of one,
        // over all the jobs of a partition too.
        trial.confidence = 1.0
            - (1.0 - CONFIDENCE) / (comparisons.len().max(1) as u64 * request.share.jobs()) as f64;
    }
    let options = timing::Options {
        core: request.core,
        seed: request.seed,
        is_clocked: false,
        confidence: trial.confidence,
    };
    measure(&mut comparisons, options, request.time, &mut trial.caveats);

    let mut looked_into = 0;
    for Row { bench, case, backends } in rows {
        let mut benchmark = BenchmarkTrial { bench, case, ..BenchmarkTrial::default() };
        let is_counted =
            backends.iter().any(|(_, on)| on.as_ref().is_ok_and(Comparison::has_counts));
        let win = backends.iter().flat_map(|(_, on)| on).find(|comparison| comparison.is_a_win());
        if let Some(win) = win.filter(|_| looked_into < WINS_LOOKED_INTO) {
            looked_into += 1;
            benchmark.removed = super::why::removed(&win.sides).unwrap_or_default();
        }
        for (backend, comparison) in backends {
            benchmark.backends.push(match comparison {
                Ok(comparison) => {
                    benchmark.namespace.clone_from(&comparison.sides[1].facts().namespace);
                    comparison.finish(trial.is_by_case, !is_counted, &mut trial.caveats)
                }
                Err(outcome) => BackendTrial::new(backend, outcome),
            });
        }
        trial.benchmarks.push(benchmark);
    }
    let has_layouts =
        trial.outcomes().any(|(_, on)| on.timed().is_some_and(|timed| timed.layouts.is_some()));
    trial.seed = request.seed.filter(|_| has_layouts);
    trial.has_budget = prepared.iter().any(|sides| sides.has_budget(&trial));
    Ok(trial)
}

/// Every comparison is run and timed. Counts and the first pairs only decide who gets more time.
fn measure(
    comparisons: &mut [&mut Comparison],
    options: timing::Options,
    time: Duration,
    caveats: &mut Vec<Caveat>,
) {
    let count = comparisons.len().max(1);
    let run_ns =
        (1e9 * time.as_secs_f64() / FIRST_RUNS / count as f64).clamp(SHORTEST_RUN_NS, CASE_RUN_NS);
    let countdown = Countdown::new();
    for (done, comparison) in comparisons.iter_mut().enumerate() {
        countdown.advance(done as f64, 2.0 * count as f64);
        comparison.take_first_pairs(options, run_ns);
    }
    comparison::count(comparisons, caveats);

    let spent: Duration = comparisons.iter().map(|comparison| comparison.spent()).sum();
    let time_left = time.saturating_sub(spent);
    let has_others =
        comparisons.iter().any(|comparison| comparison.wants_time() && !comparison.is_suspect());
    let for_suspects = if has_others { time_left.mul_f64(FOR_SUSPECTS) } else { time_left };
    // The first pairs of a large suite may take all the time, and must not leave a loss unproved.
    let least = if count > FEW { time / 2 } else { Duration::ZERO };
    countdown.set(time_left.max(least));
    let spent = share_out(comparisons, for_suspects.max(least), Comparison::is_suspect);
    let time_left = time_left.saturating_sub(spent);
    countdown.set(time_left);
    share_out(comparisons, time_left, |_| true);
    // Where nothing is counted, a few slow pairs must not leave a large loss open.
    for _ in 0..DOUBLINGS {
        for comparison in comparisons.iter_mut().filter(|comparison| comparison.may_hide_a_loss()) {
            comparison.take_more_pairs(comparison.spent());
        }
    }
}

/// Divides `time` among the chosen comparisons by their weights, and returns what they took of it.
fn share_out(
    comparisons: &mut [&mut Comparison],
    time: Duration,
    is_chosen: fn(&Comparison) -> bool,
) -> Duration {
    let chosen = comparisons
        .iter_mut()
        .filter(|comparison| comparison.wants_time() && is_chosen(comparison));
    let mut weighted: Vec<_> = chosen.map(|comparison| (comparison.weight(), comparison)).collect();
    // What the likeliest changes leave unused goes to the rest.
    weighted.sort_by_key(|(weight, _)| std::cmp::Reverse(*weight));
    let mut weight_left: u32 = weighted.iter().map(|(weight, _)| weight).sum();
    let mut spent = Duration::ZERO;
    for (weight, comparison) in weighted {
        let before = comparison.spent();
        comparison.take_more_pairs(time.saturating_sub(spent) * weight / weight_left);
        spent += comparison.spent().saturating_sub(before);
        weight_left -= weight;
    }
    spent
}

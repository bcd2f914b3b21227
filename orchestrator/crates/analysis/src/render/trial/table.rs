//! The table of `ab --benches`: a row for each back end of each case.

use indexmap::IndexSet;
use twinprof_model::profile::Metric;

use crate::analysis::{
    BackendTrial, BenchmarkTrial, Evidence, Outcome, SAME_WITHIN, Trial, Verdict,
};
use crate::render::benches::count_of;
use crate::render::document::{Block, Cell, Document, Role, Table};
use crate::render::names::shorten;
use crate::render::numbers::{change, plural, time};

/// Of more cases than this, only those that need attention get rows.
const MOST_CASES: usize = 12;

pub fn of(trial: &Trial) -> Document {
    let is_quiet = |benchmark: &&BenchmarkTrial| {
        let has_no_news = |on: &BackendTrial| matches!(on.outcome, Outcome::Unchanged(..));
        trial.benchmarks.len() > MOST_CASES
            && !benchmark.output_differs()
            && benchmark.backends.iter().all(has_no_news)
    };
    let (quiet, shown): (Vec<_>, Vec<_>) = trial.benchmarks.iter().partition(is_quiet);
    let mut rows = Vec::new();
    let mut moves = IndexSet::new();
    for benchmark in shown {
        let mut label = trial.label(benchmark);
        for on in &benchmark.backends {
            let cells =
                [std::mem::take(&mut label), on.backend.to_string()].into_iter().chain(figures(on));
            rows.push(
                cells
                    .map(Cell::from)
                    .chain([Cell::Remarks(remarks(trial, benchmark, on))])
                    .collect(),
            );
            moves.extend(
                on.functions().take(1).flat_map(|changes| &changes.moves).map(ToString::to_string),
            );
        }
    }
    let columns = [
        ("case", Role::Name),
        ("on", Role::Text),
        ("before", Role::Number),
        ("after", Role::Number),
        ("change", Role::Number),
        ("±", Role::Detail),
        ("instructions", Role::Number),
        ("allocs", Role::Number),
        ("", Role::Verdict),
    ];
    let mut blocks = Vec::new();
    blocks.extend((!rows.is_empty()).then(|| Block::Table(Table::new(columns, rows))));
    let unlisted = format!(
        "{} showed no change in time or in work; --format json has each.",
        plural(quiet.len(), "case")
    );
    let lines: Vec<String> =
        moves.into_iter().chain((!quiet.is_empty()).then_some(unlisted)).collect();
    blocks.extend((!lines.is_empty()).then_some(Block::Lines(lines)));
    blocks
}

/// Spells one iteration's times and their change, and then its counts.
fn figures(on: &BackendTrial) -> Vec<String> {
    let times = on.timed().map(|timed| {
        let [before, after] =
            [timed.time.before, timed.time.after()].map(|run| time(run / on.iterations as f64));
        let margin = 100.0 * timed.time.margin();
        let margin = if margin < 100.0 { format!("{margin:.1}") } else { ">100".to_owned() };
        [before, after, format!("{:+.1}%", 100.0 * timed.time.change), margin]
    });
    let instructions = on.work().and_then(|work| work.total(&Metric::INSTRUCTIONS)).map(|total| {
        format!(
            "{}{}",
            if total.verdict == Verdict::Unclear { "~" } else { "" },
            change(total.fraction())
        )
    });
    let allocations = on.work().and_then(|work| {
        let total = work.total(&Metric::ALLOC_OBJECTS)?;
        let [before, after] = [total.before, total.after]
            .map(|whole| count_of(whole as f64 / work.iterations as f64));
        Some(if before == after { before } else { format!("{before} → {after}") })
    });
    let counts = [instructions, allocations].map(Option::unwrap_or_default);
    times.unwrap_or_default().into_iter().chain(counts).collect()
}

fn remarks(trial: &Trial, benchmark: &BenchmarkTrial, on: &BackendTrial) -> Vec<String> {
    let word = match (&on.outcome, on.verdict()) {
        _ if benchmark.output_differs() && !trial.output_may_differ => "OUTPUT DIFFERS",
        (Outcome::NotMeasured(_), _) => "NOT MEASURED",
        (_, None) => "FAILED",
        (_, Some(Verdict::Worse)) => "SLOWER",
        (_, Some(Verdict::Better)) => "FASTER",
        _ if on.more_work().is_some() => "MORE WORK",
        (Outcome::Unchanged(_, Evidence::IdenticalCode), _) => "same code",
        (Outcome::Unchanged(_, Evidence::EqualCounts), _) => "same counts",
        (_, Some(Verdict::Same)) => "the same",
        (_, Some(Verdict::Unclear)) => "unclear",
    };
    let moved =
        on.more_work().or_else(|| on.work()?.moved(SAME_WITHIN).map(|(changes, _)| changes).next());
    let mut remarks = vec![word.to_owned()];
    if let Some(changes) = moved {
        let total = changes.total.filter(|_| changes.metric != Metric::INSTRUCTIONS);
        remarks.extend(
            total.map(|total| format!("{} {}", changes.metric.name, change(total.fraction()))),
        );
        let function = changes
            .changed
            .first()
            .map(|(name, _)| shorten([&**name].into_iter(), &benchmark.namespace));
        remarks.extend(function.map(|name| format!("in {}", name.concat())));
    }
    remarks
}

/// Says how small a change would have shown in the first unclear case.
pub fn resolution(trial: &Trial) -> Option<Block> {
    let (benchmark, on) =
        trial.outcomes().find(|(_, on)| on.verdict() == Some(Verdict::Unclear))?;
    let detectable = 100.0 * on.timed()?.resolution()?.detectable;
    let case = trial.label(benchmark);
    Some(Block::Lines(vec![format!("In {case} it could have seen a change of {detectable:.1}%.")]))
}

/// Names the largest changes that are proved, if there are any.
pub fn for_the_commit(trial: &Trial) -> Option<String> {
    const NAMED: usize = 4;
    let proved = trial.outcomes().filter(|(_, on)| on.verdict().is_some_and(Verdict::is_change));
    let mut changes: Vec<_> = proved
        .filter_map(|(benchmark, on)| {
            Some((trial.label(benchmark), on.backend, on.timed()?.time.change))
        })
        .collect();
    // A loss comes first, so that it is never among those that are left out.
    changes
        .sort_by(|(.., a), (.., b)| (*b > 0.0).cmp(&(*a > 0.0)).then(b.abs().total_cmp(&a.abs())));
    let named = changes
        .iter()
        .take(NAMED)
        .map(|(case, backend, change)| format!("{case} {:+.1}% on {backend}", 100.0 * change));
    let more = (changes.len() > NAMED).then(|| format!("{} more", changes.len() - NAMED));
    named.chain(more).reduce(|line, part| format!("{line}; {part}"))
}

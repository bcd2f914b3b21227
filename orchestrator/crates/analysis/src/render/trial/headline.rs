//! The first line of `ab`, which says all that a gate would fail on.

use indexmap::IndexMap;
use twinprof_model::profile::BackendName;

use super::timed_on;
use crate::analysis::{BackendTrial, BenchmarkTrial, Evidence, Outcome, Trial, Verdict};
use crate::render::numbers::{change, plural};

pub fn of(trial: &Trial) -> String {
    if let Some(check) = trial.check.as_ref().filter(|check| !check.passed) {
        return format!("CHECK FAILED, so nothing was timed: {}", check.command);
    }
    if trial.benchmarks.is_empty() {
        return "NO CASE in this part.".to_owned();
    }
    if trial.is_void() && !trial.is_by_case {
        return "OUTPUT DIFFERS, so these times compare different jobs.".to_owned();
    }
    let mut sentences = if trial.is_by_case { vec![tally(trial)] } else { by_backend(trial) };
    let timed = trial
        .benchmarks
        .iter()
        .filter(|benchmark| benchmark.backends.iter().any(|on| on.timed().is_some()));
    sentences.extend(match trial.unchecked() {
        0 => None,
        count if count == timed.count() => Some("Results were not checked.".to_owned()),
        count => Some(format!("Results were not checked for {}.", plural(count, "case"))),
    });
    sentences.join(" ")
}

fn by_backend(trial: &Trial) -> Vec<String> {
    let sentence = |on: &BackendTrial| {
        let backend = timed_on(on);
        let by = on.timed().map_or(0.0, |timed| 100.0 * timed.time.change.abs());
        match (&on.outcome, on.verdict()) {
            (Outcome::Unchanged(_, Evidence::IdenticalCode), _) => {
                format!("IDENTICAL machine code on {backend}.")
            }
            (Outcome::NotMeasured(_), _) => format!("NOT MEASURED on {backend}."),
            (_, None) => format!("FAILED on {backend}."),
            (Outcome::Failed(_), _) => format!("SLOWER on {backend}: it timed out."),
            (_, Some(Verdict::Better)) => format!("FASTER on {backend} by {by:.1}%."),
            (_, Some(Verdict::Worse)) => format!("SLOWER on {backend} by {by:.1}%."),
            (_, Some(Verdict::Same)) => format!("THE SAME on {backend}, within 1%."),
            (_, Some(Verdict::Unclear)) => format!("NO CHANGE SHOWN on {backend}."),
        }
    };
    let mut sentences: Vec<String> = trial.outcomes().map(|(_, on)| sentence(on)).collect();
    for (_, on) in trial.outcomes().filter(|_| !trial.has_verdict(Verdict::Worse)) {
        let more = on.more_work().and_then(|work| Some((work.label(), work.total?)));
        sentences.extend(
            more.map(|(label, total)| format!("MORE WORK: {label} {}.", change(total.fraction()))),
        );
        sentences.extend(
            on.counts.is_err().then(|| format!("The work on {} was NOT MEASURED.", on.backend)),
        );
    }
    sentences.extend(trial.output_differs().then(|| "The outputs differ.".to_owned()));
    sentences
}

fn tally(trial: &Trial) -> String {
    // Another job's time is no win. A loss is always told, and then with its other half.
    let is_void = |benchmark: &BenchmarkTrial| {
        benchmark.output_differs()
            && !trial.output_may_differ
            && !benchmark.has_verdict(Verdict::Worse)
    };
    let mut changes = IndexMap::<_, usize>::new();
    for (_, on) in trial.outcomes().filter(|(benchmark, _)| !is_void(benchmark)) {
        let place = if on.backend == BackendName::NATIVE {
            "natively".to_owned()
        } else {
            format!("in {}", on.backend)
        };
        match on.verdict() {
            Some(Verdict::Better) => *changes.entry(format!("FASTER {place}")).or_default() += 1,
            Some(Verdict::Worse) => *changes.entry(format!("SLOWER {place}")).or_default() += 1,
            _ => {}
        }
    }
    changes.sort_keys();

    let mut others = IndexMap::from(
        [
            "whose OUTPUT DIFFERS",
            "FAILED",
            "with MORE WORK",
            "unclear",
            "unchanged",
            "NOT MEASURED",
        ]
        .map(|word| (word, 0)),
    );
    for benchmark in &trial.benchmarks {
        let any = |test: fn(&BackendTrial) -> bool| benchmark.backends.iter().any(test);
        let has_gap = any(|on| matches!(on.outcome, Outcome::NotMeasured(_)) || on.counts.is_err());
        let word = match benchmark.verdict() {
            _ if benchmark.output_differs() => Some("whose OUTPUT DIFFERS"),
            _ if any(|on| matches!(on.outcome, Outcome::Failed(_)) && on.verdict().is_none()) => {
                Some("FAILED")
            }
            Verdict::Worse => None,
            _ if any(|on| on.more_work().is_some()) => Some("with MORE WORK"),
            Verdict::Better => None,
            _ if has_gap => None,
            Verdict::Unclear => Some("unclear"),
            Verdict::Same => Some("unchanged"),
        };
        for word in word.into_iter().chain(has_gap.then_some("NOT MEASURED")) {
            others[word] += 1;
        }
    }
    let others = others
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(word, count)| (word.to_owned(), count));
    let parts: Vec<String> = changes
        .into_iter()
        .chain(others)
        .map(|(words, count)| format!("{count} {words}"))
        .collect();
    parts.join(", ") + "."
}

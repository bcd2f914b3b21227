//! What `ab` says: a verdict, and then the details of one benchmark or a table of many.

mod details;
mod headline;
mod table;

use indexmap::IndexSet;
use twinprof_model::profile::CaveatKind;

use super::benches::reasons;
use super::document::{Block, Document};
use super::numbers::plural;
use super::{Page, json, machine, with_caveats};
use crate::analysis::{BackendTrial, CONFIDENCE, Outcome, OutputCheck, Pairing, Trial};

const NAMED_INPUTS: usize = 3;

impl Page for Trial {
    type Json = json::AbOutput;

    fn document(&self) -> Document {
        let mut document = vec![Block::Verdict(headline::of(self), facts(self))];
        let mut body = Vec::new();
        if self.is_by_case {
            body.extend(table::of(self));
        } else {
            body.extend(self.benchmarks.iter().take(1).flat_map(|only| details::of(self, only)));
        }
        body.extend(super::why::removed(&self.benchmarks).filter(|_| !self.is_void()));
        body.extend(failures(self));
        let has_times = self.outcomes().any(|(_, on)| on.timed().is_some());
        body.extend(has_times.then(|| Block::List(method(self))));
        let mut caveats = self.all_caveats();
        // The headline says it, and there is nothing to check.
        caveats.retain(|caveat| self.is_void() || caveat.kind != CaveatKind::DifferentOutput);
        document.extend(with_caveats(&caveats, body));
        if self.is_by_case {
            document.extend(table::resolution(self));
            let line = table::for_the_commit(self).filter(|_| !self.is_void());
            document.extend(line.map(|line| Block::line(format!("For the commit: {line}"))));
        } else if has_times && !self.is_void() {
            document
                .push(Block::line(format!("For the commit: {}", details::for_the_commit(self))));
        }
        document
    }

    fn json(&self) -> Self::Json {
        json::AbOutput::new(self, details::for_the_commit(self))
    }
}

fn facts(trial: &Trial) -> Vec<String> {
    let subject = if trial.is_by_case {
        plural(trial.benchmarks.len(), "case")
    } else {
        trial.workload.clone()
    };
    let is_compared = trial.outcomes().any(|(_, on)| on.output == OutputCheck::Same);
    let output = match trial
        .outcomes()
        .any(|(_, on)| on.timed().is_some() && on.output == OutputCheck::NoOutput)
    {
        _ if trial.output_differs() => Some("OUTPUT DIFFERS"),
        true if is_compared => Some("output identical where there is one"),
        true => Some("no output to compare"),
        false => is_compared.then_some("output identical"),
    };
    let check = trial
        .check
        .iter()
        .filter(|check| check.passed)
        .map(|check| format!("results checked: {}", check.command));
    let (named, others) =
        trial.changed_inputs.split_at(trial.changed_inputs.len().min(NAMED_INPUTS));
    let others =
        if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    let inputs = (!named.is_empty())
        .then(|| format!("other files that differ: {}{others}", named.join(", ")));
    [subject, trial.sides.join(" → ")]
        .into_iter()
        .chain(trial.ships.clone())
        .chain(output.map(str::to_owned))
        .chain(check)
        .chain(inputs)
        .collect()
}

fn failures(trial: &Trial) -> Option<Block> {
    let failed = trial.outcomes().filter_map(|(benchmark, on)| {
        let word = match &on.outcome {
            Outcome::NotMeasured(_) => "not measured",
            _ if on.verdict().is_some() => "too slow",
            _ => "fails",
        };
        Some((trial.label(benchmark), on.backend.0, format!("{word}: {}", on.failure()?.summary())))
    });
    let failed: Vec<_> = failed.collect();
    reasons(failed.iter().map(|(label, backend, why)| (&**label, *backend, &**why)))
}

fn method(trial: &Trial) -> Vec<String> {
    let pairings =
        trial.outcomes().filter_map(|(_, on)| on.timed()).map(|timed| match timed.pairing {
            Pairing::SharingCore(core) => format!("CPU time, pairs sharing core {core}"),
            Pairing::Sequential => "CPU time, sequential pairs".to_owned(),
            Pairing::ByWallTime => {
                "Wall time, sequential pairs, as for a page or a workload that uses threads or waits".to_owned()
            }
            Pairing::ByOwnClock => "Wall time, sequential pairs, for short batches".to_owned(),
        });
    let corrected = (trial.is_by_case || trial.confidence > CONFIDENCE).then(|| {
        format!(
            "each interval at {:.3}%, so that all hold together at 99%",
            100.0 * trial.confidence
        )
    });
    let seed = trial.seed.map(|seed| format!("--seed {seed} repeats the layouts"));
    let pairings: IndexSet<String> = pairings.collect();
    pairings.into_iter().chain(corrected).chain(seed).chain(machine(&trial.machine)).collect()
}

/// Names the back end, and the clock where that is not CPU time.
fn timed_on(on: &BackendTrial) -> String {
    let is_wall = on.timed().is_some_and(|timed| timed.pairing.is_by_wall_time());
    format!("{}{}", on.backend, if is_wall { " (wall time)" } else { "" })
}

#[cfg(test)]
mod tests {
    use twinprof_model::profile::{BackendName, Metric};
    use twinprof_model::system::failure::{Failure, FailureKind};

    use super::*;
    use crate::analysis::trial::tests::{counted, timed_at, trial_of};
    use crate::analysis::{Gate, Timed, Verdict};
    use crate::render::Format;

    fn first_line(trial: &Trial) -> String {
        trial.render(Format::Text).lines().next().unwrap().to_owned()
    }

    #[test]
    fn the_first_line_says_both_of_a_mixed_result_and_what_was_not_measured_or_checked() {
        let mut trial = trial_of(vec![
            BackendTrial { backend: BackendName::NATIVE, ..timed_at(500.0) },
            timed_at(1600.0),
        ]);
        assert_eq!(
            first_line(&trial),
            "FASTER on native by 50.0%. SLOWER on wasm by 60.0%. Results were not checked."
        );
        let gap = Outcome::NotMeasured(Failure::new(FailureKind::Run, "the base panics"));
        trial
            .benchmarks
            .extend(trial_of(vec![BackendTrial::new(BackendName::WASM, gap)]).benchmarks);
        trial.is_by_case = true;
        assert_eq!(
            first_line(&trial),
            "1 FASTER natively, 1 SLOWER in wasm, 1 NOT MEASURED. Results were not checked."
        );
        assert!(
            trial.render(Format::Text).contains("! demo (wasm): not measured: the base panics")
        );
    }

    #[test]
    fn more_work_is_in_the_first_line_with_its_back_end() {
        let trial =
            trial_of(vec![counted(timed_at(1000.0), &[(Metric::INSTRUCTIONS, 1000, 1100)])]);
        assert!(
            first_line(&trial)
                .starts_with("THE SAME on wasm, within 1%. MORE WORK: wasm instructions +10.0%.")
        );
    }

    #[test]
    fn a_count_within_its_margin_is_not_exact_and_passes_the_gate() {
        let mut on = counted(timed_at(1000.0), &[(Metric::INSTRUCTIONS, 1000, 1100)]);
        let total =
            on.counts.as_mut().unwrap().as_mut().unwrap().metrics[0].total.as_mut().unwrap();
        (total.verdict, total.margin) = (Verdict::Unclear, Some(600.0));
        let trial = trial_of(vec![on]);
        let text = trial.render(Format::Text);
        assert!(text.contains("unclear: varies by ± 600") && !text.contains("exact"), "{text}");
        assert!(text.contains("wasm instructions no change shown") && trial.gate() == Gate::Passes);
    }

    #[test]
    fn an_unclear_verdict_says_what_it_could_have_seen_and_what_less_would_take() {
        // Of eight pairs the interval is their range: ±2%, which finds 3%. A third of that takes
        // nine times the 10 s, less the (3.50 / 2.58)² by which so few pairs widen it.
        let pairs = [-2.0, -1.0, -1.0, 0.0, 0.0, 1.0, 1.0, 1.99].map(|by| [1e6, 1e6 + by * 1e4]);
        let outcome = Outcome::Timed(Timed::for_tests(Pairing::Sequential, &pairs));
        let text =
            trial_of(vec![BackendTrial::new(BackendName::WASM, outcome)]).render(Format::Text);
        let expected = "a change of 3.0%. To see 1% takes about `--backend wasm --seconds 49`.";
        assert!(text.contains(expected), "{text}");
    }
}
